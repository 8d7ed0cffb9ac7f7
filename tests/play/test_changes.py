"""What users change in a game, as they would in EGG. None of it may fail without a sound."""

import copy
import gc
import pickle
import weakref
from dataclasses import replace

import pytest
import torch
from torch import nn

from egg_icc import DualRoleAgent, InputError, ReferenceGame, RunError, SelfPlayGame
from egg_icc.data import Rounds
from egg_icc.engine import Callback, LoggingStrategy, fit
from tests.games_of_users import ENGINES, OwnGame, learn, pointing
from tests.tiny import ITEMS, agents, batch

GAMES = {"reference": ReferenceGame, "self-play": lambda pair, **options: SelfPlayGame(OwnGame, pair, **options)}
both_games = pytest.mark.parametrize("make", GAMES.values(), ids=GAMES)


def learnt(module):
    return any(p.grad is not None and p.grad.any() for p in module.parameters())


@both_games
@pytest.mark.parametrize("place", [0, 1])
def test_a_newcomer_plays_in_the_games_mode_and_is_checked(make, place):
    (*pair, newcomer), inputs = agents(3), batch()
    game = make(pair)
    game.agents[place] = newcomer.eval()
    game(*inputs)[0].backward()
    assert learnt(newcomer.decoder) and newcomer.training and not learnt(pair[place])
    assert game.eval()(*inputs)[0] == make(list(game.agents)).eval()(*inputs)[0]
    game.agents[place] = agents(1, vocab_size=11)[0]
    with pytest.raises(InputError, match="vocab_size"):
        game(*inputs)


def test_a_newcomer_gets_the_assigned_loss_and_the_annealing_of_the_one_who_left():
    game, inputs = SelfPlayGame(OwnGame, agents()), batch()
    game.loss, watched = lambda *given: (0 * pointing(*given)[0] + 1, {}), game.sender
    watched.temperature = 1.0
    game.agents[0] = (newcomer := agents(1)[0]).as_sender(), newcomer.as_receiver()
    assert game(*inputs)[0] == 3 and newcomer.temperature == 1
    watched.temperature = 0.5
    game(*inputs)
    assert newcomer.temperature == game.agents[1].temperature == 0.5


def test_a_setting_of_the_wrapped_game_reaches_it_and_a_role_cannot_be_assigned():
    made = []
    game = SelfPlayGame(lambda s, r: made.append(OwnGame(s, r)) or made[-1], agents())
    game.played = 7
    assert {one.played for one in made} == {game.played} == {7} and len(made) == 4
    with pytest.raises(InputError, match=r"game.agents\[0\] = newcomer"):
        game.receiver = agents(1)[0].as_receiver()


def test_a_copy_takes_newcomers_and_a_game_with_a_lambda_still_pickles():
    game, inputs = SelfPlayGame(lambda s, r: OwnGame(s, r), agents()).eval(), batch()
    copied, loss = copy.deepcopy(game), game(*inputs)[0]
    copied.agents[1] = agents(1)[0]
    assert copied(*inputs)[0] != loss == pickle.loads(pickle.dumps(game))(*inputs)[0]


def test_what_a_loss_writes_to_aux_input_is_the_first_pairs():
    def loss(*given):
        assert "scores" not in given[5]
        given[5]["scores"] = given[3]
        return pointing(*given)

    (alice, bob), inputs = agents(), batch()
    logs = SelfPlayGame(lambda s, r: OwnGame(s, r, loss), [alice, bob]).eval()(*inputs)[1]
    torch.testing.assert_close(logs.aux_input["scores"], bob.listen(alice.speak(inputs[0]).symbols, inputs[2]))


@pytest.mark.parametrize("kernels", ["auto", "off"])
@pytest.mark.parametrize("eos", [False, True])
@pytest.mark.parametrize("change", ["symbols", "in place", "one_hot", "soft"])
def test_a_listener_hears_the_noise_and_the_speaker_still_learns(kernels, eos, change):
    noisy, inputs = torch.randint(10, (16, 3)), batch()
    one_hot = nn.functional.one_hot(noisy, 10).float()
    heard = {"soft": 0.9 * one_hot + 0.01}.get(change, one_hot)

    class Noisy(DualRoleAgent):
        def speak(self, *given, **options):
            said = super().speak(*given, **options)
            if change == "in place":
                said.symbols.copy_(noisy)
                return said
            through = heard + (said.one_hot - said.one_hot.detach())
            return replace(said, symbols=noisy) if change == "symbols" else replace(said, one_hot=through)

    alice, bob = Noisy(15, 10, 3, 16, eos=eos, kernels=kernels), agents(1, eos=eos, kernels=kernels)[0]
    expected, scores = bob.listen(heard, inputs[2]), bob.listen(alice.speak(inputs[0]), inputs[2])
    torch.testing.assert_close(scores, expected)
    torch.testing.assert_close(ReferenceGame([alice, bob])(*inputs)[1].receiver_output, expected)
    sent = alice.as_sender()(inputs[0])[:, :3]
    torch.testing.assert_close(bob.listen(sent, inputs[2]), expected)
    scores.square().sum().backward()
    assert learnt(alice)


