"""Self-play for any EGG game."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.calling import map_tensors
from egg_icc.engine import Interaction, LoggingStrategy
from egg_icc.errors import InputError
from egg_icc.play.logs import Joinable, fields_of, logged, training_default
from egg_icc.play.newcomers import Newcomers
from egg_icc.play.pairs import Pair, check_separate, checked_pairs
from egg_icc.play.seats import (
    AgentList,
    GameFactory,
    Seated,
    as_pair,
    assign,
    check_channels,
    check_game_suits,
    games_with_tensors,
    holder_of,
    mend_lengths,
    new_seat,
)

Agent = DualRoleAgent | tuple[nn.Module, nn.Module]

_OWN = {"agents", "extras", "pairs", "weight", "training", "log_training", *dir(nn.Module)}
_OWN |= {"train_logging_strategy", "test_logging_strategy"}


class SelfPlayGame(nn.Module):
    """Plays `make_game(sender, receiver)` for each pair, and adds `weight` times each agent's game with itself.

    An agent is a `DualRoleAgent` or a `(sender, receiver)` pair of EGG modules. The `Interaction` is the first pair's,
    with its `aux` averaged over the pairs. Evaluation also plays every other pairing, and logs each under names such
    as `acc_1to0`. An agent that is put into `game.agents` plays from the next batch on.

    It logs what the wrapped game logs, as far as the logging strategies keep it. Without a strategy, training
    leaves out only inputs that are pictures, and with `log_training` not even those.
    """

    def __init__(
        self,
        make_game: Callable[[nn.Module, nn.Module], nn.Module],
        agents: Sequence[Agent],
        pairs: Iterable[Sequence[int]] = ((0, 1),),
        weight: float = 1.0,
        *,
        log_training: bool = False,
        train_logging_strategy: LoggingStrategy | None = None,
        test_logging_strategy: LoggingStrategy | None = None,
    ) -> None:
        super().__init__()
        if isinstance(make_game, nn.Module) or not callable(make_game):
            raise InputError("expected a function make_game(sender, receiver), since each pairing needs its own game")
        if weight < 0:
            raise InputError(f"weight cannot be negative, but is {weight}")
        self._factory, self._assigned = GameFactory(make_game), dict[str, Any]()
        # The games stay outside the module tree: there, every step over it would visit all N x N of them.
        self._seats: list[Seated] = []
        self._games: dict[Pair, nn.Module] = {}
        self.pairs, self.weight, self.log_training = checked_pairs(pairs, len(agents)), weight, log_training
        self.train_logging_strategy, self.test_logging_strategy = train_logging_strategy, test_logging_strategy
        self.agents = AgentList(agents)
        self._watched_senders: list[tuple[Any, Any]] = []
        self._temperature_for_all: list[Any] = []
        self._joinable, self._newcomers = Joinable(), Newcomers()
        self._seat_newcomers()

    def _seat_newcomers(self) -> None:
        """Build the games of each agent that was not there at the last batch. The other games keep their state."""
        occupants = [(agent,) if isinstance(agent, DualRoleAgent) else as_pair(agent) for agent in self.agents]
        if occupants == [seat.occupant for seat in self._seats]:
            return
        checked_pairs(self.pairs, len(occupants))
        check_separate(list(self.agents))
        kept = {i for i, (now, seat) in enumerate(zip(occupants, self._seats, strict=False)) if now == seat.occupant}
        seats = [self._seats[i] if i in kept else new_seat(occupant) for i, occupant in enumerate(occupants)]
        check_channels([(seat.sender, seat.receiver) for seat in seats])
        games: dict[Pair, nn.Module] = {}
        for pair in itertools.product(range(len(seats)), range(len(seats))):
            games[pair] = self._games[pair] if kept >= set(pair) else self._new_game(*(seats[i] for i in pair))
        for newcomer in set(range(len(seats))) - kept if self._seats else ():
            self.agents[newcomer].train(self.training)
        self._newcomers.replace(*([part for seat in some for part in seat.occupant] for some in (self._seats, seats)))
        self._seats, self._games = seats, games
        self.extras = nn.ModuleList(games_with_tensors(games.values(), self.agents))
        self._spread_temperature()

    def _spread_temperature(self) -> None:
        """Pass on a temperature that was set for all, and note that of `game.sender`.

        The first of these is still watched after its agent has left, since a `TemperatureUpdater` may hold it.
        """
        for seat in self._seats if self._temperature_for_all else ():
            seat.sender.temperature = self._temperature_for_all[0]
        watched = [sender for sender, _ in self._watched_senders[:1]] + [self._seats[self.pairs[0][0]].sender]
        self._watched_senders = [(sender, getattr(sender, "temperature", None)) for sender in watched]

    def _new_game(self, speaker: Seated, listener: Seated) -> nn.Module:
        game = self._factory(speaker.sender, listener.receiver)
        for name, value in self._assigned.items():
            assign(game, name, value)
        check_game_suits(game, speaker.sender)
        return game

    # Zoo code reads these three, and assigns the loss.
    @property
    def sender(self) -> Any:
        self._seat_newcomers()
        return self._seats[self.pairs[0][0]].sender

    @property
    def receiver(self) -> Any:
        self._seat_newcomers()
        return self._seats[self.pairs[0][1]].receiver

    @property
    def loss(self) -> Any:
        return self._games[self.pairs[0]].loss

    @property
    def temperature(self) -> Any:
        """Setting it reaches every agent. So does setting `game.sender.temperature`, from the next batch."""
        return self.sender.temperature

    def __setattr__(self, name: str, value: Any) -> None:
        # A property's setter would not do: `nn.Module` keeps a value that is a module for itself.
        games = self.__dict__.get("_games", {})
        if name in ("sender", "receiver"):
            raise InputError(
                f"every agent here has a {name}; replace an agent instead, as in game.agents[0] = newcomer"
            )
        if name == "temperature":
            self._temperature_for_all = [value]
            self._seat_newcomers()
            self._spread_temperature()
        elif games and (name == "loss" or self._is_wrapped(name)):
            self._assigned[name] = value  # the wrapped games' own, such as their length_cost
            for game in games.values():
                assign(game, name, value)
            if name == "length_cost":
                check_game_suits(games[self.pairs[0]], self._seats[self.pairs[0][0]].sender)
            self.extras = nn.ModuleList(games_with_tensors(games.values(), self.agents))
        else:
            super().__setattr__(name, AgentList(value) if name == "agents" else value)

    def __getattr__(self, name: str) -> Any:
        assigned = self.__dict__.get("_assigned", {})
        if name in assigned:
            return assigned[name]
        value = getattr(holder_of(self._games[self.pairs[0]], name), name) if self._is_wrapped(name) else None
        return value if isinstance(value, int | float) else super().__getattr__(name)

    def _is_wrapped(self, name: str) -> bool:
        """Whether this is a setting of the wrapped games."""
        if name in _OWN or name.startswith("_") or not self.__dict__.get("_games"):
            return False
        return hasattr(holder_of(self._games[self.pairs[0]], name), name)

    def forward(
        self, sender_input: Any, labels: Any, receiver_input: Any = None, aux_input: dict[str, Tensor] | None = None
    ) -> tuple[Tensor, Interaction]:
        for sender, was in self._watched_senders:
            if isinstance(was, int | float) and sender.temperature != was:
                self.__setattr__("temperature", sender.temperature)
                break
        self._seat_newcomers()
        if self.training:
            self._newcomers.check()
        weights = dict.fromkeys(self.pairs, 1.0)
        if self.weight:
            weights |= {(a, a): weights.get((a, a), 0.0) + self.weight for a in range(len(self.agents))}

        # A loss may write to aux_input. The first pair writes to the batch's own, and the others to copies.
        losses, auxes, untouched = [], {}, map_tensors(Tensor.clone, aux_input or {})
        for pair in weights if self.training else dict.fromkeys([*weights, *self._games]):
            game, is_first = self._games[pair], pair == self.pairs[0]
            if game.training != self.training:
                game.train(self.training)
            given = aux_input if is_first and aux_input is not None else map_tensors(Tensor.clone, untouched)
            loss, interaction = game(sender_input, labels, receiver_input, given)
            if pair in weights:
                losses.append(weights[pair] * loss)
            mend_lengths(interaction, self._seats[pair[0]].sender)
            if is_first:
                fields = fields_of(interaction)
            auxes[pair] = {name: _as_log(value, loss) for name, value in interaction.aux.items()}

        aux = {name: _mean([auxes[pair][name] for pair in self.pairs]) for name in auxes[self.pairs[0]]}
        if not self.training:
            aux |= {f"{name}_{s}to{r}": value for (s, r), one in auxes.items() for name, value in one.items()}
        interaction = logged(self._strategy(sender_input), aux, **fields)
        by_default = self.training and self.train_logging_strategy is None
        return torch.stack(losses).sum(0), self._joinable(interaction) if by_default else interaction

    def _strategy(self, sender_input: Any) -> LoggingStrategy | None:
        if not self.training:
            return self.test_logging_strategy
        return self.train_logging_strategy or (None if self.log_training else training_default(sender_input))


def _as_log(value: Any, like: Tensor) -> Tensor:
    """What EGG can join and average: a detached float tensor with at least one dimension."""
    return torch.atleast_1d(torch.as_tensor(value, device=like.device).detach().float())


def _mean(values: list[Tensor]) -> Tensor:
    return values[0] if len(values) == 1 else torch.stack(values).mean(0)
