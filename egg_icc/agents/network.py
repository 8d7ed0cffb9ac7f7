"""What an architecture must define, and how an agent speaks and listens with it. Sequences are time-first."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from egg_icc.agents.channel import Heard, choose_symbols, chosen_and_entropies, last_symbol
from egg_icc.agents.embeddings import Embeddings, LinearItems, RoleEmbeddings, SymbolTable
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
    position_scale: float
    embed_dim: int
    vocab_size: int
    n_features: int | None
    attributes: Any
    """Each attribute's number of features, if the user gave them."""


class Speech(NamedTuple):
    """How a message is drawn."""

    length: int
    logit_factor: float
    noise: Tensor | None
    """Gumbel noise `[L, B, V]`. Without it, the speaker is greedy."""
    temperature: float | Tensor = 1.0
    straight_through: bool = True


class Path(ABC):
    """A way to speak and listen with a network: its plain equations, or a quicker equal of them."""

    @abstractmethod
    def speak(self, item: Tensor, table: SymbolTable, speech: Speech) -> tuple[Tensor, Tensor]:
        """A Gumbel message about each item `[B, D]`, as one-hots `[L, B, V]` and as symbols `[L, B]`."""

    @abstractmethod
    def sample(self, item: Tensor, table: SymbolTable, speech: Speech) -> tuple[Tensor, Tensor]:
        """A REINFORCE message: its symbols `[L, B]`, and the logits `[L, B, V]` from which they were drawn."""

    def score(self, logits: Tensor, symbols: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probabilities of what `sample` gave, and the entropies: both `[L, B]`."""
        return chosen_and_entropies(logits, symbols)

    @abstractmethod
    def logits(self, item: Tensor, table: SymbolTable, symbols: Tensor, logit_factor: float) -> Tensor:
        """`[L, B, V]`: the speaker's logits before each symbol of a given message `[L, B]`."""

    @abstractmethod
    def listen(self, table: SymbolTable, symbols: Tensor | None, one_hot: Tensor | None, prefixes: bool) -> Tensor:
        """The listener's output `[1, B, D]`, or `[L, B, D]` for all `prefixes`.

        The message is its `symbols`, whose `one_hot` then only takes the gradient, or a `one_hot` that may be soft.
        """

    def listen_to_end(self, table: SymbolTable, heard: Heard, eos: bool) -> Tensor:
        """The listener's output `[B, D]` at each message's end symbol, or else after its last symbol."""
        outputs = self.listen(table, heard.symbols, heard.one_hot, prefixes=eos)
        if not eos:
            return outputs.squeeze(0)
        return (outputs * last_symbol(heard.is_end).T.unsqueeze(-1)).sum(0)


class Architecture(nn.Module, ABC):
    """What an agent needs of its `arch`. It is built from `NetworkSettings`."""

    item_scale: ClassVar[float] = 2.0
    logit_scale: ClassVar[float] = 2.0
    one_symbol_logit_scale: ClassVar[float] = 0.5
    score_scale: ClassVar[float] = 1.0
    """The agent's defaults, chosen on validation items. These suit outputs of about unit variance."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings = settings

    @classmethod
    @abstractmethod
    def build_embeddings(cls, settings: NetworkSettings, item_encoder: nn.Module | None) -> RoleEmbeddings: ...

    @abstractmethod
    def plain_path(self) -> Path: ...


class Network(Architecture):
    """Turns an embedded item into outputs, one before each symbol, and an embedded message into one output.

    The agent does the rest: embeddings, logits, sampling and pointing. `D` is `settings.hidden`.
    """

    symbol_std: ClassVar[float] = 1.0
    narrow_inputs: ClassVar[bool] = False
    """Whether it reads symbols of size `settings.embed_dim`, and not of size `D`."""

    @classmethod
    def build_embeddings(cls, settings: NetworkSettings, item_encoder: nn.Module | None) -> RoleEmbeddings:
        items = LinearItems(settings.n_features or 0, settings.hidden) if item_encoder is None else item_encoder
        return Embeddings(
            items, settings.vocab_size, settings.embed_dim, settings.hidden, cls.symbol_std, cls.narrow_inputs
        )

    def plain_path(self) -> Path:
        return Equations(self)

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

    logit_scale = 8.0
    one_symbol_logit_scale = 2.0
    score_scale = 4.0
    symbol_std = 0.3
    narrow_inputs = True

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        if settings.n_layers != 1:
            raise InputError(f"the {type(self).__name__} has one layer; n_layers is for the Transformer")

    def encode(self, message: Tensor) -> Tensor:
        return self.encode_prefixes(message)[-1]

    @abstractmethod
    def encode_prefixes(self, message: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Equations(Path):
    """The `Path` of any network, in plain autograd."""

    network: Network
    logit_bias: Tensor | None = None

    def speak(self, item: Tensor, table: SymbolTable, speech: Speech) -> tuple[Tensor, Tensor]:
        one_hots: list[Tensor] = []
        to_logits = self._to_logits(table, speech.logit_factor)
        output, memory = self._begin(item)
        for t in range(speech.length):
            if t:
                output, memory = self.network.advance(memory, one_hots[-1] @ table.inputs)
            logits = to_logits(output)
            noisy = logits if speech.noise is None else logits + speech.noise[t]
            one_hots.append(choose_symbols(noisy, speech.temperature, speech.straight_through)[0])
        one_hot = torch.stack(one_hots)
        return one_hot, one_hot.argmax(-1)

    def sample(self, item: Tensor, table: SymbolTable, speech: Speech) -> tuple[Tensor, Tensor]:
        symbols: list[Tensor] = []
        logits: list[Tensor] = []
        to_logits = self._to_logits(table, speech.logit_factor)
        output, memory = self._begin(item)
        for t in range(speech.length):
            if t:
                output, memory = self.network.advance(memory, torch.embedding(table.inputs, symbols[-1]))
            logits.append(to_logits(output))
            noisy = logits[t].detach() if speech.noise is None else logits[t].detach() + speech.noise[t]
            symbols.append(noisy.max(-1).indices)
        return torch.stack(symbols), torch.stack(logits)

    def logits(self, item: Tensor, table: SymbolTable, symbols: Tensor, logit_factor: float) -> Tensor:
        output, memory = self._begin(item)
        outputs = [output]
        for symbol in torch.embedding(table.inputs, symbols[:-1]):
            output, memory = self.network.advance(memory, symbol)
            outputs.append(output)
        return self._to_logits(table, logit_factor)(torch.stack(outputs))

    def listen(self, table: SymbolTable, symbols: Tensor | None, one_hot: Tensor | None, prefixes: bool) -> Tensor:
        if symbols is None:
            assert one_hot is not None
            message = one_hot @ table.inputs
        else:
            message = torch.embedding(table.inputs, symbols)
            if one_hot is not None:
                message = message + (one_hot - one_hot.detach()) @ table.inputs
        length, batch = message.shape[:2]
        hidden = table.outputs.shape[1]
        if prefixes:
            outputs = self.network.encode_prefixes(message)
            _check_output(outputs, (length, batch, hidden))
            return outputs
        output = self.network.encode(message)
        _check_output(output, (batch, hidden))
        return output[None]

    def _begin(self, item: Tensor) -> tuple[Tensor, Any]:
        output, memory = self.network.begin(item)
        _check_output(output, item.shape)
        return output, memory

    def _to_logits(self, table: SymbolTable, logit_factor: float) -> Callable[[Tensor], Tensor]:
        """Eq. 5 and 11."""
        weight = table.outputs * logit_factor
        return lambda output: F.linear(output, weight, self.logit_bias).to(table.inputs.dtype)


def _check_output(output: Any, shape: tuple[int, ...]) -> None:
    if not isinstance(output, Tensor) or output.shape != shape:
        given = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise InputError(f"expected the network to give an output of shape {list(shape)}, but it gave {given}")