@both_games
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("name", "value", "error", "cause"),
    [("temperature", 0.0, InputError, "above 0"), ("logit_scale", torch.nan, RunError, "NaN")],
)
def test_a_temperature_of_zero_or_any_nan_is_an_error(make, engine, name, value, error, cause):
    class Spoil(Callback):
        def on_epoch_end(self, loss, logs, epoch):
            setattr(self.trainer.game.agents[0], name, value)

    with pytest.raises(error, match=cause):
        learn(make(agents()), Rounds(ITEMS), 3, engine=engine, callbacks=[Spoil()])


class WithMask(nn.Linear):
    def forward(self, x, mask=None):
        return super().forward(x if mask is None else x * mask)


class WithDefault(nn.Linear):
    def forward(self, x, normalize=True, aux_input=None):
        assert normalize is True and "light" in aux_input
        return super().forward(x)


class OfTuples(nn.Linear):
    def forward(self, x):
        return super().forward(x[0] * x[1].unsqueeze(1))


class OfDicts(nn.Linear):
    def forward(self, x):
        return super().forward(x["features"])


class WithAux(nn.Linear):
    def forward(self, x, aux_input=None):
        assert len(aux_input["light"]) == len(x)
        return super().forward(x * aux_input["light"])


ENCODERS = {
    "bag": (lambda: nn.EmbeddingBag(15, 16), lambda x: x.nonzero()[:, -1].view(*x.shape[:-1], 3)),
    "mask": (lambda: WithMask(15, 16), lambda x: x),
    "default": (lambda: WithDefault(15, 16), lambda x: x),
    "tuple": (lambda: OfTuples(15, 16), lambda x: (x, x.sum(-1))),
    "dict": (lambda: OfDicts(15, 16), lambda x: {"features": x}),
    "aux": (lambda: WithAux(15, 16), lambda x: x),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("game", ["reference", "self-play"])
def test_any_encoder_and_input_trains(engine, encoder, game):
    build, form = ENCODERS[encoder]
    rounds = [b for seed in range(12) for b in Rounds(ITEMS, batch_size=60, seed=seed)]
    rounds = [(form(x), places, form(contexts), {"light": 1 + torch.rand(60, 1)}) for x, places, contexts, _ in rounds]
    pair = [agents(1, None, item_encoder=build())[0] for _ in range(2)]
    made = GAMES[game](pair, **({"imitation": 0.1, "in_batch": True} if game == "reference" else {}))
    assert learn(made, rounds, 5, rounds, engine).validated.aux["acc"].mean() > 0.4  # chance is 0.2


def test_each_candidate_gets_its_own_rounds_aux_input():
    (agent,), (_, _, contexts, _), light = agents(1, None, item_encoder=WithAux(15, 16)), batch(), torch.rand(16, 1)
    symbols, plain = torch.ones(16, 3).long(), {"light": torch.ones(16, 1)}
    lit = agent.listen(symbols, contexts * light.unsqueeze(1), plain)
    torch.testing.assert_close(agent.listen(symbols, contexts, {"light": light}), lit)


@both_games
@pytest.mark.parametrize("engine", ENGINES)
def test_validation_need_not_hold_its_pictures(make, engine):
    made, alive = [], []

    def pictures():
        for _ in range(200):
            targets = torch.rand(2, 3, 16, 16)
            made.append(weakref.ref(targets))
            yield targets, torch.arange(2), targets.expand(2, -1, -1, -1, -1)
        gc.collect()
        alive.append(sum(picture() is not None for picture in made))

    encoders = [nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 16)) for _ in range(2)]
    strategy = LoggingStrategy(store_sender_input=False, store_receiver_input=False)
    game = make([agents(1, None, max_len=1, item_encoder=one)[0] for one in encoders], test_logging_strategy=strategy)
    assert len(learn(game, [next(pictures())], 1, pictures(), engine).validated.message) == 400 and alive[0] < 4


