"""When the kernels apply. For anything else they step aside, and the plain equations run.

Numba is imported only when a kernel is about to run.
"""

import functools
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from egg_icc.agents.calling import Aux
from egg_icc.agents.channel import Heard, chosen_and_entropies
from egg_icc.agents.embeddings import Embeddings, LinearItems, RoleEmbeddings, SymbolTable
from egg_icc.agents.gru import GRU
from egg_icc.agents.kernels.suitable import is_plain, suit
from egg_icc.agents.lstm import LSTM
from egg_icc.agents.network import Path, Speech
from egg_icc.agents.recurrent.choice import compiled_cell
from egg_icc.agents.stock_modules import is_stock
from egg_icc.agents.transformer import Transformer, is_stock_layer

MAX_HIDDEN = 256
"""Beyond this, a Transformer's step is matrix products, at which torch is as quick and can use several threads."""
SPARSE_SHARE = 0.25
"""With more features than this share, items are quicker in a matrix product."""
_MAX_SYMBOLS = 2**24  # a kernel counts symbols in floats


class _Uncovered(Exception):
    pass


@dataclass(frozen=True)
class NetworkKernels(Path):
    """The `Path` that runs a network on its kernels where they apply, and else runs its plain equations."""

    network: Any

    def speak(self, item: Tensor, table: SymbolTable, speech: Speech) -> tuple[Tensor, Tensor]:
        return self._path(table, speech.length, item, speech).speak(item, table, speech)

    def sample(self, item: Tensor, table: SymbolTable, speech: Speech) -> tuple[Tensor, Tensor]:
        return self._path(table, speech.length, item, speech).sample(item, table, speech)

    def score(self, logits: Tensor, symbols: Tensor) -> tuple[Tensor, Tensor]:
        return quick_scores(logits, symbols)

    def logits(self, item: Tensor, table: SymbolTable, symbols: Tensor, logit_factor: float) -> Tensor:
        return self._path(table, len(symbols), item).logits(item, table, symbols, logit_factor)

    def listen(self, table: SymbolTable, symbols: Tensor | None, one_hot: Tensor | None, prefixes: bool) -> Tensor:
        heard = one_hot if symbols is None else symbols
        assert heard is not None
        return self._path(table, len(heard), one_hot).listen(table, symbols, one_hot, prefixes)

    def listen_to_end(self, table: SymbolTable, heard: Heard, eos: bool) -> Tensor:
        return self._path(table, heard.is_end.shape[1], heard.one_hot).listen_to_end(table, heard, eos)

    def _path(self, table: SymbolTable, length: int, given: Tensor | None, speech: Speech | None = None) -> Path:
        """`given` is the speaker's items, or the listener's one-hots."""
        network = self.network
        if speech is not None and not _noise_fits(speech, given, table):
            return network.plain_path()
        compiled = None
        if is_stock(network, Transformer):
            compiled = _compiled_transformer(network, table, length, given, speech)
        elif is_stock(network, GRU) or (is_stock(network, LSTM) and not getattr(network.lstm, "batch_first", False)):
            layer = network.cell if type(network) is GRU else network.lstm
            vectors = {"start": network.start_symbol, "listening_state": network.listening_state}
            compiled = compiled_cell(layer, table, given, **vectors)
        return compiled or network.plain_path()


@dataclass(frozen=True)
class ItemKernels:
    """A role's `embed` and `point`, on kernels where they apply."""

    embeddings: RoleEmbeddings

    def embed(self, items: Any, aux_input: Aux, scale: float = 1.0) -> Tensor:
        embedded = compiled_items(self.embeddings, items, scale)
        return self.embeddings.embed(items, aux_input, scale) if embedded is None else embedded

    def point(self, encoded: Tensor, candidates: Any, aux_input: Aux, scale: float) -> Tensor:
        scores = compiled_items(self.embeddings, candidates, scale, encoded)
        return self.embeddings.point(encoded, candidates, aux_input, scale) if scores is None else scores


def _noise_fits(speech: Speech, items: Any, table: SymbolTable) -> bool:
    noise = speech.noise
    if noise is None:
        return True
    return (
        is_plain(noise) and not noise.requires_grad and noise.shape == (speech.length, len(items), len(table.outputs))
    )


