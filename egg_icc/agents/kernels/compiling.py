"""Compiling the kernels, once for each installation."""

import functools
import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import numba
from numba.core import event

from egg_icc.agents.kernels.lanes import WIDTH
from egg_icc.store.cache import cache_folder
from egg_icc.store.locks import taking_turns

_HERE = Path(__file__).parent
_ONE_AT_A_TIME = threading.Lock()


Kernel = Callable[[tuple[int, ...], float], None]
"""It takes a job's numbers, and one float."""


@functools.cache
def _folder() -> Path | None:
    """The first place that can be written. Numba notices a change only in a kernel's own file, so all name it."""
    sources = b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.py")))
    name = (
        "k" + hashlib.sha256(sources + f"{numba.__version__} {WIDTH}".encode()).hexdigest()[:10]
    )  # short, for Windows
    for parent in (os.environ.get("NUMBA_CACHE_DIR"), _HERE / "__pycache__", cache_folder()):
        if parent:
            try:
                Path(parent, name).mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=Path(parent, name)).close()
            except OSError:
                continue
            return Path(parent, name)
    return None


class _Notice(event.Listener):
    """Numba tells it only when the cache does not serve."""

    said = False

    def on_start(self, _: object) -> None:
        if not _Notice.said:
            _Notice.said = True
            when = "once" if _folder() else "for this process, as no cache can be written (set EGG_ICC_CACHE)"
            print(f"compiling the kernels {when}; this takes about 20 seconds", file=sys.stderr, flush=True)

    def on_end(self, _: object) -> None: ...


@functools.cache
def compiled(function: Kernel, n_numbers: int) -> Kernel:
    """Of several processes that start at once, one compiles and the others load what it stored."""
    folder, signature = _folder(), numba.void(numba.types.UniTuple(numba.int64, n_numbers), numba.float64)
    lock = taking_turns(folder / "compiling.lock") if folder else nullcontext()
    with _ONE_AT_A_TIME, lock, event.install_listener("numba:compile", _Notice()):
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
        try:
            return numba.njit(signature, cache=folder is not None, nogil=True, error_model="numpy")(function)
        finally:
            numba.config.CACHE_DIR = users_folder


def run(function: Kernel, numbers: tuple[int, ...], factor: float) -> None:
    compiled(function, len(numbers))(tuple(numbers), factor)
