"""Embedding and pointing, for items that have few features each, as one-hot attributes and lists of properties do."""

from typing import NamedTuple

import numpy as np

from egg_icc.agents.kernels.algebra import NORM_EPSILON
from egg_icc.agents.kernels.lanes import (
    WIDTH,
    Floats,
    Integers,
    floats,
    inner,
    integers,
    lanes,
    load_whole,
    lowest_bit,
    not_zero,
    store_whole,
    total,
)


class ItemJob(NamedTuple):
    """Sizes, and addresses of contiguous tensors. Going back, `weight`, `bias` and `output` are their gradients."""

    n_items: int
    n_features: int
    hidden: int
    gain: int
    room: int
    """The most features that all items together may have."""
    context_size: int
    n_messages: int
    """For each round. With none, the output is the embedded items, and else their scores `[B, n_messages, K]`."""
    items: int
    features: int
    """Long `[n_items + 1 + room]`: where each item's features begin, then those features."""
    kept: int
    """The normalised items, their inverse deviations, those features' values, and room for one more item."""
    encoded: int
    weight: int
    bias: int
    output: int
    d_encoded: int = 0


@inner
def _combine(out: Floats, a: float, x: Floats, b: float, y: Floats, c: float, n: int) -> None:
    """`out = a * x + b * y + c`"""
    blocked = n - n % WIDTH
    for i in range(0, blocked, WIDTH):
        store_whole(out + i, a * load_whole(x + i) + b * load_whole(y + i) + c)
    for i in range(blocked, n):
        out[i] = a * x[i] + b * y[i] + c


@inner
def _sums(x: Floats, y: Floats, n: int) -> tuple[float, float]:
    """Of `x`, and of `x * y`."""
    plain, products, blocked = lanes(0), lanes(0), n - n % WIDTH
    for i in range(0, blocked, WIDTH):
        plain += load_whole(x + i)
        products += load_whole(x + i) * load_whole(y + i)
    first, second = total(plain), total(products)
    for i in range(blocked, n):
        first, second = first + x[i], second + x[i] * y[i]
    return first, second


@inner
def _list_features(job: ItemJob, features: Integers, values: Floats) -> bool:
    starts, count = integers(job.features), 0
    for item in range(job.n_items):
        starts[item], row = count, floats(job.items) + item * job.n_features
        for first in range(0, job.n_features, 64):
            bits, left = 0, min(64, job.n_features - first)
            for i in range(0, left - left % WIDTH, WIDTH):
                bits |= not_zero(load_whole(row + (first + i))) << i
            for i in range(left - left % WIDTH, left):
                bits |= int(row[first + i] != 0) << i
            if count + 64 > job.room:
                return False
            while bits:
                feature = features[count] = first + lowest_bit(bits)
                values[count], count, bits = row[feature], count + 1, bits & (bits - 1)
    starts[job.n_items] = count
    return True


def forward(numbers: tuple[int, ...], scale: float) -> None:
    """If the features are too many, this only sets the first of `features` to -1."""
    job = ItemJob(*numbers)
    size, starts, inverses = job.hidden, integers(job.features), floats(job.kept) + job.n_items * job.hidden
    features, values, output = starts + (job.n_items + 1), inverses + job.n_items, floats(job.output)
    if not _list_features(job, features, values):
        starts[0] = -1
        return
    for item in range(job.n_items):
        x, bias = floats(job.kept) + item * size, floats(job.bias)
        _combine(x, 1.0, bias, 0.0, bias, 0.0, size)
        for i in range(starts[item], starts[item + 1]):
            _combine(x, 1.0, x, np.float64(job.gain * values[i]), floats(job.weight) + features[i] * size, 0.0, size)
        _combine(x, 1.0, x, 0.0, x, -_sums(x, x, size)[0] / size, size)
        inverse = inverses[item] = 1 / np.sqrt(_sums(x, x, size)[1] / size + NORM_EPSILON)
        _combine(x, inverse, x, 0.0, x, 0.0, size)
        if not job.n_messages:
            _combine(output + item * size, scale, x, 0.0, x, 0.0, size)
        round_, place = divmod(item, job.context_size)
        for message in range(round_ * job.n_messages, (round_ + 1) * job.n_messages):
            output[message * job.context_size + place] = scale * _sums(x, floats(job.encoded) + message * size, size)[1]


def backward(numbers: tuple[int, ...], scale: float) -> None:
    job = ItemJob(*numbers)
    size, starts, inverses = job.hidden, integers(job.features), floats(job.kept) + job.n_items * job.hidden
    features, values, d_output = starts + (job.n_items + 1), inverses + job.n_items, floats(job.output)
    d, d_bias = values + job.room, floats(job.bias)
    for item in range(job.n_items):
        x = floats(job.kept) + item * size
        if job.n_messages:
            _combine(d, 0.0, x, 0.0, x, 0.0, size)
        else:
            _combine(d, scale, d_output + item * size, 0.0, x, 0.0, size)
        round_, place = divmod(item, job.context_size)
        for message in range(round_ * job.n_messages, (round_ + 1) * job.n_messages):
            d_score, d_encoded = (
                scale * d_output[message * job.context_size + place],
                floats(job.d_encoded) + message * size,
            )
            _combine(d, 1.0, d, d_score, floats(job.encoded) + message * size, 0.0, size)
            _combine(d_encoded, 1.0, d_encoded, d_score, x, 0.0, size)
        (whole, slope), inverse = _sums(d, x, size), np.float64(inverses[item])
        _combine(d, inverse, d, -inverse * slope / size, x, -inverse * whole / size, size)
        _combine(d_bias, 1.0, d_bias, 1.0, d, 0.0, size)
        for i in range(starts[item], starts[item + 1]):
            row = floats(job.weight) + features[i] * size
            _combine(row, 1.0, row, np.float64(job.gain * values[i]), d, 0.0, size)
