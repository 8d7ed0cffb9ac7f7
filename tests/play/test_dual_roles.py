"""`with_dual_roles`, around EGG's own modules and around a game that needs no EGG."""

import copy
import io
import json

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from egg_icc import InputError, SelfPlayGame, fresh_copies, with_dual_roles
from egg_icc.callbacks import CrossPlay
from egg_icc.engine import fit
from egg_icc.engine.stock import core
from tests.games_of_users import Keep, OwnGame
from tests.tiny import agents, batch

N_ITEMS, VOCAB, HIDDEN = 6, 12, 16
ITEMS = torch.eye(N_ITEMS), torch.arange(N_ITEMS)
TRAINING = [(ITEMS[0].repeat(8, 1), ITEMS[1].repeat(8))]
KINDS = ["gumbel", "reinforce", "symbol gumbel", "symbol reinforce"]
every_kind = pytest.mark.parametrize("kind", [pytest.param(kind, marks=pytest.mark.egg) for kind in KINDS])


class Part(nn.Linear):
    def forward(self, x, *_):
        return super().forward(x)


class Layers(nn.Sequential):
    def forward(self, x, *_):
        return super().forward(x)


class Shifted(nn.Module):
    """Like a wrapper of the zoo, it keeps the end symbol from being said."""

    def __init__(self, sender):
        super().__init__()
        self.inner = sender

    def forward(self, *inputs):
        symbols, log_probs, entropies = self.inner(*inputs)
        return symbols + 1, log_probs, entropies


def naming(_input, _message, _context, scores, labels, _aux):
    return F.cross_entropy(scores, labels, reduction="none"), {"acc": (scores.argmax(1) == labels).float()}


def stock(kind, cell="gru", layers=1, shifted=False, **of_receiver):
    """A user's whole game."""
    embed, hidden = of_receiver.get("embed", 8), of_receiver.get("hidden", HIDDEN)
    heard_cell, heard_layers = of_receiver.get("receiver_cell", cell), of_receiver.get("receiver_layers", layers)
    vocab, head = of_receiver.get("vocab", VOCAB + shifted), Part(hidden, N_ITEMS)
    if kind == "gumbel":
        sender = core.RnnSenderGS(Part(N_ITEMS, HIDDEN), VOCAB, 8, HIDDEN, 2, 1.0, cell)
        return core.SenderReceiverRnnGS(sender, core.RnnReceiverGS(head, vocab, embed, hidden, heard_cell), naming)
    if kind == "reinforce":
        sender = core.RnnSenderReinforce(Part(N_ITEMS, HIDDEN), VOCAB, 8, HIDDEN, 2, layers, cell)
        receiver = core.RnnReceiverDeterministic(head, vocab, embed, hidden, heard_cell, heard_layers)
        return core.SenderReceiverRnnReinforce(Shifted(sender) if shifted else sender, receiver, naming, 0.1)
    logits = Layers(nn.Linear(N_ITEMS, HIDDEN), nn.Linear(HIDDEN, VOCAB))
    receiver = core.SymbolReceiverWrapper(head, vocab, hidden)
    if kind == "symbol gumbel":
        return core.SymbolGameGS(core.GumbelSoftmaxWrapper(logits), receiver, naming)
    receiver = core.ReinforceDeterministicWrapper(receiver)
    return core.SymbolGameReinforce(core.ReinforceWrapper(logits), receiver, naming, 0.1)


class OwnSender(nn.Module):
    def __init__(self):
        super().__init__()
        self.items, self.symbols = nn.Linear(N_ITEMS, HIDDEN), nn.Linear(HIDDEN, VOCAB)

    def forward(self, x, _aux):
        logits = self.symbols(self.items(x))
        return (F.gumbel_softmax(logits) if self.training else F.one_hot(logits.argmax(1), VOCAB).float())[:, None]


class OwnReceiver(nn.Module):
    def __init__(self):
        super().__init__()
        self.items, self.symbols = nn.Linear(N_ITEMS, HIDDEN), nn.Linear(VOCAB, HIDDEN)

    def forward(self, message, _input, _aux):
        return self.symbols(message) @ self.items(ITEMS[0]).T


