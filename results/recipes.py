"""The page's tables for the plus recipe and REINFORCE."""

from egg_icc.flags import as_flags
from egg_icc.games.reference import Reference
from egg_icc.games.reference.paper import Cell
from egg_icc.games.reference.paper_tables import row_name
from egg_icc.reporting.tables import markdown, settings_table, spread
from egg_icc.runs.measures import Group
from results.stored import WAYS, accuracy, stored, table


def setting(group: Group) -> str:
    return row_name(Cell(*(group.settings[name] for name in Cell._fields)))


def others(groups: list[Group], plus: list[Group]) -> str:
    """Without a setting that `plus` has on more seeds."""
    shown = {(setting(group), group.settings["recipe"]) for group in plus}
    rows = [
        [g.settings["arch"], g.settings["recipe"], g.settings["channel"]]
        + [spread(accuracy(g, *test, way)) for test in ((), ("near",)) for way in WAYS]
        + [f"{100 * min(accuracy(g, 'near', 'swapped')):.1f}"]
        for g in groups
        if (setting(g), g.settings["recipe"]) not in shown
    ]
    header = ["--arch", "--recipe", "--channel", *WAYS, *(f"near, {way}" for way in WAYS), "near, swapped, lowest seed"]
    return table(header, rows)


def by_setting(groups: list[Group], header: list[str], row) -> str:
    return table(["setting", *header], ([setting(group), *row(group)] for group in groups))


def usual(group: Group) -> list[str]:
    lowest = min(value for way in WAYS for value in accuracy(group, way))
    return [*(spread(accuracy(group, way)) for way in WAYS), f"{100 * lowest:.1f}"]


def harder(group: Group) -> list[str]:
    tests = [("contexts", "20"), ("contexts", "100"), ("near",)]
    return [spread(accuracy(group, *test, way)) for test in tests for way in WAYS]


def language(group: Group) -> list[str]:
    measures = [("speakers", "alice", "tre_score"), ("speakers", "alice", "topsim")]
    measures += [("agreement", "mean"), ("agreement", "shuffled")]
    return [spread(group.values("language", *keys).values(), scale=1, digits=2) for keys in measures]


def ablations(groups: list[Group], plus: list[Group]) -> str:
    (whole,) = (group for group in plus if setting(group) in map(setting, groups))
    changes = {as_flags({n: v for n, v in g.settings.items() if v != whole.settings[n]}): g for g in groups}
    return markdown(settings_table("", {"plus": whole, **dict(sorted(changes.items()))}, Reference()))


def gain(group: Group, over: Group, *keys: str) -> str:
    """In points, seed by seed."""
    ours, theirs = (one.values("test", *keys, "mean") for one in (group, over))
    return spread(ours[seed] - theirs[seed] for seed in ours)


def matched(groups: list[Group], plus: list[Group]) -> str:
    paper = {setting(group): group for group in groups}

    def row(group: Group) -> list[str]:
        other = paper[setting(group)]
        gains = [gain(group, other, *test, way) for test in ((), ("near",)) for way in WAYS]
        return [*(spread(accuracy(other, way)) for way in WAYS), *gains]

    columns = ("paper's recipe", "gain", "gain when near")
    return by_setting(plus, [f"{column}, {way}" for column in columns for way in WAYS], row)


def tables() -> dict[str, str]:
    plus = sorted(stored("plus"), key=setting, reverse=True)
    tests = [f"{test}, {way}" for test in ("among 20", "among 100", "near") for way in WAYS]
    one_role = [group for group in plus if group.settings["roles"] == "one"]
    return {
        "others": others(stored("others"), plus),
        "plus": by_setting(plus, [*WAYS, "lowest seed"], usual),
        "matched": matched(stored("matched"), plus),
        "harder": by_setting(plus, tests, harder),
        "language": by_setting(one_role, ["tre_score", "topsim", "agreement", "agreement, shuffled"], language),
        "ablations": ablations(stored("ablations"), plus),
    }
