"""DataFrames in the cache. Their headers were stored in lower case, so the same DataFrame had another file."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from egg_icc.store.cache import frames_folder, make_cache_folder
from egg_icc.store.files import read_json, to_json, write_bytes


def former_frames(flags: Mapping[str, Any]) -> dict[str, str]:
    """For each flag that names a DataFrame in the cache, the path that it had."""
    return {flag: str(_as_it_was(Path(value))[0]) for flag, value in flags.items() if _is_cached(value)}


def restored(name: str) -> str:
    """The path that a DataFrame had. Its file is written again if it has left the cache."""
    if not _is_cached(name):
        return name
    former, content = _as_it_was(Path(name))
    if not former.is_file():
        make_cache_folder(former.parent)
        write_bytes(former, content)
    return str(former)


def _is_cached(value: Any) -> bool:
    return str(value).endswith(".frame") and Path(value).is_relative_to(frames_folder()) and Path(value).is_file()


def _as_it_was(path: Path) -> tuple[Path, bytes]:
    columns = read_json(path)["columns"]
    for column in columns:
        column["name"] = re.sub(r"[\s\-]+", "_", column["name"].casefold().removeprefix("#").strip()) or column["name"]
    content = to_json({"format": 1, "columns": columns}).encode()
    digest = hashlib.sha256(content).hexdigest()[:16]
    return frames_folder() / digest / path.name.replace(path.parent.name[:8], digest[:8]), content
