"""What a run changes in its process: signals, output, CPU threads and garbage collection. And its place in a sweep."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO

from egg_icc.errors import InputError, Interrupted

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

_worker: int | None = None


class _TolerantStream:
    """Writes to a stream for as long as that works, and drops the text afterwards."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., Any], *arguments: str) -> None:
        if self._stream.closed:
            return
        try:
            action(*arguments)
        except OSError:
            # The text stays in the buffer, and Python's last flush would fail on it and change the exit status.
            with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def surviving_closed_output() -> Iterator[None]:
    """Let the work go on if stderr or stdout is closed, or its pipe or terminal goes away."""
    with ExitStack() as stack:
        for stream, redirect in ((sys.stderr, redirect_stderr), (sys.stdout, redirect_stdout)):
            if stream is None:  # as after `2>&-`
                stream = stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))
            tolerant: Any = _TolerantStream(stream)
            stack.enter_context(redirect(tolerant))
            stack.callback(tolerant.flush)
        yield


@contextmanager
def on_stop(handler: Callable[[int, Any], Any]) -> Iterator[None]:
    """Let Ctrl-C, SIGTERM and SIGHUP call `handler`. A signal that is ignored, or has a handler, is left alone.

    A hang-up also takes the terminal away, so closed output is no error here.
    """
    numbers = _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    ours = [number for number in numbers if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler)]
    earlier = {number: signal.signal(number, handler) for number in ours}
    try:
        with surviving_closed_output():
            yield
    finally:
        for number, theirs in earlier.items():
            signal.signal(number, theirs)


@contextmanager
def stoppable(way_on: str) -> Iterator[None]:
    """Let SIGTERM and SIGHUP stop the work as Ctrl-C does, and let each say how to go on."""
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
    import scipy.linalg  # noqa: F401  (only libraries that are loaded can be limited)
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
def import_with_gc_frozen() -> Iterator[None]:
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
