"""Groups of runs and their measures, in words. A label says only what varies."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from egg_icc.errors import InputError
from egg_icc.flags import Flag, did_you_mean, flags_of
from egg_icc.runs.game import Game
from egg_icc.runs.measures import OWN_SPLIT, Group, Measure, plain_measures

_SPELT_OUT = {
    **{"lr": "learning rate", "arch": "architecture", "hidden": "hidden size", "max_len": "message length"},
    **{"vocab_size": "vocabulary size", "n_train": "training items", "self_play": "self-play weight"},
}
_SPLITS = {"train": "training", "val": "validation", "test": "test"}
_MOST_SPELT_OUT = 2  # if more settings vary, a label leaves out those at their default


def in_words(name: str) -> str:
    return _SPELT_OUT.get(name) or name.removeprefix("n_").replace("_", " ")


def _value_names(group: Group) -> Mapping[str, Mapping[Any, str]]:
    return getattr(group.config, "VALUE_NAMES", {})


def _flag(group: Group, name: str) -> Flag:
    return flags_of(group.config).get(name, Flag()) if group.config else Flag()


def _value_words(name: str, groups: Sequence[Group]) -> dict[Any, str]:
    """For each value that the groups have. A path is cut to the least that tells it from the others."""
    values, named = {group.settings.get(name) for group in groups}, _value_names(groups[0]).get(name, {})
    words = {value: named.get(value) or _plain(value) for value in values}
    if name == "data_seed" and OWN_SPLIT in words:
        words[OWN_SPLIT] = "as the seed"
    is_path = _flag(groups[0], name).source in ("data", "start")
    paths = {value: PurePath(value) for value in values - {*named} if isinstance(value, str) and is_path}
    for n_parts in range(max((len(path.parts) for path in paths.values()), default=-1) + 1):
        ends = {value: "/".join(path.parts[-n_parts:]) if n_parts else path.stem for value, path in paths.items()}
        if len({*(words | ends).values()}) == len(words):
            return words | ends
    return words


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "none" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)


def sort_key(group: Group, names: Iterable[str]) -> tuple[Any, ...]:
    """A flag's choices keep the order in which its game lists them."""

    def place(name: str) -> tuple[int, Any]:
        value = group.settings.get(name)
        choices = _flag(group, name).choices or (*_value_names(group).get(name, ()),)
        if value is None or value in choices:
            return 0, -1 if value is None else choices.index(value)
        return (2, value) if isinstance(value, str) else (1, value)

    return *map(place, names), group.data


def _named(groups: Sequence[Group]) -> list[str]:
    """The settings that a label may show. The others are at their default, or follow from these by a preset."""
    coordinates = getattr(groups[0].config, "COORDINATES", ())
    return [*dict.fromkeys([*coordinates, *(name for group in groups for name in group.own_settings)])]


def varied(groups: Sequence[Group]) -> list[str]:
    """What tells the groups of one game apart."""
    return [name for name in _named(groups) if len({group.settings.get(name, ...) for group in groups}) > 1]


def in_order(groups: Sequence[Group]) -> list[Group]:
    names = varied(groups)
    return sorted(groups, key=lambda group: sort_key(group, names))


def _phrases(groups: Sequence[Group], name: str, alone: bool) -> dict[Any, str]:
    """For each value of a setting. `alone` is for a setting that a heading names."""
    bare = alone or name in _value_names(groups[0])
    return {value: x if bare else f"{in_words(name)} {x}" for value, x in _value_words(name, groups).items()}


