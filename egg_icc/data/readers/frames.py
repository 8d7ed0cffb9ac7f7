"""A DataFrame or an array as a file, so that a setting can name it and another process can read it."""

import hashlib
import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch

from egg_icc.data.readers.arrays import array_table
from egg_icc.data.readers.tables import Column, Table
from egg_icc.data.readers.typed import read_frame, table_of_columns
from egg_icc.errors import InputError
from egg_icc.store.cache import frames_folder
from egg_icc.store.files import FORMAT, read_json, to_json, write_bytes

FRAME = ".frame"


def table_in_memory(source: Any) -> Table:
    if hasattr(source, "iloc") and source.ndim == 2:
        return read_frame("the DataFrame", source)
    if isinstance(source, np.ndarray | torch.Tensor):
        return array_table("the array", np.array(source.numpy(force=True) if torch.is_tensor(source) else source))
    raise InputError(f"give a path, a DataFrame or an array, not a {type(source).__name__}")


def store_frame(source: Any, name: str | None = None) -> Path:
    """Write it into the cache, under the digest of its content. The file reads exactly as the source would."""
    kind = "dataframe" if hasattr(source, "iloc") else "array"
    table = table_in_memory(source)
    if table.array is None:
        columns = [{"name": one.heading, "type": one.type, "cells": one.cells} for one in table.columns]
        content, suffix = to_json({"format": FORMAT, "columns": columns}).encode(), FRAME
    else:
        np.save(buffer := io.BytesIO(), np.ascontiguousarray(table.array).reshape(source.shape))
        content, suffix = buffer.getvalue(), ".npy"
    digest = hashlib.sha256(content).hexdigest()[:16]
    stem = f"{kind}-{digest[:8]}" if name is None else re.sub(r"[^\w -]", "_", name)[:60] or kind
    path = frames_folder() / digest / f"{stem}{suffix}"
    if not path.is_file() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, content)
    return path


def read_stored_frame(path: str) -> Table:
    try:
        stored = read_json(Path(path))["columns"]
        columns = [Column(str(one["name"]), [*map(str, one["cells"])], one["type"]) for one in stored]
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is not a DataFrame as egg_icc stores one") from error
    if len({len(column.cells) for column in columns}) > 1:
        raise InputError(f"{path} was edited: its columns differ in length")
    return table_of_columns(path, columns)
