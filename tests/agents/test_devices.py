"""A training step on another device never waits for it, and keeps every tensor there.

torch's `meta` device stands in for a GPU. Its tensors have no values, so a look that would wait is an error.
"""

import pytest
import torch
from torch import nn

from egg_icc import ReferenceGame, SelfPlayGame
from egg_icc.agents.calling import tensors_in
from egg_icc.engine.stock import core
from egg_icc.play.fast_modules import accelerated
from tests.games_of_users import OwnGame
from tests.tiny import agents, batch


class OnOneDevice(torch.overrides.TorchFunctionMode):
    """Refuses what `meta` lets pass: operands in main memory beside the device's, and copies from there."""

    def __torch_function__(self, function, _types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {}))
        devices = {x.device.type for x in tensors_in([arguments, keywords, result]) if x.dim()}
        assert len(devices) <= 1, f"{function.__name__} mixes {devices}"
        return result


def train_on_the_device(game, *inputs):
    game.to("meta")
    inputs = [x.to("meta") for x in inputs]
    with OnOneDevice():
        game(*inputs)[0].backward()
    assert any(parameter.grad is not None for parameter in game.parameters())


@pytest.mark.parametrize(
    "mistake",
    [lambda x: bool(x.any()), lambda x: x.tolist(), lambda x: x @ torch.ones(2), lambda x: x[torch.arange(2)]],
)
def test_the_stand_in_notices_a_wait_and_a_stray_tensor(mistake):
    with pytest.raises((AssertionError, RuntimeError, NotImplementedError)), OnOneDevice():
        mistake(torch.ones(2, device="meta"))


CHANNELS = {
    "hard": {},
    "relaxed": {"straight_through": False},
    "reinforce": {"channel": "reinforce"},
}


@pytest.mark.parametrize("arch", ["transformer", "rnn", "gru", "slots", "linear"])
@pytest.mark.parametrize("channel", CHANNELS)
@pytest.mark.parametrize("eos", [False, True])
def test_the_reference_game(arch, channel, eos):
    pair = agents(arch=arch, attributes=[5] * 3, eos=eos, max_len=2, dropout=0.1, **CHANNELS[channel])
    if channel == "relaxed":
        pair[0].temperature = nn.Parameter(torch.tensor(1.0))
    game = ReferenceGame(pair, imitation=0.1, noise=0.1, length_cost=0.1 * eos)
    train_on_the_device(game, *batch()[:3])


@pytest.mark.parametrize("eos", [False, True])
def test_self_play_in_a_users_game(eos):
    train_on_the_device(SelfPlayGame(OwnGame, agents(arch="gru", eos=eos), imitation=0.1), *batch()[:3])


@pytest.mark.parametrize("channel", CHANNELS)
def test_a_conversation(channel):
    (agent,) = agents(1, arch="gru", eos=True, **CHANNELS[channel])
    talk = agent.to("meta").converse(torch.ones(4, 15, device="meta"))
    talk.listen(talk.speak(2, among=[0, 1, 2]))
    assert talk.speak().symbols.is_meta


class Linear(nn.Linear):
    def forward(self, x, *_):
        return super().forward(x)


class Sampling(Linear):
    def forward(self, x, *_):
        return (super().forward(x),) * 3


class Exchange(nn.ModuleList):
    """EGG's own Gumbel game waits to check its sums, so this plays the modules alone."""

    def forward(self, items):
        sender, receiver = self
        with accelerated(self):
            said = sender(items)
            if isinstance(said, tuple):
                return (receiver(said[0])[0].sum() + said[1].sum(),)
            return (receiver(said).sum(),)


@pytest.mark.egg
@pytest.mark.parametrize("cell", ["gru", "lstm"])
@pytest.mark.parametrize("channel", ["gumbel", "reinforce"])
def test_eggs_own_modules(cell, channel):
    if channel == "gumbel":
        sender = core.RnnSenderGS(Linear(3, 6), 5, 4, 6, 2, 1.0, cell)
        receiver = core.RnnReceiverGS(Linear(6, 3), 5, 4, 6, cell)
    else:
        sender = core.RnnSenderReinforce(Linear(3, 6), 5, 4, 6, 2, 2, cell)
        receiver = core.RnnReceiverReinforce(Sampling(6, 3), 5, 4, 6, cell, 2)
    train_on_the_device(Exchange([sender, receiver]), torch.eye(3))
