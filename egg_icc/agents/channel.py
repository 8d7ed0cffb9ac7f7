"""What passes between agents: discrete symbols, and the gradient that straight-through Gumbel lets back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

END = 0
"""The symbol that ends a variable-length message, as in EGG."""


@dataclass(frozen=True, eq=False)
class Message:
    """A batch of messages. To put noise in the channel, `dataclasses.replace` its `symbols` or its `one_hot`."""

    symbols: Tensor
    """Long `[B, L]`. With an end symbol, everything after it is 0."""
    lengths: Tensor
    """`[B]`: symbols up to and including the end symbol. Differentiable while a Gumbel speaker trains."""
    one_hot: Tensor | None = None
    """`[B, L, V]`: the path of the gradient while a Gumbel speaker trains. It is not cut at the end symbol."""
    log_probs: Tensor | None = None
    """`[B, L]`, from a REINFORCE speaker; 0 after the end symbol."""
    entropies: Tensor | None = None
    """`[B, L]`, likewise."""
    _is_hard: bool | None = field(default=None, repr=False)
    """Whether a speaker made the one-hots hard or relaxed, so that their values need no look. None if unknown."""
    _as_said: tuple[Tensor, Tensor | None, int, int] | None = field(default=None, repr=False)
    """The speaker's own symbols, one-hots and their versions. A copy keeps them, and so shows what was changed."""

    def __post_init__(self) -> None:
        if self._as_said is None:
            as_said = (self.symbols, self.one_hot, _version(self.symbols), _version(self.one_hot))
            object.__setattr__(self, "_as_said", as_said)

    @staticmethod
    def of_symbols(symbols: Tensor, eos: bool, dtype: torch.dtype) -> "Message":
        """A message that takes no gradient."""
        if not eos:
            return Message(symbols.contiguous(), symbols.new_full(symbols.shape[:1], symbols.shape[1], dtype=dtype))
        is_end = symbols == END
        spoken = is_end.cumsum(1) == is_end  # no end symbol came before
        return Message((symbols * spoken).contiguous(), spoken.sum(1, dtype=dtype))

    @staticmethod
    def with_gradient(symbols: Tensor, one_hot: Tensor, eos: bool, is_hard: bool) -> "Message":
        """A Gumbel speaker's message in training."""
        said = Message.of_symbols(symbols, eos, one_hot.dtype)
        lengths = still_speaking(one_hot[..., END]).sum(1) if eos else said.lengths
        return Message(said.symbols, lengths, one_hot, _is_hard=is_hard)

    @staticmethod
    def sampled(symbols: Tensor, log_probs: Tensor, entropies: Tensor, eos: bool) -> "Message":
        """A REINFORCE speaker's message, given all three `[B, L]` as if it had no end."""
        said = Message.of_symbols(symbols, eos, log_probs.dtype)
        spoken = torch.arange(symbols.shape[1], device=symbols.device) < said.lengths.unsqueeze(1)
        return Message(said.symbols, said.lengths, None, log_probs * spoken, entropies * spoken)

    @property
    def is_mixed(self) -> bool:
        """Whether the one-hots are soft, or alone were changed. Then a listener hears them, and not the symbols."""
        if self.one_hot is None:
            return False
        if self._is_hard is not None and not self._has_new_one_hot:
            return not self._is_hard
        assert self._as_said is not None
        if self._has_new_one_hot and self.symbols is self._as_said[0]:
            return True
        values = self.one_hot.detach()
        return not torch.allclose(values, values.round(), atol=1e-5)

    @property
    def _has_new_one_hot(self) -> bool:
        assert self._as_said is not None
        _, one_hot, _, version = self._as_said
        return self.one_hot is not one_hot or _version(self.one_hot) != version

    @property
    def _is_as_said(self) -> bool:
        """Whether a speaker made it, and nothing has changed it."""
        assert self._as_said is not None
        symbols, _, version, _ = self._as_said
        has_new_symbols = self.symbols is not symbols or _version(self.symbols) != version
        return self._is_hard is not None and not has_new_symbols and not self._has_new_one_hot

    def as_heard(self, eos: bool, vocab_size: int, like: Tensor) -> Tensor:
        """`[B, L, V]`: what a listener hears, with the speaker's gradient."""
        if self.one_hot is None:
            return as_one_hot(self.symbols, vocab_size, like)
        is_relaxed = self._is_hard is False and not self._has_new_one_hot
        if self._is_as_said or (self.is_mixed and not is_relaxed):
            return self.one_hot
        symbols = self.symbols
        if eos:  # the gradient of stopping weighs what would have followed
            spoken = still_speaking((symbols == END).long()).bool()
            symbols = torch.where(spoken, symbols, self.one_hot.argmax(-1))
        hard = as_one_hot(symbols, self.one_hot.shape[2], self.one_hot) + (self.one_hot - self.one_hot.detach())
        if not is_relaxed:
            return hard
        was_replaced = symbols != self.one_hot.argmax(-1)
        return torch.where(was_replaced.unsqueeze(2), hard, self.one_hot)

    @staticmethod
    def join(messages: Sequence["Message"], eos: bool = False) -> "Message":
        """One batch that a listener can hear in one pass."""
        if len(messages) == 1:
            return messages[0]
        symbols = torch.cat([message.symbols for message in messages])
        lengths = torch.cat([message.lengths for message in messages])
        like = next((message.one_hot for message in messages if message.one_hot is not None), None)
        if like is None:
            return Message(symbols, lengths)

        # A speaker that gives no gradient (a frozen partner, say) must not cut off the others'.
        is_mixed = any(message.is_mixed for message in messages)
        one_hots = [message.as_heard(eos, like.shape[2], like) for message in messages]
        one_hot = torch.cat([one.transpose(0, 1) for one in one_hots], 1).transpose(0, 1)
        if is_mixed:
            return replace(Message(symbols, lengths), one_hot=one_hot)
        return Message(symbols, lengths, one_hot, _is_hard=True)


