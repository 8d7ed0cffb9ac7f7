import copy

import pytest
import torch
from torch import nn

from egg_icc import DualRoleAgent, InputError
from tests.tiny import ITEMS, agents


def spoil(agent):
    with torch.no_grad():
        for weights in agent.parameters():
            weights.fill_(7.0)
    return agent


@pytest.mark.parametrize("sharing", ["none", "embeddings", "all"])
@pytest.mark.parametrize("arch", ["transformer", "rnn", "gru", "linear"])
def test_a_reset_agent_starts_like_a_new_one_in_the_same_tensors(arch, sharing):
    agent, new = agents(arch=arch, sharing=sharing, hidden=64)
    places = {name: (id(w), w.data_ptr()) for name, w in agent.named_parameters(remove_duplicate=False)}
    spoil(agent).reset()
    assert {name: (id(w), w.data_ptr()) for name, w in agent.named_parameters(remove_duplicate=False)} == places
    for (name, ours), theirs in zip(agent.named_parameters(), new.parameters(), strict=True):
        spread = theirs.std().item()
        assert ours.mean().item() == pytest.approx(theirs.mean().item(), abs=0.7 * spread + 1e-6), name
        assert ours.std().item() == pytest.approx(spread, rel=0.45, abs=1e-6), name


def test_the_seed_alone_decides_and_the_kernels_see_the_new_weights():
    first, second = (agent.eval() for agent in agents())
    before = first.speak(ITEMS).symbols
    for agent in (first, second):
        torch.manual_seed(5)
        agent.reset()
    plain = copy.deepcopy(second)
    plain.kernels = "off"
    assert torch.equal(first.speak(ITEMS).symbols, plain.speak(ITEMS).symbols)
    assert not torch.equal(first.speak(ITEMS).symbols, before)


def test_own_modules_start_anew_but_for_what_is_frozen():
    encoder = nn.Sequential(nn.Linear(15, 8).requires_grad_(False), nn.BatchNorm1d(8), nn.Linear(8, 16))
    heat = nn.Parameter(torch.tensor(2.0))
    agent = DualRoleAgent(None, hidden=16, item_encoder=encoder, head=nn.Linear(16, 3), temperature=heat)
    layer = agent.encoder.layers[0]
    layer.linear1, layer.linear2 = nn.Linear(16, 5), nn.Linear(5, 16)
    agent.speak(ITEMS)
    assert encoder[1].running_mean.any()
    spoil(agent).reset()
    kept = {name for name, weights in agent.named_parameters() if (weights == 7).any()}
    assert kept == {"temperature", "speaking_embeddings.items.0.weight", "speaking_embeddings.items.0.bias"}
    assert not encoder[1].running_mean.any()


def test_a_weight_that_nothing_can_draw_is_named_and_nothing_changes():
    (agent,) = agents(1)
    agent.encoder.layers[0].gate = nn.Parameter(torch.ones(3))
    with pytest.raises(InputError, match=r"encoder.layers.0.gate starts"):
        spoil(agent).reset()
    assert all((weights == 7).all() for weights in agent.parameters())
