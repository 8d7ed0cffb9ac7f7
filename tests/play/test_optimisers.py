"""Every module that plays learns, or training stops and names it."""

import pytest
import torch
from torch import nn

from egg_icc import InputError, ReferenceGame, SelfPlayGame
from egg_icc.data import Rounds
from egg_icc.engine import Callback
from tests.games_of_users import OwnGame, learn
from tests.tiny import ITEMS, agents, batch

both_games = pytest.mark.parametrize("make", [ReferenceGame, lambda pair: SelfPlayGame(OwnGame, pair)])


def steps(game, *optimisers):
    for _ in range(3):
        game.zero_grad()
        game(*batch())[0].backward()
        for optimiser in optimisers:
            optimiser.step()


@both_games
@pytest.mark.parametrize("places", [[1], [0, 1]])
def test_a_newcomer_that_the_optimiser_lacks_stops_any_loop(make, places):
    game = make(agents())
    optimiser = torch.optim.Adam(game.parameters())
    for place in places:
        game.agents[place] = agents(1)[0]
    if len(places) > 1:
        optimiser.add_param_group({"params": game.agents[0].parameters()})
    with pytest.raises(InputError, match="never learn"):
        steps(game, optimiser)


@both_games
@pytest.mark.parametrize("way", ["group", "second optimiser", "frozen"])
def test_a_newcomer_that_learns_or_is_frozen_plays_on(make, way):
    game, (newcomer,) = make(agents()), agents(1)
    optimisers, before = [torch.optim.Adam(game.parameters())], newcomer.listening_embeddings.symbols.clone()
    game.agents[1] = newcomer.requires_grad_(way != "frozen")
    if way == "group":
        optimisers[0].add_param_group({"params": newcomer.parameters()})
    elif way == "second optimiser":
        optimisers.append(torch.optim.Adam(newcomer.parameters()))
    steps(game, *optimisers)
    assert torch.equal(before, newcomer.listening_embeddings.symbols) == (way == "frozen")


class Speaker(nn.Linear):
    def forward(self, x, _aux):
        return super().forward(x).softmax(1)[:, None]


class Listener(nn.Linear):
    def forward(self, message, contexts, _aux):
        return super().forward(message) @ contexts.mT


def pairs_of_modules():
    return [(Speaker(15, 10), Listener(10, 15)) for _ in range(2)]


@pytest.mark.parametrize("make_agents", [pairs_of_modules, agents, lambda: agents(sharing="none")])
def test_an_optimiser_with_a_rate_for_each_role_holds_every_parameter_once(make_agents):
    game = SelfPlayGame(OwnGame, make_agents())
    groups = [{"params": game.sender.parameters(), "lr": 0.01}, {"params": game.receiver.parameters(), "lr": 0.02}]
    optimiser, before = torch.optim.Adam(groups), [weights.clone() for weights in game.parameters()]
    held = [weights for group in optimiser.param_groups for weights in group["params"]]
    assert len(held) == len(before) and set(held) == set(game.parameters())
    steps(game, optimiser)
    for old, weights in zip(before, game.parameters(), strict=True):
        assert weights.grad is None or not weights.grad.any() or not torch.equal(old, weights)


def test_an_optimiser_of_the_first_pair_alone_gets_an_error_that_names_the_other_modules():
    (sender, _), (_, receiver) = pair = pairs_of_modules()
    game = SelfPlayGame(OwnGame, pair)
    with pytest.raises(InputError, match=r"no optimiser holds agents.0.1, agents.1.0, which"):
        steps(game, torch.optim.Adam([*sender.parameters(), *receiver.parameters()]))


def test_modules_that_never_play_need_no_optimiser():
    (sender, _), (_, receiver) = pair = pairs_of_modules()
    before = sender.weight.clone()
    steps(SelfPlayGame(OwnGame, pair, weight=0), torch.optim.Adam([*sender.parameters(), *receiver.parameters()]))
    assert not torch.equal(before, sender.weight)


@both_games
def test_optimisers_may_take_turns(make):
    game = make(agents())
    optimisers = [torch.optim.Adam(agent.parameters()) for agent in game.agents]
    before = game.agents[1].speaking_embeddings.symbols.clone()
    for optimiser in optimisers:
        steps(game, optimiser)
    assert not torch.equal(before, game.agents[1].speaking_embeddings.symbols)


def test_fit_finds_a_newcomer_in_any_game():
    class Replace(Callback):
        def on_epoch_begin(self, epoch):
            self.trainer.game.receiver = agents(1)[0].as_receiver()

    alice, bob = agents()
    with pytest.raises(InputError, match="add_param_group"):
        learn(OwnGame(alice.as_sender(), bob.as_receiver()), Rounds(ITEMS), callbacks=[Replace()])
