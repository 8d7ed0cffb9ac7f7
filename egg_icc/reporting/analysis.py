"""`analyse`: every language metric for a table of attributes and messages, or for each language in it."""

import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from egg_icc.data.readers.messages import read_language
from egg_icc.data.readers.sources import Source
from egg_icc.errors import InputError
from egg_icc.flags import did_you_mean
from egg_icc.metrics.summary import language_summary
from egg_icc.metrics.topsim import Distance
from egg_icc.runs.config import CHECKPOINT, MESSAGES
from egg_icc.store.files import to_json
from egg_icc.store.process import cpu_threads
from egg_icc.store.progress import with_progress
from egg_icc.store.tables import to_csv

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MOST_NAMED_LINES = 12


def analyse(source: Source, by: str | Sequence[str] = (), **options: Any) -> "pd.DataFrame":
    """Measure each language in a file or a DataFrame. The `options` are the flags of `egg-icc analyse`.

    The result has a row for each combination of the columns `by` and each column of messages. An undefined value is
    NaN, and `.attrs["notes"]` says why. How the table was read goes to stderr.
    """
    return _tidy(_measure_groups(source, by=by, **options))


def plot_measure(
    table: "pd.DataFrame", measure: str = "topsim", against: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """A measure in the result of `analyse`, against one of its columns `by`: by default the last.

    Each combination of the other columns is a line. It draws on `ax`, or on new axes, and returns them.
    """
    from egg_icc.reporting.page import drawing_on

    with drawing_on(ax) as axes:
        return _draw(axes, table, measure, against)


def print_analysis(
    file: str, load_run: Callable[[Path], Any], format: str, figure: str | None, measure: str | None, **options: Any
) -> None:
    """Print JSON or CSV, and on stderr how the file was read. `options` are those of `analyse`."""
    if measure is not None and figure is None:
        raise InputError("--measure chooses what --figure plots; give --figure FILE too")
    if figure is not None and not options["by"]:
        raise InputError("--figure plots a measure against a column; name it last in --by")
    path = Path(file).expanduser()
    path = path / MESSAGES if path.is_dir() else path
    if path.name == MESSAGES and path.with_name(CHECKPOINT).is_file() and not options["attributes"]:
        run = load_run(path.parent)
        options["items"] = run.items.all
        options["vocab_size"] = run.agents[0].vocab_size
        options["symbols"] = options["symbols"] or "words"
        options["eos"] = options["eos"] or ("0" if run.agents[0].eos else None)
    groups = _measure_groups(path, **options)
    if figure is not None:
        _save_plot(_tidy(groups), measure or "topsim", Path(figure).expanduser())
    if format == "csv":
        table = _tidy(groups)
        for note in table.attrs["notes"]:
            print(f"note: {note}", file=sys.stderr)
        print(to_csv([*table], table.astype(object).fillna("").to_numpy().tolist()), end="")
    else:
        print(to_json({"groups": groups} if options["by"] else groups[0]["summary"], indent=2))


def _measure_groups(
    source: Source,
    *,
    message_distance: Distance | None = None,
    constant_step: bool = False,
    vocab_size: int | None = None,
    **reading: Any,
) -> list[dict[str, Any]]:
    """For each language: its `columns` with their values, and its `summary`."""
    for name in ("by", "messages", "attributes", "missing"):
        if isinstance(reading.get(name), str):
            reading[name] = [reading[name]]
    language = read_language(source, **reading)
    origin = source if isinstance(source, str | Path) else "the DataFrame"
    language.refuse_mixture(origin)
    print(f"{origin}: {'; '.join(language.notes)}", file=sys.stderr)
    if vocab_size is None and all(re.fullmatch(r"0|[1-9][0-9]{0,8}", symbol) for symbol in language.vocabulary):
        vocab_size = max(map(int, language.vocabulary), default=0) + 1  # as the constant step counts whole numbers
    options: dict[str, Any] = {
        "message_distance": message_distance,
        "constant_step": constant_step,
        "vocab_size": vocab_size,
    }
    with cpu_threads(1):  # on a busy machine, more threads mostly wait for each other
        return [
            {"columns": labels, "summary": language_summary(part.attributes, part.measurable(), **options)}
            for labels, part in with_progress(language.groups(), "measuring", "language")
        ]


def _tidy(groups: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    labels = []
    figures = []
    notes = []
    for group in groups:
        summary = group["summary"]
        alike = summary["agreement"]
        agreement = {"agreement": alike["mean"], "agreement_shuffled": alike["shuffled"]} if alike else {}
        for speaker, values in summary["speakers"].items():
            labels.append([*group["columns"].values(), speaker, summary["items"]])
            figures.append(values | agreement)
        where = "".join(f"{name} {value}, " for name, value in group["columns"].items())
        notes += [where + note for note in summary["notes"]]
    header = [*groups[0]["columns"], "messages", "items"]
    table = pd.concat([pd.DataFrame(labels, columns=header), pd.DataFrame(figures, dtype=float)], axis=1)
    if table.columns.has_duplicates:
        raise InputError(f"the result has its own column {table.columns[table.columns.duplicated()][0]}; rename yours")
    table.attrs["notes"] = notes
    return table


def _save_plot(table: "pd.DataFrame", measure: str, path: Path) -> None:
    from egg_icc.reporting.page import figure, save_figure

    with figure() as drawn:
        _draw(drawn.add_subplot(), table, measure, None)
        save_figure(drawn, path)


def _draw(axes: "Axes", table: "pd.DataFrame", measure: str, against: str | None) -> "Axes":
    from egg_icc.reporting.page import GREY, legend_above, look

    header = [*table]
    by = header[: header.index("messages")] if "messages" in header else []
    if not by or against not in (*by, None):
        raise InputError(f"plot against one of the columns that analyse had as `by`: {', '.join(by) or 'it had none'}")
    measures = header[len(by) + 1 :]
    if measure not in measures:
        advice = did_you_mean(measure, measures) or f"; choose from {', '.join(measures)}"
        raise InputError(f"there is no measure {measure!r}{advice}")
    against = against or by[-1]
    others = [name for name in [*by, "messages"] if name != against and table[name].nunique() > 1]
    is_numeric = table[against].dtype.kind in "iuf"
    ordered = table.sort_values(against, kind="stable") if is_numeric else table
    lines = [*ordered.groupby(others, sort=False)] if others else [((), ordered)]
    for number, (values, rows) in enumerate(lines):
        label = ", ".join(f"{name} {value}" for name, value in zip(others, values, strict=True))
        style: dict[str, Any] = look(number) | {"label": label}
        if len(lines) > _MOST_NAMED_LINES:
            style = look(0) | {"color": GREY, "alpha": 0.5}
        axes.plot(rows[against], rows[measure], **(style if is_numeric else style | {"linestyle": ""}))
    if table[against].dtype.kind in "iu":
        axes.locator_params(axis="x", integer=True)
    axes.set(xlabel=against, ylabel=measure)
    legend_above(axes)
    return axes
