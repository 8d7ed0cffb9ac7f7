"""Keeping two processes out of one folder."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from egg_icc.errors import InputError

_NO_LOCKS = "EGG_ICC_NO_LOCKS"


def can_lock(folder: Path) -> bool:
    """Some shared file systems, such as Lustre without its flock option, cannot."""
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create a folder and hold it for this process. The system frees the lock if the process dies."""
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if can_lock(folder):
                held.enter_context(FileLock(folder / ".lock", timeout=0))
            elif not os.environ.get(_NO_LOCKS):
                raise InputError(
                    f"the file system of {folder} cannot lock files, so nothing would keep a second process out. "
                    f"Choose another folder, or set {_NO_LOCKS}=1 and never start the same work twice at once"
                )
        except Timeout as error:
            raise InputError(f"another process is writing to {folder}; wait for it, or choose another --out") from error
        except OSError as error:
            raise InputError(f"cannot use {folder} as a folder: {error.strerror}") from error
        for leftover in folder.glob(".*.????????.tmp"):  # from a process that was killed while it wrote
            leftover.unlink()
        yield