class Heard(NamedTuple):
    """A message as a listening network takes it, time-first."""

    symbols: Tensor | None
    """`[L, B]`, or None if the listener hears the one-hots themselves."""
    one_hot: Tensor | None
    """`[L, B, V]`. Beside symbols, it only takes the gradient."""
    is_end: Tensor
    """`[B, L]`: how far each symbol is the end symbol."""

    @staticmethod
    def of(message: Message | Tensor, eos: bool, vocab_size: int, like: Tensor) -> "Heard":
        one_hot = None
        if isinstance(message, Tensor):
            heard = message
        elif message.one_hot is not None and (eos or message.is_mixed):
            heard = message.as_heard(eos, vocab_size, like)
        else:
            heard = message.symbols
            one_hot = None if message.one_hot is None else message.one_hot.transpose(0, 1)
        if heard.dim() == 3:
            return Heard(None, heard.transpose(0, 1), heard[..., END])
        return Heard(heard.T, one_hot, (heard == END).to(like.dtype))


def _version(x: Tensor | None) -> int:
    return 0 if x is None or x.is_inference() else x._version


def as_one_hot(symbols: Tensor, vocab_size: int, like: Tensor) -> Tensor:
    """`[...]` -> `[..., V]`, with the type and device of `like`."""
    return like.new_zeros(*symbols.shape, vocab_size).scatter_(-1, symbols.unsqueeze(-1), 1.0)


def with_end_symbol(one_hot: Tensor) -> Tensor:
    """`[B, L, V]` -> `[B, L + 1, V]`: EGG's senders append an end symbol to every message."""
    end = one_hot.new_zeros(len(one_hot), 1, one_hot.shape[2])
    end.select(2, END).fill_(1)
    return torch.cat([one_hot, end], 1)


def gumbel_noise(shape: Sequence[int], like: Tensor, generator: torch.Generator | None) -> Tensor:
    """Added to logits, it makes their argmax a sample from their softmax."""
    uniform = torch.rand(shape, generator=generator, dtype=like.dtype, device=like.device)  # quicker than exponential_
    return uniform.clamp_(min=torch.finfo(like.dtype).tiny).log_().neg_().log_().neg_()


def choose_symbols(
    noisy_logits: Tensor, temperature: float | Tensor, straight_through: bool = True
) -> tuple[Tensor, Tensor]:
    """The argmax, as one-hots and as symbols. Going back, the one-hots are the tempered softmax (Jang et al., 2016).

    Without `straight_through`, they are that softmax going forward too.
    """
    symbols = noisy_logits.detach().max(-1).indices  # quicker than argmax
    if not straight_through:
        return (noisy_logits / temperature).softmax(-1), symbols
    one_hot = as_one_hot(symbols, noisy_logits.shape[-1], noisy_logits)
    if not torch.is_grad_enabled():
        return one_hot, symbols
    soft = (noisy_logits / temperature).softmax(-1)
    return one_hot + (soft - soft.detach()), symbols


def chosen_and_entropies(logits: Tensor, symbols: Tensor) -> tuple[Tensor, Tensor]:
    """What REINFORCE needs of logits `[..., V]`: the log-probabilities of the symbols `[...]`, and the entropies."""
    log_probs = logits.log_softmax(-1)
    finite = log_probs.clamp(min=torch.finfo(log_probs.dtype).min)  # a symbol may be ruled out
    return log_probs.gather(-1, symbols.unsqueeze(-1)).squeeze(-1), -(log_probs.exp() * finite).sum(-1)


def still_speaking(is_end: Tensor) -> Tensor:
    """`[B, L]` -> `[B, L]`: 1 up to and including the first end symbol, then 0."""
    return F.pad((1 - is_end[:, :-1]).cumprod(1), (1, 0), value=1)


def last_symbol(is_end: Tensor) -> Tensor:
    """`[B, L]` -> `[B, L]`: 1 at the first end symbol, or at the last place if there is none."""
    return still_speaking(is_end) * torch.cat([is_end[:, :-1], torch.ones_like(is_end[:, :1])], dim=1)


def until_end(symbols: list[int], eos: bool) -> list[int]:
    """One message, up to and including its end symbol if it has one."""
    return symbols[: symbols.index(END) + 1] if eos and END in symbols else symbols


def with_noise(
    message: Message, chance: float, vocab_size: int, eos: bool, generator: torch.Generator | None
) -> Message:
    """Each symbol becomes another, drawn uniformly, with this chance. The speaker gets no gradient from such a symbol.

    The end symbol is neither lost nor made, so a message keeps its length.
    """
    if not chance:
        return message
    said = message.symbols
    first = int(eos)
    hit = torch.rand(said.shape, generator=generator, device=said.device) < chance
    hit = hit & (said != END) if eos else hit
    steps = torch.randint(1, vocab_size - first, said.shape, generator=generator, device=said.device)
    heard = torch.where(hit, (said - first + steps) % (vocab_size - first) + first, said)
    if message.one_hot is None:
        return replace(message, symbols=heard)
    one_hot = torch.where(hit.unsqueeze(2), as_one_hot(heard, vocab_size, message.one_hot), message.one_hot)
    if message._is_as_said:  # then it is known without a look whether the one-hots are hard
        return replace(message, symbols=heard, one_hot=one_hot, _as_said=None)
    return replace(message, symbols=heard, one_hot=one_hot)
