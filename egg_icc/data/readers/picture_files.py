"""Finding the picture files that a user's captions name."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from egg_icc.errors import InputError


def picture_files(folder: Path, names: Iterable[str], source: str) -> dict[str, Path]:
    """The file of each name that `source` gives."""
    return _as_on_disk({name: _locate(folder, name, source) for name in names})


def _locate(folder: Path, name: str, source: str) -> Path:
    """The live page serves these files, so a captions file may not point out of the folder."""
    parts = PureWindowsPath(name)  # reads both kinds of slash
    if ".." in parts.parts or (parts.anchor and not Path(name).is_relative_to(folder.absolute())):
        raise InputError(
            f"{source} names {name}, which is outside {folder}; give --images a folder that holds them all"
        )
    return Path(name) if parts.anchor else folder.joinpath(*parts.parts)


def _as_on_disk(paths: dict[str, Path]) -> dict[str, Path]:
    """Windows and macOS find `Café.JPG` under `café.jpg`, and a table made there must work elsewhere too."""

    def plain(path: Path) -> tuple[Path, str]:
        return path.parent, unicodedata.normalize("NFC", path.name).casefold()

    missing = {name: path for name, path in paths.items() if not os.path.exists(path)}  # noqa: PTH110 (never raises)
    there = {plain(file): file for folder in {path.parent for path in missing.values()} for file in folder.glob("*")}
    return paths | {name: there.get(plain(path), path) for name, path in missing.items()}
