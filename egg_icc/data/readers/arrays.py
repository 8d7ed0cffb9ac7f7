"""Items in NumPy's `.npy` and `.npz` files."""

import io
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from egg_icc.data.readers.columns import listed
from egg_icc.data.readers.parts import SPLITS
from egg_icc.errors import InputError
from egg_icc.store.files import read_bytes

MAX_ARRAY_BYTES = 1024 * 2**20

_VECTOR_KEYS = ("vectors", "features", "x", "data")
_LABEL_KEYS = {"name": "name", "names": "name", "split": "split", "splits": "split"}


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
    parts = [key for key in SPLITS if key in arrays]
    numeric = [key for key, array in arrays.items() if key not in _LABEL_KEYS and array.dtype.kind in "biuf"]
    named = [key for key in _VECTOR_KEYS if key in numeric][:1]
    if not named and any(SPLITS[key] == "train" for key in parts) and arrays[parts[0]].ndim > 1:
        return _joined_parts(path, arrays, parts)
    chosen = named or [key for key in numeric if key not in parts]
    if len(chosen) != 1:
        found = listed([f"{key} ({array.dtype})" for key, array in arrays.items()]) or "nothing"
        raise InputError(f"{path} must hold one array of numbers, or one called `vectors`; it holds {found}")
    values = _rows(path, arrays[chosen[0]])
    labels = {label: _texts(path, key, arrays[key], len(values)) for key, label in _LABEL_KEYS.items() if key in arrays}
    if parts and "split" not in labels:
        labels["split"] = _split_by_index(path, {key: arrays[key] for key in parts}, len(values))
        chosen += parts
    return Matrix(values, labels, notes=_unused(arrays, [*chosen, *_LABEL_KEYS]))


def _joined_parts(path: str, arrays: dict[str, np.ndarray], parts: list[str]) -> Matrix:
    blocks, notes = [arrays[key] for key in parts], _unused(arrays, parts)
    if "n_distractors" in arrays and all(block.ndim == 3 and block.size for block in blocks):
        blocks = [np.unique(block.reshape(-1, block.shape[2]), axis=0) for block in blocks]
        notes.append("rounds of EGG's objects_game, whose distinct objects are the items")
    blocks = [_rows(path, block) for block in blocks]
    if len({block.shape[1] for block in blocks}) > 1:
        raise InputError(f"{path}: the arrays {listed(parts)} differ in their number of features")
    split = [SPLITS[key] for key, block in zip(parts, blocks, strict=True) for _ in block]
    return Matrix(np.concatenate(blocks), {"split": split}, notes=notes)


def _split_by_index(path: str, parts: dict[str, np.ndarray], n_items: int) -> list[str]:
    """Each part lists its rows, or marks them with true."""
    try:
        rows = {key: np.arange(n_items)[part].ravel().tolist() for key, part in parts.items()}
    except IndexError:
        rows = {}
    placed = sorted((row, key) for key, some in rows.items() for row in some)
    if [row for row, _ in placed] != [*range(n_items)]:
        raise InputError(f"{path}: {listed([*parts])} must together list each of the rows 0 to {n_items - 1} once")
    return [key for _, key in placed]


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


def _rows(path: str, array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biuf" or array.ndim == 0 or array.size == 0:
        raise InputError(f"{path} needs a row of numbers for each item, not {array.dtype} of shape {list(array.shape)}")
    return array.reshape(len(array), -1)


def _texts(path: str, key: str, array: np.ndarray, n_items: int) -> list[str]:
    if array.shape != (n_items,):
        raise InputError(f"{path}: `{key}` has the shape {list(array.shape)}, but there are {n_items} items")
    return [(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)).strip() for cell in array]


def _unused(arrays: dict[str, np.ndarray], used: list[str]) -> list[str]:
    unused = [key for key in arrays if key not in used]
    return [f"{listed(unused)}: left out"] if unused else []
