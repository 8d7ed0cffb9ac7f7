"""The paper's two hypotheses as effect sizes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from egg_icc.experiments.conditions import by_seed
from egg_icc.games.reference.paper import Cell
from egg_icc.metrics.intervals import Estimate, estimate

CONSTRAINED = ("self-play", "shared", "symmetric")
HYPOTHESES = {"trained": "1: new items", "swapped": "2: new roles"}


class Effect(NamedTuple):
    direction: str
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


def gain(cells: Mapping[Cell, pd.DataFrame], direction: str, constraints: Sequence[str]) -> tuple[int, Estimate]:
    """Test accuracy over the baseline's, averaged over settings within each seed, with an interval over the seeds.

    Hypothesis 1 is about one-role training. Returns how many settings were compared, too.
    """
    figure = f"test_{direction}"
    gains = []
    for cell, rows in cells.items():
        baseline = cell._replace(constraint="baseline")
        if cell.constraint in constraints and baseline in cells and (direction == "swapped" or cell.roles == "one"):
            gains.append(by_seed(rows, figure) - by_seed(cells[baseline], figure))
    return len(gains), estimate(
        pd.DataFrame(gains).mean(skipna=False).dropna()
    )  # only the seeds that every setting has


def effects(cells: Mapping[Cell, pd.DataFrame]) -> list[Effect]:
    """Each hypothesis, for the three constraints together and for each alone."""
    subsets = {"all three": CONSTRAINED} | {constraint: (constraint,) for constraint in CONSTRAINED}
    found = [Effect(way, name, *gain(cells, way, subset)) for way in HYPOTHESES for name, subset in subsets.items()]
    return [effect for effect in found if effect.gain.n]
