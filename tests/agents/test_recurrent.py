"""The fast recurrent path against torch's own cells in double precision."""

import copy
import functools
import weakref

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.utils.checkpoint import checkpoint

from egg_icc.agents.channel import chosen_and_entropies, gumbel_noise
from egg_icc.agents.embeddings import SymbolTable
from egg_icc.agents.kernels.choice import quick_scores
from egg_icc.agents.network import Speech
from egg_icc.agents.recurrent.choice import compiled_cell
from egg_icc.agents.recurrent.memory import recycled
from egg_icc.agents.recurrent.pruning import prefix_tree, rows_with_gradient

CELLS = st.sampled_from([nn.RNNCell, nn.GRUCell, nn.LSTMCell])
# The vocabulary, the embedding, the state, the length and the batch.
SIZES = st.tuples(*map(st.sampled_from, ([2, 7, 150], [1, 5, 20], [2, 16, 70], [1, 3, 8], [1, 5, 70])))
WIDE = (30, 10, 200, 4, 150)


class Parts(nn.Module):
    """A cell and all that a speaker and a listener need beside it, with the plain equations as methods."""

    def __init__(self, kind, vocab_size, width, hidden, length, batch):
        super().__init__()
        torch.manual_seed(0)
        self.cell = kind(width, hidden)
        self.to_logits = nn.Linear(hidden, vocab_size)
        self.embeddings = nn.Parameter(torch.randn(vocab_size, width))
        self.start = nn.Parameter(torch.randn(width))
        self.listening_state = nn.Parameter(torch.randn(hidden))
        self.items = nn.Parameter(torch.randn(batch, hidden))
        self.temperature = nn.Parameter(torch.tensor([0.8]))
        self.shares = nn.Parameter(torch.rand(length, batch, vocab_size))
        self.noise = gumbel_noise(self.shares.shape, self.shares, None)
        self.symbols = torch.randint(min(vocab_size, 4), (length, batch))
        self.lengths = torch.randint(1, length + 1, (batch,))

    @property
    def table(self):
        return SymbolTable(self.embeddings, self.to_logits.weight)

    @property
    def fast(self):
        vectors = {"start": self.start, "logit_bias": self.to_logits.bias, "listening_state": self.listening_state}
        return compiled_cell(self.cell, self.table, self.items, **vectors)

    def speech(self, straight_through=True):
        return Speech(len(self.noise), 1.0, self.noise, self.temperature, straight_through)

    def states(self, first, next_input):
        """Each step's state. `next_input` is given the states so far."""
        memory = (first, torch.zeros_like(first)) if isinstance(self.cell, nn.LSTMCell) else first
        states = []
        for _ in self.noise:
            memory = self.cell(next_input(states), memory)
            states.append(memory[0] if isinstance(memory, tuple) else memory)
        return torch.stack(states)

    def hear(self, shares):
        return self.states(self.listening_state.expand_as(self.items), lambda old: shares[len(old)] @ self.embeddings)

    def logits(self, to_shares):
        def next_input(old):
            if not old:
                return self.start.expand(len(self.items), -1)
            return to_shares(self.to_logits(old[-1]) + self.noise[len(old) - 1]) @ self.embeddings

        return self.to_logits(self.states(self.items, next_input))

    def shares_of(self, noisy, output):
        soft = (noisy / self.temperature).softmax(-1)
        hard = F.one_hot(noisy.argmax(-1), noisy.shape[-1]).to(soft.dtype)
        return {"logits": hard, "hard": hard + (soft - soft.detach()), "relaxed": soft}[output]


def assert_same(parts, fast, plain):
    """In values and gradients. As in a game, nothing after a message's end gets a gradient."""
    exact = copy.deepcopy(parts).double()
    expected = plain(exact)
    probe = torch.randn_like(expected)
    if probe.dim() == 3:
        probe *= (torch.arange(len(probe))[:, None] < parts.lengths)[..., None]
    found = fast(parts)
    with torch.no_grad():
        assert torch.equal(fast(parts), found)
    ours = [found, *torch.autograd.grad(found, [*parts.parameters()], probe.float(), materialize_grads=True)]
    theirs = [expected, *torch.autograd.grad(expected, [*exact.parameters()], probe, materialize_grads=True)]
    for our, their in zip(ours, theirs, strict=True):
        assert (our - their).abs().max() <= 2e-5 * their.abs().max() + 2e-6


def check_speaking(parts, output):
    def fast(parts):
        if output == "logits":
            return parts.fast.sample(parts.items, parts.table, parts.speech())[1]
        return parts.fast.speak(parts.items, parts.table, parts.speech(output == "hard"))[0]

    def plain(parts):
        logits = parts.logits(lambda noisy: parts.shares_of(noisy, output))
        return logits if output == "logits" else parts.shares_of(logits + parts.noise, output)

    assert_same(parts, fast, plain)


def check_listening_to_the_end(parts):
    def plain(parts):
        states = parts.hear(F.one_hot(parts.symbols, len(parts.embeddings)).double())
        return states[parts.lengths - 1, torch.arange(len(parts.lengths))]

    assert_same(parts, lambda parts: parts.fast.listen_up_to(parts.table, parts.symbols, parts.lengths.numpy()), plain)


@settings(max_examples=80)
@given(CELLS, SIZES, st.sampled_from(["logits", "hard", "relaxed"]))
def test_speaking(kind, sizes, output):
    check_speaking(Parts(kind, *sizes), output)


