"""A folder of pictures as items that keep their pixels."""

import posixpath
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from egg_icc.data.attribute import Attribute, Encoded, as_vectors
from egg_icc.data.items import Items
from egg_icc.data.readers.picture_files import MAX_PICTURES, open_picture, parts_by_folder, pictures_under
from egg_icc.data.readers.roles import SPLITS
from egg_icc.data.readers.text import listed
from egg_icc.data.rounds import DistinctItems
from egg_icc.data.splits import PARTS, SHARE_OF_ALL, Splits, unordered_digest
from egg_icc.errors import InputError

KIND = "kind"
MAX_KINDS = 1000
_LEAST_OF_A_KIND = 2  # one for the speaker, and one for the listener
_NAMES_IN_A_NOTE = 3


def unlabelled_pictures(folder: Path, side: int, quiet: bool) -> Items:
    """Each picture as a square, with its mean colour for attributes. An unreadable one is named on stderr."""
    paths = pictures_under(folder, MAX_PICTURES)
    pixels = np.empty((len(paths), 3, side, side), np.uint8)
    names: list[str] = []
    for name, path in tqdm(paths.items(), "reading", unit="picture", disable=quiet, leave=False):
        try:
            pixels[len(names)] = np.asarray(open_picture(path, side).resize((side, side))).transpose(2, 0, 1)
        except Exception as error:  # Pillow's decoders raise many kinds
            tqdm.write(f"skipped {path}: it cannot be read as a picture ({error})", file=sys.stderr)
        else:
            names.append(name)
    if not names:
        raise InputError(f"none of the {len(paths)} pictures in {folder} can be read")
    pixels = pixels[: len(names)]
    schema = tuple(Attribute(f"mean {colour}", "number", divisor=255) for colour in ("red", "green", "blue"))
    vectors = as_vectors([*map(Encoded, schema, pixels.mean((2, 3)).round().T)])
    notes = [f"{len(names):,} of {len(paths):,} pictures, at {side} by {side} pixels"]
    return Items(vectors, names, schema, notes=notes, pictures=torch.from_numpy(pixels))


def split_folder(folder: Path, side: int, seed: int, context_size: int, quiet: bool) -> Splits:
    """If sub-folders sort the pictures into kinds, an item's one attribute is its `kind`."""
    items = _without_repeats(unlabelled_pictures(folder, side, quiet))
    given = parts_by_folder(folder, items.names) or ["train"] * len(items)
    kinds = _kinds(folder, items.names)
    rng = np.random.default_rng(seed)
    if kinds is None:
        _check_enough(folder, given, np.full(len(items), "pictures"), context_size)
        parts = _with_missing_parts(given, np.zeros(len(items)), context_size, rng)
        items.notes.append("no sub-folders for kinds, so agents see two views of one picture")
    else:
        values, codes = np.unique(kinds, return_inverse=True)
        _check_enough(folder, given, np.char.add("pictures of ", kinds), _LEAST_OF_A_KIND)
        parts = _with_missing_parts(given, codes, _LEAST_OF_A_KIND, rng)
        _check_kinds(folder, np.array(kinds), parts)
        attribute = Attribute(KIND, "category", tuple(values.tolist()))
        items = replace(items, vectors=as_vectors([Encoded(attribute, codes)]), schema=(attribute,))
        items.notes.append(f"sub-folders give the kinds: {attribute.summary}")
        if unseen := np.setdiff1d(values, values[codes[parts == "train"]]).tolist():
            items.notes.append(f"kinds without training pictures: {listed(unseen, _NAMES_IN_A_NOTE)}")
    # Shuffled, so that the first items of a part are a fair sample of it.
    train, val, test = (rng.permutation(np.flatnonzero(parts == part)) for part in PARTS)
    order = np.concatenate([train, val, test])
    return Splits(items.take(order), (len(train), len(val), len(test)), order, unordered_digest(items.inputs))


def first_of_each_kind(items: Items) -> np.ndarray:
    """The rows of as many pictures of each kind as a round needs. Empty if there are no kinds."""
    if KIND not in items.attributes:
        return np.arange(0)
    kinds = items.vectors.argmax(1).numpy()
    return np.concatenate([np.flatnonzero(kinds == kind)[:_LEAST_OF_A_KIND] for kind in np.unique(kinds)])


def _without_repeats(items: Items) -> Items:
    """A copy could be its own distractor, or bring a test picture into training."""
    kept = DistinctItems(items.inputs).rows
    if len(kept) == len(items):
        return items
    repeats = [items.names[row] for row in np.setdiff1d(np.arange(len(items)), kept)]
    note = f"left out, as each repeats another picture: {listed(repeats, _NAMES_IN_A_NOTE)}"
    return replace(items.take(kept), notes=[*items.notes, note])


def _kinds(folder: Path, names: Sequence[str]) -> list[str] | None:
    """Each picture's first folder, apart from its part of the split and any folder that holds all the pictures."""
    folders = []
    for name in names:
        *parents, _ = name.split("/")
        parents = parents[1:] if parents and parents[0].casefold() in SPLITS else parents
        if any(parent.casefold() in SPLITS for parent in parents):
            raise InputError(f"{folder} has {name}, but a split must come first, as in train/cat/1.png; move it")
        folders.append("/".join(parents))
    common = posixpath.commonpath(folders)
    kinds = [one.removeprefix(common).strip("/").partition("/")[0] for one in folders]
    if not any(kinds):
        return None
    if "" in kinds:
        loose = names[kinds.index("")]
        raise InputError(f"{folder} has sub-folders for kinds, but {loose} is in none; move it into one, or remove it")
    if len({*kinds}) > MAX_KINDS:
        raise InputError(f"{folder} has {len({*kinds}):,} sub-folders for kinds, and the limit is {MAX_KINDS:,}")
    return kinds


def _check_enough(folder: Path, given: list[str], labels: np.ndarray, least: int) -> None:
    """The training pictures of each label must also fill the parts that the folder lacks."""
    lacking = [part for part in SHARE_OF_ALL if part not in given]
    needed = least * (1 + len(lacking))
    found, counts = np.unique(labels[np.array(given) == "train"], return_counts=True)
    if len(found) and counts.min() < needed:
        raise InputError(
            f"{folder} has {counts.min()} {found[counts.argmin()]} to train on, and needs {needed}: "
            f"{least} for each of {', '.join(['train', *lacking])}. Add more"
        )


def _with_missing_parts(given: list[str], kinds: np.ndarray, least: int, rng: np.random.Generator) -> np.ndarray:
    """A part that is missing takes the same share of each kind's training pictures, and at least `least`."""
    parts = np.array(given, dtype="U5")
    missing = {part: share for part, share in SHARE_OF_ALL.items() if part not in parts}
    for kind in np.unique(kinds):
        left = rng.permutation(np.flatnonzero((kinds == kind) & (parts == "train")))
        sizes = {part: max(round(len(left) * share), least) for part, share in missing.items()}
        for part, size in sizes.items():
            parts[left[:size]] = part
            left = left[size:]
    return parts


def _check_kinds(folder: Path, kinds: np.ndarray, parts: np.ndarray) -> None:
    for part in PARTS:
        found, counts = np.unique(kinds[parts == part], return_counts=True)
        if not len(found) or counts.min() < _LEAST_OF_A_KIND:
            which = f"only one picture of {found[counts.argmin()]}" if len(found) else "no pictures"
            raise InputError(
                f"{folder} leaves {which} for the {part} split. The agents need two different pictures of a kind "
                "in each part that has it"
            )
