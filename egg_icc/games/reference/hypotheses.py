"""The paper's two hypotheses as effect sizes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from egg_icc.games.reference.paper import Cell
from egg_icc.metrics.intervals import Estimate, estimate
from egg_icc.runs.measures import Group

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


def gain(cells: Mapping[Cell, Group], direction: str, constraints: Sequence[str]) -> tuple[int, Estimate]:
    """Test accuracy over the baseline's, averaged over settings within each seed, with an interval over the seeds.

    Hypothesis 1 is about one-role training. Returns how many settings were compared, too.
    """
    pairs = [
        [group.values("test", direction, "mean") for group in (cells[cell], cells[baseline])]
        for cell in cells
        if cell.constraint in constraints and (direction == "swapped" or cell.roles == "one")
        if (baseline := cell._replace(constraint="baseline")) in cells
    ]
    seeds = sorted(set.intersection(*(set(values) for pair in pairs for values in pair))) if pairs else []
    return len(pairs), estimate([np.mean([ours[seed] - base[seed] for ours, base in pairs]) for seed in seeds])


def effects(cells: Mapping[Cell, Group]) -> list[Effect]:
    """Each hypothesis, for the three constraints together and for each alone."""
    subsets = {"all three": CONSTRAINED} | {constraint: (constraint,) for constraint in CONSTRAINED}
    found = [Effect(way, name, *gain(cells, way, subset)) for way in HYPOTHESES for name, subset in subsets.items()]
    return [effect for effect in found if effect.gain.n]
