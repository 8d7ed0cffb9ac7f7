"""Playing recorded games again, with a model in one of the two seats."""

import dataclasses
import hashlib
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from egg_icc.adaptation.adapter import MAX_WORDS, PartnerAdapter
from egg_icc.adaptation.models.pretraining import cached_captioner
from egg_icc.adaptation.words import first_words
from egg_icc.data.readers.recorded import read_recorded
from egg_icc.data.readers.recorded_games import RecordedPair, counted
from egg_icc.data.readers.text import listed
from egg_icc.errors import InputError
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.games.repeated.game import PairGame, Player, Probe
from egg_icc.games.repeated.pairs import Origins
from egg_icc.games.repeated.stage import streams
from egg_icc.games.repeated.trials import Trial, trials_of, unfinished_games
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


def _never_whole(path: str, pairs: list[RecordedPair]) -> set[str]:
    """Without options, a game's context is its distinct targets. So one that ends before all came up has none."""
    if not any(trial.message for pair in pairs for trial in pair.trials):
        raise InputError(f"{path}: the column 'message' is empty, so there is nothing to listen to")
    sizes = {pair.name: len(pair.items) for pair in pairs}
    for pair in pairs:
        if (size := max(len(trial.options) or sizes[pair.name] for trial in pair.trials)) > MAX_CONTEXT_SIZE:
            what = "options" if pair.trials[0].options else "targets"
            raise InputError(f"{path}: game {pair.name} has {size} {what}, but the limit is {MAX_CONTEXT_SIZE}")
    whole = {pair.name for pair in pairs if pair.trials[0].options or len(pair.trials) > sizes[pair.name] > 1}
    usual = Counter(sizes[name] for name in whole or sizes).most_common(1)[0][0]
    if (short := {name for name in sizes if name not in whole and sizes[name] < max(usual, 2)}) == {*sizes}:
        raise InputError(f"{path} has no game with two or more different targets, so there is nothing to choose from")
    return short


def targets_of(trials: Iterable[Trial]) -> list[str]:
    return sorted({trial.target for trial in trials}, key=lambda target: (target.casefold(), target))


class Replay(ABC):
    """A listener hears the recorded messages. A speaker gets the recorded targets and feedback."""

    def __init__(self, config: RepeatedConfig) -> None:
        self.config, path = config, str(config.replay)
        recording = read_recorded(path, config.columns, config.encoding)
        self.notes, self.left_out = [f"{path}: {recording.note}"], recording.left_out
        self.pairs, self.origins = {pair.name: pair for pair in recording.pairs}, Origins.of(recording.pairs)
        if short := _never_whole(path, recording.pairs):
            why = f"they end before every item came up: {listed([name for name in self.pairs if name in short])}"
            self._leave_out(short, "games_without_every_item", why)
        trials = [trial for pair in self.pairs.values() for trial in trials_of(pair)]
        if early := unfinished_games(trials, self.origins.conditions):
            ending = "1 game ends" if len(early) == 1 else f"{len(early):,} games end"
            self.notes.append(f"{ending} early; result.json and the report's figures leave such games out")
        rows: list[object] = [[getattr(trial, name) for name in _DIGESTED] for trial in trials]
        # The options are in `context`, but not whether it was read as a list.
        rows += [[pair.condition, pair.items] for pair in self.pairs.values()]
        self.digest = hashlib.sha256(to_json(rows).encode()).hexdigest()

    def _leave_out(self, names: set[str], kind: str, why: str) -> None:
        self.notes.append(f"{len(names)} of {len(self.pairs)} games are left out, since {why}")
        self.left_out[kind] += len(names)
        self.pairs = {name: pair for name, pair in self.pairs.items() if name not in names}

    def _count_long_messages(self, cuts: Callable[[str], bool] = lambda message: False) -> None:
        messages = [trial.message for name in self.games for trial in self.pairs[name].trials]
        n_long = sum(first_words(message, MAX_WORDS) != message or cuts(message) for message in messages)
        if n_long and self.config.role == "listener":
            self.left_out["ends_of_long_messages"] = n_long
            cut = f"the network cannot take all of {counted(n_long, 'long message(s)')}, so it reads the beginning"
            self.notes.append(f"{cut}; trials.csv has every message whole")

    @property
    def games(self) -> list[str]:
        return list(self.pairs)[: self.config.n_games]

    @abstractmethod
    def set_up(self, name: str, names: list[str]) -> tuple[Tensor, Player, Probe | None]:
        """A game's items, the pretrained model, and what measures its forgetting."""

    def play(self, name: str) -> list[Trial]:
        recorded, names = self.pairs[name].trials, self.pairs[name].items
        seed = int(streams(self.config, name.casefold())[0].integers(2**63))
        context, pretrained, probe = self.set_up(name, names)
        game = PairGame(name, names, context, pretrained, self.config, seed, probe)
        last = {was.repetition: was for was in recorded}
        for was in recorded:
            game.offer(was.options or names)
            target = names.index(was.target)
            if self.config.role == "listener":
                trial = game.record(target, was.message, game.listen(was.message))
            else:
                trial = game.record(target, game.speak(target), choice=None)
            kept = {"trial": was.number, "repetition": was.repetition, "context": was.context or trial.context}
            trial = dataclasses.replace(trial, **kept, recorded_correct=was.correct)  # type: ignore[arg-type]
            game.learn(trial, ends_repetition=was is last[was.repetition])
        return game.trials


class BlindReplay(Replay):
    """Each picture gets a random vector for its features, so a choice rests only on other games and earlier trials.

    The games are in five folds. Each fold is heard by a captioner that was pretrained on the other four.
    """

    def __init__(self, config: RepeatedConfig) -> None:
        super().__init__(config)
        self._count_long_messages()
        numbers = {game: number for number, game in enumerate(dict.fromkeys(pair.game for pair in self.pairs.values()))}
        self._folds = {name: numbers[pair.game] % N_FOLDS for name, pair in self.pairs.items()}  # pairs share people
        self._pretrained: dict[int, PartnerAdapter] = {}

    def set_up(self, name: str, names: list[str]) -> tuple[Tensor, Player, None]:
        if (fold := self._folds[name]) not in self._pretrained:
            captions = defaultdict(list)
            for other, pair in self.pairs.items():
                for trial in pair.trials if self._folds[other] != fold else ():
                    captions[trial.target].append(first_words(trial.message, MAX_WORDS))
            config, n_epochs = self.config, self.config.pretrain_epochs or _N_EPOCHS
            captioner = cached_captioner(_features(captions), [*captions.values()], n_epochs, config.engine)
            domain = _features(f"unseen picture {number}" for number in range(_DOMAIN_SIZE))
            self._pretrained[fold] = PartnerAdapter(captioner, domain, **config.adapter_settings())
        return _features(names), self._pretrained[fold], None
