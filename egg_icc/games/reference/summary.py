"""The table that ends a run of the reference game."""

from typing import Any

from egg_icc.flags import as_flags
from egg_icc.games.reference.paper import cell_of, paper_accuracy
from egg_icc.runs.run import Run
from egg_icc.runs.summary import footer, frequency_lines, percent, text_table, with_interval


def summary(run: Run) -> str:
    config = run.config
    result = run.result
    harder_tests = _harder_tests(run)
    rows = [
        [
            label,
            with_interval(result["test"][direction]),
            percent(result["chance"]),
            percent(paper_accuracy(cell_of(config), direction)),
            *(percent(test[direction]["mean"]) for test in harder_tests.values()),
        ]
        for direction, label in _directions(run).items()
    ]
    headers = ["test accuracy, %", f"among {config.context_size}", "chance", "paper", *harder_tests]
    text = text_table(rows, headers) + frequency_lines(result)
    if result["test"].get("pragmatic"):
        text += f"\n\n{_pragmatic_table(run)}"
    if result.get("ease_of_teaching"):
        text += (
            f"\n\nEase of teaching: while they learn, new listeners win {with_interval(result['ease_of_teaching'])}% "
            "of rounds (an interval over listeners)."
        )
    departures = config.departures()
    remark = f"It departs from the paper in {as_flags(departures)}.\n" if departures else ""
    return f"{text}\n\n95% intervals over {result['intervals_over']}. {footer(run, remark)}"


def by_chooser(test: dict[str, Any]) -> dict[str, Any]:
    """The figures of `--pragmatic`, by who chose the message."""
    pragmatic = test["pragmatic"]
    return {
        "greedy": test,
        "own choice": pragmatic,
        "stranger's choice": pragmatic["stranger"],
        "partner's choice": pragmatic["partner"],
    }


def _pragmatic_table(run: Run) -> str:
    columns = by_chooser(run.result["test"])
    rows = [
        [label, *(percent(column["near"][direction]["mean"]) for column in columns.values())]
        for direction, label in _directions(run).items()
        if direction in ("trained", "swapped")
    ]
    return text_table(rows, [f"near, {run.config.pragmatic} candidates, %", *columns])


def _directions(run: Run) -> dict[str, str]:
    """The label of each row, by its key in the result."""
    is_one_pair = run.config.n_agents == 2 and run.config.graph == "ring"
    labels = {
        "trained": "trained (Alice to Bob)" if is_one_pair else "trained",
        "swapped": "swapped (Bob to Alice)" if is_one_pair else "swapped",
        "own": "own messages",
    }
    if run.config.graph == "full" or run.result.get("graph", {}).get("one_way") == 0:
        del labels["swapped"]  # every link was trained both ways
    if run.result["test"].get("never_met"):
        labels["never_met"] = "never met"
    return labels


def _harder_tests(run: Run) -> dict[str, Any]:
    """The figures of each further column, by its header."""
    test = run.result["test"]
    columns = {f"among {size}": one for size, one in test["contexts"].items() if int(size) > run.config.context_size}
    for key in ("near", "without_noise", "pure_noise", "still_noise"):
        if test.get(key):
            columns[key.replace("_", " ")] = test[key]
    return columns
