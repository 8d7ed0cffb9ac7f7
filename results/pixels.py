"""The tables of docs/pixels.md: `python -m results.pixels` prints them. Given a run, it draws the README's picture."""

import sys

import pandas as pd

from egg_icc import load_run
from egg_icc.data.scenes import FACTORS
from egg_icc.reporting.page import figure
from egg_icc.reporting.tables import spread
from egg_icc.runs.measures import READABILITY
from egg_icc.runs.settings import CONSTRAINTS
from results.stored import IMAGES, WAYS, condition, figure_of, percent, table

_GLOSSED_SCENES = 3


def _readability(runs: pd.DataFrame) -> str:
    return spread(figure_of(runs, READABILITY.name), 1, 2)


def main_results() -> str:
    conditions = {
        "scenes": condition("scenes", trading=1),
        "without trading": condition("scenes", trading=0, near_distractors=4),
        "random distractors only": condition("scenes", near_distractors=0),
        "digits": condition("digits"),
    }
    figures = {
        f"{label}, {way}": f"{key}_{way}"
        for label, key in {"among 5": "test", "near": "test_near"}.items()
        for way in WAYS
    }
    figures |= {f"each {factor.name}": f"test_by_factor_{factor.name}_trained" for factor in FACTORS}
    figures |= {f"{name} noise": f"test_{name}_noise_trained" for name in ("pure", "still")}
    rows = [
        [label, *(percent(runs, name) if name in runs else "" for runs in conditions.values())]
        for label, name in figures.items()
    ]
    rows.append(["readability", *map(_readability, conditions.values())])
    return table(["", *conditions], rows)


def constraints() -> str:
    rows = []
    for name in CONSTRAINTS:
        runs = condition("scenes_constraints", constraint=name)
        rows.append([name, *(percent(runs, "test_near", way) for way in WAYS), _readability(runs)])
    return table(["constraint", *(f"near, {way}" for way in WAYS), "readability"], rows)


def tables() -> list[str]:
    return [main_results(), constraints()]


def plot_glossed(folder: str) -> None:
    """The first test scenes of a run, each with its message and the dictionary's meaning for every symbol.

    A meaning that the scene does not have is red.
    """
    run = load_run(folder)
    items = run.items.part("test", _GLOSSED_SCENES)
    glosses = run.lexicon().gloss(run.messages_about(run.agent(), items))
    with figure(9, 3) as drawn:
        rows = drawn.subplots(len(items), 2, width_ratios=[1, 8])
        for row, ((left, right), gloss) in enumerate(zip(rows, glosses, strict=True)):
            left.imshow(items.inputs[row].permute(1, 2, 0))
            for place, (symbol, meaning) in enumerate(gloss):
                x = (place + 0.5) / len(gloss)
                right.text(x, 0.6, str(symbol), ha="center", fontsize=17, family="monospace")
                is_false = meaning and meaning not in items.describe(row)
                right.text(x, 0.25, meaning or "–", ha="center", fontsize=9, color="#b3400a" if is_false else "black")
            left.set_axis_off()
            right.set_axis_off()
        drawn.savefig(IMAGES / "scenes.png", dpi=100)


if __name__ == "__main__":
    print(*tables(), sep="\n\n")
    if sys.argv[1:]:
        plot_glossed(sys.argv[1])
