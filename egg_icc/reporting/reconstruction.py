"""What is shown of a run of the reconstruction game."""

from pathlib import Path

from egg_icc.reporting.closing import aligned, last_words, with_interval
from egg_icc.reporting.run_page import run_page
from egg_icc.training import Run, load_run

_ROWS = {"trained": "trained (Alice to Bob)", "swapped": "swapped (Bob to Alice)", "guessing": "the commonest values"}


def summary(run: Run) -> str:
    test = run.result["test"]
    rows = [[name, with_interval(test[key]), with_interval(test[key]["attributes"])] for key, name in _ROWS.items()]
    table = aligned(rows, ["named correctly, %", "test items", "their attributes"])
    return f"{table}\n\n95% intervals over items. {last_words(run)}"


def page(folder: Path) -> str:
    run = load_run(folder)
    return run_page("reconstruction.html", run, run.messages(), ("trained", "swapped"), run.result.get("chance"))
