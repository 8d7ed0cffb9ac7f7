"""Files that survive a crash and that are safe to open: atomic writes and format versions."""

import io
import json
import math
import os
import uuid
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from egg_icc.errors import InputError, RunError

FORMAT = 1
FORMATS = {
    "config.json": 2,
    "result.json": 2,
    "checkpoint.pt": 2,
    "sweep.json": 2,
    "best.json": 2,
    "pairs.json": 2,
    "players.json": 3,
}
"""Today's format of each file. One that is not listed has `FORMAT`."""


def format_of(path: Path) -> int:
    return FORMATS.get(path.name, FORMAT)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    """Write to a temporary name, flush and rename: a reader sees the old file or the new one, never a part."""
    path = path.expanduser()
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}. Any earlier copy of it is intact") from error
    finally:
        temporary.unlink(missing_ok=True)


def _strict(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value  # a tensor, or one of NumPy's values
    if isinstance(value, Mapping):
        return {key: _strict(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(value: Any, indent: int | None = None) -> str:
    """JSON that every reader accepts: NaN becomes null."""
    return json.dumps(_strict(value), indent=indent, allow_nan=False)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Store a JSON object with its format version, which is today's unless it has one."""
    write_bytes(path, (to_json({"format": format_of(path), **content}, indent=2) + "\n").encode())


def versioned(path: Path, content: Any, newest: int | None = None) -> dict[str, Any]:
    """The content of a file, if this release can read its format."""
    newest = newest or format_of(path)
    version = content.get("format") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} has no format version, so egg_icc did not write it")
    if version > newest:
        raise InputError(f"{path} has format {version}, but this egg_icc reads up to format {newest}; upgrade egg_icc")
    return content


def read_bytes(path: str | os.PathLike[str], max_bytes: int | None = None) -> bytes:
    """A file's content. One that is too large is refused before it is read."""
    try:
        with Path(path).expanduser().open("rb") as file:
            if max_bytes is None:
                return file.read()
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > max_bytes else file.read(size or max_bytes + 1)  # a pipe has no size
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if max(size, len(content)) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes / 2**20:g} MB")
    return content


def read_utf8(path: Path) -> str:
    """The text of a file that we wrote."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8, so it is not as egg_icc wrote it; restore it") from error


def read_json(path: Path, newest: int | None = None) -> dict[str, Any]:
    """Read what `write_json` stored."""
    stored = read_bytes(path)
    try:
        content = json.loads(stored)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    return versioned(path, content, newest)


def write_tensors(path: Path, content: Mapping[str, Any]) -> None:
    """Store tensors and plain values with their format version."""
    import torch

    buffer = io.BytesIO()
    torch.save({"format": format_of(path), **content}, buffer)
    write_bytes(path, buffer.getbuffer())


def read_tensors(path: Path, newest: int | None = None) -> dict[str, Any]:
    """Read what `write_tensors` stored, onto the CPU. No code in the file is run."""
    import torch

    stored = io.BytesIO(read_bytes(path))
    try:
        with zipfile.ZipFile(stored) as archive:
            # torch writes a checksum for each part, unless told not to, but never reads them.
            for part in (part for part in archive.infolist() if part.CRC):
                with archive.open(part) as file:
                    while file.read(2**20):
                        pass
        stored.seek(0)
        content = torch.load(stored, map_location="cpu", weights_only=True)
    except Exception as error:  # zipfile and torch raise many kinds, depending on where the damage is
        raise InputError(f"{path} is cut short, damaged, or holds more than tensors and plain values") from error
    return versioned(path, content, newest)
