"""Every callback, helper and flag of `egg.core`, with both of our games."""

import argparse
import copy
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from egg_icc import InputError, ReferenceGame, SelfPlayGame
from egg_icc.data import Rounds
from egg_icc.engine.stock import core
from tests.games_of_users import learn, stock_game
from tests.tiny import ITEMS, agents, batch, taught

pytestmark = pytest.mark.egg
ROOT = Path(__file__).parents[2]
both_games = pytest.mark.parametrize("kind", ["reference", "self-play"])


@pytest.fixture(autouse=True)
def _own_options(monkeypatch, tmp_path):
    monkeypatch.setattr(core.util, "common_opts", None)
    monkeypatch.setattr(core.util, "summary_writer", None)
    monkeypatch.chdir(tmp_path)


def make(kind, **options):
    return (
        ReferenceGame(agents(**options))
        if kind == "reference"
        else SelfPlayGame(stock_game("gumbel"), agents(**options))
    )


def test_the_manuals_table_has_every_name_and_flag_of_the_pinned_egg():
    tables = (ROOT / "docs" / "your-game.md").read_text("utf-8").partition("## EGG's tools and flags")[2]
    rows = [line.split("|")[1] for line in tables.splitlines() if line[:1] == "|"]
    names = {*core.__all__, *(name for name, x in vars(core).items() if callable(x)), "WandbLogger"}
    flags = {
        flag
        for action in core.util._populate_cl_params(argparse.ArgumentParser(add_help=False))._actions
        for flag in action.option_strings
    }
    assert len(names) > 40 and len(flags) > 15
    assert (names | flags) - set(re.findall(r"`([\w-]+)`", " ".join(rows))) == set()


@both_games
@pytest.mark.parametrize("engine", ["builtin", "egg"])
def test_eggs_callbacks_work_in_training_and_validation(kind, engine, capsys):
    from torch.utils.tensorboard import SummaryWriter

    game, gumbel = make(kind), kind == "self-play"
    callbacks = [
        core.ConsoleLogger(True, as_json=True),
        core.MessageEntropy(is_gumbel=gumbel),
        core.TopographicSimilarity(compute_topsim_train_set=True, is_gumbel=gumbel),
        core.TemperatureUpdater(game, decay=0.5),
        core.TensorboardLogger(SummaryWriter("board")),
        core.CheckpointSaver("saved"),
        core.InteractionSaver([1], [1]),
        core.PrintValidationEvents(9),
        core.callbacks.WandbLogger({}, mode="disabled"),
        core.EarlyStopperAccuracy(0.0),
    ]
    learn(game, Rounds(ITEMS, batch_size=25), 3, Rounds(ITEMS), engine, callbacks)
    out = capsys.readouterr().out
    lines = [json.loads(line) for line in out.splitlines() if line.startswith("{")]
    assert {
        (key, line["mode"], line["epoch"]) for line in lines for key in line.keys() & {"acc", "entropy", "topsim"}
    } == {(key, mode, 1) for key in ("acc", "entropy", "topsim") for mode in ("train", "test")}
    assert "MESSAGES" in out and [agent.temperature for agent in game.agents] == [1, 1] and any(Path("board").iterdir())
    game.load_state_dict(torch.load("saved/final.tar", weights_only=False).model_state_dict)
    logs = torch.load("interactions/train/epoch_1/interaction_gpu0", weights_only=False)
    assert type(logs.message) is torch.Tensor and len(logs.message) == len(logs.sender_input) == 60


@both_games
@pytest.mark.parametrize("engine", ["builtin", "egg"])
def test_the_progress_bar_works(kind, engine, capsys):
    learn(make(kind), Rounds(ITEMS), 2, Rounds(ITEMS), engine, [core.ProgressBarLogger(2, 1, 1)])
    assert "acc" in capsys.readouterr().out


@both_games
def test_eggs_own_disent_fails_loudly_and_its_functions_work(kind):
    with pytest.raises(AttributeError, match="disent"):
        learn(make(kind), Rounds(ITEMS), 1, Rounds(ITEMS), callbacks=[core.Disent(kind == "self-play")])
    logs = core.dump_interactions(make(kind), Rounds(ITEMS), kind == "self-play", False)
    assert 0 <= core.Disent.posdis(logs.sender_input, logs.message) <= 1


