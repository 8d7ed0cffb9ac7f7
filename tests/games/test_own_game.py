"""A user's game gets what ours get."""

import json
import random
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from egg_icc import (
    DualRoleAgent,
    Game,
    InputError,
    Measure,
    SelfPlayGame,
    Setup,
    TrainingConfig,
    flag,
    load_results,
    load_run,
    sweep,
)
from egg_icc.__main__ import main
from egg_icc.data import Rounds
from egg_icc.engine import Callback, Interaction
from egg_icc.engine.stock import core
from examples.own_game import Sums, SumsConfig
from tests.games_of_users import ENGINES, stock_game
from tests.tiny import ITEMS

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_game.py"
SMALL = {"n_numbers": 4, "hidden": 8, "n_epochs": 3, "batch_size": 8, "quiet": True, "no_cuda": True}


@dataclass(frozen=True)
class LineConfig(TrainingConfig):
    GAME = "line"

    points: str | None = flag(None, "a file of numbers", source="data")
    bias: bool = True
    n_epochs: int = 6


class Fitting(nn.Module):
    """It logs no `aux`, draws from every global generator, and keeps numbers of Python and NumPy in attributes."""

    def __init__(self, bias):
        super().__init__()
        self.line, self.steps, self.own = nn.Linear(1, 1, bias), 0, random.Random(0)
        self.heat = 1.0

    def forward(self, x, y, *_):
        self.steps += self.training
        noise = torch.rand(()) + np.random.rand() + random.random() + self.own.random() + 1 / (1 + self.steps)
        self.heat *= np.exp(-0.1 * self.training)
        noise = noise * self.heat
        return (self.line(x) - y + noise).square().mean(), Interaction(x, None, y, {}, None, None, None, {})


class Line(Game):
    config = LineConfig

    def set_up(self, config):
        x = torch.tensor(np.loadtxt(config.points) if config.points else np.arange(4.0)).float()[:, None]
        return Setup(Fitting(config.bias), [(x, 2 * x)] * 2, [(x, 2 * x)], score=lambda: {"n": np.int64(len(x))})


class Crash(Callback):
    def on_epoch_end(self, loss, logs, epoch):
        if epoch == 3:
            raise SystemError


def assert_same(game, first, second):
    first, second = game.open(first), game.open(second)
    assert all(torch.equal(p, q) for p, q in zip(first.game.parameters(), second.game.parameters(), strict=True))
    assert (first.folder / "log.jsonl").read_text() == (second.folder / "log.jsonl").read_text()
    assert first.result | {"seconds": 0} == second.result | {"seconds": 0}


def assert_resumes_exactly(game, folder, **settings):
    config = game.config(**settings, quiet=True, resume=True, checkpoint_freq=1, out=folder / "cut")
    with pytest.raises(SystemError):
        game.run(config, [Crash()])
    game.run(config)
    game.run(config.changed(out=folder / "whole"))
    assert_same(game, folder / "cut", folder / "whole")


def test_the_example_is_short_learns_and_shows_its_measures(tmp_path, capsys):
    Sums().main(["--validation_freq=100", f"--out={tmp_path}"])
    (out, err), run = capsys.readouterr(), Sums().open(tmp_path)
    trained, swapped = (run.result["test"][name] for name in ("acc_0to1", "acc_1to0"))
    assert min(trained, swapped) > 0.6  # the commonest sum is right in 20%
    assert re.search(rf"swapped +{swapped:.1%}", out) and "val trained" in err
    assert len(EXAMPLE.read_text().splitlines()) <= 80
    main(["report", str(tmp_path), "--game", "examples.own_game"])
    assert f"swapped<b>{swapped:.1%}" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_example_resumes_exactly(tmp_path):
    assert_resumes_exactly(Sums(), tmp_path, n_numbers=4, hidden=8, n_epochs=4, batch_size=8)


@pytest.mark.parametrize("engine", ENGINES)
def test_resuming_covers_every_generator_and_counter_and_leaves_the_global_ones_alone(tmp_path, engine):
    before = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    assert_resumes_exactly(Line(), tmp_path, engine=engine, patience=50, scheduler="plateau")
    assert torch.equal(before[0], torch.get_rng_state()) and before[2] == random.getstate()
    assert (before[1] == np.random.get_state()[1]).all()
    other = Line().run(LineConfig(random_seed=1, quiet=True, out=tmp_path / "other"))
    assert other.result["n"] == 4 and other.result["val"] != Line().open(tmp_path / "whole").result["val"]


