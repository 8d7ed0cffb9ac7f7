"""Keeping two processes out of one folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from egg_icc.errors import InputError


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create a folder and hold it for this process. The system frees the lock if the process dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"another process is writing to {folder}; wait for it, or choose another --out") from error
    except OSError as error:
        raise InputError(f"cannot use {folder} as a folder: {error.strerror}") from error
    try:
        for leftover in folder.glob(".*.????????.tmp"):  # from a process that was killed while it wrote
            leftover.unlink()
        yield
    finally:
        lock.release()
