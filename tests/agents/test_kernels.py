"""The compiled kernels against the plain equations."""

from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from egg_icc import ReferenceGame
from egg_icc.agents.kernels import compiling
from tests.tiny import ITEMS, agents, batch

SIZES = st.fixed_dictionaries(
    {
        "vocab_size": st.sampled_from([2, 7, 16, 35]),
        "max_len": st.integers(1, 5),
        "sharing": st.sampled_from(["none", "embeddings", "all"]),
        "eos": st.booleans(),
        "channel": st.sampled_from(["gumbel", "reinforce"]),
        "temperature": st.sampled_from([0.5, 2.0]),
        "dropout": st.sampled_from([0.0, 0.3]),
    }
)
NETWORKS = st.one_of(
    st.fixed_dictionaries(
        {
            "arch": st.sampled_from(["rnn", "gru"]),
            "hidden": st.sampled_from([4, 9, 16, 37]),
            "embed_dim": st.sampled_from([None, 3]),
        }
    ),
    st.builds(
        lambda heads, each, layers: {"hidden": heads * each, "n_heads": heads, "n_layers": layers},
        *(st.sampled_from([1, 2, 3, 8]), st.sampled_from([4, 5, 16]), st.integers(1, 3)),
    ),
)


@contextmanager
def watched():
    """The kernels that ran. Each buffer is full of NaN, and is followed by a margin that must stay untouched."""
    ran = set()
    margins = []

    def new_empty(like, *shape, dtype=None):
        shape = torch.Size(shape[0] if isinstance(shape[0], tuple) else shape)
        whole = like.new_full((shape.numel() + 4096,), -7 if dtype else torch.nan, dtype=dtype)
        margins.append(whole[shape.numel() :].fill_(-7))
        return whole.data[: shape.numel()].view(shape).data

    class Noting(dict):
        def __getitem__(self, kernel):
            ran.add(kernel.__module__.rpartition(".")[2])
            return super().__getitem__(kernel)

    with (
        patch.object(compiling, "_compiled", Noting(compiling._compiled)) as noting,
        patch.object(torch.Tensor, "new_empty", new_empty),
    ):
        yield ran
    compiling._compiled.update(noting)
    assert all((margin == -7).all() for margin in margins)


class Kinks(torch.overrides.TorchFunctionMode):
    """Whether a ReLU's input was so near 0 that rounding decides its gradient."""

    met = False

    def __torch_function__(self, function, _types, arguments=(), keywords=None):
        self.met |= function is nn.functional.relu and bool(arguments[0].abs().min() < 1e-6)
        return function(*arguments, **(keywords or {}))


def both_ways(pair, compute):
    """Holds the kernels to the plain path in values and gradients, and gives the kernels that ran."""
    parameters, found = [p for agent in pair for p in agent.parameters()], []
    kinks = Kinks()
    for kernels in ("off", "auto"):
        for agent in pair:
            agent.kernels = kernels
        with watched() as ran:
            with kinks if kernels == "off" else nullcontext():
                value = compute()
            found.append((value, torch.autograd.grad(value, parameters, materialize_grads=True)))
        assert kernels == "auto" or not ran
    (plain, d_plain), (compiled, d_compiled) = found
    torch.testing.assert_close(compiled, plain, rtol=1e-4, atol=1e-4)
    largest = max(gradient.abs().max().item() for gradient in d_plain)
    for ours, theirs in zip(d_compiled, d_plain, strict=True):
        assert (ours - theirs).abs().max() <= (0.05 if kinks.met else 1e-3) * theirs.abs().max() + 1e-5 * largest
    assert largest > 0
    return ran


def shaken(seed, n_features=70, **options):
    torch.manual_seed(seed)
    pair = agents(2, n_features, **options)
    with torch.no_grad():  # zero biases and unit norms would hide a mistake in their handling
        for parameter in (p for agent in pair for p in agent.parameters()):
            parameter += 0.05 * torch.randn_like(parameter)
    return pair


@settings(max_examples=120)
@given(NETWORKS, SIZES, st.sampled_from([1, 5, 16, 33]), st.booleans(), st.integers(0, 99))
def test_a_game_has_the_plain_loss_and_gradients(network, sizes, n_rounds, in_batch, seed):
    pair = shaken(seed, **network, **sizes)
    contexts = torch.randn(n_rounds, 3, 70) * (torch.rand(n_rounds, 3, 70) < 0.1)

    def loss():
        generator = torch.Generator().manual_seed(seed)
        game = ReferenceGame(
            pair, imitation=0.3, in_batch=in_batch, length_cost=0.1 * sizes["eos"], generator=generator
        )
        return game(contexts[:, 0], torch.zeros(n_rounds).long(), contexts)[0]

    assert both_ways(pair, loss) >= {"items", "cells" if "arch" in network else "transformer"}


