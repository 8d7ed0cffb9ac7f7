"""Keeping two processes out of one folder. The system frees a lock if its process dies."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from egg_icc.errors import InputError

_NO_LOCKS = "EGG_ICC_NO_LOCKS"


def _lock(path: Path, timeout: float) -> AbstractContextManager[Any]:
    from filelock import FileLock

    # A soft lock would outlive a job that is killed, and keep that job out when it is requeued on another node.
    return nullcontext() if os.environ.get(_NO_LOCKS) else FileLock(path, timeout, fallback_to_soft=False)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create a folder and hold it for this process. A folder that another process holds is refused."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot use {folder} as a folder: {error.strerror}") from error
    with ExitStack() as held:
        try:
            held.enter_context(_lock(folder / ".lock", timeout=0))
        except TimeoutError as error:
            raise InputError(f"another process is writing to {folder}; wait for it, or choose another --out") from error
        except OSError as error:
            raise InputError(
                f"cannot use {folder} as a folder: {error.strerror}. Choose another or, if its file system cannot lock "
                f"files, set {_NO_LOCKS}=1 and never start the same work twice at once"
            ) from error
        for leftover in folder.glob(".*.????????.tmp"):  # from a process that was killed while it wrote
            leftover.unlink()
        yield


@contextmanager
def taking_turns(path: Path) -> Iterator[None]:
    """Wait for any other process that fills the same cache. This only saves work, so it is no error if it cannot."""
    with ExitStack() as held:
        with suppress(OSError):
            held.enter_context(_lock(path, timeout=-1))
        yield
