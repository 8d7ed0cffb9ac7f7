"""The pictures and the rounds of a run on raw pixels."""

import math
from pathlib import Path

import numpy as np
import torch

from egg_icc.data.picture_rounds import Camera, GalleryRounds
from egg_icc.data.raw_pictures import KIND, first_of_each_kind, split_folder
from egg_icc.data.readers.picture_files import MAX_PICTURES, pictures_under
from egg_icc.data.rounds import Batch, check_context
from egg_icc.data.scenes import scene_items
from egg_icc.data.splits import PARTS, Splits, with_fewer_training_items
from egg_icc.errors import InputError
from egg_icc.games.reference.config import Config
from egg_icc.runs.items import in_parts
from egg_icc.runs.memory import Workload, check_memory
from egg_icc.runs.randomness import Stream
from egg_icc.runs.settings import BUILT_IN_ITEMS

_VALIDATION_ROUNDS = 256


def picture_splits(config: Config, workload: Workload) -> Splits:
    if config.source_kind == "scenes":
        _refuse_a_folder_called_scenes(config)
        return in_parts(config, workload, scene_items(config.image_size, config.data_seed))
    folder = Path(config.dataset).expanduser()
    if config.dataset in BUILT_IN_ITEMS or not folder.is_dir():
        raise InputError(f"--encoder cnn needs scenes or a folder of pictures as --dataset, and {folder} is neither")
    n_pictures = len(pictures_under(folder, MAX_PICTURES))
    check_memory(config, workload, (n_pictures, 0, 0), n_features=0)
    items = split_folder(folder, config.image_size, config.data_seed, config.context_size, config.quiet)
    if config.n_train is not None:
        needed = first_of_each_kind(items.part("train"))
        if config.n_train < len(needed):
            raise InputError(f"--n_train must be at least {len(needed):,}, for two pictures of each kind")
        items = with_fewer_training_items(items, config.n_train, config.data_seed, always=needed)
    for part in PARTS:
        some = items.part(part)
        if KIND in some.attributes:
            check_context(config.context_size, int(some.vectors.any(0).sum()), f"the {part} split, counted by kinds,")
        check_context(config.context_size, len(some), f"the {part} split")
    return items


def _refuse_a_folder_called_scenes(config: Config) -> None:
    """A folder of that name that holds this run is no data set."""
    folder = Path(config.dataset).resolve()
    if folder.is_dir() and not config.folder().resolve().is_relative_to(folder):
        raise InputError(
            f"--dataset scenes means generated scenes, but there is also the folder {folder}. "
            "Give ./scenes to play on its pictures, or rename it"
        )


def gallery_rounds(config: Config, items: Splits, rng: np.random.Generator) -> GalleryRounds:
    n_batches = max(math.ceil(items.sizes[0] / config.batch_size), config.min_batches)
    camera = Camera(items.part("train"), rng)
    return GalleryRounds(camera, config.batch_size, n_batches, config.n_agents, config.near_distractors)


def validation_pictures(config: Config, items: Splits) -> list[Batch]:
    """The same rounds in every epoch."""
    camera = Camera(items.part("val"), Stream.VALIDATION.numpy(config.random_seed))
    targets = torch.from_numpy(np.resize(camera.rng.permutation(len(camera.items)), _VALIDATION_ROUNDS))
    contexts, places = camera.test_rounds(targets, config.context_size)
    return [(camera.test_view(targets), places, contexts, {})]