def quick_scores(logits: Tensor, symbols: Tensor) -> tuple[Tensor, Tensor]:
    """`chosen_and_entropies` of symbols that were drawn from these logits, on kernels where they apply."""
    return _module("scoring").Score.apply(logits, symbols) if suit(logits) else chosen_and_entropies(logits, symbols)


def _compiled_transformer(
    network: Any, table: SymbolTable, length: int, given: Tensor | None, speech: Speech | None
) -> Path | None:
    vocab_size, size = table.outputs.shape
    with suppress(_Uncovered):
        _need(table.inputs is table.outputs and size <= MAX_HIDDEN and vocab_size < _MAX_SYMBOLS)
        _need(suit(table.inputs, given))
        _need(given is None or given.shape[-1] == (size if given.dim() == 2 else vocab_size))
        if speech is not None:
            _need(not isinstance(speech.temperature, Tensor) and not isinstance(speech.logit_factor, Tensor))
            _need(speech.logit_factor > 0 and speech.straight_through)
        return _module("networks").CompiledTransformer(network, _transformer_weights(network, size, length))
    return None


def compiled_items(embeddings: Any, items: Tensor, scale: float, encoded: Tensor | None = None) -> Tensor | None:
    """Items `[n, F]`, embedded and scaled; or the scores of contexts `[B, K, F]` for `encoded` `[B, N, D]`; or None."""
    with suppress(_Uncovered):
        _need(type(embeddings) is Embeddings and is_stock(embeddings.items, LinearItems) and suit(items, encoded))
        size = embeddings.hidden
        _need(not items.requires_grad and not isinstance(scale, Tensor))
        _need(items.dim() == 2 if encoded is None else (items.dim(), *encoded.shape[::2]) == (3, items.shape[0], size))
        weight, bias = _take(embeddings.items, weight=(items.shape[-1], size), bias=(size,))
        autograd, encoded = _module("autograd"), None if encoded is None else encoded.contiguous()
        with suppress(autograd.TooDense):
            return autograd.Embed.apply(
                items.contiguous(), encoded, weight.contiguous(), bias.contiguous(), float(scale)
            )
    return None


@functools.cache
def _module(name: str) -> Any:
    return import_module(f"egg_icc.agents.kernels.{name}")


def _need(condition: object) -> None:
    if not condition:
        raise _Uncovered


def _take(module: nn.Module, **shapes: tuple[int, ...]) -> list[Any]:
    """Kernels check no bounds, so every weight that they read must have its shape."""
    taken = []
    for name, shape in shapes.items():
        x = module._parameters.get(name)
        _need(x is not None and is_plain(x) and x.shape == shape)
        taken.append(x)
    return taken


def _transformer_weights(network: Any, size: int, length: int) -> list[Any]:
    """In the order that `kernels/transformer.py` expects."""
    layers, weights, vector = list(network.layers), list[Any](), (size,)
    _need(layers and all(is_stock_layer(layer, network.decoder) for layer in layers))
    _take(network, positions=(max(network.positions.shape[0], length), 1, size), next_marker=vector, item_marker=vector)
    heads, wide = layers[0].self_attn.num_heads, layers[0].linear1.out_features
    for layer in layers:
        parts = layer._modules
        _need(not layer.norm_first and (layer.activation is F.relu or is_stock(layer.activation, nn.ReLU)))
        _need(not any(part.training and part.p for part in parts.values() if type(part) is nn.Dropout))
        attentions = [parts[name] for name in ("self_attn", "multihead_attn") if name in parts]
        _need(attentions[0].num_heads == heads and size % heads == 0)
        _need(all(one.embed_dim == size and not (one.training and one.dropout) for one in attentions))
        weights += _take(attentions[0], in_proj_weight=(3 * size, size), in_proj_bias=(3 * size,))
        weights += _take(attentions[0].out_proj, weight=(size, size), bias=vector)
        weights += _take(parts["linear1"], weight=(wide, size), bias=(wide,))
        weights += _take(parts["linear2"], weight=(size, wide), bias=vector)
        for name in ("norm1", "norm2", "norm3") if network.decoder else ("norm1", None, "norm2"):
            _need(name is None or parts[name].eps == 1e-5)
            weights += (None, None) if name is None else _take(parts[name], weight=vector, bias=vector)
    return weights
