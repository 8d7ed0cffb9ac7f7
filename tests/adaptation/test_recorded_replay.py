"""Replays of games as the field publishes them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from egg_icc import InputError
from egg_icc.__main__ import main
from egg_icc.adaptation import RepeatedConfig, play_repeated
from egg_icc.games.repeated.conditions import StoredGames
from egg_icc.games.repeated.regressions import bootstrap
from egg_icc.games.repeated.replay import BlindReplay
from egg_icc.games.repeated.trials import read_trials
from tests.adaptation.quick import QUICK

INPUTS = Path(__file__).parents[1] / "data" / "inputs"
FIXTURES = Path(__file__).parents[1] / "fixtures"


def play(source, out, **settings):
    settings = settings if "model" in settings else QUICK | settings
    result = play_repeated(RepeatedConfig(replay=INPUTS / source, out=out, **settings))
    return (
        result,
        read_trials(out / "trials.csv"),
        " ".join(json.loads((out / "config.json").read_text())["data_notes"]),
    )


@pytest.mark.parametrize("source", ["linked_tables", "excluded_and_chat.csv"])
def test_what_the_study_dropped_is_not_played(source, tmp_path):
    result, trials, notes = play(source, tmp_path)
    assert (result["n_games"], len(trials), result["words"][0]) == (1, 8, 5.75)
    assert sum(trial.recorded_correct for trial in trials) == 6
    assert result["left_out"] == {"excluded_games": 1, "excluded_trials": 8, "irrelevant_lines": 2}
    assert "1 game that the study excluded" in notes


def test_a_folder_brings_its_pictures_to_the_model_and_to_the_report(small_matcher, tmp_path):
    result, _, _ = play("linked_tables", tmp_path / "out", model=small_matcher)
    assert result["accuracy"][1] == 1
    for folder in (tmp_path / "out", INPUTS / "linked_tables"):
        main(["report", str(folder), "--out", str(tmp_path / "page.html")])
        assert (tmp_path / "page.html").read_text(encoding="utf-8").count("data:image/jpeg") == 4
    with pytest.raises(InputError, match="comes without pictures"):
        play("two_rooms.csv", tmp_path / "none", model=small_matcher)


def test_every_choice_is_among_its_trials_options(tmp_path):
    result, trials, _ = play("options_per_trial.csv", tmp_path / "out")
    assert len(trials) == 16 and all(trial.choice in trial.context.split(";") for trial in trials)
    assert result["baselines"]["bag_of_words"][1] == 1
    again = play(tmp_path / "out" / "trials.csv", tmp_path / "again")[1]
    assert [trial.choice for trial in again] == [trial.choice for trial in trials]


def test_a_game_ends_early_only_beside_its_own_condition(tmp_path):
    result, _, notes = play("two_lengths.csv", tmp_path / "out")
    assert (result["n_games"], result["left_out"]) == (3, {}) and "early" not in notes
    assert StoredGames.read(tmp_path / "out", None, None).apart() == {}
    result, _, notes = play("two_lengths.csv", tmp_path / "pooled", columns="ignore=condition_id")
    assert (result["n_games"], result["left_out"]) == (1, {"unfinished_games": 2}) and "2 games end early" in notes


def test_each_room_is_a_pair_and_never_teaches_the_other(tmp_path):
    result, trials, notes = play("two_rooms.csv", tmp_path)
    assert (result["n_games"], len(trials)) == (2, 16) and "1 game, 2 pairs, 16 trials" in notes
    assert [(trial.game, trial.target) for trial in trials[::8]] == [("1, room 1", "P"), ("1, room 2", "S")]
    assert len({*BlindReplay(RepeatedConfig(replay=INPUTS / "two_rooms.csv"))._folds.values()}) == 1


def test_an_interval_is_over_games_and_not_over_their_pairs():
    games = np.random.default_rng(0).random((8, 2))
    twice = bootstrap(games.repeat(2, axis=0), [*"aabbccddeeffgghh"])
    assert np.allclose(twice, bootstrap(games)) and not np.allclose(twice, bootstrap(games.repeat(2, axis=0)))


def test_a_long_message_is_heard_whole(tmp_path):
    result, trials, _ = play("one_long_message.csv", tmp_path)
    assert (result["n_games"], len(trials), result["left_out"]) == (3, 24, {}) and trials[16].words > 200


def test_a_message_is_cut_only_for_a_model_that_cannot_take_it(small_matcher, small_captioner, tmp_path, monkeypatch):
    monkeypatch.setattr("egg_icc.adaptation.models.vlm.MAX_TOKENS", 30)
    (tmp_path / "games.csv").write_text(f"game,trial,target,message\n1,1,P,{'cup ' * 2001}\n1,2,Q,{'hat ' * 70}")
    pictured = {"images": INPUTS / "linked_tables" / "images"}
    models = [({}, 1), (pictured | {"model": small_matcher}, 2), (pictured | {"model": small_captioner}, 2)]
    for number, (settings, n_cut) in enumerate(models):
        result, trials, notes = play(tmp_path / "games.csv", tmp_path / str(number), **settings)
        assert result["left_out"] == {"ends_of_long_messages": n_cut} and f"all of {n_cut} long message" in notes
        assert [trial.words for trial in trials] == [2001, 70]


@pytest.mark.parametrize("name", ["replay-format-1-of-a-chat", "replay-format-2"])
def test_a_stored_replay_finishes_and_keeps_the_games_that_it_played(name, tmp_path, monkeypatch, capsys):
    """The first has an excluded game, which its release played. In the second, a group listens in two rooms."""
    monkeypatch.chdir(shutil.copytree(FIXTURES / name, tmp_path / name))
    stored, result = read_trials(Path("out/trials.csv")), json.loads(Path("out/result.json").read_text())
    main(["report", "out"])
    Path("out/trials.csv").write_text("\n".join(Path("out/trials.csv").read_text().splitlines()[:9]))
    Path("out/result.json").unlink()
    again = play_repeated(RepeatedConfig(**QUICK, replay="games.csv", out="out", resume=True))
    has_new_rules = name == "replay-format-1-of-a-chat"
    expected = stored[:8] if has_new_rules else stored
    assert [(one.game, one.message, one.recorded_correct) for one in read_trials(Path("out/trials.csv"))] == [
        (one.game, one.message, one.recorded_correct) for one in expected
    ]
    assert again["n_games"] == len({one.game for one in expected})
    assert has_new_rules or again["baselines"]["recorded"] == result["baselines"]["recorded"]
    assert ("finishes under today's rules" in capsys.readouterr().err) == has_new_rules
