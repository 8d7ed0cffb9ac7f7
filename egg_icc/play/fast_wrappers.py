"""What EGG's recurrent wrappers compute, said in terms of an agent's `Path`.

Each function takes the place of a wrapper's `forward`. A sender's needs `is_stock_sender`, and a receiver's calls the
wrapper's own if the user has changed a part.
On the CPU, a sender draws the random numbers that EGG would, so a seed gives the same messages.
"""

import functools
import hashlib
import inspect
import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from egg_icc.agents.calling import Aux
from egg_icc.agents.channel import as_one_hot, gumbel_noise, with_end_symbol
from egg_icc.agents.embeddings import SymbolTable
from egg_icc.agents.kernels.choice import quick_scores
from egg_icc.agents.kernels.suitable import runs_eagerly
from egg_icc.agents.network import Equations, Path, Speech
from egg_icc.agents.recurrent.choice import compiled_cell, is_stock_layer
from egg_icc.agents.stock_modules import is_stock
from egg_icc.engine import stock

# Researchers edit their copy of EGG, so a function is known by a checksum of its source. These are of commit 54eb11c.
_WRAPPERS = {
    "73ccc2b3f10f": "RnnSenderGS",
    "3c592f0ca100": "RnnSenderReinforce",
    "66df7aeee91d": "RnnReceiverGS",
    "2282a989dab3": "RnnEncoder",
}
_GUMBEL_SOFTMAX_SAMPLE = "f706cf50802a"

_write_to_their_state: "weakref.WeakSet[nn.Module]" = weakref.WeakSet()


def wrapper_name(module: nn.Module) -> str | None:
    """Which of EGG's recurrent wrappers this is. None for any other module, a subclass, or an edited wrapper."""
    kind = type(module)
    if stock.core is None or kind.__name__ not in _WRAPPERS.values():
        return None
    if (
        kind is stock.core.RnnSenderGS
        and _checksum(stock.core.gs_wrappers.gumbel_softmax_sample) != _GUMBEL_SOFTMAX_SAMPLE
    ):
        return None
    return _WRAPPERS.get(_checksum(kind.forward)) if kind is getattr(stock.core, kind.__name__) else None


@functools.cache
def _checksum(function: Any) -> str:
    try:
        source = inspect.getsource(function.__code__)
    except (OSError, AttributeError):
        return ""
    return hashlib.sha256("".join(source.split()).encode()).hexdigest()[:12]


# Senders


def gumbel_sender(sender: Any, x: Any, aux_input: Aux = None) -> Tensor:
    """One-hots `[B, L + 1, V]`, of which the last is the end symbol."""
    item, table, path = _speaker(sender, x, aux_input)
    vocab_size = len(table.outputs)
    if sender.training:
        noise = gumbel_noise((sender.max_len, len(item), vocab_size), item, None)
        speech = Speech(sender.max_len, 1.0, noise, sender.temperature, sender.straight_through)
        one_hot, _ = path.speak(item, table, speech)
    else:
        with torch.no_grad():
            symbols, _ = path.sample(item, table, Speech(sender.max_len, 1.0, None))
        one_hot = as_one_hot(symbols, vocab_size, item)
    return with_end_symbol(one_hot.transpose(0, 1))


def reinforce_sender(sender: Any, x: Any, aux_input: Aux = None) -> tuple[Tensor, ...]:
    """Symbols, their log-probabilities and the entropies, each `[B, L + 1]` with a last column of 0."""
    item, table, path = _speaker(sender, x, aux_input)
    noise = _sampling_noise((sender.max_len, len(item), len(table.outputs)), item) if sender.training else None
    symbols, logits = path.sample(item, table, Speech(sender.max_len, 1.0, noise))
    log_probs, entropies = quick_scores(logits, symbols)
    return tuple(F.pad(part.T, (0, 1)) for part in (symbols, log_probs, entropies))


def sender_logits(sender: Any, x: Any, aux_input: Aux, symbols: Tensor) -> Tensor:
    item, table, path = _speaker(sender, x, aux_input)
    return path.logits(item, table, symbols.T, 1.0).transpose(0, 1)


def is_stock_sender(sender: Any) -> bool:
    is_gumbel = type(sender) is stock.core.RnnSenderGS
    if is_gumbel and isinstance(sender.temperature, Tensor) and sender.temperature.numel() != 1:
        return False
    return (
        runs_eagerly()
        and sender.sos_embedding.dtype is torch.float32
        and all(is_stock_layer(cell) and isinstance(cell, nn.RNNCellBase) for cell in _cells(sender))
        and _is_stock_linear(sender.hidden_to_output)
        and (_is_stock_linear(sender.embedding) if is_gumbel else _is_stock_embedding(sender.embedding))
    )


def _speaker(sender: Any, x: Any, aux_input: Aux) -> tuple[Tensor, SymbolTable, Path]:
    """The first state, the symbols, and the compiled cell. A GPU and several layers get the plain equations."""
    item = sender.agent(x, aux_input)
    embeddings = sender.embedding.weight
    if isinstance(sender.embedding, nn.Linear):
        embeddings = embeddings.T + sender.embedding.bias  # a symbol's shares add up to 1
    table = SymbolTable(embeddings, sender.hidden_to_output.weight)
    bias = sender.hidden_to_output.bias
    cells = _cells(sender)
    compiled = None
    if len(cells) == 1 and item.dim() == 2:
        compiled = compiled_cell(cells[0], table, item, start=sender.sos_embedding, logit_bias=bias)
    stack: Any = _StackOfCells(cells, sender.sos_embedding)
    return item, table, compiled or Equations(stack, bias)


