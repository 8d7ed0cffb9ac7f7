"""EGG's own recurrent modules within `accelerated`, against the same modules outside it."""

import copy
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from egg_icc import DualRoleAgent, with_dual_roles
from egg_icc.agents.recurrent import passes
from egg_icc.engine import stock
from egg_icc.play.fast_modules import accelerated, teacher_forced_logits

core = stock.core
needs_egg = pytest.mark.egg
every_channel = pytest.mark.parametrize("channel", ["relaxed", "reinforce"])


class Layers(nn.Sequential):
    def forward(self, x, *_):
        return super().forward(x)


def cross_entropy(_items, _message, _input, scores, labels, _aux):
    return F.cross_entropy(scores, labels, reduction="none"), {}


def make_game(channel, cell="gru", vocab_size=5, width=4, hidden=6, length=4, layers=1, learned=False):
    sizes = (vocab_size, width, hidden)
    speaker = Layers(nn.Linear(7, hidden))
    listener = Layers(nn.Linear(hidden, 3))
    if channel == "reinforce":
        sender = core.RnnSenderReinforce(speaker, *sizes, length, layers, cell)
        receiver = core.RnnReceiverDeterministic(listener, *sizes, cell, layers)
        return core.SenderReceiverRnnReinforce(sender, receiver, cross_entropy, 0.1, length_cost=0.05)
    sender = core.RnnSenderGS(speaker, *sizes, length, 0.7, cell, learned, straight_through=channel == "hard")
    return core.SenderReceiverRnnGS(sender, core.RnnReceiverGS(listener, *sizes, cell), cross_entropy, 0.05)


@contextmanager
def fast_passes():
    """The names of those that ran."""
    ran = []
    begin = passes._begin
    with patch.object(
        passes, "_begin", lambda ctx, plan, *rest: ran.append(type(plan).__name__) or begin(ctx, plan, *rest)
    ):
        yield ran


def both_ways(game, n_rounds=9):
    """Holds a step within `accelerated` to the stock one with the same seed, and gives the fast passes that ran."""
    items = torch.randn(n_rounds, 7, dtype=next(game.parameters()).dtype)
    labels = torch.randint(3, (n_rounds,))
    found = []
    for is_fast in (False, True):
        if hasattr(game, "mechanics"):
            game.mechanics.baselines.clear()
        torch.manual_seed(1)
        with fast_passes() as ran, accelerated([game]) if is_fast else nullcontext():
            loss, log = game(items, labels, None, {})
        gradients = torch.autograd.grad(loss, list(game.parameters()), materialize_grads=True)
        found.append([loss, log.message, log.receiver_output, log.message_length, log.aux, gradients, torch.rand(1)])
    torch.testing.assert_close(found[1], found[0], rtol=1e-4, atol=2e-6)
    return ran


@needs_egg
@settings(max_examples=80)
@given(
    st.sampled_from(["relaxed", "hard", "reinforce"]),
    st.sampled_from(["rnn", "gru", "lstm"]),
    st.tuples(
        st.sampled_from([2, 5, 90]), st.sampled_from([1, 4, 20]), st.sampled_from([3, 16, 37]), st.integers(1, 6)
    ),
    st.sampled_from([1, 9, 70]),
    st.booleans(),
    st.booleans(),
)
def test_a_stock_game_has_the_same_messages_loss_and_gradients(channel, cell, sizes, n_rounds, training, learned):
    torch.manual_seed(0)
    game = make_game(channel, cell, *sizes, learned=learned).train(training)
    assert both_ways(game, n_rounds) == ["Speaking", "Hearing"]


@needs_egg
@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_several_layers_run_on_the_plain_equations(cell):
    assert both_ways(make_game("reinforce", cell, layers=2)) == []


def _doubling(layer):
    layer.register_forward_hook(lambda _layer, _inputs, output: 2 * output)


def _subclass(module):
    module.__class__ = type(type(module).__name__, (type(module),), {})


def _first_cell(sender):
    return sender.cell if hasattr(sender, "cell") else sender.cells[0]


def _listening(game):
    return getattr(game.receiver, "encoder", game.receiver)


CHANGES = {
    "a hook on the cell": (lambda game: _doubling(_first_cell(game.sender)), ["Hearing"]),
    "a hook on the logits": (lambda game: _doubling(game.sender.hidden_to_output), ["Hearing"]),
    "a hook on the embedding": (lambda game: _doubling(_listening(game).embedding), ["Speaking"]),
    "a hook on the sender": (lambda game: game.sender.register_forward_hook(lambda *_: None), ["Speaking", "Hearing"]),
    "a subclass": (lambda game: _subclass(game.sender), ["Hearing"]),
    "a subclass of the cell": (lambda game: _subclass(_listening(game).cell), ["Speaking"]),
    "another method": (lambda game: setattr(game.sender, "forward", game.sender.forward), ["Hearing"]),
    "another layer": (lambda game: setattr(game.sender, "hidden_to_output", Layers(nn.Linear(6, 5))), ["Hearing"]),
    "doubles": (lambda game: game.double(), []),
    "a parametrisation": (
        lambda game: nn.utils.parametrizations.weight_norm(game.sender.embedding),
        ["Speaking", "Hearing"],
    ),
}


