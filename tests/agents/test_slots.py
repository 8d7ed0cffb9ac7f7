import pytest
import torch
from torch import nn

from egg_icc import Config, DualRoleAgent, InputError, ReferenceGame, SelfPlayGame, cross_play, load_run, train
from egg_icc.data import Rounds, shapes
from egg_icc.engine import fit
from egg_icc.metrics import readability
from egg_icc.play.evaluation import name_items
from tests.agents.test_dual_role import reached
from tests.games_of_users import stock_game
from tests.tiny import ITEMS, agents, batch

WORLD = shapes(125, 3, 5)


def slot_agents(n=2, attributes=(5, 5, 5), **options):
    return agents(n, sum(attributes), arch="slots", attributes=attributes, **options)


def learn(game, items, n_epochs=60):
    fit(game, torch.optim.Adam(game.parameters(), 0.01), Rounds(items), n_epochs=n_epochs)
    return game.eval()


def test_speaking_and_listening_follow_the_equation():
    (agent,), (items, _, contexts, _) = slot_agents(1, (4, 1, 10), logit_scale=4.0, score_scale=4.0), batch()
    gate, table = agent.encoder.gate()[:, [0] * 4 + [1] + [2] * 10], agent.listening_embeddings.table().inputs
    crowding = (gate.log().unsqueeze(1) + table).logsumexp(2)
    expected = (torch.einsum("lf,sf,bf->bls", gate, table, items) - crowding).log_softmax(2)
    symbols = torch.randint(10, (16, 3))
    torch.testing.assert_close(agent.next_symbol_log_probs(symbols, items), expected)
    fits = torch.einsum("lf,blf,bkf->bk", gate, table[symbols], contexts)
    torch.testing.assert_close(agent.listen(symbols, contexts), fits)


def test_attributes_of_one_width_get_the_plain_loss_and_gradients():
    pair, found = slot_agents(max_len=4), []
    for by_blocks in (True, False):
        assert pair[0].encoder.by_blocks
        for agent in pair:
            agent.encoder.by_blocks = by_blocks
        game = ReferenceGame(pair, imitation=1, in_batch=True, generator=torch.Generator().manual_seed(0))
        loss = game(*batch())[0]
        found.append([loss, *torch.autograd.grad(loss, [*game.parameters()])])
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("max_len", "n_attributes"), [(4, 4), (6, 4), (3, 9)])
def test_no_attribute_goes_unsaid_and_no_place_unused_whatever_they_prefer(max_len, n_attributes):
    (agent,) = slot_agents(1, [2] * n_attributes, max_len=max_len)
    agent.encoder.preferences.data[:, 0] += 1
    agent.encoder.preferences.data[0] += 1
    gate = agent.encoder.gate()
    assert gate.sum(0).min() > 0.9 and gate.sum(1).min() > 0.9


@pytest.mark.parametrize(
    ("sharing", "expected"),
    [("none", set()), ("embeddings", {"values", "symbols"}), ("all", {"values", "symbols", "preferences"})],
)
def test_what_the_two_roles_share(sharing, expected):
    (agent,), symbols, (items, _, contexts, _) = slot_agents(1, sharing=sharing), torch.randint(10, (16, 3)), batch()
    both = reached(agent, agent.log_prob(symbols, items)) & reached(agent, agent.listen(symbols, contexts))
    assert {name.rpartition(".")[2] for name in both} == expected


def test_a_pair_makes_a_language_that_a_dictionary_reads():
    pair = slot_agents(vocab_size=12)
    before = readability(WORLD.attribute_values(), name_items(pair[0], WORLD.vectors))
    learn(ReferenceGame(pair, imitation=1, in_batch=True), WORLD.vectors)
    assert before < 0.7 and readability(WORLD.attribute_values(), name_items(pair[0], WORLD.vectors)) > 0.95
    assert cross_play(pair, WORLD.vectors, context_size=50).min() > 0.95
    pair[1].reset()
    assert cross_play(pair, WORLD.vectors)[0, 1] < 0.4


@pytest.mark.egg
@pytest.mark.parametrize("channel", ["gumbel", "reinforce"])
@pytest.mark.parametrize("eos", [False, True])
def test_slot_agents_swap_roles_in_a_stock_game(channel, eos):
    pair = slot_agents(channel=channel, eos=eos)
    learn(SelfPlayGame(stock_game(channel), pair), WORLD.vectors)
    assert cross_play(pair, WORLD.vectors).min() > 0.65  # chance is 0.2


def test_a_head_gets_a_vector_of_the_hidden_size_and_a_gradient_reaches_the_speaker():
    alice, bob = (slot_agents(1, head=nn.Linear(16, 7))[0] for _ in range(2))
    output = bob.listen(alice.speak(ITEMS))
    assert output.shape == (60, 7) and "encoder.preferences" in reached(alice, output)


@pytest.mark.parametrize(
    ("attributes", "make_items", "least"),
    [
        ([5] * 6, lambda: shapes(200, 6, 5).vectors, 0.6),
        ([1] * 30, lambda: (torch.rand(200, 30) < 0.2).float(), 0.6),
        ([1] * 3, lambda: torch.randn(200, 3), 0.45),
    ],
    ids=["more attributes than places", "features", "quantities"],
)
def test_other_items_are_told_apart_as_far_as_three_places_allow(attributes, make_items, least):
    pair, items = slot_agents(2, attributes), make_items()
    learn(ReferenceGame(pair, imitation=1, in_batch=True), items, 30)
    assert cross_play(pair, items).min() > least  # chance is 0.2


@pytest.mark.parametrize("attributes", [(5, 5, 5), (4, 1, 10)])
def test_other_devices_and_mixed_precision(attributes):
    (agent,), (items, _, contexts, _) = slot_agents(1, attributes), batch()
    with torch.autocast("cpu", torch.bfloat16):
        assert len(reached(agent, agent.listen(agent.speak(items), contexts).float())) == 3
    assert agent.to("meta").listen(agent.speak(items.to("meta")), contexts.to("meta")).is_meta


def test_a_run_opens_with_its_agents_and_has_a_dictionary_that_plays(tmp_path):
    world = {"n_train": 300, "n_attributes": 3, "n_values": 10, "vocab_size": 20, "max_len": 3}
    result = train(Config(arch="slots", recipe="plus", **world, quiet=True, out=tmp_path)).result
    assert result["test"]["near"]["swapped"]["mean"] > 0.95
    assert result["dictionary"]["test"]["written"]["near"]["mean"] > 0.95
    assert load_run(tmp_path).lexicon().table["meaning"].nunique() == 30


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs attributes: .* 15 in all"),
        ({"attributes": [5, 5]}, r"15 in all.*got \[5, 5\]"),
        ({"attributes": 3}, "but got 3"),
        ({"attributes": [5] * 3, "item_encoder": nn.Identity()}, "no item_encoder"),
    ],
)
def test_an_error_names_what_a_slot_agent_needs(options, cause):
    with pytest.raises(InputError, match=cause):
        DualRoleAgent(15, arch="slots", **options)
