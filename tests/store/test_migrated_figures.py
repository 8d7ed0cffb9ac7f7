"""Stored figures keep their meaning, and are never pooled with figures of another."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from statsmodels.stats.proportion import proportion_confint

from egg_icc import Config, InputError, compare, load_results, load_run, sweep, train
from tests.store.stored import FIXTURES, command, content, work_in_a_copy
from tests.sweeping import pooled_seeds
from tests.tiny import TINY

LATEST = "release-447a078"


def edit(path, change):
    Path(path).write_text(json.dumps(change(content(path))))


@pytest.mark.parametrize(("won", "n"), [(0, 5), (3, 10), (10, 20), (17, 20), (100, 100)])
def test_the_longer_side_of_wilsons_interval_opens_as_both_its_bounds(won, n, tmp_path):
    low, high = proportion_confint(won, n, method="wilson")
    stored = {"mean": won / n, "ci95": max(high - won / n, won / n - low)}
    folder = shutil.copytree(FIXTURES / LATEST / "run", tmp_path / "run")
    edit(folder / "result.json", lambda result: result | {"train": {"trained": stored}})
    (row,) = load_results(folder).itertuples()
    assert (row.train_trained_low, row.train_trained_high) == pytest.approx((low, high), abs=1e-9)


def test_a_stored_run_on_a_folder_called_scenes_opens_as_the_run_that_it_was(tmp_path):
    folder = shutil.copytree(FIXTURES / LATEST / "run", tmp_path / "run")
    said = load_run(folder).messages()["alice"]
    edit(folder / "config.json", lambda config: config | {"dataset": "scenes"})
    run = load_run(folder)
    assert (run.config.dataset, run.config.on_pixels) == ("./scenes", False)
    assert torch.equal(run.messages()["alice"], said)


def test_an_interval_over_draws_of_distractors_opens_as_the_symmetric_one_that_it_was():
    result = load_run(FIXTURES / "release-69536ed" / "run").result
    mean, ci95, low, high = map(result["train"]["trained"].get, ("mean", "ci95", "low", "high"))
    assert (low, high) == (max(mean - ci95, 0), min(mean + ci95, 1)) and ci95 > 0
    assert result["intervals_over"] == "five draws of distractors"


def test_stored_near_and_tre_are_other_columns_than_todays(tmp_path):
    shutil.copytree(FIXTURES / LATEST / "run", tmp_path / "stored")
    train(Config(**TINY, metrics=True, random_seed=1, out=tmp_path / "today"))
    has = load_results(tmp_path).set_index("run").notna()
    pairs = {
        "test_near_trained": "test_near_centred_trained",
        "dictionary_test_read_near": "dictionary_test_read_near_centred",
    }
    pairs["language_speakers_alice_tre"] = "language_speakers_alice_tre_constant_step"
    for today, stored in pairs.items():
        assert has[today].to_dict() == {"stored": False, "today": True}
        assert has[stored].to_dict() == {"stored": True, "today": False}


def test_the_tre_in_a_stored_log_keeps_its_name_when_the_run_goes_on(tmp_path, monkeypatch):
    work_in_a_copy(LATEST, tmp_path, monkeypatch)
    checkpoint = torch.load("stopped-dialogue/checkpoint.pt", weights_only=True)
    rows = checkpoint["log"] = [row | {"val_tre": 3.0} for row in checkpoint["log"]]
    torch.save(checkpoint, "stopped-dialogue/checkpoint.pt")
    Path("stopped-dialogue/log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for _ in ("stopped", "finished"):
        log = load_run("stopped-dialogue").log
        assert log.val_tre_constant_step.dropna().tolist() == [3, 3] and "val_tre" not in log
        command(content("commands.json")["stopped"]["stopped-dialogue"])
    assert len(log) == 4


def test_a_run_on_a_dataframe_gives_its_agents_the_vectors_that_they_trained_on(monkeypatch):
    monkeypatch.chdir(FIXTURES / LATEST)
    run = load_run("frame")
    assert run.items.test[:3].tolist() == content("expected.json")["frame"]["test"]
    frame = pd.read_csv("items.csv").set_index("name", drop=False).loc[run.items.all.names].reset_index(drop=True)
    assert run.name(frame)["alice"].tolist() == run.messages()["alice"].tolist()
    table = run.message_table().query("speaker == 'alice'")
    assert table.year.to_numpy(float) == pytest.approx(frame.year.to_numpy(float), abs=0.01)


def test_runs_of_former_rules_finish_say_so_and_are_not_pooled_with_todays(tmp_path, monkeypatch, capsys):
    work_in_a_copy(LATEST, tmp_path, monkeypatch)
    command("egg_icc sweep scaled-grid.json --out stopped-sweep")
    said = capsys.readouterr().err
    assert "finishes under today's rules" in said and "New runs follow today's rules" in said
    assert pooled_seeds("stopped-sweep") == [[1], [1, 2], [2]]
    rules = load_results("stopped-sweep").sort_values(["constraint", "random_seed"]).former_rules.fillna("")
    near = "near distractors around the target"
    assert rules.tolist() == [near, near, f"begun with {near}", ""]
    with pytest.warns(UserWarning) as notes:
        compare("stopped-sweep", "constraint")
    assert any("different rules" in str(note.message) for note in notes)


def test_a_setting_without_effect_does_not_part_stored_runs_from_todays(tmp_path):
    """The stored LSTMs have a `position_scale` of 1."""
    shutil.copytree(FIXTURES / LATEST / "sweep", tmp_path / "stored")
    sweep(TINY | {"arch": "rnn", "random_seed": 3}, tmp_path / "today")
    assert pooled_seeds(tmp_path) == [[1, 2], [1, 2, 3]]


def test_a_stored_run_on_a_file_goes_on_with_all_its_items_though_it_was_given_n_train(tmp_path, monkeypatch):
    work_in_a_copy(LATEST, tmp_path, monkeypatch)
    edit("stopped-run/config.json", lambda config: config | {"n_train": 10})
    line = content("commands.json")["stopped"]["stopped-run"]
    with pytest.raises(SystemExit):
        command(f"{line} --n_train 20")
    command(f"{line} --n_train 10")
    run = load_run("stopped-run")
    assert run.config.n_train is None and len(run.items.train) == 44 and run.result["epochs"] == 4


def test_a_run_with_scaled_numbers_that_begins_today_in_a_sweep_of_the_first_release_resumes(tmp_path, monkeypatch):
    work_in_a_copy("scaled-0.1", tmp_path, monkeypatch)
    Path("sweep.json").write_text('{"format": 1, "runs": ["run"]}')
    grid = {"dataset": "items.csv", "hidden": 8, "max_len": 2, "n_epochs": 2, "random_seed": 7}
    (folder,) = map(Path, sweep(grid, ".").run_folder)
    whole = content(folder / "result.json")
    (folder / "result.json").unlink()
    sweep(grid, ".")
    assert content(folder / "result.json")["test"] == whole["test"]


def test_a_log_that_is_cut_off_does_not_block_the_report_but_a_damaged_one_is_named(tmp_path, monkeypatch, capsys):
    work_in_a_copy(f"{LATEST}/dialogue", tmp_path, monkeypatch)
    log = Path("log.jsonl")
    log.write_bytes(log.read_bytes()[:-40])
    command("egg_icc report .")
    assert "cut off in line 4" in capsys.readouterr().err and load_run(".").log.epoch.tolist() == [1, 2, 3]
    log.write_bytes(b"oops\n" + log.read_bytes())
    with pytest.raises(InputError, match="line 1: this is not a JSON object"):
        _ = load_run(".").log
