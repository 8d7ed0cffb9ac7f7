"""A DataFrame or an array as a table, from memory or from the file that `frame_cache` made of it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from egg_icc.data.readers.arrays import array_table
from egg_icc.data.readers.tables import Column, Table
from egg_icc.data.readers.typed import read_frame, table_of_columns
from egg_icc.errors import InputError
from egg_icc.store.files import read_json

FRAME = ".frame"


def table_in_memory(source: Any) -> Table:
    if hasattr(source, "iloc") and source.ndim == 2:
        return read_frame("the DataFrame", source)
    if isinstance(source, np.ndarray | torch.Tensor):
        return array_table("the array", np.array(source.numpy(force=True) if torch.is_tensor(source) else source))
    raise InputError(f"give a path, a DataFrame or an array, not a {type(source).__name__}")


def read_stored_frame(path: str) -> Table:
    try:
        stored = read_json(Path(path))["columns"]
        columns = [Column(str(one["name"]), [*map(str, one["cells"])], one["type"]) for one in stored]
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is not a DataFrame as egg_icc stores one") from error
    if len({len(column.cells) for column in columns}) > 1:
        raise InputError(f"{path} was edited: its columns differ in length")
    return table_of_columns(path, columns)