def own_game():
    return OwnGame(OwnSender(), OwnReceiver(), naming)


def loss_and_gradients(game, modules):
    torch.manual_seed(1)
    loss, _ = game(*TRAINING[0])
    return loss, torch.autograd.grad(loss, list(nn.ModuleList(modules).parameters()), materialize_grads=True)


def tied(game):
    """The names, in the receiver, of the weights that each agent's roles share."""
    (names,) = {
        frozenset(name for name, x in agent.receiver.named_parameters() if x in set(agent.sender.parameters()))
        for agent in game.agents
    }
    return names


@pytest.mark.parametrize("kind", ["own", *(pytest.param(kind, marks=pytest.mark.egg) for kind in KINDS)])
def test_the_baseline_has_exactly_the_loss_and_gradients_of_the_users_own_game(kind):
    users = own_game() if kind == "own" else stock(kind)
    state = torch.get_rng_state()
    game = with_dual_roles(fresh_copies(users), "baseline", kernels="off")
    assert torch.equal(torch.get_rng_state(), state)
    ours, theirs = (loss_and_gradients(one, [users.sender, users.receiver]) for one in (game, users))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_the_first_calls_give_the_agents_in_order():
    made = []
    game = with_dual_roles(lambda: made.append(own_game()) or made[-1], pairs=[(0, 1), (1, 2)], n_agents=3)
    assert [tuple(agent) for agent in game.agents] == [(one.sender, one.receiver) for one in made[:3]]
    assert len(game.cross_play([ITEMS])) == 9


def test_fresh_copies_start_anew_but_for_frozen_weights():
    users = own_game()
    users.sender.items.requires_grad_(False)
    first, second = with_dual_roles(fresh_copies(users)).agents
    assert first.sender is users.sender and second.receiver is users.receiver
    assert torch.equal(second.sender.items.weight, users.sender.items.weight)
    assert not torch.equal(second.sender.symbols.weight, users.sender.symbols.weight)
    assert not torch.equal(first.receiver.symbols.weight, users.receiver.symbols.weight)


def test_self_play_adds_each_agents_game_with_itself_in_training_only():
    game = with_dual_roles(own_game, "self-play")
    alice, bob = game.agents
    games = [OwnGame(s.sender, r.receiver, naming) for s, r in [(alice, bob), (alice, alice), (bob, bob)]]
    torch.manual_seed(1)
    loss = game(*ITEMS)[0]
    torch.manual_seed(1)
    torch.testing.assert_close(loss, sum(one(*ITEMS)[0] for one in games))
    assert game.eval()(*ITEMS)[0] == games[0].eval()(*ITEMS)[0]


@pytest.mark.egg
@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
@pytest.mark.parametrize(("kind", "layers"), [("gumbel", 1), ("reinforce", 1), ("reinforce", 3)])
def test_what_each_constraint_ties_in_recurrent_wrappers(kind, layers, cell):
    games = {name: with_dual_roles(lambda: stock(kind, cell, layers), name) for name in ("self-play", "shared")}
    symmetric = with_dual_roles(lambda: stock(kind, cell, layers), "symmetric")
    everything = {name for name, _ in symmetric.agents[0].receiver.named_parameters() if not name.startswith("agent.")}
    assert not tied(games["self-play"]) and tied(symmetric) == everything
    assert tied(games["shared"]) == {name for name in everything if "embedding" in name}

    optimiser = torch.optim.SGD(symmetric.parameters(), 0.1)
    fit(symmetric, optimiser, TRAINING, n_epochs=2)
    for moved in (copy.deepcopy(symmetric), symmetric.double()):
        assert tied(moved) == everything


@pytest.mark.egg
@pytest.mark.parametrize("kind", KINDS[2:])
@pytest.mark.parametrize("constraint", ["shared", "symmetric"])
def test_a_one_symbol_senders_output_layer_is_its_receivers_embedding(kind, constraint):
    game = with_dual_roles(lambda: stock(kind), constraint)
    (name,) = tied(game)
    assert game.agents[0].receiver.get_parameter(name) is game.agents[0].sender.agent[1].weight


