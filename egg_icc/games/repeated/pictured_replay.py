"""Recorded games with their pictures, and a model that comes pretrained."""

import os
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from egg_icc.data.readers.picture_files import named_pictures, picture_folder
from egg_icc.errors import InputError
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.games.repeated.game import Player, Probe
from egg_icc.games.repeated.photographs import chosen_model, digest_with, player_of
from egg_icc.games.repeated.picture_sets import MAX_FOR_A_MODEL
from egg_icc.games.repeated.replay import Replay, targets_of
from egg_icc.games.repeated.stage import N_PROBES


class PicturedReplay(Replay):
    """The domain is the pictures of all the file's games. A game that lacks one of its pictures is left out."""

    def __init__(self, config: RepeatedConfig) -> None:
        super().__init__(config)
        trials = [trial for game in self._recorded.values() for trial in game]
        if config.role == "speaker" and not config.always_adapt and any(trial.correct is None for trial in trials):
            raise InputError(f"{config.replay} does not say of every trial if it was correct; add --always_adapt")
        self._paths = named_pictures(picture_folder(str(config.images)), targets_of(trials), str(config.replay))
        self._keep({name for name, path in self._paths.items() if os.path.isfile(path)})  # noqa: PTH113 (never raises)
        if len(self._paths) > MAX_FOR_A_MODEL:
            raise InputError(f"{config.replay} names more than the limit of {MAX_FOR_A_MODEL:,} pictures for --model")
        self._pretrained = chosen_model(config)
        self._items: dict[Path, Tensor] = self._pretrained.items([*self._paths.values()], config.quiet)
        self._keep({name for name, path in self._paths.items() if path in self._items})
        self.digest = digest_with(self._paths.values(), self.digest, self._pretrained.digest)

    def _keep(self, there: set[str]) -> None:
        kept = {name: trials for name, trials in self._recorded.items() if there.issuperset(targets_of(trials))}
        if n_left := len(self._recorded) - len(kept):
            lacked = f"a picture in {self.config.images}, such as {min(self._paths.keys() - there)}"
            if not kept:
                raise InputError(f"every game of {self.config.replay} lacks {lacked}; check --images")
            self.notes.append(f"{n_left} of {len(self._recorded)} games are left out, since they lack {lacked}")
        self._recorded = kept
        self._paths = {target: self._paths[target] for trials in kept.values() for target in targets_of(trials)}

    def _context(self, names: list[str]) -> Tensor:
        return torch.stack([self._items[self._paths[name]] for name in names])

    @cached_property
    def _player(self) -> Player:
        return player_of(self._pretrained, self._context(list(self._paths)), **self.config.adapter_settings())

    def set_up(self, name: str, names: list[str]) -> tuple[Tensor, Player, Probe | None]:
        return self._context(names), self._player, self._probe(names) if self.config.role == "listener" else None

    def _probe(self, names: list[str]) -> Probe | None:
        """What other people first said, in their own contexts, of pictures that are not in this game."""
        firsts = [
            (trial.message, sorted(context, key=trial.target.__ne__))
            for trials in self._recorded.values()
            if len(context := targets_of(trials)) == len(names) and set(context).isdisjoint(names)
            for trial in trials
            if trial.repetition == 1 and trial.message
        ][: N_PROBES * 4 // max(len(names), 4)]
        if not firsts:
            return None
        return Probe([message for message, _ in firsts], torch.stack([self._context(some) for _, some in firsts]))
