"""What an architecture must define, and how an agent speaks and listens with it. Sequences are time-first."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.modules import module as global_hooks

from egg_icc.agents.channel import choose_symbols
from egg_icc.errors import InputError


@dataclass(frozen=True)
class NetworkSettings:
    """What an agent tells the networks that it builds. A network uses those that apply to it."""

    hidden: int
    max_len: int
    n_heads: int
    n_layers: int
    attention_init: str
    speaks_only: bool
    """True for a speaker's network that its agent does not also listen with."""
    position_scale: float = 0.1


class Network(nn.Module, ABC):
    """Turns an embedded item into outputs, one before each symbol, and an embedded message into one output.

    The agent does the rest: embeddings, logits, sampling and pointing. `D` is `settings.hidden`.
    """

    item_scale: ClassVar[float] = 2.0
    logit_scale: ClassVar[float] = 2.0
    score_scale: ClassVar[float] = 1.0
    symbol_std: ClassVar[float] = 1.0
    """The agent's defaults, chosen on validation items. These suit outputs of about unit variance."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings = settings

    def reset_parameters(self) -> None:
        """Take the weights of a newly built network. Override it if your constructor takes more than the settings."""
        own = self.state_dict()
        for name, weights in type(self)(self.settings).state_dict().items():
            if name in own and own[name].shape == weights.shape:  # a layer that was replaced resets itself
                own[name].copy_(weights)

    def longest_memory(self) -> float:
        """How often it can `advance` in a dialogue."""
        return math.inf

    @abstractmethod
    def begin(self, item: Tensor) -> tuple[Tensor, Any]:
        """`[B, D]` -> the output for the first symbol `[B, D]`, and any memory that `advance` needs."""

    @abstractmethod
    def advance(self, memory: Any, symbol: Tensor) -> tuple[Tensor, Any]:
        """The same for the next symbol, given the embedding `[B, D]` of the one just said."""

    @abstractmethod
    def encode(self, message: Tensor) -> Tensor:
        """What a listener makes of an embedded message: `[L, B, D]` -> `[B, D]`."""

    def encode_prefixes(self, message: Tensor) -> Tensor:
        """The same, had the message ended at each symbol: `[L, B, D]`. Override it if there is a quicker way."""
        return torch.stack([self.encode(message[: t + 1]) for t in range(len(message))])


class RecurrentNetwork(Network):
    """A recurrent state is much shorter than a layer-normed output, so it needs larger factors."""

    logit_scale, score_scale, symbol_std = 8.0, 4.0, 0.3

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        if settings.n_layers != 1:
            raise InputError(f"the {type(self).__name__} has one layer; n_layers is for the Transformer")

    def encode(self, message: Tensor) -> Tensor:
        return self.encode_prefixes(message)[-1]

    @abstractmethod
    def encode_prefixes(self, message: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Equations:
    """Speaking and listening with any network, in plain autograd. `table` is the role's symbol embeddings `[V, D]`."""

    network: Network

    def speak(
        self, item: Tensor, table: Tensor, scale: float, length: int, noise: Tensor | None, temperature: Any
    ) -> tuple[Tensor, Tensor]:
        """A message, as one-hots `[L, B, V]` and as symbols `[L, B]`. Without `noise` `[L, B, V]` it is greedy."""
        (output, memory), one_hots = self.network.begin(item), list[Tensor]()
        for t in range(length):
            if t:
                output, memory = self.network.advance(memory, one_hots[-1] @ table)
            logits = (_checked(output, item.shape) @ table.T * scale).to(table.dtype)  # Eq. 5 and 11
            one_hots.append(choose_symbols(logits if noise is None else logits + noise[t], temperature)[0])
        one_hot = torch.stack(one_hots)
        return one_hot, one_hot.argmax(-1)

    def follow(self, item: Tensor, table: Tensor, symbols: Tensor) -> Tensor:
        """The speaker's output before each symbol of a given message `[L, B]`: `[L, B, D]`."""
        output, memory = self.network.begin(item)
        outputs = [_checked(output, item.shape)]
        for symbol in torch.embedding(table, symbols[:-1]):
            output, memory = self.network.advance(memory, symbol)
            outputs.append(output)
        return torch.stack(outputs)

    def listen(self, table: Tensor, symbols: Tensor | None, one_hot: Tensor | None, prefixes: bool) -> Tensor:
        """The listener's output `[1, B, D]`, or `[L, B, D]` for all `prefixes`.

        The message is its `symbols`, whose `one_hot` then only takes the gradient, or a `one_hot` that may be soft.
        """
        if symbols is None:
            assert one_hot is not None
            message = one_hot @ table
        else:
            message = torch.embedding(table, symbols)
            message = message if one_hot is None else message + (one_hot - one_hot.detach()) @ table
        if prefixes:
            return _checked(self.network.encode_prefixes(message), message.shape)
        return _checked(self.network.encode(message), message.shape[1:])[None]


def _checked(output: Any, shape: torch.Size) -> Tensor:
    if not isinstance(output, Tensor) or output.shape != shape:
        given = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise InputError(f"expected the network to give an output of shape {list(shape)}, but it gave {given}")
    return output


_REPLACEABLE = frozenset(
    {"forward", "begin", "advance", "encode", "encode_prefixes", "_sa_block", "_mha_block", "_ff_block"}
)


def is_stock(module: Any, kind: Any) -> bool:
    """Whether a module is exactly of this kind, with no hook and no method replaced, so that a shortcut may skip it."""
    return type(module) is kind and not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or global_hooks._global_forward_hooks
        or global_hooks._global_forward_pre_hooks
        or global_hooks._global_backward_hooks
        or global_hooks._global_backward_pre_hooks
        or not module.__dict__.keys().isdisjoint(_REPLACEABLE)
    )
