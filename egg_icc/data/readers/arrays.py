"""Arrays, and NumPy's `.npy` and `.npz` files."""

import io
from dataclasses import replace
from typing import Any

import numpy as np

from egg_icc.data.readers.roles import SPLITS
from egg_icc.data.readers.tables import Table
from egg_icc.data.readers.text import listed
from egg_icc.data.readers.typed import table_of_columns, typed_column
from egg_icc.errors import InputError
from egg_icc.store.files import read_bytes

MAX_ARRAY_BYTES = 1024 * 2**20

_VECTOR_KEYS = ("vectors", "features", "x", "data")
_LABEL_KEYS = {"name": "name", "names": "name", "split": "split", "splits": "split"}


def array_table(path: str, array: np.ndarray, **labels: list[Any]) -> Table:
    """A row for each item, whose further dimensions are flattened. `labels` may give its `name` and its `split`."""
    rows = _rows(path, array)
    columns = [replace(typed_column(role, values), role=role) for role, values in labels.items()]
    if rows.dtype.kind not in "biuf":
        return table_of_columns(path, columns + [typed_column(f"a{n}", one.tolist()) for n, one in enumerate(rows.T)])
    return Table(path, columns, range(1, len(rows) + 1), "row", array=rows)


def read_arrays(path: str) -> Table:
    """Nothing in the file is unpickled."""
    arrays, notes = _load(path), []
    labels = {label: arrays.pop(key).tolist() for key, label in _LABEL_KEYS.items() if key in arrays}
    parts = {key: arrays.pop(key) for key in SPLITS if key in arrays}
    numeric = [key for key, array in arrays.items() if array.dtype.kind in "biuf"]
    named = [key for key in _VECTOR_KEYS if key in numeric][:1]
    if not named and any(SPLITS[key] == "train" and part.ndim > 1 for key, part in parts.items()):
        if "n_distractors" in arrays and all(part.ndim == 3 and part.size for part in parts.values()):
            parts = {key: np.unique(part.reshape(-1, part.shape[2]), axis=0) for key, part in parts.items()}
            notes.append("rounds of EGG's objects_game, whose distinct objects are the items")
        blocks = [_rows(path, part) for part in parts.values()]
        if len({block.shape[1] for block in blocks}) > 1:
            raise InputError(f"{path}: the arrays {listed([*parts])} differ in their number of features")
        values, labels = np.concatenate(blocks), {"split": [SPLITS[key] for key, part in parts.items() for _ in part]}
    elif len(keys := named or numeric) == 1:
        values = _rows(path, arrays.pop(keys[0]))
        if parts and "split" not in labels:
            labels["split"] = _split_by_rows(path, parts, len(values))
    else:
        found = listed([f"{key} ({array.dtype})" for key, array in (arrays | parts).items()]) or "nothing"
        raise InputError(f"{path} must hold one array of numbers, or one called `vectors`; it holds {found}")
    for label, cells in labels.items():
        if np.shape(cells) != (len(values),):
            raise InputError(f"{path}: `{label}` has the shape {[*np.shape(cells)]}, but there are {len(values)} items")
    unused = [f"{', '.join(arrays)}: left out"] if arrays else []
    return replace(array_table(path, values, **labels), notes=unused + notes)


def _split_by_rows(path: str, parts: dict[str, np.ndarray], n_items: int) -> list[str]:
    """Each part lists its rows, or marks them with true."""
    try:
        placed = sorted((row, key) for key, part in parts.items() for row in np.arange(n_items)[part].ravel().tolist())
    except IndexError:
        placed = []
    if [row for row, _ in placed] != [*range(n_items)]:
        raise InputError(f"{path}: {listed([*parts])} must together list each of the rows 0 to {n_items - 1} once")
    return [key for _, key in placed]


def _load(path: str) -> dict[str, np.ndarray]:
    content = io.BytesIO(read_bytes(path, MAX_ARRAY_BYTES))
    try:
        loaded: Any = np.load(content, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"vectors": loaded}
        if sum(member.file_size for member in loaded.zip.infolist()) <= MAX_ARRAY_BYTES:
            return {key.casefold(): np.asarray(loaded[key]) for key in loaded.files}
    except Exception as error:  # NumPy, zipfile and zlib raise many kinds, depending on where the damage is
        if "Object arrays" in str(error):
            raise InputError(f"{path} holds Python objects, which are never loaded; save numbers and str") from error
        raise InputError(f"{path} is cut short, damaged, or not a NumPy file") from error
    raise InputError(f"{path} unpacks to more than the limit of {MAX_ARRAY_BYTES // 2**20} MB")


def _rows(path: str, array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biufOSU" or array.ndim == 0 or array.size == 0:
        raise InputError(f"{path} needs a row of numbers for each item, not {array.dtype} of shape {[*array.shape]}")
    return array.reshape(len(array), -1)
