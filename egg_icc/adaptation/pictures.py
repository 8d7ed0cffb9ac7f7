"""A world of the user's own pictures."""

import hashlib
import os
import sys
import unicodedata
from pathlib import Path, PureWindowsPath

import torch

from egg_icc.adaptation.captions import Captions, read_captions
from egg_icc.adaptation.resnet import ResNet, open_picture
from egg_icc.adaptation.world import CONTEXT_SIZE, World
from egg_icc.errors import InputError
from egg_icc.repeated_config import RepeatedConfig

MIN_PICTURES = 2 * CONTEXT_SIZE
SHOWN_SIDE = 512
_SHARE_FOR_GAMES, _MOST_FOR_GAMES = 0.25, 5000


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


def find_pictures(config: RepeatedConfig) -> tuple[Captions, dict[str, Path]]:
    """The captions, and each picture's file, in an order that depends only on their names."""
    source = str(config.captions)
    captions = read_captions(source)
    folder = Path(config.images or Path(source).parent).expanduser()
    if not folder.is_dir():
        raise InputError(f"--images must be a folder, and {folder} is not one")
    ordered = sorted(captions.texts, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
    paths = _as_on_disk({name: _locate(folder, name, source) for name in ordered})
    if not any(path.is_file() for path in paths.values()):
        raise InputError(f"none of the pictures in {source}, such as {ordered[0]}, is in {folder}; check --images")
    return captions, paths


def picture_world(config: RepeatedConfig) -> World:
    """A quarter of the pictures, chosen by their names, are kept for games. The captioner pretrains on the rest."""
    captions, paths = find_pictures(config)
    features = ResNet(config.encoder, config.image_size, cuda=not config.no_cuda).features([*paths.values()])

    distinct: dict[bytes, str] = {}
    for name in (name for name in paths if paths[name] in features):
        first = distinct.setdefault(hashlib.sha256(paths[name].read_bytes()).digest(), name)
        if first != name:  # nobody could tell the two apart in a context
            print(f"skipped {paths[name]}: it is a copy of {first}", file=sys.stderr)
    names = list(distinct.values())
    if len(names) < MIN_PICTURES:
        raise InputError(
            f"a game needs {MIN_PICTURES} pictures with captions, but {config.captions} gives {len(names)}"
        )
    n_for_games = max(CONTEXT_SIZE, min(round(len(names) * _SHARE_FOR_GAMES), _MOST_FOR_GAMES))
    return World(
        names=names,
        features=torch.stack([features[paths[name]] for name in names]),
        captions=[captions.texts[name] for name in names],
        categories=[captions.categories.get(name, "") for name in names],
        n_pretraining=len(names) - n_for_games,
        picture=lambda item: open_picture(paths[names[item]], SHOWN_SIDE),
    )
