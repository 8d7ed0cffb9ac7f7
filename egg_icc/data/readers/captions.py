"""Reading the captions of a user's pictures: COCO's JSON, or a table."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from egg_icc.data.readers.json_tables import is_json
from egg_icc.data.readers.options import Columns, parse_choices
from egg_icc.data.readers.sources import Source, read_table
from egg_icc.data.readers.tables import Column, Table
from egg_icc.data.readers.text import folded, listed, read_text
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


def read_captions(path: Source, columns: Columns = None, encoding: str | None = None) -> Captions:
    """A row for each caption, or several columns of them: `caption_1`, `caption_2`. Pictures with none are left out."""
    choices = parse_choices(columns, ("file_name", "caption", "category", "ignore"))
    table = read_table(path, choices, encoding, parse_own=_parse_coco)
    files, category = table.find(*_FILE_COLUMNS), table.find("category")
    stems = {column: column.name.rstrip("_#0123456789") for column in table.given("")}
    best = next((stem for stem in _CAPTION_COLUMNS if stem in stems.values()), None)  # a caption before a comment
    described = table.given("caption") or [column for column, stem in stems.items() if stem == best]
    if not (files and described):
        has = f"it has {listed(table.header, 20)}. Give --columns OURS=THEIRS"
        raise InputError(f"{table.path} needs the columns file_name and caption; {has}")
    table.refuse(files, "".__eq__, "")
    texts, categories = defaultdict(list), dict[str, str]()
    for row, name in enumerate(files.cells):
        for column in described:
            for caption in filter(None, column.parts(row) if column.type == "list" else [column.cells[row]]):
                texts[name].append(caption)
        if category and (one := folded(category.cells[row])) and categories.setdefault(name, one) != one:
            raise table.error(row, f"{name} has the category {one!r}, but an earlier line has {categories[name]!r}")
    if not texts:
        raise InputError(f"{table.path} holds no captions")
    if len(texts) > MAX_PICTURES:
        raise InputError(f"{table.path} names {len(texts):,} pictures, but the limit is {MAX_PICTURES:,}")
    used = f"{files.name} names the pictures, and {listed([column.name for column in described])} describes them"
    unread = ", ".join(column.heading for column in table.columns if column not in (files, category, *described))
    used += f"; not read: {unread}" if unread else ""
    return Captions(dict(texts), categories, [f"{len(table):,} rows; {used}", *table.notes])


def _needed(entry: dict[str, Any]) -> dict[str, Any]:
    """Outlines are most of an instances file, so each is dropped as soon as it is parsed."""
    return {key: value for key, value in entry.items() if key in _COCO_KEYS}


def _parse(path: Path, text: str) -> dict[str, Any]:
    try:
        content = json.loads(text, object_hook=_needed)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not (isinstance(content, dict) and all(type(content.get(key)) is list for key in ("images", "annotations"))):
        raise InputError(f'{path} is not in COCO\'s format: it needs the lists "images" and "annotations"')
    return content


def _field(path: Path, entry: Any, key: str, where: str) -> str:
    """As text, so that the id 7 matches "7"."""
    value = entry.get(key) if isinstance(entry, dict) else None
    if not isinstance(value, str | int | float):
        raise InputError(f'{path}: {where} has no "{key}"')
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _parse_coco(text: str, source: str) -> Table | None:
    if not is_json(text, source) or (path := Path(source).expanduser()).suffix.casefold() in (".jsonl", ".ndjson"):
        return None
    content = _parse(path, text)
    files: dict[str, str] = {}
    for number, image in enumerate(content["images"], 1):
        key, name = (_field(path, image, key, f"image {number}") for key in ("id", "file_name"))
        if files.setdefault(key, name) != name:
            raise InputError(f"{path}: {files[key]} and {name} have the same id, {key}")
    captions: dict[int, tuple[str, str]] = {}
    for number, note in enumerate(content["annotations"], 1):
        if isinstance(note, dict) and "category_id" in note and "caption" not in note:
            continue
        image, caption = (_field(path, note, key, f"annotation {number}") for key in ("image_id", "caption"))
        if image not in files:
            raise InputError(f'{path}: annotation {number} is about image {image}, which is not in "images"')
        captions[number] = image, " ".join(caption.split())

    categories = _categories(path, content)
    instances = path.with_name(path.name.replace("captions", "instances", 1))
    if not categories and instances != path and instances.is_file():  # where COCO itself keeps them
        categories = _categories(instances, _parse(instances, read_text(instances, _MAX_BYTES)))
    columns = [
        Column("file_name", [files[image] for image, _ in captions.values()]),
        Column("caption", [caption for _, caption in captions.values()]),
        Column("category", [categories.get(image, "") for image, _ in captions.values()]),
    ]
    return Table(source, columns, [*captions], "annotation")


def _categories(path: Path, content: dict[str, Any]) -> dict[str, str]:
    """For each image id, the category that covers most of the picture."""
    areas: dict[str, Counter[str]] = defaultdict(Counter)
    for number, note in enumerate(content["annotations"], 1):
        if isinstance(note, dict) and note.get("category_id") is not None:
            image, category = (_field(path, note, key, f"annotation {number}") for key in ("image_id", "category_id"))
            areas[image][category] += note["area"] if isinstance(note.get("area"), int | float) else 1
    return {image: area.most_common(1)[0][0] for image, area in areas.items()}
