"""Which groups of runs can be compared: those that differ in some settings, and otherwise only by what follows."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from egg_icc.errors import InputError
from egg_icc.experiments.labels import in_order, sort_key
from egg_icc.flags import did_you_mean, flags_of
from egg_icc.runs.measures import Group

_Pair = tuple[Group, Group]


class Family(NamedTuple):
    """Conditions that are compared with each other."""

    context: Group
    """It has no runs, and the settings that the conditions have in common."""
    conditions: list[Group]
    pairs: list[_Pair]


def families(groups: Sequence[Group], by: Sequence[str]) -> list[Family]:
    """For the groups of one game. There is at least one, or else an error says why not."""
    preset = {name for group in groups for name in group.presets}
    fixed, alike = [name for name in groups[0].settings if name not in preset and name not in by], defaultdict(list)
    for group in sorted(groups, key=lambda group: sort_key(group, by)):
        alike[group.data, tuple(map(group.settings.get, fixed))].append(group)
    found = {one.context: one for some in alike.values() for one in _among(some, by, sorted(preset - {*by}))}
    if not found:
        raise InputError(_why_none(groups, by))
    return [found[context] for context in in_order([*found])]


def _among(groups: list[Group], by: Sequence[str], preset: list[str]) -> list[Family]:
    """These groups differ only in `by`, and in settings that have a preset. Those must be equal, or left to it."""
    chosen = {group: {name: group.settings[name] for name in preset if name not in group.presets} for group in groups}
    value = {group: tuple(group.settings[name] for name in by) for group in groups}

    def has(group: Group, settings: dict[str, Any]) -> bool:
        return settings.items() <= group.settings.items()

    distances = {
        (one, other): sum(one.settings[name] != other.settings[name] for name in preset)
        for one, other in itertools.combinations(groups, 2)
        if value[one] != value[other] and has(one, chosen[other]) and has(other, chosen[one])
    }
    # Two conditions that differ by a preset are not compared if each has a closer match.
    nearest: dict[Any, int] = {}
    for (one, other), distance in sorted(distances.items(), key=lambda item: -item[1]):
        nearest[one, value[other]] = nearest[other, value[one]] = distance
    left = {(a, b) for (a, b), far in distances.items() if far in (nearest[a, value[b]], nearest[b, value[a]])}
    contexts = {frozenset((chosen[a] | chosen[b]).items()): None for a, b in distances if (a, b) in left}
    found = []
    for context in map(dict, sorted(contexts, key=len, reverse=True)):
        members = [group for group in groups if chosen[group].keys() <= context.keys() and has(group, context)]
        if pairs := [pair for pair in itertools.combinations(members, 2) if pair in left]:
            left -= {*pairs}
            members = [*filter({*itertools.chain(*pairs)}.__contains__, members)]
            found.append(Family(_in_common(members, by), members, pairs))
    return found


def _in_common(groups: list[Group], by: Sequence[str]) -> Group:
    first = groups[0]
    same = {n: x for n, x in first.settings.items() if n not in by and all(g.settings[n] == x for g in groups)}
    own = {name: value for group in groups for name, value in group.own_settings.items() if name in same}
    return Group(first.game, first.config, same, own, data=first.data)


def check_settings(groups: Sequence[Group], names: Sequence[str]) -> None:
    known = {name for group in groups for name in group.settings}
    for name in names:
        if name == "random_seed":
            raise InputError("seeds are the repeats of a condition; choose another setting")
        if name not in known and any(group.config and name in flags_of(group.config) for group in groups):
            raise InputError(f"{name} changes no result, so runs that differ in it are the same condition")
        if name not in known:
            differ = [one for one in sorted(known) if len({group.settings.get(one) for group in groups}) > 1]
            advice = did_you_mean(name, known) or (f"; these vary: {', '.join(differ)}" if differ else "")
            raise InputError(f"there is no setting {name!r}{advice}")


def _why_none(groups: Sequence[Group], by: Sequence[str]) -> str:
    def besides(pair: _Pair) -> list[str]:
        one, other = pair
        names = [name for name in one.settings if one.settings[name] != other.settings.get(name) and name not in by]
        return [name for name in names if name not in one.presets & other.presets]

    examples = itertools.islice(itertools.combinations(groups, 2), 20_000)
    if not (pairs := [(a, b) for a, b in examples if any(a.settings[name] != b.settings[name] for name in by)]):
        values = " and ".join(f"{name} {groups[0].settings[name]}" for name in by)
        return f"every finished run with this measure has {values}, so there is nothing to compare"
    if not (also := min(map(besides, pairs), key=len)):
        return f"the runs that differ in {' and '.join(by)} also differ in the content of a data file"
    return (
        f"no two conditions differ in {' and '.join(by)} alone: they also differ in {', '.join(also)}. "
        f"To compare them all the same, give --by {' '.join([*by, *also])}"
    )
