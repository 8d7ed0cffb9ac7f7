"""The `compare` command: a comparison as a table and as a figure."""

import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from egg_icc.errors import InputError
from egg_icc.experiments.collecting import read_results
from egg_icc.experiments.comparisons import Comparison, compare_results
from egg_icc.experiments.conditions import CONDITION, has_own_splits
from egg_icc.experiments.labels import counted, in_common, in_words
from egg_icc.experiments.plans import unfinished
from egg_icc.experiments.schema import FORMER_RULES
from egg_icc.flags import did_you_mean
from egg_icc.reporting.formats import formatted
from egg_icc.reporting.tables import scale_and_digits, spread
from egg_icc.runs.game import Games, ResultTable
from egg_icc.store.tables import to_csv

_LABELS = {"settings", "first", "second"}


def as_table(comparison: Comparison) -> ResultTable:
    """A column that is the same in every row is left out. If both conditions are, they head their means."""
    cells = _cells(comparison)
    same = {name for name in (*_LABELS, "seeds") if cells[name].nunique() == 1}
    names = {}
    if {"first", "second"} <= same:
        names = {f"{side} mean": cells[side].iloc[0] for side in ("first", "second")}
    if len(comparison.by) == 1 and not all(name[:1].isalpha() for name in names.values()):
        names = {column: f"{in_words(comparison.by[0])} {name}" for column, name in names.items()}
    hidden = same if names else same - {"first", "second"}
    if len(cells) == 1:
        hidden.add("adjusted p")
    shown = cells.drop(columns=[*hidden])
    return ResultTable(
        f"{comparison.words[0].upper()}{comparison.words[1:]}, by {' and '.join(map(in_words, comparison.by))}",
        [names.get(name, name) for name in shown.columns],
        shown.to_numpy().tolist(),
        caption=_caption(comparison, *names.values()),
        note=in_common(comparison.contexts, comparison.schema),
        n_labels=len(_LABELS - hidden),
    )


def _cells(comparison: Comparison) -> pd.DataFrame:
    figures = (value for before, after in comparison.contrasts["samples"] for value in before + after)
    scale, digits = scale_and_digits(comparison.measure, figures)
    contexts = [*comparison.contexts["_label"]]

    def signed(value: float) -> str:
        return f"{round(scale * value, digits) + 0.0:+.{digits}f}"

    def row(contrast: Any) -> dict[str, str]:
        before, after = contrast.samples
        return {
            "settings": contexts[contrast.family],
            "first": comparison.labels[contrast.first],
            "second": comparison.labels[contrast.second],
            "seeds": f"{contrast.n} paired" if contrast.paired else f"{len(before)} and {len(after)}",
            "first mean": spread(before, scale, digits),
            "second mean": spread(after, scale, digits),
            "difference": signed(contrast.difference),
            "95% interval": f"{signed(contrast.low)} to {signed(contrast.high)}" if contrast.is_testable else "-",
            "p": _p_value(contrast.p),
            "adjusted p": _p_value(contrast.p_adjusted),
        }

    return pd.DataFrame(map(row, comparison.contrasts.itertuples()))


def _p_value(p: float) -> str:
    return "-" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def _caption(comparison: Comparison, first: str = "the first", second: str = "the second") -> str:
    contrasts = comparison.contrasts
    seeds = counted(len(sample) for samples in contrasts["samples"] for sample in samples)
    compared = comparison.runs[comparison.runs[CONDITION].isin([*contrasts["first"], *contrasts["second"]])]
    own = ", each with its own split" if has_own_splits(compared) else ""
    sentences = [
        f"Means over {seeds}{own}; ± is half of the 95% Student interval.",
        f"The difference is {second} less {first}.",
        _about_the_tests(contrasts),
    ]
    unshared = [name for name in comparison.schema.settings if ... in {*comparison.contexts[name]}]
    following = [in_words(name) for name in unshared if name not in (*comparison.by, FORMER_RULES)]
    if following:
        sentences.append(f"The conditions' presets also differ in {', '.join(following)}.")
    return " ".join(sentences)


def _about_the_tests(contrasts: pd.DataFrame) -> str:
    if not contrasts["is_testable"].any():
        return "These seeds allow no test."
    if contrasts["paired"].all():
        tests = "Runs are paired by seed and split, and p is from a two-sided paired t-test"
    elif contrasts["paired"].any():
        tests = "Where runs are paired by seed and split, p is from a two-sided paired t-test, and else from Welch's"
    else:
        tests = "The runs are not paired, and p is from Welch's two-sided t-test"
    return f"{tests}, adjusted by Holm's method for {len(contrasts)} contrasts." if len(contrasts) > 1 else f"{tests}."


def _chosen(results: pd.DataFrame, where: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    for name, wanted in where.items():
        if name not in results:
            raise InputError(f"there is no setting {name!r}{did_you_mean(name, [*results.columns])}")
        values = [None if pd.isna(value) else value for value in results[name].tolist()]
        for text in wanted:
            if not any(_is(value, text) for value in values):
                found = ", ".join(sorted({*map(str, values)}))
                raise InputError(f"no finished run has {name} {text}; they have {found}")
        results = results[[any(_is(value, text) for text in wanted) for value in values]]
    return results


def _is(value: Any, text: str) -> bool:
    try:
        return str(value).lower() == text.strip().lower() or value == float(text)
    except ValueError:
        return False


def print_comparison(
    source: Path,
    games: Games,
    by: Sequence[str],
    measure: str | None,
    where: Mapping[str, Sequence[str]],
    format: str,
    figure_path: str | None,
) -> None:
    """The table goes to stdout, and the notes to stderr."""
    comparison = compare_results(_chosen(read_results(source, games), where), games, by, measure)
    if figure_path is not None:
        from egg_icc.reporting.page import figure, save_figure
        from egg_icc.reporting.seeds import draw_comparison

        with figure() as drawn:
            draw_comparison(drawn.add_subplot(), comparison)
            save_figure(drawn, Path(figure_path).expanduser())
    waiting = unfinished(source)
    if waiting:
        print(f"note: {len(waiting)} planned runs have no result yet, such as {waiting[0]}", file=sys.stderr)
    for note in comparison.notes:
        print(f"note: {note}", file=sys.stderr)
    if format == "csv":
        frame = comparison.frame()
        rows = frame.astype(object).where(frame.notna(), "").itertuples(index=False)
        print(to_csv([*frame], rows).replace("\r\n", "\n"), end="")
    else:
        print(formatted(as_table(comparison), format))
