"""What `--teacher` may name, with the items that it speaks of."""

import hashlib
import json
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from egg_icc.data.items import Items
from egg_icc.data.readers.messages import read_language
from egg_icc.data.readers.text import listed
from egg_icc.data.splits import Splits, unordered_digest
from egg_icc.errors import InputError
from egg_icc.flags import flags_of
from egg_icc.games.reference import Config, Reference
from egg_icc.games.teaching.config import ORACLE, TeachingConfig
from egg_icc.games.teaching.game import Teacher
from egg_icc.play.evaluation import name_items
from egg_icc.runs.checkpoint import read_checkpoint
from egg_icc.runs.config import CHECKPOINT, RESULT
from egg_icc.runs.folders import keeps_its_items, read_config
from egg_icc.runs.items import in_parts, load_items
from egg_icc.runs.memory import Workload
from egg_icc.runs.run import Run

MAX_ORACLE_ATTRIBUTES = 100


class TeacherWithItems(NamedTuple):
    teacher: Teacher
    items: Splits
    digest: str
    """Equal for runs whose teachers differ only by --data_seed."""
    split: str
    """The `--split` that made the parts of the items."""


def find_teacher(config: TeachingConfig) -> TeacherWithItems:
    if config.teacher == ORACLE:
        items = load_items(config, _least_work(config))
        digest = "" if config.dataset == "shapes" else items.unordered_digest()  # each seed draws its own SHAPES
        return TeacherWithItems(_oracle(items.all), items, digest, config.split)
    path = config.teacher_path()
    if not path.exists():
        raise InputError(f"--teacher must be {ORACLE}, a run's folder or a table, and there is no {path}")
    if config.source_kind == "table":
        return _from_checkpoint(config) if keeps_its_items(config.folder()) else _from_table(path, config)
    if config.source_kind == "run":
        run = _open_finished(path)
        teacher = _from_run(run)
        return TeacherWithItems(teacher, run.items, _language_digest(teacher), run.config.split)
    run = _open_finished(_run_of_seed(path, config.data_seed))
    return TeacherWithItems(_from_run(run), run.items, _recipe_digest(run), run.config.split)


def _least_work(config: TeachingConfig) -> Workload:
    """While the teacher's messages are not known yet."""
    return Workload(vocab_size=2, max_len=1, context_size=config.context_size, n_agents=1)


def _oracle(items: Items) -> Teacher:
    """It says one symbol for each attribute, in order, and each value has a symbol of its own."""
    if items.quantities():
        raise InputError(
            f"the oracle has a symbol for each value, but {items.quantities()[0]} is a quantity; put it into classes"
        )
    n_values = torch.tensor(items.widths).clamp(min=2)
    if len(n_values) > MAX_ORACLE_ATTRIBUTES:
        raise InputError(
            f"the oracle says a symbol for each attribute, at most {MAX_ORACLE_ATTRIBUTES}, not {len(n_values):,}"
        )
    first_symbols = n_values.cumsum(0) - n_values
    return Teacher(items.vectors, items.attribute_values() + first_symbols, int(n_values.sum()), eos=False)


def _run_of_seed(sweep: Path, seed: int) -> Path:
    runs = [read_config(path.parent) for path in sorted(sweep.glob(f"*/{RESULT}"))]
    found = [run.path.parent for run in runs if (run.game, run.settings.get("random_seed")) == (Config.GAME, seed)]
    if len(found) != 1:
        raise InputError(
            f"{sweep} is not a run's folder, and has {len(found)} finished runs of the reference game with the seed "
            f"{seed} (--data_seed); give --teacher one run's folder"
        )
    return found[0]


def _open_finished(folder: Path) -> Run:
    game = read_config(folder).game
    if game != Config.GAME:
        raise InputError(f"{folder} holds a run of the {game} game, but a teacher comes from the reference game")
    run = Reference().open(folder)
    if run.config.on_pixels:
        raise InputError(f"the agents in {folder} look at pixels, but a learner needs items that have features")
    if not run.result:
        raise InputError(f"{folder} is unfinished, so its language may still change; finish it with --resume")
    return run


def _from_run(run: Run) -> Teacher:
    """The first agent teaches. If it never practised listening to its own language, its partner listens for it."""
    speaker = run.agents[0]
    listener = speaker if run.config.self_play else run.agents[1]
    items = run.items.all
    items.notes[:] = [f"its first agent speaks, and its {'first' if listener is speaker else 'second'} listens"]
    return Teacher(items.vectors, name_items(speaker, items.vectors), speaker.vocab_size, speaker.eos, listener)


