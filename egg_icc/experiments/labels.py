"""Conditions and their measures, in words. A label says only what varies.

`conditions` is a table as `conditions_of` gives it. Where it describes several at once, `...` stands for a setting that
they do not share.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

import pandas as pd

from egg_icc.errors import InputError
from egg_icc.experiments.conditions import CHOSEN, CONDITION, DATA, has_own_splits, named, varied
from egg_icc.experiments.schema import FORMER_RULES, Schema
from egg_icc.flags import Flag, did_you_mean
from egg_icc.runs.measures import OWN_SPLIT, Measure, plain_measures

_SPELT_OUT = {
    "lr": "learning rate",
    "arch": "architecture",
    "hidden": "hidden size",
    "max_len": "message length",
    "vocab_size": "vocabulary size",
    "n_train": "training items",
    "self_play": "self-play weight",
}
_SPLITS = {"train": "training", "val": "validation", "test": "test"}
_SPLIT_IN_A_NAME = re.compile(r"(?<![^_])(train|val|test)_")
_MOST_SPELT_OUT = 2  # if more settings vary, a label leaves out those at their default


def in_words(name: str) -> str:
    return _SPELT_OUT.get(name) or name.removeprefix("n_").replace("_", " ")


def _value_words(name: str, values: set[Any], schema: Schema) -> dict[Any, str]:
    """For each value of a setting. A path is cut to the least that tells it from the others."""
    given = schema.value_names.get(name, {})
    words = {value: given.get(value) or _plain(value) for value in values}
    if name == "data_seed" and OWN_SPLIT in words:
        words[OWN_SPLIT] = "as the seed"
    if schema.flags.get(name, Flag()).source not in ("data", "start"):
        return words
    paths = {value: PurePath(value) for value in values - {*given} if isinstance(value, str)}
    for n_parts in range(max((len(path.parts) for path in paths.values()), default=-1) + 1):
        ends = {value: "/".join(path.parts[-n_parts:]) if n_parts else path.stem for value, path in paths.items()}
        if len({*(words | ends).values()}) == len(words):
            return words | ends
    return words


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"{value:.15g}"
    return "none" if value is None else str(value)


def _phrases(conditions: pd.DataFrame, schema: Schema, name: str, alone: bool) -> dict[Any, str]:
    """For each value of a setting. `alone` is for a setting that a heading names."""
    words = _value_words(name, {*conditions[name]}, schema)
    if name == FORMER_RULES:
        return {rules: f"former rules ({rules})" if rules else "today's rules" for rules in words}
    if alone or name in schema.value_names:
        return words
    return {value: f"{in_words(name)} {text}" for value, text in words.items()}


def labels_by(
    conditions: pd.DataFrame, schema: Schema, names: Sequence[str], alone: bool = False, brief: bool = False
) -> list[str]:
    """Each condition's values of these settings. A default is spelt out only where a like condition departs from it."""
    phrases = {name: _phrases(conditions, schema, name, alone) for name in names}
    coordinates = schema.coordinates
    rows = conditions.to_dict("records")
    places = [tuple(row[name] for name in coordinates) for row in rows]
    departures = set()
    if not brief and len({*names} - {*coordinates}) <= _MOST_SPELT_OUT:
        departures = {(place, name) for place, row in zip(places, rows, strict=True) for name in row[CHOSEN]}

    labels = []
    for place, row in zip(places, rows, strict=True):
        always = {*coordinates, *row[CHOSEN]}
        shown = [name for name in names if alone or name in always or (place, name) in departures]
        labels.append(", ".join(phrases[name][row[name]] for name in shown if row[name] is not ...) or "defaults")
    return labels


def row_labels(conditions: pd.DataFrame, schema: Schema, alone: bool = True) -> tuple[str, list[str]]:
    """A heading, and a label for each condition. Without `alone`, the labels need no heading."""
    names = varied(conditions, schema)
    alone = alone and len(names) == 1 and ... not in {*conditions[names[0]]}
    labels = labels_by(conditions, schema, names, alone) if names else [""] * len(conditions)
    data = [f"data {digest}" if digest else "" for digest in conditions[DATA]]
    labels = [", ".join(filter(None, parts)) or "all runs" for parts in zip(labels, data, strict=True)]
    return in_words(names[0]) if alone else "settings", labels