@given(CELLS, SIZES)
def test_teacher_forcing_gives_the_logits_from_which_a_message_was_drawn(kind, sizes):
    def fast(parts):
        symbols, _ = parts.fast.sample(parts.items, parts.table, parts.speech())
        return parts.fast.logits(parts.items, parts.table, symbols, 1.0)

    assert_same(Parts(kind, *sizes), fast, lambda parts: parts.logits(lambda noisy: parts.shares_of(noisy, "logits")))


@given(CELLS, SIZES, st.booleans())
def test_listening_to_each_prefix(kind, sizes, is_hard):
    def fast(parts):
        return parts.fast.listen(parts.table, parts.symbols if is_hard else None, parts.shares / 9, prefixes=True)

    def plain(parts):
        shares = parts.shares / 9
        return parts.hear(F.one_hot(parts.symbols, sizes[0]) + (shares - shares.detach()) if is_hard else shares)

    assert_same(Parts(kind, *sizes), fast, plain)


@given(CELLS, SIZES)
def test_listening_to_the_end(kind, sizes):
    check_listening_to_the_end(Parts(kind, *sizes))


@pytest.mark.parametrize("kind", [nn.GRUCell, nn.LSTMCell])
@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize("threads", [1, 2])
def test_wide_networks_whose_products_are_a_librarys(kind, onednn, threads, monkeypatch, request):
    request.addfinalizer(functools.partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", onednn)
    check_speaking(Parts(kind, *WIDE), "relaxed")
    check_listening_to_the_end(Parts(kind, *WIDE))


@pytest.mark.parametrize("vocab_size", [2, 21, 100])
@pytest.mark.parametrize("spread", [0.1, 30])
def test_the_scores_of_sampled_symbols_where_one_is_ruled_out(vocab_size, spread):
    logits = torch.randn(3, 5, vocab_size + 1) * spread - 100
    logits[..., -1] = -torch.inf
    symbols = torch.randint(vocab_size, (3, 5))
    probe = torch.randn(2, 3, 5)
    found = []
    for score, inputs in ((quick_scores, logits), (chosen_and_entropies, logits[..., :-1].double())):
        scores = torch.stack(score(inputs.requires_grad_(), symbols)).float()
        found.append([scores, torch.autograd.grad(scores, inputs, probe)[0].float()])
    found[1][1] = F.pad(found[1][1], (0, 1))
    torch.testing.assert_close(*found)


def test_small_states_keep_their_relative_precision():
    cell = nn.RNNCell(1, 1)
    for parameter, value in zip(cell.parameters(), [1, 0, 0, 0], strict=True):
        nn.init.constant_(parameter, value)
    inputs = torch.logspace(-8, 1, 500)[:, None]
    table = SymbolTable(inputs, inputs)
    states = compiled_cell(cell, table, None).listen(table, torch.arange(500)[None], None, prefixes=False)
    torch.testing.assert_close(states[0].double(), inputs.double().tanh(), rtol=1e-6, atol=0)


def test_messages_share_the_rows_of_their_prefixes_and_need_none_after_their_end():
    symbols = np.array([[1, 2, 3], [1, 2, 4], [1, 9, 9], [2, 2, 3]] * 50).T
    steps, ends = prefix_tree(symbols, np.array([3, 3, 1, 2] * 50))
    assert [len(step.parents) for step in steps] == [16, 16, 16] and ends.tolist() == [32, 33, 0, 17] * 50
    gradient = np.zeros((4, 100, 2), np.float32)
    gradient[1, :20] = gradient[2, 50] = 1
    rows = rows_with_gradient(gradient)
    assert [len(step) for step in rows] == [100, 32, 16] and {*range(20), 50} <= {*rows[1]} and 50 in rows[2]


def test_large_memory_is_used_again_but_only_when_no_view_of_it_is_left():
    view = torch.from_numpy(recycled(1000, 5000)[1:])
    address = view.data_ptr()
    other = recycled(1000, 5000)
    assert other[1:].ctypes.data != address
    del view
    assert recycled(999, 5000)[1:].ctypes.data == address and recycled(2000, 5000).size == 10**7


def test_a_graph_can_be_kept_or_recomputed_and_is_else_freed():
    parts = Parts(nn.LSTMCell, 7, 5, 16, 3, 5)

    def say():
        return parts.fast.speak(parts.items, parts.table, parts.speech())[0]

    def gradient(said, **options):
        return torch.autograd.grad(said[..., 1].sum(), parts.cell.weight_hh, **options)

    said = say()
    records = weakref.ref(said.grad_fn.saved_tensors[1].untyped_storage())
    first = gradient(said, retain_graph=True)
    assert records() is not None
    torch.testing.assert_close([gradient(said), gradient(checkpoint(say, use_reentrant=False))], [first, first])
    assert records() is None


@pytest.mark.parametrize(
    "layer",
    [
        nn.RNNCell(5, 16, nonlinearity="relu"),
        nn.GRUCell(5, 16, bias=False),
        nn.GRUCell(4, 16),
        nn.GRUCell(5, 15),
        nn.GRUCell(5, 16).double(),
        nn.GRU(5, 16, num_layers=2),
        nn.GRU(5, 16, bidirectional=True),
        nn.LSTM(5, 16, proj_size=3),
        nn.utils.parametrizations.weight_norm(nn.GRUCell(5, 16), "weight_hh"),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_it_steps_aside_for_a_layer_that_it_does_not_cover(layer):
    parts = Parts(nn.GRUCell, 7, 5, 16, 3, 5)
    assert parts.fast is not None
    parts.cell = layer
    assert parts.fast is None
