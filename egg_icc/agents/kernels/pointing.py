"""The pointing module and its loss, forward and back at once."""

from typing import NamedTuple

import numpy as np

from egg_icc.agents.kernels.algebra import combine, sums
from egg_icc.agents.kernels.lanes import floats, integers


class PointingJob(NamedTuple):
    """Sizes, and addresses of contiguous tensors. Gradients are added to what their buffers hold."""

    batch: int
    context_size: int
    hidden: int
    encoded: int
    candidates: int
    """`[B, K, D]`: embedded, and times the scale of the scores."""
    places: int
    scores: int
    loss: int
    d_encoded: int
    d_candidates: int


def forward_and_back(numbers: tuple[int, ...], weight: float) -> None:
    """The loss is `weight` times the sum over rounds of the target's negative log-likelihood."""
    job = PointingJob(*numbers)
    size, n, whole_loss = job.hidden, job.context_size, 0.0
    for round_ in range(job.batch):
        encoded, d_encoded = floats(job.encoded) + round_ * size, floats(job.d_encoded) + round_ * size
        candidates, d_candidates = (
            floats(job.candidates) + round_ * n * size,
            floats(job.d_candidates) + round_ * n * size,
        )
        scores, place, highest, whole = floats(job.scores) + round_ * n, integers(job.places)[round_], -np.inf, 0.0
        for k in range(n):
            scores[k] = sums(encoded, candidates + k * size, size)[1]
            highest = max(highest, scores[k])
        for k in range(n):
            whole += np.exp(scores[k] - highest)
        whole_loss += np.log(whole) + highest - scores[place]
        for k in range(n):
            d_score = weight * (np.exp(scores[k] - highest) / whole - (k == place))
            combine(d_encoded, 1.0, d_encoded, d_score, candidates + k * size, 0.0, size)
            combine(d_candidates + k * size, 1.0, d_candidates + k * size, d_score, encoded, 0.0, size)
    floats(job.loss)[0] += weight * whole_loss
