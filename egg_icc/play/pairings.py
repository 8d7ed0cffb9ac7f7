"""A game of the user's for every speaker with every listener."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

from torch import nn

from egg_icc.errors import InputError
from egg_icc.play.pairs import Pair, check_separate
from egg_icc.play.seats import Seat, check_channels, check_game_suits, modules_of, new_seat

MakeGame = Callable[[nn.Module, nn.Module], nn.Module]


class _Factory:
    """A user's function, which may be a lambda. A game that holds it can still be pickled, and loses only this."""

    def __init__(self, make_game: MakeGame | None = None) -> None:
        self.make_game = make_game

    def __call__(self, sender: nn.Module, receiver: nn.Module) -> nn.Module:
        if self.make_game is None:
            raise InputError("a SelfPlayGame that was pickled cannot take a new agent; build a new game of its agents")
        return self.make_game(sender, receiver)

    def __deepcopy__(self, _memo: Any) -> "_Factory":
        return self

    def __reduce__(self) -> Any:
        return _Factory, ()


class Pairings:
    """Each pairing has a game of its own, and so its own state, such as a REINFORCE baseline.

    This is no module. In the module tree, every walk over the parameters would visit all N x N games.
    """

    def __init__(self, make_game: MakeGame) -> None:
        self.seats: list[Seat] = []
        self.games: dict[Pair, nn.Module] = {}
        self._make_game = _Factory(make_game)
        self._changed_settings: dict[str, Any] = {}
        self._noted_settings: dict[str, Any] = {}

    def seat(self, agents: Iterable[nn.Module]) -> bool:
        """Build the games of each agent that was not there before, and say whether any was. The other games stay."""
        agents = list(agents)
        modules = [modules_of(agent) for agent in agents]
        if modules == [seat.modules for seat in self.seats]:
            return False
        check_separate(agents)

        stayed = {place for place, seat in enumerate(self.seats[: len(modules)]) if seat.modules == modules[place]}
        seats = [self.seats[place] if place in stayed else new_seat(own) for place, own in enumerate(modules)]
        check_channels(seats)
        games = {}
        for speaker, listener in itertools.product(range(len(seats)), repeat=2):
            if speaker in stayed and listener in stayed:
                games[speaker, listener] = self.games[speaker, listener]
            else:
                games[speaker, listener] = self._new_game(seats[speaker], seats[listener])
        self.seats = seats
        self.games = games
        return True

    def _new_game(self, speaker: Seat, listener: Seat) -> nn.Module:
        game = self._make_game(speaker.sender, listener.receiver)
        for name, value in self._changed_settings.items():
            _assign(game, name, value)
        check_game_suits(game, speaker.sender)
        return game

    def has_setting(self, name: str) -> bool:
        return bool(self.games) and hasattr(_holder(self.games[0, 0], name), name)

    def setting(self, pair: Pair, name: str) -> Any:
        return getattr(_holder(self.games[pair], name), name)

    def change_setting(self, name: str, value: Any) -> None:
        """In every game, also in those that a newcomer will get."""
        self._changed_settings[name] = value
        for game in self.games.values():
            _assign(game, name, value)
        if name == "length_cost":
            check_game_suits(self.games[0, 0], self.seats[0].sender)

    def note_settings(self, leader: Pair) -> None:
        """After a step. What a game changes as it plays is its own state, and no setting."""
        self._noted_settings = _plain_settings(self.games[leader])

    def follow_settings(self, leader: Pair) -> None:
        """Before a step, pass on what a script has changed in one game since, as through `game.mechanics`."""
        for name, value in _plain_settings(self.games[leader]).items():
            if value != self._noted_settings.get(name, value):
                self.change_setting(name, value)

    def games_with_own_tensors(self) -> list[nn.Module]:
        """The games that hold more than their agents (a learned loss, say), which must be trained, moved and saved."""
        of_agents = _tensor_ids(nn.ModuleList(module for seat in self.seats for module in seat.modules))
        return [game for game in self.games.values() if _tensor_ids(game) - of_agents]


def _plain_settings(game: nn.Module) -> dict[str, Any]:
    attributes = vars(game._modules.get("mechanics") or game) | vars(game)
    return {
        name: value
        for name, value in attributes.items()
        if isinstance(value, int | float | str) and name != "training" and not name.startswith("_")
    }


def _tensor_ids(module: nn.Module) -> set[int]:
    return {id(tensor) for tensor in (*module.parameters(), *module.buffers())}


def _holder(game: nn.Module, name: str) -> nn.Module:
    """EGG's REINFORCE game keeps its costs and coefficients in its `mechanics`."""
    return game if hasattr(game, name) else getattr(game, "mechanics", game)


def _assign(game: nn.Module, name: str, value: Any) -> None:
    holder = _holder(game, name)
    if not isinstance(value, nn.Module):  # torch refuses a function in the place of a module
        holder._modules.pop(name, None)
    setattr(holder, name, value)
