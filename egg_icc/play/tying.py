"""The paper's constraints for a user's own modules: one agent's sender and receiver come to hold the same weights."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from egg_icc.errors import InputError
from egg_icc.play.egg_wrappers import (
    ONE_SYMBOL_RECEIVERS,
    ONE_SYMBOL_SENDERS,
    RECURRENT_RECEIVERS,
    RECURRENT_SENDERS,
    find_wrapper,
)

_CELL_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
_NAME_THEM = 'name the modules to tie, as in tie={"agent.fc1": "agent.fc1"}, or choose constraint="self-play"'


def tie_embeddings(sender: nn.Module, receiver: nn.Module, named: Mapping[str, str]) -> None:
    """Tie the symbol embeddings of EGG's wrappers, and each `named` module of the sender to one of the receiver."""
    for in_sender, in_receiver in named.items():
        _tie_named(_submodule(sender, in_sender, "sender"), _submodule(receiver, in_receiver, "receiver"), in_sender)

    recurrent_sender = find_wrapper(sender, RECURRENT_SENDERS)
    recurrent_receiver = find_wrapper(receiver, RECURRENT_RECEIVERS)
    symbol_sender = find_wrapper(sender, ONE_SYMBOL_SENDERS)
    symbol_receiver = find_wrapper(receiver, ONE_SYMBOL_RECEIVERS)
    if recurrent_sender is not None and recurrent_receiver is not None:
        _tie_recurrent_embeddings(sender, recurrent_sender, _recurrent_part(recurrent_receiver).embedding)
    elif symbol_sender is not None and symbol_receiver is not None:
        _tie_output_layer(symbol_sender, symbol_receiver.embedding)
    elif not named:
        raise InputError(f"found no symbol embeddings of EGG's wrappers in both roles; {_NAME_THEM}")


def tie_cells(sender: nn.Module, receiver: nn.Module) -> None:
    """Tie the recurrent cell, layer by layer. A one-symbol sender has none, and nothing more to tie."""
    recurrent_sender = find_wrapper(sender, RECURRENT_SENDERS)
    recurrent_receiver = find_wrapper(receiver, RECURRENT_RECEIVERS)
    if recurrent_sender is None and find_wrapper(sender, ONE_SYMBOL_SENDERS) is not None:
        return
    if recurrent_sender is None or recurrent_receiver is None:
        raise InputError(
            'symmetric ties the cells of EGG\'s recurrent wrappers, and a role has none; choose constraint="shared", '
            "and name your own networks in tie="
        )

    # A Gumbel wrapper has one cell. Under REINFORCE, the sender has a list of cells and the receiver a whole network.
    cells = list(recurrent_sender.cells) if hasattr(recurrent_sender, "cells") else [recurrent_sender.cell]
    network = _recurrent_part(recurrent_receiver).cell
    is_whole_network = isinstance(network, nn.RNNBase)
    _require_equal("cell", _kind_of_cell(cells[0]), _kind_of_cell(network), "--sender_cell and --receiver_cell")
    _require_equal("hidden_size", cells[0].hidden_size, network.hidden_size, "--sender_hidden and --receiver_hidden")
    n_layers = network.num_layers if is_whole_network else 1
    _require_equal("num_layers", len(cells), n_layers, "--sender_num_layers and --receiver_num_layers")
    for layer, cell in enumerate(cells):
        for name in _CELL_WEIGHTS:
            setattr(network, f"{name}_l{layer}" if is_whole_network else name, getattr(cell, name))


class EmbeddingRows(nn.Embedding):
    """An embedding whose weights are some rows of a larger one. It is saved and loaded as an ordinary embedding."""

    def __init__(self, table: nn.Parameter, first_row: int, n_rows: int) -> None:
        super().__init__(n_rows, table.shape[1], _weight=table.detach()[:n_rows])
        del self._parameters["weight"]
        self.table = table
        self.rows = slice(first_row, first_row + n_rows)

    def __getattr__(self, name: str) -> Any:
        return self.table[self.rows] if name == "weight" and "rows" in vars(self) else super().__getattr__(name)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.table)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination[f"{prefix}weight"] = self.weight if keep_vars else self.weight.detach()

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        if f"{prefix}weight" in state:
            table = self.table.detach().clone()
            table[self.rows] = state.pop(f"{prefix}weight")
            state[f"{prefix}table"] = table
        super()._load_from_state_dict(state, prefix, *rest)


def _recurrent_part(receiver: Any) -> Any:
    """What has the `embedding` and the `cell`."""
    return getattr(receiver, "encoder", receiver)


