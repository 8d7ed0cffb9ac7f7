"""Tables of our own: written so that text stays text in a spreadsheet, and read back strictly."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from egg_icc.errors import InputError
from egg_icc.store.files import read_utf8, write_bytes

# A spreadsheet runs a cell that starts like a formula. Leading apostrophes count too, so the guard can be undone.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
# It would also show 007 as 7, and 12e3, 1-2 or a long row of digits as some other number or as a date.
_NUMERAL = re.compile(r"(?![1-9]\d{0,10}$)\.?\d[\d.,:/%eE+\- ]*")


def as_label(text: str) -> str:
    """An id for `to_csv`, with an apostrophe if a spreadsheet would change it. Nothing reads such a table back."""
    return f"'{text}" if _NUMERAL.fullmatch(text) else text


def write_csv(path: Path, text: str) -> None:
    """Store what `to_csv` gave. Text beyond ASCII gets a byte-order mark, without which Excel garbles it."""
    write_bytes(path, text.encode("ascii" if text.isascii() else "utf-8-sig", errors="replace"))


def to_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """A table in which text that looks like a formula gets a leading apostrophe, and so stays text."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in (header, *rows)
    )
    return text.getvalue()


def unguard(cell: str) -> str:
    """A cell's text without the apostrophe that `to_csv` added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def read_csv(path: Path, header: Sequence[str], optional: Sequence[str] = ()) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that `write_csv` stored, with the line on which it ends. The `optional` columns may follow."""
    reader = csv.reader(io.StringIO(read_utf8(path), newline=""), strict=True)
    try:
        if (found := next(reader, [])) not in ([*header], [*header, *optional]):
            raise ValueError(f"the header is not {','.join(header)}")
        header = found
        for cells in reader:
            if len(cells) != len(header):
                raise ValueError(f"the header has {len(header)} cells, and this row {len(cells)}")
            yield reader.line_num, dict(zip(header, map(unguard, cells), strict=True))
    except (csv.Error, ValueError) as error:
        raise edited(path, reader.line_num, error) from error


def edited(path: Path, line: int, cause: object) -> InputError:
    return InputError(
        f"{path}, line {line}: this is not as egg_icc wrote it ({cause}). Restore it; "
        "an edited copy can be read from a folder of its own"
    )
