"""What `--teacher` may name, with the items that it speaks of."""

import dataclasses
import hashlib
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from egg_icc.data.items import Items
from egg_icc.data.readers.messages import read_language
from egg_icc.data.readers.text import listed
from egg_icc.data.splits import Splits, unordered_digest
from egg_icc.errors import InputError
from egg_icc.flags import result_settings
from egg_icc.games.reference import Config, Reference
from egg_icc.games.teaching.config import ORACLE, TeachingConfig
from egg_icc.games.teaching.game import Teacher
from egg_icc.play.evaluation import name_items
from egg_icc.runs.config import CHECKPOINT, CONFIG, MESSAGES, RESULT
from egg_icc.runs.folders import read_config
from egg_icc.runs.items import in_parts, load_items
from egg_icc.runs.memory import Workload
from egg_icc.store import migrations

MAX_ORACLE_ATTRIBUTES = 100


class TeacherWithItems(NamedTuple):
    teacher: Teacher
    items: Splits
    digest: str
    """Equal for runs whose teachers differ only by --data_seed."""
    split: str | None = None
    """The `--split` of a run that teaches."""


def find_teacher(config: TeachingConfig) -> TeacherWithItems:
    path = Path(config.teacher).expanduser()
    if config.teacher == ORACLE:
        found = _oracle(load_items(config, _least_work(config)))
        return found._replace(digest="") if config.dataset == "shapes" else found  # each seed draws its own items
    if path.name in (CHECKPOINT, MESSAGES) and path.with_name(CONFIG).is_file():
        path = path.parent
    if not path.exists():
        raise InputError(f"--teacher must be {ORACLE}, a run's folder or a table, and there is no {path}")
    if not path.is_dir():
        return _table(path, config)
    if config.columns or config.split != "random":
        raise InputError("a run that teaches brings its own items and their split; leave out --columns and --split")
    if (path / CONFIG).is_file():
        found = _run(path)
        found.items.all.notes.append("the split is that run's, whatever --data_seed is")
        return found._replace(digest=_language_digest(found.teacher))
    return _run(_run_of_seed(path, config.data_seed))


def _least_work(config: TeachingConfig) -> Workload:
    """While the teacher's messages are not known yet."""
    return Workload(vocab_size=2, max_len=1, context_size=config.context_size, n_agents=1)


def _oracle(items: Splits) -> TeacherWithItems:
    """It says one symbol for each attribute, in order, and each value has a symbol of its own."""
    if quantities := items.all.quantities():
        raise InputError(
            f"the oracle has a symbol for each value, but {quantities[0]} is a quantity; put it into classes"
        )
    sizes = torch.tensor([*items.all.attributes.values()]).clamp(min=2)
    if len(sizes) > MAX_ORACLE_ATTRIBUTES:
        raise InputError(
            f"the oracle says a symbol for each attribute, at most {MAX_ORACLE_ATTRIBUTES}, not {len(sizes):,}"
        )
    messages = items.all.attribute_values() + sizes.cumsum(0) - sizes
    return TeacherWithItems(
        Teacher(items.all.vectors, messages, int(sizes.sum()), eos=False), items, items.unordered_digest()
    )


def _run_of_seed(sweep: Path, seed: int) -> Path:
    runs = [read_config(path.parent) for path in sorted(sweep.glob(f"*/{RESULT}"))]
    found = [run.path.parent for run in runs if (run.game, run.settings.get("random_seed")) == (Config.GAME, seed)]
    if len(found) != 1:
        raise InputError(
            f"{sweep} is not a run's folder, and has {len(found)} finished runs of the reference game with the seed "
            f"{seed} (--data_seed); give --teacher one run's folder"
        )
    return found[0]


def _run(folder: Path) -> TeacherWithItems:
    """The first agent teaches. If it never practised listening to its own language, its partner listens for it."""
    if (game := read_config(folder).game) != Config.GAME:
        raise InputError(f"{folder} holds a run of the {game} game, but a teacher comes from the reference game")
    run = Reference().open(folder)
    if not run.result:
        raise InputError(f"{folder} is unfinished, so its language may still change; finish it with --resume")
    speaker, vectors = run.agents[0], run.items.all.vectors
    listener = speaker if run.config.self_play else run.agents[1]
    run.items.all.notes[:] = [f"its first agent speaks, and its {'first' if listener is speaker else 'second'} listens"]
    teacher = Teacher(vectors, name_items(speaker, vectors), speaker.vocab_size, speaker.eos, listener)
    recipe = migrations.as_first_listed(Config.GAME, result_settings(run.config), Config.first_defaults())
    recipe |= {"random_seed": None, "data_seed": None, "items": run.result.get("items_digest")}
    return TeacherWithItems(teacher, run.items, hashlib.sha256(repr(recipe).encode()).hexdigest(), run.config.split)


def _table(path: Path, config: TeachingConfig) -> TeacherWithItems:
    """An item that has several rows gets its commonest message."""
    language = read_language(path, columns=config.columns, encoding=config.encoding)
    if len(language.messages) > 1:
        speakers = [*language.messages]
        raise InputError(
            f"{path} has the messages of {listed(speakers)}; choose one with --columns message={speakers[0]}"
        )
    if language.columns is None:
        raise InputError(f"{path} has messages, but no attributes of the items that they are about")
    raw = language.columns.encode()
    (said,), every = language.messages.values(), raw.standardised()
    vectors, features, rows = every.vectors, every.features, defaultdict(list)
    for row, vector in enumerate(vectors.numpy()):
        rows[vector.tobytes()].append(row)
    first = [some[0] for some in rows.values()]
    counts = {key: Counter(tuple(said[row]) for row in some) for key, some in rows.items()}
    notes = [*language.notes, f"{len(first):,} distinct items"]
    if varied := sum(len(count) > 1 for count in counts.values()):
        notes.append(f"{varied:,} of them have several messages, of which the teacher says the commonest")
    names = [" ".join(features[place] for place in vectors[row].nonzero()[:, 0].tolist()) for row in first]
    split = every.split and [every.split[row] for row in first]
    for name, some in zip(names, rows.values(), strict=True):
        if every.split and len(parts := sorted({every.split[row] for row in some})) > 1:
            raise InputError(
                f"{path} has the item {name} in {listed(parts)}; mend that, or give --columns ignore= its split"
            )
    items = in_parts(config, _least_work(config), Items(vectors[first], names, every.schema, split, notes))

    messages = [counts[vector.tobytes()].most_common(1)[0][0] for vector in items.all.vectors.numpy()]
    if len(set(messages)) < 2:
        raise InputError(f"{path} has the same message for every item, so there is nothing to learn")
    eos = len(set(map(len, messages))) > 1
    symbols = [torch.tensor(message, dtype=torch.long) + eos for message in messages]
    padded = torch.nn.utils.rnn.pad_sequence(symbols, batch_first=True)
    source = _language_digest(Teacher(items.all.vectors, padded, int(padded.max()) + 1, eos))
    if raw.numbers and not migrations.was_scaled_by_all_items(config.folder()):
        items = raw.rescale(dataclasses.replace(items, rows=np.array(first)[items.rows]))
    return TeacherWithItems(Teacher(items.all.vectors, padded, int(padded.max()) + 1, eos), items, source)


def _language_digest(teacher: Teacher) -> str:
    """The same for the same messages about the same items, in any order."""
    return unordered_digest(torch.cat([teacher.items, teacher.messages.float()], 1))
