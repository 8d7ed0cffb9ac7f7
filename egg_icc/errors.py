"""The errors that a command shows as one plain message."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import NoReturn


class InputError(ValueError):
    """A mistake in the user's settings, data or files. The message gives the cause and the way out."""


class RunError(RuntimeError):
    """Work that started well and could not go on: a full disk, a loss that is not finite."""


class Diverged(RunError):
    """The loss or the weights stopped being finite."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, SIGTERM or SIGHUP stopped the work after it was saved. The message says how to go on."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f'this needs the {extra} extra ({error}); install it: pip install ".[{extra}]"') from error


@contextmanager
def plain_errors() -> Iterator[None]:
    """End a command with one message and no traceback: status 2 for a mistake, 1 for a fault, 130 when stopped."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows a pipe may lack a letter of a user's text
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except InputError as error:
        _leave(f"error: {error}", 2)
    except (RunError, OSError) as error:
        _leave(f"error: {error}", 1)
    except KeyboardInterrupt as stop:
        _leave(str(stop) if isinstance(stop, Interrupted) else "stopped", 130)


def _leave(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    raise SystemExit(status) from None