def _from_table(path: Path, config: TeachingConfig) -> TeacherWithItems:
    """An item that has several rows gets its commonest message."""
    language = read_language(path, columns=config.columns, encoding=config.encoding)
    speakers = list(language.messages)
    if len(speakers) > 1:
        raise InputError(
            f"{path} has the messages of {listed(speakers)}; choose one with --columns message={speakers[0]}"
        )
    if language.columns is None:
        raise InputError(f"{path} has messages, but no attributes of the items that they are about")
    raw = language.columns.encode()
    table = raw.standardised()  # this scale only tells which items are equal
    rows_by_item = _rows_by_item(table.vectors)
    said = language.messages[speakers[0]]
    counts = [Counter(tuple(said[row]) for row in rows) for rows in rows_by_item]

    notes = [*language.notes, f"{len(rows_by_item):,} distinct items"]
    n_varied = sum(len(count) > 1 for count in counts)
    if n_varied:
        notes.append(f"{n_varied:,} of them have several messages, of which the teacher says the commonest")
    items = in_parts(config, _least_work(config), _distinct_items(path, table, rows_by_item, notes))
    teacher = _saying(path, items.all.vectors, [counts[item].most_common(1)[0][0] for item in items.rows])

    first_rows = np.array([rows[0] for rows in rows_by_item])
    items = raw.rescale(replace(items, rows=first_rows[items.rows]), fit=config.standardise != "off")
    return TeacherWithItems(replace(teacher, items=items.all.vectors), items, _language_digest(teacher), config.split)


def _from_checkpoint(config: TeachingConfig) -> TeacherWithItems:
    """A table's items and messages, as they were read when the run began."""
    checkpoint = read_checkpoint(config.folder() / CHECKPOINT)
    items = Splits.from_stored(checkpoint)
    terms = checkpoint["terms"]
    teacher = Teacher(items.all.vectors, checkpoint["teacher"], terms["vocab_size"], terms["eos"])
    return TeacherWithItems(teacher, items, _language_digest(teacher), config.split)


def _rows_by_item(vectors: Tensor) -> list[list[int]]:
    rows = defaultdict(list)
    for row, vector in enumerate(vectors.numpy()):
        rows[vector.tobytes()].append(row)
    return list(rows.values())


def _distinct_items(path: Path, table: Items, rows_by_item: list[list[int]], notes: list[str]) -> Items:
    first_rows = [rows[0] for rows in rows_by_item]
    distinct = Items(table.vectors[first_rows], [], table.schema, notes=notes)
    names = [" ".join(table.describe(row)) for row in first_rows]
    if table.split is None:
        return replace(distinct, names=names)
    for name, rows in zip(names, rows_by_item, strict=True):
        parts = sorted({table.split[row] for row in rows})
        if len(parts) > 1:
            raise InputError(
                f"{path} has the item {name} in {listed(parts)}; mend that, or give --columns ignore= its split"
            )
    return replace(distinct, names=names, split=[table.split[row] for row in first_rows])


def _saying(path: Path, vectors: Tensor, messages: list[tuple[int, ...]]) -> Teacher:
    """If the messages differ in length, symbol 0 becomes their end."""
    if len(set(messages)) < 2:
        raise InputError(f"{path} has the same message for every item, so there is nothing to learn")
    eos = len(set(map(len, messages))) > 1
    symbols = [torch.tensor(message, dtype=torch.long) + eos for message in messages]
    padded = torch.nn.utils.rnn.pad_sequence(symbols, batch_first=True)
    return Teacher(vectors, padded, int(padded.max()) + 1, eos)


def _language_digest(teacher: Teacher) -> str:
    """The same for the same messages about the same items, in any order."""
    return unordered_digest(torch.cat([teacher.items, teacher.messages.float()], 1))


def _recipe_digest(run: Run) -> str:
    """The same for the runs of a sweep that differ only in their seeds."""
    flags = flags_of(run.config)
    recipe = {name: value for name, value in run.config.given().items() if flags[name].changes != "nothing"}
    recipe |= {"random_seed": None, "data_seed": None, "items": run.result.get("items_digest")}
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()
