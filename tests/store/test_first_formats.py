"""What users stored with each format opens, and goes on, in this release. The fixtures are never written again."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch

from egg_icc import Config, InputError, load_run, train
from egg_icc.__main__ import main
from egg_icc.adaptation import Captioner, PartnerAdapter, RepeatedConfig, play_repeated
from egg_icc.experiments.plans import unfinished
from egg_icc.games import reference
from egg_icc.games.repeated.live.study import Study
from egg_icc.games.repeated.runs import opened
from egg_icc.games.repeated.stage import captioner_stage
from egg_icc.games.repeated.trials import read_trials, write_trials
from egg_icc.runs.folders import read_log
from egg_icc.store import migrations
from tests.adaptation.quick import QUICK
from tests.sweeping import pooled_seeds, read_grid


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "fixtures", tmp_path / "fixtures"))


def settings_of(folder):
    stored = json.loads(Path(folder, "config.json").read_text())
    return {name: stored[name] for name in stored.keys() - {"format", "game", "versions", "data_digest", "data_notes"}}


def test_a_run_still_says_what_it_said():
    run = load_run("run-format-1")
    rows = list(csv.DictReader(Path("run-format-1/messages.csv").read_text().splitlines()))
    assert [" ".join(map(str, symbols)) for symbols in run.messages()["bob"].tolist()] == [row["bob"] for row in rows]
    assert run.result["epochs"] == run.config.n_epochs and run.items.parts == [row["split"] for row in rows]
    assert train(Config(**settings_of("run-format-1") | {"resume": True})).result == run.result


def test_a_stopped_run_on_own_items_names_them_and_resumes():
    folder = Path("stopped-format-1")
    assert load_run(folder).name("items.csv")["bob"][:4].tolist() == [[8, 8, 6], [8, 6, 6], [8, 6, 6], [8, 8, 6]]
    begun, given = read_log(folder), {name: value for name, value in settings_of(folder).items() if value}
    reference.main(["--resume", *(f"--{name}" if given[name] is True else f"--{name}={given[name]}" for name in given)])
    assert read_log(folder)[:2] == begun and [row["epoch"] for row in read_log(folder)] == [1, 2, 3, 4]


def test_a_sweep_finds_its_runs_again(capsys):
    results = {path: path.read_bytes() for path in Path("sweep-format-1").glob("*/result.json")}
    main(["sweep", "grid.json", "--out", "sweep-format-1"])
    assert {path: path.read_bytes() for path in Path("sweep-format-1").glob("*/result.json")} == results
    assert pooled_seeds("sweep-format-1") == [[1, 2]] and unfinished(Path("sweep-format-1")) == []
    assert "training items 50" in capsys.readouterr().out
    assert [load_run(path.parent).config.random_seed for path in sorted(results)] == [1, 2]


def test_a_search_keeps_its_draws_and_its_winners():
    winners = read_grid("search-format-1/best.json")
    main(["search", "grid.json", "--out", "search-format-1", "--draws=2"])
    assert read_grid("search-format-1/best.json") == winners and winners[0]["scheduler"] == "cyclic"
    assert not list(Path("search-format-1").glob("*/*/config.json"))


def test_a_replay_goes_on():
    folder = Path("replay-format-1")
    trials = read_trials(folder / "trials.csv")
    write_trials(folder / "trials.csv", trials[:4])
    (folder / "result.json").unlink()
    assert play_repeated(RepeatedConfig(**settings_of(folder) | {"resume": True}))["n_games"] == 2
    assert [trial.message for trial in read_trials(folder / "trials.csv")] == ["the zebra", "a café"] * 4


def test_a_player_finds_an_open_game_again():
    with opened(RepeatedConfig(**QUICK, partner="human", out="live-format-1", resume=True), captioner_stage) as stage:
        study = Study(stage)
        game = study.game(study.people.find("first player", "").games[-1])
        game.play(3, "a wug")
        study.close()
    assert [trial.message for trial in game.trials] == ["a blicket", "the dax", "a wug"]
    assert len({trial.context for trial in game.trials}) == 1


@pytest.mark.parametrize("folder", ["live-format-2", "live-format-3"])
def test_a_study_knows_its_participants_and_goes_on(folder):
    table = Path(f"{folder}.private/participants.csv")
    before = (table if table.exists() else Path(folder, table.name)).read_text(encoding="utf-8-sig").splitlines()
    migrations.study(Path(folder))  # as the server does before it opens a study
    with opened(RepeatedConfig(**settings_of(folder) | {"resume": True}), captioner_stage) as stage:
        study = Study(stage)
        assert table.read_text(encoding="utf-8-sig").splitlines() == before
        assert [(one.id, one.games) for one in study.people.all] == [("007", ["1", "2"]), ("b", ["3"]), ("c", ["4"])]
        game = study.game(study.join("a new browser", "b").games[-1])
        game.play(3, "a wug")
        study.close()
    assert [trial.message for trial in game.trials] == ["a blicket", "红色的星星", "a wug"]
    assert len(read_trials(Path(folder, "trials.csv"))) == 27


def test_a_study_of_a_newer_format_is_refused_and_left_as_it_is():
    path = Path("live-format-2/players.json")
    path.write_text(newer := json.dumps(json.loads(path.read_text()) | {"format": 4}))
    config = RepeatedConfig(**settings_of("live-format-2") | {"resume": True})
    with pytest.raises(InputError, match="players.json has format 4"), opened(config, captioner_stage) as stage:
        Study(stage)
    assert path.read_text() == newer


def test_an_adapter_still_knows_its_partner():
    context = torch.eye(5)[:4]
    adapter = PartnerAdapter(Captioner.load("adapter/captioner.pt"), torch.eye(5))
    adapter.restore("adapter/adapter.pt")
    names = ["blick", "dax", "红", "🦓"]
    assert [adapter.speak(item) for item in context] == names
    adapter.update(names[0], context, 0)
    assert [int(adapter.listen(name, context).argmax()) for name in names] == [0, 1, 2, 3]


@pytest.mark.parametrize("folder", ["run", "stopped", "sweep", "replay", "live"])
def test_each_kind_of_folder_has_its_report(folder):
    main(["report", f"{folder}-format-1"])
    assert "data:image/svg+xml" in Path(f"{folder}-format-1/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("run-format-1/config.json", ["report", "run-format-1"]),
        ("run-format-1/result.json", ["table", "run-format-1"]),
        ("replay-format-1/config.json", ["report", "replay-format-1"]),
        ("sweep-format-1/sweep.json", ["table", "sweep-format-1"]),
        ("search-format-1/best.json", ["sweep", "search-format-1/best.json", "--out=new"]),
        ("search-format-1/*/draws.json", ["search", "grid.json", "--out=search-format-1"]),
    ],
)
def test_a_newer_format_is_refused_by_name(capsys, pattern, words):
    (path,) = Path().glob(pattern)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 3}))
    with pytest.raises(SystemExit):
        main(words)
    assert f"{path} has format 3" in capsys.readouterr().err


def test_a_repeated_game_is_not_taken_for_a_run_with_agents():
    with pytest.raises(InputError, match="the repeated game, which stores no agents"):
        load_run("replay-format-1")
