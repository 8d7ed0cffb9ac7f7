"""An agent that takes another's place learns, or training stops and says why."""

import gc

import pytest
import torch
from torch.optim.optimizer import _global_optimizer_post_hooks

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
    gc.collect()
    game, (newcomer,), n_hooks = make(agents()), agents(1), len(_global_optimizer_post_hooks)
    optimisers, before = [torch.optim.Adam(game.parameters())], newcomer.listening_embeddings.symbols.clone()
    game.agents[1] = newcomer.requires_grad_(way != "frozen")
    if way == "group":
        optimisers[0].add_param_group({"params": newcomer.parameters()})
    elif way == "second optimiser":
        optimisers.append(torch.optim.Adam(newcomer.parameters()))
    steps(game, *optimisers)
    assert torch.equal(before, newcomer.listening_embeddings.symbols) == (way == "frozen")
    assert len(_global_optimizer_post_hooks) == n_hooks


def test_fit_finds_a_newcomer_in_any_game():
    class Replace(Callback):
        def on_epoch_begin(self, epoch):
            self.trainer.game.receiver = agents(1)[0].as_receiver()

    alice, bob = agents()
    with pytest.raises(InputError, match="add_param_group"):
        learn(OwnGame(alice.as_sender(), bob.as_receiver()), Rounds(ITEMS), callbacks=[Replace()])
