"""The page's tables for slot agents, and for those who learn their language."""

import pandas as pd

from egg_icc.experiments.conditions import setting
from egg_icc.reporting.tables import spread
from egg_icc.runs.measures import READABILITY
from egg_icc.runs.settings import CONSTRAINTS
from egg_icc.store.files import read_json
from results.stored import HERE, NEAR, WAYS, accuracy, figure_of, stored, table

_NETWORKS = {"transformer": "Transformer", "rnn": "LSTM"}


def _readability(runs: pd.DataFrame) -> str:
    return spread(figure_of(runs, READABILITY.name), 1, 3)


def slots() -> str:
    harder = sorted(stored("slots_harder"), key=lambda runs: setting(runs, "dataset"), reverse=True)
    conditions = [*stored("slots"), *harder]
    figures = {f"among 5, {way}": f"test_{way}" for way in WAYS} | {
        f"near, {way}": f"test_{NEAR}_{way}" for way in WAYS
    }
    figures["near, Bob hears the dictionary"] = f"dictionary_test_written_{NEAR}"
    figures["near, the dictionary hears Alice"] = f"dictionary_test_read_{NEAR}"

    def cell(runs: pd.DataFrame, name: str, scale: int = 100, digits: int = 1) -> str:
        values = figure_of(runs, name)
        return f"{spread(values, scale, digits)} ({scale * min(values):.{digits}f})"

    rows = [[label, *(cell(runs, name) for runs in conditions)] for label, name in figures.items()]
    rows.append(["readability", *(cell(runs, READABILITY.name, 1, 3) for runs in conditions)])
    return table(["", "SHAPES", "SHAPES, new combinations", "CONCEPTS"], rows)


def slots_constraints() -> str:
    conditions = {setting(runs, "constraint"): runs for runs in stored("slots_constraints")}
    rows = [
        [name, *(spread(accuracy(conditions[name], *test, way)) for test in ((), (NEAR,)) for way in WAYS)]
        + [_readability(conditions[name])]
        for name in CONSTRAINTS
    ]
    return table(["constraint", *WAYS, *(f"near, {way}" for way in WAYS), "readability"], rows)


def slots_reconstruction() -> dict[str, str]:
    (runs,) = stored("slots_reconstruction")
    return {way: spread(accuracy(runs, way)) for way in WAYS} | {"readability": _readability(runs)}


def concept_words() -> dict[str, object]:
    record = read_json(HERE / "concept_words.json")
    first, counts = record["seeds"]["1"], [len(words) for words in record["seeds"].values()]
    rows = [[str(place), str(symbol), meaning, str(n), f"{share:.2f}"] for place, symbol, meaning, n, share in first]
    shown = table(["place", "symbol", "meaning", "test concepts", "precision"], rows)
    meanings = [len({word[2] for word in words}) for words in record["seeds"].values()]
    return {"fewest": record["fewest"], "counts": counts, "meanings": meanings, "table": shown}


def slots_pupils() -> str:
    conditions = sorted(
        stored("slots_pupils"), key=lambda g: (setting(g, "mixtures"), setting(g, "arch")), reverse=True
    )
    rows = [
        [_NETWORKS[setting(runs, "arch")], "yes" if setting(runs, "mixtures") else "no", str(len(runs))]
        + [*(spread(accuracy(runs, role)) for role in ("listening", "speaking")), _readability(runs)]
        for runs in conditions
    ]
    return table(["learner", "mixtures", "seeds", "listening", "speaking", "readability"], rows)


def playing_on() -> str:
    seeds = read_json(HERE / "playing_on.json")["seeds"].values()
    rows = [
        [when, *(spread(seed[when][name] for seed in seeds) for name in ("near_trained", "near_swapped", "as_taught"))]
        + [spread((seed[when]["readability"] for seed in seeds), 1, 3)]
        for when in ("before", "after")
    ]
    return table(["", "near, trained", "near, swapped", "the teacher's symbols", "readability"], rows)


def tables() -> dict[str, object]:
    makers = (slots, slots_constraints, slots_reconstruction, concept_words, slots_pupils, playing_on)
    return {make.__name__: make() for make in makers}