def labels_by(groups: Sequence[Group], names: Sequence[str], alone: bool = False, brief: bool = False) -> list[str]:
    """Each group's values of these settings. A default is spelt out only where a like group departs from it."""
    phrases = {name: _phrases(groups, name, alone) for name in names}
    coordinates = getattr(groups[0].config, "COORDINATES", ())
    place = {group: tuple(map(group.settings.get, coordinates)) for group in groups}
    is_brief = brief or len({*names} - {*coordinates}) > _MOST_SPELT_OUT
    departures = set() if is_brief else {(place[group], name) for group in groups for name in group.own_settings}

    def label(group: Group) -> str:
        shown = [
            n for n in names if alone or n in (*coordinates, *group.own_settings) or (place[group], n) in departures
        ]
        return ", ".join(phrases[name][group.settings[name]] for name in shown if name in group.settings)

    return [label(group) or "defaults" for group in groups]


def row_labels(groups: Sequence[Group], alone: bool = True) -> tuple[str, list[str]]:
    """A heading, and a label for each group of one game. Without `alone`, the labels need no heading."""
    names = varied(groups)
    alone = alone and len(names) == 1 and all(names[0] in group.settings for group in groups)
    labels = labels_by(groups, names, alone) if names else ["" if group.data else "all runs" for group in groups]
    labels = [f"{x}, data {g.data}".removeprefix(", ") if g.data else x for x, g in zip(labels, groups, strict=True)]
    return in_words(names[0]) if alone else "settings", labels


def in_common(groups: Sequence[Group]) -> str:
    """A sentence with what no label shows, but for the defaults."""
    first, hidden = groups[0], [*varied(groups), *["data_seed"] * groups[0].own_splits]
    names = [name for name in _named(groups) if name not in hidden and name in first.settings]
    return f"In every row: {', '.join(_phrases([first], n, False)[first.settings[n]] for n in names)}." * bool(names)


def measures_of(game: Game[Any], groups: Sequence[Group]) -> dict[str, Measure]:
    """Those that any of the groups has."""
    measures = game.measures or plain_measures(found for group in groups for found in group.figures.values())
    return {label: one for label, one in measures.items() if any(group.values(one.name) for group in groups)}


def find_measure(game: Game[Any], groups: Sequence[Group], wanted: str | None) -> tuple[str, Measure]:
    """By its label or its name; by default, the game's first. Also gives its words, for an axis or a caption."""
    measures = measures_of(game, groups)
    if wanted is None and not measures:
        raise InputError("these runs have none of their game's measures; name a figure with --measure")
    wanted = next(iter(measures)) if wanted is None else wanted
    name = measures[wanted].name if wanted in measures else wanted
    if not any(is_figure(value) for group in groups for value in group.values(name).values()):
        known = {key for g in groups for found in g.figures.values() for key, x in found.items() if is_figure(x)}
        advice = did_you_mean(wanted, [*known, *measures]) or f"; try {', '.join(m.name for m in measures.values())}"
        raise InputError(f"no run has a figure called {wanted!r}{advice}")
    for label, one in game.measures.items():
        if _without_split(one.name) == _without_split(name):
            return measure_words(game, label, one._replace(name=name)), one._replace(name=name)
    return measure_words(game, in_words(_without_split(name)), Measure(name, False)), Measure(name, False)


def is_figure(value: Any) -> bool:
    return isinstance(value, int | float)


def split_of(name: str) -> str:
    """The part of the data that a figure is of, if its name tells."""
    return next((_SPLITS[word] for word in name.split("_") if word in _SPLITS), "")


def _without_split(name: str) -> str:
    return re.sub(r"(?<![^_])(train|val|test)_", "", name, count=1)


def measure_words(game: Game[Any], label: str, measure: Measure) -> str:
    """`test accuracy, trained (%)`"""
    split, unit = split_of(measure.name), " (%)" if measure.percent else ""
    if measure.percent and game.quantity:
        return f"{split} {game.quantity}, {label}{unit}".strip()
    return f"{label}, {split} split{unit}" if split else label + unit


def counted(counts: Iterable[int], unit: str = "seed") -> str:
    """`5 seeds`, or `3 to 5 seeds`"""
    fewest, most = min(counts := [*counts]), max(counts)
    return f"{fewest} to " * (fewest < most) + f"{most} {unit}" + "s" * (most != 1)
