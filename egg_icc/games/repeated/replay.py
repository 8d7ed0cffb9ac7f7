"""Playing recorded games again, with a model in one of the two seats."""

import dataclasses
import hashlib
import sys
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from egg_icc.adaptation.adapter import MAX_SYMBOLS, PartnerAdapter
from egg_icc.adaptation.models.pretraining import cached_captioner
from egg_icc.adaptation.words import tokenise
from egg_icc.errors import InputError
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.games.repeated.game import PairGame, Player, Probe
from egg_icc.games.repeated.stage import streams
from egg_icc.games.repeated.trials import Trial, by_game, recorded_trials, unfinished_games
from egg_icc.store.files import to_json

N_FOLDS = 5
MAX_CONTEXT_SIZE = 50
_N_FEATURES = 1024  # so many that what pretraining learns about some pictures barely touches the others
_N_EPOCHS = 2
_DOMAIN_SIZE = 500
_DIGESTED = (  # fixed, so that a new column of ours never makes a stored replay's data look changed
    *("game", "trial", "repetition", "context", "target", "message", "correct", "choice", "frozen_correct"),
    *("bag_of_words_correct", "recorded_correct", "forgetting", "shown"),
)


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


def targets_of(trials: Iterable[Trial]) -> list[str]:
    return sorted({trial.target for trial in trials}, key=lambda target: (target.casefold(), target))


class Replay(ABC):
    """A listener hears the recorded messages. A speaker gets the recorded targets and feedback."""

    def __init__(self, config: RepeatedConfig) -> None:
        self.config = config
        recorded, self.notes = recorded_trials(str(config.replay), config.columns, config.encoding)
        self._recorded = _playable(str(config.replay), recorded)
        if early := set(unfinished_games(recorded)) & set(self._recorded):
            self.notes.append(f"{len(early)} games end early; result.json and the report's figures leave them out")
        rows = [[getattr(trial, name) for name in _DIGESTED] for trials in self._recorded.values() for trial in trials]
        self.digest = hashlib.sha256(to_json(rows).encode()).hexdigest()

    @property
    def games(self) -> list[str]:
        return list(self._recorded)[: self.config.n_games]

    @abstractmethod
    def set_up(self, name: str, names: list[str]) -> tuple[Tensor, Player, Probe | None]:
        """A game's context, the pretrained model, and what measures its forgetting."""

    def play(self, name: str) -> list[Trial]:
        names = targets_of(self._recorded[name])
        seed = int(streams(self.config, name.casefold())[0].integers(2**63))
        context, pretrained, probe = self.set_up(name, names)
        game = PairGame(name, names, context, pretrained, self.config, seed, probe)
        for was in self._recorded[name]:
            target = names.index(was.target)
            if self.config.role == "listener":
                trial = game.record(target, was.message, game.listen(was.message))
            else:
                trial = game.record(target, game.speak(target), choice=None)
            kept = {"trial": was.trial, "repetition": was.repetition, "context": was.context or trial.context}
            game.learn(dataclasses.replace(trial, **kept, recorded_correct=was.correct))  # type: ignore[arg-type]
        return game.trials


class BlindReplay(Replay):
    """Each picture gets a random vector for its features, so a choice rests only on other games and earlier trials.

    The games are in five folds. Each fold is heard by a captioner that was pretrained on the other four.
    """

    def __init__(self, config: RepeatedConfig) -> None:
        super().__init__(config)
        self._folds = {name: number % N_FOLDS for number, name in enumerate(self._recorded)}
        self._pretrained: dict[int, PartnerAdapter] = {}

    def set_up(self, name: str, names: list[str]) -> tuple[Tensor, Player, None]:
        if (fold := self._folds[name]) not in self._pretrained:
            captions = defaultdict(list)
            for other, trials in self._recorded.items():
                for trial in trials if self._folds[other] != fold else ():
                    captions[trial.target].append(trial.message)
            config, n_epochs = self.config, self.config.pretrain_epochs or _N_EPOCHS
            captioner = cached_captioner(_features(captions), [*captions.values()], n_epochs, config.engine)
            domain = _features(f"unseen picture {number}" for number in range(_DOMAIN_SIZE))
            self._pretrained[fold] = PartnerAdapter(captioner, domain, **config.adapter_settings())
        return _features(names), self._pretrained[fold], None