@pytest.mark.egg
def test_symbols_that_a_wrapper_shifts_are_tied_to_the_rows_that_they_become():
    game = with_dual_roles(lambda: stock("reinforce", shifted=True), "symmetric", imitation=1.0)
    fit(game, torch.optim.Adam(game.parameters(), 0.01), TRAINING, n_epochs=2)
    for agent in game.agents:
        assert torch.equal(agent.sender.inner.embedding.weight, agent.receiver.encoder.embedding.weight[1:])
    other = with_dual_roles(lambda: stock("reinforce", shifted=True), "symmetric")
    other.load_state_dict(game.state_dict())
    torch.testing.assert_close(other.state_dict(), game.state_dict())
    stock("reinforce", shifted=True).sender.load_state_dict(game.sender.state_dict())


def test_modules_that_the_user_names_are_tied_from_shared_on():
    tie = {"items": "items"}
    assert tied(with_dual_roles(own_game, "shared", tie=tie)) == {"items.weight", "items.bias"}
    assert not tied(with_dual_roles(own_game, "self-play", tie=tie))


@pytest.mark.egg
@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        ("gumbel", {"embed": 5}, "embed_dim=8 .* embed_dim=5.*--receiver_embedding"),
        ("gumbel", {"hidden": 9}, "hidden_size=16 .* hidden_size=9.*--receiver_hidden"),
        ("gumbel", {"receiver_cell": "lstm"}, "cell=gru .* cell=lstm.*--receiver_cell"),
        ("reinforce", {"receiver_layers": 2}, "num_layers=1 .* num_layers=2.*--receiver_num_layers"),
        ("gumbel", {"vocab": 13}, "vocab_size=12 .* vocab_size=13"),
        ("symbol gumbel", {"hidden": 9}, "takes 16 units .* agent_input_size=9.*--receiver_hidden"),
    ],
)
def test_sizes_that_cannot_be_tied_are_both_named_with_the_flag(kind, options, expected):
    with pytest.raises(InputError, match=expected):
        with_dual_roles(lambda: stock(kind, **options), "symmetric")


def aliased_game():
    game = own_game()
    game.encoder = game.sender.items
    return game


ONE_GAME = own_game()


@pytest.mark.parametrize(
    ("mistake", "expected"),
    [
        (lambda: with_dual_roles(ONE_GAME), r"fresh_copies\(game\)"),
        (lambda: with_dual_roles(lambda: ONE_GAME), "give each its own modules"),
        (lambda: with_dual_roles(nn.Identity), r"\.sender and \.receiver, but got Identity"),
        (lambda: with_dual_roles(aliased_game), "also holds .* as encoder.weight"),
        (lambda: with_dual_roles(own_game, "tied"), "baseline, self-play, shared, symmetric"),
        (lambda: with_dual_roles(own_game, "shared"), "name the modules to tie"),
        (lambda: with_dual_roles(own_game, "symmetric", tie={"items": "items"}), 'choose constraint="shared"'),
        (lambda: with_dual_roles(own_game, "shared", tie={"item": "items"}), "no module 'item' .* items, symbols"),
        (lambda: with_dual_roles(own_game, "shared", tie={"symbols": "symbols"}), r"\[12, 16\] .* \[16, 12\]"),
        (lambda: with_dual_roles(own_game, imitation=1.0), "imitation needs .* OwnSender has none"),
        (lambda: with_dual_roles(own_game).cross_play([]), "no batches"),
    ],
)
def test_an_error_names_the_cause(mistake, expected):
    with pytest.raises(InputError, match=expected):
        mistake()


def said(sender):
    message = sender(ITEMS[0], None)
    message = message[0] if isinstance(message, tuple) else message
    symbols = (message.argmax(-1) if message.is_floating_point() else message).view(N_ITEMS, -1).tolist()
    return [row[: row.index(0)] if 0 in row else row for row in symbols]


