"""Items as bare numbers: NumPy's `.npy` and `.npz`, and the attribute lists of EGG's basic games."""

import io
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from egg_icc.data.columns import listed
from egg_icc.errors import InputError
from egg_icc.storage import read_bytes

MAX_ARRAY_BYTES = 1024 * 2**20

_VECTOR_KEYS = ("vectors", "features", "x", "data")
_SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "test": "test"}
_NUMBER = r"[-+]?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_LIST = re.compile(rf"{_NUMBER}(?:\s+(?:\.\s+)?{_NUMBER})*")


@dataclass(frozen=True, eq=False)
class Matrix:
    """One row of numbers for each item, with the `name` and `split` columns if the file has them."""

    values: np.ndarray
    labels: dict[str, list[str]] = field(default_factory=dict)
    lines: list[int] | None = None
    notes: list[str] = field(default_factory=list)


def read_array(path: str) -> Matrix:
    """Read a `.npy` or `.npz` file. Nothing in it is unpickled."""
    arrays = _load(path)
    parts = [key for key in _SPLIT_KEYS if key in arrays]
    if "train" in parts:
        blocks = [_rows(path, arrays[key], rounds=f"{key}_labels" in arrays) for key in parts]
        if len({block.shape[1] for block in blocks}) > 1:
            raise InputError(f"{path}: the arrays {listed(parts)} differ in their number of features")
        split = [_SPLIT_KEYS[key] for key, block in zip(parts, blocks, strict=True) for _ in block]
        return Matrix(np.concatenate(blocks), {"split": split}, notes=_unused(arrays, parts))

    keys = {"name": "names" if "names" in arrays else "name", "split": "split"}
    numeric = [key for key, array in arrays.items() if key not in keys.values() and array.dtype.kind in "biuf"]
    chosen = [key for key in _VECTOR_KEYS if key in numeric][:1] or numeric
    if len(chosen) != 1:
        found = listed([f"{key} ({array.dtype})" for key, array in arrays.items()]) or "nothing"
        raise InputError(f"{path} must hold one array of numbers, or one called `vectors`; it holds {found}")
    values = _rows(path, arrays[chosen[0]])
    labels = {label: _texts(path, key, arrays[key], len(values)) for label, key in keys.items() if key in arrays}
    return Matrix(values, labels, notes=_unused(arrays, [*chosen, *keys.values()]))


def _load(path: str) -> dict[str, np.ndarray]:
    content = io.BytesIO(read_bytes(path, MAX_ARRAY_BYTES))
    try:
        loaded: Any = np.load(content, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"vectors": loaded}
        if sum(member.file_size for member in loaded.zip.infolist()) > MAX_ARRAY_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MAX_ARRAY_BYTES // 2**20} MB")
        return {key.casefold(): np.asarray(loaded[key]) for key in loaded.files}
    except InputError:
        raise
    except Exception as error:  # NumPy, zipfile and zlib raise many kinds, depending on where the damage is
        if "Object arrays" in str(error):
            raise InputError(f"{path} holds Python objects, which are never loaded; save numbers and str") from error
        raise InputError(f"{path} is cut short, damaged, or not a NumPy file") from error


def _rows(path: str, array: np.ndarray, rounds: bool = False) -> np.ndarray:
    """`[n, F]`. EGG's objects_game stores `rounds` of several objects, and the items are the distinct objects."""
    if array.dtype.kind not in "biuf" or array.ndim == 0 or array.size == 0:
        raise InputError(f"{path} needs a row of numbers for each item, not {array.dtype} of shape {list(array.shape)}")
    if rounds and array.ndim == 3:
        return np.unique(array.reshape(-1, array.shape[2]), axis=0)
    return array.reshape(len(array), -1)


def _texts(path: str, key: str, array: np.ndarray, n_items: int) -> list[str]:
    if array.shape != (n_items,):
        raise InputError(f"{path}: `{key}` has the shape {list(array.shape)}, but there are {n_items} items")
    return [(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)).strip() for cell in array]


def _unused(arrays: dict[str, np.ndarray], used: list[str]) -> list[str]:
    unused = [key for key in arrays if key not in used]
    return [f"{listed(unused)}: left out"] if unused else []


def parse_lists(text: str, path: str) -> Matrix | None:
    """Read lines such as `2 1 0`, or rounds such as `2 1 0 . 1 1 2 . 0`. None if the text is not of that kind."""
    stripped = (line.partition("#")[0].strip() for line in text.split("\n"))
    lines = [(number, line) for number, line in enumerate(stripped, 1) if line]
    if not lines or sum(bool(_LIST.fullmatch(line)) for _, line in lines[:20]) <= len(lines[:20]) / 2:
        return None
    if not _LIST.fullmatch(lines[0][1]):
        if "\t" in "".join(line for _, line in lines[:20]) or len(lines[-1][1].split()) == 1:
            return None  # a table's header
        advice = "start a title with #, or separate a header and its columns with commas"
        raise InputError(f"{path}, line {lines[0][0]}: an attribute list holds only numbers; {advice}")

    rounds = "." in lines[0][1].split()
    rows: list[tuple[int, tuple[str, ...]]] = []
    for number, line in lines:
        if not _LIST.fullmatch(line) or ("." in line.split()) != rounds:
            raise InputError(f"{path}, line {number}: {line[:60]!r} is not a list of numbers like the first line")
        for item in re.split(r"\s\.\s", line)[:-1] if rounds else [line]:
            rows.append((number, tuple(item.split())))
            if len(rows[-1][1]) != len(rows[0][1]):
                counts = f"{len(rows[-1][1])} values, but the first item has {len(rows[0][1])}"
                raise InputError(f"{path}, line {number}: {counts}")
    if rounds:
        rows = [(number, item) for item, number in {item: number for number, item in rows}.items()]
    values = np.array([item for _, item in rows], dtype=np.float64)
    if (np.abs(values) < 2**53).all() and (values == values.round()).all():
        values = values.astype(np.int64)
    notes = [f"{len(lines):,} rounds, which hold {len(rows):,} distinct items"] if rounds else []
    return Matrix(values, lines=[number for number, _ in rows], notes=notes)
