"""A speaker that sees the round's context as a set, so that it cannot know where the listener finds the target."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.calling import Aux
from egg_icc.agents.embeddings import GAIN, RoleEmbeddings
from egg_icc.errors import InputError

CONTEXT_MEAN = "context_mean"
"""The key in `aux_input` of all that a speaker sees of the context: the mean of its items, `[B, F]`."""


class ContextAgent(DualRoleAgent):
    """An agent that speaks about a mixture of its target and of what sets the target apart from the context.

        item = (1 - gate) * embed(target) + gate * embed(target - mean of the context)

    The gate is learned, with a number for each dimension. It starts at 0, where this is a plain `DualRoleAgent`.
    Without a context in `aux_input`, nothing is subtracted. Otherwise it takes a `DualRoleAgent`'s arguments.
    The mean leaves out the further distractors of `in_batch`.

    >>> agent, items = ContextAgent(6, vocab_size=10, max_len=3, hidden=16), torch.eye(6)
    >>> agent.speak(items, with_context([agent], items.expand(6, 6, 6))).symbols.shape
    torch.Size([6, 3])
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        embeddings = self.speaking_embeddings
        embeddings.context_gate = _Gate(embeddings.table().outputs.shape[1])

    def embed_target(
        self, items: Any, aux_input: Aux, generator: torch.Generator | None, embeddings: RoleEmbeddings | None = None
    ) -> Tensor:
        target = super().embed_target(items, aux_input, generator, embeddings)
        if not aux_input or CONTEXT_MEAN not in aux_input:
            return target
        contrast = super().embed_target(items - aux_input[CONTEXT_MEAN], aux_input, generator, embeddings)
        gate: Any = self.speaking_embeddings.context_gate
        return target + gate() * (contrast - target)


class _Gate(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(size))

    def reset_parameters(self) -> None:
        self.weight.data.zero_()

    def forward(self) -> Tensor:
        return GAIN * self.weight


def sees_context(speakers: Iterable[nn.Module]) -> bool:
    return any(isinstance(speaker, ContextAgent) for speaker in speakers)


def with_context(speakers: Iterable[nn.Module], contexts: Any, aux_input: Aux = None) -> Aux:
    """The `aux_input` with which these speakers talk in these contexts `[B, K, F]`. It owes nothing to their order."""
    if not sees_context(speakers):
        return aux_input
    if not isinstance(contexts, Tensor) or contexts.dim() < 3 or not contexts.is_floating_point():
        raise InputError("a speaker that sees the context needs it as one float tensor [batch, context, features]")
    # A sum's rounding depends on the order of its terms, and so could give the target's place away.
    in_a_fixed_order = contexts.sort(dim=1).values
    return {**(aux_input or {}), CONTEXT_MEAN: in_a_fixed_order.mean(1)}
