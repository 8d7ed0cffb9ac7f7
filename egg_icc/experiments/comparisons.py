"""The difference between conditions, with its interval and its p-value."""

import math
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

from egg_icc.errors import InputError
from egg_icc.experiments.conditions import CONDITION, DATA, SPLIT, by_game, conditions_of, varied
from egg_icc.experiments.contrasts import Family, families
from egg_icc.experiments.labels import find_measure, labels_by, row_labels
from egg_icc.experiments.schema import FORMER_RULES, Schema
from egg_icc.flags import did_you_mean
from egg_icc.runs.game import Games
from egg_icc.runs.measures import Measure

MAX_CONTRASTS = 50_000
_FIGURES = ("n", "difference", "low", "high", "p", "p_adjusted", "paired", "first_mean", "second_mean", "note")

Sample = dict[int, tuple[float, Any]]
"""For each seed of a condition: its figure, and the split that it had."""


@dataclass(frozen=True)
class Comparison:
    runs: pd.DataFrame
    schema: Schema
    by: Sequence[str]
    measure: Measure
    words: str
    """The measure's."""
    families: list[Family]
    contexts: pd.DataFrame
    """A row for each family: the settings that its conditions share, and under `_label` those in words."""
    labels: dict[int, str]
    """Of each condition."""
    contrasts: pd.DataFrame
    """A row for each pair: its `family`, its conditions `first` and `second`, their `samples`, and the test."""
    notes: list[str]
    """What a reader must know: what was left out, not paired or not tested."""

    def frame(self) -> pd.DataFrame:
        """What `compare` gives."""
        contexts = self.contexts.loc[self.contrasts["family"]]
        columns: dict[str, list[Any]] = {}
        for name in varied(self.contexts, self.schema):
            column = f"{name}_setting" if name in ("first", "second", *_FIGURES) else name
            columns[column] = ["preset" if value is ... else value for value in contexts[name]]
        if any(contexts[DATA]):
            columns["data_digest"] = [*contexts[DATA]]
        names: Mapping[Any, Any] = self.labels
        if len(self.by) == 1 and not _rules_vary(self.contexts):
            names = conditions_of(self.runs, self.schema)[self.by[0]].to_dict()
        for side in ("first", "second"):
            columns[side] = [names[condition] for condition in self.contrasts[side]]
        return pd.concat([pd.DataFrame(columns), self.contrasts[[*_FIGURES]]], axis=1)


def one_game(
    results: pd.DataFrame, games: Games, having: Sequence[str] = (), also: Sequence[str] = ()
) -> tuple[Schema, pd.DataFrame]:
    """The runs that have these settings. Their measures mean the same only if they are of one game."""
    every = by_game(results, games, also)
    for name in having:
        _check_setting(name, every)
    found = [(schema, runs) for schema, runs in every if {*having} <= {*schema.settings}]
    if not found:
        raise InputError(f"no game has all of the settings {', '.join(having)}")
    if len(found) > 1:
        names = ", ".join(sorted(schema.name for schema, _ in found))
        raise InputError(f"these runs are of several games ({names}); keep one, as with --where game=NAME")
    return found[0]


def _check_setting(name: str, every: list[tuple[Schema, pd.DataFrame]]) -> None:
    if name == "random_seed":
        raise InputError("seeds are the repeats of a condition; choose another setting")
    known = {setting for schema, _ in every for setting in schema.settings}
    if name in known:
        return
    if any(name in schema.flags for schema, _ in every):
        raise InputError(f"{name} changes no result, so runs that differ in it are the same condition")
    differ = sorted({one for schema, runs in every for one in schema.settings if len({*runs[one]}) > 1})
    advice = did_you_mean(name, known) or (f"; these vary: {', '.join(differ)}" if differ else "")
    raise InputError(f"there is no setting {name!r}{advice}")


def compare_results(
    results: pd.DataFrame, games: Games, by: Sequence[str], wanted: str | None, also: Sequence[str] = ()
) -> Comparison:
    """The columns in `also` count as settings."""
    by = [*dict.fromkeys(by)]
    if not by:
        raise InputError("name the setting to compare by")
    schema, runs = one_game(results, games, by, also)
    words, measure = find_measure(runs, schema, wanted)
    samples = samples_of(runs, measure.name)
    conditions = conditions_of(runs, schema)
    every, contexts = families(conditions.loc[[*samples]], schema, by)
    n_pairs = sum(len(family.pairs) for family in every)
    if n_pairs > MAX_CONTRASTS:
        raise InputError(f"these are {n_pairs:,} contrasts, and the limit is {MAX_CONTRASTS:,}; keep fewer conditions")

    contexts["_label"] = row_labels(contexts, schema, alone=False)[1] if len(every) > 1 else ""
    shown = [*dict.fromkeys([*by, FORMER_RULES])] if _rules_vary(contexts) else by
    labels = dict(zip(conditions.index, labels_by(conditions, schema, shown, alone=len(by) == 1), strict=True))
    rules = conditions[FORMER_RULES].to_dict() if FORMER_RULES in conditions else {}
    contrasts = pd.DataFrame(
        {"family": number, "first": first, "second": second} | _contrast(first, second, samples, labels, rules)
        for number, family in enumerate(every)
        for first, second in family.pairs
    )
    contrasts = contrasts.join(_tests(contrasts))
    notes = _left_out(conditions, schema, every, by, samples, measure.name) + _notes(contrasts, contexts, labels)
    return Comparison(runs, schema, by, measure, words, every, contexts, labels, contrasts, notes)


