"""The reference game's step as one exchange of the kernels, against its plain twin."""

import copy
import pickle
from unittest.mock import patch

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from egg_icc import DualRoleAgent, InputError, ReferenceGame
from egg_icc.runs.optimiser import CompiledRMSprop, build_optimiser
from tests.agents.test_kernels import NETWORKS, SIZES, both_ways, shaken, watched

GRAPHS = [[(0, 1)], [(0, 1), (1, 0)], [(1, 0), (1, 1)], [(1, 0), (0, 0), (0, 1)]]


def rounds(n=5, context_size=3):
    contexts, places = torch.randn(n, context_size, 70) * (torch.rand(n, context_size, 70) < 0.1), torch.arange(n) % 2
    return contexts[range(n), places], places, contexts


def play(game, batch, seed=0):
    game.generator = torch.Generator().manual_seed(seed)
    return game(*batch)


def gradients(game, batch):
    weights = [x for x in game.parameters() if x.requires_grad]
    return torch.autograd.grad(play(game, batch)[0], weights, allow_unused=True)


def plain_twin(game):
    twin = copy.deepcopy(game)
    for agent in twin.agents:
        agent.kernels = "off"
    return twin


@settings(max_examples=100)
@given(
    NETWORKS,
    SIZES,
    st.sampled_from([1, 5, 16, 33]),
    st.sampled_from(GRAPHS),
    st.sampled_from([0, 0.3, 1.0]),
    st.integers(0, 99),
)
def test_it_has_the_plain_loss_gradients_and_logs(network, sizes, n_rounds, pairs, self_play, seed):
    pair, logs = shaken(seed, **network, **sizes | {"eos": False, "channel": "gumbel"}), []
    game, earlier, batch = ReferenceGame(pair, pairs, self_play), rounds(n_rounds), rounds(n_rounds)

    def loss():
        game(*earlier)  # it must leave nothing behind
        value, interaction = play(game, batch, seed)
        logs.append((interaction, game.generator.get_state()))
        game(*earlier)  # nor must a later step change this one
        return 0.7 * value

    assert "pointing" in both_ways(pair, loss)
    (plain, plain_state), (quick, quick_state) = logs
    assert torch.equal(plain.message, quick.message) and torch.equal(plain_state, quick_state)
    for name in ("receiver_output", "message_length", "aux"):
        torch.testing.assert_close(getattr(quick, name), getattr(plain, name), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("sharing", ["none", "all"])
@pytest.mark.parametrize("arch", ["transformer", "rnn"])
def test_weights_that_play_no_part_get_no_gradient(arch, sharing):
    game, batch = ReferenceGame(shaken(0, arch=arch, sharing=sharing), self_play=0), rounds()
    quick, plain = ([one is None for one in gradients(way, batch)] for way in (game, plain_twin(game)))
    assert quick == plain and any(quick)


CHANGES = {
    "temperature": lambda game: setattr(game, "temperature", 0.3),
    "scale": lambda game: setattr(game.agents[0], "item_scale", 0.5),
    "dropout": lambda game: setattr(game.agents[1], "dropout", 0.4),
    "self-play": lambda game: setattr(game, "self_play", 3),
    "weights in place": lambda game: game.agents[0].reset(),
    "weights moved": lambda game: (
        build_optimiser(game.parameters(), "sgd", 1.0).param_groups[0]["params"][0].data.mul_(2)
    ),
    "a parameter": lambda game: setattr(game.agents[0].encoder, "next_marker", nn.Parameter(torch.randn(16))),
    "frozen": lambda game: game.agents[0].requires_grad_(False),
    "a newcomer": lambda game: game.agents.__setitem__(1, shaken(5, hidden=16)[0]),
}
BEYOND = {
    "a learned temperature": lambda game: setattr(game, "temperature", nn.Parameter(torch.tensor(2.0))),
    "a layer": lambda game: setattr(game.agents[0].encoder.layers[0], "activation", nn.GELU()),
    "a hook": lambda game: game.agents[1].encoder.layers[0].linear1.register_forward_hook(lambda *given: 2 * given[2]),
    "a partner in evaluation": lambda game: game.agents[0].eval(),
    "noise": lambda game: setattr(game, "noise", 0.5),
    "doubles": lambda game: game.double(),
}


@pytest.mark.parametrize("change", CHANGES | BEYOND)
def test_a_change_between_steps_counts(change):
    game, batch = ReferenceGame(shaken(0, hidden=16)), rounds()
    before = gradients(game, batch)
    (CHANGES | BEYOND)[change](game)
    with watched() as ran:
        after = gradients(game, batch)
    assert ("pointing" in ran) == (change in CHANGES)
    torch.testing.assert_close(after, gradients(plain_twin(game), batch), rtol=1e-2, atol=1e-4)
    assert len(before) != len(after) or not all(map(torch.equal, before, after))


def test_a_method_that_was_replaced_is_called():
    game, batch = ReferenceGame(shaken(0)), rounds()
    game(*batch)
    with patch.object(game.agents[0], "speak", wraps=game.agents[0].speak) as speak:
        game(*batch)
    assert speak.call_count == 1


def test_a_bad_batch_has_the_plain_error():
    game, (targets, places, contexts) = ReferenceGame(shaken(0)), rounds()
    with pytest.raises(IndexError, match="out of bounds"):
        game(targets, places + 3, contexts)
    with pytest.raises(InputError, match=r"\[batch, 70\]"):
        game(targets[:, :60], places, contexts[..., :60])
    game.agents[1].max_len = 2
    with pytest.raises(RuntimeError, match="Expected size 3 but got size 2"):
        game(targets, places, contexts)


def test_a_game_that_has_played_is_copied_without_its_memory():
    game, batch = ReferenceGame(shaken(0)), rounds()
    size, found = len(pickle.dumps(game)), gradients(game, batch)
    game.generator = None
    copied = pickle.dumps(game)
    assert len(copied) < size + 2000
    torch.testing.assert_close(gradients(pickle.loads(copied), batch), found, rtol=0, atol=0)


@pytest.mark.parametrize("options", [{}, {"weight_decay": 0.1}, {"momentum": 0.5}])
def test_the_compiled_rmsprop_is_torchs_and_either_takes_the_others_state(options):
    torch.manual_seed(0)
    first = DualRoleAgent(6, hidden=8)
    agents, kinds, hooked = (first, copy.deepcopy(first)), [CompiledRMSprop, torch.optim.RMSprop], []
    optimisers = [kind(agent.parameters(), 0.01, **options) for kind, agent in zip(kinds, agents, strict=True)]
    for _ in range(3):
        optimisers[0].register_step_pre_hook(lambda *_: hooked.append(1))
        for ours, theirs in zip(*(agent.parameters() for agent in agents), strict=True):
            ours.grad = theirs.grad = torch.randn_like(ours) * (torch.rand_like(ours) < 0.7)
        for optimiser in optimisers:
            optimiser.step()
        states = [copy.deepcopy(optimiser.state_dict()) for optimiser in optimisers]
        optimisers = [kind(agent.parameters()) for kind, agent in zip(kinds, agents, strict=True)]
        for optimiser, state in zip(optimisers, states[::-1], strict=True):
            optimiser.load_state_dict(state)
    torch.testing.assert_close(agents[0].state_dict(), agents[1].state_dict())
    torch.testing.assert_close(states[0]["state"], states[1]["state"])
    assert len(hooked) == 3
