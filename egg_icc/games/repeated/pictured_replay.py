"""Recorded games with their pictures, and a model that comes pretrained."""

import os
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from egg_icc.adaptation.adapter import MAX_WORDS
from egg_icc.adaptation.experienced import Experienced, signature
from egg_icc.adaptation.words import first_words
from egg_icc.data.readers.picture_files import named_pictures, picture_folder, pictures_beside
from egg_icc.errors import InputError
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.games.repeated.game import Player, Probe
from egg_icc.games.repeated.photographs import chosen_model, digest_with, player_of
from egg_icc.games.repeated.picture_sets import MAX_FOR_A_MODEL
from egg_icc.games.repeated.replay import Replay
from egg_icc.games.repeated.stage import N_PROBES


class PicturedReplay(Replay):
    """The domain is the pictures of all the file's games. A game that lacks one of its pictures is left out."""

    def __init__(self, config: RepeatedConfig) -> None:
        super().__init__(config)
        trials = [trial for pair in self.pairs.values() for trial in pair.trials]
        if config.role == "speaker" and not config.always_adapt and any(trial.correct is None for trial in trials):
            raise InputError(f"{config.replay} does not say of every trial if it was correct; add --always_adapt")
        if not (images := config.images or pictures_beside(str(config.replay))):
            raise InputError(f"{config.replay} comes without pictures, so --model needs --images")
        self._folder, names = picture_folder(images), {name for pair in self.pairs.values() for name in pair.items}
        self._paths = named_pictures(self._folder, sorted(names), str(config.replay))
        self._keep({name for name, path in self._paths.items() if os.path.isfile(path)})  # noqa: PTH113 (never raises)
        if len(self._paths) > MAX_FOR_A_MODEL:
            raise InputError(f"{config.replay} names more than the limit of {MAX_FOR_A_MODEL:,} pictures for --model")
        self._pretrained = chosen_model(config)
        if isinstance(self._pretrained.model, Experienced):
            self._leave_out_known(self._pretrained.model)
        self._items: dict[Path, Tensor] = self._pretrained.items([*self._paths.values()], config.quiet)
        self._keep({name for name, path in self._paths.items() if path in self._items})
        self._count_long_messages(self._pretrained.cuts)
        self.digest = digest_with(self._paths.values(), self.digest, self._pretrained.digest)

    def _leave_out_known(self, model: Experienced) -> None:
        games = {pair.game for pair in self.pairs.values() if signature(pair) in model.learnt_from}
        if known := {name for name, pair in self.pairs.items() if pair.game in games}:
            if len(known) == len(self.pairs):
                raise InputError(f"{self.config.model} has learnt from every game of {self.config.replay}; give others")
            self._leave_out(known, "games_learnt_from", f"{self.config.model} has learnt from them")
            self._keep({*self._paths})

    def _keep(self, there: set[str]) -> None:
        if lacking := {name for name, pair in self.pairs.items() if not there.issuperset(pair.items)}:
            lacked = f"a picture in {self._folder}, such as {min(self._paths.keys() - there)}"
            if len(lacking) == len(self.pairs):
                raise InputError(f"every game of {self.config.replay} lacks {lacked}; check --images")
            self._leave_out(lacking, "games_without_pictures", f"they lack {lacked}")
        self._paths = {name: self._paths[name] for pair in self.pairs.values() for name in pair.items}

    def _context(self, names: Sequence[str]) -> Tensor:
        return torch.stack([self._items[self._paths[name]] for name in names])

    @cached_property
    def _player(self) -> Player:
        return player_of(self._pretrained, self._context(list(self._paths)), **self.config.adapter_settings())

    def set_up(self, name: str, names: list[str]) -> tuple[Tensor, Player, Probe | None]:
        # An experienced matcher's memory of one picture cannot touch another, and probing it would take most of a run.
        can_forget = self.config.role == "listener" and not isinstance(self._pretrained.model, Experienced)
        return self._context(names), self._player, self._probe(name, names) if can_forget else None

    def _probe(self, name: str, names: list[str]) -> Probe | None:
        """What other people first said, in their own contexts, of pictures that are not in this game."""
        size, unseen = len(self.pairs[name].trials[0].options or names), self._paths.keys() - names
        said = (
            (first_words(trial.message, MAX_WORDS), sorted(context, key=trial.target.__ne__))
            for pair in self.pairs.values()
            for trial in pair.trials
            if trial.repetition == 1 and trial.message
            if len(context := trial.options or pair.items) == size and unseen.issuperset(context)
        )
        if not (firsts := [*islice(said, N_PROBES * 4 // max(size, 4))]):
            return None
        return Probe([message for message, _ in firsts], torch.stack([self._context(some) for _, some in firsts]))
