"""The columns that are no attributes, as they name the items or give their split, and the rows that are no items."""

import math
import re
from dataclasses import replace
from shlex import quote

from egg_icc.data.readers.cells import WITH_A_UNIT, whole_number
from egg_icc.data.readers.tables import Column, Table
from egg_icc.data.readers.text import folded, listed
from egg_icc.errors import InputError

NAME_COLUMNS = ("name", "item", "item_name", "concept", "word")
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "development"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation", "holdout", "heldout", "held_out", "held-out"), "test"),
}
CODES = re.compile(
    r"id[_.#].*|.*[_.]id|(item|object|concept|image|row|stim|stimulus|word)id|row|file_?(name)?|path|url"
)
"""Headers such as `shape_id`, whose numbers stand for categories or for items."""

_MANY = 10  # rows or values, above which a pattern is no chance
_ID = re.compile(r"#|id|uuid|index|idx|unnamed:_[\d.]+|\.\.\.1")
_MAYBE_ID = re.compile(
    r"(item|stim|stimulus|sample|trial|image|word|object|row)?[_.]?(id|no|nr|num|number|code|key|index|#)?\.?|level_0"
)
_MAY_BE_A_SPLIT = ("set", "subset", "partition", "fold", "phase", "stage", "usage", "dataset")
_MAY_BE_A_FEATURE = ("train", "training", "valid", "is_valid", "dev", "development", "in_development", "evaluation")
_SUMMARY = re.compile(
    r"(?P<total>(grand |sub-?)?totals?)|sum|all|overall|mean|average|avg|median|sd|std|stdev"
    r"|(?P<also_a_name>min|max|minimum|maximum|n|count|var|range|se|sem)"
)


def may_name(column: Column) -> bool:
    """Whatever its header says, a column of yes and no is a feature."""
    is_feature = len(column.cells) > 2 and any(column.distinct) and (column.is_yes_or_no or column.is_ticks)
    return not (column.role or is_feature)


def is_id(column: Column) -> bool:
    """An id is known by its header, by text that hardly ever repeats, or by counting up."""
    n_rows, n_values, has_codes = len(column.cells), len(column.distinct), bool(CODES.fullmatch(column.name))
    if not (column.name and may_name(column)):
        return not column.name
    if _ID.fullmatch(column.name) or (has_codes and n_values > max(_MANY, n_rows / 3)):
        return True
    if n_values < 0.9 * n_rows or n_rows < _MANY or has_codes:
        return n_values >= 0.9 * n_rows and has_codes
    if all(cell in column.non_numbers and not WITH_A_UNIT.fullmatch(cell) for cell in column.cells[:_MANY]):
        return True
    if any(whole_number(cell) is None for cell in column.distinct):
        return False
    return counts_up([whole_number(cell) or 0 for cell in column.cells]) or bool(_MAYBE_ID.fullmatch(column.name))


def might_be_id(column: Column) -> bool:
    """Whether a column that is kept as an attribute deserves a second look."""
    n_rows, n_values = len(column.cells), len(column.distinct)
    all_differ = n_values == n_rows and all(whole_number(cell) is not None for cell in column.distinct)
    varied = n_rows >= _MANY and (all_differ or (n_values > n_rows / 2 and bool(column.non_numbers)))
    return not column.role and (varied or bool(CODES.fullmatch(column.name)))


def counts_up(numbers: list[int]) -> bool:
    """Whether these are consecutive numbers, in any order."""
    return _MANY <= len(numbers) == len({*numbers}) == max(numbers) - min(numbers) + 1


def name_column(table: Table, ids: list[Column]) -> Column | None:
    """A column `word` or `concept` with few values is an attribute. So is `item`, unless it settles its whole row."""
    headed = [column for name in NAME_COLUMNS if (column := table.find(name)) and may_name(column)]
    for column in table.given("name") + headed:
        if column.role or "name" in column.name or len(column.distinct) > len(table) / 2:
            return column
        rest = [other.cells for other in table.without(ids).columns]
        if column.name == "item" and len(rest) > 1 and len({*zip(*rest, strict=True)}) == len(column.distinct):
            return column
    return None


