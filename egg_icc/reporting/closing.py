"""The table that ends a run."""

from typing import Any

from tabulate import tabulate

from egg_icc.experiments.paper import cell_of, paper_accuracy
from egg_icc.settings.flags import as_flags, departures
from egg_icc.training import Run


def with_interval(figure: dict[str, float]) -> str:
    return f"{100 * figure['mean']:.1f}" + ("" if figure["ci95"] is None else f" +/- {100 * figure['ci95']:.1f}")


def intervals_over(result: dict[str, Any]) -> str:
    """A result that does not say has intervals that leave out the sampling of items."""
    return result.get("intervals_over", "five draws of distractors")


def aligned(rows: list[list[str]], headers: list[str]) -> str:
    return tabulate(rows, headers, disable_numparse=True, colalign=["left"] + ["right"] * (len(headers) - 1))


def last_words(run: Run, remarks: str = "") -> str:
    result = run.result
    return (
        f"Weights of epoch {result['best_epoch']} of {result['epochs']}, {result['seconds']:.0f} s, "
        f"{result['engine']} engine.\n{remarks}Saved in {run.folder}"
    )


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
    table = aligned(rows, headers)
    departs = f"It departs from the paper in {as_flags(found)}.\n" if (found := departures(config)) else ""
    if ease := result.get("ease_of_teaching"):
        table += f"\n\nEase of teaching: new listeners are right {with_interval(ease)}% of the time while they learn "
        table += "(an interval over listeners)."
    return f"{table}\n\n95% intervals over {intervals_over(result)}. {last_words(run, departs)}"
