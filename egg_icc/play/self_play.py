"""Self-play for any EGG game."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.calling import Aux, map_tensors
from egg_icc.engine import Interaction, LoggingStrategy
from egg_icc.engine.optimiser_check import OptimiserWatch
from egg_icc.errors import InputError
from egg_icc.play.evaluation import evaluating
from egg_icc.play.fast_modules import accelerated
from egg_icc.play.imitation import Utterance, imitation_loss, recording, symbol_chooser
from egg_icc.play.logs import TrainingLog, as_logged, fields_of, logged, training_default
from egg_icc.play.pairings import MakeGame, Pairings
from egg_icc.play.pairs import Pair, checked_pairs
from egg_icc.play.role_views import role_view
from egg_icc.play.seats import AgentList, log_true_lengths
from egg_icc.play.temperature import CommonTemperature, temperature_holder

if TYPE_CHECKING:
    import pandas as pd

Agent = DualRoleAgent | tuple[nn.Module, nn.Module]


class GameInputs(NamedTuple):
    sender_input: Any
    labels: Any
    receiver_input: Any = None
    aux_input: Aux = None


class Outcome(NamedTuple):
    """What came of one pairing's game."""

    loss: Tensor
    interaction: Interaction
    utterance: Utterance | None


class SelfPlayGame(nn.Module):
    """Plays `make_game(sender, receiver)` for each pair, and adds `weight` times each agent's game with itself.

    An agent is a `DualRoleAgent` or a `(sender, receiver)` pair of EGG modules. The `Interaction` is the first pair's,
    with its `aux` averaged over the pairs. Evaluation also plays every other pairing, and logs each under names such
    as `acc_1to0`. An agent that is put into `game.agents` plays from the next batch on.

    `imitation` weighs each listener's loss, per symbol, at saying what it heard with its own sender. With
    `kernels="auto"`, EGG's recurrent wrappers run on a quicker path, and a speaker's message serves all its listeners.

    It logs what the wrapped game logs, as far as the logging strategies keep it. Without a strategy, training
    leaves out only inputs that are pictures, and with `log_training` not even those.
    """

    def __init__(
        self,
        make_game: MakeGame,
        agents: Sequence[Agent],
        pairs: Iterable[Sequence[int]] = ((0, 1),),
        weight: float = 1.0,
        *,
        imitation: float = 0.0,
        kernels: Literal["auto", "off"] = "auto",
        log_training: bool = False,
        train_logging_strategy: LoggingStrategy | None = None,
        test_logging_strategy: LoggingStrategy | None = None,
    ) -> None:
        super().__init__()
        if isinstance(make_game, nn.Module) or not callable(make_game):
            raise InputError("expected a function make_game(sender, receiver), since each pairing needs its own game")
        if min(weight, imitation) < 0:
            raise InputError(f"weight and imitation cannot be negative, but are {weight} and {imitation}")
        if kernels not in ("auto", "off"):
            raise InputError(f"kernels must be one of auto, off, not {kernels!r}")
        self.pairs = checked_pairs(pairs, len(agents))
        self.weight = weight
        self.imitation = imitation
        self.kernels = kernels
        self.log_training = log_training
        self.train_logging_strategy = train_logging_strategy
        self.test_logging_strategy = test_logging_strategy
        self.agents = AgentList(agents)
        self.extras = nn.ModuleList()
        self._temperature = CommonTemperature()
        self._training_log = TrainingLog()
        self._optimiser_watch = OptimiserWatch()
        self._pairings = Pairings(make_game)
        self._seat_agents()

    def forward(
        self, sender_input: Any, labels: Any, receiver_input: Any = None, aux_input: Aux = None
    ) -> tuple[Tensor, Interaction]:
        self._temperature.follow_leader()
        self._pairings.follow_settings(self.pairs[0])
        self._seat_agents()
        if self.training:
            self._optimiser_watch.before_training(self)
        batch = GameInputs(sender_input, labels, receiver_input, aux_input)
        imitates = self.training and self.imitation > 0

        pairings = self._pairings_to_play()
        with self._fast_path(pairings) as next_game:
            outcomes = self._play(pairings, batch, next_game, record=imitates)
            terms = [weight * outcomes[pair].loss for pair, weight in self._loss_weights().items()]
            for speaker, listener in self.pairs if imitates else ():
                heard = outcomes[speaker, listener].utterance
                own = outcomes[listener, listener].utterance
                assert heard is not None and own is not None
                terms.append(self.imitation * imitation_loss(heard, own))
        return sum(terms[1:], terms[0]), self._log(outcomes, batch)

    def cross_play(self, batches: Iterable[Any]) -> "pd.DataFrame":
        """A row for each `speaker` and `listener`, with the mean of each value in `aux` over the batches.

        The agents play in evaluation mode. Their mode and torch's generator stay as they were.
        """
        import pandas as pd

        self._pairings.follow_settings(self.pairs[0])
        self._seat_agents()
        device = next(self.parameters()).device
        games = self._pairings.games
        values: dict[Pair, dict[str, list[Tensor]]] = {pair: defaultdict(list) for pair in games}
        n_batches = 0
        with torch.random.fork_rng(devices=[]), evaluating([self, *games.values()]):
            for given in batches:
                n_batches += 1
                batch = GameInputs(*map_tensors(lambda part: part.to(device), tuple(given)))
                with self._fast_path(list(games)) as next_game:
                    outcomes = self._play(list(games), batch, next_game)
                for pair, outcome in outcomes.items():
                    for name, value in outcome.interaction.aux.items():
                        values[pair][name].append(value.flatten())
        if not n_batches:
            raise InputError("cross_play got no batches; give it a list or a loader, and not a used-up iterator")
        rows = []
        for (speaker, listener), aux in values.items():
            means = {name: torch.cat(parts).mean().item() for name, parts in aux.items()}
            rows.append({"speaker": speaker, "listener": listener, **means})
        return pd.DataFrame(rows)

    def train(self, mode: bool = True) -> "SelfPlayGame":
        """The pairings' games change mode now, so that a later `eval()` of one layer holds."""
        for game in self._pairings.games.values():
            game.train(mode)
        return super().train(mode)

    def _self_play_weight(self) -> float:
        return self.weight

    def _loss_weights(self) -> dict[Pair, float]:
        """Eq. 1 for the pairs, and Eq. 2 for each agent with itself."""
        weights = dict.fromkeys(self.pairs, 1.0)
        self_play = self._self_play_weight()
        for agent in range(len(self.agents)) if self_play else ():
            weights[agent, agent] = weights.get((agent, agent), 0.0) + self_play
        return weights

    def _pairings_to_play(self) -> list[Pair]:
        """The first pair comes first."""
        pairings = list(self._loss_weights())
        if not self.training:
            pairings += self._pairings.games
        elif self.imitation:  # a listener's own game shows what its sender takes as input
            pairings += [(listener, listener) for _, listener in self.pairs]
        return list(dict.fromkeys(pairings))

    def _play(
        self, pairings: list[Pair], batch: GameInputs, next_game: Callable[[], None], record: bool = False
    ) -> dict[Pair, Outcome]:
        # A loss may write to aux_input. The first pair writes to the batch's own, and the others to copies.
        untouched = map_tensors(Tensor.clone, batch.aux_input or {})
        outcomes = {}
        for pair in pairings:
            game = self._pairings.games[pair]
            sender = self._pairings.seats[pair[0]].sender
            if game.training != self.training:
                game.train(self.training)
            has_own = pair == self.pairs[0] and batch.aux_input is not None
            aux_input = batch.aux_input if has_own else map_tensors(Tensor.clone, untouched)
            next_game()
            with recording(sender) if record else nullcontext() as utterance:
                loss, interaction = game(*batch._replace(aux_input=aux_input))
            log_true_lengths(interaction, sender)
            interaction.aux = {name: as_logged(value, loss.device) for name, value in interaction.aux.items()}
            outcomes[pair] = Outcome(loss, interaction, utterance)
        self._pairings.note_settings(self.pairs[0])
        return outcomes

    def _fast_path(self, pairings: list[Pair]) -> AbstractContextManager[Callable[[], None]]:
        if self.kernels == "off":
            return nullcontext(lambda: None)
        seats = self._pairings.seats
        senders = {seats[speaker].sender for speaker, _ in pairings}
        receivers = {seats[listener].receiver for _, listener in pairings}
        return accelerated(senders | receivers)

    def _log(self, outcomes: dict[Pair, Outcome], batch: GameInputs) -> Interaction:
        fields = fields_of(outcomes[self.pairs[0]].interaction)
        aux = self._aux_of_the_pairs(outcomes)
        if not self.training:
            for (speaker, listener), outcome in outcomes.items():
                aux |= {f"{name}_{speaker}to{listener}": value for name, value in outcome.interaction.aux.items()}
            return logged(self.test_logging_strategy, aux, **fields)
        if self.train_logging_strategy is not None:
            return logged(self.train_logging_strategy, aux, **fields)
        strategy = None if self.log_training else training_default(batch.sender_input)
        return self._training_log.add(logged(strategy, aux, **fields))

    def _aux_of_the_pairs(self, outcomes: dict[Pair, Outcome]) -> dict[str, Tensor]:
        first, *others = (outcomes[pair].interaction.aux for pair in self.pairs)
        if not others:
            return dict(first)
        return {name: torch.stack([aux[name] for aux in (first, *others)]).mean(0) for name in first}

    def _seat_agents(self) -> None:
        """Give an agent that has just been put into `agents` its games, its mode and its temperature."""
        checked_pairs(self.pairs, len(self.agents))
        before = [seat.modules for seat in self._pairings.seats]
        if not self._pairings.seat(self.agents):
            return
        for agent, seat in zip(self.agents, self._pairings.seats, strict=True):
            if before and seat.modules not in before:
                agent.train(self.training)
            if self.imitation:
                symbol_chooser(seat.sender)
        self.extras = nn.ModuleList(self._pairings.games_with_own_tensors())
        self._temperature.seat([seat.sender for seat in self._pairings.seats], leader=self.pairs[0][0])
        self._pairings.note_settings(self.pairs[0])
        self._optimiser_watch.agents_changed(self)

    # What a script does with a stock game

    @property
    def sender(self) -> Any:
        """The first pair's. Its `parameters()` are those of every agent's sender."""
        self._seat_agents()
        return role_view("sender", self._pairings.seats, self.pairs[0])

    @property
    def receiver(self) -> Any:
        """The first pair's. Its `parameters()` are all of the agents' that `sender` does not give."""
        self._seat_agents()
        return role_view("receiver", self._pairings.seats, self.pairs[0])

    @property
    def temperature(self) -> Any:
        """Setting it reaches every agent. So does setting `game.sender.temperature`, from the next batch.

        If the wrapped game has a temperature of its own, as for a contrastive loss, it is that one.
        """
        if self._pairings.has_setting("temperature"):
            return self._pairings.setting(self.pairs[0], "temperature")
        return temperature_holder(self.sender).temperature

    def __getattr__(self, name: str) -> Any:
        if self._is_a_setting_of_the_games(name):
            return self._pairings.setting(self.pairs[0], name)
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Properties with setters would not do: `nn.Module` keeps a value that is a module or a parameter for itself.
        if name in ("sender", "receiver"):
            raise InputError(
                f"every agent here has a {name}; replace an agent instead, as in game.agents[0] = newcomer"
            )
        if name == "temperature" and not self._pairings.has_setting(name):
            self._seat_agents()
            self._temperature.set(value)
        elif name == "temperature" or self._is_a_setting_of_the_games(name):
            self._pairings.change_setting(name, value)
            self.extras = nn.ModuleList(self._pairings.games_with_own_tensors())
        else:
            super().__setattr__(name, AgentList(value) if name == "agents" else value)

    def _is_a_setting_of_the_games(self, name: str) -> bool:
        """Such as their `loss` or their `length_cost`."""
        own = vars(self)
        if name.startswith("_") or "_pairings" not in own:
            return False
        is_own = name in own or name in own["_modules"] or hasattr(type(self), name)
        return not is_own and self._pairings.has_setting(name)