def _kind_of_cell(cell: nn.Module) -> str:
    if isinstance(cell, nn.LSTM | nn.LSTMCell):
        return "lstm"
    return "gru" if isinstance(cell, nn.GRU | nn.GRUCell) else "rnn"


def _require_equal(argument: str, in_sender: Any, in_receiver: Any, flags: str) -> None:
    if in_sender != in_receiver:
        raise InputError(
            f"cannot tie a sender with {argument}={in_sender} to a receiver with {argument}={in_receiver}; "
            f"make them equal (in EGG's zoo, with {flags})"
        )


def _sizes(embedding: Any) -> tuple[int, int]:
    """The number of symbols, and the size of each. A Gumbel wrapper embeds with a linear layer."""
    if isinstance(embedding, nn.Linear):
        return embedding.in_features, embedding.out_features
    return embedding.num_embeddings, embedding.embedding_dim


def _tie_recurrent_embeddings(sender: nn.Module, wrapper: Any, heard: Any) -> None:
    n_said, said_size = _sizes(wrapper.embedding)
    n_heard, heard_size = _sizes(heard)
    flags = "--sender_embedding and --receiver_embedding, or --sender_emb and --receiver_emb"
    _require_equal("embed_dim", said_size, heard_size, flags)
    if n_heard > n_said and isinstance(heard, nn.Embedding):
        shift = _shift_of_symbols(sender, wrapper, n_said)
        if shift is not None and 0 <= shift <= n_heard - n_said:
            wrapper.embedding = EmbeddingRows(heard.weight, shift, n_said)  # type: ignore[arg-type]
            return
    _require_equal("vocab_size", n_said, n_heard, "--vocab_size")
    _tie_named(wrapper.embedding, heard, "embedding")


def _shift_of_symbols(sender: nn.Module, wrapper: nn.Module, n_symbols: int) -> int | None:
    """What a sender adds to its wrapper's symbols, as the zoo's `PlusOneWrapper` does. None for any other change."""
    symbols = torch.arange(n_symbols).unsqueeze(1)
    zeros = torch.zeros(symbols.shape)
    vars(wrapper)["forward"] = lambda *_, **__: (symbols.clone(), zeros, zeros)
    try:
        shifts = (sender(zeros, None)[0] - symbols).unique()
    except Exception:  # a sender that works on its input itself can fail on a stand-in in any way
        return None
    finally:
        del vars(wrapper)["forward"]
    return int(shifts) if len(shifts) == 1 else None


def _tie_output_layer(wrapper: Any, embedding: Any) -> None:
    """A one-symbol sender embeds nothing. As in the paper, the rows of its output layer are its symbols."""
    if any(weights is embedding.weight for weights in wrapper.parameters()):
        return
    n_symbols, size = _sizes(embedding)
    layers = [one for one in wrapper.modules() if isinstance(one, nn.Linear) and one.out_features == n_symbols]
    if len(layers) != 1:
        raise InputError(
            f"expected one linear layer of the sender to give its {n_symbols} logits, but {len(layers)} have that "
            'size; name it, as in tie={"agent.fc": "embedding"}'
        )
    if layers[0].in_features != size:
        raise InputError(
            f"cannot tie a sender whose output layer takes {layers[0].in_features} units to a receiver with "
            f"agent_input_size={size}; make them equal (in EGG's zoo, with --sender_hidden and --receiver_hidden)"
        )
    embedding.weight = layers[0].weight


def _submodule(role: nn.Module, path: str, which: str) -> nn.Module:
    with_weights = {name: module for name, module in role.named_modules() if name and list(module.parameters())}
    if path not in with_weights:
        raise InputError(f"the {which} has no module {path!r} with weights; it has {', '.join(with_weights)}")
    return with_weights[path]


def _tie_named(source: nn.Module, target: nn.Module, path: str) -> None:
    """Give the target each parameter and buffer that the source has under the same name. A bias may be in one only."""
    ours = _tensors(source)
    theirs = _tensors(target)
    in_one_only = [name for name in ours.keys() ^ theirs.keys() if name != "bias"]
    if in_one_only:
        raise InputError(f"cannot tie {path}: only one of the two modules has {', '.join(sorted(in_one_only))}")
    for name in [name for name in ours if name in theirs]:
        if ours[name].shape != theirs[name].shape:
            raise InputError(
                f"cannot tie {path}.{name}: it is {list(ours[name].shape)} in the sender, but "
                f"{list(theirs[name].shape)} in the receiver; give both the same sizes "
                "(in EGG's zoo, with --sender_hidden and --receiver_hidden)"
            )
        owner, _, attribute = name.rpartition(".")
        setattr(target.get_submodule(owner), attribute, ours[name])


def _tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict(module.named_parameters(remove_duplicate=False)) | dict(module.named_buffers())
