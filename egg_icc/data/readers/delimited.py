"""CSV and TSV, however they were saved."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, takewhile

import clevercsv

from egg_icc.data.readers.headers import table_of_rows
from egg_icc.data.readers.tables import Column, Table, check_cells
from egg_icc.errors import InputError
from egg_icc.store.tables import unguard

QUOTED = re.compile(r'"[^"]*"')
_DELIMITERS = "\t;,|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?=\n)', re.IGNORECASE)
_SENTENCE = re.compile(r'[^,"\t]*(?:, [^,"\t]+)+,*')
_END = "\x01"  # follows the last line, and is in no user's text


def parse_delimited(text: str, path: str, known: Collection[str] = ()) -> Table:
    hint = _EXCEL_HINT.match(text)
    text, delimiter = (text[hint.end() :], hint[1]) if hint else (text, _delimiter(text, path))
    check_cells(path, text.count(delimiter) + text.count("\n"))
    sentences = [n for n, line in enumerate(text[: 2**14].split("\n"), 1) if _SENTENCE.fullmatch(line.strip())]
    table = table_of_rows(path, _rows(text, delimiter, path), _column, known, sentences, row_names=delimiter != ",")
    return replace(table, delimiter=delimiter)


def is_named_as_table(path: str) -> bool:
    return path.lower().endswith((".csv", ".tsv"))


def _delimiter(text: str, path: str) -> str:
    """CleverCSV chooses. Left alone it prefers the most cells, so it would split `fur;tail;wings` below a title."""
    lines = re.findall(r".*\S.*", QUOTED.sub("x", text[: 2**20]))[:30]
    if not any(", " in line for line in lines[-3:]):  # then it is prose, as in `Name;Weight, kg`
        lines = [line.replace(", ", " ") if {*";\t|"} & {*line} else line for line in lines]
    marks = [mark for mark in _DELIMITERS if 2 * sum(mark in line for line in lines) >= len(lines)]
    # A delimiter is in each row and in the header above them, which a mark within the cells is not.
    heights = {mark: len([*takewhile(bool, (mark in line for line in reversed(lines)))]) for mark in marks}
    marks = [mark for mark in marks if heights[mark] == max(heights.values())]
    if not marks and (text.startswith('"') or not is_named_as_table(path)):
        marks = [" "]  # as R's write.table has it
    dialect = clevercsv.Detector().detect("\n".join(line[:500] for line in lines), delimiters=marks or ["\t"])
    return (dialect and dialect.delimiter) or "\t"


def _rows(text: str, delimiter: str, path: str) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(chain(io.StringIO(text), _END), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in takewhile([_END].__ne__, reader):
            if cells and cells[-1].endswith(_END):
                raise InputError(f"{path}, line {line}: a quote opens and never closes")
            if any(cells := [cell if cell[:1] == "'" else cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; is a closing quote missing?") from error


def _column(name: str, cells: list[str]) -> Column:
    """An apostrophe keeps a spreadsheet from running a cell. Before a digit, it also says that this is no number."""
    guarded = {cell: unguard(cell).strip() for cell in cells if cell[:1] == "'"}
    is_text = any(cell[:1].isdigit() for cell in guarded.values())
    return Column(name, [guarded.get(cell, cell) for cell in cells], "text" if is_text else "")
