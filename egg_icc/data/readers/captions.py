"""Reading the captions of a user's pictures: COCO's JSON, or a table."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from egg_icc.data.readers.options import Columns, Reading
from egg_icc.data.readers.packed import table_text
from egg_icc.data.readers.tables import parse_table
from egg_icc.data.readers.text import read_text
from egg_icc.errors import InputError

MAX_PICTURES = 200_000
_MAX_BYTES = 2**30  # COCO's largest instances file has 450 MB
_FILE_COLUMNS = ("file_name", "file", "filename", "image", "image_name", "path")
_CAPTION_COLUMNS = ("caption", "captions", "description", "comment", "text")
_COCO_KEYS = {"images", "annotations", "id", "file_name", "image_id", "caption", "category_id", "area"}


@dataclass(frozen=True)
class Captions:
    """By file name. A picture may have no category."""

    texts: dict[str, list[str]]
    categories: dict[str, str]
    notes: list[str] = field(default_factory=list, compare=False)


def read_captions(path: str | Path, columns: Columns = None, encoding: str | None = None) -> Captions:
    """Pictures without a caption are left out."""
    path = Path(path).expanduser()
    reading = Reading.of(columns, encoding, ("file_name", "caption", "category", "ignore"))
    text = table_text(str(path), reading)
    is_json = path.suffix.casefold() == ".json" or text.lstrip()[:1] in ("{", "[")
    captions = _read_coco(path, text) if is_json else _read_table(path, text, reading)
    if not captions.texts:
        raise InputError(f"{path} holds no captions")
    if len(captions.texts) > MAX_PICTURES:
        raise InputError(f"{path} names {len(captions.texts):,} pictures, but the limit is {MAX_PICTURES:,}")
    return captions


def _read_table(path: Path, text: str, reading: Reading) -> Captions:
    """A row for each caption, or several columns of them: `caption_1`, `caption_2`."""
    table = parse_table(text, str(path), (), reading)
    # Here `category` is a column's role, where in a table of items it is a kind.
    table = replace(
        table, columns={"category" if c.endswith(":category") else c: cells for c, cells in table.columns.items()}
    )
    files = next((name for name in _FILE_COLUMNS if name in table), None)
    kinds = {name: name.rstrip("_#0123456789") for name in table.columns}
    best = next((kind for kind in _CAPTION_COLUMNS if kind in kinds.values()), None)  # a caption before a comment
    described = [name for name, kind in kinds.items() if kind == best]
    if files is None or not described:
        has = ", ".join(table.columns)[:200]
        raise InputError(f"{path} needs the columns file_name and caption; it has {has}. Give --columns OURS=THEIRS")
    texts, categories = defaultdict(list), dict[str, str]()
    for row, name in enumerate(table[files]):
        if not name:
            raise table.error(row, f"column {files!r} is empty")
        for caption in filter(None, (table[column][row] for column in described)):
            texts[name].append(caption)
        category = table["category"][row].casefold() if "category" in table else ""
        if category and categories.setdefault(name, category) != category:
            raise table.error(
                row, f"{name} has the category {category!r}, but an earlier line has {categories[name]!r}"
            )
    used = f"{files} names the pictures, and {', '.join(described)} describes them"
    return Captions(dict(texts), categories, [f"{len(table):,} rows; {used}", *reading.describe()])


def _needed(entry: dict[str, Any]) -> dict[str, Any]:
    """Outlines are most of an instances file, so each is dropped as soon as it is parsed."""
    return {key: value for key, value in entry.items() if key in _COCO_KEYS}


def _parse(path: Path, text: str) -> dict[str, Any]:
    try:
        content = json.loads(text, object_hook=_needed)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(content, dict) or not all(
        isinstance(content.get(key), list) for key in ("images", "annotations")
    ):
        raise InputError(f'{path} is not in COCO\'s format: it needs the lists "images" and "annotations"')
    return content


def _field(path: Path, entry: Any, key: str, where: str) -> str:
    """As text, so that the id 7 matches "7"."""
    value = entry.get(key) if isinstance(entry, dict) else None
    if not isinstance(value, str | int | float):
        raise InputError(f'{path}: {where} has no "{key}"')
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _read_coco(path: Path, text: str) -> Captions:
    content = _parse(path, text)
    files: dict[str, str] = {}
    for number, image in enumerate(content["images"], 1):
        key, name = (_field(path, image, key, f"image {number}") for key in ("id", "file_name"))
        if files.setdefault(key, name) != name:
            raise InputError(f"{path}: {files[key]} and {name} have the same id, {key}")
    texts = defaultdict(list)
    for number, note in enumerate(content["annotations"], 1):
        if isinstance(note, dict) and "category_id" in note and "caption" not in note:
            continue
        image, caption = (_field(path, note, key, f"annotation {number}") for key in ("image_id", "caption"))
        if image not in files:
            raise InputError(f'{path}: annotation {number} is about image {image}, which is not in "images"')
        if caption:
            texts[files[image]].append(" ".join(caption.split()))

    categories = _categories(path, content)
    instances = path.with_name(path.name.replace("captions", "instances", 1))
    if not categories and instances != path and instances.is_file():  # where COCO itself keeps them
        categories = _categories(instances, _parse(instances, read_text(instances, _MAX_BYTES)))
    return Captions(dict(texts), {files[image]: name for image, name in categories.items() if image in files})


def _categories(path: Path, content: dict[str, Any]) -> dict[str, str]:
    """For each image id, the category that covers most of the picture."""
    areas: dict[str, Counter[str]] = defaultdict(Counter)
    for number, note in enumerate(content["annotations"], 1):
        if isinstance(note, dict) and note.get("category_id") is not None:
            image, category = (_field(path, note, key, f"annotation {number}") for key in ("image_id", "category_id"))
            areas[image][category] += note["area"] if isinstance(note.get("area"), int | float) else 1
    return {image: area.most_common(1)[0][0] for image, area in areas.items()}
