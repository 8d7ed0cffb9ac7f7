"""A learner and a frozen teacher, as an EGG game."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.channel import until_end
from egg_icc.agents.temperature import SharesTemperature
from egg_icc.data.loaders import Rounds
from egg_icc.data.rounds import Batch
from egg_icc.data.variants import Variants
from egg_icc.engine import Interaction, LoggingStrategy
from egg_icc.games.reference.game import ReferenceGame
from egg_icc.play.evaluation import evaluating
from egg_icc.play.lessons import mixture_loss, saying_loss, understanding_loss
from egg_icc.play.logs import LoggedSymbols, logged
from egg_icc.play.losses import pointing_loss

N_PARENTS = 3


@dataclass(frozen=True, eq=False)
class Teacher:
    """It has one message for each item, and never changes. It stays on the CPU, outside the game's modules."""

    items: Tensor
    """Float `[n, F]`."""
    messages: Tensor
    """Long `[n, L]`."""
    vocab_size: int
    eos: bool
    listener: DualRoleAgent | None = None
    """Without one, the teacher chooses the item whose own message is nearest by edit distance."""

    def listen(self, said: Tensor, contexts: Tensor) -> Tensor:
        """Scores `[B, K]` for messages `[B, L]`, where `contexts` `[B, K]` has the items' row numbers."""
        said, contexts = said.cpu(), contexts.cpu()
        if self.listener is not None:
            with evaluating([self.listener]):
                return self.listener.listen(said, self.items[contexts])
        distances = [
            [Levenshtein.distance(until_end(heard, self.eos), until_end(own, self.eos)) for own in candidates]
            for heard, candidates in zip(said.tolist(), self.messages[contexts].tolist(), strict=True)
        ]
        return -torch.tensor(distances).float()


class Lessons:
    """Rounds to practise on, each batch with some of the `taught` items. Items are given by their row numbers.

    With the `variants` of the training items, a batch also has `mixtures` of taught items, and their `parents`.
    """

    def __init__(
        self, practice: Rounds, taught: Tensor, rng: np.random.Generator, variants: Variants | None = None
    ) -> None:
        self.practice, self.taught, self.rng, self.variants = practice, taught, rng, variants

    def __len__(self) -> int:
        return len(self.practice)

    def __iter__(self) -> Iterator[Batch]:
        for targets, places, contexts, _ in self.practice:
            some = self.rng.permutation(len(self.taught))[: self.practice.batch_size]
            lesson = {"taught": self.taught[some]}
            if self.variants:
                lesson["parents"] = self.taught[self.rng.integers(len(self.taught), size=(len(some), N_PARENTS))]
                lesson["mixtures"] = self.variants.mix(lesson["parents"], self.rng)
            yield targets, places, contexts, lesson


class TeachingGame(SharesTemperature):
    """A batch is one of `Lessons`. In training, the teacher is asked about the taught items alone. The loss adds up:

    - the learner's loss in its `role`: at finding the item that the teacher named, or at saying what it would say;
    - `imitation` times its loss in the other role, on the same exchanges;
    - `self_play` times the loss of its reference game with itself, on any training items.

    In evaluation it plays with the teacher. `acc` is for its role, and `acc_swapped` for the other.
    """

    def __init__(
        self,
        learner: DualRoleAgent,
        teacher: Teacher,
        role: str,
        imitation: float,
        self_play: float,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.agents, self.teacher, self.role, self.generator = nn.ModuleList([learner]), teacher, role, generator
        self.weights = {"listener": imitation, "speaker": imitation} | {role: 1.0}
        self.self_play, self.entropy_bonus = self_play, 0.0
        self.train_logging_strategy = LoggingStrategy.minimal()
        options = {"in_batch": True, "generator": generator, "train_logging_strategy": LoggingStrategy.minimal()}
        # In a tuple, so that the learner's weights are stored once.
        self._alone = (ReferenceGame([learner], [(0, 0)], 0.0, **options),)  # type: ignore[arg-type]

    def speakers(self) -> list[nn.Module]:
        return [*self.agents]

    def forward(
        self, targets: Tensor, places: Tensor, contexts: Tensor, aux_input: dict[str, Tensor]
    ) -> tuple[Tensor, Interaction]:
        if self.training:
            return self._learn(targets[:, 0], places, contexts[..., 0], aux_input)
        return self._play(targets[:, 0], places, contexts[..., 0])

    def _items(self, rows: Tensor) -> Tensor:
        return self.teacher.items[rows.cpu()].to(rows.device)

    def _messages(self, rows: Tensor) -> Tensor:
        return self.teacher.messages[rows.cpu()].to(rows.device)

    def _learn(
        self, targets: Tensor, places: Tensor, contexts: Tensor, drawn: dict[str, Tensor]
    ) -> tuple[Tensor, Interaction]:
        (alone,), practised = self._alone, self._items(targets)
        lesson = alone.agents[0], self._items(drawn["taught"]), self._messages(drawn["taught"])
        loss, aux = practised.new_zeros(()), {}
        if weight := self.weights["listener"]:
            loss = loss + weight * understanding_loss(*lesson, practised, self.generator).mean()
        if (weight := self.weights["speaker"]) and "mixtures" in drawn:
            mixed = drawn["mixtures"], self._messages(drawn["parents"])
            loss = loss + weight * mixture_loss(lesson[0], *mixed, lesson[2], self.generator).mean()
        elif weight:
            loss = loss + weight * saying_loss(*lesson, self.generator).mean()
        if self.self_play:
            alone.entropy_bonus = self.entropy_bonus
            practice, played = alone(practised, places, self._items(contexts))
            loss, aux = loss + self.self_play * practice, {"acc_self": played.aux["acc"]}
        fields = dict.fromkeys(("receiver_input", "message", "receiver_output", "message_length"))
        return loss, logged(self.train_logging_strategy, aux, None, sender_input=practised, labels=places, **fields)

    def _play(self, targets: Tensor, places: Tensor, contexts: Tensor) -> tuple[Tensor, Interaction]:
        (learner,), items, candidates = self._alone[0].agents, self._items(targets), self._items(contexts)
        said, scores = learner.speak(items), learner.listen(self._messages(targets), candidates)
        chosen = self.teacher.listen(said.symbols, contexts).argmax(1).to(places.device)
        listening, speaking = (scores.argmax(1) == places).float(), (chosen == places).float()
        won = (listening, speaking) if self.role == "listener" else (speaking, listening)
        return pointing_loss(scores, places).mean(), logged(
            None,
            dict(zip(("acc", "acc_swapped"), won, strict=True)),
            None,
            sender_input=items,
            receiver_input=None,
            labels=places,
            message=said.symbols.as_subclass(LoggedSymbols),
            receiver_output=scores,
            message_length=said.lengths,
        )
