"""What users get wrong in a game of their own is refused with its cause, and costs them nothing."""

from dataclasses import dataclass, make_dataclass

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from egg_icc import Game, InputError, Setup, TrainingConfig, flag
from egg_icc.__main__ import main
from egg_icc.engine import Callback, Interaction
from tests.games_of_users import ENGINES

X = torch.arange(4.0)[:, None]


@dataclass(frozen=True)
class PlainConfig(TrainingConfig):
    GAME = "plain"

    points: str = flag("", "a file that may be left out", source="data")
    n_epochs: int = 1
    quiet: bool = True


class Doubling(nn.Linear):
    def forward(self, x, y, receiver_input, aux_input):
        return (super().forward(x) - y).square().mean(), Interaction(x, None, y, None, None, None, None, {})


class Plain(Game):
    config = PlainConfig

    def __init__(self, batches=((X, 2 * X),)):
        self.batches = batches

    def set_up(self, config):
        game = Doubling(1, 1)
        return Setup(game, self.batches, None, self.batches, score=lambda: {"training": game.training})


@pytest.mark.parametrize("engine", ENGINES)
def test_a_short_batch_is_filled_and_the_score_sees_evaluation_mode(tmp_path, engine):
    game = Plain(DataLoader(TensorDataset(X, 2 * X), 2))
    result = game.run(PlainConfig(engine=engine, scheduler="cosine", out=tmp_path)).result
    assert result["training"] is False and result["test"]["loss"] > 0


@pytest.mark.parametrize(
    ("batches", "cause"),
    [([X], "not a Tensor"), ([{"x": X}], "not a dict"), ([[X] * 5], "not 5 parts"), (TensorDataset(X), "DataLoader")],
)
def test_a_wrong_batch_is_named_and_the_mended_game_runs_in_the_same_folder(tmp_path, batches, cause):
    with pytest.raises(InputError, match=cause):
        Plain(batches).run(PlainConfig(out=tmp_path))
    assert Plain().run(PlainConfig(out=tmp_path, lr=0.1)).result["epochs"] == 1


def test_the_gradients_of_parameters_that_a_callback_adds_do_not_pile_up(tmp_path):
    class Adding(Callback):
        def on_epoch_begin(self, epoch):
            self.trainer.game.bias = nn.Parameter(torch.zeros(1))
            self.trainer.optimizer.add_param_group({"params": [self.trainer.game.bias]})

        def on_epoch_end(self, loss, logs, epoch):
            self.bias = self.trainer.game.bias

    Plain().run(PlainConfig(out=tmp_path), [adding := Adding()])
    assert adding.bias.item() != 0 and adding.bias.grad is None


def test_a_data_flag_that_is_empty_does_not_name_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = PlainConfig(resume=True)
    assert Plain().run(config).result == Plain().run(config).result


@pytest.mark.parametrize("name", ["game", "format", "versions", "epochs", "run", "help", "folder", "K"])
def test_a_flag_whose_name_would_be_lost_or_hide_another_is_refused(name):
    with pytest.raises(InputError, match=rf"Mine\.{name} "):
        make_dataclass("Mine", [(name, int, 1)], bases=(PlainConfig,), frozen=True)()


def test_a_default_that_would_not_count_and_the_name_of_one_of_our_games_are_refused():
    @dataclass(frozen=True)
    class Untyped(PlainConfig):
        lr = 0.1

    class Undecorated(PlainConfig):
        lr: float = 0.1

    class Namesake(PlainConfig):
        GAME = "reconstruction"

    for kind, cause in {Untyped: "lr needs a type", Undecorated: "put @dataclass", Namesake: "another GAME"}.items():
        with pytest.raises(InputError, match=cause):
            kind()


def test_a_script_that_runs_as_it_is_imported_is_told_so(tmp_path, capsys):
    (tmp_path / "unguarded.py").write_text("from examples.own_game import main\nmain(['sweep'])")
    with pytest.raises(SystemExit, match="2"):
        main(["table", str(tmp_path), "--game", str(tmp_path / "unguarded.py")])
    assert "runs when it is imported" in capsys.readouterr().err
