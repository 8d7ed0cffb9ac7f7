import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from egg_icc import Config, InputError, train
from egg_icc.adaptation import RepeatedConfig, play_repeated
from egg_icc.errors import Interrupted
from egg_icc.games.repeated import main
from egg_icc.games.repeated.stage import Stage
from egg_icc.store.locks import locked
from tests.adaptation.quick import QUICK
from tests.killing import killed_at_each_moment


def play(folder, **settings):
    return play_repeated(RepeatedConfig(**{**QUICK, "n_games": 1, "out": folder, **settings}).without_unused_flags())


def rows(folder):
    with (folder / "trials.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_listener_learns_its_partner_and_the_kl_term_limits_forgetting(tmp_path):
    full, ablated = (
        play(tmp_path / ablate, n_games=2, n_steps=3, kl_items=20, lr=0.003, ablate=ablate) for ablate in ("none", "kl")
    )
    assert sum(full["accuracy"][3:]) / 3 > 0.85
    assert sum(full["baselines"]["frozen"][3:]) / 3 < 0.6
    assert ablated["forgetting"] > full["forgetting"] + 0.05
    assert [row["message"] for row in rows(tmp_path / "none")] == [row["message"] for row in rows(tmp_path / "kl")]


def test_a_speaker_shortens_only_with_sub_phrases(tmp_path):
    settings = {"role": "speaker", "contexts": "simple", "n_steps": 6}
    full, ablated = (play(tmp_path / ablate, **settings, ablate=ablate) for ablate in ("none", "augmentation"))
    assert full["words"][-1] <= 0.4 * full["words"][0] and full["accuracy"][-1] == 1
    assert ablated["words"][-1] >= 0.9 * ablated["words"][0]


@pytest.mark.parametrize("always_adapt", [False, True])
def test_a_speaker_learns_from_failures_only_if_told_to(tmp_path, monkeypatch, always_adapt):
    updates = []
    monkeypatch.setattr("egg_icc.adaptation.PartnerAdapter.update", lambda *given: updates.append(given))
    monkeypatch.setattr("egg_icc.games.repeated.stage.SimulatedListener.listen", lambda *_: 0)
    play(tmp_path, role="speaker", always_adapt=always_adapt)
    assert len(updates) == (24 if always_adapt else 6)


def test_the_command_takes_the_flags_of_nest_and_writes_the_folder(tmp_path, capsys):
    flags = ["--pretrain_epochs=1", "--n-games=1", "--ablate=adaptation"]
    flags += [f"--checkpoint_dir={tmp_path}", "--checkpoint_freq=1", "--preemptable"]
    for seed in (1, 2, 2):
        main([*flags, f"--random_seed={seed}"])
    _, folder = sorted(tmp_path.iterdir())
    result = json.loads((folder / "result.json").read_text())
    assert json.loads(capsys.readouterr().out.splitlines()[-1]) == result
    assert (result["format"], result["forgetting"], result["accuracy"]) == (2, 0, result["baselines"]["frozen"])
    assert json.loads((folder / "config.json").read_text())["random_seed"] == 2
    trials = rows(folder)
    assert list(trials[0])[:7] == ["game", "trial", "repetition", "context", "target", "message", "correct"]
    assert result["words"][0] == sum(len(row["message"].split()) for row in trials[:4]) / 4
    assert [row["repetition"] for row in trials] == [str(number // 4 + 1) for number in range(24)]


def test_a_stopped_run_resumes_to_the_same_trials_and_a_finished_one_is_kept(tmp_path, monkeypatch):
    whole, stopped = play(tmp_path / "whole", n_games=2), tmp_path / "stopped"
    original = Stage.play

    def terminated(stage, name):
        if name == "2":
            os.kill(os.getpid(), signal.SIGTERM)
        return original(stage, name)

    with monkeypatch.context() as patch, pytest.raises(Interrupted, match="--resume"):
        patch.setattr(Stage, "play", terminated)
        play(stopped, n_games=2)
    assert len(rows(stopped)) == 24 and not (stopped / "result.json").exists()
    with pytest.raises(InputError, match="--lr was 0.0005 and is now 0.1"):
        play(stopped, n_games=2, resume=True, lr=0.1)

    resumed = play(stopped, n_games=2, resume=True)
    assert (stopped / "trials.csv").read_bytes() == (tmp_path / "whole" / "trials.csv").read_bytes()
    assert {**resumed, "seconds": 0} == {**whole, "seconds": 0}
    assert play(stopped, n_games=2, resume=True) == resumed
    with pytest.raises(InputError, match="add --resume"):
        play(stopped, n_games=2)


def test_killed_at_any_moment_a_run_resumes_to_the_same_trials(tmp_path):
    """It replays a table, which spares each new process the seconds that the generated scenes take."""
    table = Path(__file__).parents[1] / "data" / "inputs" / "one_table_of_games.csv"

    def config(name):
        return RepeatedConfig(**QUICK, replay=table, n_games=2, resume=True, out=tmp_path / name)

    alone = play_repeated(config("alone")) | {"seconds": 0}
    killed = list(killed_at_each_moment(play_repeated, config))
    assert len(killed) == 2 * 5  # the settings, the pairs, two games and the result
    for one in killed:
        assert play_repeated(one) | {"seconds": 0} == alone and rows(one.folder()) == rows(tmp_path / "alone")


def test_a_folder_that_is_in_use_or_holds_other_work_is_refused(tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="another process"):
        play(tmp_path)
    (tmp_path / "trials.csv").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        play(tmp_path, resume=True)
    (tmp_path / "config.json").write_text('{"format": 1}')
    with pytest.raises(InputError, match="a run of the reference game"):
        play(tmp_path, resume=True)
    assert (tmp_path / "trials.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--n_games 0", "at least 1"),
        ("--ablate everything", "invalid choice"),
        ("--replay a.csv --role speaker", "the model listens"),
        ("--replay a.csv --partner human", "its own speaker"),
        ("--replay a.csv --captions b.csv", "give one of them"),
        ("--replay absent.csv", "cannot read absent.csv"),
        ("--agent a", "go together"),
        ("--agent a --stranger b", "not a run folder"),
        ("--images a", "needs --model"),
    ],
)
def test_a_mistake_ends_with_one_message(flags, cause, tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main([*flags.split(), "--out", str(tmp_path / "out")])
    assert stop.value.code == 2 and cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "egg_icc.games.repeated", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--ablate" in done.stdout and "torch" not in done.stderr


def test_an_agent_adapts_to_a_stranger_from_another_run(tmp_path):
    small = {"arch": "rnn", "n_train": 100, "n_attributes": 4, "n_values": 10, "hidden": 32, "lr": 0.003}
    for seed, max_len, n_epochs in [(1, 5, 15), (2, 5, 15), (3, 6, 1)]:
        train(Config(**small, max_len=max_len, n_epochs=n_epochs, random_seed=seed, out=tmp_path / str(seed)))
    settings = {"contexts": "simple", "n_steps": 6, "lr": 0.005, "kl_items": 10}
    play(tmp_path / "game", agent=tmp_path / "1", stranger=tmp_path / "2", **settings)
    with (tmp_path / "2" / "messages.csv").open(encoding="utf-8-sig") as file:
        strangers = {row["item"]: row["alice"] for row in csv.DictReader(file) if row["split"] == "test"}
    last = rows(tmp_path / "game")[-4:]
    said = [row["message"] for row in last]
    assert said == [strangers[row["target"]] for row in last]
    # So small a run may give two items one message, which no listener can tell apart.
    assert {row["correct"] for row in last if said.count(row["message"]) == 1} == {"1"}
    with pytest.raises(InputError, match="larger --max_len"):
        play(tmp_path / "longer", agent=tmp_path / "1", stranger=tmp_path / "3")
