"""The tables and plots of docs/audience.md: `python -m results.audience` prints the first and writes the second."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from egg_icc.experiments.conditions import setting
from egg_icc.reporting.page import figure, look
from egg_icc.reporting.tables import spread
from egg_icc.runs.settings import CONSTRAINTS
from results.stored import IMAGES, WAYS, figure_of, stored, table

_CHOOSERS = {
    "greedy": (),
    "own choice": ("pragmatic",),
    "stranger's choice": ("pragmatic", "stranger"),
    "partner's choice": ("pragmatic", "partner"),
}
_CONTEXT_FIGURES = {
    "random, trained": "trained",
    "near, trained": "near_trained",
    "near, swapped": "near_swapped",
    "length, near": "messages_near_length",
    "topsim, near": "messages_near_topsim",
}
_TRAINED_AMONG = {0: "random", 4: "near"}


def _by_constraint() -> dict[str, pd.DataFrame]:
    conditions = {setting(runs, "constraint"): runs for runs in stored("pragmatic")}
    return {name: conditions[name] for name in CONSTRAINTS}


def _near(runs: pd.DataFrame, way: str) -> dict[str, pd.Series]:
    return {chooser: figure_of(runs, "test", *keys, "near", way) for chooser, keys in _CHOOSERS.items()}


def pragmatic() -> str:
    rows = []
    for way in WAYS:
        for constraint, runs in _by_constraint().items():
            greedy, own, stranger, partner = _near(runs, way).values()
            removed = (own - greedy).mean() / (1 - greedy).mean()
            chosen = [spread(greedy), spread(own), spread(own - greedy), f"{removed:.0%}"]
            rows.append([f"{way}, {constraint}", *chosen, spread(stranger), spread(partner)])
    return table(["", "greedy", "own choice", "gain", "errors removed", "stranger's choice", "partner's choice"], rows)


def _by_speaker(n_near: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    alike = [runs for runs in stored("context") if setting(runs, "near_distractors") == n_near]
    conditions = {setting(runs, "speaker_sees"): runs for runs in alike}
    return conditions["target"], conditions["context"]


def context(n_near: int) -> str:
    conditions = _by_speaker(n_near)
    rows = []
    for label, name in _CONTEXT_FIGURES.items():
        form = (1, 2) if name.startswith("messages") else (100, 1)
        target, seeing = (figure_of(runs, "test", name) for runs in conditions)
        rows.append([label, *(spread(values, *form) for values in (target, seeing, seeing - target))])
    return table(
        [f"trained among {_TRAINED_AMONG[n_near]} items", "sees the target", "sees the context", "difference"], rows
    )


def tables() -> list[str]:
    return [pragmatic(), *map(context, _TRAINED_AMONG)]


def _draw_seeds(axes: Axes, place: float, values: pd.Series, number: int, label: str | None) -> None:
    places = place + np.linspace(-0.06, 0.06, len(values))
    axes.plot(places, values, label=label, **look(number) | {"linestyle": "", "markevery": 1})


def plot_pragmatic() -> None:
    with figure(8, 2.8) as drawn:
        for axes, way in zip(drawn.subplots(1, 2), WAYS, strict=True):
            for place, runs in enumerate(_by_constraint().values()):
                for number, (chooser, values) in enumerate(_near(runs, way).items()):
                    is_first = place == 0 and way == WAYS[0]
                    _draw_seeds(axes, place + 0.2 * number - 0.3, 100 * values, number, chooser if is_first else None)
            axes.axhline(20, color="grey", linestyle=":", linewidth=1)
            axes.set_xticks(range(len(CONSTRAINTS)), CONSTRAINTS)
            axes.set(title=way, ylabel="test accuracy, near (%)", ylim=(0, 103))
        drawn.legend(loc="outside upper center", ncols=len(_CHOOSERS), frameon=False)
        drawn.savefig(IMAGES / "audience_pragmatic.png", dpi=120)


def plot_context() -> None:
    shown = ["near, trained", "near, swapped", "length, near", "topsim, near"]
    with figure(8, 2.4) as drawn:
        for axes, label in zip(drawn.subplots(1, len(shown)), shown, strict=True):
            name = _CONTEXT_FIGURES[label]
            scale = 1 if name.startswith("messages") else 100
            for place, n_near in enumerate(_TRAINED_AMONG):
                for number, runs in enumerate(_by_speaker(n_near)):
                    legend = f"sees the {setting(runs, 'speaker_sees')}" if place == 0 and label == shown[0] else None
                    _draw_seeds(
                        axes, place + 0.3 * number - 0.15, scale * figure_of(runs, "test", name), number, legend
                    )
            axes.set_xticks(range(len(_TRAINED_AMONG)), _TRAINED_AMONG.values())
            axes.set(ylabel=label if scale == 1 else f"{label} (%)", xlabel="training distractors", xlim=(-0.5, 1.5))
        drawn.legend(loc="outside upper center", ncols=2, frameon=False)
        drawn.savefig(IMAGES / "audience_context.png", dpi=120)


if __name__ == "__main__":
    print(*tables(), sep="\n\n")
    plot_pragmatic()
    plot_context()
