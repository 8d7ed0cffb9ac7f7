"""Sources whose cells have types of their own: workbooks, Parquet and DataFrames."""

import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from egg_icc.data.readers.headers import table_of_rows
from egg_icc.data.readers.tables import Column, Table, check_cells, column_name
from egg_icc.errors import InputError, import_extra

MAX_UNPACKED_BYTES = 256 * 2**20


def check_unpacked(path: str, n_bytes: int) -> None:
    if n_bytes > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MB")


def typed_column(name: str, values: Sequence[Any]) -> Column:
    if any(isinstance(value, list | tuple | np.ndarray) for value in values):
        return Column(name, [json.dumps(_flat(value)) if value is not None else "" for value in values], "list")
    has_text = all(value is None or isinstance(value, str | bytes) for value in values)
    return Column(name, [*map(_cell, values)], "text" if has_text else "number")


def _sheet_column(name: str, values: Sequence[Any]) -> Column:
    """People also type numbers into cells of text. Those are read as written, but `007` is there to keep its zeros."""
    column = typed_column(name, values)
    as_written, texts = Column(name, column.cells), {value for value in values if isinstance(value, str)}
    if column.type == "text":
        return column if any(re.match(r"0\d", text) for text in texts) else as_written
    return as_written if any(texts) and as_written.decimal_marks == ["."] else column


def table_of_columns(path: str, columns: list[Column]) -> Table:
    """Rows that are empty in each of several named columns are left out, as in a file of text."""
    named = [column.cells for column in columns if column.name]
    if not (kept := [row for row, cells in enumerate(zip(*named, strict=True)) if any(cells) or len(named) == 1]):
        raise InputError(f"{path} has no rows")
    table = Table(path, columns, range(1, len(named[0]) + 1), "row")
    return table.rows(kept) if len(kept) < len(table) else table


def read_frame(path: str, frame: Any) -> Table:
    """Its index comes first, as in its CSV, unless it only numbers the rows."""
    check_cells(path, frame.size)
    levels = [frame.index.get_level_values(level).to_series() for level in range(frame.index.nlevels)]
    index = [(level.name or "", level) for level in levels if level.name or level.tolist() != [*range(len(frame))]]
    columns = []
    for name, series in [*index, *frame.items()]:
        values = series.astype(str) if series.dtype == "category" else series
        values = values.astype(object).where(series.notna(), None).tolist()
        columns.append(typed_column(" ".join(_flat(name)), values))
    return table_of_columns(path, columns)


def read_parquet(path: str, content: bytes) -> Table:
    file = import_extra("pyarrow.parquet", "tables").ParquetFile(io.BytesIO(content))
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    check_unpacked(path, sum(group.total_byte_size for group in groups))
    check_cells(path, sum(group.column(number).num_values for group in groups for number in range(group.num_columns)))
    names = [_cell(name.removeprefix("__index_level_0__")) for name in file.schema_arrow.names]
    values, n_bytes = [list[Any]() for _ in names], 0
    for batch in file.iter_batches(batch_size=256):  # a value that repeats is stored once, however long it is
        check_unpacked(path, n_bytes := n_bytes + batch.nbytes)
        for some, more in zip(values, batch.columns, strict=True):
            some += more.to_pylist()
    return table_of_columns(path, sorted(map(typed_column, names, values), key=lambda column: bool(column.name)))


def read_workbook(path: str, content: bytes, chosen: list[str], known: Collection[str]) -> Table:
    book = import_extra("openpyxl", "tables").load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    filled = (one for one in book.worksheets if any(one.iter_rows()) and one.calculate_dimension(True) != "A1:A1")
    sheets = {column_name(sheet.title): sheet for sheet in filled}
    if len(chosen := chosen or [*sheets]) != 1 or chosen[0] not in sheets:
        advice = f"choose one of {', '.join(sheets)} with --columns sheet=NAME" if sheets else "it is empty"
        raise InputError(f"{path} has {len(sheets)} sheets with cells; {advice}")
    return table_of_rows(path, _sheet_rows(path, sheets[chosen[0]]), _sheet_column, known)


def _sheet_rows(path: str, sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    width, n_cells = sheet.max_column, 0
    check_cells(path, sheet.max_row * width)
    sheet.reset_dimensions()  # some programs declare too few
    for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
        check_cells(path, n_cells := n_cells + max(len(row), width))
        cells = [value if isinstance(value, int | float) else _cell(value) for value in row]
        if any(cell != "" for cell in cells):
            yield line, cells + [""] * (width - len(row))


def _cell(value: Any) -> str:
    if isinstance(value, str | bytes):
        return normalize("NFC", value if isinstance(value, str) else value.decode(errors="replace")).strip()
    return "" if value is None or value != value else str(value)


def _flat(value: Any) -> list[str]:
    is_list = isinstance(value, list | tuple | np.ndarray)
    return [cell for inner in value for cell in _flat(inner)] if is_list else [_cell(value)]
