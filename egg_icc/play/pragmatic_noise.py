"""The noise that turns a greedy speaker's one message into several candidates."""

from typing import NamedTuple

import torch
from torch import Tensor

from egg_icc.agents.channel import gumbel_noise


class CandidateNoise(NamedTuple):
    """The argmax of logits plus this noise is a sample from the softmax of `logits / temperature`."""

    n_rounds: int
    n_candidates: int
    temperature: float
    generator: torch.Generator
    like: Tensor
    """Has the noise's type and device."""

    def draw(self, length: int, vocab_size: int) -> Tensor:
        """`[L, B, N, V]`. The first candidate gets none, so it is the greedy message."""
        shape = (length, self.n_rounds, self.n_candidates, vocab_size)
        noise = gumbel_noise(shape, self.like, self.generator).mul_(self.temperature)
        noise[:, :, 0] = 0
        return noise
