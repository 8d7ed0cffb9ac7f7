"""The page's tables for the plus recipe and REINFORCE."""

import pandas as pd

from egg_icc.experiments.conditions import setting
from egg_icc.experiments.schema import Schema
from egg_icc.flags import as_flags
from egg_icc.games.catalogue import GAMES
from egg_icc.games.reference.paper import Cell
from egg_icc.games.reference.paper_tables import row_name
from egg_icc.reporting.formats import markdown
from egg_icc.reporting.tables import settings_table, spread
from results.stored import NEAR, WAYS, accuracy, figure_of, stored, table


def row_of(runs: pd.DataFrame) -> str:
    return row_name(Cell(*(setting(runs, name) for name in Cell._fields)))


def others(conditions: list[pd.DataFrame], plus: list[pd.DataFrame]) -> str:
    """Without a setting that `plus` has on more seeds."""
    shown = {(row_of(runs), setting(runs, "recipe")) for runs in plus}
    rows = [
        [setting(g, "arch"), setting(g, "recipe"), setting(g, "channel")]
        + [spread(accuracy(g, *test, way)) for test in ((), (NEAR,)) for way in WAYS]
        + [f"{100 * min(accuracy(g, NEAR, 'swapped')):.1f}"]
        for g in conditions
        if (row_of(g), setting(g, "recipe")) not in shown
    ]
    header = ["--arch", "--recipe", "--channel", *WAYS, *(f"near, {way}" for way in WAYS), "near, swapped, lowest seed"]
    return table(header, rows)


def by_setting(conditions: list[pd.DataFrame], header: list[str], row) -> str:
    return table(["setting", *header], ([row_of(runs), *row(runs)] for runs in conditions))


def usual(runs: pd.DataFrame) -> list[str]:
    lowest = min(value for way in WAYS for value in accuracy(runs, way))
    return [*(spread(accuracy(runs, way)) for way in WAYS), f"{100 * lowest:.1f}"]


def harder(runs: pd.DataFrame) -> list[str]:
    tests = [("contexts", "20"), ("contexts", "100"), (NEAR,)]
    return [spread(accuracy(runs, *test, way)) for test in tests for way in WAYS]


def language(runs: pd.DataFrame) -> list[str]:
    measures = [("speakers", "alice", "tre_score"), ("speakers", "alice", "topsim")]
    measures += [("agreement",), ("agreement", "shuffled")]
    return [spread(figure_of(runs, "language", *keys), scale=1, digits=2) for keys in measures]


def ablations(conditions: list[pd.DataFrame], plus: list[pd.DataFrame]) -> str:
    (whole,) = (runs for runs in plus if row_of(runs) in map(row_of, conditions))
    schema = Schema.of("reference", GAMES, {})

    def change(runs: pd.DataFrame) -> str:
        return as_flags(
            {name: setting(runs, name) for name in schema.settings if setting(runs, name) != setting(whole, name)}
        )

    changes = {change(runs): runs for runs in conditions}
    return markdown(settings_table("", {"plus": whole, **dict(sorted(changes.items()))}, schema))


def gain(runs: pd.DataFrame, over: pd.DataFrame, *keys: str) -> str:
    """In points, seed by seed."""
    ours, theirs = (figure_of(one, "test", *keys) for one in (runs, over))
    return spread(ours - theirs)


def matched(conditions: list[pd.DataFrame], plus: list[pd.DataFrame]) -> str:
    paper = {row_of(runs): runs for runs in conditions}

    def row(runs: pd.DataFrame) -> list[str]:
        other = paper[row_of(runs)]
        gains = [gain(runs, other, *test, way) for test in ((), (NEAR,)) for way in WAYS]
        return [*(spread(accuracy(other, way)) for way in WAYS), *gains]

    columns = ("paper's recipe", "gain", "gain when near")
    return by_setting(plus, [f"{column}, {way}" for column in columns for way in WAYS], row)


def tables() -> dict[str, str]:
    plus = sorted(stored("plus"), key=row_of, reverse=True)
    tests = [f"{test}, {way}" for test in ("among 20", "among 100", "near") for way in WAYS]
    one_role = [runs for runs in plus if setting(runs, "roles") == "one"]
    return {
        "others": others(stored("others"), plus),
        "plus": by_setting(plus, [*WAYS, "lowest seed"], usual),
        "matched": matched(stored("matched"), plus),
        "harder": by_setting(plus, tests, harder),
        "language": by_setting(one_role, ["tre_score", "topsim", "agreement", "agreement, shuffled"], language),
        "ablations": ablations(stored("ablations"), plus),
    }
