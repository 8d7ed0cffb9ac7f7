"""What the games have in common in which a speaker sends one message about an item."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent, Message
from egg_icc.agents.calling import Aux, tensors_in
from egg_icc.agents.channel import END, still_speaking, with_noise
from egg_icc.agents.temperature import SharesTemperature
from egg_icc.data.rounds import fingerprints
from egg_icc.engine import Interaction, LoggingStrategy
from egg_icc.errors import InputError
from egg_icc.play.logs import Joinable, LoggedSymbols, logged, training_default
from egg_icc.play.losses import (
    eq1_communication_loss,
    eq2_self_play_loss,
    imitation_loss,
    reinforce_loss,
)
from egg_icc.play.newcomers import Newcomers
from egg_icc.play.pairs import Pair, check_alike, check_separate, checked_pairs, sampled


class SignallingGame(SharesTemperature, ABC):
    """Pairs of agents send one message a round, with the self-play of Eq. 2. A subclass sets the listener's task.

    The arguments, the loss and the logs are as `egg_icc.ReferenceGame` describes them.
    """

    def __init__(
        self,
        agents: Sequence[DualRoleAgent],
        pairs: Iterable[Sequence[int]] = ((0, 1),),
        self_play: float = 1.0,
        *,
        pairs_per_step: int | None = None,
        imitation: float = 0.0,
        in_batch: bool = False,
        noise: float = 0.0,
        length_cost: float = 0.0,
        entropy_bonus: float = 0.01,
        generator: torch.Generator | None = None,
        train_logging_strategy: LoggingStrategy | None = None,
        test_logging_strategy: LoggingStrategy | None = None,
    ) -> None:
        super().__init__()
        if min(self_play, imitation, length_cost, entropy_bonus) < 0:
            raise InputError("self_play, imitation, length_cost and entropy_bonus cannot be negative")
        self.agents: Sequence[DualRoleAgent] = nn.ModuleList(agents)  # type: ignore[assignment]
        self._checked: list[DualRoleAgent] = []
        self._joinable, self._newcomers = Joinable(), Newcomers()
        self._check_agents()
        if not 0 <= noise <= 1 or (noise and agents[0].vocab_size - agents[0].eos < 2):
            raise InputError(f"noise must be from 0 to 1, not {noise}, and needs two symbols besides the end symbol")
        self.pairs, self.noise = checked_pairs(pairs, len(agents)), noise
        if pairs_per_step is not None and pairs_per_step not in range(1, len(self.pairs) + 1):
            raise InputError(f"pairs_per_step must be from 1 to {len(self.pairs)}, the pairs, not {pairs_per_step!r}")
        self.pairs_per_step = pairs_per_step
        self.train_logging_strategy, self.test_logging_strategy = train_logging_strategy, test_logging_strategy
        self.self_play, self.imitation, self.in_batch = self_play, imitation, in_batch
        self.length_cost, self.entropy_bonus, self.generator = length_cost, entropy_bonus, generator

    def speakers(self) -> Sequence[DualRoleAgent]:
        """So that `TemperatureUpdater(game)` anneals every agent."""
        return self.agents

    def _check_agents(self) -> None:
        """Also a newcomer, who was put in another's place."""
        if (agents := list(self.agents)) != self._checked:
            check_pointing_agents(agents)
            check_separate(agents)
            for agent in agents if self._checked else ():
                if agent not in self._checked:
                    agent.train(self.training)
                    agent.temperature = next(iter(self._temperature_for_all), agent.temperature)
            self._newcomers.replace(self._checked, agents)
            self._checked = agents
        if self.training:
            self._newcomers.check()

    def forward(
        self,
        sender_input: Tensor,
        labels: Tensor,
        receiver_input: Tensor | None = None,
        aux_input: dict[str, Tensor] | None = None,
    ) -> tuple[Tensor, Interaction]:
        targets, places = sender_input, labels
        self._check_agents()
        pairs, present = self._pairs_to_play(aux_input), list(range(len(self.agents)))
        if self.training and self.pairs_per_step:
            pairs = sampled(pairs, self.pairs_per_step, self.generator)
            present = sorted({agent for pair in pairs for agent in pair})
        if self.training:
            others = [(agent, agent) for agent in present] if self.self_play else []
        else:
            others = [(listener, speaker) for speaker, listener in pairs]

        loss, first, answers = self._step(pairs, others, targets, places, receiver_input, aux_input)

        def accuracy(among: list[Pair]) -> Tensor:
            return torch.stack([self._won(answers[pair], targets, places) for pair in among]).float().mean(0)

        aux = {"acc": accuracy(pairs)}
        if others:
            aux["acc_self" if self.training else "acc_swapped"] = accuracy(others)
        lengths = first.lengths
        if self.agents[0].eos:  # noise may have moved the end
            lengths = aux["length"] = still_speaking((first.symbols == END).to(lengths.dtype)).sum(1)
        interaction = logged(
            (self.train_logging_strategy or training_default(targets)) if self.training else self.test_logging_strategy,
            aux,
            aux_input,
            sender_input=targets,
            receiver_input=receiver_input,
            labels=places,
            message=first.symbols.as_subclass(LoggedSymbols),
            receiver_output=answers[pairs[0]],
            message_length=lengths,
        )
        by_default = self.training and self.train_logging_strategy is None
        return loss, self._joinable(interaction) if by_default else interaction

    def _step(
        self, pairs: list[Pair], others: list[Pair], targets: Tensor, places: Tensor, contexts: Any, aux_input: Aux
    ) -> tuple[Tensor, Message, dict[Pair, Tensor]]:
        """The loss, the first pair's message, and each pair's answer. In training, the `others` are self-play."""
        # A speaker's one message serves all its listeners, itself included.
        played = list(dict.fromkeys(pairs + others))
        speakers = dict.fromkeys(speaker for speaker, _ in played)
        said = {s: self.agents[s].speak(targets, aux_input, generator=self.generator) for s in speakers}
        n_rounds = len(said[pairs[0][0]].symbols)
        if getattr(places, "shape", None) != (n_rounds,) or places.dtype != torch.long:
            given = list(places.shape) if isinstance(places, Tensor) else type(places).__name__
            raise InputError(f"expected labels as long [{n_rounds}], the targets' places, not {given}")
        heard = {speaker: self._through_channel(message) for speaker, message in said.items()}
        scores, losses = self._play(played, heard, targets, places, contexts, aux_input)
        costs = {pair: self._with_channel_costs(losses[pair], said[pair[0]]) for pair in played}
        loss = eq1_communication_loss(costs, pairs)
        if self.training and self.self_play:
            loss = loss + self.self_play * eq2_self_play_loss(costs, [agent for agent, _ in others])
        if self.training and self.imitation:
            for speaker, listener in pairs:
                imitation = imitation_loss(self.agents[listener], heard[speaker], targets, aux_input, self.generator)
                loss = loss + self.imitation * imitation
        return loss.mean(), said[pairs[0][0]], {pair: self._answer(scores[pair].detach(), contexts) for pair in played}

    def _pairs_to_play(self, aux_input: dict[str, Tensor] | None) -> list[Pair]:
        if not aux_input or "speaker" not in aux_input:
            return self.pairs
        speakers = set(aux_input["speaker"].flatten().tolist())
        pairs = [pair for pair in self.pairs if {pair[0]} == speakers]
        if not pairs:
            raise InputError(f"expected one speaker of the pairs {self.pairs} in aux_input, but got {sorted(speakers)}")
        return pairs

    def _through_channel(self, said: Message) -> Message:
        agent, generator = self.agents[0], self.generator
        if self.noise and not self.training:  # the same in every evaluation, so that a change comes from the agents
            generator = torch.Generator(said.symbols.device).manual_seed(0)
        return with_noise(said, self.noise, agent.vocab_size, agent.eos, generator)

    def _play(
        self,
        played: list[Pair],
        heard: dict[int, Message],
        targets: Tensor,
        places: Tensor,
        contexts: Tensor | None,
        aux_input: Aux,
    ) -> tuple[dict[Pair, Tensor], dict[Pair, Tensor]]:
        """Each pair's scores, and its loss `[B]`."""
        scores = self._listen(played, heard, targets, contexts, aux_input)
        return scores, {pair: self._task_loss(scores[pair], targets, places) for pair in played}

    def _listen(
        self,
        played: list[Pair],
        said: dict[int, Message],
        targets: Tensor,
        contexts: Tensor | None,
        aux_input: dict[str, Tensor] | None,
    ) -> dict[Pair, Tensor]:
        """Each pair's scores. A listener hears all its speakers in one pass."""
        heard = defaultdict(list)
        for speaker, listener in played:
            heard[listener].append(speaker)
        in_batch = self.training and self.in_batch
        if in_batch:
            is_target = _alike(targets).unsqueeze(1)  # a round's own target, and its duplicates
        scores: dict[Pair, Tensor] = {}
        for listener, speakers in heard.items():
            agent = self.agents[listener]
            encoded = agent.encode(Message.join([said[speaker] for speaker in speakers], agent.eos), self.generator)
            encoded = encoded.unflatten(0, (len(speakers), -1)).transpose(0, 1)
            pointed = self._respond(agent, encoded, contexts, aux_input)
            if in_batch:
                others = agent.score_all(encoded, targets, aux_input).masked_fill(is_target, -torch.inf)
                pointed = torch.cat([pointed, others], 2)
            scores |= dict(zip([(speaker, listener) for speaker in speakers], pointed.unbind(1), strict=True))
        return scores

    def _with_channel_costs(self, cost: Tensor, said: Message) -> Tensor:
        if self.length_cost:
            cost = cost + self.length_cost * said.lengths
        return cost if said.log_probs is None else cost + reinforce_loss(cost, said, self.entropy_bonus)

    @abstractmethod
    def _respond(self, listener: DualRoleAgent, encoded: Tensor, contexts: Tensor | None, aux_input: Aux) -> Tensor:
        """Scores `[B, N, K]` for each of the `N` messages of a round, as the listener has `encoded` them."""

    @abstractmethod
    def _task_loss(self, scores: Tensor, targets: Tensor, places: Tensor) -> Tensor: ...

    def _answer(self, scores: Tensor, contexts: Tensor | None) -> Tensor:
        """What is logged of the scores, and judged."""
        return scores

    @abstractmethod
    def _won(self, answer: Tensor, targets: Tensor, places: Tensor) -> Tensor: ...


def _alike(targets: Any) -> Tensor:
    """Bool `[B, B]`: which targets are equal."""
    parts = list(tensors_in(targets))
    if not parts or len({part.shape[:1] for part in parts}) > 1:
        raise InputError("in_batch must compare the targets, so each of their tensors needs a row for each round")
    prints = torch.stack([fingerprints(part) for part in parts], 1)
    return (prints.unsqueeze(1) == prints).all(2).to(parts[0].device)


def check_pointing_agents(agents: Sequence[DualRoleAgent]) -> None:
    if not len(agents) or not all(isinstance(agent, DualRoleAgent) and agent.head is None for agent in agents):
        raise InputError("expected DualRoleAgents that point, without a head; SelfPlayGame takes other agents")
    for setting in ("vocab_size", "max_len", "eos"):
        check_alike(setting, (getattr(agent, setting) for agent in agents))
