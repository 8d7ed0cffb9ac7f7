"""Finding the real EGG, and building its `Trainer` without touching the process's global state."""

import argparse
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch


def _is_installed() -> bool:
    """Look at the files, so that the unrelated PyPI package `egg` is never run."""
    spec = find_spec("egg")
    folders = (spec.submodule_search_locations or []) if spec else []
    return any((Path(folder) / "core" / "trainers.py").is_file() for folder in folders)


def absence() -> str:
    """Why there is no EGG."""
    return "the installed package `egg` is an unrelated one" if find_spec("egg") else "it is not installed"


def _load() -> tuple[Any, str | None]:
    if not _is_installed():
        return None, None
    try:
        return import_module("egg.core"), None
    except Exception as error:  # one of EGG's many requirements can fail in any way
        return None, f"{type(error).__name__}: {error}"


core, fault = _load()


def users_options() -> argparse.Namespace | None:
    """What `core.init` has set, if the user has called it."""
    return None if core is None else core.get_opts()


def trainer(
    game: torch.nn.Module,
    optimizer: Any,
    train_data: Iterable[Any],
    validation_data: Iterable[Any] | None,
    callbacks: list[Any],
    device: torch.device,
    validation_freq: int,
    update_freq: int,
    fp16: bool,
) -> Any:
    """An `egg.core.Trainer`.

    It reads EGG's global options while it is built. `core.init` would set them, but also reseed every generator
    and start NCCL under Slurm, so we lend it options of our own and put the user's back.
    """
    alone = core.distributed.DistributedContext(is_distributed=False, rank=0, local_rank=0, world_size=1, mode="none")
    options = argparse.Namespace(
        validation_freq=validation_freq,
        update_freq=update_freq,
        distributed_context=alone,
        load_from_checkpoint=None,
        checkpoint_dir=None,
        preemptable=False,
        tensorboard=False,
        fp16=fp16,
    )
    users_options = core.util.common_opts
    core.util.common_opts = options
    try:
        return core.Trainer(
            game, optimizer, train_data, validation_data=validation_data, device=device, callbacks=callbacks
        )
    finally:
        core.util.common_opts = users_options
