"""Tables of our own: written so that text stays text in a spreadsheet, and read back strictly."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from egg_icc.errors import InputError
from egg_icc.store.files import read_utf8, write_bytes

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# What a spreadsheet would change. Leading apostrophes count too, so that the guard can be undone.
_CHANGED = re.compile(
    rf"""'*(?:
        \s*[=+\-@] | [\t\r]                                      # it runs a formula
      | (?!(?:0|[1-9]\d{{0,10}})(?:[ ]\d+)*\Z)                    # it keeps `37` and `3 14 2`
        \s*(?:
            [$€£(]?[.,]?\d[\d.,:/%e+\- ]*(?:[ap]m|[$€£)])?       # 007, 1e5, 1-2, 50% and 2 pm become numbers
          | (?:\d+[-/ .]*{_MONTH}|{_MONTH}[-/ .]*\d)[-/ .,\d]*   # 1-Mar and SEPT2 become dates
          | true | false
        )\s*\Z
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def write_csv(path: Path, text: str) -> None:
    """Store what `to_csv` gave. Text beyond ASCII gets a byte-order mark, without which Excel garbles it."""
    write_bytes(path, text.encode("ascii" if text.isascii() else "utf-8-sig", errors="replace"))


def to_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """A table in which text that a spreadsheet would run or change gets a leading apostrophe, and so stays text."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _CHANGED.match(cell) else cell for cell in row]
        for row in (header, *rows)
    )
    return text.getvalue()


def unguard(cell: str) -> str:
    """A cell's text without the apostrophe that `to_csv` added."""
    return cell[1:] if cell.startswith("'") and _CHANGED.match(cell) else cell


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
