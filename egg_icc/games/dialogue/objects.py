"""The objects of Task and Talk: generated, from the original's JSON file, or from a table."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from egg_icc.data import Attribute, Items, shapes
from egg_icc.data.readers.items import read_raw_items
from egg_icc.data.readers.text import MAX_TEXT_BYTES, as_text, folded, listed
from egg_icc.data.rounds import DistinctItems
from egg_icc.data.splits import Splits
from egg_icc.errors import InputError
from egg_icc.games.dialogue.config import DialogueConfig
from egg_icc.store.files import read_bytes

MOST_OBJECTS = 100_000
MOST_ATTRIBUTES = 16
MOST_VALUES = 1000


def load_objects(config: DialogueConfig) -> Splits:
    """Seen objects, and unseen ones for the test. None is set aside for validation."""
    if config.dataset == "shapes":
        n_objects = config.n_values**config.n_attributes
        _check_sizes("these settings", n_objects, [config.n_values] * config.n_attributes)
        found = shapes(n_objects, config.n_attributes, config.n_values, config.data_seed)
    else:
        found = _original(config) or _table(config)
    parts = np.array(found.split or ["train"] * len(found), dtype="U5")
    if "test" in parts and "test_share" in config.given():
        raise InputError(f"--test_share has no effect, as {config.dataset} has its own test objects; leave it out")
    if "test" not in parts:  # equal objects go together
        twins = DistinctItems(found.vectors).first_twin
        kinds = np.random.default_rng(config.data_seed).permutation(np.unique(twins[parts == "train"]))
        parts[np.isin(twins, kinds[int(len(kinds) * (1 - config.test_share)) :])] = "test"
    n_left_out = int((parts == "val").sum())
    if n_left_out:
        found.notes.append(f"its {n_left_out:,} validation objects are left out")
    rows = np.concatenate([np.flatnonzero(parts == part) for part in ("train", "test")])
    n_seen = int((parts == "train").sum())
    if not 0 < n_seen < len(rows):
        raise InputError(f"of {len(found):,} objects, {n_seen:,} are seen; some must be seen and some unseen")
    kept = replace(found, vectors=found.vectors[rows], names=[found.names[row] for row in rows], frequencies=None)
    return Splits(replace(kept, split=None), (n_seen, 0, len(rows) - n_seen))


def _check_sizes(source: str, n_objects: int, widths: list[int]) -> None:
    if not 2 <= len(widths) <= MOST_ATTRIBUTES:
        raise InputError(f"a task names two of 2 to {MOST_ATTRIBUTES} attributes, but {source} has {len(widths)}")
    for what, count, most in ("objects", n_objects, MOST_OBJECTS), ("values", sum(widths), MOST_VALUES):
        if count > most:
            raise InputError(f"there are {count:,} {what} in {source}, and the limit is {most:,}")


def _table(config: DialogueConfig) -> Items:
    if Path(config.dataset).expanduser().is_dir():
        raise InputError(f"{config.dataset} is a folder; the dialogue game takes a file of objects")
    items = read_raw_items(config.dataset, columns=config.columns, encoding=config.encoding).items
    others = [name for name, width in items.attributes.items() if width == 1]
    if others:
        raise InputError(
            f"a task names categories, but {listed(others)} in {config.dataset} is a number or yes and no; "
            f"give --columns category={others[0]} or ignore={others[0]}"
        )
    _check_sizes(config.dataset, len(items), [*items.attributes.values()])
    return items


def _original(config: DialogueConfig) -> Items | None:
    """A file that has `props` is the original's. Its tasks are always all the ordered pairs, so we do not read them."""
    path = Path(config.dataset).expanduser()
    if path.suffix.lower() != ".json":
        return None
    text = as_text(path, read_bytes(path, MAX_TEXT_BYTES), config.encoding)
    if '"props"' not in text:
        return None
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from error
    if config.columns:
        raise InputError(f"--columns is for a table, and {path} has the original's form")
    names = _words(path, _part(path, content, "attributes"), "attributes")
    values = {name: _words(path, _part(path, content, "props", name), f"props of {name}") for name in names}
    objects = {part: _part(path, content, "split", part) for part in ("train", "test")}
    _check_sizes(str(path), sum(map(len, objects.values())), [*map(len, values.values())])
    pairs = [(name, value) for name, some in values.items() for value in some]
    rows: list[list[int]] = []
    places = {(name, _plain(value)): place for place, (name, value) in enumerate(pairs)}
    for part, some in objects.items():
        for number, one in enumerate(some, 1):
            held = [*zip(names, map(_plain, one), strict=False)] if isinstance(one, list) else []
            if not held or len(one) != len(names) or not {*held} <= {*places}:
                raise InputError(
                    f"{path}: {part} object {number}, {one!r:.80}, needs a value in props for each of {listed(names)}"
                )
            rows.append([places[feature] for feature in held])
    return Items(
        torch.zeros(len(rows), len(places)).scatter_(1, torch.tensor(rows), 1.0),
        [" ".join(map(str, one)) for some in objects.values() for one in some],
        tuple(Attribute(name, "category", tuple(map(str, some))) for name, some in values.items()),
        [part for part, some in objects.items() for _ in some],
    )


def _part(path: Path, content: Any, *keys: str) -> list[Any]:
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    if not isinstance(content, list) or not content:
        raise InputError(f"{path} lacks a list under {' and '.join(keys)}, which the original's files have")
    return content


def _plain(value: Any) -> str:
    return folded(str(value).strip())


def _words(path: Path, given: list[Any], what: str) -> list[str]:
    if len({*map(_plain, given)}) < max(len(given), 2):
        raise InputError(f"{path}: the {what} must be two or more, and all different")
    return [*map(str, given)]
