"""How `SelfPlayGame` holds its agents, and checks that they suit each other and their game."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.roles import Sender
from egg_icc.engine import Interaction
from egg_icc.errors import InputError
from egg_icc.play.pairs import check_alike

_CHANNEL_OF_STOCK_GAME = {
    "SenderReceiverRnnGS": "gumbel",
    "SymbolGameGS": "gumbel",
    "SenderReceiverRnnReinforce": "reinforce",
    "SymbolGameReinforce": "reinforce",
}


class GameFactory:
    """A user's function, which may be a lambda. A game that holds it can still be pickled, and loses only this."""

    def __init__(self, make_game: Callable[[nn.Module, nn.Module], nn.Module] | None = None) -> None:
        self.make_game = make_game

    def __call__(self, sender: nn.Module, receiver: nn.Module) -> nn.Module:
        if self.make_game is None:
            raise InputError("a SelfPlayGame that was pickled cannot take a new agent; build a new game of its agents")
        return self.make_game(sender, receiver)

    def __deepcopy__(self, _memo: Any) -> "GameFactory":
        return self

    def __reduce__(self) -> Any:
        return GameFactory, ()


class AgentList(nn.ModuleList):
    """It also takes a `(sender, receiver)` tuple."""

    def __init__(self, agents: Iterable[Any] = ()) -> None:
        super().__init__([_as_module(agent) for agent in agents])

    def __setitem__(self, index: int, agent: Any) -> None:
        super().__setitem__(index, _as_module(agent))


def _as_module(agent: Any) -> nn.Module:
    return agent if isinstance(agent, DualRoleAgent | nn.ModuleList) else nn.ModuleList(as_pair(agent))


def as_pair(agent: Any) -> tuple[nn.Module, ...]:
    if isinstance(agent, Sequence | nn.ModuleList) and len(agent) == 2 and all(isinstance(r, nn.Module) for r in agent):
        return tuple(agent)
    raise InputError(f"expected a DualRoleAgent or a (sender, receiver) pair of modules, not {type(agent).__name__}")


class Seated(NamedTuple):
    occupant: tuple[Any, ...]
    sender: Any
    receiver: Any


def new_seat(occupant: tuple[Any, ...]) -> Seated:
    sender, receiver = occupant if len(occupant) == 2 else (occupant[0].as_sender(), occupant[0].as_receiver())
    if isinstance(sender, Sender):
        sender.may_be_cut = False
    return Seated(occupant, sender, receiver)


def holder_of(game: nn.Module, name: str) -> nn.Module:
    """EGG's REINFORCE game keeps its costs and coefficients in its `mechanics`."""
    return game if hasattr(game, name) else getattr(game, "mechanics", game)


def assign(game: nn.Module, name: str, value: Any) -> None:
    holder = holder_of(game, name)
    if not isinstance(value, nn.Module):
        holder._modules.pop(name, None)
    setattr(holder, name, value)


def has_fixed_length(sender: Any) -> bool:
    return isinstance(sender, Sender) and not (sender.agent.eos or sender.one_symbol)


def mend_lengths(interaction: Interaction, sender: Any) -> None:
    """EGG counts up to the first 0, and `dump_interactions` would cut a message of fixed length there."""
    if has_fixed_length(sender):
        if isinstance(interaction.message_length, Tensor):
            interaction.message_length = torch.full_like(interaction.message_length, sender.max_len)
        if isinstance(interaction.aux.get("length"), Tensor):
            interaction.aux["length"] = torch.full_like(interaction.aux["length"], sender.max_len)


def _vocabulary(role: nn.Module) -> int | None:
    """The vocabulary size of our views and of EGG's recurrent wrappers; None for any other module."""
    if hasattr(role, "vocab_size"):
        return getattr(role, "vocab_size", None)
    if type(role).__name__.startswith("RnnReceiver"):
        embedding = getattr(getattr(role, "encoder", role), "embedding", None)
        return getattr(embedding, "num_embeddings", getattr(embedding, "in_features", None))
    return None


def check_channels(roles: list[tuple[nn.Module, nn.Module]]) -> None:
    check_alike("vocab_size", (size for pair in roles for role in pair if (size := _vocabulary(role)) is not None))
    ours = [sender.agent for sender, _ in roles if isinstance(sender, Sender)]
    for setting in ("max_len", "channel", "eos"):
        check_alike(setting, (getattr(agent, setting) for agent in ours))


def check_game_suits(game: nn.Module, sender: nn.Module) -> None:
    if isinstance(sender, Sender) and type(game).__name__ == "SenderReceiverContinuousCommunication":
        raise InputError(
            "a DualRoleAgent says symbols; for a continuous channel, give (sender, receiver) pairs of EGG's"
        )
    needed = _CHANNEL_OF_STOCK_GAME.get(type(game).__name__)
    if isinstance(sender, Sender) and needed not in (None, sender.agent.channel):
        raise InputError(f'{type(game).__name__} expects agents with channel="{needed}", not "{sender.agent.channel}"')
    if has_fixed_length(sender) and any(getattr(one, "length_cost", 0) for one in game.modules()):
        warnings.warn("length_cost only rewards symbol 0 in messages of a fixed length; use eos=True", stacklevel=5)


def games_with_tensors(games: Iterable[nn.Module], agents: nn.Module) -> list[nn.Module]:
    """The games that hold tensors of their own (a learned loss, say), which must be trained, moved and saved."""

    def tensors(module: nn.Module) -> set[int]:
        return {id(tensor) for tensor in (*module.parameters(), *module.buffers())}

    theirs = tensors(agents)
    return [game for game in games if tensors(game) - theirs]
