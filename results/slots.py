"""The page's tables for slot agents, and for those who learn their language."""

import pandas as pd

from egg_icc.experiments.conditions import setting
from egg_icc.games.reference.paper_tables import ARCHS
from egg_icc.reporting.tables import spread
from egg_icc.runs.measures import READABILITY
from egg_icc.runs.settings import CONSTRAINTS
from results.stored import WAYS, condition, figure_of, percent, stored, table


def _readability(runs: pd.DataFrame) -> str:
    return spread(figure_of(runs, READABILITY.name), 1, 3)


def slots() -> str:
    conditions = {
        "SHAPES": condition("slots"),
        "new combinations": condition("slots_harder", dataset="shapes"),
        "CONCEPTS": condition("slots_harder", dataset="concepts"),
    }
    figures = {
        "trained": "test_near_trained",
        "swapped": "test_near_swapped",
        "the dictionary speaks": "dictionary_test_written_near",
        "the dictionary listens": "dictionary_test_read_near",
    }
    rows = [[label, *(percent(runs, name) for runs in conditions.values())] for label, name in figures.items()]
    rows.append(["readability", *map(_readability, conditions.values())])
    return table(["", *conditions], rows)


def slots_constraints() -> str:
    rows = []
    for name in CONSTRAINTS:
        runs = condition("slots_constraints", constraint=name)
        near = [percent(runs, "test_near", way) for way in WAYS]
        rows.append([name, percent(runs, "test_swapped"), *near, _readability(runs)])
    return table(["constraint", "swapped", *(f"near, {way}" for way in WAYS), "readability"], rows)


def slots_pupils() -> str:
    conditions = sorted(stored("slots_pupils"), key=lambda runs: (setting(runs, "mixtures"), setting(runs, "arch")))
    rows = [
        [ARCHS[setting(runs, "arch")], "yes" if setting(runs, "mixtures") else "no", str(len(runs))]
        + [percent(runs, "test_listening"), percent(runs, "test_speaking"), _readability(runs)]
        for runs in conditions
    ]
    return table(["learner", "mixtures", "seeds", "listening", "speaking", "readability"], rows)


def tables() -> dict[str, str]:
    return {make.__name__: make() for make in (slots, slots_constraints, slots_pupils)}
