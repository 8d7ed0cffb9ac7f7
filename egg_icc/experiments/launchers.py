"""Running jobs side by side: in local processes, or on a Slurm cluster through submitit."""

import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path
from types import ModuleType
from typing import Any

from egg_icc.errors import InputError, RunError, import_extra
from egg_icc.store.process import become_worker

Jobs = Mapping[str, Callable[[], object]]
"""Picklable calls by name. Each must go on from where it was if it is started again."""
Outcomes = Iterator[tuple[str, str | None]]
"""As each job ends: its name, and why it failed, or None."""

_MOST_AT_ONCE = 60 if sys.platform == "win32" else sys.maxsize  # Windows can wait on no more pipes
_LARGEST_ARRAY = 1000  # Slurm's default MaxArraySize allows no more
_NOT_OVER = (
    *("SUSPENDED", "STOPPED", "CONFIGURING", "RESIZING", "SIGNALING", "STAGE_OUT"),
    *("REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"),
)


def _attempt(job: Callable[[], object]) -> str | None:
    try:
        job()
    except (InputError, RunError, OSError) as error:
        return str(error)
    except KeyboardInterrupt:
        return "it was stopped"
    except Exception:
        return traceback.format_exc()
    return None


def _stop_this_process() -> None:
    """On Windows, `os.kill` would end it without a chance to save."""
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGTERM)
    else:
        os.kill(os.getpid(), signal.SIGTERM)


def _work(job: bytes, report: Any, number: int) -> None:
    def stop_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        _stop_this_process()

    # Ctrl-C reaches the parent, which tells each worker.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=stop_with_parent, daemon=True).start()
    become_worker(number)
    failure = _attempt(lambda: pickle.loads(job)())
    try:
        report.send(failure)
    except BrokenPipeError:
        return  # the parent is gone


def _pickled(job: Callable[[], object]) -> bytes:
    """What a script or a notebook defines goes by value."""
    import cloudpickle

    try:
        return cloudpickle.dumps(job)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"the game uses something that cannot be sent to another process ({error}); make that inside its set_up"
        ) from error


@contextmanager
def _without_main() -> Iterator[None]:
    """A new process would otherwise run the user's script again, and with it the sweep."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@dataclass(frozen=True)
class Local:
    """A process for each job, so that one which crashes or is killed takes no other with it."""

    n_jobs: int = 1

    def run(self, jobs: Jobs, folder: Path, threads: int = 1) -> Outcomes:
        forks = sys.platform == "linux"  # macOS cannot fork safely once torch is loaded, and Windows not at all
        context: Any = multiprocessing.get_context("forkserver" if forks else "spawn")
        if forks:  # the slow imports are then paid once
            context.set_forkserver_preload(["egg_icc.experiments.preloading"])
        waiting, running = list(jobs.items())[::-1], dict[Any, tuple[str, Any, int]]()
        try:
            while waiting or running:
                while waiting and len(running) < min(self.n_jobs, _MOST_AT_ONCE):
                    (name, job), (answer, report) = waiting.pop(), context.Pipe(duplex=False)
                    number = min(set(range(self.n_jobs)) - {taken for _, _, taken in running.values()})
                    process = context.Process(target=_work, args=(_pickled(job), report, number))
                    with _without_main():
                        process.start()
                    report.close()
                    running[answer] = name, process, number
                for answer in wait(list(running)):
                    name, process, _ = running.pop(answer)
                    yield name, _failure(answer, process)
        finally:
            for _, process, _ in running.values():
                process.terminate()
            for _, process, _ in running.values():
                process.join()


def _failure(answer: Any, process: Any) -> str | None:
    with answer:
        try:
            return answer.recv()
        except EOFError:
            process.join()
            return f"its process died with status {process.exitcode} (-9 often means that memory ran out)"
        finally:
            process.join()


@dataclass(frozen=True)
class _Requeued:
    """submitit calls `checkpoint` on pre-emption or time-out, and queues what it returns."""

    job: Callable[[], object]

    def __call__(self) -> str | None:
        return _attempt(self.job)

    def checkpoint(self) -> Any:
        return import_extra("submitit", "slurm").helpers.DelayedSubmission(self)


def _watcher(submitit: Any) -> Any:
    """submitit's own takes the states in `_NOT_OVER` for the end of a job, and never asks Slurm about it again."""

    class Watcher(submitit.slurm.slurm.SlurmInfoWatcher):
        def is_done(self, job_id: str, mode: str = "standard") -> bool:
            return super().is_done(job_id, mode) and self.get_state(job_id, "cache").upper() not in _NOT_OVER

    return Watcher()


@dataclass(frozen=True)
class Slurm:
    """Job arrays, one after the other. `cluster="local"` runs the same path without Slurm."""

    n_jobs: int = 1
    partition: str | None = None
    minutes: int = 60
    gpus: int = 0
    cluster: str = "slurm"
    memory: str | None = None
    account: str | None = None
    qos: str | None = None

    def __post_init__(self) -> None:
        import_extra("submitit", "slurm")
        if self.cluster == "slurm" and shutil.which("sbatch") is None:
            raise InputError("--launcher slurm needs Slurm's sbatch, which is not on the PATH; use --launcher local")

    def run(self, jobs: Jobs, folder: Path, threads: int = 1) -> Outcomes:
        names = list(jobs)
        for start in range(0, len(names), _LARGEST_ARRAY):
            yield from self._run_array({name: jobs[name] for name in names[start:][:_LARGEST_ARRAY]}, folder, threads)

    def _run_array(self, jobs: Jobs, folder: Path, threads: int) -> Outcomes:
        submitit = import_extra("submitit", "slurm")
        executor = submitit.AutoExecutor(folder / "slurm", cluster=self.cluster, slurm_max_num_timeout=100)
        executor.update_parameters(name="egg_icc", timeout_min=self.minutes, slurm_array_parallelism=self.n_jobs)
        executor.update_parameters(cpus_per_task=threads)
        wishes = {"partition": self.partition, "mem": self.memory, "account": self.account, "qos": self.qos}
        executor.update_parameters(**{f"slurm_{name}": value for name, value in wishes.items() if value})
        if self.gpus:
            executor.update_parameters(gpus_per_node=self.gpus)
        try:
            queued = dict(zip(jobs, executor.submit_array([_Requeued(job) for job in jobs.values()]), strict=True))
        except submitit.core.utils.FailedJobError as error:
            raise RunError(f"Slurm refused the jobs: {error}") from error
        watcher = _watcher(submitit)
        for job in queued.values():
            job.watcher = watcher
        try:
            while queued:
                time.sleep(1)
                for name in [name for name, job in queued.items() if job.done()]:
                    try:
                        failure = queued.pop(name).result()
                    except submitit.core.utils.UncompletedJobError as error:
                        failure = str(error)
                    yield name, failure
        finally:
            for job in queued.values():
                job.cancel(check=False)


Launcher = Local | Slurm
