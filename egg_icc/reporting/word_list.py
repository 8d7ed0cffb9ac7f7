"""The `lexicon` command: the dictionary of a run, or of a table of attributes and messages."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tabulate import tabulate

from egg_icc.data.readers.messages import Language, read_language
from egg_icc.errors import InputError
from egg_icc.metrics.lexicon import Lexicon
from egg_icc.reporting.dictionary import with_held_out
from egg_icc.runs.config import CHECKPOINT, MESSAGES
from egg_icc.runs.run import Run, agent_names
from egg_icc.store.tables import to_csv


def print_lexicon(source: str, load_run: Callable[[Path], Run], speaker: str | None, form: str, **options: Any) -> None:
    """`form` is `text` or `csv`, and `options` are those of `read_language`."""
    path = Path(source).expanduser()
    if path.name == MESSAGES and path.with_name(CHECKPOINT).is_file() and not options.get("attributes"):
        path = path.parent
    if path.is_dir():
        if given := [name for name, value in options.items() if value]:
            raise InputError(f"--{given[0]} is for a table, and a run knows its own items and messages; leave it out")
        run = load_run(path)
        words = run.lexicon(speaker)
        name = speaker or agent_names(len(run.agents))[0]
        table = with_held_out(run, words, speaker)
    else:
        language = read_language(path, **options)
        language.refuse_mixture(path)
        if language.is_continuous:
            raise InputError(f"the messages of {path} are continuous, so they have no words; analyse gives topsim")
        print(f"{path}: {'; '.join(language.notes)}", file=sys.stderr)
        name, words = _of_a_table(language, speaker)
        table = words.table
    print(f"{name}: {_headline(words)}", file=sys.stderr if form == "csv" else sys.stdout)
    if not words.placed:
        table = table.drop(columns="place")
    if form == "text":
        table = table.drop(columns=["attribute", "value"])
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    if form == "csv":
        print(to_csv([*table.columns], rows).replace("\r\n", "\n"), end="")
    elif rows:
        headers = [column.replace("_", "\n") for column in table.columns]
        as_text = [table.columns.get_loc(column) for column in ("symbol", "meaning")]
        print(f"\n{tabulate(rows, headers, floatfmt='.2f', missingval='-', disable_numparse=as_text)}")


def _headline(words: Lexicon) -> str:
    order = "each in its place" if words.placed else "in any order"
    found = f"{len(words):,} word{'s' * (len(words) > 1)}, {order}." if len(words) else "no word has a meaning."
    if words.why_too_few:
        return f"{found} Readability is undefined: {words.why_too_few}."
    return f"{found} Readability {words.readability:.2f}, where guessing gets {words.guessing:.2f}."


def _of_a_table(language: Language, speaker: str | None) -> tuple[str, Lexicon]:
    if language.attributes is None:
        raise InputError("a lexicon needs the attributes of the items, and this file has only messages")
    if (name := speaker.lower() if speaker else next(iter(language.messages))) not in language.messages:
        raise InputError(f"--speaker must be one of {', '.join(language.messages)}, not {speaker!r}")
    items = language.columns.encode().items if language.columns else language.attributes
    said = [[language.vocabulary[symbol] for symbol in message] for message in language.messages[name]]
    return name, Lexicon(items, said, None, None, 0)
