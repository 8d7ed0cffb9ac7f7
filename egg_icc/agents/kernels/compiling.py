"""Compiling the kernels, once for each installation and kind of CPU."""

import functools
import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event, registry

from egg_icc.store.cache import cache_folder
from egg_icc.store.locks import taking_turns

_HERE = Path(__file__).parent
_ONE_AT_A_TIME = threading.Lock()
# Kernels allocate nothing, so they need none of Numba's reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}

Kernel = Callable[..., None]

_compiled: dict[Kernel, Kernel] = {}


def run(kernel: Kernel, *arguments: Any) -> None:
    """Call a kernel. It is compiled for the types of its first call's arguments, and takes no others."""
    if kernel not in _compiled:
        _compiled[kernel] = _compile(kernel, [numba.typeof(argument) for argument in arguments])
    _compiled[kernel](*arguments)


def _compile(kernel: Kernel, types: Sequence[Any]) -> Kernel:
    """Of several processes that start at once, one compiles and the others load what it stored."""
    folder = _folder()
    signature = numba.void(*types)
    lock = taking_turns(folder / "compiling.lock") if folder else nullcontext()
    with _ONE_AT_A_TIME, lock, event.install_listener("numba:compile", _Notice()):
        if folder is None:
            return numba.njit(signature, **_OPTIONS)(kernel)
        return _compile_with_cache(kernel, signature, folder)


def _compile_with_cache(kernel: Kernel, signature: Any, folder: Path) -> Kernel:
    """Numba would run damaged machine code, so a kernel's files are kept only if they have the checksum noted."""
    name = f"{kernel.__module__.rpartition('.')[2]}.{kernel.__name__}"
    files = f"*/{name}-*"
    noted = folder / f"{name}.sha256"
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    compiled = None
    try:
        with suppress(OSError, RuntimeError):  # a full disk, say, or no place that Numba can write
            is_whole = noted.is_file() and noted.read_bytes() == _checksum(folder.glob(files))
            for path in [] if is_whole else list(folder.glob(files)):
                path.unlink()
            compiled = numba.njit(cache=True, **_OPTIONS)(kernel)
            compiled.compile(signature)
            if compiled.stats.cache_misses:
                noted.write_bytes(_checksum(folder.glob(files)))
    finally:
        numba.config.CACHE_DIR = users_folder
    if compiled is None or not compiled.signatures:
        return numba.njit(signature, **_OPTIONS)(kernel)
    compiled.disable_compile()
    return compiled


def _checksum(paths: Iterable[Path]) -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest().encode()


@functools.cache
def _folder() -> Path | None:
    """The first place that can be written. Numba notices a change only in a kernel's own file, so all name it."""
    sources = _checksum(_HERE.glob("*.py"))
    cpu = registry.cpu_target.target_context.codegen().magic_tuple()
    name = "k" + hashlib.sha256(sources + f"{numba.__version__} {cpu}".encode()).hexdigest()[:10]  # short, for Windows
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
            with suppress(OSError, ValueError, AttributeError):  # stderr may be closed, or absent
                sys.stderr.write(f"compiling the kernels {when}; this takes up to 20 seconds\n")
                sys.stderr.flush()

    def on_end(self, _: object) -> None: ...
