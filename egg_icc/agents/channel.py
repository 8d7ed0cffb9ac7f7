"""What passes between agents: discrete symbols, and the gradient that straight-through Gumbel lets back."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

END = 0
"""The symbol that ends a variable-length message, as in EGG."""


@dataclass(frozen=True, eq=False)
class Message:
    """A batch of messages."""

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

    @staticmethod
    def join(messages: Sequence["Message"]) -> "Message":
        """One batch that a listener can hear in one pass."""
        if len(messages) == 1:
            return messages[0]
        symbols, lengths = torch.cat([m.symbols for m in messages]), torch.cat([m.lengths for m in messages])
        one_hots = [m.one_hot for m in messages if m.one_hot is not None]
        if not one_hots:
            return Message(symbols, lengths)
        # A speaker that gives no gradient (a frozen partner, say) must not cut off the others'.
        one_hots = [
            as_one_hot(m.symbols, one_hots[0].shape[2], one_hots[0]) if m.one_hot is None else m.one_hot
            for m in messages
        ]
        return Message(
            symbols, lengths, torch.cat([one_hot.transpose(0, 1) for one_hot in one_hots], 1).transpose(0, 1)
        )


def as_one_hot(symbols: Tensor, vocab_size: int, like: Tensor) -> Tensor:
    """`[...]` -> `[..., V]`, with the type and device of `like`."""
    return like.new_zeros(*symbols.shape, vocab_size).scatter_(-1, symbols.unsqueeze(-1), 1.0)


def gumbel_noise(shape: Sequence[int], like: Tensor, generator: torch.Generator | None) -> Tensor:
    """Added to logits, it makes their argmax a sample from their softmax."""
    uniform = torch.rand(shape, generator=generator, dtype=like.dtype, device=like.device)  # quicker than exponential_
    return uniform.clamp_(min=torch.finfo(like.dtype).tiny).log_().neg_().log_().neg_()


def straight_through(noisy_logits: Tensor, temperature: float | Tensor) -> Tensor:
    """The one-hot argmax going forward, and the tempered softmax going back (Jang et al., 2016)."""
    soft = (noisy_logits / temperature).softmax(-1)
    return as_one_hot(noisy_logits.argmax(-1), soft.shape[-1], soft) + (soft - soft.detach())


def still_speaking(is_end: Tensor) -> Tensor:
    """`[B, L]` -> `[B, L]`: 1 up to and including the first end symbol, then 0."""
    return torch.cat([torch.ones_like(is_end[:, :1]), (1 - is_end[:, :-1]).cumprod(1)], dim=1)


def last_symbol(is_end: Tensor) -> Tensor:
    """`[B, L]` -> `[B, L]`: 1 at the first end symbol, or at the last place if there is none."""
    return still_speaking(is_end) * torch.cat([is_end[:, :-1], torch.ones_like(is_end[:, :1])], dim=1)


def until_end(symbols: list[int], eos: bool) -> list[int]:
    """One message, up to and including its end symbol if it has one."""
    return symbols[: symbols.index(END) + 1] if eos and END in symbols else symbols
