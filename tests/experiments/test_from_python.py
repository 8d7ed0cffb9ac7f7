"""Sweeps from a script, and items that are no file."""

import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from egg_icc import Config, InputError, load_results, load_run, sweep, train
from egg_icc.__main__ import main
from egg_icc.data import read_items
from egg_icc.games.catalogue import GAMES
from egg_icc.store.cache import frames_folder
from tests.games.test_own_game import Crash, Line, LineConfig
from tests.tiny import TINY, TINY_AGENTS, assert_same_run

FRAME = pd.DataFrame(
    {"code": ["01", "1", "2", "x"] * 10, "size": np.arange(40) / 7, "kind": pd.Categorical([1, 2, 3, 4, 5] * 8)},
    index=pd.Index([f"thing {number}" for number in range(40)], name="name"),
)
ARRAY = np.random.default_rng(0).normal(size=(40, 6))


def test_a_grid_from_python_names_the_runs_that_the_command_does(tmp_path):
    small = TINY | {"n_epochs": 1}
    results = sweep(small | {"random_seed": range(1, 2), "lr": np.array([0.1, 0.2])}, tmp_path, jobs=2)
    assert results.lr.sort_values().tolist() == [0.1, 0.2]
    main(
        ["sweep", f"--out={tmp_path}", "--set", "random_seed=1", "lr=0.1,0.2", *(f"{n}={v}" for n, v in small.items())]
    )
    pd.testing.assert_frame_equal(load_results(tmp_path), results)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"grid": {"hiden": 8}}, "did you mean 'hidden'"),
        ({"grid": 3}, "must map flags"),
        ({"grid": {}, "jobs": 0}, "jobs must be"),
        ({"grid": {}, "game": LineConfig}, "must be a Game"),
        ({"grid": {"dataset": FRAME.code}}, "not a Series"),
    ],
)
def test_a_mistake_starts_no_run(tmp_path, arguments, cause):
    with pytest.raises(InputError, match=cause):
        sweep(out=tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


def test_a_script_sweeps_the_game_that_it_defines_without_a_guard(tmp_path):
    example = (Path(__file__).parents[2] / "examples" / "own_game.py").read_text()
    game = example[example.index("from dataclasses") : example.index("main = Sums")]
    game = game.replace("    hidden: int", '    kind: Literal["a", "b"] = "a"\n    hidden: int')
    grid = {"n_epochs": 1, "hidden": 8, "self_play": [0, 1]}
    script = f"from __future__ import annotations\nfrom typing import Literal\nfrom egg_icc import sweep\n{game}\n"
    script += f"print('once')\nprint(sorted(sweep({grid}, 'runs', jobs=2, game=Sums()).self_play.tolist()))"
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "once\n[0.0, 1.0]\n", done.stderr


def test_a_game_that_cannot_reach_a_worker_is_named(tmp_path):
    game = Line()
    game.lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent to another process"):
        sweep({}, tmp_path, game=game)


@pytest.mark.parametrize("source", [FRAME, ARRAY, torch.tensor(ARRAY), FRAME[["code", "size"]].to_numpy()], ids=type)
def test_a_setting_reads_as_its_source_does(source):
    stored, direct = read_items(Config(dataset=source).dataset), read_items(source)
    assert torch.equal(stored.vectors, direct.vectors)
    assert (stored.names, stored.features) == (direct.names, direct.features)


@pytest.mark.parametrize("source", [FRAME, ARRAY], ids=type)
def test_such_a_run_resumes_and_reopens_even_without_the_cache(tmp_path, source):
    settings = TINY_AGENTS | {"resume": True, "checkpoint_freq": 1}
    whole = train(Config(dataset=source, out=tmp_path / "whole", **settings))
    for name in ("again", "copy"):
        with pytest.raises(SystemError):
            train(Config(dataset=source, out=tmp_path / name, **settings), [Crash()])
    shutil.rmtree(frames_folder())
    assert_same_run(train(load_run(tmp_path / "copy").config), whole)
    assert_same_run(train(Config(dataset=source.copy(), out=tmp_path / "again", **settings)), whole)
    with pytest.raises(InputError, match="the data has changed"):
        train(Config(dataset=source[:-1], out=tmp_path / "again", **settings))


def test_a_sweep_takes_frames_by_name_and_finds_their_runs_again(tmp_path):
    grid = TINY_AGENTS | {"n_epochs": 1, "dataset": {"things": FRAME, "points": ARRAY}}
    first = sweep(grid, tmp_path)
    assert sorted(Path(path).stem for path in first.dataset) == ["points", "things"]
    pd.testing.assert_frame_equal(sweep(grid, tmp_path), first)


def test_a_teacher_and_recorded_games_can_be_frames(tmp_path):
    language = pd.DataFrame([(f"a{a}", f"b{b}", f"x{a} y{b}") for a in range(7) for b in range(7)])
    language.columns = ["colour", "shape", "message"]
    taught = GAMES["teaching"].config(teacher=language, budget=8, n_epochs=1, quiet=True, out=tmp_path / "taught")
    assert len(train(taught).items.all) == 49
    trials = [(1, 4 * rep + i + 1, rep + 1, f"item{i}", f"word{i}", 1) for rep in (0, 1) for i in range(4)]
    recorded = pd.DataFrame(trials, columns=["game", "trial", "repetition", "target", "message", "correct"])
    replay = GAMES["repeated"].config(replay=recorded, n_steps=1, quiet=True, out=tmp_path / "replay")
    assert len(GAMES["repeated"].run(replay).result["accuracy"]) == 2


def test_an_edited_frame_is_refused(tmp_path):
    (tmp_path / "a.frame").write_text(json.dumps({"format": 1, "columns": [{"name": "a"}]}))
    with pytest.raises(InputError, match="not a DataFrame as egg_icc stores one"):
        read_items(tmp_path / "a.frame")
