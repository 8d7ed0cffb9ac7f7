"""The difference between conditions, with its interval and its p-value."""

import math
import warnings
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

from egg_icc.errors import InputError
from egg_icc.experiments.contrasts import Family, check_settings, families
from egg_icc.experiments.labels import find_measure, is_figure, labels_by, row_labels, varied
from egg_icc.runs.game import Game, Games
from egg_icc.runs.measures import Group, Measure

MAX_CONTRASTS = 50_000
_FIGURES = ("n", "difference", "low", "high", "p", "p_adjusted", "paired", "first_mean", "second_mean", "note")


@dataclass(eq=False)
class Contrast:
    family: Family
    first: Group
    second: Group
    samples: tuple[list[float], list[float]]
    """The figures that are compared. If they are paired, seed by seed."""
    paired: bool
    note: str
    is_testable: bool
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    p_adjusted: float = math.nan

    @property
    def n(self) -> int:
        return min(map(len, self.samples))

    @property
    def first_mean(self) -> float:
        return math.fsum(self.samples[0]) / len(self.samples[0])

    @property
    def second_mean(self) -> float:
        return math.fsum(self.samples[1]) / len(self.samples[1])

    @property
    def difference(self) -> float:
        return self.second_mean - self.first_mean


@dataclass(frozen=True)
class Comparison:
    by: Sequence[str]
    measure: Measure
    words: str
    """The measure's."""
    families: list[Family]
    contrasts: list[Contrast]
    labels: dict[Group, str]
    """Of each condition, and of each family's context."""
    notes: list[str] = field(default_factory=list)
    """What a reader must know: what was left out, not paired or not tested."""

    def frame(self) -> pd.DataFrame:
        contexts = [family.context for family in self.families]
        names, has_data = varied(contexts), any(context.data for context in contexts)

        def row(one: Contrast) -> dict[str, Any]:
            context, taken = one.family.context, ("first", "second", *_FIGURES)
            where = {f"{n}_setting" if n in taken else n: context.settings.get(n, "preset") for n in names}
            sides = {
                side: group.settings[self.by[0]] if len(self.by) == 1 else self.labels[group]
                for side, group in (("first", one.first), ("second", one.second))
            }
            figures = {name: getattr(one, name) for name in _FIGURES}
            return where | ({"data_digest": context.data} if has_data else {}) | sides | figures

        return pd.DataFrame(map(row, self.contrasts))


def one_game(groups: Sequence[Group], games: Games, having: Sequence[str] = ()) -> tuple[Game[Any], list[Group]]:
    """The groups that have these settings. Their measures mean the same only if they are of one game."""
    check_settings(groups, having)
    groups = [group for group in groups if all(name in group.settings for name in having)]
    if len(names := sorted({group.game for group in groups})) != 1:
        several = f"these runs are of several games ({', '.join(names)}); keep one, as with --where game=NAME"
        raise InputError(several if names else f"no game has all of the settings {', '.join(having)}")
    return games.get(names[0], Game()), groups


def compare_groups(groups: Sequence[Group], games: Games, by: Sequence[str], measure: str | None) -> Comparison:
    if not (by := [*dict.fromkeys(by)]):
        raise InputError("name the setting to compare by")
    game, groups = one_game(groups, games, by)
    words, found = find_measure(game, groups, measure)
    values = {group: {s: x for s, x in group.values(found.name).items() if is_figure(x)} for group in groups}
    every = families([group for group in groups if values[group]], by)
    if (n_pairs := sum(len(family.pairs) for family in every)) > MAX_CONTRASTS:
        raise InputError(f"these are {n_pairs:,} contrasts, and the limit is {MAX_CONTRASTS:,}; keep fewer conditions")
    contexts = [family.context for family in every]
    labels = dict(zip(groups, labels_by(groups, by, alone=len(by) == 1), strict=True))
    labels |= zip(contexts, row_labels(contexts, alone=False)[1] if len(every) > 1 else [""], strict=True)
    contrasts = [_contrast(family, *pair, values, labels) for family in every for pair in family.pairs]
    _test(contrasts)
    notes = _left_out(groups, every, by, values, found.name) + _notes(contrasts, labels)
    return Comparison(by, found, words, every, contrasts, labels, notes)


