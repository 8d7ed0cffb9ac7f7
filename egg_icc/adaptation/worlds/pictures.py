"""A world of the user's own pictures."""

import hashlib
import sys
from pathlib import Path

import torch

from egg_icc.adaptation.models.resnet import ResNet, open_picture
from egg_icc.adaptation.worlds.world import CONTEXT_SIZE, World
from egg_icc.data.readers.captions import Captions, read_captions
from egg_icc.data.readers.picture_files import picture_files
from egg_icc.errors import InputError
from egg_icc.settings.repeated import RepeatedConfig

MIN_PICTURES = 2 * CONTEXT_SIZE
SHOWN_SIDE = 512
_SHARE_FOR_GAMES, _MOST_FOR_GAMES = 0.25, 5000


def find_pictures(config: RepeatedConfig) -> tuple[Captions, dict[str, Path]]:
    """The captions, and each picture's file, in an order that depends only on their names."""
    source = str(config.captions)
    captions = read_captions(source, config.columns, config.encoding)
    folder = Path(config.images or Path(source).parent).expanduser()
    if not folder.is_dir():
        raise InputError(f"--images must be a folder, and {folder} is not one")
    ordered = sorted(captions.texts, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
    paths = picture_files(folder, ordered, source)
    if not any(path.is_file() for path in paths.values()):
        raise InputError(f"none of the pictures in {source}, such as {ordered[0]}, is in {folder}; check --images")
    return captions, paths


def _notes(config: RepeatedConfig, captions: Captions) -> list[str]:
    counts = f"{sum(map(len, captions.texts.values())):,} captions of {len(captions.texts):,} pictures"
    return [f"{config.captions}: {'; '.join([*captions.notes, counts])}"]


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
        notes=_notes(config, captions),
    )
