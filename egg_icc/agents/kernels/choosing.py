"""The softmax over symbols, for logits `[n, V]`. A vector's lanes are neighbouring symbols."""

import math

from egg_icc.agents.kernels.algebra import exp
from egg_icc.agents.kernels.lanes import WIDTH, Array, if_less, lanes, load, store, total


def softmax(shares: Array, logits: Array, best: Array, sharpness: float) -> None:
    """Of `logits * sharpness`, where `best` is the place of each row's highest."""
    for row in range(len(logits)):
        highest = logits[row, best[row]]
        for first in range(0, logits.shape[1], WIDTH):
            store(shares[row], first, exp((load(logits[row], first) - highest) * sharpness))
    for row in range(len(logits)):
        whole = lanes(0)
        for first in range(0, logits.shape[1], WIDTH):
            whole += load(shares[row], first)
        factor = 1 / total(whole)
        for first in range(0, logits.shape[1], WIDTH):
            store(shares[row], first, load(shares[row], first) * factor)


def softmax_backward(d: Array, shares: Array, sharpness: float) -> None:
    """Turns the gradient of the shares into that of the logits."""
    for row in range(len(d)):
        products = lanes(0)
        for first in range(0, d.shape[1], WIDTH):
            products += load(d[row], first) * load(shares[row], first)
        mean = total(products)
        for first in range(0, d.shape[1], WIDTH):
            store(d[row], first, (load(d[row], first) - mean) * load(shares[row], first) * sharpness)


def score(scores: Array, shares: Array, logits: Array, best: Array, symbols: Array) -> None:
    """`scores` `[3, n]` become each symbol's log-probability, the entropy, and the mean logit under the `shares`."""
    for row in range(len(logits)):
        highest = logits[row, best[row]]
        weighted = lanes(0)
        for first in range(0, logits.shape[1], WIDTH):
            share = load(shares[row], first)
            weighted += if_less(0.0, share, share * (load(logits[row], first) - highest), 0.0)  # a logit may be -inf
        log_highest_share = math.log(shares[row, best[row]])
        scores[0, row] = logits[row, symbols[row]] - highest + log_highest_share
        scores[1, row] = -total(weighted) - log_highest_share
        scores[2, row] = total(weighted) + highest


def score_backward(
    d_logits: Array, d_chosen: Array, d_entropies: Array, means: Array, shares: Array, logits: Array, symbols: Array
) -> None:
    for row in range(len(logits)):
        for first in range(0, logits.shape[1], WIDTH):
            share = load(shares[row], first)
            above_mean = if_less(0.0, share, load(logits[row], first) - means[row], 0.0)
            store(d_logits[row], first, share * (-d_chosen[row] - d_entropies[row] * above_mean))
        d_logits[row, symbols[row]] += d_chosen[row]
