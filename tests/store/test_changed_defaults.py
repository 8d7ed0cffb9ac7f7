"""Stored work outlives a change of defaults and presets."""

import dataclasses
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from egg_icc import Config, InputError, load_results, sweep, train
from egg_icc.engine import Callback
from egg_icc.experiments.grids import open_grid
from egg_icc.flags import flag
from egg_icc.games.catalogue import GAMES
from egg_icc.games.reference import Reference
from egg_icc.store.cache import frames_folder
from tests.store.stored import FIXTURES, command, content, work_in_a_copy
from tests.tiny import TINY, TINY_AGENTS

SHORT = TINY | {"n_epochs": 2, "checkpoint_freq": 1}


@dataclasses.dataclass(frozen=True, kw_only=True)
class LaterConfig(Config):
    """As a later release might have it: another default, another preset and a new flag."""

    context_size: int = 3
    novelty: float = flag(0.0, "")

    @classmethod
    def rules(cls):
        return [*super().rules(), {"when": {}, "set": {"item_scale": 7.0}}]


class Later(Reference):
    config = LaterConfig


class Crash(Callback):
    def on_epoch_begin(self, epoch):
        if epoch == 2:
            raise ZeroDivisionError


def test_a_stopped_run_without_out_is_found_and_keeps_its_settings(tmp_path, capsys):
    settings = SHORT | {"checkpoint_dir": tmp_path, "resume": True}
    for other in ({}, {"noise": 0.1}):
        with pytest.raises(ZeroDivisionError):
            Reference().run(Config(**settings, **other), [Crash()])
    run = Later().run(LaterConfig(**settings))
    assert run.folder == Config(**settings).folder() and "--context_size 5" in capsys.readouterr().err
    assert (run.config.context_size, run.config.noise, run.config.item_scale) == (5, 0, Config().resolved().item_scale)
    assert len([*tmp_path.iterdir()]) == 2
    assert Later().run(LaterConfig(**settings | {"max_len": 2})).config.item_scale == 7


def test_a_flag_that_was_given_must_be_given_again(tmp_path):
    Reference().run(Config(**SHORT, noise=0.1, out=tmp_path))
    with pytest.raises(InputError, match="--noise was 0.1 and is now 0.0"):
        Later().run(LaterConfig(**SHORT, out=tmp_path, resume=True))


def test_a_sweep_keeps_its_settings_also_for_more_seeds_but_not_for_another_condition(tmp_path, capsys):
    first = sweep(SHORT | {"random_seed": 1}, tmp_path)
    grids = [SHORT | {"random_seed": [1, 2]}, SHORT | {"random_seed": 3, "noise": 0.1}]
    results = sweep(grids, tmp_path, game=Later).sort_values("random_seed")
    assert results.run.iloc[0] == first.run[0] and "keeps the settings" in capsys.readouterr().err
    assert results.context_size.tolist() == [5, 5, 3]
    assert results.item_scale.tolist() == [first.item_scale[0], first.item_scale[0], 7]


def test_a_sweep_and_a_search_of_the_first_format_finish_with_the_presets_of_their_day(tmp_path, monkeypatch):
    work_in_a_copy("half-done-format-1", tmp_path, monkeypatch)
    grid = content("grid.json")
    flags = [
        f"--{name}" if value is True else f"--{name}={value}" for name, value in grid.items() if name != "random_seed"
    ]
    command(" ".join(["egg_icc.games.reference", "--resume", *flags]))
    command("egg_icc sweep grid.json --out sweep")
    command("egg_icc search grid.json --out search --draws 3")
    assert sorted(f"sweep/{name}" for name in load_results("sweep").run) == [
        name for name in content("names.json") if name.startswith("sweep/")
    ]
    assert len(load_results("runs")) == len([*Path("runs").iterdir()]) == 1
    assert len(content(next(Path("search").glob("*/draws.json")))["draws"]) == 3
    results = load_results(".")
    assert {*results.attention_init} == {"identity"} != {Config().resolved().attention_init}
    assert {*results.kept_weights} == {"best"}


def test_a_stored_sweep_of_two_games_does_its_missing_runs_with_the_settings_that_they_had(tmp_path, monkeypatch):
    work_in_a_copy("release-69536ed-grids", tmp_path, monkeypatch)
    before = load_results("games-sweep")
    for run in Path("games-sweep").glob("*_seed2_*"):
        shutil.rmtree(run)
    command("egg_icc sweep games-grid.json --out games-sweep")
    same = ["run", "data_digest", "lr", "position_scale", "item_scale", "equal_items"]
    assert load_results("games-sweep")[same].equals(before[same])


def test_a_stored_search_on_scaled_numbers_makes_more_draws(tmp_path, monkeypatch):
    work_in_a_copy("release-69536ed-grids", tmp_path, monkeypatch)
    (record,) = Path("scaled-search").glob("*/draws.json")
    before = content(record)["draws"]
    for _ in range(2):  # the second would be refused if the record's digest did not fit the data
        command("egg_icc search scaled-grid.json --draws 3 --out scaled-search")
    assert content(record)["draws"][:2] == before and len(content(record)["draws"]) == 3