@every_kind
def test_imitation_teaches_the_listeners_sender_the_speakers_language(kind):
    game = with_dual_roles(lambda: stock(kind), "baseline", imitation=1.0)
    speaker, pupil = (agent.sender for agent in game.agents)
    for weights in speaker.parameters():  # a speaker that is sure of its words
        weights.data *= 3
    output = getattr(speaker, "hidden_to_output", None) or speaker.agent[1]
    output.weight.data *= 300
    speaker.requires_grad_(False)
    before = said(pupil.eval())
    fit(game, torch.optim.Adam(game.parameters(), 0.03), TRAINING, n_epochs=80)
    game.eval()
    assert before != said(speaker) == said(pupil)


@pytest.mark.egg
@pytest.mark.parametrize("kernels", ["auto", "off"])
@pytest.mark.parametrize(("cell", "layers", "shifted"), [("gru", 1, False), ("lstm", 2, False), ("rnn", 1, True)])
def test_imitation_is_the_loss_per_symbol_up_to_the_end_and_spares_the_speaker(kernels, cell, layers, shifted):
    """A pupil with the speaker's weights gives each symbol the log-probability that the speaker reported."""
    without = with_dual_roles(lambda: stock("reinforce", cell, layers, shifted), "baseline", kernels=kernels)
    without.agents[1].sender.load_state_dict(without.agents[0].sender.state_dict())
    game = copy.deepcopy(without)
    game.imitation, outputs = 0.5, []
    game.agents[0].sender.register_forward_hook(lambda *call: outputs.append(call[2]))
    (loss, gradients), (plain_loss, plain) = (loss_and_gradients(one, [one.agents[0]]) for one in (game, without))

    symbols, log_probs, _ = outputs[0]
    counts = torch.stack([torch.ones(len(symbols)), (symbols[:, 0] != 0).float()], 1)
    per_symbol = -(log_probs[:, :2] * counts).sum(1) / counts.sum(1)
    torch.testing.assert_close(loss - plain_loss, 0.5 * per_symbol.mean())
    torch.testing.assert_close(gradients, plain)


@pytest.mark.parametrize("eos", [False, True])
def test_a_self_play_game_of_dual_role_agents_imitates_too(eos):
    (alice, bob), inputs = agents(eos=eos), batch()
    results = []
    for imitation in (0.0, 0.5):
        torch.manual_seed(1)
        results.append(SelfPlayGame(OwnGame, [alice, bob], imitation=imitation)(*inputs))
    symbols = results[1][1].message.argmax(-1)[:, :-1]
    lengths = torch.tensor([row.index(0) + 1 if eos and 0 in row else 3 for row in symbols.tolist()])
    torch.testing.assert_close(
        results[1][0] - results[0][0], -0.5 * (bob.log_prob(symbols, inputs[0]) / lengths).mean()
    )


