"""A learner and a frozen teacher, as an EGG game."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.channel import until_end
from egg_icc.agents.temperature import SharesTemperature
from egg_icc.data.loaders import Rounds
from egg_icc.data.rounds import Batch, DistinctItems
from egg_icc.data.splits import Splits
from egg_icc.data.variants import Variants
from egg_icc.engine import Interaction, LoggingStrategy
from egg_icc.play.evaluation import evaluating
from egg_icc.play.lessons import mixture_loss, saying_loss, understanding_loss
from egg_icc.play.logs import LoggedSymbols, logged
from egg_icc.play.losses import in_batch_scores, pointing_loss, reinforce_loss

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
        said = said.cpu()
        contexts = contexts.cpu()
        if self.listener is not None:
            with evaluating([self.listener]):
                return self.listener.listen(said, self.items[contexts])
        distances = [
            [Levenshtein.distance(until_end(heard, self.eos), until_end(own, self.eos)) for own in candidates]
            for heard, candidates in zip(said.tolist(), self.messages[contexts].tolist(), strict=True)
        ]
        return -torch.tensor(distances).float()


def row_numbers(items: Splits) -> Splits:
    """The same parts, with each item's row number `[n, 1]` for its features. Equal items have one number."""
    rows = torch.from_numpy(DistinctItems(items.all.vectors).first_twin)
    return Splits(replace(items.all, vectors=rows.unsqueeze(1)), items.sizes)


class Lessons:
    """Rounds to practise on, each batch with some of the `taught` items. Items are given by their row numbers.

    With the `variants` of the training items, a batch also has `mixtures` of taught items, and their `parents`.
    """

    def __init__(
        self, practice: Rounds, taught: Tensor, rng: np.random.Generator, variants: Variants | None = None
    ) -> None:
        self.practice = practice
        self.taught = taught
        self.rng = rng
        self.variants = variants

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
        *,
        imitation: float = 0.0,
        self_play: float = 0.0,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.agents: Sequence[DualRoleAgent] = nn.ModuleList([learner])  # type: ignore[assignment]
        self.teacher = teacher
        self.role = role
        self.listening_weight = 1.0 if role == "listener" else imitation
        self.speaking_weight = 1.0 if role == "speaker" else imitation
        self.self_play = self_play
        self.entropy_bonus = 0.0
        self.generator = generator
        self.train_logging_strategy = LoggingStrategy.minimal()

    @property
    def learner(self) -> DualRoleAgent:
        return self.agents[0]

    def speakers(self) -> Sequence[DualRoleAgent]:
        return self.agents

    def forward(
        self, targets: Tensor, places: Tensor, contexts: Tensor, aux_input: dict[str, Tensor]
    ) -> tuple[Tensor, Interaction]:
        if self.training:
            return self._learn(targets[:, 0], places, contexts[..., 0], aux_input)
        return self._play_with_teacher(targets[:, 0], places, contexts[..., 0])

    def _items(self, rows: Tensor) -> Tensor:
        return self.teacher.items[rows.cpu()].to(rows.device)

    def _messages(self, rows: Tensor) -> Tensor:
        return self.teacher.messages[rows.cpu()].to(rows.device)

    def _learn(
        self, target_rows: Tensor, places: Tensor, context_rows: Tensor, lesson: dict[str, Tensor]
    ) -> tuple[Tensor, Interaction]:
        targets = self._items(target_rows)
        loss = targets.new_zeros(())
        aux = {}
        if self.listening_weight:
            loss = loss + self.listening_weight * self._listening_loss(lesson, distractors=targets).mean()
        if self.speaking_weight:
            loss = loss + self.speaking_weight * self._speaking_loss(lesson).mean()
        if self.self_play:
            self_play_loss, aux["acc_self"] = self._play_alone(targets, places, self._items(context_rows))
            loss = loss + self.self_play * self_play_loss.mean()
        unlogged = dict.fromkeys(("receiver_input", "message", "receiver_output", "message_length"))
        return loss, logged(self.train_logging_strategy, aux, None, sender_input=targets, labels=places, **unlogged)

    def _listening_loss(self, lesson: dict[str, Tensor], distractors: Tensor) -> Tensor:
        taught = lesson["taught"]
        return understanding_loss(
            self.learner, self._items(taught), self._messages(taught), distractors, self.generator
        )

    def _speaking_loss(self, lesson: dict[str, Tensor]) -> Tensor:
        messages = self._messages(lesson["taught"])
        if "mixtures" in lesson:
            inherited = self._messages(lesson["parents"])
            return mixture_loss(self.learner, lesson["mixtures"], inherited, messages, self.generator)
        return saying_loss(self.learner, self._items(lesson["taught"]), messages, self.generator)

    def _play_alone(self, targets: Tensor, places: Tensor, contexts: Tensor) -> tuple[Tensor, Tensor]:
        """Each round's loss, and whether it was won. For the loss, the batch's other targets are distractors too."""
        said = self.learner.speak(targets, generator=self.generator)
        encoded = self.learner.encode(said, self.generator).unsqueeze(1)
        scores = self.learner.respond(encoded, contexts, None).squeeze(1)
        in_batch = in_batch_scores(self.learner, encoded, targets, contexts, places, None).squeeze(1)
        loss = pointing_loss(torch.cat([scores, in_batch], 1), places)
        if said.log_probs is not None:
            loss = loss + reinforce_loss(loss, said, self.entropy_bonus)
        return loss, (scores.argmax(1) == places).float()

    def _play_with_teacher(
        self, target_rows: Tensor, places: Tensor, context_rows: Tensor
    ) -> tuple[Tensor, Interaction]:
        targets = self._items(target_rows)
        said = self.learner.speak(targets)
        teachers_choices = self.teacher.listen(said.symbols, context_rows).argmax(1).to(places.device)
        speaking = (teachers_choices == places).float()

        scores = self.learner.listen(self._messages(target_rows), self._items(context_rows))
        listening = (scores.argmax(1) == places).float()

        if self.role == "listener":
            aux = {"acc": listening, "acc_swapped": speaking}
        else:
            aux = {"acc": speaking, "acc_swapped": listening}
        return pointing_loss(scores, places).mean(), logged(
            None,
            aux,
            None,
            sender_input=targets,
            receiver_input=None,
            labels=places,
            message=said.symbols.as_subclass(LoggedSymbols),
            receiver_output=scores,
            message_length=said.lengths,
        )
