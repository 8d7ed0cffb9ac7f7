"""Finding a user's picture files, and opening them."""

import io
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image, ImageOps

from egg_icc.data.readers.game_tables import name_key
from egg_icc.data.readers.roles import SPLITS
from egg_icc.data.readers.sources import read_table
from egg_icc.data.readers.svg import render_svg
from egg_icc.errors import InputError

MAX_PICTURES = 100_000
"""In a folder whose pictures are items."""
_MAX_PIXELS = 120_000_000
_READING_VERSIONS = {".tif": " reading 2", ".tiff": " reading 2"}
_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".gif"),
    *(".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".svg"),
)
_UNREADABLE = (".heic", ".heif", ".dng", ".cr2", ".nef", ".arw", ".svgz")  # listed, so that they are named when skipped


def reading_version(path: Path) -> str:
    """Part of a cached picture's key. Change it for a kind of file whenever `open_picture` reads that kind anew."""
    return _READING_VERSIONS.get(path.suffix.lower(), "")


def open_picture(path: Path, side: int) -> Image.Image:
    """Upright and in RGB, as a viewer shows it. A large JPEG is decoded at less than its size, but at least `side`."""
    is_drawing = path.suffix.lower() == ".svg"
    with Image.open(io.BytesIO(render_svg(path, 2 * side, _MAX_PIXELS)) if is_drawing else path) as stored:
        if stored.width * stored.height > _MAX_PIXELS:
            raise ValueError(f"it has more than {_MAX_PIXELS:,} pixels")
        if stored.format == "TIFF" and stored.mode in ("F", "I"):
            raise ValueError("its signed or 32-bit numbers do not say what white is; save it with 8 or 16 bits")
        stored.draft("RGB", (side, side))
        upright = ImageOps.exif_transpose(stored)
    if upright.mode.startswith("I"):  # 16 bits, which converting would clip to white
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA")).convert("RGB")


def picture_folder(given: str | Path) -> Path:
    folder = Path(given).expanduser()
    if not folder.is_dir():
        raise InputError(f"--images must be a folder, and {folder} is not one")
    return folder


def pictures_under(folder: Path, limit: int) -> dict[str, Path]:
    """The pictures in a folder and its sub-folders, by their paths from it. Hidden files and folders are left out."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        for path in (Path(parent, name) for name in files if not name.startswith(".")):
            if path.suffix.lower() in _SUFFIXES + _UNREADABLE:
                name = path.relative_to(folder).as_posix().encode(errors="replace").decode()
                found[unicodedata.normalize("NFC", name)] = path
            if len(found) > limit:
                raise InputError(f"{folder} has more than the limit of {limit:,} pictures; give a folder with fewer")
    if not found:
        raise InputError(f"{folder} holds no pictures, that is no files that end in {', '.join(_SUFFIXES)}")
    return dict(sorted(found.items()))


def parts_by_folder(folder: Path, names: Sequence[str]) -> list[str] | None:
    """Each picture's part of the split, if sub-folders are called train, val or test."""
    parts = [SPLITS.get(name.partition("/")[0].casefold()) for name in names]
    if None in parts and "train" in parts:
        raise InputError(f"{folder} has a folder of training pictures, but {names[parts.index(None)]} is in no part")
    return [part or "train" for part in parts] if any(parts) else None


def picture_files(folder: Path, names: Iterable[str], source: str) -> dict[str, Path]:
    """The file of each name that `source` gives."""
    return _as_on_disk({name: _locate(folder, name, source) for name in names})


def named_pictures(folder: Path, names: Iterable[str], source: str) -> dict[str, Path]:
    """`picture_files`, where a name may also lack its suffix, as `tangram_A` does, or be an id of Refbank's kind."""
    files = _files_of_ids(folder)
    paths = _as_on_disk({name: _locate(folder, files.get(name_key(name), name), source) for name in names})
    missing = {name: path for name, path in paths.items() if not os.path.isfile(path)}  # noqa: PTH113 (never raises)
    by_stem = defaultdict(list)
    for file in (file for parent in {path.parent for path in missing.values()} for file in sorted(parent.glob("*"))):
        if file.suffix.lower() in _SUFFIXES:
            by_stem[_without_case(file.with_suffix(""))].append(file)
    for name, path in missing.items():
        if len(found := by_stem[_without_case(path)]) > 1:
            raise InputError(f"{source} names {name}, which may be {found[0].name} or {found[1].name}; remove one")
        paths[name] = found[0] if found else path
    return paths


def pictures_beside(games: str | Path) -> Path | None:
    """The pictures that come with a folder of recorded games: its own, or those that all of Refbank's sets share."""
    folder = Path(games).expanduser().resolve()
    places = folder / "images", folder.parent.parent / "image_data" / "images"
    return next((place for place in places if folder.is_dir() and place.is_dir()), None)


def _files_of_ids(folder: Path) -> dict[str, str]:
    """What an `image_metadata.csv` in or beside the folder says."""
    places = (place / "image_metadata.csv" for place in (folder, folder.absolute().parent))
    if not (path := next(filter(Path.is_file, places), None)):
        return {}
    table, files = read_table(path, [], known=("image_id", "image_path")), dict[str, str]()
    if not ((ids := table.find("image_id")) and (paths := table.find("image_path"))):
        raise InputError(f"{path} needs the columns image_id and image_path")
    for row, (name, file) in enumerate(zip(ids.cells, paths.cells, strict=True)):
        if not table.is_blank(file) and files.setdefault(name_key(name), file) != file:
            raise table.error(row, f"{name} has another picture already, {files[name_key(name)]}")
    return files


def _without_case(path: Path) -> tuple[Path, str]:
    return path.parent, unicodedata.normalize("NFC", path.name).casefold()


def _locate(folder: Path, name: str, source: str) -> Path:
    """The live page serves these files, so a captions file may not point out of the folder."""
    parts = PureWindowsPath(name)  # reads both kinds of slash
    if ".." in parts.parts or (parts.anchor and not Path(name).is_relative_to(folder.absolute())):
        advice = "give --images a folder that holds them all"
        raise InputError(f"{source} names {name}, which is outside {folder}; {advice}")
    return Path(name) if parts.anchor else folder.joinpath(*parts.parts)


def _as_on_disk(paths: dict[str, Path]) -> dict[str, Path]:
    """Windows and macOS find `Café.JPG` under `café.jpg`, and a table made there must work elsewhere too."""
    missing = {name: path for name, path in paths.items() if not os.path.exists(path)}  # noqa: PTH110 (never raises)
    there = {
        _without_case(file): file for folder in {path.parent for path in missing.values()} for file in folder.glob("*")
    }
    return paths | {name: there.get(_without_case(path), path) for name, path in missing.items()}
