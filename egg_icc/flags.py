"""Settings dataclasses as command lines: one field gives a flag, its help and its checks."""

import argparse
import dataclasses
import difflib
import functools
import inspect
import math
import numbers
import operator
import os
import sys
import types
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, NoReturn, TypeVar

from egg_icc.errors import InputError

_Settings = TypeVar("_Settings")

PRESET: Any = None
"""As a default: a preset chooses the value. In resolved settings, it has the field's type."""
PAIRS: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "OURS=THEIRS"}

_BOUNDS = {"at_least": operator.ge, "at_most": operator.le, "above": operator.gt, "below": operator.lt}
_KINDS = {int: "a whole number", float: "a finite number", bool: "true or false", str: "text"}
_LAST_GROUPS = ("items", "agents", "channel", "training", "running")


class Need(NamedTuple):
    """What a flag needs in order to have an effect."""

    what: str
    """As an error names it: `--lazy needs --eos`."""
    is_met: Callable[[Any], Any]
    """Given the resolved config."""


@dataclasses.dataclass(frozen=True)
class Flag:
    """What `flag` was told of a field, and what the field's type and default add."""

    help: str = ""
    group: str = "options"
    changes: str = "result"
    source: str | None = None
    choices: tuple[str, ...] = ()
    pairs: bool = False
    bounds: Mapping[str, float] = dataclasses.field(default_factory=dict)
    needs: Need | None = None
    kind: type = str
    default: Any = None
    nullable: bool = False


def flag(
    default: Any,
    help: str,
    *,
    group: str = "options",
    changes: Literal["result", "measures", "nothing"] = "result",
    source: Literal["data", "reading", "start"] | None = None,
    choices: Collection[str] = (),
    pairs: bool = False,
    needs: Need | None = None,
    **bounds: float,
) -> Any:
    """A dataclass field that is also a flag. A subclass that only gives the field another default keeps the rest.

    - `bounds` are `at_least`, `at_most`, `above` and `below`. `choices` stands in for a `Literal` type.
    - A setting `changes` the `result`, only what the run `measures`, or `nothing`, as a port does. Runs that differ in
      the first are never pooled. One of the last is no part of a run's name, and may differ on resume.
    - `source` marks a path to the run's `data` or to the weights at its `start`, or a way of `reading` the data.
      These may differ on resume, as long as they lead to the same.
    - `pairs` marks text that is words such as `a=b`. They may be given one by one, or as a dict.
    - A flag that has an effect only in some runs says what it `needs`. Any other run refuses it.
    """
    unknown = bounds.keys() - _BOUNDS.keys()
    if unknown:
        raise TypeError(f"flag() takes no {min(unknown)}; its bounds are {', '.join(_BOUNDS)}")
    told = Flag(help, group, changes, source, tuple(choices), pairs, bounds, needs)
    return dataclasses.field(default=default, metadata={"flag": told})


def flags_of(settings: Any) -> dict[str, Flag]:
    """Each field of a settings class, or of its instance."""
    kind: Any = settings if isinstance(settings, type) else type(settings)
    if "_flags" not in vars(kind):  # kept in the class, as a sweep's worker could not resolve a script's annotations
        kind._flags = _flags_of(kind)
    return kind._flags


def _flags_of(settings: Any) -> dict[str, Flag]:
    found = {}
    hints = typing.get_type_hints(settings)
    declared = [vars(base).get("__dataclass_fields__", {}) for base in settings.__mro__]
    _check_declarations(settings)
    for field in dataclasses.fields(settings):
        name = field.name
        hint = hints[name]
        told = next((one[name].metadata["flag"] for one in declared if name in one and one[name].metadata), Flag())
        nullable = typing.get_origin(hint) in (typing.Union, types.UnionType)
        hint = typing.get_args(hint)[0] if nullable else hint
        choices = typing.get_args(hint) if typing.get_origin(hint) is Literal else told.choices
        kind = type(choices[0]) if choices else hint
        if kind not in _KINDS or field.default is dataclasses.MISSING:
            raise InputError(f"{settings.__name__}.{name} must be an int, a float, a bool or a str, with a default")
        found[name] = dataclasses.replace(told, kind=kind, choices=choices, default=field.default, nullable=nullable)
    return found


