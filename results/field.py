"""The page's tables for three experiments of the field: frequent items, populations and dialogue."""

import pandas as pd

from egg_icc.experiments.conditions import setting
from egg_icc.reporting.tables import spread
from egg_icc.runs.settings import CONSTRAINTS
from results.stored import NEAR, WAYS, accuracy, figure_of, stored, table


def _length(runs: pd.DataFrame, *keys: str) -> str:
    return spread(figure_of(runs, "lengths", *keys), 1, 2)


def frequencies() -> dict[str, str]:
    conditions = stored("frequencies")
    conditions.sort(key=lambda runs: [setting(runs, name) for name in ("constraint", "lazy", "balanced")])
    rows = [
        [setting(runs, "constraint"), *("yes" if setting(runs, name) else "no" for name in ("lazy", "balanced"))]
        + [spread(accuracy(runs, *keys)) for keys in (["trained"], ["by_frequency", "trained"], ["swapped"])]
        + [_length(runs, "alice", "by_frequency"), _length(runs, "alice", "abbreviation")]
        for runs in conditions
    ]
    header = ["constraint", "impatient and lazy", "balanced", "all alike", "by frequency", "swapped, all alike"]
    shortest = {
        name: f"{figure_of(conditions[0], 'lengths_shortest', name)[1]:.2f}"
        for name in ("by_frequency", "abbreviation")
    }
    return {"table": table([*header, "length", "rho"], rows), **shortest}


def populations() -> str:
    conditions = {(setting(runs, "constraint"), setting(runs, "n_agents")): runs for runs in stored("populations")}
    sizes = sorted({size for _, size in conditions})
    rows = [
        [name, *(spread(accuracy(conditions[name, size], key)) for key in ("never_met", "trained") for size in sizes)]
        for name in CONSTRAINTS
    ]
    return table(["constraint", *(f"{key}, {size}" for key in ("never met", "linked") for size in sizes)], rows)


def ring_of_six() -> dict[str, str]:
    (runs,) = stored("ring_of_six")
    return {
        "never_met": spread(accuracy(runs, "never_met")),
        "near": spread(accuracy(runs, NEAR, "never_met")),
    }


def dialogue() -> str:
    def place(runs: pd.DataFrame) -> tuple[object, ...]:
        settings = runs.iloc[0]
        return not settings["memoryless"], settings["replies"], [*CONSTRAINTS].index(settings["constraint"])

    rows = [
        [setting(runs, "constraint"), "forgets" if setting(runs, "memoryless") else "remembers"]
        + [setting(runs, "replies")]
        + [spread(figure_of(runs, part, way)) for way in WAYS for part in ("train", "test")]
        for runs in sorted(stored("dialogue"), key=place)
    ]
    figures = [f"{way}, {objects}" for way in WAYS for objects in ("seen", "unseen")]
    return table(["constraint", "answerer", "replies", *figures], rows)


def tables() -> dict[str, object]:
    return {make.__name__: make() for make in (frequencies, populations, ring_of_six, dialogue)}
