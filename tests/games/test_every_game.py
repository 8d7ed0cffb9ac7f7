"""What each game with agents gets from being a folder under `games`."""

import json

import pytest

from egg_icc import Config, load_results, load_run, train
from egg_icc.__main__ import main
from egg_icc.flags import flags_of
from egg_icc.games.catalogue import GAMES
from tests.killing import whole_and_resumed
from tests.sweeping import runs_in
from tests.tiny import assert_same_run

COMMON = {"hidden": 8, "n_epochs": 2, "batch_size": 32, "quiet": True, "no_cuda": True}
WORLD = {"n_train": 50, "n_attributes": 3, "n_values": 10}


@pytest.fixture(params=["teaching", "reconstruction", "pictures"])
def case(request):
    if request.param == "pictures":
        folder, encoder = map(request.getfixturevalue, ("many_photos", "small_resnet"))
        return "reference", COMMON | {"dataset": str(folder), "encoder": str(encoder), "max_len": 3}
    return request.param, COMMON | WORLD | ({"budget": 9} if request.param == "teaching" else {"noise": 0.1})


def test_it_goes_through_sweep_table_and_report(case, tmp_path, capsys):
    name, settings = case
    grid, out = tmp_path / "grid.json", str(tmp_path / "sweep")
    grid.write_text(json.dumps({"game": name, "random_seed": [1, 2], "data_seed": "random_seed", **settings}))
    for _ in range(2):
        main(["sweep", str(grid), "--out", out])
    rows, measure = load_results(out), next(iter(GAMES[name].measures))
    capsys.readouterr()
    main(["table", out, "--format", "csv"])
    (line,) = (line.split(",") for line in capsys.readouterr().out.splitlines() if f",{measure}," in line)
    assert line[5] == "2" and float(line[3]) == pytest.approx(100 * rows[f"test_{measure}"].mean(), abs=0.01)
    for folder in (tmp_path / "sweep", run := tmp_path / "sweep" / rows["run"][0]):
        main(["report", str(folder)])
    assert f"{100 * rows[f'test_{measure}'][0]:.1f}%" in (run / "report.html").read_text(encoding="utf-8")
    main(["export", str(run)])
    assert len((run / "corpus.jsonl").read_text().splitlines()) == len(load_run(run).items.all)


def test_it_resumes_exactly(case, tmp_path):
    game = GAMES[case[0]]
    assert_same_run(*whole_and_resumed(game, game.config(**case[1] | {"n_epochs": 3}), tmp_path))


@pytest.mark.egg
def test_both_engines_give_the_same_run(case, tmp_path):
    for engine in ("egg", "builtin"):
        GAMES[case[0]].run(GAMES[case[0]].config(**case[1], engine=engine, out=tmp_path / engine))
    assert_same_run(load_run(tmp_path / "egg"), load_run(tmp_path / "builtin"))


@pytest.mark.parametrize("name", ["reference", "teaching", "reconstruction"])
@pytest.mark.parametrize("channel", ["gumbel", "reinforce"])
def test_its_presets_leave_no_setting_open(name, channel):
    config = GAMES[name].config(channel=channel).resolved()
    assert [name for name, one in flags_of(config).items() if getattr(config, name) is None and not one.nullable] == []


def test_a_game_has_no_setting_that_it_does_not_use():
    assert not {"vocab_size", "max_len", "n_agents", "roles"} & flags_of(GAMES["teaching"].config).keys()
    assert not {"context_size", "in_batch", "n_agents", "roles"} & flags_of(GAMES["reconstruction"].config).keys()


@pytest.mark.parametrize("name", ["reference", "teaching", "reconstruction", "dialogue"])
def test_transformers_start_with_small_positions(name):
    assert GAMES[name].config(arch="transformer").resolved().position_scale <= 0.1


@pytest.mark.parametrize("name", ["reference", "teaching", "reconstruction", "dialogue", "concept"])
def test_identity_attention_starts_with_positions_of_size_one(name):
    assert GAMES[name].config(arch="transformer", attention_init="identity").resolved().position_scale == 1


@pytest.mark.parametrize("settings", [{"recipe": "plus"}, {"channel": "reinforce"}])
def test_positions_follow_an_identity_attention_that_a_preset_chose(settings):
    assert GAMES["reference"].config(**settings).resolved().position_scale == 1


def test_runs_of_one_seed_that_measured_different_things_lose_no_figure(tmp_path):
    for folder, more in {"a": {"new_listeners": 1}, "b": {"diagnose": True}}.items():
        train(Config(**COMMON, **WORLD, **more, out=tmp_path / folder))
    (row,) = runs_in(tmp_path).itertuples()
    assert row.ease_of_teaching >= 0 and row.diagnosis_end_information >= 0
