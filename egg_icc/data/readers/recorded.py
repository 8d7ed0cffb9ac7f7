"""Recorded reference games, from their tables."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

from egg_icc.data.readers.cells import BRACKETED, MISSING, NOT_AVAILABLE, words
from egg_icc.data.readers.game_tables import MEASURED, PLAYERS, ROLES, Linked, game_tables, is_ours, name_key
from egg_icc.data.readers.options import Columns, chosen, parse_choices
from egg_icc.data.readers.recorded_games import (
    LEFT_OUT,
    MAX_REPETITIONS,
    ChatLine,
    RecordedPair,
    RecordedTrial,
    Recording,
    counted,
)
from egg_icc.data.readers.sources import Source
from egg_icc.data.readers.tables import Column, Table, column_name
from egg_icc.data.readers.text import folded, listed, usual_spellings
from egg_icc.errors import InputError

_DESCRIBERS = ("speaker", "director", "describer", "sender")
_TIMED_OUT = re.compile(r"timed?[ _-]?out")


def read_recorded(source: Source, columns: Columns = None, encoding: str | None = None) -> Recording:
    """A table with `game`, `trial`, `target` and `message`, or a folder of linked tables.

    Pairs and trials come in the order of play. Without a `repetition` column, a trial's repetition is the number of
    times that its target has come up.
    """
    said = parse_choices(columns, (*ROLES, "describer", "ignore"))
    tables = game_tables(source, said, encoding)
    rows, left_out, notes = _played(tables.trials)
    table = tables.trials.rows(rows)
    targets, options = _items(table)
    lines = _lines(tables.lines, rows, chosen(said, "describer"))
    outcomes, choices = _optional(table, "correct", _shares), [tuple[str | None, ...]()] * len(rows)
    if tables.choices and not is_ours(table):
        if _all_timed_out(tables.choices, rows, notes) and not any(outcomes):
            outcomes = [None] * len(rows)
        elif None in outcomes:
            choices = _choices(tables.choices, rows, targets, options, notes)
    measured = {name: _measured(table, name) for name in MEASURED if name in table.header}
    contexts = _cells(table, "option_set" if "option_set" in table.header else "context")

    def trial(row: int, number: int, repetition: int) -> RecordedTrial:
        fields = targets[row], options[row], contexts[row], lines[row], choices[row], outcomes[row]
        return RecordedTrial(number, repetition, *fields, {name: one[row] for name, one in measured.items()})

    pairs = [*_pairs(table, targets, trial)]
    left_out["irrelevant_lines"] = sum(not line.is_relevant for line in chain(*lines))
    left_out["listeners_lines"] = sum(line.is_relevant and not line.by_describer for line in chain(*lines))
    n_games = len({pair.game for pair in pairs})
    kept = [counted(n_games, "game(s)"), *[f"{len(pairs):,} pairs"] * (len(pairs) > n_games)]
    notes = [*tables.trials.notes, *notes, f"kept: {', '.join(kept)}, {counted(len(rows), 'trial(s)')}"]
    if n_silent := sum(not one.message for pair in pairs for one in pair.trials):
        notes.append(f"in {counted(n_silent, 'trial(s)')} the describer says nothing")
    if tables.choices and (n_unjudged := sum(one.correct is None for pair in pairs for one in pair.trials)):
        notes.append(f"in {counted(n_unjudged, 'trial(s)')} it is not known whether the listener was right")
    if left_out := +left_out:
        notes.append(f"left out: {', '.join(counted(count, LEFT_OUT[kind]) for kind, count in left_out.items())}")
    return Recording(pairs, "; ".join(notes), left_out)


def _played(table: Table) -> tuple[list[int], Counter[str], list[str]]:
    """The rows that have a target and that the study did not exclude."""
    is_target = bool if is_ours(table) else lambda cell: not table.is_blank(cell)
    has_target, games = [*map(is_target, _cells(table, "target"))], _cells(table, "game")
    if not any(has_target):
        raise table.error(0, "column 'target' is empty")
    excluded = {row for row, yes in enumerate(_optional(table, "exclude", Table.booleans)) if yes and has_target[row]}
    if not (rows := [row for row in range(len(table)) if has_target[row] and row not in excluded]):
        raise InputError(f"{table.path}: every trial is excluded; to play them, give --columns ignore=THAT_COLUMN")
    gone = {name_key(games[row]) for row in excluded} - {*map(name_key, {games[row] for row in rows})}
    counts = {"excluded_games": len(gone), "excluded_trials": len(excluded)}
    notes = []
    if not all(has_target):
        notes.append(f"rows without a target are left out, such as {table.unit} {table.lines[has_target.index(False)]}")
    return rows, Counter(counts | {"rows_without_target": has_target.count(False)}), notes


def _items(table: Table) -> tuple[list[str], list[tuple[str, ...]]]:
    """Each trial's target and options, with one spelling for each item.

    A `context` may be only a label, such as `16`. It lists the options if it ever holds the target among others.
    """
    key: Callable[[str], str] = str if is_ours(table) else cache(name_key)
    spelt = usual_spellings(cells := _cells(table, "target"), key)
    targets, names = [spelt[cell] for cell in cells], {key(name): name for name in spelt.values()}
    if not (column := table.find("option_set", "context")):
        return targets, [()] * len(table)
    asked = Counter(zip(column.cells, map(key, targets), strict=True))
    marks = [mark for mark in (" | ", *";|, ") if any(mark in cell for cell in column.distinct)]
    blanks: dict[str, list[str]] = {cell: [] for cell in column.distinct if table.is_blank(cell)}
    splits = [{cell: _parts(cell, mark, column) for cell in column.distinct} | blanks for mark in marks or ";"]
    fits = [
        sum(n for (cell, target), n in asked.items() if len(one[cell]) > 1 and target in map(key, one[cell]))
        for one in splits
    ]
    if column.name == "context" and max(fits) < (len(table) if is_ours(table) else 1):
        return targets, [()] * len(table)
    options = {
        cell: tuple(dict.fromkeys(names.setdefault(key(part), part) for part in parts))
        for cell, parts in splits[fits.index(max(fits))].items()
    }
    table.refuse(column, lambda cell: len(options[cell]) == 1, "holds {}, but a trial needs two or more options")
    for row, (cell, target) in enumerate(zip(column.cells, targets, strict=True)):
        if options[cell] and target not in options[cell]:
            raise table.error(row, f"the target {target} is not among this trial's options, {listed(options[cell])}")
    return targets, [options[cell] for cell in column.cells]


def _parts(cell: str, mark: str, column: Column) -> list[str]:
    if column.type == "list":
        return [*map(str, json.loads(cell or "[]"))]
    if bracketed := BRACKETED.fullmatch(cell):
        return [part.strip(" '\"") for part in bracketed[1].split(mark) if part.strip()]
    return [part.strip() for part in cell.split(mark) if part.strip()]


def _lines(linked: Linked, trials: list[int], describers: list[str]) -> list[tuple[ChatLine, ...]]:
    table, describes = linked.table, [True] * len(linked.table)
    if column := table.find("role"):
        roles = {cell: column_name(folded(cell)) for cell in column.distinct}
        if not {*(describers := describers or [*_DESCRIBERS])} & {*roles.values()}:
            advice = "Give --columns describer=ROLE"
            raise InputError(f"{table.path}: which of {listed(sorted({*roles.values()}))} describes? {advice}")
        describes = [roles[cell] in describers for cell in column.cells]
    relevant = [not yes for yes in _optional(table, "message_irrelevant", Table.booleans)]
    lines = [*map(ChatLine, _cells(table, "message"), describes, relevant)]
    numbers = _optional(table, "message_number", Table.numbers)

    def in_order(rows: list[int]) -> list[int]:
        return rows if any(numbers[row] is None for row in rows) else sorted(rows, key=numbers.__getitem__)

    return [tuple(lines[row] for row in in_order(linked.rows.get(trial, []))) for trial in trials]


def _all_timed_out(linked: Linked, trials: list[int], notes: list[str]) -> bool:
    """Then no choice was recorded, which says nothing of how well people understood."""
    cells = _cells(linked.table, "choice")
    rows = (row for trial in trials for row in linked.rows.get(trial, ()))
    made = Counter(cells[row] for row in rows if not linked.table.is_blank(cells[row]))
    if n_late := sum(count for cell, count in made.items() if _TIMED_OUT.fullmatch(name_key(cell))):
        what_follows = "so there is no figure for people" if n_late == made.total() else "which counts as wrong"
        notes.append(f"{n_late:,} of {counted(made.total(), 'choice(s)')} timed out, {what_follows}")
    return 0 < n_late == made.total()


def _choices(
    linked: Linked, trials: list[int], targets: list[str], options: list[tuple[str, ...]], notes: list[str]
) -> list[tuple[str | None, ...]]:
    cells, names = _cells(linked.table, "choice"), {name_key(name): name for name in {*targets, *chain(*{*options})}}
    keys = {cell: name_key(cell) for cell in {*cells} if not linked.table.is_blank(cell)}
    if names.keys().isdisjoint(keys.values()) and "target" in linked.table.header:  # a flat table may mean a place
        notes.append("its choices name no item, so they are not read")
        return [()] * len(trials)
    meant = {cell: names.get(key, None if _TIMED_OUT.fullmatch(key) else cell) for cell, key in keys.items()}
    found = []
    for trial, offered in zip(trials, options, strict=True):
        rows = [row for row in linked.rows.get(trial, ()) if cells[row] in meant]
        for row in (row for row in rows if offered and meant[cells[row]] not in (None, *offered)):
            cause = f"the choice {cells[row][:60]!r} is neither timed_out nor among its trial's options"
            raise linked.table.error(row, f"{cause}, {listed(offered)}")
        found.append(tuple(meant[cells[row]] for row in rows))
    return found


def _pairs(table: Table, targets: list[str], trial: Callable[[int, int, int], RecordedTrial]) -> Iterator[RecordedPair]:
    """`trial` makes a row's trial, given its number and its repetition."""
    column = table.column("game")
    table.refuse(column, lambda game: not game or game.casefold() in MISSING, "holds {}", "say which game it is")
    spelt = usual_spellings(column.cells, str if is_ours(table) else name_key)
    numbers, stages = table.integers(table.column("trial")), _cells(table, "stage")
    given = table.integers(found) if (found := table.find("repetition")) else None
    rooms: dict[tuple[str, str], dict[str, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
    for row, (game, room) in enumerate(zip(column.cells, _cells(table, "room"), strict=True)):
        if (earlier := rooms[spelt[game], name_key(room)][name_key(stages[row])].setdefault(numbers[row], row)) != row:
            advice = (
                "name the column that tells them apart with --columns room=THEIRS, or, in a chat log, the one that "
                "says who wrote each line with --columns role=THEIRS"
            )
            cause = f"game {game} has trial {numbers[row]} already, on {table.unit} {table.lines[earlier]}"
            raise table.error(row, f"{cause}; {advice}")
    players = [" ".join(cells) for cells in zip(*(_cells(table, name) for name in PLAYERS), strict=True)]
    partners = {place: _partnerships(by_stage, players) for place, by_stage in rooms.items()}
    has_rooms, has_stages = len({game for game, _ in rooms}) < len(rooms), max(map(len, partners.values())) > 1
    conditions, first = _cells(table, "condition"), int(0 not in (given or ()))
    for game, room in sorted(rooms, key=lambda place: [(len(one), one.casefold(), one) for one in place]):
        for place, (stage, rows) in enumerate(partners[game, room].items()):
            trials, times = [], Counter[str]()
            start = min(given[row] for row in rows) if given and place else first  # new partners start anew
            for row in rows:
                times[targets[row]] += 1
                repetition = given[row] - start + 1 if given else times[targets[row]]
                if not 1 <= repetition <= MAX_REPETITIONS:
                    raise table.error(row, f"the repetition must be from 1 to {MAX_REPETITIONS}")
                trials.append(trial(row, numbers[row], repetition))
            later = [f"stage {stage}"] * has_stages
            name = ", ".join([game, *[f"room {room}"] * has_rooms, *later])
            condition = sorted({folded(conditions[row]) for row in rows if not table.is_blank(conditions[row])})
            yield RecordedPair(name, game, ", ".join(condition + later), trials)


def _partnerships(stages: dict[str, dict[int, int]], players: list[str]) -> dict[str, list[int]]:
    """A room's rows under each stage that brings new partners. One that goes on with the same players does not."""
    found: dict[str, list[int]] = {}
    before, last, rows = set[str](), 0, list[int]()
    for stage in sorted(stages, key=lambda stage: (min(stages[stage]), len(stage), stage)):
        cells = {players[row] for row in stages[stage].values()}
        people = {name_key(one) for cell in cells for one in words(cell) if one not in NOT_AVAILABLE}
        if not (people and people <= before and min(stages[stage]) > last):
            before, rows = people, found.setdefault(stage, [])
        rows += [row for _, row in sorted(stages[stage].items())]
        last = max(stages[stage])
    return found


def _cells(table: Table, name: str) -> list[str]:
    return column.cells if (column := table.find(name)) else [""] * len(table)


def _measured(table: Table, name: str) -> Sequence[Any]:
    if name in ("choice", "shown"):
        return _cells(table, name)
    return _optional(table, name, Table.numbers if name == "forgetting" else _shares)


def _shares(table: Table, column: Column) -> Sequence[float]:
    """Yes or no. Only we write the share of a group."""
    if column.name != "recorded_correct" or column.is_yes_or_no:
        return table.booleans(column)
    return [bool(share) if share in (0, 1) else share for share in table.numbers(column)]


def _optional(table: Table, name: str, read: Callable[[Table, Column], Sequence[Any]]) -> list[Any]:
    if not (column := table.find(name)):
        return [None] * len(table)
    gaps = {cell for cell in column.distinct if table.is_blank(cell) or cell.casefold() in MISSING}
    rows = [row for row, cell in enumerate(column.cells) if cell not in gaps]
    filled = replace(table, columns=[column]).rows(rows)
    values = dict(zip(rows, read(filled, filled.columns[0]), strict=True))
    return [values.get(row) for row in range(len(table))]
