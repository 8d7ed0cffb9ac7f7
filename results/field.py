"""The page's tables for experiments of the field: reconstruction, populations, dialogue and the concept game."""

import statistics

import pandas as pd

from egg_icc.experiments.conditions import config_of, setting
from egg_icc.games.concept import Concept, ConceptConfig
from egg_icc.reporting.tables import spread
from egg_icc.runs.settings import CONSTRAINTS
from results.stored import WAYS, all_runs, condition, figure_of, percent, stored, table


def _constraint_order(runs: pd.DataFrame) -> int:
    return [*CONSTRAINTS].index(setting(runs, "constraint"))


def _length(runs: pd.DataFrame, *keys: str) -> str:
    return spread(figure_of(runs, "lengths", *keys), 1, 2)


def frequencies() -> dict[str, str]:
    conditions = stored("frequencies")
    conditions.sort(key=lambda runs: [setting(runs, name) for name in ("constraint", "lazy", "balanced")])
    rows = [
        [setting(runs, "constraint"), *("yes" if setting(runs, name) else "no" for name in ("lazy", "balanced"))]
        + [percent(runs, "test_trained"), percent(runs, "test_by_frequency_trained")]
        + [_length(runs, "alice", "by_frequency"), _length(runs, "alice", "abbreviation")]
        for runs in conditions
    ]
    header = ["constraint", "impatient and lazy", "balanced", "accuracy", "weighted by frequency"]
    shortest = {
        name: f"{figure_of(conditions[0], 'lengths_shortest', name)[1]:.2f}"
        for name in ("by_frequency", "abbreviation")
    }
    return {"table": table([*header, "length", "rho"], rows), **shortest}


def reconstruction() -> str:
    conditions = [*sorted(stored("reconstruction"), key=_constraint_order), *stored("slots_reconstruction")]
    rows = [
        [setting(runs, "arch"), setting(runs, "constraint"), str(len(runs))]
        + [percent(runs, "test", way) for way in WAYS]
        for runs in conditions
    ]
    return table(["agents", "constraint", "seeds", *WAYS], rows)


def rare_values() -> str:
    usual = {"arch": "slots", "constraint": "symmetric", "even_values": True}
    variants = {
        "symmetric slot agents": usual,
        "without --even_values": usual | {"even_values": False},
        "baseline slot agents": usual | {"constraint": "baseline"},
        "symmetric Transformers": usual | {"arch": "transformer"},
    }
    rows = []
    for label, settings in variants.items():
        runs = condition("rare_values", **settings)
        accuracies = [percent(runs, name) for name in ("test_trained", "test_swapped", "val_trained")]
        rows.append([label, str(len(runs)), *accuracies])
    return table(["", "seeds", "rare values", "swapped", "other new items"], rows)


def populations() -> str:
    sizes = sorted(all_runs("populations")["n_agents"].unique())
    rows = [
        [name, *(percent(condition("populations", constraint=name, n_agents=size), "test_never_met") for size in sizes)]
        for name in CONSTRAINTS
    ]
    return table(["constraint", *map(str, sizes)], rows)


def concept() -> dict[str, list[str]]:
    """For each split, the published figure and ours, as means over the sizes of world."""
    means = {}
    for split in ("generic", "specific"):
        worlds = [runs for runs in stored("concept") if setting(runs, "zero_shot") == split]
        theirs = statistics.mean(Concept().published(config_of(runs, ConceptConfig), "trained") for runs in worlds)
        ours = sum(figure_of(runs, "test_trained") for runs in worlds) / len(worlds)
        means[split] = [f"{100 * theirs:.0f}", spread(ours)]
    return means


def dialogue() -> str:
    usual = {"replies": "bound", "memoryless": True, "cap_cost": True}
    variants = {name: usual | {"constraint": name} for name in CONSTRAINTS}
    variants["baseline, plain replies"] = {"replies": "plain"}
    variants["symmetric, with neither cost"] = {"cap_cost": False}
    variants["symmetric, answerer remembers"] = {"memoryless": False}
    rows = []
    for label, settings in variants.items():
        runs = condition("dialogue", **settings)
        learnt = (figure_of(runs, "train_trained") >= 0.95).sum()
        accuracies = [percent(runs, name) for name in ("train_trained", "test_trained", "test_swapped")]
        rows.append([label, *accuracies, f"{learnt}/{len(runs)}"])
    return table(["", "seen", "unseen", "unseen, swapped", "seeds at 95% on seen"], rows)


def tables() -> dict[str, object]:
    return {
        make.__name__: make() for make in (reconstruction, rare_values, frequencies, populations, concept, dialogue)
    }
