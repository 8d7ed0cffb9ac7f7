"""What passes between agents: discrete symbols, and the gradient that straight-through Gumbel lets back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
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
    _is_hard: bool = field(default=False, repr=False)
    """Whether the one-hots are known to be those of a speaker, so that their values need no look."""
    _as_said: tuple[Tensor, Tensor | None, int] | None = field(default=None, repr=False)
    """The speaker's own symbols, one-hots and their version. A copy keeps them, and so shows what was changed."""

    def __post_init__(self) -> None:
        if self._as_said is None:
            object.__setattr__(self, "_as_said", (self.symbols, self.one_hot, _version(self.one_hot)))

    @property
    def is_mixed(self) -> bool:
        """Whether the one-hots are soft, or alone were changed. Then a listener hears them, and not the symbols."""
        assert self._as_said is not None
        symbols, one_hot, version = self._as_said
        changed = self.one_hot is not one_hot or _version(self.one_hot) != version
        if self.one_hot is None or (self._is_hard and not changed):
            return False
        values = self.one_hot.detach()
        return (changed and self.symbols is symbols) or not torch.allclose(values, values.round(), atol=1e-5)

    def as_heard(self, eos: bool, vocab_size: int, like: Tensor) -> Tensor:
        """`[B, L, V]`: what a listener hears, with the speaker's gradient."""
        if self.one_hot is None:
            return as_one_hot(self.symbols, vocab_size, like)
        if self.is_mixed:
            return self.one_hot
        symbols = self.symbols
        if eos:  # the gradient of stopping weighs what would have followed
            symbols = torch.where(still_speaking((symbols == END).long()).bool(), symbols, self.one_hot.argmax(-1))
        return as_one_hot(symbols, self.one_hot.shape[2], self.one_hot) + (self.one_hot - self.one_hot.detach())

    @staticmethod
    def join(messages: Sequence["Message"], eos: bool = False) -> "Message":
        """One batch that a listener can hear in one pass."""
        if len(messages) == 1:
            return messages[0]
        symbols, lengths = torch.cat([m.symbols for m in messages]), torch.cat([m.lengths for m in messages])
        like = next((m.one_hot for m in messages if m.one_hot is not None), None)
        if like is None:
            return Message(symbols, lengths)
        # A speaker that gives no gradient (a frozen partner, say) must not cut off the others'.
        mixed = any(m.is_mixed for m in messages)
        one_hots = [m.as_heard(eos, like.shape[2], like) if mixed or m.one_hot is None else m.one_hot for m in messages]
        one_hot = torch.cat([one.transpose(0, 1) for one in one_hots], 1).transpose(0, 1)
        return (
            replace(Message(symbols, lengths), one_hot=one_hot)
            if mixed
            else Message(symbols, lengths, one_hot, _is_hard=True)
        )


def _version(x: Tensor | None) -> int:
    return 0 if x is None or x.is_inference() else x._version


def as_one_hot(symbols: Tensor, vocab_size: int, like: Tensor) -> Tensor:
    """`[...]` -> `[..., V]`, with the type and device of `like`."""
    return like.new_zeros(*symbols.shape, vocab_size).scatter_(-1, symbols.unsqueeze(-1), 1.0)


def gumbel_noise(shape: Sequence[int], like: Tensor, generator: torch.Generator | None) -> Tensor:
    """Added to logits, it makes their argmax a sample from their softmax."""
    uniform = torch.rand(shape, generator=generator, dtype=like.dtype, device=like.device)  # quicker than exponential_
    return uniform.clamp_(min=torch.finfo(like.dtype).tiny).log_().neg_().log_().neg_()


def choose_symbols(noisy_logits: Tensor, temperature: float | Tensor) -> tuple[Tensor, Tensor]:
    """The argmax, as one-hots and as symbols. Going back, the one-hots are the tempered softmax (Jang et al., 2016)."""
    symbols = noisy_logits.detach().max(-1).indices  # quicker than argmax
    one_hot = as_one_hot(symbols, noisy_logits.shape[-1], noisy_logits)
    if not torch.is_grad_enabled():
        return one_hot, symbols
    soft = (noisy_logits / temperature).softmax(-1)
    return one_hot + (soft - soft.detach()), symbols


def still_speaking(is_end: Tensor) -> Tensor:
    """`[B, L]` -> `[B, L]`: 1 up to and including the first end symbol, then 0."""
    return torch.cat([torch.ones_like(is_end[:, :1]), (1 - is_end[:, :-1]).cumprod(1)], dim=1)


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
    said, first = message.symbols, int(eos)
    hit = torch.rand(said.shape, generator=generator, device=said.device) < chance
    hit = hit & (said != END) if eos else hit
    steps = torch.randint(1, vocab_size - first, said.shape, generator=generator, device=said.device)
    heard = torch.where(hit, (said - first + steps) % (vocab_size - first) + first, said)
    if message.one_hot is None:
        return replace(message, symbols=heard)
    one_hot = torch.where(hit.unsqueeze(2), as_one_hot(heard, vocab_size, message.one_hot), message.one_hot)
    return replace(message, symbols=heard, one_hot=one_hot)
