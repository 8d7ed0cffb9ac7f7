"""A world of the user's own pictures."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import torch
from torch import Tensor

from egg_icc.adaptation.models.pretrained import device_for
from egg_icc.adaptation.worlds.world import CONTEXT_SIZE, World
from egg_icc.data.encoders.hub import Checkpoint
from egg_icc.data.encoders.resnet import resnet_encoder
from egg_icc.data.readers.captions import read_captions
from egg_icc.data.readers.picture_files import open_picture, picture_files, picture_folder, pictures_under
from egg_icc.errors import InputError
from egg_icc.games.repeated.config import RepeatedConfig

MIN_PICTURES = 2 * CONTEXT_SIZE
MAX_FOR_A_MODEL = 2000  # the pretrained captioner takes seconds and 200 kB for each
SHOWN_SIDE = 512
_SHARE_FOR_GAMES = 0.25
_MOST_FOR_GAMES = 5000


@dataclass(frozen=True)
class PictureSet:
    """Picture files by name, in an order that depends only on their names."""

    source: str
    paths: dict[str, Path]
    captions: dict[str, list[str]]
    categories: dict[str, str]
    notes: list[str]

    def encode(self, look: Callable[[Sequence[Path]], dict[Path, Tensor]], at_least: int) -> dict[str, Tensor]:
        """Each picture's vector. Those that cannot be read, and copies, are named and left out."""
        features = look([*self.paths.values()])
        distinct = dict[str, str]()
        for name, path in self.paths.items():
            if path in features and (first := distinct.setdefault(content_of(path), name)) != name:
                print(f"skipped {path}: it is a copy of {first}", file=sys.stderr)  # nobody could tell the two apart
        if len(distinct) < at_least:
            raise InputError(f"a game needs {at_least} pictures, but {self.source} gives {len(distinct)}")
        return {name: features[self.paths[name]] for name in distinct.values()}

    def world(self, features: dict[str, Tensor], n_pretraining: int = 0) -> World:
        names = list(features)
        return World(
            names=names,
            features=torch.stack([*features.values()]),
            captions=[self.captions.get(name, []) for name in names],
            categories=[self.categories.get(name, "") for name in names],
            n_pretraining=n_pretraining,
            picture=lambda item: open_picture(self.paths[names[item]], SHOWN_SIDE),
            notes=self.notes,
        )


def content_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def find_pictures(config: RepeatedConfig) -> PictureSet:
    """Those that `--captions` names. Without it, all in `--images`, where a sub-folder is a category."""
    if config.captions is None:
        paths = pictures_under(picture_folder(str(config.images)), MAX_FOR_A_MODEL)
        categories = {name: str(PurePosixPath(name).parent) for name in paths}
        return PictureSet(str(config.images), paths, {}, categories, [f"{config.images}: {len(paths):,} pictures"])
    source = config.captions
    captions = read_captions(source, config.columns, config.encoding)
    if config.model is not None and len(captions.texts) > MAX_FOR_A_MODEL:
        raise InputError(f"{source} names more than the limit of {MAX_FOR_A_MODEL:,} pictures for --model")
    folder = picture_folder(config.images or Path(source).parent)
    ordered = sorted(captions.texts, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
    paths = picture_files(folder, ordered, source)
    if not any(path.is_file() for path in paths.values()):
        raise InputError(f"none of the pictures in {source}, such as {ordered[0]}, is in {folder}; check --images")
    counts = f"{sum(map(len, captions.texts.values())):,} captions of {len(captions.texts):,} pictures"
    return PictureSet(
        source, paths, captions.texts, captions.categories, [f"{source}: {'; '.join([*captions.notes, counts])}"]
    )


def picture_world(config: RepeatedConfig) -> World:
    """A quarter of the pictures, chosen by their names, are kept for games. The captioner pretrains on the rest."""
    pictures = find_pictures(config)
    encoder = resnet_encoder(
        Checkpoint(config.encoder, "--encoder", config.quiet), config.image_size, device_for(config.no_cuda)
    )
    features = pictures.encode(lambda paths: encoder.features(paths, config.quiet), MIN_PICTURES)
    n_for_games = max(CONTEXT_SIZE, min(round(len(features) * _SHARE_FOR_GAMES), _MOST_FOR_GAMES))
    return pictures.world(features, n_pretraining=len(features) - n_for_games)
