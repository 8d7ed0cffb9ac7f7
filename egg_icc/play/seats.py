"""How `SelfPlayGame` holds its agents, and checks that they suit each other and their game."""

import warnings
from collections.abc import Iterable, Sequence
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


class ModulePair(nn.ModuleList):
    """An agent that is made of a sender and a receiver."""

    @property
    def sender(self) -> nn.Module:
        return self[0]

    @property
    def receiver(self) -> nn.Module:
        return self[1]


class AgentList(nn.ModuleList):
    """It also takes a `(sender, receiver)` tuple."""

    def __init__(self, agents: Iterable[Any] = ()) -> None:
        super().__init__([_as_module(agent) for agent in agents])

    def __setitem__(self, index: int, agent: Any) -> None:
        super().__setitem__(index, _as_module(agent))


def _as_module(agent: Any) -> nn.Module:
    return agent if isinstance(agent, DualRoleAgent | ModulePair) else ModulePair(modules_of(agent))


def modules_of(agent: Any) -> tuple[nn.Module, ...]:
    """The agent itself, or its sender and its receiver."""
    if isinstance(agent, DualRoleAgent):
        return (agent,)
    is_a_pair = isinstance(agent, Sequence | nn.ModuleList) and len(agent) == 2
    if is_a_pair and all(isinstance(role, nn.Module) for role in agent):
        return tuple(agent)
    raise InputError(f"expected a DualRoleAgent or a (sender, receiver) pair of modules, not {type(agent).__name__}")


class Seat(NamedTuple):
    """An agent's modules, and the sender and receiver that its games get."""

    modules: tuple[Any, ...]
    sender: Any
    receiver: Any


def new_seat(modules: tuple[Any, ...]) -> Seat:
    if len(modules) == 2:
        seat = Seat(modules, *modules)
    else:
        seat = Seat(modules, modules[0].as_sender(), modules[0].as_receiver())
    if isinstance(seat.sender, Sender):
        seat.sender.may_be_cut = False
    return seat


def has_fixed_length(sender: Any) -> bool:
    return isinstance(sender, Sender) and not (sender.agent.eos or sender.one_symbol)


def log_true_lengths(interaction: Interaction, sender: Any) -> None:
    """EGG counts up to the first 0, and `dump_interactions` would cut a message of fixed length there."""
    if not has_fixed_length(sender):
        return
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


def check_channels(seats: Sequence[Seat]) -> None:
    """A receiver may know more symbols than are said, as it does behind a wrapper that shifts them."""
    said = [size for seat in seats if (size := _vocabulary(seat.sender)) is not None]
    heard = [size for seat in seats if (size := _vocabulary(seat.receiver)) is not None]
    check_alike("vocab_size", said)
    check_alike("vocab_size", heard)
    if said and heard and heard[0] < said[0]:
        raise InputError(f"the senders have vocab_size={said[0]}, but the receivers only vocab_size={heard[0]}")
    ours = [seat.sender.agent for seat in seats if isinstance(seat.sender, Sender)]
    check_alike("max_len", (agent.max_len for agent in ours))
    check_alike("channel", (agent.channel for agent in ours))
    check_alike("eos", (agent.eos for agent in ours))


def check_game_suits(game: nn.Module, sender: nn.Module) -> None:
    if not isinstance(sender, Sender):
        return
    kind = type(game).__name__
    if kind == "SenderReceiverContinuousCommunication":
        raise InputError(
            "a DualRoleAgent says symbols; for a continuous channel, give (sender, receiver) pairs of EGG's"
        )
    needed = _CHANNEL_OF_STOCK_GAME.get(kind, sender.agent.channel)
    if needed != sender.agent.channel:
        raise InputError(f'{kind} expects agents with channel="{needed}", not "{sender.agent.channel}"')
    if has_fixed_length(sender) and any(getattr(part, "length_cost", 0) for part in game.modules()):
        warnings.warn("length_cost only rewards symbol 0 in messages of a fixed length; use eos=True", stacklevel=5)
