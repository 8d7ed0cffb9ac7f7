"""The agents' equations against the uncached ones on torch's own layers, in double precision."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from egg_icc import DualRoleAgent, ReferenceGame
from egg_icc.data import Rounds, shapes
from tests import twins

NETWORKS = {
    "rnn": {"arch": "rnn"},
    "transformer": {"n_heads": 2},
    "one-head": {"n_heads": 1},
    "deep": {"n_layers": 2},
    "narrow-rnn": {"arch": "rnn", "embed_dim": 3},
    "relaxed-rnn": {"arch": "rnn", "straight_through": False},
    "narrow-relaxed": {"embed_dim": 3, "straight_through": False},
}
every_network = pytest.mark.parametrize("network", NETWORKS)
every_sharing = pytest.mark.parametrize("sharing", ["none", "embeddings", "all"])


def make(network, sharing, **options):
    options = {"vocab_size": 7, "max_len": 4, "hidden": 8, "temperature": 0.7, **NETWORKS[network], **options}
    agent = DualRoleAgent(12, sharing=sharing, **options).double()
    with torch.no_grad():  # zero biases and unit norms would hide a mistake in their handling
        for parameter in agent.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return agent


@pytest.fixture
def batch():
    torch.manual_seed(0)
    targets, places, contexts, _ = next(iter(Rounds(shapes(30, 3, 4).vectors.double(), 3, 6)))
    return targets, places, contexts


def assert_same(fast, plain, module, rtol=1e-7, atol=1e-9):
    torch.testing.assert_close(fast, plain)
    probe, parameters = torch.randn_like(fast), list(module.parameters())
    gradients = [torch.autograd.grad(out, parameters, probe, materialize_grads=True) for out in (fast, plain)]
    assert sum(gradient.abs().sum() for gradient in gradients[1]) > 0
    torch.testing.assert_close(*gradients, rtol=rtol, atol=atol)


@every_network
@every_sharing
@pytest.mark.parametrize(("self_play", "max_len"), [(0.0, 4), (0.5, 4), (1.0, 1)])
def test_the_game_has_the_plain_loss_and_gradients(network, sharing, self_play, max_len, batch):
    agents = [make(network, sharing, max_len=max_len) for _ in range(2)]
    game = ReferenceGame(agents, self_play=self_play, generator=torch.Generator().manual_seed(1))
    assert_same(game(*batch)[0], twins.game_loss(*agents, batch, self_play, torch.Generator().manual_seed(1)), game)


@every_network
@every_sharing
def test_greedy_speech_is_the_plain_argmax(network, sharing, batch):
    agent = make(network, sharing).eval()
    plain, _ = twins.speak(agent, batch[0], lambda _, logits: F.one_hot(logits.argmax(-1), 7).double())
    assert torch.equal(agent.speak(batch[0]).symbols, plain.argmax(-1))


@every_network
@every_sharing
@pytest.mark.parametrize("length", [1, 3, 4])
def test_log_prob_is_plain_teacher_forcing(network, sharing, length, batch):
    agent, symbols = make(network, sharing), torch.randint(7, (6, 4))
    one_hot = F.one_hot(symbols, 7).double()
    _, logits = twins.speak(agent, batch[0], lambda t, _: one_hot[:, t])
    plain = (logits.log_softmax(-1) * one_hot)[:, :length].sum((1, 2))
    assert_same(agent.log_prob(symbols[:, :length], batch[0]), plain, agent)


@every_network
def test_a_listener_with_an_end_symbol_hears_each_message_as_if_cut_there(network, batch):
    agent, contexts = make(network, "all", eos=True), batch[2]
    symbols = torch.tensor([[0, 5, 6, 1], [3, 0, 0, 2], [1, 2, 0, 4], [1, 2, 3, 0], [1, 2, 3, 4], [0, 0, 0, 0]])
    one_hot = F.one_hot(symbols, 7).double()
    plain = [twins.listen(agent, one_hot[[i], :n], contexts[[i]]) for i, n in enumerate([1, 2, 3, 4, 4, 1])]
    assert_same(agent.listen(symbols, contexts), torch.cat(plain), agent)


@every_network
def test_a_second_backward_pass_gives_the_same_gradients(network, batch):
    agent = make(network, "all")
    loss = agent.listen(agent.speak(batch[0]), batch[2]).square().sum()
    first, second = (
        torch.autograd.grad(loss, [*agent.parameters()], retain_graph=True, materialize_grads=True) for _ in "12"
    )
    torch.testing.assert_close(first, second)


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def _other_layer(**options):
    def change(network):
        for index, layer in enumerate(network.layers):
            network.layers[index] = type(layer)(8, **{"nhead": 2, "dim_feedforward": 16, "dropout": 0.0, **options})

    return change


CHANGES = {
    "norm first": lambda network: setattr(network.layers[0], "norm_first", True),
    "gelu": lambda network: setattr(network.layers[0], "activation", F.gelu),
    "any activation": lambda network: setattr(network.layers[0], "activation", torch.tanh),
    "epsilon": lambda network: setattr(network.layers[0].norm1, "eps", 0.5),
    "another norm": lambda network: setattr(network.layers[0], "norm2", nn.RMSNorm(8)),
    "a subclass": lambda network: setattr(network.layers[0], "linear1", Doubled(8, 16)),
    "a hook on a part": lambda network: network.layers[0].linear2.register_forward_hook(lambda _m, _x, y: y + y**2),
    "a hook on a layer": lambda network: network.layers[0].register_forward_pre_hook(lambda _, x: (-x[0], *x[1:])),
    "another forward": lambda network: setattr(network.layers[0].linear2, "forward", lambda x: x[..., :8]),
    "a parametrisation": lambda network: nn.utils.parametrizations.weight_norm(network.layers[0].linear1),
    "no biases": _other_layer(bias=False),
    "other sizes": _other_layer(nhead=4, dim_feedforward=5),
    "one more layer": lambda network: network.layers.append(type(network.layers[0])(8, 1, 3, dropout=0.0)),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("network", ["transformer", "deep"])
@pytest.mark.parametrize("sharing", ["none", "all"])
def test_a_changed_layer_is_honoured_where_kernels_would_run(change, network, sharing, batch):
    agents, batch = [make(network, sharing).float() for _ in range(2)], (batch[0].float(), batch[1], batch[2].float())
    for one in dict.fromkeys(part for agent in agents for part in (agent.encoder, agent.decoder)):
        CHANGES[change](one)
    game = ReferenceGame(agents, generator=torch.Generator().manual_seed(1))
    ours, plain = game(*batch)[0], twins.game_loss(*agents, batch, 1.0, torch.Generator().manual_seed(1))
    assert_same(ours, plain, game, rtol=1e-3, atol=1e-4)


def test_a_changed_lstm_is_honoured(batch):
    agent, items, calls = make("rnn", "all").float().eval(), batch[0].float(), []
    before = agent.log_prob(torch.ones(6, 4).long(), items)
    agent.encoder.lstm.register_forward_hook(lambda _m, _x, out: calls.append(1) or (-out[0], out[1]))
    assert not torch.allclose(agent.log_prob(torch.ones(6, 4).long(), items), before) and len(calls) == 4
    agent.encoder.lstm = nn.LSTM(8, 8, num_layers=2)
    agent.log_prob(torch.ones(6, 4).long(), items).sum().backward()
    assert agent.encoder.lstm.weight_hh_l1.grad.any()
