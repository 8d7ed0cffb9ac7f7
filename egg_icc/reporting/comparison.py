"""The `compare` command: a comparison as a table and as a figure."""

import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from egg_icc.errors import InputError
from egg_icc.experiments.collecting import Finished, finished_runs, grouped, unfinished
from egg_icc.experiments.comparisons import Comparison, Contrast, compare_groups
from egg_icc.experiments.labels import counted, in_common, in_words
from egg_icc.flags import did_you_mean
from egg_icc.reporting.formats import formatted
from egg_icc.reporting.tables import scale_and_digits, spread
from egg_icc.runs.game import Games, ResultTable
from egg_icc.store.tables import to_csv


def as_table(comparison: Comparison) -> ResultTable:
    contrasts, labels = comparison.contrasts, comparison.labels
    figures = (value for one in contrasts for sample in one.samples for value in sample)
    scale, digits = scale_and_digits(comparison.measure, figures)

    def signed(value: float) -> str:
        return f"{round(scale * value, digits) + 0.0:+.{digits}f}"

    def row(one: Contrast) -> dict[str, str]:
        sizes = f"{one.n} paired" if one.paired else " and ".join(str(len(sample)) for sample in one.samples)
        return {
            **{"settings": labels[one.family.context], "first": labels[one.first], "second": labels[one.second]},
            "seeds": sizes,
            "first mean": spread(one.samples[0], scale, digits),
            "second mean": spread(one.samples[1], scale, digits),
            "difference": signed(one.difference),
            "95% interval": f"{signed(one.low)} to {signed(one.high)}" if one.is_testable else "-",
            "p": _p_value(one.p),
            "adjusted p": _p_value(one.p_adjusted),
        }

    rows = [*map(row, contrasts)]
    same = {name for name in ("settings", "first", "second", "seeds") if len({one[name] for one in rows}) == 1}
    names = {f"{side} mean": rows[0][side] for side in ("first", "second")} if {"first", "second"} <= same else {}
    if len(comparison.by) == 1 and not all(map(str.isalpha, (name[:1] for name in names.values()))):
        names = {column: f"{in_words(comparison.by[0])} {name}" for column, name in names.items()}
    hidden = (same if names else same - {"first", "second"}) | ({"adjusted p"} if len(rows) == 1 else set())
    header = [name for name in rows[0] if name not in hidden]
    title = f"{comparison.words[0].upper()}{comparison.words[1:]}, by {' and '.join(map(in_words, comparison.by))}"
    return ResultTable(
        title,
        [names.get(name, name) for name in header],
        [[one[name] for name in header] for one in rows],
        caption=_caption(comparison, *names.values()),
        note=in_common([family.context for family in comparison.families]),
        n_labels=len({"settings", "first", "second"} - hidden),
    )


def _p_value(p: float) -> str:
    return "-" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def _caption(comparison: Comparison, first: str = "the first", second: str = "the second") -> str:
    contrasts, by = comparison.contrasts, comparison.by
    seeds = counted(len(sample) for one in contrasts for sample in one.samples)
    own = (
        ", each with its own split" if all(one.first.own_splits and one.second.own_splits for one in contrasts) else ""
    )
    tests = {
        (True,): "Runs are paired by seed and split, and p is from a two-sided paired t-test",
        (False,): "The runs are not paired, and p is from Welch's two-sided t-test",
        (
            False,
            True,
        ): "Where runs are paired by seed and split, p is from a two-sided paired t-test, and else from Welch's",
    }[tuple(sorted({one.paired for one in contrasts}))]
    adjusted = f", adjusted by Holm's method for {len(contrasts)} contrasts" if len(contrasts) > 1 else ""
    follow = [
        in_words(name)
        for name in contrasts[0].first.settings
        if name not in by and any(name not in family.context.settings for family in comparison.families)
    ]
    return (
        f"Means over {seeds}{own}; ± is half of the 95% Student interval. The difference is {second} less {first}. "
        + (f"{tests}{adjusted}." if any(one.is_testable for one in contrasts) else "These seeds allow no test.")
        + (f" The conditions' presets also differ in {', '.join(follow)}." if follow else "")
    )


def _chosen(runs: list[Finished], where: Mapping[str, Sequence[str]]) -> list[Finished]:
    for name, wanted in where.items():
        values = [(run.settings | {"game": run.game}).get(name, ...) for run in runs]
        if not (found := {*values} - {...}):
            raise InputError(f"there is no setting {name!r}{did_you_mean(name, runs[0].settings)}")
        if absent := [text for text in wanted if not any(_is(value, text) for value in found)]:
            raise InputError(f"no finished run has {name} {absent[0]}; they have {', '.join(sorted(map(str, found)))}")
        runs = [run for run, value in zip(runs, values, strict=True) if any(_is(value, text) for text in wanted)]
    return runs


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
    comparison = compare_groups(grouped(_chosen(finished_runs(source, games), where)), games, by, measure)
    if figure_path is not None:
        from egg_icc.reporting.page import figure, save_figure
        from egg_icc.reporting.seeds import draw_comparison

        with figure() as drawn:
            draw_comparison(drawn.add_subplot(), comparison)
            save_figure(drawn, Path(figure_path).expanduser())
    waiting = (
        [f"{len(names)} planned runs have no result yet, such as {names[0]}"] if (names := unfinished(source)) else []
    )
    for note in waiting + comparison.notes:
        print(f"note: {note}", file=sys.stderr)
    if format == "csv":
        frame = comparison.frame()
        rows = frame.astype(object).where(frame.notna(), "").itertuples(index=False)
        print(to_csv([*frame], rows).replace("\r\n", "\n"), end="")
    else:
        print(formatted(as_table(comparison), format))
