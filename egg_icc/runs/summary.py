"""What a command prints when its run ends."""

from collections.abc import Mapping
from typing import Any

from egg_icc.flags import did_you_mean
from egg_icc.runs.measures import figures_in, plain_measures
from egg_icc.runs.run import Run


def with_interval(accuracy: Mapping[str, Any]) -> str:
    """In percent, with both bounds: `100.0 [96.3, 100.0]`."""
    from egg_icc.metrics.intervals import format_accuracy

    return format_accuracy(accuracy)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def text_table(rows: list[list[str]], headers: list[str]) -> str:
    from tabulate import tabulate

    return tabulate(rows, headers, disable_numparse=True, colalign=["left"] + ["right"] * (len(headers) - 1))


def frequency_lines(result: Mapping[str, Any]) -> str:
    """What follows the table of a run whose items have frequencies."""
    paragraphs = []
    weighted = result["test"].get("by_frequency")
    if weighted:
        shares = ", ".join(f"{percent(accuracy['mean'])} {direction}" for direction, accuracy in weighted.items())
        paragraphs.append(f"The table counts all items alike. By frequency: {shares}.")
    if result.get("lengths"):
        rows = [
            [speaker, *("-" if value is None else f"{value:.2f}" for value in figures.values())]
            for speaker, figures in result["lengths"].items()
        ]
        paragraphs.append(text_table(rows, ["message length", "by frequency", "all alike", "abbreviation"]))
    return "".join(f"\n\n{paragraph}" for paragraph in paragraphs)


def footer(run: Run, remarks: str = "") -> str:
    """How the training went, and where the run is."""
    result = run.result
    if "tested_on" in result:
        remarks += f"No item was held out, so the test is on the {result['tested_on']}.\n"
    return (
        f"Weights of epoch {result['best_epoch']} of {result['epochs']}, {result['seconds']:.0f} s, "
        f"{result['engine']} engine.\n{remarks}Saved in {run.folder}"
    )


def default_summary(run: Run) -> str:
    """A row for each of the game's measures."""
    figures = figures_in(run.result)
    measures = run.definition.measures or plain_measures([figures])
    rows = []
    remarks = ""
    for label, measure in measures.items():
        value = figures.get(measure.name)
        rows.append([label, "-" if value is None else measure.text(value)])
        if measure.name not in figures:
            remarks += f"The result has no figure {measure.name!r}{did_you_mean(measure.name, figures)}\n"
    return f"{text_table(rows, ['measure', 'value'])}\n\n{footer(run, remarks)}"