def label_for_programs(condition: "pd.Series[Any]", schema: Schema) -> str:
    """All that is not the default."""
    words = [str(condition[name]) for name in schema.coordinates]
    words += [f"{name}={condition[name]}" for name in schema.settings if name in condition[CHOSEN]]
    if condition[DATA]:
        words.append(f"data_digest={condition[DATA]}")
    return " ".join(words) or "defaults"


def in_common(conditions: pd.DataFrame, schema: Schema) -> str:
    """A sentence with what no label shows, but for the defaults."""
    first = conditions.head(1)
    hidden = {*varied(conditions, schema), *(["data_seed"] if has_own_splits(first) else [])}
    values = {name: first[name].iloc[0] for name in named(conditions, schema) if name not in hidden}
    phrases = [_phrases(first, schema, name, False)[value] for name, value in values.items() if value is not ...]
    return f"In every row: {', '.join(phrases)}." if phrases else ""


def figure_names(runs: pd.DataFrame, schema: Schema) -> list[str]:
    """The columns that hold a number for some run, and that are no settings."""
    others = {*schema.settings, *schema.flags, "random_seed", "data_digest", "run", CONDITION}
    numbers = runs.drop(columns=[*others], errors="ignore").infer_objects().select_dtypes(["number", "bool"])
    return [*numbers.columns[numbers.notna().any()]]


def measures_of(runs: pd.DataFrame, schema: Schema) -> dict[str, Measure]:
    """Those that any of the runs has."""
    names = figure_names(runs, schema)
    measures = schema.measures or plain_measures([dict.fromkeys(names, 0.0)])
    return {label: one for label, one in measures.items() if one.name in names}


def find_measure(runs: pd.DataFrame, schema: Schema, wanted: str | None) -> tuple[str, Measure]:
    """By its label or its name; by default, the game's first. Also gives its words, for an axis or a caption."""
    measures = measures_of(runs, schema)
    if wanted is None and not measures:
        raise InputError("these runs have none of their game's measures; name a figure with --measure")
    wanted = next(iter(measures)) if wanted is None else wanted
    name = measures[wanted].name if wanted in measures else wanted
    known = figure_names(runs, schema)
    if name not in known:
        usual = ", ".join(one.name for one in measures.values())
        advice = did_you_mean(wanted, [*known, *measures]) or f"; try {usual}"
        raise InputError(f"no run has a figure called {wanted!r}{advice}")

    label = in_words(_without_split(name))
    measure = Measure(name, percent=False)
    for its_label, one in reversed([*schema.measures.items()]):
        if _without_split(one.name) == _without_split(name):
            label = its_label
            measure = _on_the_split_of(name, one)
    return measure_words(label, measure, schema.quantity, split_of(name, runs)), measure


def _without_split(name: str) -> str:
    return _SPLIT_IN_A_NAME.sub("", name, count=1)


def _on_the_split_of(name: str, measure: Measure) -> Measure:
    """A game's measure, for the figure that has its name but for the split."""
    split = _SPLIT_IN_A_NAME.search(name)
    if split and isinstance(measure.chance, str):
        measure = measure._replace(chance=_SPLIT_IN_A_NAME.sub(split[0], measure.chance, count=1))
    return measure._replace(name=name)


def split_of(name: str, runs: pd.DataFrame) -> str:
    """The part of the data that a figure is of, if its name tells. With `--split none`, every item is for training."""
    split = next((_SPLITS[word] for word in name.split("_") if word in _SPLITS), "")
    if split in ("", "training") or "split" not in runs:
        return split
    holds_none_out = runs["split"] == "none"
    if holds_none_out.all():
        return "training"
    return f"{split} (with split none, training)" if holds_none_out.any() else split


def measure_words(label: str, measure: Measure, quantity: str, split: str) -> str:
    """`test accuracy, trained (%)`"""
    unit = " (%)" if measure.percent else ""
    if measure.percent and quantity:
        return f"{split} {quantity}, {label}{unit}".strip()
    return f"{label}, {split} split{unit}" if split else label + unit


def counted(counts: Iterable[int], unit: str = "seed") -> str:
    """`5 seeds`, or `3 to 5 seeds`"""
    counts = [*counts]
    most = f"{max(counts)} {unit}" + ("" if max(counts) == 1 else "s")
    return most if min(counts) == max(counts) else f"{min(counts)} to {most}"
