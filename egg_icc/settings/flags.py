"""Settings dataclasses as command lines: one field gives a flag, its help and its checks."""

import argparse
import dataclasses
import difflib
import functools
import numbers
import os
import sys
import types
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NoReturn, TypeVar

from egg_icc.errors import InputError

_Fields = TypeVar("_Fields")

OPEN: Any = object()
"""For `paper`: the paper leaves this setting open, or varies it, so no value departs from it."""
_UNSAID: Any = object()


def flag(
    default: Any,
    help: str,
    *,
    group: str = "options",
    science: bool = True,
    paper: Any = _UNSAID,
    before: Any = _UNSAID,
    task: bool = False,
    path: Literal["data", "start"] | None = None,
    choices: Collection[str] = (),
    pairs: bool = False,
    **bounds: float,
) -> Any:
    """A dataclass field that is also a flag.

    - `bounds` are `at_least`, `at_most`, `above` and `below`. `choices` stands in for a `Literal` type.
    - `science=False` marks a setting that is no part of the experiment (a folder, a port). It is no part of a run's
      name either, and may differ on resume.
    - `before` is what runs did before the setting existed, if that is not its default. Such runs keep their names.
    - `paper` is the paper's value, a tuple of them, or `OPEN`. Left unsaid, any value but `before` departs from it.
    - `pairs` marks text that is words such as `a=b`. They may be given one by one, or as a dict.
    - `task` marks a setting that changes the problem and not the method, so the paper's figure is no comparison.
    - `path` marks a file that may move during a run: its `data`, or the weights that it takes at its `start`.
    """
    before = default if before is _UNSAID else before
    metadata = {"help": help, "group": group, "science": science, "bounds": bounds, "before": before, "task": task}
    metadata |= {
        "paper": before if paper is _UNSAID else paper,
        "path": path,
        "choices": tuple(choices),
        "pairs": pairs,
    }
    return dataclasses.field(default=default, metadata=metadata)


_BOUNDS: dict[str, Callable[[float, float], bool]] = {
    "at_least": lambda value, bound: value >= bound,
    "at_most": lambda value, bound: value <= bound,
    "above": lambda value, bound: value > bound,
    "below": lambda value, bound: value < bound,
}
PAIRS: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "OURS=THEIRS"}
_KINDS = {int: "a whole number", float: "a finite number", bool: "true or false", str: "text"}


@functools.cache
def _types(settings: Any) -> dict[str, tuple[type, tuple[str, ...], bool]]:
    """Each field's type, its choices, and whether it may be None."""
    found = {}
    hints = typing.get_type_hints(settings)
    for field in dataclasses.fields(settings):
        name, hint = field.name, hints[field.name]
        optional = typing.get_origin(hint) in (typing.Union, types.UnionType)
        hint = typing.get_args(hint)[0] if optional else hint
        choices = typing.get_args(hint) if typing.get_origin(hint) is Literal else field.metadata["choices"]
        found[name] = (str if choices else hint, choices, optional)
    return found


def _as_kind(name: str, value: Any, kind: type) -> Any:
    if kind is str and isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, bool):
        if kind is bool:
            return value
    elif kind is int and isinstance(value, numbers.Integral):
        return int(value)
    elif kind in (int, float) and isinstance(value, numbers.Real):
        number: Any = value
        if abs(number) <= sys.float_info.max and (kind is float or number % 1 == 0):
            return kind(number)
    raise InputError(f"--{name} must be {_KINDS[kind]}, not {value!r}")


def as_pairs(value: Any) -> Any:
    """`{"name": "Item Name"}` or `["name=Item Name"]` as `"name=Item_Name"`. Headers match with either."""
    words = [f"{ours}={theirs}" for ours, theirs in value.items()] if isinstance(value, Mapping) else value
    return " ".join("_".join(str(word).split()) for word in words) if isinstance(words, list | tuple) else value


