"""When a recurrent layer can run on the fast path."""

import functools
from importlib import import_module
from typing import Any

from torch import Tensor, nn

from egg_icc.agents.embeddings import SymbolTable
from egg_icc.agents.kernels.suitable import suit
from egg_icc.agents.stock_modules import is_stock

_KINDS = {nn.LSTMCell: "lstm", nn.LSTM: "lstm", nn.GRUCell: "gru", nn.GRU: "gru", nn.RNNCell: "rnn", nn.RNN: "rnn"}
_N_GATES = {"lstm": 4, "gru": 3, "rnn": 1}


def is_stock_layer(layer: Any) -> bool:
    """Whether this is one of torch's recurrent cells or layers, unchanged."""
    return type(layer) in _KINDS and is_stock(layer, type(layer))


def compiled_cell(layer: Any, table: SymbolTable, given: Tensor | None, **vectors: Tensor | None) -> Any:
    """A `CompiledCell` for one of torch's cells, or for a one-layer `nn.LSTM`, `nn.GRU` or `nn.RNN`; or None.

    `given` is the speaker's items `[B, H]` or the listener's one-hots `[L, B, V]`. `vectors` are the cell's own.
    """
    if not is_stock_layer(layer) or getattr(layer, "nonlinearity", "tanh") != "tanh" or not layer.bias:
        return None
    weights = list(layer._parameters.values())
    if not suit(*table, given, *weights, *vectors.values()):
        return None

    # Kernels check no bounds. A second layer, a second direction or a projection shows as further weights.
    kind = _KINDS[type(layer)]
    hidden = layer.hidden_size
    gates = _N_GATES[kind] * hidden
    vocab_size, width = table.inputs.shape
    vector_sizes = {"start": width, "logit_bias": vocab_size, "listening_state": hidden}
    fits = (
        [weight.shape for weight in weights] == [(gates, width), (gates, hidden), (gates,), (gates,)]
        and all(vector is None or vector.shape == (vector_sizes[name],) for name, vector in vectors.items())
        and ("start" not in vectors or table.outputs.shape == (vocab_size, hidden))
        and (given is None or given.shape[1:] == (hidden,) or given.shape[2:] == (vocab_size,))
    )
    return _cell_class()(kind, *weights, **vectors) if fits else None


@functools.cache
def _cell_class() -> Any:
    return import_module("egg_icc.agents.recurrent.cell").CompiledCell  # it imports Numba, which takes a while
