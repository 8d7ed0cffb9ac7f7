"""The paper's two hypotheses as effect sizes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from egg_icc.experiments.conditions import by_seed
from egg_icc.games.reference.paper import Cell
from egg_icc.metrics.intervals import Estimate, estimate

CONSTRAINED = ("self-play", "shared", "symmetric")
AMONG_100 = "contexts_100_trained"
"""Not a test of the paper's. Among five, baselines are so accurate that a gain can hardly show."""
HYPOTHESES = {"trained": "1: new items", AMONG_100: "1: new items, among 100", "swapped": "2: new roles"}
"""By the test that bears on each."""


class Effect(NamedTuple):
    test: str
    constraint: str
    n_settings: int
    gain: Estimate

    @property
    def verdict(self) -> str:
        if self.gain.n < 2:
            return "needs more seeds"
        if abs(self.gain.mean) <= self.gain.ci95:
            return "not shown"
        return "holds" if self.gain.mean > 0 else "reversed"


def gain(cells: Mapping[Cell, pd.DataFrame], test: str, constraints: Sequence[str]) -> tuple[int, Estimate]:
    """Test accuracy over the baseline's, averaged over settings within each seed, with an interval over the seeds.

    Hypothesis 1 is about one-role training. Returns how many settings were compared, too.
    """
    figure = f"test_{test}"
    gains = []
    for cell, rows in cells.items():
        baseline = cell._replace(constraint="baseline")
        is_compared = cell.constraint in constraints and baseline in cells
        is_tested = test == "swapped" or cell.roles == "one"
        accuracies = by_seed(rows, figure)
        if is_compared and is_tested and not accuracies.empty:  # CONCEPTS has fewer than 100 test items
            gains.append(accuracies - by_seed(cells[baseline], figure))
    mean_gains = pd.DataFrame(gains).mean(skipna=False).dropna()  # only the seeds that every setting has
    return len(gains), estimate(mean_gains)


def effects(cells: Mapping[Cell, pd.DataFrame]) -> list[Effect]:
    """Each test of a hypothesis, for the three constraints together and for each alone."""
    subsets = {"all three": CONSTRAINED} | {constraint: (constraint,) for constraint in CONSTRAINED}
    found = [Effect(test, name, *gain(cells, test, subset)) for test in HYPOTHESES for name, subset in subsets.items()]
    return [effect for effect in found if effect.gain.n]
