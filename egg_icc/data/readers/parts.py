"""Which items a user's table gives to training, validation and the test."""

import re
from dataclasses import replace

from egg_icc.data.readers.headers import declared
from egg_icc.data.readers.tables import Table, truth
from egg_icc.errors import InputError

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "development"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation", "holdout", "heldout", "held_out", "held-out"), "test"),
}

_MARKS_A_PART = re.compile(r"(?:is|in|for)[_.]?(\w+?)(?:_set)?|(\w+)_set")
_MAY_BE_A_SPLIT = ("set", "subset", "partition", "fold", "phase", "stage", "usage", "dataset")
_MAY_BE_AN_ATTRIBUTE = ("train", "training", "valid", "is_valid", "dev", "development", "in_development", "evaluation")
_MOST_SPELLINGS = 10


def with_named_split(table: Table, named: list[str]) -> Table:
    """`--columns split=is_test` names a column of yes and no. Its own name says which part it marks."""
    if not named or "split" not in table or {*map(truth, {*table["split"]})} != {True, False}:
        return table
    if (part := _part_named(named[0])) is None:
        raise InputError(f"{table.path}: {named[0]} is yes or no, but of which part? Call it is_test or is_train")
    other = "test" if part == "train" else "train"
    return replace(
        table, columns=table.columns | {"split": [part if yes else other for yes in table.booleans("split")]}
    )


def read_split(table: Table) -> list[str] | None:
    """`train`, `val` or `test` for each item, if a column gives the split."""
    column = split_column(table)
    if column is None:
        return None
    if marked_part(table, column) is not None:
        marks = {one: part for one in table.columns if (part := marked_part(table, one))}
        split = ["train" if "train" not in marks.values() else "test"] * len(table)
        for one, part in marks.items():
            split = [part if yes else was for was, yes in zip(split, table.booleans(one), strict=True)]
        return split
    for row, cell in enumerate(table[column]):
        if cell.casefold() not in SPLITS:
            advice = f"write train, val or test, or give --columns category={column} or ignore={column}"
            raise table.error(row, f"the split is {cell!r}; {advice}")
    has_test = any(cell.casefold().startswith("test") for cell in {*table[column]})
    parts = SPLITS | dict.fromkeys(("eval", "evaluation"), "val" if has_test else "test")
    return [parts[cell.casefold()] for cell in table[column]]


def split_column(table: Table) -> str | None:
    return "split" if "split" in table else next((c for c in table.columns if holds_a_split(table, c)), None)


def marked_part(table: Table, column: str) -> str | None:
    """The part whose items a column such as `is_test` marks. Alone, one such as `train` could as well be a feature."""
    if not _is_mark(table, column):
        return None
    if column in _MAY_BE_AN_ATTRIBUTE and not any(_is_mark(table, c) for c in table.columns if c != column):
        if "split" in table:
            return None
        raise InputError(
            f"{table.path}: is {column} the split, or a feature? Give --columns split={column} or number={column}"
        )
    return _part_named(column)


def holds_a_split(table: Table, column: str) -> bool:
    """Whatever it is called, a column of `train` and `test` is no attribute. One of `train` and `bus` is."""
    if declared(column)[1]:
        return False
    parts = {SPLITS.get(cell.casefold()) for cell in {*table[column]}}
    holds_parts = "train" in parts and (bool(parts & {"val", "test"}) or column in _MAY_BE_A_SPLIT) and len(parts) > 1
    return (holds_parts and len({*table[column]}) <= _MOST_SPELLINGS) or marked_part(table, column) is not None


def _is_mark(table: Table, column: str) -> bool:
    return _part_named(column) is not None and {*map(truth, {*table[column]})} == {True, False}


def _part_named(column: str) -> str | None:
    found = _MARKS_A_PART.fullmatch(column)
    return SPLITS.get(found[1] or found[2] if found else column)
