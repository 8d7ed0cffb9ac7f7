"""`with_dual_roles` in games that do more than EGG's own: each plays as its author meant, or is refused."""

import pytest
import torch
from torch import nn

from egg_icc import InputError, fresh_copies, with_dual_roles
from egg_icc.engine import fit
from egg_icc.engine.stock import core
from tests.games_of_users import OwnGame
from tests.play.test_dual_roles import HIDDEN, ITEMS, N_ITEMS, TRAINING, VOCAB, Layers, naming, own_game, stock

both_ways = pytest.mark.parametrize(
    "factory", [lambda make: make, lambda make: fresh_copies(make())], ids=["new", "copy"]
)


@pytest.mark.egg
@pytest.mark.parametrize("constraint", ["baseline", "self-play"])
def test_a_game_that_samples_its_sender_twice_gets_two_samples(constraint):
    are_equal = []

    class Twice(core.SenderReceiverRnnGS):
        def forward(self, x, *rest):
            are_equal.append(torch.equal(self.sender(x), self.sender(x)))
            return super().forward(x, *rest)

    def make_game():
        game = stock("gumbel")
        return Twice(game.sender, game.receiver, naming)

    with_dual_roles(make_game, constraint)(*ITEMS)
    assert are_equal and not any(are_equal)


class LearnedLoss(nn.Linear):
    calls = 0

    def forward(self, *given):
        self.calls += 1
        return naming(*given[:3], super().forward(given[3]), *given[4:])


def with_a_learned_loss():
    game = own_game()
    return OwnGame(game.sender, game.receiver, LearnedLoss(N_ITEMS, N_ITEMS))


@both_ways
def test_all_pairings_share_what_the_game_trains_besides_its_roles(factory):
    game = with_dual_roles(factory(with_a_learned_loss))
    roles_and_loss = [*game.sender.parameters(), *game.receiver.parameters(), *game.loss.parameters()]
    assert set(roles_and_loss) == set(game.parameters())
    fit(game, torch.optim.Adam(roles_and_loss), TRAINING, n_epochs=2)
    game.cross_play([ITEMS])
    assert game.loss.calls == 2 * 3 + 4


def test_the_loss_of_a_built_game_stays_the_users_own_object():
    users = with_a_learned_loss()
    before = users.loss.weight.clone()
    assert with_dual_roles(fresh_copies(users)).loss is users.loss and torch.equal(users.loss.weight, before)


@both_ways
def test_a_weight_that_both_roles_train_is_refused_unless_it_is_frozen(factory):
    def make_game(learns):
        game = own_game()
        game.receiver.items = game.sender.items.requires_grad_(learns)
        return game

    with pytest.raises(InputError, match="both train items.weight.*tie="):
        with_dual_roles(factory(lambda: make_game(True)))
    assert with_dual_roles(factory(lambda: make_game(False)))(*ITEMS)[0].isfinite()


def test_a_loss_that_closes_over_a_sender_that_does_not_play_is_refused():
    def make_game():
        game = own_game()
        weight = game.sender.items.weight
        game.loss = lambda *given: (naming(*given)[0] + weight.abs().sum(), {})
        return game

    with pytest.raises(InputError, match="through a closure"):
        with_dual_roles(make_game)(*ITEMS)[0].backward()


class WithSettings(OwnGame):
    seen = []

    def __init__(self):
        game = own_game()
        super().__init__(game.sender, game.receiver, naming)
        self.temperature, self.weight, self.beta, self.n_steps = 0.07, 5.0, 0.0, 0

    def set_beta(self, beta):
        self.beta = beta

    def forward(self, *batch):
        self.n_steps += 1
        self.seen.append((self.temperature, self.weight, self.beta, self.n_steps))
        return super().forward(*batch)


def test_a_games_own_settings_reach_every_pairing_whatever_their_names():
    game = with_dual_roles(WithSettings)
    assert (game.temperature, game.weight) == (0.07, 5.0)
    game(*ITEMS)
    game.temperature, game.weight = 0.05, 2.0
    game.set_beta(1.0)
    game(*ITEMS)
    assert WithSettings.seen[-3:] == [(0.05, 2.0, 1.0, 2)] * 3 and not hasattr(game.sender, "temperature")


@pytest.mark.egg
def test_a_coefficient_that_is_changed_in_the_mechanics_reaches_every_pairing():
    made = []
    game = with_dual_roles(lambda: made.append(stock("reinforce")) or made[-1])
    game.mechanics.sender_entropy_coeff = 0.0
    game(*ITEMS)
    assert [one.mechanics.sender_entropy_coeff for one in made[2:]] == [0.0] * 4


def test_a_layer_that_is_put_in_evaluation_mode_stays_there():
    game = with_dual_roles(own_game)
    game.eval()(*ITEMS)
    game.train().sender.items.eval()
    game(*ITEMS)
    assert game.sender.training and not game.sender.items.training


@pytest.mark.egg
def test_imitation_takes_every_place_of_a_sender_that_draws_several_symbols_at_once():
    def make_game():
        logits = Layers(nn.Linear(N_ITEMS, 3 * VOCAB), nn.Unflatten(1, (3, VOCAB)))
        receiver = Layers(nn.Flatten(), nn.Linear(3 * VOCAB, HIDDEN), nn.Linear(HIDDEN, N_ITEMS))
        return core.SymbolGameGS(core.GumbelSoftmaxWrapper(logits), receiver, naming)

    game = with_dual_roles(make_game, "baseline", imitation=1.0)
    game(*ITEMS)[0].backward()
    assert game.agents[1].sender.agent[0].bias.grad.view(3, VOCAB).any(1).all()


@pytest.mark.egg
def test_imitation_names_a_game_that_calls_forward_itself():
    class Direct(core.SymbolGameGS):
        def forward(self, x, labels, *_):
            scores = self.receiver(self.sender.forward(x))
            return naming(x, None, None, scores, labels, None)[0].mean(), core.Interaction.empty()

    def make_game():
        game = stock("symbol gumbel")
        return Direct(game.sender, game.receiver, naming)

    with pytest.raises(InputError, match=r"call self.sender\(...\)"):
        with_dual_roles(make_game, imitation=1.0)(*ITEMS)
