"""The page's tables for three experiments of the field: frequent items, populations and dialogue."""

from egg_icc.reporting.tables import spread
from egg_icc.runs.measures import Group
from egg_icc.runs.settings import CONSTRAINTS
from results.stored import WAYS, accuracy, stored, table


def _length(group: Group, *keys: str) -> str:
    return spread(group.values("lengths", *keys).values(), 1, 2)


def frequencies() -> dict[str, str]:
    groups = stored("frequencies")
    groups.sort(key=lambda group: [group.settings[name] for name in ("constraint", "lazy", "balanced")])
    rows = [
        [group.settings["constraint"], *("yes" if group.settings[name] else "no" for name in ("lazy", "balanced"))]
        + [spread(accuracy(group, *keys)) for keys in (["trained"], ["by_frequency", "trained"], ["swapped"])]
        + [_length(group, "alice", "by_frequency"), _length(group, "alice", "abbreviation")]
        for group in groups
    ]
    header = ["constraint", "impatient and lazy", "balanced", "all alike", "by frequency", "swapped, all alike"]
    shortest = {
        name: f"{groups[0].values('lengths_shortest', name)[1]:.2f}" for name in ("by_frequency", "abbreviation")
    }
    return {"table": table([*header, "length", "rho"], rows), **shortest}


def populations() -> str:
    groups = {(group.settings["constraint"], group.settings["n_agents"]): group for group in stored("populations")}
    sizes = sorted({size for _, size in groups})
    rows = [
        [name, *(spread(accuracy(groups[name, size], key)) for key in ("never_met", "trained") for size in sizes)]
        for name in CONSTRAINTS
    ]
    return table(["constraint", *(f"{key}, {size}" for key in ("never met", "linked") for size in sizes)], rows)


def ring_of_six() -> dict[str, str]:
    (group,) = stored("ring_of_six")
    return {"never_met": spread(accuracy(group, "never_met")), "near": spread(accuracy(group, "near", "never_met"))}


def dialogue() -> str:
    def place(group: Group) -> tuple[object, ...]:
        settings = group.settings
        return not settings["memoryless"], settings["replies"], [*CONSTRAINTS].index(settings["constraint"])

    rows = [
        [group.settings["constraint"], "forgets" if group.settings["memoryless"] else "remembers"]
        + [group.settings["replies"]]
        + [spread(group.values(part, way).values()) for way in WAYS for part in ("train", "test")]
        for group in sorted(stored("dialogue"), key=place)
    ]
    figures = [f"{way}, {objects}" for way in WAYS for objects in ("seen", "unseen")]
    return table(["constraint", "answerer", "replies", *figures], rows)


def tables() -> dict[str, object]:
    return {make.__name__: make() for make in (frequencies, populations, ring_of_six, dialogue)}