def _rules_vary(contexts: pd.DataFrame) -> bool:
    return FORMER_RULES in contexts and ... in {*contexts[FORMER_RULES]}


def samples_of(runs: pd.DataFrame, name: str) -> dict[int, Sample]:
    """For each condition that has the figure."""
    samples: dict[int, Sample] = defaultdict(dict)
    measured = runs.loc[runs[name].notna(), [CONDITION, "random_seed", name, SPLIT]]
    for condition, seed, figure, split in measured.itertuples(index=False):
        samples[condition][seed] = float(figure), split
    return dict(samples)


def paired_seeds(ones: Sample, others: Sample) -> list[int]:
    """The seeds that both ran on the same data and split, unless they are too few to stand for the rest."""
    seeds = [seed for seed in ones if seed in others and ones[seed][1] == others[seed][1]]
    fewest = min(len(ones), len(others))
    return seeds if len(seeds) >= max(min(2, fewest), fewest / 2) else []


def _contrast(
    first: int, second: int, samples: Mapping[int, Sample], labels: Mapping[int, str], rules: Mapping[Any, Any]
) -> dict[str, Any]:
    ones = samples[first]
    others = samples[second]
    seeds = paired_seeds(ones, others)
    notes = _pairing_notes(ones, others, seeds, labels[first], labels[second])
    if rules.get(first) != rules.get(second):
        notes.append("they ran under different rules, which may be why they differ")

    before = [ones[seed][0] for seed in seeds or ones]
    after = [others[seed][0] for seed in seeds or others]
    n_seeds = min(len(before), len(after))
    spread = np.ptp(np.subtract(before, after)) if seeds else max(np.ptp(before), np.ptp(after))
    varies = spread > 1e-12 * max(map(abs, before + after))
    if n_seeds < 2:
        notes.append("one seed gives no interval and no p-value; sweep more values of random_seed")
    elif not varies:
        notes.append("the difference is the same for every seed, so there is no interval and no p-value")
    first_mean = math.fsum(before) / len(before)
    second_mean = math.fsum(after) / len(after)
    return {
        "samples": (before, after),
        "n": n_seeds,
        "paired": bool(seeds),
        "first_mean": first_mean,
        "second_mean": second_mean,
        "difference": second_mean - first_mean,
        "is_testable": bool(varies) and n_seeds > 1,
        "note": "; ".join(notes),
    }


def _pairing_notes(ones: Sample, others: Sample, seeds: list[int], first: str, second: str) -> list[str]:
    unlike = {seed for seed in ones.keys() & others.keys() if ones[seed][1] != others[seed][1]}
    if not seeds:
        cause = "their data or its split differs" if unlike else "they have too few seeds in common"
        return [f"not paired, as {cause}"]
    lacking = {first: others.keys() - ones.keys(), second: ones.keys() - others.keys()}
    notes = [f"{label} lacks {_seeds(some)}, so the pairs do too" for label, some in lacking.items() if some]
    if unlike:
        notes.append(f"the pairs lack {_seeds(unlike)}, whose data differs")
    return notes


def _tests(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Student's paired test or Welch's, for all contrasts of a size at once, and Holm's adjustment."""
    found = pd.DataFrame(math.nan, contrasts.index, ["low", "high", "p"])
    testable = contrasts[contrasts["is_testable"]]
    sizes = testable["samples"].map(lambda samples: tuple(map(len, samples)))
    for (paired, _), some in testable.groupby([testable["paired"], sizes]):
        first = np.array([samples[0] for samples in some["samples"]]).T
        second = np.array([samples[1] for samples in some["samples"]]).T
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Precision loss")  # one side may be constant, as at 100%
            test = stats.ttest_rel(second, first) if paired else stats.ttest_ind(second, first, equal_var=False)
        found.loc[some.index] = np.column_stack([*test.confidence_interval(), test.pvalue])
    adjusted = multipletests(found["p"].fillna(1.0), method="holm")[1]
    return found.assign(p_adjusted=np.where(contrasts["is_testable"], adjusted, math.nan))


def _seeds(seeds: set[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, sorted(seeds)))}"


def _notes(contrasts: pd.DataFrame, contexts: pd.DataFrame, labels: Mapping[int, str]) -> list[str]:
    places = [f" ({label})" if label else "" for label in contexts["_label"]]
    notes = []
    for note, some in contrasts[contrasts["note"] != ""].groupby("note", sort=False):
        pairs = some[["family", "first", "second"]].itertuples(index=False)
        names = [f"{labels[first]} against {labels[second]}{places[family]}" for family, first, second in pairs]
        notes.append(f"{_some(names)}: {note}")
    return notes


def _left_out(
    conditions: pd.DataFrame,
    schema: Schema,
    every: list[Family],
    by: Sequence[str],
    samples: Mapping[int, Sample],
    name: str,
) -> list[str]:
    compared = {condition for family in every for condition in family.conditions}
    lonely = f"no other condition differs in {' and '.join(by)} alone"
    reasons = defaultdict(list)
    for condition, label in zip(conditions.index, row_labels(conditions, schema, alone=False)[1], strict=True):
        if condition not in compared:
            reasons[lonely if condition in samples else f"no run has {name}"].append(label)
    return [f"{_some(names)}: left out, as {why}" for why, names in reasons.items()]


def _some(names: list[str]) -> str:
    return "; ".join(names[:3]) + (f"; and {len(names) - 3} more" if len(names) > 3 else "")
