"""Embedding and pointing, for items that have few features each, as one-hot attributes and lists of properties do."""

from typing import NamedTuple

import numpy as np

from egg_icc.agents.kernels.algebra import NORM_EPSILON, combine, sums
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


@inner
def _sum_rows(x: Floats, job: ItemJob, features: Integers, values: Floats, n: int) -> None:
    size, weight, bias, gain = job.hidden, floats(job.weight), floats(job.bias), np.float32(job.gain)
    for column in range(0, size - size % WIDTH, WIDTH):
        whole = lanes(0)
        for i in range(n):
            whole += values[i] * load_whole(weight + (features[i] * size + column))
        store_whole(x + column, gain * whole + load_whole(bias + column))
    for column in range(size - size % WIDTH, size):
        x[column] = bias[column]
        for i in range(n):
            x[column] += gain * values[i] * weight[features[i] * size + column]


@inner
def _sum_rows_backward(d: Floats, job: ItemJob, features: Integers, values: Floats, n: int) -> None:
    size, d_weight, gain = job.hidden, floats(job.weight), np.float32(job.gain)
    for column in range(0, size - size % WIDTH, WIDTH):
        d_whole = gain * load_whole(d + column)
        for i in range(n):
            place = d_weight + (features[i] * size + column)
            store_whole(place, load_whole(place) + values[i] * d_whole)
    for column in range(size - size % WIDTH, size):
        for i in range(n):
            d_weight[features[i] * size + column] += gain * values[i] * d[column]


def forward(numbers: tuple[int, ...], scale: float) -> None:
    """If the features are too many, this only sets the first of `features` to -1."""
    job = ItemJob(*numbers)
    size, starts, inverses = job.hidden, integers(job.features), floats(job.kept) + job.n_items * job.hidden
    features, values, output = starts + (job.n_items + 1), inverses + job.n_items, floats(job.output)
    if not _list_features(job, features, values):
        starts[0] = -1
        return
    for item in range(job.n_items):
        x, first = floats(job.kept) + item * size, starts[item]
        _sum_rows(x, job, features + first, values + first, starts[item + 1] - first)
        combine(x, 1.0, x, 0.0, x, -sums(x, x, size)[0] / size, size)
        inverse = inverses[item] = 1 / np.sqrt(sums(x, x, size)[1] / size + NORM_EPSILON)
        combine(x, inverse, x, 0.0, x, 0.0, size)
        if not job.n_messages:
            combine(output + item * size, scale, x, 0.0, x, 0.0, size)
        round_, place = divmod(item, job.context_size)
        for message in range(round_ * job.n_messages, (round_ + 1) * job.n_messages):
            output[message * job.context_size + place] = scale * sums(x, floats(job.encoded) + message * size, size)[1]


def backward(numbers: tuple[int, ...], scale: float) -> None:
    job = ItemJob(*numbers)
    size, starts, inverses = job.hidden, integers(job.features), floats(job.kept) + job.n_items * job.hidden
    features, values, d_output = starts + (job.n_items + 1), inverses + job.n_items, floats(job.output)
    d, d_bias = values + job.room, floats(job.bias)
    for item in range(job.n_items):
        x = floats(job.kept) + item * size
        if job.n_messages:
            combine(d, 0.0, x, 0.0, x, 0.0, size)
        else:
            combine(d, scale, d_output + item * size, 0.0, x, 0.0, size)
        round_, place = divmod(item, job.context_size)
        for message in range(round_ * job.n_messages, (round_ + 1) * job.n_messages):
            d_score, d_encoded = (
                scale * d_output[message * job.context_size + place],
                floats(job.d_encoded) + message * size,
            )
            combine(d, 1.0, d, d_score, floats(job.encoded) + message * size, 0.0, size)
            combine(d_encoded, 1.0, d_encoded, d_score, x, 0.0, size)
        (whole, slope), inverse = sums(d, x, size), np.float64(inverses[item])
        combine(d, inverse, d, -inverse * slope / size, x, -inverse * whole / size, size)
        combine(d_bias, 1.0, d_bias, 1.0, d, 0.0, size)
        first = starts[item]
        _sum_rows_backward(d, job, features + first, values + first, starts[item + 1] - first)