def test_a_built_in_grid_is_the_one_that_the_sweep_began_with():
    requests = open_grid("paper", {}, FIXTURES / "half-done-format-1" / "sweep", GAMES).requests
    assert len(requests) == 78 and {request.config.random_seed for request in requests} == {1, 2, 3}


@pytest.mark.parametrize("folder", ["release-69536ed/stopped-sweep", "release-447a078/stopped-sweep"])
@pytest.mark.parametrize(("name", "n_runs"), [("matched", 30), ("others", 9)])
def test_a_releases_sweep_has_the_built_in_grids_that_were_dropped_since(folder, name, n_runs):
    assert len(open_grid(name, {}, FIXTURES / folder, GAMES).requests) == n_runs


def test_a_stopped_sweep_of_a_dropped_grid_resumes_by_its_name(tmp_path):
    class Earlier(Reference):
        def grids(self):
            return {"dropped": SHORT | {"random_seed": [1, 2]}}

    planned = sweep("dropped", tmp_path / "begun", game=Earlier)
    shutil.rmtree(planned.run_folder[0])
    assert sweep("dropped", tmp_path / "begun").run.tolist() == planned.run.tolist()
    with pytest.raises(InputError, match="neither a file nor a built-in grid"):
        sweep("dropped", tmp_path / "new")


@pytest.mark.parametrize(("hidden", "n_heads"), [(None, 8), (64, 8), (100, 4), (50, 2), (9, 1)])
def test_a_presets_heads_suit_any_width(hidden, n_heads):
    assert Config(hidden=hidden).resolved().n_heads == n_heads


def test_a_new_setting_departs_from_the_paper_unless_it_is_at_its_default():
    assert LaterConfig(novelty=1).resolved().departures() == LaterConfig().resolved().departures() | {"novelty": 1}
    assert "novelty" not in LaterConfig().resolved().departures()


@pytest.mark.parametrize("folder", ["run", "teaching", "reconstruction"])
def test_a_setting_that_a_preset_fills_has_a_value_in_stored_runs_that_lack_it(folder):
    """Else they would take today's preset for it. Say in `store/migrations` what runs did before it."""
    (row,) = load_results(FIXTURES / "release-69536ed" / folder).to_dict("records")
    lacking = {name for name in GAMES[row["game"]].config.defaults().preset_names() if row[name] is None}
    assert lacking <= {"n_train"}  # None stands for all items


def test_a_stored_sweep_finishes_though_today_its_flags_would_be_refused_or_would_count(tmp_path, monkeypatch, capsys):
    """It gave `n_heads` to an LSTM, and `n_values` and `n_train` with a file."""
    work_in_a_copy("release-447a078", tmp_path, monkeypatch)
    planned = content("unused-sweep/sweep.json")["runs"]
    for _ in ("in format 1", "in format 2"):
        command("egg_icc sweep unused-grid.json --out unused-sweep")
    results = load_results("unused-sweep")
    assert results.run.tolist() == planned and results.n_train.isna().all() and results.data_digest.nunique() == 1
    with pytest.raises(SystemExit):
        command("egg_icc sweep unused-grid.json --out new")
    assert "has no effect" in capsys.readouterr().err


def test_a_stopped_run_on_a_dataframe_with_capitals_is_found_without_out(tmp_path, monkeypatch):
    """The release stored the headers in lower case, so `Colour` gave the file and the name that `colour` gives."""
    work_in_a_copy("release-447a078", tmp_path, monkeypatch)
    stored = content("frame/config.json")
    name = Path(stored["dataset"])
    stored |= {"out": None, "dataset": str(frames_folder() / name.parent.name / name.name)}
    folder = shutil.copytree("frame", f"runs/paper_rnn_{name.stem}_symmetric_one_seed42_0123abcd")
    Path(folder, "config.json").write_text(json.dumps(stored))
    Path(folder, "result.json").unlink()
    frame = pd.read_csv("items.csv").rename(columns=str.title)
    run = train(Config(**TINY_AGENTS, dataset=frame, arch="rnn", metrics=True, resume=True))
    assert run.folder == Path(folder) and run.result["epochs"] == 4


def test_resuming_tells_an_ablation_from_a_run_at_the_presets_of_its_own_recipe(tmp_path):
    settings = TINY | {"n_epochs": 1, "recipe": "plus", "arch": "rnn", "resume": True, "checkpoint_dir": tmp_path}
    ablation = train(Config(**settings, imitation=0))  # the paper recipe's value
    usual = train(Config(**settings))
    assert usual.folder != ablation.folder and usual.config.imitation == 0.1
    given = set(content(ablation.folder / "config.json")["given"])
    assert {"recipe", "arch", "imitation"} <= given <= {"imitation", *settings}
