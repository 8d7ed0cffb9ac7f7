"""The Transformer of `agents/transformer.py`, forward and back, at any depth.

A token is `[query, key, value, itself]`, as its layer takes it. Slot 0 holds the step's marker, and the others what it
attends to. The first layer's tokens last from step to step. Only the marker goes through the last layer.
"""

from typing import NamedTuple

from egg_icc.agents.kernels.algebra import (
    Weights,
    add,
    add_shared,
    add_shared_backward,
    clear,
    copy,
    dot,
    gather,
    layer_norm,
    layer_norm_backward,
    linear,
    linear_backward,
    softmax,
    softmax_backward,
)
from egg_icc.agents.kernels.channel import add_to_rounds, emit, emit_backward, read_rounds, token_backward, token_rows
from egg_icc.agents.kernels.jobs import (
    Job,
    logits_size,
    symbol_scratch,
    token_size,
    transformer_record,
    transformer_step,
    transformer_tape,
)
from egg_icc.agents.kernels.lanes import WIDTH, Tile, floats, if_less, inner, lanes, tensors, tile, total
from egg_icc.agents.kernels.rows import clear_gradients, project, project_backward

# Where each pair of a layer's weight and bias is among its addresses.
_IN, _OUT, _WIDEN, _NARROW, _ATTENTION_NORM, _ITEM_NORM, _LAST_NORM, _PER_LAYER = range(0, 16, 2)


class Record(NamedTuple):
    """What the backward pass needs of one token in one layer. It begins with the next layer's token."""

    output: Tile
    mixed: Tile
    attended: Tile
    with_item: Tile
    normed: Tile
    wide: Tile
    narrowed: Tile


class Scratch(NamedTuple):
    tokens: Tile
    d_tokens: Tile
    d_upper: Tile
    """The gradients of two layers' tokens, which take turns."""
    shares: Tile
    d_shares: Tile
    item: Tile
    d_item: Tile
    d_mixed: Tile
    d_wide: Tile
    d_symbol: Tile
    records: Tile
    """Those of one step, if there are several layers."""


@inner
def _record(job: Job, at: Tile) -> Record:
    size = job.hidden
    wide = at + (8 * size + 2)
    return Record(
        at + 3 * size, at + 4 * size, at + 5 * size, at + (6 * size + 1), at + (7 * size + 2), wide, wide + job.wide
    )


@inner
def _scratch(job: Job) -> Scratch:
    slots, items = job.n_seen + job.n_steps, job.n_layers * job.hidden
    tokens, n = tile(job.scratch), token_size(job) * slots
    shares = tokens + 4 * n
    item = shares + 2 * slots
    d_mixed = item + 2 * items
    d_wide = d_mixed + job.hidden
    d_symbol = d_wide + job.wide
    return Scratch(
        tokens,
        tokens + n,
        tokens + 2 * n,
        shares,
        shares + slots,
        item,
        item + items,
        d_mixed,
        d_wide,
        d_symbol,
        d_symbol + symbol_scratch(job),
    )


@inner
def _columns(job: Job) -> tuple[int, int]:
    """The first column that is read of a token other than the marker, and their number."""
    return (job.hidden, 2 * job.hidden) if job.n_layers == 1 else (0, 4 * job.hidden)


@inner
def _load_token(job: Job, tokens: Tile, token: int, start: int) -> None:
    first, n = _columns(job)
    out, rows = tokens + (token + 1) * token_size(job), floats(job.rows) + first
    gather(out + first, rows, token_rows(job, token, start), job.row_size, n)
    add_shared(out + first, tensors(job.weights)[_IN + 1] + first, 3 * job.hidden - first)
    if token >= job.first_symbol:
        add_shared(out + first, rows + (job.first_position + token - job.first_symbol) * job.row_size, n)


@inner
def _load_token_backward(job: Job, s: Scratch, token: int, start: int) -> None:
    first, n = _columns(job)
    d = s.d_tokens + (token + 1) * token_size(job)
    token_backward(s.d_symbol, job, token, start, d, first, n)
    add_shared_backward(tensors(job.d_weights)[_IN + 1] + first, d + first, 3 * job.hidden - first)
    if token >= job.first_symbol:
        row = job.first_position + token - job.first_symbol
        add_shared_backward(floats(job.d_rows) + (row * job.row_size + first), d + first, n)


@inner
def _load_marker(job: Job, tokens: Tile, step: int) -> None:
    clear(tokens, job.row_size)
    add_shared(tokens, floats(job.rows) + job.marker * job.row_size, job.row_size)
    add_shared(tokens, tensors(job.weights)[_IN + 1], 3 * job.hidden)
    if job.marker_is_placed:
        add_shared(tokens, floats(job.rows) + (job.first_position + step) * job.row_size, job.row_size)


@inner
def _load_marker_backward(job: Job, d: Tile, step: int) -> None:
    d_marker, d_bias = floats(job.d_rows) + job.marker * job.row_size, tensors(job.d_weights)[_IN + 1]
    d_position = floats(job.d_rows) + (job.first_position + step) * job.row_size
    for i in range(job.row_size):
        whole = total(d[i])
        d_marker[i] += whole
        if i < 3 * job.hidden:
            d_bias[i] += whole
        if job.marker_is_placed:
            d_position[i] += whole


