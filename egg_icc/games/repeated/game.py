"""The model's side of one repeated reference game, whoever the partner is."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from egg_icc.adaptation.adapter import MAX_WORDS, PartnerAdapter
from egg_icc.adaptation.experienced import ExperiencedMatcher
from egg_icc.adaptation.matcher import Matcher
from egg_icc.adaptation.words import first_words
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.games.repeated.partners import BagOfWords, best
from egg_icc.games.repeated.trials import N_REPETITIONS, Trial

Player = PartnerAdapter | Matcher | ExperiencedMatcher


def schedule(n_items: int, generator: np.random.Generator) -> list[int]:
    """The targets: every item once in each repetition, and never the same one twice in a row."""
    targets: list[int] = []
    while len(targets) < N_REPETITIONS * n_items:
        order = generator.permutation(n_items).tolist()
        if not targets or order[0] != targets[-1]:
            targets += order
    return targets


@dataclass(frozen=True)
class Probe:
    """Messages that are not the partner's, each about the first item of an unseen context `[B, K, F]`."""

    messages: list[str]
    contexts: Tensor

    def accuracy(self, adapter: Player) -> float:
        posteriors = adapter.listen_to_many(self.messages, self.contexts)
        winners = (posteriors == posteriors.amax(dim=1, keepdim=True)).double()
        return (winners[:, 0] / winners.sum(dim=1)).mean().item()


class PairGame:
    """Each trial is `listen` or `speak`, then `record`, then `learn`. Targets and choices index `names`.

    As listener, the frozen model and the bag of words hear every message too, and are scored beside the adapter.
    """

    def __init__(
        self,
        name: str,
        names: Sequence[str],
        context: Tensor,
        pretrained: Player,
        config: RepeatedConfig,
        seed: int,
        probe: Probe | None = None,
    ) -> None:
        self.name = name
        self.names = list(names)
        self.trials = list[Trial]()
        self._context = context
        self._config = config
        self._seed = seed
        self._probe = probe
        self._frozen = pretrained
        self._adapter = pretrained.fresh(seed)
        self._bag_of_words = BagOfWords(len(names))
        self._accuracy_before: float | None = None
        self.offer(names)

    def offer(self, names: Sequence[str]) -> None:
        """From now on, the listener chooses among these items."""
        self._options = sorted(map(self.names.index, names))

    def _pick(self, scores: Sequence[float] | Tensor) -> int:
        scores = scores.tolist() if isinstance(scores, torch.Tensor) else scores
        return self._options[best(scores, np.random.default_rng([self._seed, len(self.trials)]))]

    def listen(self, message: str) -> int:
        return self._choice(self._adapter, message)

    def _choice(self, player: Player, message: str) -> int:
        return self._pick(player.listen(first_words(message, MAX_WORDS), self._context[self._options]))

    def speak(self, target: int) -> str:
        assert isinstance(self._adapter, PartnerAdapter), "a matcher is refused as speaker when it is loaded"
        said = self._adapter.speak(self._context[target])
        return said if isinstance(said, str) else " ".join(map(str, said))

    def record(self, target: int, message: str, choice: int | None) -> Trial:
        """The next trial's row. It is no part of the game until it is passed to `learn`."""
        trial = Trial(
            game=self.name,
            trial=len(self.trials) + 1,
            repetition=len(self.trials) // len(self.names) + 1,
            context=" | ".join(sorted(self.names)),
            target=self.names[target],
            message=message,
            correct=None if choice is None else choice == target,
            choice="" if choice is None else self.names[choice],
        )
        if self._config.role == "speaker":
            return trial
        scores = self._bag_of_words.scores(message)
        return dataclasses.replace(
            trial,
            frozen_correct=self._choice(self._frozen, message) == target,
            bag_of_words_correct=self._pick([scores[option] for option in self._options]) == target,
        )

    def learn(self, trial: Trial, ends_repetition: bool | None = None) -> None:
        """Adapt to a trial and add it to `trials`. A speaker learns only from a success."""
        target = self.names.index(trial.target)
        succeeded = ((trial.recorded_correct if trial.correct is None else trial.correct) or 0) > 0.5
        if trial.message and (self._config.role == "listener" or succeeded or self._config.always_adapt):
            heard = first_words(trial.message, MAX_WORDS)
            self._adapter.update(heard, self._context[self._options], self._options.index(target))
            self._bag_of_words.update(trial.message, target)
        if ends_repetition is None:
            ends_repetition = trial.trial % len(self.names) == 0
        if self._probe is not None and ends_repetition:
            if self._accuracy_before is None:
                self._accuracy_before = self._probe.accuracy(self._frozen)
            lost = self._accuracy_before - self._probe.accuracy(self._adapter)
            trial = dataclasses.replace(trial, forgetting=round(lost, 6))
        self.trials.append(trial)
