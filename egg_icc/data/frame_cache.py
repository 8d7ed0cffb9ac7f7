"""A DataFrame or an array as a file, so that a setting can name it and another process can read it."""

import hashlib
import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from egg_icc.data.readers.frames import FRAME, table_in_memory
from egg_icc.store.cache import frames_folder, make_cache_folder
from egg_icc.store.files import FORMAT, to_json, write_bytes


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
        make_cache_folder(path.parent)
        write_bytes(path, content)
    return path