def _check_declarations(settings: Any) -> None:
    """Refuse what a dataclass would pass over in silence, and names that cannot serve as flags."""
    title = settings.__name__
    names = [field.name for field in dataclasses.fields(settings)]
    annotated = inspect.get_annotations(settings)
    if annotated.keys() - settings.__dataclass_fields__.keys() or (
        "__dataclass_fields__" not in vars(settings) and vars(settings).keys() & names
    ):
        raise InputError(f"put @dataclass(frozen=True) above {title}, or its flags and their defaults do not count")
    for name in names:
        if name in vars(settings) and name not in annotated:
            raise InputError(f"{title}.{name} needs a type, as in {name}: int = 1, or its default does not count")
        if name != name.lower():
            raise InputError(f"{title}.{name} is a flag, so write it in lower case; a constant has no type")
        is_method = any(callable(getattr(base, name, None)) for base in settings.__bases__)
        if is_method or name in ("help", *getattr(settings, "RESERVED", ())):
            raise InputError(f"{title}.{name} has a name that egg_icc uses; give it another, such as my_{name}")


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


def _as_choice(value: Any, choices: Sequence[Any]) -> Any:
    """The choice that differs from `value` only in case or spaces, or else the value."""
    alike = (choice for choice in choices if str(choice).lower() == str(value).strip().lower())
    return value if value in choices else next(alike, value)


def check_fields(settings: Any) -> None:
    """Check every field against its type, choices and bounds, and store it in its plain type."""
    for name, one in flags_of(settings).items():
        value = getattr(settings, name)
        if value is None and (one.nullable or one.default is None):
            continue
        if type(value) is not one.kind or (isinstance(value, float) and not math.isfinite(value)):
            value = _as_kind(name, as_pairs(value) if one.pairs else value, one.kind)
        value = _as_choice(value, one.choices)
        if one.choices and value not in one.choices:
            raise InputError(f"--{name} must be one of {', '.join(map(str, one.choices))}, not {value!r}")
        for relation, bound in one.bounds.items():
            if not _BOUNDS[relation](value, bound):
                raise InputError(f"--{name} must be {relation.replace('_', ' ')} {bound}, not {value}")
        object.__setattr__(settings, name, value)


def result_settings(settings: Any) -> dict[str, Any]:
    """The settings that can change what a result holds. For a class, their defaults."""
    return {name: getattr(settings, name) for name, one in flags_of(settings).items() if one.changes != "nothing"}


def as_flags(values: Mapping[str, Any]) -> str:
    """`--lr 0.1 --eos`"""
    return " ".join(f"--{name}" if value is True else f"--{name} {value}" for name, value in values.items())


def did_you_mean(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def from_mapping(settings: type[_Settings], values: Mapping[str, Any]) -> _Settings:
    """Build settings from names and values, naming the nearest setting where one is unknown."""
    known = flags_of(settings)
    for name in values:
        if name not in known:
            raise InputError(f"there is no setting {name!r}{did_you_mean(name, known)}")
    return settings(**values)


def from_text(settings: Any, name: str, value: Any) -> Any:
    """A number or a truth value that was written as text, for a setting of that type. Anything else stays as it is."""
    kind = flags_of(settings).get(name, Flag()).kind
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


def parse_settings(settings: type[_Settings], params: Sequence[str], prog: str | None, about: str | None) -> _Settings:
    """Read a settings dataclass from a command line."""
    parser = Parser(prog=prog, description=about, usage="%(prog)s [flags]")
    group = functools.cache(parser.add_argument_group)
    rank = {name: place for place, name in enumerate(_LAST_GROUPS)}
    for name, one in sorted(flags_of(settings).items(), key=lambda pair: rank.get(pair[1].group, -1)):
        options = _parsing_options(settings, name, one)
        group(one.group).add_argument(f"--{name}", default=one.default, help=_help(one), **options)
    return settings(**vars(parser.parse(params)))


def _parsing_options(settings: Any, name: str, one: Flag) -> dict[str, Any]:
    if one.kind is bool and one.default:
        as_bool = functools.partial(from_text, settings, name)
        return {"type": as_bool, "nargs": "?", "const": True, "metavar": "true|false"}
    if one.kind is bool:
        return {"action": "store_true"}
    if one.choices:
        return {"type": functools.partial(_as_choice, choices=one.choices), "choices": one.choices}
    options = {"type": one.kind, "metavar": {int: "N", float: "X"}.get(one.kind, "TEXT")}
    return options | (PAIRS if one.pairs else {})


def _help(one: Flag) -> str:
    remarks = []
    if one.default is None and not one.nullable:
        remarks.append("default: a preset")
    elif one.default is not None and one.default is not False:
        remarks.append(f"default: {one.default}")
    if one.needs:
        remarks.append(f"needs {one.needs.what}")
    text = f"{one.help} ({'; '.join(remarks)})" if remarks else one.help
    return text.replace("%", "%%")
