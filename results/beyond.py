"""The page's tables for what the paper does not test: teaching, generations and the harder games."""

from egg_icc.games.teaching.page import draw_budgets
from egg_icc.reporting.page import figure
from egg_icc.reporting.tables import spread
from egg_icc.runs.measures import Group
from egg_icc.runs.settings import CONSTRAINTS
from results.stored import IMAGES, WAYS, accuracy, stored, table

BUDGET = 64


def _in_order(groups: list[Group]) -> list[Group]:
    return sorted(groups, key=lambda g: (g.settings["imitation"], [*CONSTRAINTS].index(g.settings["constraint"])))


def teaching() -> str:
    oracles = [group for group in stored("teaching") if group.settings["budget"] == BUDGET]
    rows = [
        [teacher, group.settings["constraint"], f"{group.settings['imitation']:g}"]
        + [spread(accuracy(group, way)) for way in ("listening", "speaking", "teacher")]
        for teacher, groups in (("oracle", oracles), ("emergent", stored("pupils")))
        for group in _in_order(groups)
    ]
    return table(["teacher", "learner", "imitation", "listening", "speaking", "teacher with itself"], rows)


def plot_budgets() -> None:
    with figure(10, 3.4) as drawn:
        draw_budgets(drawn, stored("teaching"))
        drawn.savefig(IMAGES / "budgets.png", dpi=100)


def _topsim(group: Group) -> dict[int, float]:
    return group.values("language", "speakers", "alice", "topsim")


def generations() -> str:
    names = {None: "one pair", "listener": "new listeners", "both": "iterated learning"}
    groups = sorted(stored("generations"), key=lambda g: ([*names].index(g.settings["reset"]), g.settings["n_epochs"]))
    longest = _topsim([group for group in groups if not group.settings["reset"]][-1])
    rows = [
        [names[group.settings["reset"]], str(group.settings["n_epochs"]), spread(accuracy(group, "trained"))]
        + [spread(_topsim(group).values(), 1, 2)]
        + [
            spread((own - longest[seed] for seed, own in _topsim(group).items()), 1, 2)
            if group.settings["reset"]
            else ""
        ]
        + [spread(group.values("ease_of_teaching", "mean").values())]
        for group in groups
    ]
    return table(["training", "epochs", "accuracy", "topsim", "gain in topsim", "ease of teaching"], rows)


def photographs() -> str:
    (group,) = stored("photographs")
    rows = [["training pictures, trained", spread(group.values("train", "trained", "mean").values())]]
    return table(["", "accuracy"], rows + [[f"test pictures, {way}", spread(accuracy(group, way))] for way in WAYS])


def reconstruction() -> str:
    rows = [
        [
            group.settings["constraint"],
            *(spread(accuracy(group, way, *of)) for of in ((), ("attributes",)) for way in WAYS),
        ]
        for group in _in_order(stored("reconstruction"))
    ]
    return table(["constraint", *(f"{of}, {way}" for of in ("items", "attributes") for way in WAYS)], rows)


def tables() -> dict[str, str]:
    return {make.__name__: make() for make in (teaching, generations, photographs, reconstruction)}
