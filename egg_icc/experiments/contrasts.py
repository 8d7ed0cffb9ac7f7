"""Which conditions can be compared: those that differ in some settings, and otherwise only by what follows."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from egg_icc.errors import InputError
from egg_icc.experiments.conditions import CHOSEN, DATA, PRESETS, in_order
from egg_icc.experiments.schema import Schema

_Rows = Mapping[Any, Mapping[Any, Any]]
"""The rows of a table of conditions, by number."""
_Pair = tuple[int, int]


class Family(NamedTuple):
    """The numbers of conditions that are compared with each other."""

    conditions: list[int]
    pairs: list[_Pair]


def families(conditions: pd.DataFrame, schema: Schema, by: Sequence[str]) -> tuple[list[Family], pd.DataFrame]:
    """There is at least one, or else an error says why not. The table has a row with what each has in common."""
    preset = sorted(frozenset().union(*conditions[PRESETS]) - {*by})
    fixed = [name for name in schema.settings if name not in preset and name not in by]
    rows = in_order(conditions, schema, by).to_dict("index")
    alike: dict[Any, dict[Any, Any]] = defaultdict(dict)
    for number, row in rows.items():
        alike[tuple(row[name] for name in (DATA, *fixed))][number] = row
    found = [family for some in alike.values() for family in _among(some, by, preset)]
    if not found:
        raise InputError(_why_none(rows, schema, by))
    shared = [_in_common([rows[number] for number in family.conditions], schema, by) for family in found]
    contexts = in_order(pd.DataFrame(shared, dtype=object), schema)
    return [found[place] for place in contexts.index], contexts.reset_index(drop=True)


def _among(rows: _Rows, by: Sequence[str], preset: list[str]) -> list[Family]:
    """These conditions differ only in `by`, and in settings that have a preset. Those must be equal, or left to it."""
    chosen = {one: {name: row[name] for name in preset if name not in row[PRESETS]} for one, row in rows.items()}
    value = {one: tuple(row[name] for name in by) for one, row in rows.items()}

    def has(one: int, settings: Mapping[str, Any]) -> bool:
        return settings.items() <= rows[one].items()

    distances = {
        (one, other): sum(rows[one][name] != rows[other][name] for name in preset)
        for one, other in itertools.combinations(rows, 2)
        if value[one] != value[other] and has(one, chosen[other]) and has(other, chosen[one])
    }
    # Two conditions that differ by a preset are not compared if each has a closer match.
    nearest: dict[Any, int] = {}
    for (one, other), distance in sorted(distances.items(), key=lambda item: -item[1]):
        nearest[one, value[other]] = distance
        nearest[other, value[one]] = distance
    left = {
        (one, other)
        for (one, other), distance in distances.items()
        if distance in (nearest[one, value[other]], nearest[other, value[one]])
    }

    contexts = dict.fromkeys(frozenset((chosen[one] | chosen[other]).items()) for one, other in sorted(left))
    found = []
    for context in map(dict, sorted(contexts, key=len, reverse=True)):
        members = [one for one in rows if chosen[one].keys() <= context.keys() and has(one, context)]
        pairs = [pair for pair in itertools.combinations(members, 2) if pair in left]
        if pairs:
            left -= {*pairs}
            paired = {*itertools.chain(*pairs)}
            found.append(Family([one for one in members if one in paired], pairs))
    return found


def _in_common(rows: list[Mapping[Any, Any]], schema: Schema, by: Sequence[str]) -> dict[str, Any]:
    first = rows[0]
    same = {name for name in schema.settings if name not in by and all(row[name] == first[name] for row in rows)}
    settings = {name: first[name] if name in same else ... for name in schema.settings}
    chosen = frozenset(name for row in rows for name in row[CHOSEN] if name in same)
    return settings | {CHOSEN: chosen, DATA: first[DATA]}


def _why_none(rows: _Rows, schema: Schema, by: Sequence[str]) -> str:
    def besides(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
        explained = {*by} | (one[PRESETS] & other[PRESETS])
        return [name for name in schema.settings if one[name] != other[name] and name not in explained]

    examples = itertools.islice(itertools.combinations(rows.values(), 2), 20_000)
    differences = [besides(one, other) for one, other in examples if any(one[name] != other[name] for name in by)]
    if not differences:
        values = " and ".join(f"{name} {next(iter(rows.values()))[name]}" for name in by)
        return f"every finished run with this measure has {values}, so there is nothing to compare"
    also = min(differences, key=len)
    if not also:
        return f"the runs that differ in {' and '.join(by)} also differ in the content of a data file"
    return (
        f"no two conditions differ in {' and '.join(by)} alone: they also differ in {', '.join(also)}. "
        f"To compare them all the same, give --by {' '.join([*by, *also])}"
    )
