"""The page's tables for what the paper does not test: teaching, generations and the harder games."""

import pandas as pd

from egg_icc.experiments.conditions import setting
from egg_icc.games.teaching.page import draw_budgets
from egg_icc.reporting.page import figure
from egg_icc.reporting.tables import spread
from egg_icc.runs.settings import CONSTRAINTS
from results.stored import IMAGES, WAYS, accuracy, all_runs, figure_of, stored, table

BUDGET = 64


def _in_order(conditions: list[pd.DataFrame]) -> list[pd.DataFrame]:
    return sorted(conditions, key=lambda g: (setting(g, "imitation"), [*CONSTRAINTS].index(setting(g, "constraint"))))


def teaching() -> str:
    oracles = [runs for runs in stored("teaching") if setting(runs, "budget") == BUDGET]
    rows = [
        [teacher, setting(runs, "constraint"), f"{setting(runs, 'imitation'):g}"]
        + [spread(accuracy(runs, way)) for way in ("listening", "speaking", "teacher")]
        for teacher, conditions in (("oracle", oracles), ("emergent", stored("pupils")))
        for runs in _in_order(conditions)
    ]
    return table(["teacher", "learner", "imitation", "listening", "speaking", "teacher with itself"], rows)


def plot_budgets() -> None:
    with figure(10, 3.4) as drawn:
        draw_budgets(drawn, all_runs("teaching"))
        drawn.savefig(IMAGES / "budgets.png", dpi=100)


def _topsim(runs: pd.DataFrame) -> pd.Series:
    return figure_of(runs, "language", "speakers", "alice", "topsim")


def generations() -> str:
    names = {None: "one pair", "listener": "new listeners", "both": "iterated learning"}
    conditions = sorted(
        stored("generations"), key=lambda g: ([*names].index(setting(g, "reset")), setting(g, "n_epochs"))
    )
    longest = _topsim([runs for runs in conditions if not setting(runs, "reset")][-1])
    rows = [
        [names[setting(runs, "reset")], str(setting(runs, "n_epochs")), spread(accuracy(runs, "trained"))]
        + [spread(_topsim(runs), 1, 2)]
        + [spread(_topsim(runs) - longest, 1, 2) if setting(runs, "reset") else ""]
        + [spread(figure_of(runs, "ease_of_teaching"))]
        for runs in conditions
    ]
    return table(["training", "epochs", "accuracy", "topsim", "gain in topsim", "ease of teaching"], rows)


def photographs() -> str:
    (runs,) = stored("photographs")
    rows = [["training pictures, trained", spread(figure_of(runs, "train", "trained"))]]
    return table(["", "accuracy"], rows + [[f"test pictures, {way}", spread(accuracy(runs, way))] for way in WAYS])


def reconstruction() -> str:
    rows = [
        [
            setting(runs, "constraint"),
            *(spread(accuracy(runs, way, *of)) for of in ((), ("attributes",)) for way in WAYS),
        ]
        for runs in _in_order(stored("reconstruction"))
    ]
    return table(["constraint", *(f"{of}, {way}" for of in ("items", "attributes") for way in WAYS)], rows)


def tables() -> dict[str, str]:
    return {make.__name__: make() for make in (teaching, generations, photographs, reconstruction)}