def _cells(sender: Any) -> list[Any]:
    return [sender.cell] if type(sender) is stock.core.RnnSenderGS else list(sender.cells)


class _StackOfCells:
    """A sender's cells, with the methods by which a `Network` speaks. The item is the first cell's first state."""

    def __init__(self, cells: Sequence[nn.Module], start: Tensor) -> None:
        self._cells = cells
        self._start = start

    def begin(self, item: Tensor) -> tuple[Tensor, list[Any]]:
        first = (item, torch.zeros_like(item)) if isinstance(self._cells[0], nn.LSTMCell) else item
        return self.advance([first] + [None] * (len(self._cells) - 1), self._start.expand(len(item), -1))

    def advance(self, memory: list[Any], symbol: Tensor) -> tuple[Tensor, list[Any]]:
        states = []
        output = symbol
        for cell, last in zip(self._cells, memory, strict=True):
            states.append(cell(output, last))
            output = states[-1][0] if isinstance(cell, nn.LSTMCell) else states[-1]
        return output, states


def _sampling_noise(shape: Sequence[int], like: Tensor) -> Tensor:
    """Gumbel noise from the numbers that torch's `multinomial` would draw on the CPU, but several times sooner."""
    if not like.is_cpu:
        return gumbel_noise(shape, like, None)
    uniform = torch.rand(shape, dtype=torch.float64, device="cpu").float()
    return uniform.neg_().log1p_().neg_().log_().neg_()


# Receivers


def gumbel_receiver(receiver: Any, message: Tensor, input: Any = None, aux_input: Aux = None) -> Tensor:
    """`[B, L, O]`: the agent's output after each symbol."""
    states = _state_after_each_symbol(receiver, message)
    if states is not None:
        # Unlike those of `unbind`, these parts may be written to, and each counts its own writes.
        parts = states.flatten(0, 1).unsafe_split(len(message))
        first_output = receiver.agent(parts[0], input, aux_input)
        if parts[0]._version == 0:
            outputs = [first_output, *(receiver.agent(part, input, aux_input) for part in parts[1:])]
            return torch.stack(outputs).permute(1, 0, 2)
        _write_to_their_state.add(receiver)  # in EGG, the next step then starts from what the agent wrote
    return type(receiver).forward(receiver, message, input, aux_input)


def _state_after_each_symbol(receiver: Any, message: Tensor) -> Tensor | None:
    embedding = receiver.embedding
    if receiver in _write_to_their_state or torch.is_inference_mode_enabled() or not _is_stock_linear(embedding):
        return None
    if message.dim() != 3 or not isinstance(receiver.cell, nn.RNNCellBase):
        return None
    table = _listeners_table(embedding.weight.T)
    one_hot = message.transpose(0, 1)
    cell = compiled_cell(receiver.cell, table, one_hot)
    if cell is None:
        return None
    cell = replace(cell, input_bias=torch.addmv(cell.input_bias, cell.input_weight, embedding.bias))
    return cell.listen(table, None, one_hot, prefixes=True)


def encoder(module: Any, message: Tensor, lengths: Tensor | None = None) -> Tensor:
    """`[B, H]`: the state after each message's last symbol. It is the recurrent part of a REINFORCE receiver."""
    layer = module.cell
    if lengths is None:
        lengths = stock.core.find_lengths(message)
    is_stock_encoder = (
        runs_eagerly()
        and is_stock_layer(layer)
        and getattr(layer, "batch_first", False)
        and not layer.bidirectional
        and _is_stock_embedding(module.embedding)
    )
    are_whole_numbers = message.dtype == lengths.dtype == torch.long
    if is_stock_encoder and are_whole_numbers and message.dim() == 2 and lengths.shape == message.shape[:1]:
        if not message.is_cpu:  # EGG would pack the messages, and so wait for their lengths
            states, _ = layer(module.embedding(message))
            return states[torch.arange(len(message), device=message.device), lengths - 1]
        table = _listeners_table(module.embedding.weight)
        cell = compiled_cell(layer, table, None)
        counts = lengths.numpy()
        if cell is not None and counts.size and 1 <= counts.min() <= counts.max() <= message.shape[1]:
            return cell.listen_up_to(table, message.T, counts)
    return type(module).forward(module, message, lengths)


def _listeners_table(embeddings: Tensor) -> SymbolTable:
    return SymbolTable(embeddings, embeddings)  # a listener has no logits, so it never reads the second


# Layers whose weights we read in place of calling them. A subclass may change what those weights are.


def _is_stock_linear(layer: Any) -> bool:
    return _is_stock_but_for_weights(layer, nn.Linear) and layer.bias is not None


def _is_stock_embedding(layer: Any) -> bool:
    return (
        _is_stock_but_for_weights(layer, nn.Embedding)
        and layer.padding_idx is None
        and layer.max_norm is None
        and not (layer.scale_grad_by_freq or layer.sparse)
    )


def _is_stock_but_for_weights(layer: Any, kind: Any) -> bool:
    return (
        is_stock(layer, type(layer)) and type(layer).forward is kind.forward and type(layer).__call__ is kind.__call__
    )
