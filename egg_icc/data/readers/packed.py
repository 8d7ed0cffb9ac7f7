"""Tables that are not text: workbooks and Parquet. Each becomes the text of the same table, and is read as that."""

import csv
import io
import os
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from egg_icc.data.readers.headers import column_name
from egg_icc.data.readers.options import Reading
from egg_icc.data.readers.text import MAX_TEXT_BYTES, as_text
from egg_icc.errors import InputError, import_extra
from egg_icc.store.files import read_bytes

MAX_CELLS = 30_000_000
MAX_UNPACKED_BYTES = 256 * 2**20
NO_LINE = "\x00"
"""Ends our own `sep=`, so that lines keep the numbers of the rows. No user's text holds it."""

_Rows = Iterator[Iterable[Any]]


def table_text(path: str, reading: Reading, content: bytes | None = None) -> str:
    content = read_bytes(path, MAX_TEXT_BYTES) if content is None else content
    kinds: dict[bytes, tuple[str, Callable[[str, bytes, Reading], _Rows]]] = {
        b"PK\x03\x04": ("an .xlsx workbook", _workbook_rows),
        b"PAR1": ("Parquet", _parquet_rows),
    }
    if content[:4] not in kinds or (content[:4] == b"PAR1" and not (b"\x00" in content or content.endswith(b"PAR1"))):
        return as_text(path, content, reading.encoding)
    (kind, rows), text, n_cells = kinds[content[:4]], io.StringIO(), 0
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which we do not read
            for row in rows(path, content, reading):
                writer.writerow(cells := [*map(_cell, row)])
                check_cells(path, n_cells := n_cells + max(len(cells), 1))
                check_unpacked(path, text.tell())
                if max(map(len, cells), default=0) > (most := csv.field_size_limit()):
                    raise InputError(f"{path} has a cell of over {most:,} characters; save long vectors as .npy")
    except InputError:
        raise
    except Exception as error:  # these libraries raise many kinds, depending on where the damage is
        raise InputError(f"{path} is cut short, damaged, or not {kind}") from error
    return f"sep=\t{NO_LINE}" + as_text(path, text.getvalue().encode(errors="replace"), "utf-8")


def check_cells(path: str, n_cells: int) -> None:
    if n_cells > MAX_CELLS:
        raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells")


def check_unpacked(path: str | os.PathLike[str], n_bytes: int) -> None:
    if n_bytes > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MB")


def check_archive(path: str, content: bytes) -> list[str]:
    """The names in a zip archive that is not too large. zipfile unpacks no more than an archive declares."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(path, sum(member.file_size for member in archive.infolist()))
        return archive.namelist()


def _cell(value: Any) -> str:
    if isinstance(value, list) and value and all(isinstance(one, str) for one in value):
        return ";".join(value) + ";" * (len(value) == 1)
    if isinstance(value, bytes):
        return value.decode()
    return "" if value is None or value != value else str(value)


def _workbook_rows(path: str, content: bytes, reading: Reading) -> _Rows:
    import pandas as pd

    import_extra("openpyxl", "tables")
    check_archive(path, content)
    # The rows are taken one by one: a frame of a sheet with one far cell would fill the memory.
    with pd.ExcelFile(io.BytesIO(content), engine="openpyxl") as workbook:
        sheets = {column_name(one.title): one for one in workbook.book.worksheets if _has_cells(one)}
        chosen = reading.theirs("sheet") or list(sheets)
        if len(chosen) != 1 or chosen[0] not in sheets:
            advice = f"choose one of {', '.join(sheets)} with --columns sheet=NAME" if sheets else "it is empty"
            raise InputError(f"{path} has {len(sheets)} sheets with cells; {advice}")
        sheet = sheets[chosen[0]]
        width = sheet.max_column
        check_cells(path, sheet.max_row * width)
        sheet.reset_dimensions()  # some programs declare too few
        for row in sheet.iter_rows(values_only=True):
            yield *row, *[None] * (width - len(row))


def _has_cells(sheet: Any) -> bool:
    return any(sheet.iter_rows()) and sheet.calculate_dimension(True) != "A1:A1"


def _parquet_rows(path: str, content: bytes, _: Reading) -> _Rows:
    file = import_extra("pyarrow.parquet", "tables").ParquetFile(io.BytesIO(content))
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    check_unpacked(path, sum(group.total_byte_size for group in groups))
    check_cells(path, sum(group.column(number).num_values for group in groups for number in range(group.num_columns)))
    names = file.schema_arrow.names
    order = sorted(range(len(names)), key=lambda place: names[place] != "__index_level_0__")  # as pandas's CSV has it
    yield ["" if names[place] == "__index_level_0__" else names[place] for place in order]
    for batch in file.iter_batches(batch_size=256):
        yield from zip(*(batch.column(place).to_pylist() for place in order), strict=True)
