"""Listening to recorded games, without their pictures.

Each picture gets a random vector for its features. A captioner is pretrained on other games, so a choice rests only on
those and on the game's own earlier trials.
"""

import dataclasses
import hashlib
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from egg_icc.adaptation.adapter import MAX_SYMBOLS, PartnerAdapter
from egg_icc.adaptation.models.pretraining import pretrain_once
from egg_icc.adaptation.repeated.game import Game
from egg_icc.adaptation.repeated.stage import streams
from egg_icc.adaptation.repeated.trials import Trial, by_game, recorded_trials
from egg_icc.adaptation.words import tokenise
from egg_icc.errors import InputError
from egg_icc.settings.repeated import RepeatedConfig
from egg_icc.store.files import to_json

N_FOLDS = 5
MAX_CONTEXT_SIZE = 50
_N_FEATURES = 1024  # so many that what pretraining learns about some pictures barely touches the others
_N_EPOCHS = 2
_DOMAIN_SIZE = 500


def _features(names: Iterable[str]) -> Tensor:
    """A vector that depends only on the name, and so holds no hint of the order of play."""
    seeds = (int.from_bytes(hashlib.sha256(name.casefold().encode()).digest()[:8], "big") for name in names)
    vectors = [np.random.default_rng(seed).standard_normal(_N_FEATURES, dtype=np.float32) for seed in seeds]
    return torch.from_numpy(np.array(vectors, dtype=np.float32).reshape(-1, _N_FEATURES))


def _playable(path: str, recorded: list[Trial]) -> dict[str, list[Trial]]:
    """A game's context is its distinct targets, so a game that was left before all had come up cannot be replayed."""
    games = by_game(recorded)
    if not any(trial.message for trials in games.values() for trial in trials):
        raise InputError(f"{path}: the column 'message' is empty, so there is nothing to listen to")
    sizes = {name: len({trial.target for trial in trials}) for name, trials in games.items()}
    for name, trials in games.items():
        if sizes[name] > MAX_CONTEXT_SIZE:
            raise InputError(f"{path}: game {name} has {sizes[name]} targets, but the limit is {MAX_CONTEXT_SIZE}")
        for trial in trials:
            if len(tokenise(trial.message)) > MAX_SYMBOLS:
                raise InputError(f"{path}: trial {trial.trial} of game {name} is over the limit of {MAX_SYMBOLS} words")
    whole = {name for name, trials in games.items() if len(trials) > sizes[name] > 1}
    usual = Counter(sizes[name] for name in whole or games).most_common(1)[0][0]
    kept = {name: trials for name, trials in games.items() if name in whole or sizes[name] >= max(usual, 2)}
    if not kept:
        raise InputError(f"{path} has no game with two or more different targets, so there is nothing to choose from")
    if left := [name for name in games if name not in kept]:
        print(f"{path}: skipped games that end before every item came up: {', '.join(left)}", file=sys.stderr)
    return kept


class Replay:
    """The games of a file, in five folds. Each fold is heard by a captioner that was pretrained on the other four."""

    def __init__(self, config: RepeatedConfig) -> None:
        self.config = config
        recorded, self.notes = recorded_trials(str(config.replay), config.columns, config.encoding)
        self._recorded = _playable(str(config.replay), recorded)
        self._folds = {name: number % N_FOLDS for number, name in enumerate(self._recorded)}
        self._pretrained: dict[int, PartnerAdapter] = {}
        self.games = list(self._recorded)[: config.n_games]
        rows = [dataclasses.astuple(trial) for trials in self._recorded.values() for trial in trials]
        self.digest = hashlib.sha256(to_json(rows).encode()).hexdigest()

    def _adapter(self, fold: int) -> PartnerAdapter:
        if fold not in self._pretrained:
            captions = defaultdict(list)
            for name, trials in self._recorded.items():
                for trial in trials if self._folds[name] != fold else ():
                    captions[trial.target].append(trial.message)
            config, n_epochs = self.config, self.config.pretrain_epochs or _N_EPOCHS
            captioner = pretrain_once(_features(captions), [*captions.values()], n_epochs, config.engine)
            domain = _features(f"unseen picture {number}" for number in range(_DOMAIN_SIZE))
            self._pretrained[fold] = PartnerAdapter(captioner, domain, **config.adapter_settings())
        return self._pretrained[fold]

    def play(self, name: str) -> list[Trial]:
        recorded = self._recorded[name]
        names = sorted({trial.target for trial in recorded}, key=lambda target: (target.casefold(), target))
        seed = int(streams(self.config, name.casefold())[0].integers(2**63))
        game = Game(name, names, _features(names), self._adapter(self._folds[name]), self.config, seed)
        for was in recorded:
            trial = game.record(names.index(was.target), was.message, game.listen(was.message))
            kept = {"trial": was.trial, "repetition": was.repetition, "context": was.context or trial.context}
            game.learn(dataclasses.replace(trial, **kept, recorded_correct=was.correct))  # type: ignore[arg-type]
        return game.trials
