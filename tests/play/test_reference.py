import math

import pytest
import torch
from torch import nn

from egg_icc import DualRoleAgent, InputError, ReferenceGame, cross_play
from egg_icc.data import Rounds
from egg_icc.engine import LoggingStrategy, fit
from egg_icc.play.pairs import full, ring
from tests.tiny import ITEMS, agents, batch, taught


def learn(game, rounds, n_epochs, lr=0.003):
    fit(game, torch.optim.Adam(game.parameters(), lr), rounds, n_epochs=n_epochs)
    return game.eval()


def loss_with_fixed_noise(pair, inputs, **options):
    return ReferenceGame(pair, generator=torch.Generator().manual_seed(0), **options)(*inputs)[0]


def has_gradient(module):
    return any(p.grad is not None and p.grad.any() for p in module.parameters())


def test_a_listener_that_ties_all_items_scores_chance():
    pair = agents()
    for agent in pair:
        nn.init.zeros_(agent.listening_embeddings.items.weight)
    assert (cross_play(pair, ITEMS, n_draws=100) - 0.2).abs().max() < 0.02
    _, logs = ReferenceGame(pair).eval()(*next(iter(Rounds(ITEMS.repeat(100, 1), batch_size=6000))))
    assert logs.receiver_output.std(1).max() < 1e-6 and logs.aux["acc"].mean().item() == pytest.approx(0.2, abs=0.02)


def test_cross_play_has_speakers_in_rows_and_leaves_modes_and_randomness_alone():
    game = learn(ReferenceGame(agents(sharing="none"), self_play=0), Rounds(ITEMS), 150).train()
    state = torch.get_rng_state()
    table = cross_play(game.agents, ITEMS, n_draws=20)
    assert table[0, 1] > 0.77 and table[1, 0] < 0.27  # 0.86 and 0.2; a speaker without a gradient gives 0.6
    assert game.agents[0].training and torch.equal(state, torch.get_rng_state())


def test_without_self_play_only_the_trained_roles_learn():
    alice, bob = agents(sharing="none")
    ReferenceGame([alice, bob], self_play=0)(*batch())[0].backward()
    assert [has_gradient(part) for part in (alice.decoder, alice.encoder, bob.decoder, bob.encoder)] == [1, 0, 0, 1]


def test_imitation_teaches_the_listener_to_speak_and_sends_nothing_back():
    (alice, bob), inputs = agents(sharing="none"), batch()
    extra = loss_with_fixed_noise([alice, bob], inputs, imitation=2.0) - loss_with_fixed_noise([alice, bob], inputs)
    said = alice.speak(inputs[0], generator=torch.Generator().manual_seed(0)).symbols
    assert extra.item() == pytest.approx(-2 * bob.log_prob(said, inputs[0]).mean().item() / 3, rel=1e-4)
    extra.backward()
    assert bob.decoder.positions.grad.abs().max() > 1e-3
    assert max(p.grad.abs().max() for p in alice.parameters() if p.grad is not None) < 1e-5


def test_bob_never_speaks_to_alice_in_one_role_training(monkeypatch):
    (alice, bob), inputs = agents(), batch()
    heard, encode = [], alice.encode
    monkeypatch.setattr(alice, "encode", lambda message, *rest: heard.append(message) or encode(message, *rest))
    loss_with_fixed_noise([alice, bob], inputs, imitation=1.0, in_batch=True)
    own = alice.speak(inputs[0], generator=torch.Generator().manual_seed(0)).symbols
    assert len(heard) == 1 and torch.equal(heard[0].symbols, own)


def test_in_batch_distractors_leave_out_duplicates_of_the_target():
    pair = agents()
    nn.init.zeros_(pair[1].listening_embeddings.items.weight)  # with all scores tied, the loss counts the candidates
    targets = ITEMS[[0, 0, 0, 1]]
    contexts = torch.stack([targets, ITEMS[2:6]], dim=1)
    loss = loss_with_fixed_noise(pair, (targets, torch.zeros(4).long(), contexts), self_play=0, in_batch=True)
    assert loss.item() == pytest.approx((3 * math.log(2 + 1) + math.log(2 + 3)) / 4, rel=1e-4)


def test_the_speaker_in_aux_input_picks_the_pairs():
    pair, inputs = agents(), batch()[:3]
    chosen = loss_with_fixed_noise(pair, (*inputs, {"speaker": torch.tensor([1])}), pairs=[(0, 1), (1, 0)])
    assert chosen == loss_with_fixed_noise(pair, inputs, pairs=[(1, 0)]) != loss_with_fixed_noise(pair, inputs)


@pytest.mark.parametrize(("graph", "self_play", "n_heard"), [(ring, 0, 6), (ring, 1, 12), (full, 0, 30)])
def test_a_step_costs_what_its_pairs_cost(graph, self_play, n_heard, monkeypatch):
    population, heard, encode = agents(6), [], DualRoleAgent.encode
    monkeypatch.setattr(DualRoleAgent, "encode", lambda a, m, g: heard.append(len(m.symbols)) or encode(a, m, g))
    ReferenceGame(population, graph(6), self_play)(*batch())
    assert sum(heard) == 16 * n_heard


