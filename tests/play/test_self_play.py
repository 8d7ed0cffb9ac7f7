"""`SelfPlayGame` and the role views, around a game of the test's own and around stock EGG's."""

import gc
import weakref

import pytest
import torch
from torch import nn

from egg_icc import InputError, SelfPlayGame
from egg_icc.callbacks import TopSim
from egg_icc.data import Rounds
from egg_icc.engine import fit
from egg_icc.engine.stock import core
from tests.games_of_users import ENGINES, OwnGame, learn, pointing, stock_game
from tests.tiny import ITEMS, agents, batch, taught

every_arch = pytest.mark.parametrize("arch", ["transformer", "rnn"])
every_channel = pytest.mark.parametrize("channel", ["gumbel", "reinforce"])


@pytest.mark.parametrize("kind", ["own", *(pytest.param(c, marks=pytest.mark.egg) for c in ("gumbel", "reinforce"))])
@pytest.mark.parametrize("weight", [0.0, 0.5])
def test_the_loss_is_the_wrapped_games_own_plus_weighted_self_play(kind, weight):
    make_game, inputs = OwnGame if kind == "own" else stock_game(kind), batch()
    alice, bob = agents(channel="gumbel" if kind == "own" else kind)
    torch.manual_seed(1)
    loss, _ = SelfPlayGame(make_game, [alice, bob], weight=weight, kernels="off")(*inputs)
    torch.manual_seed(1)
    own, *selves = (
        make_game(s.as_sender(), r.as_receiver())(*inputs)[0] for s, r in [(alice, bob), (alice, alice), (bob, bob)]
    )
    assert loss.item() == (pytest.approx((own + weight * sum(selves)).item()) if weight else own.item())


def test_training_plays_only_the_pairs_and_evaluation_logs_every_pairing():
    game, OwnGame.played = SelfPlayGame(OwnGame, agents(5), pairs=[(0, 1), (3, 2)], weight=0), 0
    assert set(game(*batch())[1].aux) == {"acc"} and OwnGame.played == 2
    logs = game.eval()(*batch())[1]
    assert set(logs.aux) == {"acc"} | {f"acc_{s}to{r}" for s in range(5) for r in range(5)}
    assert torch.equal(logs.aux["acc"], (logs.aux["acc_0to1"] + logs.aux["acc_3to2"]) / 2)
    assert logs.message is not None and logs.aux_input == {}


@pytest.mark.parametrize("engine", ENGINES)
def test_aux_may_hold_a_scalar_tensor_a_float_or_booleans(engine):
    def loss(*arguments):
        losses, aux = pointing(*arguments)
        return losses, {"scalar": losses.mean(), "float": 0.25, "boolean": aux["acc"] > 0}

    make_game = stock_game("reinforce", loss) if engine == "egg" else lambda s, r: OwnGame(s, r, loss)
    game = SelfPlayGame(make_game, agents(channel="reinforce" if engine == "egg" else "gumbel"))
    kept = learn(
        game, Rounds(ITEMS, batch_size=59), 2, Rounds(ITEMS, batch_size=59), engine
    )  # the last batch is one round
    for logs in (kept.trained, kept.validated):
        assert (
            logs.aux["float"].mean() == 0.25 and logs.aux["boolean"].shape == (60,) and logs.aux["scalar"].shape == (2,)
        )
        assert all(value.dtype == torch.float32 and not value.requires_grad for value in logs.aux.values())


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("log_training", "held"), [(False, range(3)), (True, range(199, 201))])
def test_an_epoch_does_not_hold_on_to_its_images(engine, log_training, held):
    made, alive = [], []

    def images():
        for _ in range(200):
            targets = torch.rand(2, 3, 32, 32)
            made.append(weakref.ref(targets))
            yield targets, torch.arange(2), targets.expand(2, -1, -1, -1, -1)
        gc.collect()
        alive.append(sum(image() is not None for image in made))

    encoders = [nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 16)) for _ in range(2)]
    pair = [agents(1, None, max_len=1, arch="rnn", item_encoder=encoder)[0] for encoder in encoders]
    learn(SelfPlayGame(OwnGame, pair, weight=0, log_training=log_training), images(), engine=engine)
    assert alive[0] in held


def test_zoo_code_can_read_the_roles_and_assign_the_loss():
    class Constant(nn.Module):
        def forward(self, _input, _message, _context, scores, _labels, _aux):
            return torch.ones(len(scores)), {}

    (alice, bob), inputs = agents(), batch()
    game = SelfPlayGame(OwnGame, [alice, bob]).eval()
    before, old_loss = game(*inputs)[0], game.loss
    game.loss = Constant()
    assert game(*inputs)[0] == 3 and (game.sender.agent, game.receiver.agent) == (alice, bob)
    game.loss = old_loss
    assert game(*inputs)[0] == before


def test_a_games_own_parameters_are_trained_and_saved():
    def make_game(sender, receiver):
        game = OwnGame(sender, receiver)
        game.scale = scale
        return game

    scale = nn.Parameter(torch.ones(1))
    game = SelfPlayGame(make_game, agents())
    assert any(p is scale for p in game.parameters()) and any(name.endswith(".scale") for name in game.state_dict())


@pytest.mark.parametrize(
    ("mistake", "expected"),
    [
        (lambda: SelfPlayGame(OwnGame(None, None), agents()), r"make_game\(sender, receiver\)"),
        (lambda: SelfPlayGame(OwnGame, [nn.Identity()] * 2), r"\(sender, receiver\) pair"),
        (lambda: SelfPlayGame(OwnGame, agents(1) + agents(1, vocab_size=7)), "vocab_size=10, but one has vocab_size=7"),
        (lambda: SelfPlayGame(OwnGame, agents(1) * 2), "share the parameter"),
    ],
)
def test_an_error_names_what_was_expected(mistake, expected):
    with pytest.raises(InputError, match=expected):
        mistake()