@inner
def _shares(shares: Tile, query: Tile, keys: Tile, stride: int, n: int, size: int) -> None:
    """How much one head attends to each of `n` tokens, which lie `stride` apart."""
    for j in range(n):
        shares[j] = dot(query, keys + j * stride, size)
    softmax(shares, shares, n, 1 / size**0.5)


@inner
def _attend(mixed: Tile, job: Job, s: Scratch, query: Tile, tokens: Tile, stride: int, n: int) -> None:
    size = job.hidden // job.n_heads
    for head in range(0, job.hidden, size):
        _shares(s.shares, query + head, tokens + (job.hidden + head), stride, n, size)
        for i in range(head, head + size):
            values, result = tokens + (2 * job.hidden + i), lanes(0)
            for j in range(n):
                result += s.shares[j] * values[j * stride]
            mixed[i] = result


@inner
def _attend_backward(d_tokens: Tile, job: Job, s: Scratch, slot: int, tokens: Tile, stride: int, n: int) -> None:
    size, query, d_query = job.hidden // job.n_heads, tokens + slot * stride, d_tokens + slot * token_size(job)
    for head in range(0, job.hidden, size):
        key, value = job.hidden + head, 2 * job.hidden + head
        _shares(s.shares, query + head, tokens + key, stride, n, size)
        for j in range(n):
            s.d_shares[j] = dot(s.d_mixed + head, tokens + (j * stride + value), size)
        softmax_backward(s.d_shares, s.shares, n, 1 / size**0.5)
        for i in range(size):
            asked, d_mixed, d_asked = query[head + i], s.d_mixed[head + i], lanes(0)
            for j in range(n):
                d_asked += s.d_shares[j] * tokens[j * stride + key + i]
                d_tokens[j * token_size(job) + key + i] += s.d_shares[j] * asked
                d_tokens[j * token_size(job) + value + i] += s.shares[j] * d_mixed
            d_query[head + i] += d_asked


@inner
def _feed(r: Record, job: Job, w: Weights, x: Tile, item: Tile) -> None:
    """The rest of a layer, after its attention has mixed the values."""
    size = job.hidden
    copy(r.attended, x, size)
    linear(r.attended, w + _OUT, r.mixed, size, size)
    layer_norm(r.with_item if job.context else r.normed, w + _ATTENTION_NORM, r.attended, size)
    if job.context:
        add(r.with_item, item, size)
        layer_norm(r.normed, w + _ITEM_NORM, r.with_item, size)
    clear(r.wide, job.wide)
    linear(r.wide, w + _WIDEN, r.normed, job.wide, size)
    for i in range(job.wide):
        r.wide[i] = if_less(r.wide[i], 0.0, 0.0, r.wide[i])
    copy(r.narrowed, r.normed, size)
    linear(r.narrowed, w + _NARROW, r.wide, size, job.wide)
    layer_norm(r.output, w + _LAST_NORM, r.narrowed, size)


@inner
def _feed_backward(d: Tile, job: Job, s: Scratch, w: Weights, d_w: Weights, r: Record, d_item: Tile) -> None:
    """Turns the output's gradient into that of the token itself, and sets `d_mixed`."""
    size = job.hidden
    layer_norm_backward(d, d_w + _LAST_NORM, w + _LAST_NORM, r.narrowed, size)
    clear(s.d_wide, job.wide)
    linear_backward(s.d_wide, d_w + _NARROW, d, w + _NARROW, r.wide, size, job.wide)
    for i in range(job.wide):
        s.d_wide[i] = if_less(0.0, r.wide[i], s.d_wide[i], 0.0)
    linear_backward(d, d_w + _WIDEN, s.d_wide, w + _WIDEN, r.normed, job.wide, size)
    if job.context:
        layer_norm_backward(d, d_w + _ITEM_NORM, w + _ITEM_NORM, r.with_item, size)
        add(d_item, d, size)
    layer_norm_backward(d, d_w + _ATTENTION_NORM, w + _ATTENTION_NORM, r.attended, size)
    clear(s.d_mixed, size)
    linear_backward(s.d_mixed, d_w + _OUT, d, w + _OUT, r.mixed, size, size)


@inner
def _asks(job: Job, layer: int, slot: int) -> bool:
    """Whether a token's output in a layer is needed, and so its query."""
    return slot == 0 or layer < job.n_layers - 1


@inner
def _projection(w: Weights, job: Job, first: int) -> tuple[Weights, Weights]:
    """A layer's map to queries, keys and values, from row `first` on."""
    return w[_IN] + first * job.hidden, w[_IN + 1] + first