@pytest.mark.egg
@pytest.mark.parametrize("channel", ["gumbel", "reinforce"])
def test_a_stock_game_resumes_with_its_baseline_its_temperature_and_its_rounds(tmp_path, channel):
    class Stock(Line):
        def set_up(self, config):
            agents = [DualRoleAgent(15, 10, 3, 8, "rnn", channel=channel) for _ in range(2)]
            game = SelfPlayGame(stock_game(channel), agents)
            return Setup(game, Rounds(ITEMS, batch_size=30), callbacks=[core.TemperatureUpdater(game, 0.5, 0.01)])

    assert_resumes_exactly(Stock(), tmp_path)


def test_it_is_swept_from_its_own_folder_and_what_is_stored_never_imports_it(tmp_path, monkeypatch, capsys):
    shutil.copy(EXAMPLE, tmp_path)
    (tmp_path / "grid.json").write_text(json.dumps(SMALL | {"random_seed": [1, 2], "self_play": [0, 1]}))
    command = [
        sys.executable,
        "-I",
        "-c",
        f"import sys; sys.path += {sys.path}; import egg_icc.__main__ as m; m.main()",
    ]
    words = ["sweep", "grid.json", "--game", "own_game", "--out", "runs", "--jobs", "2"]
    done = subprocess.run([*command, *words], cwd=tmp_path, capture_output=True, text=True)
    rows = load_results(tmp_path / "runs")
    mean = 100 * rows[rows.self_play == 0].test_acc_0to1.mean()
    assert len(rows) == 4 and re.search(rf"\n0 +{mean:.1f} ±", done.stdout), done.stderr

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_game.py").write_text("raise SystemError")
    main(["table", str(tmp_path / "runs")])
    assert re.search(r"self-play weight .*\n.*\n0 ", capsys.readouterr().out)
    for folder in (tmp_path / "runs", run := tmp_path / "runs" / rows.run[0]):
        main(["report", str(folder)])
        page = (folder / "report.html").read_text(encoding="utf-8")
        assert "test_acc_1to0" in page and "data:image/svg+xml" in page
    with pytest.raises(InputError, match="own_game game, which is not installed"):
        load_run(run)
    assert "own_game" not in sys.modules


@dataclass(frozen=True)
class LaterSumsConfig(SumsConfig):
    hidden: int = 16
    more: int = 1


class LaterSums(Sums):
    config = LaterSumsConfig


def test_a_sweep_finds_its_runs_after_a_default_has_changed_and_a_flag_was_added(tmp_path):
    for game in (Sums(), LaterSums()):
        runs = sweep({"n_numbers": 4, "n_epochs": 1}, tmp_path, game=game)
    assert runs.hidden.tolist() == [64]


class TwoRates(Line):
    def set_up(self, config):
        x = torch.ones(1, 1)
        game = Sum()
        return Setup(game, [(x, x)], learning_rates={game.fast: 0.5, game.frozen: 0.0})


class Sum(nn.Module):
    """The gradient of each of its weights is 1."""

    def __init__(self):
        super().__init__()
        self.fast = nn.ParameterList([torch.zeros(2)])
        self.usual = nn.ParameterList([torch.zeros(3)])
        self.frozen = nn.Parameter(torch.zeros(1))

    def forward(self, x, y, *_):
        return sum(one.sum() for one in self.parameters()), Interaction(x, None, y, {}, None, None, None, {})


@pytest.mark.parametrize("engine", ENGINES)
def test_modules_have_their_own_learning_rates_which_follow_the_schedule_and_resume(tmp_path, engine):
    assert_resumes_exactly(TwoRates(), tmp_path, engine=engine, optimizer="sgd", lr=0.1, scheduler="cosine")
    run = TwoRates().open(tmp_path / "whole")
    usual = run.game.usual[0][0].item()
    assert -0.6 < usual < -0.1 and run.game.fast[0].tolist() == pytest.approx([5 * usual] * 2)
    assert run.game.frozen.item() == 0 and run.log.lr.max() <= 0.1


