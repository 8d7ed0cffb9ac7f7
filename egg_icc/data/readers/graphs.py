"""Who speaks to whom, from a file of edges."""

from typing import NamedTuple

from egg_icc.data.readers.cells import PLAIN_NUMBER, words
from egg_icc.data.readers.json_tables import is_json
from egg_icc.data.readers.sources import read_table
from egg_icc.data.readers.tables import Column, Table
from egg_icc.data.readers.text import listed, usual_spellings
from egg_icc.errors import InputError

MOST_AGENTS = 256
_SPEAKER, _LISTENER = ("speaker", "source", "sender", "from"), ("listener", "target", "receiver", "to")


class Graph(NamedTuple):
    links: list[tuple[int, int]]
    """Each speaker and listener, as places in `names`."""
    names: list[str]


def read_graph(path: str) -> Graph:
    """A row for each link. Agents are numbered from 0 or 1, or under a header they may have names."""
    table = read_table(path, [], known=(*_SPEAKER, *_LISTENER), parse_own=_without_header)
    if table.array is not None:
        columns = [Column(f"{n}", [f"{x:g}" for x in cells]) for n, cells in enumerate(table.array.T.tolist(), 1)]
        table = Table(path, columns, table.lines, table.unit)
    ends = _ends(table)
    for column in ends:
        table.refuse(column, table.is_blank, "holds {}, not an agent")
    names, places = _agents(table, ends)
    rows: dict[tuple[int, int], int] = {}
    for row, (by, to) in enumerate(zip(*(column.cells for column in ends), strict=True)):
        if places[by] == places[to]:
            raise table.error(row, f"{by} is linked to itself; remove the link, and use --self_play")
        if (first := rows.setdefault((places[by], places[to]), row)) != row:
            raise table.error(row, f"the link from {by} to {to} is also in {table.unit} {table.lines[first]}")
    return Graph(sorted(rows), names)


def _without_header(text: str, path: str) -> Table | None:
    """As NetworkX and igraph write edges, with comments after `#` and an empty `{}` for their attributes."""
    lines = enumerate(text.replace('"', "").split("\n"), 1)
    rows = {n: cells for n, line in lines if (cells := words(line.partition("#")[0].replace("{}", "").strip()))}
    if not rows or _number(next(iter(rows.values()))[0]) is None or is_json(text, path):
        return None
    for number, cells in rows.items():
        if len(cells) != 2:
            raise InputError(f"{path}, line {number}: expected a speaker and a listener, not {listed(cells)}")
    speakers, listeners = zip(*rows.values(), strict=True)
    return Table(path, [Column("speaker", [*speakers]), Column("listener", [*listeners])], [*rows])


def _number(cell: str) -> int | None:
    """Also as `numpy.savetxt` writes it."""
    return int(float(cell)) if PLAIN_NUMBER.fullmatch(cell) and float(cell).is_integer() else None


def _ends(table: Table) -> list[Column]:
    columns = [column for column in table.columns if column.name]
    ends = [column for names in (_SPEAKER, _LISTENER) if (column := table.find(*names))]
    if not ends and len(columns) == 2 and not any(column.non_numbers for column in columns):
        return columns
    if len(ends) < 2:
        raise InputError(f"{table.path} needs the columns speaker and listener, but has {listed(table.header)}")
    if others := [column.name for column in columns if column not in ends and len(column.distinct) > 1]:
        raise InputError(f"{table.path}: all links count alike, so remove the column {others[0]!r}")
    return ends


def _agents(table: Table, ends: list[Column]) -> tuple[list[str], dict[str, int]]:
    """Their names in order, and the place of each cell's agent."""
    cells = [cell for link in zip(*(column.cells for column in ends), strict=True) for cell in link]
    if len({cell.casefold() for cell in cells}) > MOST_AGENTS:
        raise InputError(f"{table.path} has more than the limit of {MOST_AGENTS} agents")
    if numbers := {cell: number for cell in {*cells} if (number := _number(cell)) is not None}:
        for column in ends:
            table.refuse(column, lambda cell: numbers.get(cell, -1) < 0, "holds {}, not an agent's number")
        named = {cell: str(number) for cell, number in numbers.items()}
        first = int(0 not in numbers.values())
        names = [str(number) for number in range(first, first + len({*named.values()}))]
        if missing := [name for name in names if name not in named.values()]:
            raise InputError(
                f"{table.path}: agent {missing[0]} has no link, though there is an agent {max(numbers.values())}; "
                "number the agents from 0 or 1, without gaps"
            )
    else:
        named = usual_spellings(cells)
        names = [*dict.fromkeys(named[cell] for cell in cells)]
    return names, {cell: names.index(name) for cell, name in named.items()}