def read_split(table: Table) -> tuple[list[str] | None, list[Column]]:
    """Each item's part, if the table says, and all columns that hold a split. The first of them is the one followed."""
    named = table.find("split")
    marks = {column: part for column in table.given("") if (part := _part_marked(column))}
    if len(marks) == 1 and (name := next(iter(marks)).name) in _MAY_BE_A_FEATURE:
        if not named:
            advice = f"Give --columns split={name} or number={name}"
            raise InputError(f"{table.path}: is {name} the split, or a feature? {advice}")
        marks = {}
    others = [column for column in table.given("") if column is not named and (column in marks or _holds_parts(column))]
    if not (columns := [named, *others] if named else others):
        return None, []
    if named and named.role and named.has_yes_and_no:
        if not (part := _part_marked(named)):
            raise InputError(f"{table.path}: {named.name} is yes or no, but of which part? Call it is_test or is_train")
        marks = {named: part}
    if (first := columns[0]) in marks:
        split = ["test" if "train" in marks.values() else "train"] * len(table)
        for column, part in marks.items():
            split = [part if yes else was for was, yes in zip(split, table.booleans(column), strict=True)]
        return split, columns
    if unknown := [cell for cell in first.distinct if folded(cell) not in SPLITS]:
        name = quote(first.name)
        advice = f"write train, val or test, or give --columns category={name} or ignore={name}"
        raise table.error(first.cells.index(unknown[0]), f"the split is {unknown[0]!r}; {advice}")
    has_test = any(folded(cell).startswith("test") for cell in first.distinct)
    parts = SPLITS | dict.fromkeys(("eval", "evaluation"), "val" if has_test else "test")
    spelt = {cell: parts[folded(cell)] for cell in first.distinct}
    return [spelt[cell] for cell in first.cells], columns


def frequency_column(table: Table) -> Column | None:
    """One that is only called `frequency` is a category if it holds nothing but words, such as `daily` and `rare`."""
    if len(given := table.given("frequency")) > 1:
        raise InputError(f"{table.path}: {listed([one.name for one in given])} cannot all be the frequencies")
    column = table.find("frequency")
    return column if column and (column.role or {*column.distinct} - column.non_numbers) else None


def read_frequencies(table: Table, column: Column) -> list[float]:
    advice = "" if column.role else f"if it is a feature, give --columns number={column.name} or category={column.name}"
    table.refuse(column, replace(column, role="number").non_numbers.__contains__, "holds {}, not a frequency", advice)
    frequencies = table.numbers(replace(column, role="number"))
    values = dict(zip(column.cells, frequencies, strict=True))
    table.refuse(column, lambda cell: values[cell] < 0, "holds {}, but a frequency cannot be negative", advice)
    if not any(frequencies):
        raise InputError(f"{table.path}: all frequencies in column {column.name!r} are zero; some item must occur")
    return frequencies


def _holds_parts(column: Column) -> bool:
    """Whatever it is called, a column of `train` and `test` is no attribute. One of `train` and `bus` is."""
    parts = {SPLITS.get(cell.casefold()) for cell in column.distinct} if len(column.distinct) <= _MANY else set()
    return "train" in parts and len(parts) > 1 and (bool(parts & {"val", "test"}) or column.name in _MAY_BE_A_SPLIT)


def _part_marked(column: Column) -> str | None:
    """The part whose items a column such as `is_test` marks."""
    found = re.fullmatch(r"(?:is|in|for)[_.]?(\w+?)(?:_set)?|(\w+)_set", column.name)
    part = SPLITS.get(found[1] or found[2] if found else column.name)
    return part if part and column.has_yes_and_no else None


def refuse_summaries(table: Table) -> None:
    """A row of totals or means is known by its label, or in any language by being the sum of the others."""
    if table.given("name"):
        return
    advice = "remove it, or if it is an item, give --columns name=COLUMN"
    for column in table.columns[:2]:  # the first may be an index
        if (row := _labelled_summary(table, column)) is not None:
            raise table.error(row, f"{column.cells[row]!r} looks like a row of totals; {advice}")
    if (total := _sum_of_the_others(table)) is not None:
        raise table.error(total, f"this is the sum of the other rows, so it looks like a row of totals; {advice}")


def _labelled_summary(table: Table, column: Column) -> int | None:
    labels = {cell: found for cell in column.distinct if (found := _SUMMARY.fullmatch(cell.casefold().rstrip(":.")))}
    rows = {row for row, cell in enumerate(column.cells) if cell in labels} if len(table) > 1 else set()
    categories = [other for other in table.without([column]).columns if rows and other.non_numbers - {""}]
    for row in sorted(rows, reverse=True):
        label = column.cells[row]
        is_a_category = column.distinct[label] > 1 and len(column.distinct) <= len(table) / 2
        is_a_word = label.islower() and (column.name == "word" or len(column.distinct) > 100) and row < len(table) - 1
        is_a_name = labels[label]["also_a_name"] and not rows & {row - 1, row + 1}
        has_a_category = any(one.cells[row] and one.distinct[one.cells[row]] > 1 for one in categories)
        if not (is_a_category or is_a_word or is_a_name or (has_a_category and not labels[label]["total"])):
            return row
    return None


def _sum_of_the_others(table: Table) -> int | None:
    rows = []
    for column in table.columns if len(table) > 5 else ():
        if not (column.role or column.non_numbers or column.is_yes_or_no or is_id(column)):
            numbers = table.numbers(column)
            rows.append(numbers.index(largest := max(numbers)))
            if rows[-1] != rows[0] or not (largest > 0 and math.isclose(2 * largest, sum(numbers), rel_tol=1e-3)):
                return None
    return rows[0] if len(rows) > 1 else None
