"""The page's tables for what the paper does not test: teaching and generations."""

import pandas as pd

from egg_icc.experiments.conditions import setting
from egg_icc.games.teaching.page import draw_budgets
from egg_icc.reporting.page import figure
from egg_icc.reporting.tables import spread
from egg_icc.runs.settings import CONSTRAINTS
from results.stored import IMAGES, all_runs, figure_of, percent, stored, table

BUDGET = 64


def _in_order(conditions: list[pd.DataFrame]) -> list[pd.DataFrame]:
    return sorted(conditions, key=lambda g: (setting(g, "imitation"), [*CONSTRAINTS].index(setting(g, "constraint"))))


def teaching() -> str:
    oracles = [runs for runs in stored("teaching") if setting(runs, "budget") == BUDGET]
    rows = [
        [teacher, setting(runs, "constraint"), f"{setting(runs, 'imitation'):g}"]
        + [percent(runs, "test", way) for way in ("listening", "speaking")]
        for teacher, conditions in (("oracle", oracles), ("emergent", stored("pupils")))
        for runs in _in_order(conditions)
    ]
    return table(["teacher", "learner", "imitation", "listening", "speaking"], rows)


def plot_budgets() -> None:
    with figure(10, 3.4) as drawn:
        draw_budgets(drawn, all_runs("teaching"))
        drawn.savefig(IMAGES / "budgets.png", dpi=100)


def generations() -> str:
    names = {None: "one pair", "listener": "new listeners", "both": "iterated learning"}
    conditions = sorted(
        stored("generations"), key=lambda g: ([*names].index(setting(g, "reset")), setting(g, "n_epochs"))
    )
    rows = [
        [names[setting(runs, "reset")], str(setting(runs, "n_epochs")), percent(runs, "test_trained")]
        + [spread(figure_of(runs, "language_speakers_alice_topsim"), 1, 2), percent(runs, "ease_of_teaching")]
        for runs in conditions
    ]
    return table(["training", "epochs", "accuracy", "topsim", "ease of teaching"], rows)


def tables() -> dict[str, str]:
    return {make.__name__: make() for make in (teaching, generations)}