@pytest.mark.parametrize("arch", ["transformer", "rnn", "gru"])
@pytest.mark.parametrize("eos", [False, True])
def test_relaxed_symbols_and_a_learned_temperature_have_the_plain_loss_and_gradients(arch, eos):
    pair = shaken(0, 15, arch=arch, eos=eos, straight_through=False, temperature=nn.Parameter(torch.tensor(1.5)))
    rounds = batch()
    assert both_ways(pair, lambda: ReferenceGame(pair, generator=torch.Generator().manual_seed(0))(*rounds)[0])


@given(NETWORKS, st.booleans(), st.sampled_from([1, 19]), st.integers(1, 3))
def test_a_soft_message_is_heard_as_on_the_plain_path(network, eos, n_rounds, length):
    pair = shaken(0, **network, eos=eos)
    pair[1].logits, contexts = nn.Parameter(torch.randn(n_rounds, length, 10)), torch.randn(n_rounds, 4, 70)
    assert both_ways(pair, lambda: pair[0].listen(pair[1].logits.softmax(2), contexts).square().mean())


@given(NETWORKS, SIZES)
def test_greedy_speech_is_the_plain_one_whatever_the_batch(network, sizes):
    agent, items = shaken(0, 15, **network, **sizes)[0].eval(), ITEMS[:21]
    said, alone = agent.speak(items).symbols, agent.speak(items[20:]).symbols
    agent.kernels = "off"
    assert torch.equal(said, agent.speak(items).symbols) and torch.equal(said[20:], alone)


@pytest.mark.parametrize("arch", ["transformer", "gru"])
def test_given_noise_of_another_type_or_shape_is_left_to_the_plain_equations(arch):
    (agent,) = agents(1, arch=arch)
    noise = torch.randn(3, 4, 2, 10)
    assert torch.equal(agent.perturbed_symbols(ITEMS[:4], noise.double()), agent.perturbed_symbols(ITEMS[:4], noise))
    with pytest.raises(RuntimeError, match="size"):
        agent.perturbed_symbols(ITEMS[:4], noise[..., :7])


@pytest.mark.parametrize("arch", ["transformer", "rnn", "gru"])
def test_nan_comes_out_as_nan(arch):
    pair = agents(arch=arch)
    pair[1].listening_embeddings.symbols.data[:] = torch.nan
    assert ReferenceGame(pair)(*batch())[0].isnan()


@pytest.mark.parametrize("arch", ["transformer", "rnn", "gru"])
@pytest.mark.parametrize("channel", ["gumbel", "reinforce"])
@pytest.mark.parametrize("eos", [False, True])
def test_autocast_trains_on_the_plain_path(arch, channel, eos):
    game = ReferenceGame(agents(arch=arch, channel=channel, eos=eos, sharing="none"), imitation=0.1, in_batch=True)
    with watched() as ran, torch.autocast("cpu", torch.bfloat16):
        loss = game(*batch())[0]
    loss.backward()
    symbols = game.agents[0].speaking_embeddings.symbols
    assert not ran and symbols.grad.isfinite().all() and symbols.grad.any()


def test_kernels_step_aside_for_other_types_for_dropout_and_for_transforms():
    (agent,), symbols = agents(1), torch.ones(60, 3).long()
    with watched() as ran:
        gradient = torch.func.grad(lambda items: agent.log_prob(symbols, items).sum())(ITEMS)
        agent.encoder.layers[0].dropout.p = 0.5
        first, second = (agent.log_prob(symbols, ITEMS) for _ in range(2))
        agent.double().eval().speak(ITEMS)
    assert "transformer" not in ran and gradient.any() and not torch.equal(first, second)


@pytest.mark.parametrize("arch", ["transformer", "rnn"])
def test_the_plain_path_has_second_derivatives(arch):
    game = ReferenceGame(agents(arch=arch, kernels="off"))
    symbols = game.agents[0].speaking_embeddings.symbols
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH), torch.backends.mkldnn.flags(False):
        (slope,) = torch.autograd.grad(game(*batch())[0], symbols, create_graph=True)
        assert torch.autograd.grad(slope.square().sum(), symbols)[0].any()
