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
from egg_icc.data.splits import PARTS, SHARE_OF_ALL, Splits, split_items, unordered_digest
from egg_icc.errors import InputError

KIND = "kind"
MAX_KINDS = 1000
_NAMES_IN_A_NOTE = 3


def unlabelled_pictures(folder: Path, side: int, quiet: bool) -> Items:
    """Each picture, squeezed into a square. Its attributes are its mean colour. An unreadable one is named on stderr."""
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
    parts = parts_by_folder(folder, items.names)
    kinds = _kinds(folder, items.names)
    if kinds is None:
        items.notes.append("no sub-folders for kinds, so agents see two views of one picture")
        splits = split_items(replace(items, split=parts), seed, context_size)
    else:
        values, codes = np.unique(kinds, return_inverse=True)
        attribute = Attribute(KIND, "category", tuple(values.tolist()))
        items.notes.append(f"sub-folders give the kinds: {attribute.summary}")
        parts = _parts_of_each_kind(parts or ["train"] * len(items), codes, seed)
        _check_kinds(folder, kinds, parts)
        vectors = as_vectors([Encoded(attribute, codes)])
        splits = split_items(replace(items, vectors=vectors, schema=(attribute,), split=parts), seed)
    return replace(splits, source=unordered_digest(items.inputs))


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


def _parts_of_each_kind(given: list[str], kinds: np.ndarray, seed: int) -> list[str]:
    """A part that is missing takes the same share of each kind's training pictures, and at least two."""
    parts = np.array(given, dtype="U5")
    missing = {part: share for part, share in SHARE_OF_ALL.items() if part not in parts}
    rng = np.random.default_rng(seed)
    for kind in np.unique(kinds):
        left = rng.permutation(np.flatnonzero((kinds == kind) & (parts == "train")))
        sizes = {part: max(round(len(left) * share), 2) for part, share in missing.items()}
        for part, size in sizes.items():
            parts[left[:size]], left = part, left[size:]
    return parts.tolist()


def _check_kinds(folder: Path, kinds: Sequence[str], parts: Sequence[str]) -> None:
    for part in PARTS:
        found, counts = np.unique(np.array(kinds)[np.array(parts) == part], return_counts=True)
        if not len(found) or counts.min() < 2:
            which = f"only one picture of {found[counts.argmin()]}" if len(found) else "no pictures"
            raise InputError(
                f"{folder} leaves {which} for the {part} split. The agents need two different pictures of a kind "
                "in each part, so give each kind six or more"
            )
