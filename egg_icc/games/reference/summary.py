"""The table that ends a run of the reference game."""

from typing import Any

from egg_icc.flags import as_flags
from egg_icc.games.reference.config import Config
from egg_icc.games.reference.paper import cell_of, paper_accuracy
from egg_icc.runs.closing import aligned, frequency_lines, last_words, with_interval
from egg_icc.runs.folders import StoredRun
from egg_icc.store.migrations import intervals_over


def summary(run: StoredRun[Config]) -> str:
    config, result, test = run.config, run.result, run.result["test"]
    two = config.n_agents == 2 and config.graph == "ring"
    names = {
        "trained": "trained (Alice to Bob)" if two else "trained",
        "swapped": "swapped (Bob to Alice)" if two else "swapped",
        "own": "own messages",
    }
    if config.graph == "full" or result.get("graph", {}).get("one_way") == 0:
        del names["swapped"]  # every link was trained both ways
    if test.get("never_met"):
        names["never_met"] = "never met"
    harder: dict[str, Any] = {f"among {k}": v for k, v in test["contexts"].items() if int(k) > config.context_size}
    harder |= {"near": test["near"]} if test["near"] else {}
    harder |= {"without noise": test["without_noise"]} if "without_noise" in test else {}
    rows = []
    for direction, name in names.items():
        paper = paper_accuracy(cell_of(config), direction)
        beside = [f"{100 * result['chance']:.1f}", "-" if paper is None else f"{100 * paper:.1f}"]
        rows.append(
            [
                name,
                with_interval(test[direction]),
                *beside,
                *(f"{100 * h[direction]['mean']:.1f}" for h in harder.values()),
            ]
        )
    headers = ["test accuracy, %", f"among {config.context_size}", "chance", "paper", *harder]
    table = aligned(rows, headers) + frequency_lines(result)
    departs = f"It departs from the paper in {as_flags(found)}.\n" if (found := config.departures()) else ""
    if ease := result.get("ease_of_teaching"):
        table += f"\n\nEase of teaching: new listeners are right {with_interval(ease)}% of the time while they learn "
        table += "(an interval over listeners)."
    return f"{table}\n\n95% intervals over {intervals_over(result)}. {last_words(run, departs)}"