def test_training_logs_everything_or_what_the_strategy_keeps():
    inputs = batch()
    _, logs = ReferenceGame(agents(), in_batch=True)(*inputs)
    assert torch.equal(logs.receiver_input, inputs[2]) and logs.message.shape == (16, 3)
    assert logs.receiver_output.shape == (16, 5) and not logs.receiver_output.requires_grad
    _, logs = ReferenceGame(agents(), train_logging_strategy=LoggingStrategy.minimal())(*inputs)
    assert (logs.sender_input, logs.receiver_input, logs.message, logs.aux_input) == (None, None, None, {})
    assert all(value.shape == (16,) and not value.requires_grad for value in logs.aux.values())


@pytest.mark.parametrize("arch", ["transformer", "rnn"])
def test_four_symbols_name_four_items_if_zero_is_one_of_them(arch):
    items, code = torch.eye(4), torch.arange(4).unsqueeze(1)
    pair = [taught(items, code, arch=arch) for _ in range(2)]
    _, logs = ReferenceGame(pair).eval()(items, code[:, 0], items.expand(4, -1, -1))
    assert torch.equal(logs.message, code) and logs.aux["acc"].mean() == 1
    assert (cross_play(pair, items, context_size=4) == 1).all()


@pytest.mark.parametrize("arch", ["transformer", "rnn"])
@pytest.mark.parametrize("channel", ["gumbel", "reinforce"])
def test_float_features_an_own_encoder_and_variable_length_train(arch, channel):
    items = torch.randn(32, 512)
    pair = [
        agents(1, None, arch=arch, channel=channel, eos=True, item_encoder=nn.Sequential(nn.Linear(512, 16)))[0]
        for _ in range(2)
    ]
    learn(ReferenceGame(pair), Rounds(items), 100)
    # Gumbel gets 0.8 and REINFORCE 0.6. If no gradient reaches the speaker, they get at most 0.35.
    assert cross_play(pair, items)[0, 1] > (0.65 if channel == "gumbel" else 0.5)


@pytest.mark.parametrize("channel", ["gumbel", "reinforce"])
def test_a_length_cost_shortens_messages(channel):
    def length(cost):
        torch.manual_seed(0)
        game = learn(ReferenceGame(agents(eos=True, channel=channel, arch="rnn"), length_cost=cost), Rounds(ITEMS), 60)
        return game.agents[0].speak(ITEMS).lengths.mean()

    assert length(1.0) < length(0.0) - 0.5


@pytest.mark.parametrize("channel", ["gumbel", "reinforce"])
def test_a_last_batch_of_one_round_trains(channel):
    game = ReferenceGame(agents(channel=channel), in_batch=True, imitation=0.1)
    last = list(Rounds(ITEMS, batch_size=59))[-1]
    game(*last)[0].backward()
    assert len(last[0]) == 1 and all(has_gradient(agent) for agent in game.agents)
    assert all(p.grad.isfinite().all() for p in game.parameters() if p.grad is not None)


@pytest.mark.parametrize(
    ("mistake", "expected"),
    [
        (lambda: ReferenceGame(agents(1) * 2), "agents 0 and 1 share the parameter"),
        (lambda: ReferenceGame(agents(1) + agents(1, vocab_size=11)), "vocab_size=10, but one has vocab_size=11"),
        (lambda: ReferenceGame(agents(), pairs=[(0, 2)]), "from 0 to 1"),
        (lambda: ReferenceGame(agents(), pairs=(0, 1)), r"\(speaker, listener\)"),
        (lambda: ReferenceGame(agents())(*batch()[:2]), r"\[16, context, 15\]"),
        (lambda: cross_play(agents(), ITEMS[:3]), "at most 3"),
    ],
)
def test_an_error_names_what_was_expected(mistake, expected):
    with pytest.raises(InputError, match=expected):
        mistake()


class TwoViews(nn.Linear):
    """An item has 15 features for the speaker's view of it, and 15 others for the listener's."""

    seen = []

    def forward(self, x):
        self.seen.append(x)
        return super().forward(x)


def test_in_batch_distractors_are_the_listeners_views_of_the_other_targets():
    targets, places, contexts, _ = batch()
    pair = [agents(1, None, sharing="none", item_encoder=TwoViews(30, 16))[0] for _ in range(2)]
    views = nn.functional.pad(targets, (0, 15)), nn.functional.pad(contexts, (15, 0))
    loss, logs = ReferenceGame(pair, self_play=0, in_batch=True)(views[0], places, views[1])
    assert sum(bool(x[:, :15].any()) for x in TwoViews.seen) == 1  # only the speaker got the speaker's view

    others = views[1][torch.arange(16), places].expand(16, -1, -1)
    extra = pair[1].listen(logs.message.as_subclass(torch.Tensor), others).masked_fill(torch.eye(16).bool(), -torch.inf)
    torch.testing.assert_close(loss, nn.functional.cross_entropy(torch.cat([logs.receiver_output, extra], 1), places))