@pytest.mark.parametrize("channel", ["gumbel", "reinforce"])
def test_dumped_messages_are_what_was_said(channel):
    code = torch.tensor([[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
    pair, rounds = (
        [taught(torch.eye(4), code, channel=channel) for _ in range(2)],
        [(torch.eye(4), torch.arange(4), torch.eye(4).expand(4, -1, -1))],
    )
    logs = core.dump_interactions(SelfPlayGame(stock_game(channel), pair), rounds, channel == "gumbel", True)
    assert torch.equal(logs.message[:, :3], code) and logs.aux["length"].tolist() == [3] * 4
    assert torch.equal(core.dump_interactions(ReferenceGame(pair), rounds * 2, False, True).message, code.repeat(2, 1))
    with pytest.warns(UserWarning, match="variable_length=False"):
        core.dump_interactions(
            stock_game(channel)(pair[0].as_sender(), pair[1].as_receiver()), rounds, channel == "gumbel", True
        )


def test_symbols_are_not_taken_for_one_hots():
    with pytest.raises(InputError, match="gs=False or is_gumbel=False"):
        core.dump_interactions(make("reference"), Rounds(ITEMS), gs=True, variable_length=False)
    with pytest.raises(InputError, match="is_gumbel=False"):
        learn(make("reference"), Rounds(ITEMS, batch_size=20), callbacks=[core.MessageEntropy(is_gumbel=True)])


def test_a_length_cost_on_fixed_lengths_is_named_and_a_continuous_channel_is_refused():
    with pytest.warns(UserWarning, match="eos=True"):
        SelfPlayGame(lambda s, r: core.SenderReceiverRnnGS(s, r, core.DiscriminationLoss(), length_cost=0.1), agents())
    with pytest.raises(InputError, match="symbols"):
        SelfPlayGame(lambda s, r: core.SenderReceiverContinuousCommunication(s, r, core.DiscriminationLoss()), agents())


@both_games
def test_the_common_flags_and_a_resume_as_the_manual_has_it(kind):
    flags = [
        "--checkpoint_dir=saved",
        "--checkpoint_freq=1",
        "--tensorboard",
        "--update_freq=2",
        "--optimizer=adagrad",
        "--no_cuda",
    ]

    def trainer(game, *more):
        core.init(params=[*flags, *more])
        return core.Trainer(game, core.build_optimizer(game.parameters()), Rounds(ITEMS, batch_size=15), grad_norm=1.0)

    trainer(first := make(kind)).train(2)
    with torch.serialization.safe_globals([core.callbacks.Checkpoint]):
        resumed = trainer(make(kind), "--load_from_checkpoint=saved/2.tar")
    torch.testing.assert_close(resumed.game.state_dict(), first.state_dict())
    resumed.train(3)
    assert resumed.start_epoch == 2 and Path("saved/3.tar").exists() and any(Path("runs").iterdir())


@both_games
@pytest.mark.parametrize("flag", ["--update_freq=2", "--fp16"])
def test_fit_follows_core_init_alike_on_both_engines(kind, flag):
    start = make(kind)

    def weights(engine, *flags):
        core.init(params=["--random_seed=1", *flags])
        learn(game := copy.deepcopy(start), Rounds(ITEMS, batch_size=12), 2, Rounds(ITEMS), engine)
        return torch.nn.utils.parameters_to_vector(game.parameters())

    assert torch.equal(weights("egg", flag), weights("builtin", flag))
    assert not torch.equal(weights("builtin", flag), weights("builtin"))


def test_fit_names_the_flags_that_it_leaves_to_eggs_trainer():
    core.init(params=["--checkpoint_dir=saved"])
    with pytest.warns(UserWarning, match="--checkpoint_dir; use egg.core.Trainer"):
        learn(make("reference"), [batch()])


def test_two_processes_end_with_the_same_weights(tmp_path):
    env = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo",
        "PYTHONPATH": os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")]),
    }
    command = [sys.executable, str(Path(__file__).with_name("distributed.py")), str(tmp_path)]
    assert [one.wait(300) for one in [subprocess.Popen([*command, str(rank)], env=env) for rank in (0, 1)]] == [0, 0]
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    for kind in ("reference", "self-play"):
        assert torch.equal(first[kind]["end"], second[kind]["end"]) and first[kind]["logged"] == 120
        assert not torch.equal(first[kind]["start"], second[kind]["start"])
        assert not torch.equal(first[kind]["start"], first[kind]["end"])


class Part(torch.nn.Linear):
    def forward(self, x, *_):
        return super().forward(x)


class Choice(Part):
    def forward(self, x, *_):
        return super().forward(x).log_softmax(1)


def _alike(sender_input, _message, _context, output, _labels, _aux):
    return (output.view(len(sender_input), -1).float() - sender_input).square().sum(1), {}


STOCK_PAIRS = {
    "SenderReceiverRnnReinforce": [
        lambda: (core.RnnSenderReinforce(Part(15, 8), 5, 8, 8, 2), core.RnnReceiverDeterministic(Part(8, 15), 5, 8, 8)),
        lambda: (
            core.RnnSenderReinforce(Part(15, 8), 5, 8, 8, 2),
            core.RnnReceiverReinforce(core.ReinforceWrapper(Choice(8, 2)), 5, 8, 8),
        ),
        lambda: (
            core.RnnSenderReinforce(Part(15, 8), 5, 8, 8, 2),
            core.TransformerReceiverDeterministic(Part(8, 15), 5, 2, 8, 2, 8, 1),
        ),
    ],
    "SymbolGameGS": [lambda: (core.GumbelSoftmaxWrapper(Choice(15, 5)), core.SymbolReceiverWrapper(Part(8, 15), 5, 8))],
    "SymbolGameReinforce": [
        lambda: (
            core.ReinforceWrapper(Choice(15, 5)),
            core.ReinforceDeterministicWrapper(core.SymbolReceiverWrapper(Part(8, 15), 5, 8)),
        )
    ],
    "SenderReceiverContinuousCommunication": [
        lambda: (core.ContinuousLinearSender(Part(15, 8), 8, 8), core.ContinuousLinearReceiver(Part(8, 15)))
    ],
}


@pytest.mark.parametrize(("name", "pair"), [(name, pair) for name, pairs in STOCK_PAIRS.items() for pair in pairs])
def test_pairs_of_stock_modules_train_in_self_play(name, pair):
    game = SelfPlayGame(lambda s, r: getattr(core, name)(s, r, _alike), [pair(), pair()])
    before = torch.nn.utils.parameters_to_vector(game.agents[1][0].parameters())
    learn(game, [(ITEMS, ITEMS)] * 2, 1, [(ITEMS, ITEMS)])
    assert not torch.equal(before, torch.nn.utils.parameters_to_vector(game.agents[1][0].parameters()))


def test_eggs_encoder_serves_as_an_item_encoder():
    (agent,) = agents(1, None, item_encoder=core.RnnEncoder(5, 8, 16))
    assert agent.speak(torch.randint(5, (4, 6)), {}).symbols.shape == (4, 3)
