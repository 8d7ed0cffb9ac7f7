"""The table that ends a run."""

from typing import Any

from tabulate import tabulate

from egg_icc.experiments.paper import cell_of, paper_accuracy
from egg_icc.settings.flags import as_flags, departures
from egg_icc.training import Run


def _percent(figure: dict[str, float]) -> str:
    return f"{100 * figure['mean']:.1f} +/- {100 * figure['ci95']:.1f}"


def closing_table(run: Run) -> str:
    config, result, test = run.config, run.result, run.result["test"]
    two = config.n_agents == 2 and config.graph == "ring"
    names = {
        "trained": "trained (Alice to Bob)" if two else "trained",
        "swapped": "swapped (Bob to Alice)" if two else "swapped",
        "own": "own messages",
    }
    if config.graph == "full":
        del names["swapped"]  # everyone trained with everyone, both ways
    harder: dict[str, Any] = {f"among {k}": v for k, v in test["contexts"].items() if int(k) > config.context_size}
    harder |= {"near": test["near"]} if test["near"] else {}
    rows = []
    for direction, name in names.items():
        paper = paper_accuracy(cell_of(config), direction)
        beside = [f"{100 * result['chance']:.1f}", "-" if paper is None else f"{100 * paper:.1f}"]
        rows.append(
            [name, _percent(test[direction]), *beside, *(f"{100 * h[direction]['mean']:.1f}" for h in harder.values())]
        )
    headers = ["test accuracy, %", f"among {config.context_size}", "chance", "paper", *harder]
    table = tabulate(rows, headers, disable_numparse=True, colalign=["left"] + ["right"] * (len(headers) - 1))
    departs = f"It departs from the paper in {as_flags(found)}.\n" if (found := departures(config)) else ""
    return (
        f"{table}\n\n95% intervals over five draws of distractors. Weights of epoch {result['best_epoch']} of "
        f"{result['epochs']}, {result['seconds']:.0f} s, {result['engine']} engine.\n{departs}Saved in {run.folder}"
    )
