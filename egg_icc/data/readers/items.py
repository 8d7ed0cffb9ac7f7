"""Items from a user's own file, DataFrame or array."""

import re
from dataclasses import replace

import torch

from egg_icc.data.items import Items
from egg_icc.data.readers import vectors
from egg_icc.data.readers.delimited import QUOTED
from egg_icc.data.readers.headers import ROWS_TO_LOOK_AT
from egg_icc.data.readers.json_tables import is_json
from egg_icc.data.readers.lists import parse_lists
from egg_icc.data.readers.options import KINDS, Columns, parse_choices
from egg_icc.data.readers.reshaping import spread_lists, widened
from egg_icc.data.readers.roles import frequency_column, read_frequencies
from egg_icc.data.readers.sources import Source, read_table
from egg_icc.data.readers.tables import Column, Table
from egg_icc.data.rounds import DistinctItems
from egg_icc.data.scales import RawItems
from egg_icc.data.splits import leak_warning
from egg_icc.errors import InputError

_OTHER_COLUMNS = 3  # a name, an id and a split are no features


def read_items(
    path: Source,
    like: Items | None = None,
    *,
    columns: Columns = None,
    encoding: str | None = None,
    standardise: bool = True,
    data_seed: int = 0,
) -> Items:
    """Read a table (CSV, TSV, JSON, `.xlsx` or Parquet), a NumPy file, one of EGG's lists, a DataFrame or an array.

    The result's `notes` say how each column was read, and `columns` overrules that, as in `"name=word ignore=notes"`.
    A column of numbers called `frequency` is no feature: it gives the items' `frequencies`.
    With `like`, the items get the features of those known items, so that agents can speak about the new ones.
    Numbers are scaled as `--dataset` scales them: by the training items, which `split` then names. If the source gives
    no split, `data_seed` draws it. Without `standardise`, nothing is fitted.
    """
    raw = read_raw_items(path, like, columns=columns, encoding=encoding)
    return raw.scaled_as_in_a_run(data_seed) if standardise else raw.items


def read_raw_items(
    source: Source, like: Items | None = None, *, columns: Columns = None, encoding: str | None = None
) -> RawItems:
    choices = parse_choices(columns, ("name", "split", "frequency", "feature", "value", *KINDS))

    def parse_own(text: str, path: str) -> Table | None:
        if is_json(text, path):
            return None
        _check_outline(text, path)
        return None if choices else parse_lists(text, path)

    table = read_table(source, choices, encoding, parse_own=parse_own)
    if table.array is not None:
        raw = vectors.encode_array(table, table.array, like)
    else:
        table = spread_lists(widened(table, like), like)
        vectors.check_size(table.path, len(table), len(table.columns) - _OTHER_COLUMNS)
        column = None if like else frequency_column(table)
        raw = _with_frequencies(table, column) if column else vectors.type_columns(table, like).encode()
    raw = RawItems(raw.items) if like else raw  # the known items' scale is not fitted again
    items = raw.standardised()  # in their units alone, numbers that differ might round to the same
    if repeats := len(items) - len(DistinctItems(items.vectors)):
        raw.items.notes.append(f"{repeats:,} of {len(items):,} items have the same features as an earlier one")
    if repeats and items.split and (warning := leak_warning(items.vectors, items.split)):
        raw.items.notes.append(warning)
    return raw


def _with_frequencies(table: Table, column: Column) -> RawItems:
    frequencies = torch.tensor(read_frequencies(table, column), dtype=torch.double)
    raw = vectors.type_columns(table.without([column])).encode()
    advice = " (to draw items by it, give --frequencies frequency; for a feature, --columns number=frequency)"
    raw.items.notes.append(f"{column.heading}: how often each item occurs, and no feature{advice * (not column.role)}")
    return replace(raw, items=replace(raw.items, frequencies=frequencies))


def _check_outline(text: str, path: str) -> None:
    """Refuse what is plainly too long or too wide before it is parsed, which would take far longer."""
    unquoted = QUOTED.sub("x", text)
    if unquoted.count("\n") > vectors.MAX_ITEMS:
        n_rows = len(re.findall(r"^[^\w\n#]*\w", unquoted, re.MULTILINE))
        if n_rows > vectors.MAX_ITEMS + ROWS_TO_LOOK_AT:  # a header and titles are no items
            raise InputError(f"{path} has {n_rows:,} rows, and the limit is {vectors.MAX_ITEMS:,} items")
    last = unquoted.rstrip().rpartition("\n")[2]
    delimiter = next((delimiter for delimiter in "\t;|," if delimiter in last), None)
    if (width := sum(bool(cell.strip()) for cell in last.split(delimiter))) > vectors.MAX_FEATURES + _OTHER_COLUMNS:
        raise InputError(f"{path} has {width:,} columns, and the limit is {vectors.MAX_FEATURES:,} features")
