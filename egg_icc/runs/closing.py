"""What a command prints when its run ends."""

from collections.abc import Mapping
from typing import Any

from egg_icc.flags import did_you_mean
from egg_icc.runs.folders import StoredRun
from egg_icc.runs.measures import Measure, figures_in, plain_measures


def with_interval(figure: dict[str, float]) -> str:
    return f"{100 * figure['mean']:.1f}" + ("" if figure["ci95"] is None else f" +/- {100 * figure['ci95']:.1f}")


def aligned(rows: list[list[str]], headers: list[str]) -> str:
    from tabulate import tabulate

    return tabulate(rows, headers, disable_numparse=True, colalign=["left"] + ["right"] * (len(headers) - 1))


def frequency_lines(result: Mapping[str, Any]) -> str:
    """What follows the table of a run whose items have frequencies."""
    lines, lengths = [], result.get("lengths", {})
    if weighted := result["test"].get("by_frequency"):
        shares = ", ".join(f"{100 * figure['mean']:.1f} {way}" for way, figure in weighted.items())
        lines.append(f"The table counts all items alike. By frequency: {shares}.")
    rows = [
        [name, *("-" if value is None else f"{value:.2f}" for value in found.values())]
        for name, found in lengths.items()
    ]
    lines += [aligned(rows, ["message length", "by frequency", "all alike", "abbreviation"])] if rows else []
    return "".join(f"\n\n{line}" for line in lines)


def last_words(run: StoredRun[Any], remarks: str = "") -> str:
    result = run.result
    if "tested_on" in result:
        remarks += f"No item was held out, so the test is on the {result['tested_on']}.\n"
    return (
        f"Weights of epoch {result['best_epoch']} of {result['epochs']}, {result['seconds']:.0f} s, "
        f"{result['engine']} engine.\n{remarks}Saved in {run.folder}"
    )


def plain_summary(run: StoredRun[Any], measures: Mapping[str, Measure]) -> str:
    figures, rows, remarks = figures_in(run.result), [], ""
    for label, measure in (measures or plain_measures([figures])).items():
        rows.append([label, "-" if (value := figures.get(measure.name)) is None else measure.text(value)])
        if measure.name not in figures:
            remarks += f"The result has no figure {measure.name!r}{did_you_mean(measure.name, figures)}\n"
    return f"{aligned(rows, ['measure', 'value'])}\n\n{last_words(run, remarks)}"