def check_fields(settings: Any) -> None:
    """Check every field against its type, choices and bounds, and store it in its plain type."""
    for field in dataclasses.fields(settings):
        name, value = field.name, getattr(settings, field.name)
        kind, choices, optional = _types(settings.__class__)[name]
        if value is None and optional:
            continue
        value = _as_kind(name, as_pairs(value) if field.metadata["pairs"] else value, kind)
        value = value.strip().lower() if choices else value
        if choices and value not in choices:
            raise InputError(f"--{name} must be one of {', '.join(choices)}, not {value!r}")
        for relation, bound in field.metadata["bounds"].items():
            if not _BOUNDS[relation](value, bound):
                raise InputError(f"--{name} must be {relation.replace('_', ' ')} {bound}, not {value}")
        object.__setattr__(settings, name, value)


def science(settings: Any) -> dict[str, Any]:
    """The settings that can change a result."""
    return {f.name: getattr(settings, f.name) for f in dataclasses.fields(settings) if f.metadata["science"]}


def marks(settings: Any, mark: str) -> dict[str, Any]:
    """What each of those settings says of itself under one keyword of `flag`."""
    return {f.name: f.metadata[mark] for f in dataclasses.fields(settings) if f.metadata["science"]}


def departures(settings: Any) -> dict[str, Any]:
    """Those of a run's resolved settings that depart from the paper."""
    allowed = {
        name: v if isinstance(v, tuple) else (v,) for name, v in marks(settings, "paper").items() if v is not OPEN
    }
    return {name: getattr(settings, name) for name, values in allowed.items() if getattr(settings, name) not in values}


def as_flags(values: Mapping[str, Any]) -> str:
    """`--lr 0.1 --eos`"""
    return " ".join(f"--{name}" if value is True else f"--{name} {value}" for name, value in values.items())


def from_mapping(settings: type[_Fields], values: Mapping[str, Any]) -> _Fields:
    """Build settings from names and values, naming the nearest setting where one is unknown."""
    known = _types(typing.cast(Any, settings))
    for name in values:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            raise InputError(f"there is no setting {name!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
    return settings(**values)


def from_text(settings: Any, name: str, value: Any) -> Any:
    """A number or a truth value that was written as text, for a setting of that type. Anything else stays as it is."""
    kind = _types(settings).get(name, (str,))[0]
    if isinstance(value, str):
        with suppress(KeyError, ValueError):
            return {"true": True, "false": False}[value.strip().lower()] if kind is bool else kind(value)
    return value


class Parser(argparse.ArgumentParser):
    """An argument parser whose mistakes are `InputError`s, and whose flags also take hyphens for underscores."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"allow_abbrev": False, **options})

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see --help)")

    def parse(self, params: Sequence[str]) -> argparse.Namespace:
        def with_underscores(word: str) -> str:
            name, equals, value = word[2:].partition("=")
            return f"--{name.replace('-', '_')}{equals}{value}" if word.startswith("--") else word

        return self.parse_args([with_underscores(word) for word in params])


def parse_settings(settings: type[_Fields], params: Sequence[str], prog: str, description: str | None) -> _Fields:
    """Read a settings dataclass from a command line."""
    parser = Parser(prog=prog, description=description, usage="%(prog)s [flags]")
    group = functools.cache(parser.add_argument_group)
    for field in dataclasses.fields(typing.cast(Any, settings)):
        kind, choices, _ = _types(typing.cast(Any, settings))[field.name]
        shown = "" if field.default is None or kind is bool else f" (default: {field.default})"
        options: dict[str, Any] = {"action": "store_true"} if kind is bool else {"type": kind}
        if kind is not bool:
            options |= (
                {"choices": choices, "type": str.lower}
                if choices
                else {"metavar": {int: "N", float: "X", str: "TEXT"}[kind]}
            )
        options |= PAIRS if field.metadata["pairs"] else {}
        help = (field.metadata["help"] + shown).replace("%", "%%")
        group(field.metadata["group"]).add_argument(f"--{field.name}", default=field.default, help=help, **options)
    return settings(**vars(parser.parse(params)))