@needs_egg
@every_channel
@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_module_is_honoured(channel, change):
    game = make_game(channel)
    make_change, still_fast = CHANGES[change]
    make_change(game)
    assert both_ways(game) == still_fast


@needs_egg
def test_an_edited_copy_of_egg_is_honoured(monkeypatch):
    sample = core.gs_wrappers.gumbel_softmax_sample
    monkeypatch.setattr(core.gs_wrappers, "gumbel_softmax_sample", lambda logits, *rest: sample(3 * logits, *rest))
    forward = core.RnnReceiverGS.forward
    monkeypatch.setattr(core.RnnReceiverGS, "forward", lambda *arguments: -forward(*arguments))
    assert both_ways(make_game("relaxed")) == []


@needs_egg
def test_a_padding_symbol_and_an_agent_that_writes_to_its_state_are_honoured():
    game = make_game("reinforce")
    game.receiver.encoder.embedding.padding_idx = 0
    assert both_ways(game) == ["Speaking"]
    game = make_game("relaxed", "lstm")
    game.receiver.agent.insert(0, nn.ReLU(inplace=True))
    both_ways(game)
    assert both_ways(game) == ["Speaking"]


@needs_egg
@every_channel
def test_autocast_runs_the_stock_modules(channel):
    game = make_game(channel)
    with fast_passes() as ran, accelerated([game]), torch.autocast("cpu", torch.bfloat16):
        game.sender(torch.randn(4, 7))
    assert ran == []


@needs_egg
@every_channel
def test_nothing_remains_afterwards_even_after_an_error(channel):
    game = make_game(channel)
    before = [dict(vars(module)) for module in game.modules()]
    with pytest.raises(RuntimeError), accelerated([game, game.sender]):
        game(torch.randn(4, 99), None)
    assert [vars(module).keys() for module in game.modules()] == [one.keys() for one in before]
    copy.deepcopy(game)


@needs_egg
def test_a_symbol_outside_the_vocabulary_is_refused():
    game = make_game("reinforce")
    with accelerated([game]), pytest.raises(IndexError, match="from 0 to 4"):
        game.receiver(torch.tensor([[1, 5, 0]]))


@pytest.mark.parametrize("kind", ["ours", pytest.param("stock", marks=needs_egg)])
def test_a_sender_repeats_its_message_only_while_nothing_changes(kind):
    sender = DualRoleAgent(7, 5, 4, 8, "gru", eos=True).as_sender() if kind == "ours" else make_game("relaxed").sender
    items = torch.randn(9, 7)
    note = torch.ones(9)
    with accelerated([sender]) as next_game:

        def in_a_new_game(*inputs):
            next_game()
            return sender(*inputs)

        first = in_a_new_game(items, {"note": note})
        assert sender(items, {"note": note}) is not first
        assert in_a_new_game(items, {"note": note.clone()}) is first
        for change in (
            lambda: note.add_(1),
            lambda: items.add_(1),
            lambda: in_a_new_game(items, {"note": note}).detach().mul_(2),
            lambda: in_a_new_game(items.clone(), {"note": note}),
            lambda: in_a_new_game(items, {"note": note + 1}),
            sender.eval,
        ):
            said = in_a_new_game(items, {"note": note})
            change()
            assert in_a_new_game(items, {"note": note}) is not said


@needs_egg
def test_a_sender_that_leaves_a_note_in_aux_input_leaves_it_each_time():
    sender = make_game("relaxed").sender
    sender.agent.register_forward_pre_hook(lambda _, inputs: inputs[1].update(note=torch.ones(1)))
    items = torch.randn(9, 7)
    notes = [{}, {}]
    with accelerated([sender]) as next_game:
        for aux_input in notes:
            next_game()
            sender(items, aux_input)
    assert all("note" in aux_input for aux_input in notes)


@needs_egg
@every_channel
@pytest.mark.parametrize("is_changed", [False, True])
def test_with_dual_roles_each_sender_speaks_once_unless_it_was_changed(channel, is_changed):
    game = with_dual_roles(lambda: make_game(channel), imitation=1.0)
    for sender, _ in game.agents if is_changed else ():
        _doubling(sender.hidden_to_output)
    with fast_passes() as ran:
        game(torch.randn(9, 7), torch.randint(3, (9,)))[0].backward()
    assert (ran.count("Speaking"), ran.count("Hearing")) == ((0, 3) if is_changed else (2, 4))


@needs_egg
@pytest.mark.parametrize("layers", [1, 2])
def test_teacher_forcing_gives_the_log_probabilities_and_gradients_of_a_sampled_message(layers):
    sender = make_game("reinforce", "lstm", layers=layers).sender
    items = torch.randn(9, 7)
    symbols, log_probs, _ = (part[:, :-1] for part in sender(items))
    with accelerated([sender]):
        logits = teacher_forced_logits(sender, items, None, symbols)
    forced = -F.cross_entropy(logits.mT, symbols, reduction="none")
    gradients = [torch.autograd.grad(one.sum(), list(sender.parameters())) for one in (forced, log_probs)]
    torch.testing.assert_close((forced, gradients[0]), (log_probs, gradients[1]))
    assert teacher_forced_logits(sender, items, None, symbols) is None
    _doubling(sender.embedding)
    with accelerated([sender]):
        assert teacher_forced_logits(sender, items, None, symbols) is None
