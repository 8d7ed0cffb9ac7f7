"""`pictures.json`: the way from a run's folder to its pictures, so that a report finds them from anywhere."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from egg_icc.data.readers.picture_files import pictures_beside
from egg_icc.store.files import read_json, write_json

PICTURES = "pictures.json"


def _named_by(settings: Mapping[str, Any], working_directory: Path) -> Path | None:
    def path(name: str) -> Path:
        return working_directory / Path(settings[name]).expanduser()

    if settings["images"]:
        return path("images")
    if settings["captions"]:
        return path("captions").parent
    return pictures_beside(path("replay")) if settings["replay"] else None


def link_pictures(folder: Path, settings: Mapping[str, Any]) -> None:
    """The link is relative, so it survives a move of the whole project and gives away no home folder."""
    pictures = _named_by(settings, Path.cwd())
    if pictures is not None:
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            way = Path(os.path.relpath(pictures.resolve(), folder.resolve()))
            write_json(folder / PICTURES, {"folder": way.as_posix()})


def picture_folders(folder: Path, settings: Mapping[str, Any]) -> Iterator[Path]:
    """Where a run's pictures may be, most likely first. A run often lies below where it was started."""
    if (folder / PICTURES).is_file():
        yield folder / str(read_json(folder / PICTURES).get("folder"))
    for working_directory in (*folder.resolve().parents, Path.cwd()):
        pictures = _named_by(settings, working_directory)
        if pictures is not None:
            yield pictures