@pytest.mark.parametrize("engine", ENGINES)
def test_lists_tuples_and_dicts_of_tensors_move_to_the_device(engine):
    class Look(nn.Linear):
        def forward(self, sender_input, *_):
            raise StopAsyncIteration([x.device.type for x in (*sender_input[0], sender_input[1]["a"][0])])

    game, x = Look(1, 1), torch.ones(1)
    with pytest.raises(StopAsyncIteration, match="'meta', 'meta', 'meta'"):
        fit(
            game,
            torch.optim.SGD(game.parameters()),
            [([(x, x), {"a": [x]}], x)],
            n_epochs=1,
            engine=engine,
            device="meta",
        )


def test_a_misspelt_engine_is_an_error():
    with pytest.raises(InputError, match="auto, egg, builtin, not 'bultin'"):
        learn(ReferenceGame(agents()), Rounds(ITEMS), engine="bultin")


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"hidden": 8}, "hidden is 16 here, but 8"),
        ({"vocab_size": 7}, "vocab_size is 10 here, but 7"),
        ({"max_len": 5}, "max_len is 3"),
        ({"sharing": "none"}, "sharing ties"),
    ],
)
def test_weights_of_other_settings_name_the_one_that_differs(other, cause):
    with pytest.raises(RuntimeError, match=cause):
        ReferenceGame(agents()).load_state_dict(ReferenceGame(agents(**other)).state_dict(), strict=False)


@both_games
@pytest.mark.parametrize("engine", ENGINES)
def test_batches_that_differ_in_shape_still_train(make, engine):
    game = make(agents())
    batches = [next(iter(Rounds(ITEMS, size, batch_size=8)))[:3] for size in (3, 3, 4, 3)]
    with pytest.warns(UserWarning, match="batches differ in receiver_input"):
        fit(game, torch.optim.Adam(game.parameters()), batches, n_epochs=2, engine=engine)
    logs = game(*batches[0])[1]
    assert pickle.loads(pickle.dumps(game))(*batches[0])[1].sender_input.shape == (8, 15)
    assert logs.receiver_input is None and logs.sender_input.shape == (8, 15)


def test_soft_noise_is_heard_however_the_message_was_built():
    agent = agents(1)[0]
    said = agent.speak(ITEMS[:4])
    soft = 0.5 * said.one_hot + 0.05
    expected = agent.encode(soft)
    for noisy in (replace(said, one_hot=soft, symbols=soft.argmax(-1)), type(said)(said.symbols, said.lengths, soft)):
        assert torch.allclose(agent.encode(noisy), expected)
    assert not torch.allclose(agent.encode(said), expected)


def test_noise_that_moves_the_end_moves_the_logged_length():
    pair = agents(eos=True)
    speak = pair[0].speak
    pair[0].speak = lambda *given, **named: replace(
        said := speak(*given, **named), symbols=said.symbols * 0 + 2, lengths=said.lengths * 0 + 1
    )
    assert ReferenceGame(pair).eval()(*batch())[1].message_length.tolist() == [3] * 16


@both_games
def test_a_newcomer_takes_the_games_temperature(make):
    game = make(agents())
    game.temperature = 0.5
    game.agents[0] = (newcomer := agents(1)[0])
    game(*batch())
    assert newcomer.temperature == 0.5


def test_a_heads_optional_argument_keeps_its_default():
    class Scaled(nn.Linear):
        def forward(self, x, factor=0.0):
            return super().forward(x) * factor

    agent = agents(1, head=Scaled(16, 15))[0]
    assert not agent.listen(agent.speak(ITEMS[:4]), ITEMS[:4]).any()


def test_a_head_gets_the_candidates_that_it_requires():
    agent = agents(1, head=nn.Bilinear(16, 15, 3))[0]
    assert agent.listen(agent.speak(ITEMS[:4]), ITEMS[:4]).shape == (4, 3)


@pytest.mark.egg
def test_a_reinforce_games_costs_can_be_read_and_set():
    from egg.core import SenderReceiverRnnReinforce

    pair, inputs = agents(eos=True, channel="reinforce"), batch()
    made = []
    game = SelfPlayGame(lambda s, r: made.append(SenderReceiverRnnReinforce(s, r, pointing)) or made[-1], pair)
    game.length_cost += 5.0
    game(*inputs)
    assert [one.mechanics.length_cost for one in made] == [5.0] * 4