def test_a_learning_rate_must_be_one_for_each_parameter_of_the_game():
    game = Sum()
    mistakes = {
        "gives fast.0 both": {game.fast: 0.1, game: 0.2},
        "a Linear there is not": {nn.Linear(1, 1): 0.1},
        "0 or more": {game.fast: -1},
    }
    for cause, rates in mistakes.items():
        with pytest.raises(InputError, match=cause):
            Setup(game, [()], learning_rates=rates)


def test_an_installed_package_adds_its_game_and_a_broken_one_stops_nothing(tmp_path, monkeypatch, capsys):
    (about := tmp_path / "sums-1.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: sums\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[egg_icc.games]\nsums = examples.own_game:Sums\nbroken = nowhere\n")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "grid.json").write_text(json.dumps(SMALL | {"game": "own_game"}))
    main(["sweep", str(tmp_path / "grid.json"), f"--out={tmp_path / 'runs'}"])
    out, err = capsys.readouterr()
    assert "distance from the sum" in out and "the installed game broken is left out" in err
    assert len(load_run(next(tmp_path.glob("runs/own*"))).game.agents) == 2


@pytest.mark.parametrize(
    ("game", "flags", "cause"),
    [
        (Sums, "--n_numbers 1", "--n_numbers must be at least 4"),
        (Sums, "--lr 0", "--lr must be above 0"),
        (Sums, "--hiden 3", "unrecognized arguments"),
        (Sums, "--batch_size 5 --update_freq 9", "at most 5"),
        (Line, "--bias maybe", "--bias must be true or false"),
        (Line, "--points nowhere.txt", "nowhere.txt"),
    ],
)
def test_a_mistake_gets_one_message_before_anything_is_written(tmp_path, capsys, game, flags, cause):
    with pytest.raises(SystemExit, match="2"):
        game().main([*flags.split(), f"--out={tmp_path / 'run'}"])
    err = capsys.readouterr().err
    assert cause in err and len(err.splitlines()) == 1 and not (tmp_path / "run").exists()


def test_its_data_may_move_but_not_change_and_its_run_is_never_overwritten(tmp_path):
    (path := tmp_path / "points.txt").write_text("1 2 3")
    config = LineConfig(points=path, quiet=True, out=tmp_path / "run")
    result = Line().run(config).result
    moved = config.changed(points=path.rename(tmp_path / "moved.txt"), resume=True)
    assert Line().run(moved).result == result
    for other, cause in [
        (moved.changed(resume=False), "already holds a run"),
        (moved.changed(bias=False), "--bias was"),
    ]:
        with pytest.raises(InputError, match=cause):
            Line().run(other)
    (tmp_path / "moved.txt").write_text("1 2 4")
    with pytest.raises(InputError, match="the data has changed"):
        Line().run(moved)


def test_a_mistake_in_a_games_own_code_is_named(tmp_path, capsys):
    @dataclass(frozen=True)
    class Nameless(TrainingConfig):
        pass

    @dataclass(frozen=True)
    class Listed(LineConfig):
        sizes: tuple = (1, 2)

    class Undecorated(LineConfig):
        size: int = 1

    mistakes = {
        "needs the name of its game": Nameless,
        "Listed.sizes must be an int": Listed,
        "put @dataclass": Undecorated,
        "only once": lambda: Setup(Fitting(True), iter([])),
        "no parameter": lambda: Setup(nn.Identity(), [()]),
    }
    for cause, make in mistakes.items():
        with pytest.raises(InputError, match=cause):
            make()

    class Misspelt(Line):
        measures = {"loss": Measure("val_los", percent=False)}

    Misspelt().main([f"--out={tmp_path}"])
    assert "no figure 'val_los'; did you mean 'val_loss'?" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "cause"), [("nowhere", "cannot be imported"), ("json", "defines no subclass of Game")]
)
def test_a_module_without_a_game_is_refused(tmp_path, capsys, name, cause):
    with pytest.raises(SystemExit, match="2"):
        main(["table", str(tmp_path), "--game", name])
    assert cause in capsys.readouterr().err