@every_kind
def test_a_users_script_goes_on_working(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(core.util, "common_opts", None)
    core.init(params=["--no_cuda", "--random_seed=0"])
    users = stock(kind)
    users_keys = set(users(*ITEMS)[1].aux)
    game = with_dual_roles(fresh_copies(users), "symmetric", imitation=1.0)
    groups = [{"params": game.sender.parameters(), "lr": 0.01}, {"params": game.receiver.parameters(), "lr": 0.001}]
    keep = Keep()
    callbacks = [keep, core.ConsoleLogger(True, as_json=True), core.CheckpointSaver(tmp_path), CrossPlay()]
    if "gumbel" in kind:
        callbacks.append(core.TemperatureUpdater(users.sender, decay=0.5))
    before = [weights.clone() for weights in game.parameters()]
    core.Trainer(game, torch.optim.Adam(groups), TRAINING * 2, validation_data=[ITEMS], callbacks=callbacks).train(2)

    assert not any(torch.equal(old, new) for old, new in zip(before, game.parameters(), strict=True))
    assert set(keep.trained.aux) == set(keep.validated.aux) == users_keys
    if "gumbel" in kind:
        assert [agent.sender.temperature for agent in game.agents] == [0.25, 0.25]
    resumed = with_dual_roles(lambda: stock(kind), "symmetric")
    resumed.load_state_dict(torch.load(tmp_path / "final.tar", weights_only=False).model_state_dict)
    alone = stock(kind)
    alone.sender.load_state_dict(game.sender.state_dict())
    alone.receiver.load_state_dict(game.receiver.state_dict())
    dumps = [core.dump_interactions(one, [ITEMS], "gumbel" in kind, False) for one in (game, resumed, alone)]
    for dump in dumps[1:]:
        assert torch.equal(dump.message, dumps[0].message)
        torch.testing.assert_close(dump.receiver_output, dumps[0].receiver_output)


def test_a_role_is_the_users_module_to_all_but_an_optimiser():
    game = with_dual_roles(own_game)
    own = game.agents[0].sender
    game.sender.note = "kept"
    assert isinstance(game.sender, OwnSender) and own.note == "kept" and game.sender.items is own.items
    assert len(list(game.sender.parameters())) == 2 * len(list(own.parameters()))
    file = io.BytesIO()
    torch.save(game.sender, file)
    assert b"egg_icc" not in file.getvalue()
    for saved in (copy.deepcopy(game.sender), torch.load(io.BytesIO(file.getvalue()), weights_only=False)):
        assert type(saved) is OwnSender and saved.items.weight is not own.items.weight
        torch.testing.assert_close(saved.state_dict(), own.state_dict())


def test_weights_that_differ_are_not_loaded_into_one_that_is_tied():
    with pytest.raises(RuntimeError, match="one role's would be lost"):
        with_dual_roles(own_game, "shared", tie={"items": "items"}).load_state_dict(
            with_dual_roles(own_game).state_dict()
        )


def test_cross_play_weighs_every_round_alike_and_changes_nothing():
    game = with_dual_roles(own_game)
    fit(game, torch.optim.Adam(game.parameters(), 0.03), TRAINING, n_epochs=10)
    loader = torch.utils.data.DataLoader(list(zip(*ITEMS, strict=True)), batch_size=5, shuffle=True)
    state = torch.get_rng_state()
    table = game.cross_play(loader)
    assert torch.equal(torch.get_rng_state(), state) and all(module.training for module in game.modules())
    assert list(table) == ["speaker", "listener", "acc"] and len(table) == 4
    for speaker, listener, accuracy in table.itertuples(index=False):
        pairing = OwnGame(game.agents[speaker].sender, game.agents[listener].receiver, naming).eval()
        assert accuracy == pytest.approx(pairing(*ITEMS)[1].aux["acc"].mean().item())


def test_the_callback_prints_each_pairing_at_its_epochs_and_the_last(capsys):
    game, callback, keep = with_dual_roles(own_game), CrossPlay(every=2), Keep()
    fit(game, torch.optim.Adam(game.parameters()), TRAINING, [ITEMS], n_epochs=3, callbacks=[callback, keep])
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["epoch"] for line in lines] == [2, 3] and set(keep.validated.aux) == {"acc"}
    assert lines[1]["acc_1to0"] == game.cross_play([ITEMS]).acc[2] == callback.table.acc[6]
    with pytest.raises(InputError, match="no validation data"):
        fit(game, torch.optim.Adam(game.parameters()), TRAINING, n_epochs=1, callbacks=[CrossPlay()])


@every_kind
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_on_a_gpu_the_roles_stay_tied_and_play_as_on_the_cpu(kind):
    game = with_dual_roles(lambda: stock(kind, shifted=kind == "reinforce"), "symmetric", imitation=1.0)
    names = tied(game)
    fit(game, torch.optim.Adam(game.cuda().parameters(), 0.01), TRAINING, [ITEMS], n_epochs=20, device="cuda")
    on_the_gpu = game.cross_play([ITEMS])
    assert tied(game) == names and on_the_gpu.acc.tolist() == game.cpu().cross_play([ITEMS]).acc.tolist()