@inner
def _step(job: Job, s: Scratch, step: int, records: Tile) -> None:
    """Each layer but the last has a record for every token, and the last has the marker's."""
    size, record, n = job.hidden, transformer_record(job), job.n_seen + step + 1
    tokens, stride = s.tokens, token_size(job)
    for layer in range(job.n_layers):
        w = tensors(job.weights) + layer * _PER_LAYER
        for slot in range(n if layer else 0):
            first, x = 0 if _asks(job, layer, slot) else size, tokens + slot * stride
            clear(x + first, 3 * size - first)
            linear(x + first, _projection(w, job, first), x + 3 * size, 3 * size - first, size)
        for slot in range(n if layer < job.n_layers - 1 else 1):
            r, x = _record(job, records + (layer * n + slot) * record), tokens + slot * stride
            _attend(r.mixed, job, s, x, tokens, stride, n)
            _feed(r, job, w, x + 3 * size, s.item + layer * size)
        tokens, stride = records + layer * n * record, record


@inner
def _places(job: Job, s: Scratch, step: int, start: int) -> tuple[Tile, Tile, Tile]:
    """Where a step has its logits, its records, and the marker's last output."""
    logits = tile(job.tape) + (job.keeps * (start // WIDTH) * transformer_tape(job) + step * transformer_step(job))
    records = logits + logits_size(job) if job.n_layers == 1 else s.records
    last = records + (job.n_layers - 1) * (job.n_seen + step + 1) * transformer_record(job)
    return logits, records, _record(job, last).output


def forward(numbers: tuple[int, ...], scale: float) -> None:
    job = Job(*numbers)
    s = _scratch(job)
    project(job, tensors(job.weights)[_IN], 3 * job.hidden)
    for start in range(0, job.batch, WIDTH):
        if job.context:
            read_rounds(s.item, job.context, job, 0, start, job.n_layers * job.hidden)
        for step in range(job.n_steps):
            seen = job.n_seen + step
            for token in range(seen - 1 if step else 0, seen):
                _load_token(job, s.tokens, token, start)
            _load_marker(job, s.tokens, step)
            logits, records, state = _places(job, s, step, start)
            _step(job, s, step, records)
            emit(job, step, start, state, logits, scale)


@inner
def _step_backward(job: Job, s: Scratch, step: int, first_records: Tile) -> None:
    """From the gradient of the marker's last output, which is in `d_upper`, to those of the first layer's tokens."""
    size, record, n = job.hidden, transformer_record(job), job.n_seen + step + 1
    d_outputs, d_inputs = s.d_upper, s.d_upper + n * token_size(job)
    for layer in range(job.n_layers - 1, -1, -1):
        w, d_w = tensors(job.weights) + layer * _PER_LAYER, tensors(job.d_weights) + layer * _PER_LAYER
        if layer:
            tokens, stride = first_records + (layer - 1) * n * record, record
            clear(d_inputs, n * token_size(job))
        else:
            tokens, stride, d_inputs = s.tokens, token_size(job), s.d_tokens
        for slot in range(n if layer < job.n_layers - 1 else 1):
            r, place = _record(job, first_records + (layer * n + slot) * record), slot * token_size(job) + 3 * size
            _feed_backward(d_outputs + place, job, s, w, d_w, r, s.d_item + layer * size)
            add(d_inputs + place, d_outputs + place, size)
            _attend_backward(d_inputs, job, s, slot, tokens, stride, n)
        for slot in range(n if layer else 0):
            first, d, x = (
                0 if _asks(job, layer, slot) else size,
                d_inputs + slot * token_size(job),
                tokens + slot * stride,
            )
            d_map, to_map = _projection(d_w, job, first), _projection(w, job, first)
            linear_backward(d + 3 * size, d_map, d + first, to_map, x + 3 * size, 3 * size - first, size)
        d_outputs, d_inputs = d_inputs, d_outputs


def backward(numbers: tuple[int, ...], sharpness: float) -> None:
    job = Job(*numbers)
    s, n_tokens, items = _scratch(job), job.n_seen + job.n_steps - 1, job.n_layers * job.hidden
    clear_gradients(job)
    for start in range(0, job.batch, WIDTH):
        for token in range(n_tokens):
            _load_token(job, s.tokens, token, start)
        if job.context:
            read_rounds(s.item, job.context, job, 0, start, items)
        clear(s.d_tokens, (n_tokens + 1) * token_size(job))
        clear(s.d_item, items)
        clear(s.d_symbol, symbol_scratch(job))
        for step in range(job.n_steps - 1, -1, -1):
            _load_marker(job, s.tokens, step)
            logits, records, state = _places(job, s, step, start)
            if job.n_layers > 1:
                _step(job, s, step, records)
            emit_backward(s.d_upper + 3 * job.hidden, job, step, start, state, logits, s.d_symbol, sharpness)
            clear(s.d_tokens, job.row_size)
            _step_backward(job, s, step, records)
            _load_marker_backward(job, s.d_tokens, step)
            seen = job.n_seen + step
            for token in range(seen - 1 if step else 0, seen):  # every step that saw these has by now added its part
                _load_token_backward(job, s, token, start)
        if job.context:
            add_to_rounds(job.d_context, job, 0, start, s.d_item, items)
    project_backward(job, tensors(job.weights)[_IN], tensors(job.d_weights)[_IN], 3 * job.hidden)