def paired_seeds(first: Group, second: Group, ones: Collection[int], others: Collection[int]) -> list[int]:
    """Those of their seeds that both ran on the same data and split, unless they are too few to stand for the rest."""
    seeds = [seed for seed in ones if seed in others and first.splits[seed] == second.splits[seed]]
    fewest = min(len(ones), len(others))
    return seeds if len(seeds) >= max(min(2, fewest), fewest / 2) else []


def _contrast(
    family: Family, first: Group, second: Group, values: dict[Group, dict[int, float]], labels: dict[Group, str]
) -> Contrast:
    ones, others = values[first], values[second]
    seeds = paired_seeds(first, second, ones, others)
    if seeds:
        lacking = {labels[first]: others.keys() - ones.keys(), labels[second]: ones.keys() - others.keys()}
        notes = [f"{label} lacks {_seeds(some)}, so the pairs do too" for label, some in lacking.items() if some]
        if unlike := (ones.keys() & others.keys()) - {*seeds}:
            notes.append(f"the pairs lack {_seeds(unlike)}, whose data differs")
    elif any(first.splits[seed] != second.splits[seed] for seed in ones.keys() & others.keys()):
        notes = ["not paired, as their data or its split differs"]
    else:
        notes = ["not paired, as they have too few seeds in common"]
    samples = [float(ones[seed]) for seed in seeds or ones], [float(others[seed]) for seed in seeds or others]
    parts = [np.subtract(*samples)] if seeds else samples
    has_one = min(map(len, samples)) < 2
    varies = max(map(np.ptp, parts)) > 1e-12 * max(map(abs, samples[0] + samples[1]))
    if has_one:
        notes.append("one seed gives no interval and no p-value; sweep more values of random_seed")
    elif not varies:
        notes.append("the difference is the same for every seed, so there is no interval and no p-value")
    return Contrast(family, first, second, samples, bool(seeds), "; ".join(notes), bool(varies) and not has_one)


def _test(contrasts: Sequence[Contrast]) -> None:
    """Student's paired test or Welch's, for all contrasts of a size at once, and Holm's adjustment."""
    by_size = defaultdict(list)
    for one in contrasts:
        if one.is_testable:
            by_size[one.paired, len(one.samples[0]), len(one.samples[1])].append(one)
    for (paired, *_), some in by_size.items():
        first, second = (np.array([one.samples[side] for one in some]).T for side in (0, 1))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Precision loss")  # one side may be constant, as at 100%
            test = stats.ttest_rel(second, first) if paired else stats.ttest_ind(second, first, equal_var=False)
        for one, *figures in zip(some, *test.confidence_interval(), test.pvalue, strict=True):
            one.low, one.high, one.p = map(float, figures)
    adjusted = multipletests([one.p if one.is_testable else 1.0 for one in contrasts], method="holm")[1]
    for one, p in zip(contrasts, adjusted, strict=True):
        one.p_adjusted = float(p) if one.is_testable else math.nan


def _seeds(seeds: set[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, sorted(seeds)))}"


def _notes(contrasts: Sequence[Contrast], labels: dict[Group, str]) -> list[str]:
    rows = defaultdict(list)
    for one in contrasts:
        where = f" ({labels[one.family.context]})" if labels[one.family.context] else ""
        rows[one.note].append(f"{labels[one.first]} against {labels[one.second]}{where}")
    return [f"{_some(names)}: {note}" for note, names in rows.items() if note]


def _left_out(
    groups: Sequence[Group], every: list[Family], by: Sequence[str], values: dict[Group, Any], name: str
) -> list[str]:
    compared, labels = {group for one in every for group in one.conditions}, row_labels(groups, alone=False)[1]
    reasons = defaultdict(list)
    for group, label in zip(groups, labels, strict=True):
        if group not in compared:
            why = f"no other condition differs in {' and '.join(by)} alone" if values[group] else f"no run has {name}"
            reasons[why].append(label)
    return [f"{_some(names)}: left out, as {why}" for why, names in reasons.items()]


def _some(names: list[str]) -> str:
    return "; ".join(names[:3]) + (f"; and {len(names) - 3} more" if len(names) > 3 else "")
