"""The concept game in docs/audience.md: `python -m results.concept_game` prints its tables and writes its plot."""

import numpy as np
import pandas as pd

from egg_icc.experiments.conditions import config_of, setting
from egg_icc.games.concept import Concept, ConceptConfig
from egg_icc.reporting.page import figure, look
from egg_icc.reporting.tables import spread
from egg_icc.runs.settings import CONSTRAINTS
from results.stored import IMAGES, WAYS, figure_of, stored, table

_GRIDS = {"slots": "concept", "Transformer": "concept_transformer"}


def _cells(grid: str) -> dict[tuple[str, str], pd.DataFrame]:
    """By the split, and by the numbers of attributes and values."""
    names = ("zero_shot", "n_attributes", "n_values")
    found = {tuple(setting(runs, name) for name in names): runs for runs in stored(grid)}
    return {(split, f"{n:.0f}, {values:.0f}"): found[split, n, values] for split, n, values in sorted(found)}


def _published(runs: pd.DataFrame) -> float:
    return 100 * Concept().published(config_of(runs, ConceptConfig), "trained")


def _both_ways(runs: pd.DataFrame) -> list[str]:
    return [spread(figure_of(runs, "test", way)) for way in WAYS]


def accuracies() -> str:
    transformers = _cells(_GRIDS["Transformer"])
    rows = [
        [f"to {cell[0]}", cell[1], f"{_published(runs):.0f}", *_both_ways(runs), *_both_ways(transformers[cell])]
        for cell, runs in _cells(_GRIDS["slots"]).items()
    ]
    agents = ["slots", "slots, swapped", "Transformer", "Transformer, swapped"]
    return table(["split", "attributes, values", "published", *agents], rows)


def controls() -> str:
    names = ("constraint", "imitation", "speaker_sees")
    conditions = [*stored("concept_controls"), _cells("concept")["generic", "5, 4"]]
    conditions.sort(key=lambda runs: ([*CONSTRAINTS].index(setting(runs, "constraint")), setting(runs, "imitation")))
    rows = [[*(str(setting(runs, name)) for name in names), *_both_ways(runs)] for runs in conditions]
    return table(["constraint", "imitation", "speaker sees", *WAYS], rows)


def words_for_any() -> str:
    rows = []
    for label, grid in _GRIDS.items():
        cells = stored(grid)
        words, recall, precision = (
            pd.concat([figure_of(runs, "any", name) for runs in cells]) for name in ("words", "recall", "precision")
        )
        with_a_word_each = f"{(words >= 1).sum()} of {len(words)}"
        shares = [f"{100 * values.mean():.1f}" for values in (recall, precision)]
        rows.append([label, f"{words.mean():.2f}", with_a_word_each, *shares])
    return table(["agents", "words per attribute", "runs with 1 or more", "recall, %", "precision, %"], rows)


def tables() -> list[str]:
    return [accuracies(), controls(), words_for_any()]


def plot() -> None:
    with figure(8, 2.8) as drawn:
        panels = dict(zip(("generic", "specific"), drawn.subplots(1, 2), strict=True))
        for number, (label, grid) in enumerate(_GRIDS.items()):
            for index, ((split, size), runs) in enumerate(_cells(grid).items()):
                axes = panels[split]
                place = index % 3
                values = 100 * figure_of(runs, "test", "trained")
                places = place + 0.3 * number - 0.15 + np.linspace(-0.08, 0.08, len(values))
                dots = look(number) | {"linestyle": "", "markevery": 1}
                axes.plot(places, values, label=None if index else label, **dots)
                if not number:
                    axes.hlines(_published(runs), place - 0.3, place + 0.3, "0.3", label=None if index else "published")
                    axes.set_xticks([*axes.get_xticks()[:place], place], [*axes.get_xticklabels()[:place], size])
        for split, axes in panels.items():
            axes.set(title=f"to {split}", xlabel="attributes, values", ylabel="test accuracy (%)", ylim=(50, 102))
        drawn.legend(loc="outside upper center", ncols=3, frameon=False)
        drawn.savefig(IMAGES / "audience_concept.png", dpi=120)


if __name__ == "__main__":
    print(*tables(), sep="\n\n")
    plot()
