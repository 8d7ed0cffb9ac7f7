"""A progress bar for work that is usually quick, and sometimes not."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm import tqdm

SECONDS_BEFORE_A_BAR = 2.0

_Step = TypeVar("_Step")
_is_quiet: ContextVar[bool] = ContextVar("is_quiet", default=False)


def with_progress(steps: Iterable[_Step], doing: str, unit: str) -> Iterable[_Step]:
    """The same steps. If they take long, a terminal shows a bar until they end."""
    if _is_quiet.get() or sys.stderr is None or sys.stderr.closed:
        return steps
    return tqdm(steps, doing, unit=unit, delay=SECONDS_BEFORE_A_BAR, leave=False, disable=None)


@contextmanager
def hiding_progress(quiet: bool) -> Iterator[None]:
    token = _is_quiet.set(quiet)
    try:
        yield
    finally:
        _is_quiet.reset(token)
