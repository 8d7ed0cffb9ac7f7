"""Task and Talk, as an EGG game."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.agents import DualRoleAgent, Message
from egg_icc.agents.temperature import SharesTemperature
from egg_icc.engine import Interaction
from egg_icc.games.dialogue.config import DialogueConfig
from egg_icc.play.losses import reinforce_loss

BATCHES_IN_AN_EPOCH = 20
_ASKERS_BONUS = 0.25
"""The share of the entropy bonus that a question gets. With all of it, questions stay random and are ignored."""


class Talk(NamedTuple):
    """A batch of dialogues."""

    turns: list[Message]
    """Questions and answers in turn."""
    scores: Tensor
    """`[B, 2, most values]`: the asker's, for the values of its task's two attributes."""

    @property
    def symbols(self) -> Tensor:
        """Long `[B, turns, 1]`."""
        return torch.stack([turn.symbols for turn in self.turns], 1)


class TaskAndTalk(SharesTemperature):
    """A batch is `(values [B, A], the task's two values [B, 2], the task's two attributes [B, 2])`.

    An agent's input has the features of an object and those of a task, of which each role sees only its own.
    To name a value is to point at an object that has only that value. Alice asks Bob, and under `self_play` each also
    asks itself, in two conversations that share no memory.
    """

    slots: Tensor

    def __init__(
        self, agents: Sequence[DualRoleAgent], widths: list[int], config: DialogueConfig, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.agents: Sequence[DualRoleAgent] = torch.nn.ModuleList(agents)  # type: ignore[assignment]
        self.widths, self.config, self.generator, self.entropy_bonus = widths, config, generator, config.entropy_bonus
        sizes, places = torch.tensor(widths), torch.arange(max(widths))
        slots = torch.where(places < sizes[:, None], (sizes.cumsum(0) - sizes)[:, None] + places, -1)
        self.register_buffer("slots", slots, persistent=False)

    def speakers(self) -> Sequence[DualRoleAgent]:
        return self.agents

    def talk(self, asks: int, answers: int, values: Tensor, tasks: Tensor) -> Talk:
        config, n_values, n_attributes = self.config, sum(self.widths), len(self.widths)
        n_features, bound = n_values + 2 * n_attributes, config.replies == "bound"
        nothing = torch.zeros(len(values), n_features, device=values.device)
        objects = nothing.scatter(1, self.slots[:, 0] + values, 1.0)
        wanted = nothing.scatter(1, tasks + tasks.new_tensor([n_values, n_values + n_attributes]), 1.0)
        questions = range(config.question_symbols)
        replies = range(len(questions), len(questions) + config.answer_symbols)

        asker, turns = self.agents[asks].converse(wanted, generator=self.generator), list[Message]()
        for _ in range(config.n_rounds):
            if config.memoryless or not turns:
                answerer = self.agents[answers].converse(objects, generator=self.generator)
            answerer.listen(question := asker.speak(among=questions))
            asker.listen(answer := answerer.speak(among=replies, reply=bound), reply=bound)
            turns += question, answer
        scores = self.agents[asks].score_all(
            asker.encode(), torch.eye(n_values, n_features, device=values.device), None
        )
        return Talk(
            turns, F.pad(scores, (0, 1), value=-torch.inf)[torch.arange(len(tasks))[:, None, None], self.slots[tasks]]
        )

    def forward(
        self, values: Tensor, truth: Tensor, tasks: Tensor, aux_input: None = None
    ) -> tuple[Tensor, Interaction]:
        others = ([(0, 0), (1, 1)] if self.config.self_play else []) if self.training else [(1, 0)]
        first, *rest = (self.talk(*pair, values, tasks) for pair in [(0, 1), *others])
        loss, aux = self._loss(first, truth), {"acc": won(first, truth).float()}
        if self.training and rest:
            loss = loss + self.config.self_play * sum(self._loss(talk, truth) for talk in rest)
        if rest:
            wins = torch.stack([won(talk, truth) for talk in rest])
            aux["acc_self" if self.training else "acc_swapped"] = wins.float().mean(0)
        said = first.symbols[..., 0]
        return loss, Interaction(values, tasks, truth, {}, said, first.scores.detach().argmax(2), None, aux)

    def _loss(self, talk: Talk, truth: Tensor) -> Tensor:
        loss = cost = F.cross_entropy(talk.scores.mT, truth, reduction="none").sum(1)
        for number, turn in enumerate(talk.turns):
            if turn.log_probs is not None:
                loss = loss + reinforce_loss(cost, turn, self.entropy_bonus * (1 if number % 2 else _ASKERS_BONUS))
        return loss.mean()


def won(talk: Talk, truth: Tensor) -> Tensor:
    return (talk.scores.argmax(2) == truth).all(1)


def all_tasks(n_attributes: int) -> Tensor:
    """`[T, 2]`: the ordered pairs of attributes."""
    return torch.tensor([*permutations(range(n_attributes), 2)])


def as_batch(values: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Dialogues are numbered through each object `[n, A]` and, within it, each task."""
    every = all_tasks(values.shape[1])
    chosen, tasks = values[numbers // len(every)], every[numbers % len(every)]
    return chosen, chosen.gather(1, tasks), tasks


class Tasks:
    """An epoch's batches. No object gets a task twice before all have had each."""

    def __init__(self, values: Tensor, batch_size: int, rng: np.random.Generator) -> None:
        self.values, self.batch_size, self.rng = values, batch_size, rng

    def __len__(self) -> int:
        return BATCHES_IN_AN_EPOCH

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        n, wanted = len(self.values) * len(all_tasks(self.values.shape[1])), len(self) * self.batch_size
        passes = [self.rng.choice(n, min(n, wanted - start), replace=False) for start in range(0, wanted, n)]
        return (as_batch(self.values, some) for some in torch.from_numpy(np.concatenate(passes)).split(self.batch_size))
