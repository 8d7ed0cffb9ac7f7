"""What the games have in common in which a speaker sends one message about an item."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent, Message
from egg_icc.agents.calling import Aux
from egg_icc.agents.channel import END, still_speaking, with_noise
from egg_icc.agents.temperature import SharesTemperature
from egg_icc.engine import Interaction, LoggingStrategy
from egg_icc.engine.optimiser_check import OptimiserWatch
from egg_icc.errors import InputError
from egg_icc.play.context import with_context
from egg_icc.play.logs import LoggedSymbols, TrainingLog, logged, training_default
from egg_icc.play.losses import (
    eq1_communication_loss,
    eq2_self_play_loss,
    imitation_loss,
    in_batch_scores,
    reinforce_loss,
)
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
        self.agents: Sequence[DualRoleAgent] = nn.ModuleList(agents)  # type: ignore[assignment]
        self.pairs = checked_pairs(pairs, len(agents))
        self.self_play = self_play
        self.pairs_per_step = pairs_per_step
        self.imitation = imitation
        self.in_batch = in_batch
        self.noise = noise
        self.length_cost = length_cost
        self.entropy_bonus = entropy_bonus
        self.generator = generator
        self.train_logging_strategy = train_logging_strategy
        self.test_logging_strategy = test_logging_strategy
        self._seated: list[DualRoleAgent] = []
        self._training_log = TrainingLog()
        self._optimiser_watch = OptimiserWatch()
        self._seat_agents()
        self._check_settings()

    def forward(
        self, sender_input: Tensor, labels: Tensor, receiver_input: Tensor | None = None, aux_input: Aux = None
    ) -> tuple[Tensor, Interaction]:
        targets, places, contexts = sender_input, labels, receiver_input
        self._prepare(targets, places)
        pairs = self._pairs_to_play(aux_input)
        others = self._self_play_pairs(pairs) if self.training else [(listener, speaker) for speaker, listener in pairs]
        played = list(dict.fromkeys(pairs + others))

        # A speaker's one message serves all its listeners, itself included.
        speakers = {speaker: self.agents[speaker] for speaker, _ in played}
        seen = with_context(self.agents, contexts, aux_input)
        said = {speaker: agent.speak(targets, seen, generator=self.generator) for speaker, agent in speakers.items()}
        heard = {speaker: self._through_channel(message) for speaker, message in said.items()}
        scores, task_losses = self._play(played, heard, targets, places, contexts, aux_input)
        costs = {pair: self._with_channel_costs(task_losses[pair], said[pair[0]]) for pair in played}

        loss = eq1_communication_loss(costs, pairs)
        if self.training and self.self_play:
            loss = loss + self.self_play * eq2_self_play_loss(costs, [agent for agent, _ in others])
        if self.training and self.imitation:
            for speaker, listener in pairs:
                imitation = imitation_loss(self.agents[listener], heard[speaker], targets, seen, self.generator)
                loss = loss + self.imitation * imitation

        answers = {pair: self._answer(scores[pair].detach(), contexts) for pair in played}
        aux = {"acc": self._accuracy(pairs, answers, targets, places)}
        if others:
            aux["acc_self" if self.training else "acc_swapped"] = self._accuracy(others, answers, targets, places)
        inputs = {"sender_input": targets, "labels": places, "receiver_input": contexts, "aux_input": aux_input}
        return loss.mean(), self._log(inputs, said[pairs[0][0]], answers[pairs[0]], aux)

    def speakers(self) -> Sequence[DualRoleAgent]:
        """So that `TemperatureUpdater(game)` anneals every agent."""
        return self.agents

    def _pairs_to_play(self, aux_input: Aux) -> list[Pair]:
        pairs = self.pairs
        if aux_input and "speaker" in aux_input:
            speakers = set(aux_input["speaker"].flatten().tolist())
            pairs = [pair for pair in pairs if {pair[0]} == speakers]
            if not pairs:
                raise InputError(
                    f"expected one speaker of the pairs {self.pairs} in aux_input, but got {sorted(speakers)}"
                )
        if self.training and self.pairs_per_step:
            pairs = sampled(pairs, self.pairs_per_step, self.generator)
        return pairs

    def _self_play_pairs(self, pairs: list[Pair]) -> list[Pair]:
        """Where pairs are sampled, only their agents practise."""
        if not self.self_play:
            return []
        present = {agent for pair in pairs for agent in pair} if self.pairs_per_step else range(len(self.agents))
        return [(agent, agent) for agent in sorted(present)]

    def _through_channel(self, said: Message) -> Message:
        agent = self.agents[0]
        generator = self.generator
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
        """Each pair's scores, and its loss `[B]`. A listener hears all its speakers in one pass."""
        speakers_of = defaultdict(list)
        for speaker, listener in played:
            speakers_of[listener].append(speaker)
        scores: dict[Pair, Tensor] = {}
        for listener, speakers in speakers_of.items():
            agent = self.agents[listener]
            messages = Message.join([heard[speaker] for speaker in speakers], agent.eos)
            encoded = agent.encode(messages, self.generator).unflatten(0, (len(speakers), -1)).transpose(0, 1)
            responses = self._respond(agent, encoded, contexts, aux_input)
            if self.training and self.in_batch:
                extra = in_batch_scores(agent, encoded, targets, contexts, places, aux_input)
                responses = torch.cat([responses, extra], 2)
            for speaker, response in zip(speakers, responses.unbind(1), strict=True):
                scores[speaker, listener] = response
        return scores, {pair: self._task_loss(scores[pair], targets, places) for pair in played}

    def _with_channel_costs(self, cost: Tensor, said: Message) -> Tensor:
        if self.length_cost:
            cost = cost + self.length_cost * said.lengths
        return cost if said.log_probs is None else cost + reinforce_loss(cost, said, self.entropy_bonus)

    # The listener's task, which a subclass defines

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

    # Logs and checks

    def _accuracy(self, pairs: list[Pair], answers: dict[Pair, Tensor], targets: Tensor, places: Tensor) -> Tensor:
        return torch.stack([self._won(answers[pair], targets, places) for pair in pairs]).float().mean(0)

    def _log(self, inputs: dict[str, Any], said: Message, answer: Tensor, aux: dict[str, Tensor]) -> Interaction:
        lengths = said.lengths
        if self.agents[0].eos:  # noise may have moved the end
            lengths = still_speaking((said.symbols == END).to(lengths.dtype)).sum(1)
            aux["length"] = lengths
        symbols = said.symbols.as_subclass(LoggedSymbols)
        fields = inputs | {"message": symbols, "receiver_output": answer, "message_length": lengths}
        if not self.training:
            return logged(self.test_logging_strategy, aux, **fields)
        if self.train_logging_strategy is not None:
            return logged(self.train_logging_strategy, aux, **fields)
        return self._training_log.add(logged(training_default(inputs["sender_input"]), aux, **fields))

    def _prepare(self, targets: Any, places: Any) -> None:
        self._seat_agents()
        if self.training:
            self._optimiser_watch.before_training(self)
        # Of targets that are not one tensor, only their encoder knows how many there are.
        n_rounds = len(targets) if isinstance(targets, Tensor) else "batch"
        are_places = isinstance(places, Tensor) and places.dim() == 1 and places.dtype == torch.long
        if not are_places or n_rounds not in ("batch", len(places)):
            given = list(places.shape) if isinstance(places, Tensor) else type(places).__name__
            raise InputError(f"expected labels as long [{n_rounds}], the targets' places, not {given}")

    def _seat_agents(self) -> None:
        """Check the agents, and again after one is replaced. A newcomer takes the game's mode and temperature."""
        agents = list(self.agents)
        if agents == self._seated and agents:
            return
        check_pointing_agents(agents)
        check_separate(agents)
        newcomers = [agent for agent in agents if self._seated and agent not in self._seated]
        for agent in newcomers:
            agent.train(self.training)
            agent.temperature = next(iter(self._temperature_for_all), agent.temperature)
        self._seated = agents
        self._optimiser_watch.agents_changed(self)

    def _check_settings(self) -> None:
        if min(self.self_play, self.imitation, self.length_cost, self.entropy_bonus) < 0:
            raise InputError("self_play, imitation, length_cost and entropy_bonus cannot be negative")
        n_ordinary_symbols = self.agents[0].vocab_size - self.agents[0].eos
        if not 0 <= self.noise <= 1 or (self.noise and n_ordinary_symbols < 2):
            raise InputError(
                f"noise must be from 0 to 1, not {self.noise}, and needs two symbols besides the end symbol"
            )
        if self.pairs_per_step is not None and self.pairs_per_step not in range(1, len(self.pairs) + 1):
            raise InputError(
                f"pairs_per_step must be from 1 to {len(self.pairs)}, the pairs, not {self.pairs_per_step!r}"
            )


def check_pointing_agents(agents: Sequence[DualRoleAgent]) -> None:
    if not len(agents) or not all(isinstance(agent, DualRoleAgent) and agent.head is None for agent in agents):
        raise InputError("expected DualRoleAgents that point, without a head; SelfPlayGame takes other agents")
    check_alike("vocab_size", (agent.vocab_size for agent in agents))
    check_alike("max_len", (agent.max_len for agent in agents))
    check_alike("eos", (agent.eos for agent in agents))