@pytest.mark.egg
@every_arch
@every_channel
@pytest.mark.parametrize("eos", [False, True])
def test_the_views_learn_in_stock_sequence_games(arch, channel, eos):
    alice, bob = agents(arch=arch, channel=channel, eos=eos)
    game = stock_game(channel)(alice.as_sender(), bob.as_receiver())
    learn(game, [next(iter(Rounds(ITEMS.repeat(2, 1), batch_size=120, seed=seed))) for seed in range(20)], 5)
    logs = core.dump_interactions(game, Rounds(ITEMS), gs=channel == "gumbel", variable_length=eos)
    assert logs.message.shape == (60, 4) and logs.aux["acc"].mean() > 0.5


@pytest.mark.egg
@every_arch
@every_channel
def test_the_views_learn_in_stock_symbol_games(arch, channel):
    pair = agents(arch=arch, channel=channel, max_len=1)
    kind = core.SymbolGameGS if channel == "gumbel" else core.SymbolGameReinforce
    game = SelfPlayGame(
        lambda s, r: kind(s, r, pointing), [(a.as_sender(one_symbol=True), a.as_receiver()) for a in pair]
    )
    assert learn(game, list(Rounds(ITEMS)) * 100, 1, Rounds(ITEMS)).validated.aux["acc"].mean() > 0.45


@pytest.mark.egg
@every_arch
def test_the_views_play_in_a_stock_population(arch):
    population = agents(3, arch=arch, channel="reinforce", eos=True)
    sampler = core.FullSweepAgentSampler(
        [a.as_sender() for a in population], [a.as_receiver() for a in population], [pointing]
    )
    game = core.PopulationGame(core.CommunicationRnnReinforce(0.05, 0.0), sampler)
    before = [agent.speaking_embeddings.symbols.clone() for agent in population]
    learn(game, list(Rounds(ITEMS)) * 9)
    assert len(list(game.parameters())) == sum(len(list(agent.parameters())) for agent in population)
    assert not any(torch.equal(old, a.speaking_embeddings.symbols) for old, a in zip(before, population, strict=True))


@pytest.mark.egg
@every_arch
@every_channel
def test_a_fixed_length_code_that_uses_zero_scores_one_in_a_stock_game(arch, channel):
    items, code = torch.eye(4), torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]])
    agent = taught(items, code, arch=arch, channel=channel)
    _, logs = stock_game(channel)(agent.as_sender(), agent.as_receiver()).eval()(
        items, torch.arange(4), items.expand(4, -1, -1)
    )
    assert logs.aux["acc"].tolist() == [1] * 4


@pytest.mark.egg
@pytest.mark.filterwarnings("ignore:this agent's messages have a fixed length")
def test_a_language_callback_measures_all_of_a_fixed_length_message_in_a_stock_game():
    items, code = torch.eye(4), torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]])
    agent, callback = taught(items, code), TopSim(lambda rows: code[rows.argmax(1)], message_distance="hamming")
    game, rounds = stock_game("gumbel")(agent.as_sender(), agent.as_receiver()), [*Rounds(items, 4)]
    fit(game, torch.optim.SGD(game.parameters(), 0), rounds, rounds, n_epochs=1, callbacks=[callback])
    assert callback.latest["topsim"] == pytest.approx(1)


def test_reinforce_credits_every_symbol_of_a_fixed_length_message_before_the_first_zero():
    agent = agents(1, channel="reinforce", vocab_size=2)[0]
    symbols, log_probs, _ = agent.as_sender()(ITEMS)
    torch.testing.assert_close(log_probs[:, 0], agent.log_prob(symbols[:, :-1], ITEMS))
    assert not log_probs[:, 1:].any()


@pytest.mark.egg
def test_a_dual_role_agent_and_a_stock_pair_can_be_partners_if_their_vocabularies_match():
    from egg.zoo.basic_games.architectures import DiscriReceiver, Sender

    def stock_pair(vocab_size):
        sender = core.RnnSenderGS(Sender(16, 15), 10, 8, 16, max_len=3, temperature=1.0)
        return sender, core.RnnReceiverGS(DiscriReceiver(15, 16), vocab_size, 8, 16)

    (alice,), bob = agents(1, eos=True, temperature=1.0), stock_pair(10)
    game = SelfPlayGame(stock_game("gumbel"), [alice, bob])
    kept = learn(
        game, list(Rounds(ITEMS)) * 2, 2, Rounds(ITEMS), callbacks=[core.TemperatureUpdater(game.sender, decay=0.5)]
    )
    assert "acc_1to0" in kept.validated.aux and alice.temperature == bob[0].temperature == 0.25
    with pytest.raises(InputError, match="vocab_size=10, but one has vocab_size=11"):
        SelfPlayGame(stock_game("gumbel"), [alice, stock_pair(11)])


@pytest.mark.egg
@pytest.mark.parametrize(
    ("channel", "game", "advice"), [("reinforce", "gumbel", "gumbel"), ("gumbel", "reinforce", "reinforce")]
)
def test_the_wrong_channel_for_a_game_is_named(channel, game, advice):
    with pytest.raises(InputError, match=f'channel="{advice}"'):
        SelfPlayGame(stock_game(game), agents(channel=channel))(*batch())
