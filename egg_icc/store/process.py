"""What a run changes in its process: signal handlers, CPU threads and the collector. And its place in a sweep."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from egg_icc.errors import InputError, Interrupted

_worker: int | None = None


@contextmanager
def on_stop(handler: Callable[[int, Any], Any]) -> Iterator[None]:
    """Let Ctrl-C and SIGTERM call `handler`. A signal that is ignored, or that a launcher handles, is left alone."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    ours = [number for number in numbers if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler)]
    earlier = {number: signal.signal(number, handler) for number in ours}
    try:
        yield
    finally:
        for number, theirs in earlier.items():
            signal.signal(number, theirs)


@contextmanager
def stoppable(way_on: str) -> Iterator[None]:
    """Let SIGTERM stop the work as Ctrl-C does, and let both say how to go on."""
    try:
        with on_stop(signal.default_int_handler):
            yield
    except Interrupted:
        raise
    except KeyboardInterrupt:
        raise Interrupted(f"stopped; {way_on}") from None


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    """Bind torch, and the BLAS libraries of NumPy and SciPy. The kernels start no thread of their own."""
    import torch
    from threadpoolctl import threadpool_limits

    earlier = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(earlier)


@contextmanager
def loading_for_good() -> Iterator[None]:
    """For a command's imports. The collector would visit their objects again and again, and once more at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def available_bytes() -> int:
    """The machine's memory, or less where Slurm or a container limits the process."""
    import proclimits
    import psutil

    return budget.limit if (budget := proclimits.get_memory_budget()) else psutil.virtual_memory().total


def become_worker(number: int) -> None:
    """No two workers of a sweep have the same number at the same time."""
    global _worker
    _worker = number


def worker_number() -> int | None:
    return _worker


def check_alone(distributed_port: int | None) -> None:
    """nest adds a port when it starts each job several times, and those would all claim one folder."""
    counts = [os.environ.get(name, "1") for name in ("SLURM_NTASKS", "WORLD_SIZE")]
    if distributed_port is not None and any(count != "1" for count in counts):
        raise InputError("a run is one process, but this job has several tasks; start it with --tasks 1")
