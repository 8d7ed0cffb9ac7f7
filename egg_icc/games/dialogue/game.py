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
_FEWEST_IN_A_BLIND_GUESS = 4
"""For the cap on the speakers' cost. Under a lower cap, the entropy bonus outweighs being understood."""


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
    """Long `[A, most values]`: the features of each attribute's values, padded with -1."""

    def __init__(
        self,
        agents: Sequence[DualRoleAgent],
        widths: list[int],
        config: DialogueConfig,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        self.agents: Sequence[DualRoleAgent] = torch.nn.ModuleList(agents)  # type: ignore[assignment]
        self.widths = widths
        self.config = config
        self.generator = generator
        self.entropy_bonus = config.entropy_bonus
        sizes = torch.tensor(widths).unsqueeze(1)
        starts = sizes.cumsum(0) - sizes
        places = torch.arange(max(widths))
        self.register_buffer("slots", torch.where(places < sizes, starts + places, -1), persistent=False)

    def speakers(self) -> Sequence[DualRoleAgent]:
        return self.agents

    def talk(self, asks: int, answers: int, values: Tensor, tasks: Tensor) -> Talk:
        """The agent `asks` has the tasks `[B, 2]`, and the agent `answers` the objects' values `[B, A]`."""
        config = self.config
        objects, wanted = self._inputs(values, tasks)
        questions = range(config.question_symbols)
        replies = range(len(questions), len(questions) + config.answer_symbols)
        is_bound = config.replies == "bound"

        asker = self.agents[asks].converse(wanted, generator=self.generator)
        turns: list[Message] = []
        for _ in range(config.n_rounds):
            if config.memoryless or not turns:
                answerer = self.agents[answers].converse(objects, generator=self.generator)
            question = asker.speak(among=questions)
            answerer.listen(question)
            answer = answerer.speak(among=replies, reply=is_bound)
            asker.listen(answer, reply=is_bound)
            turns += [question, answer]

        single_values = torch.eye(sum(self.widths), objects.shape[1], device=values.device)
        scores = self.agents[asks].score_all(asker.encode(), single_values, None)
        padded = F.pad(scores, (0, 1), value=-torch.inf)
        return Talk(turns, padded[torch.arange(len(tasks))[:, None, None], self.slots[tasks]])

    def _inputs(self, values: Tensor, tasks: Tensor) -> tuple[Tensor, Tensor]:
        """The answerer's `[B, F]`, which has only the object, and the asker's, which has only the task."""
        n_values = sum(self.widths)
        n_attributes = len(self.widths)
        nothing = torch.zeros(len(values), n_values + 2 * n_attributes, device=values.device)
        object_features = self.slots[:, 0] + values
        task_features = tasks + tasks.new_tensor([n_values, n_values + n_attributes])
        return nothing.scatter(1, object_features, 1.0), nothing.scatter(1, task_features, 1.0)

    def forward(
        self, values: Tensor, truth: Tensor, tasks: Tensor, aux_input: None = None
    ) -> tuple[Tensor, Interaction]:
        talk = self.talk(0, 1, values, tasks)
        loss = self._loss(talk, truth)
        aux = {"acc": won(talk, truth).float()}
        if not self.training:
            aux["acc_swapped"] = won(self.talk(1, 0, values, tasks), truth).float()
        elif self.config.self_play:
            alone = [self.talk(agent, agent, values, tasks) for agent in (0, 1)]
            loss = loss + self.config.self_play * sum(self._loss(one, truth) for one in alone)
            aux["acc_self"] = torch.stack([won(one, truth) for one in alone]).float().mean(0)
        guesses = talk.scores.detach().argmax(2)
        return loss, Interaction(values, tasks, truth, {}, talk.symbols[..., 0], guesses, None, aux)

    def _loss(self, talk: Talk, truth: Tensor) -> Tensor:
        config = self.config
        surprise = F.cross_entropy(talk.scores.mT, truth, reduction="none")
        loss = surprise.sum(1)
        if config.channel != "reinforce" or not self.training:
            return loss.mean()

        # Without the cap, an asker who is sure of every answer makes any change to the code too costly to try.
        blind_guess = talk.scores.isfinite().sum(2).clamp(min=_FEWEST_IN_A_BLIND_GUESS).log()
        cost = (surprise.minimum(blind_guess) if config.cap_cost else surprise).sum(1)
        questions, answers = talk.symbols.view(len(cost), -1, 2).unbind(2)
        overused_questions = overuse(questions, config.question_symbols, groups=torch.zeros_like(questions))
        overused_answers = overuse(answers, config.answer_symbols, groups=questions)
        overused = torch.stack([overused_questions, overused_answers], 2).flatten(1)
        for number, turn in enumerate(talk.turns):
            bonus = self.entropy_bonus * (1 if number % 2 else _ASKERS_BONUS)
            loss = loss + reinforce_loss(cost + config.overuse_cost * overused[:, number], turn, bonus)
        return loss.mean()


def overuse(symbols: Tensor, n_symbols: int, groups: Tensor) -> Tensor:
    """For each of the symbols, the log of its share of its group over an even share, or 0 if that is negative.

    A symbol with two meanings is overused, so this cost moves one of them to another symbol.

    >>> overuse(torch.tensor([5, 5, 6, 7, 5]), n_symbols=4, groups=torch.tensor([0, 0, 0, 0, 1])).exp()
    tensor([2., 2., 1., 1., 4.])
    """
    symbols_by_group = groups * (symbols.max() + 1) + symbols
    share = _occurrences(symbols_by_group) / _occurrences(groups)
    return (share * n_symbols).log().relu()


def _occurrences(numbers: Tensor) -> Tensor:
    _, kinds, counts = numbers.unique(return_inverse=True, return_counts=True)
    return counts[kinds]


def won(talk: Talk, truth: Tensor) -> Tensor:
    return (talk.scores.argmax(2) == truth).all(1)


def all_tasks(n_attributes: int) -> Tensor:
    """`[T, 2]`: the ordered pairs of attributes."""
    return torch.tensor([*permutations(range(n_attributes), 2)])


def as_batch(values: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Dialogues are numbered through each object `[n, A]` and, within it, each task."""
    every = all_tasks(values.shape[1])
    chosen = values[numbers // len(every)]
    tasks = every[numbers % len(every)]
    return chosen, chosen.gather(1, tasks), tasks


class Tasks:
    """An epoch's batches. No object gets a task twice before all have had each."""

    def __init__(self, values: Tensor, batch_size: int, rng: np.random.Generator) -> None:
        self.values = values
        self.batch_size = batch_size
        self.rng = rng

    def __len__(self) -> int:
        return BATCHES_IN_AN_EPOCH

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        n = len(self.values) * len(all_tasks(self.values.shape[1]))
        wanted = len(self) * self.batch_size
        passes = [self.rng.choice(n, min(n, wanted - start), replace=False) for start in range(0, wanted, n)]
        return (as_batch(self.values, some) for some in torch.from_numpy(np.concatenate(passes)).split(self.batch_size))
