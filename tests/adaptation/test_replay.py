import csv
import dataclasses
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from egg_icc import InputError
from egg_icc.adaptation import RepeatedConfig, play_repeated
from egg_icc.games.repeated.replay import BlindReplay
from egg_icc.games.repeated.trials import Trial, read_trials, recorded_trials, summarise, write_trials
from tests.adaptation.quick import QUICK

NAMES = {"b.jpg": "the zebra", "a.jpg": "=blue truck", "d.jpg": "42", "c.jpg": "café, at night"}
HEADER = "game,trial,target,message\n"


def recorded(game, n_trials=12):
    targets = [*NAMES] * 6
    return [Trial(game, n + 1, n // 4 + 1, "7", one, NAMES[one], True) for n, one in enumerate(targets[:n_trials])]


def replay(path, **settings):
    return RepeatedConfig(**{**QUICK, "replay": path, **settings})


@pytest.mark.parametrize(
    ("name", "n_games", "words"),
    [
        ("model_listens", 57, [7.355, 7.715, 7.096, 6.939, 6.491, 6.259]),
        ("humans_simple", 52, [4.591, 3.144, 2.793, 2.688, 2.803, 2.707]),
        ("model_speaks", 53, [9.113, 4.142, 2.467, 1.948, 1.807, 1.637]),
    ],
)
def test_the_analysis_reproduces_the_recorded_games(shared_data, name, n_games, words):
    summary = summarise(recorded_trials(shared_data / "human_games" / f"{name}.csv")[0])
    assert summary["n_games"] == n_games
    assert summary["words"] == pytest.approx(words, abs=0.00051)
    if name == "model_listens":
        assert [round(228 * share) for share in summary["accuracy"]] == [86, 146, 183, 185, 198, 211]


def test_a_game_that_ends_early_is_in_the_trials_and_not_in_the_result(tmp_path):
    brief = [dataclasses.replace(trial, message="it") for trial in recorded("2", n_trials=8)]
    write_trials(tmp_path / "two.csv", [*recorded("1"), *brief])
    result = play_repeated(replay(tmp_path / "two.csv", out=tmp_path / "out"))
    assert (result["n_games"], result["words"]) == (1, [2, 2, 2])
    assert len(read_trials(tmp_path / "out" / "trials.csv")) == 20


def test_one_game_needs_no_other_file_and_its_output_replays_too(tmp_path):
    write_trials(tmp_path / "one.csv", recorded("1"))
    result = play_repeated(replay(tmp_path / "one.csv", n_steps=6, out=tmp_path / "out"))
    assert result["accuracy"][-1] == 1 and result["forgetting"] is None
    assert result["baselines"]["recorded"] == [1, 1, 1] and result["baselines"]["bag_of_words"][1:] == [1, 1]
    again = play_repeated(replay(tmp_path / "out" / "trials.csv", n_steps=6, out=tmp_path / "again"))
    assert again["accuracy"] == result["accuracy"] == again["baselines"]["recorded"]


def test_a_choice_uses_neither_its_own_answer_nor_later_trials(tmp_path):
    def choices(trials):
        write_trials(tmp_path / "games.csv", [*trials, *recorded("2")])
        return [trial.choice for trial in BlindReplay(replay(tmp_path / "games.csv", n_steps=3)).play("1")]

    honest = [Trial(**{**vars(one), "message": f"word{one.trial}"}) for one in recorded("1")]
    for n_kept in (0, 2, 5):
        others = sorted(NAMES, reverse=True) * 3
        changed = [Trial(**{**vars(one), "target": others[one.trial - 1]}) for one in honest[n_kept:]]
        changed[1:] = [Trial(**{**vars(one), "message": f"{one.target} word1 word2 word3"}) for one in changed[1:]]
        assert choices(honest[:n_kept] + changed)[: n_kept + 1] == choices(honest)[: n_kept + 1]


def test_a_game_that_ends_before_every_item_came_up_is_named_and_skipped(tmp_path):
    write_trials(tmp_path / "games.csv", [*recorded("1"), *recorded("left", 3), *recorded("3", 4)])
    games = BlindReplay(replay(tmp_path / "games.csv"))
    assert games.games == ["1", "3"] and games.notes[1].endswith("came up: left")
    assert games.left_out == {"games_without_every_item": 1}


def test_changed_data_are_refused_on_resume(tmp_path):
    config = replay(tmp_path / "games.csv", out=tmp_path / "out", resume=True)
    write_trials(tmp_path / "games.csv", recorded("1", 4))
    play_repeated(config)
    moved = (tmp_path / "games.csv").rename(tmp_path / "moved.csv")
    assert play_repeated(replay(moved, out=tmp_path / "out", resume=True))["n_games"] == 1
    write_trials(tmp_path / "games.csv", recorded("1", 8))
    with pytest.raises(InputError, match="data has changed since it began with --replay .*games.csv"):
        play_repeated(config)
    (tmp_path / "out" / "result.json").unlink()
    with pytest.raises(InputError, match="data has changed"):
        play_repeated(config)


def test_letter_case_changes_no_choice(tmp_path):
    def choices(spell):
        rows = [f"{spell('g', one)},{one.trial},{spell(one.target, one)},word{one.trial}\n" for one in recorded("g")]
        (tmp_path / "games.csv").write_text(HEADER + "".join(rows))
        games = BlindReplay(replay(tmp_path / "games.csv"))
        return [trial.choice.lower() for game in games.games for trial in games.play(game)]

    clean = choices(lambda text, _: text)
    assert choices(lambda text, _: text.upper()) == clean
    assert choices(lambda text, one: text.upper() if one.trial == 5 else text) == clean


def test_a_spreadsheets_copy_reads_the_same(tmp_path):
    with (tmp_path / "games.csv").open("w", encoding="utf-16", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["My games"], [], ["Message ", "TARGET", "Trial", "Game", "Correct", "Context"]])
        writer.writerows([one.message, one.target, one.trial, one.game, "TRUE", 7] for one in recorded("1")[::-1])
    assert recorded_trials(tmp_path / "games.csv")[0] == recorded("1")


@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "M", "Z"]), max_size=20), st.sampled_from("=+-@' "))
def test_any_message_survives_the_file_and_is_no_formula(tmp_path_factory, text, start):
    path, message = tmp_path_factory.mktemp("any") / "trials.csv", unicodedata.normalize("NFC", start + text).strip()
    write_trials(path, [Trial("1", 1, 1, "c", "t", message, forgetting=-0.01)])
    assert read_trials(path) == recorded_trials(path)[0] == [Trial("1", 1, 1, "c", "t", message, forgetting=-0.01)]
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert not next(csv.DictReader(file))["message"].startswith(tuple("=+-@"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("game,trial,target\n1,1,a\n", "lacks message"),
        (HEADER + "1,1,a,x\n1,1,b,y\n", "line 3: game 1 has trial 1 already, on line 2"),
        (HEADER + "1,first,a,x\n", "line 2: column 'trial' holds 'first'"),
        (HEADER + "1,1,a,x\n1.0,1,b,y\n", "line 3: game 1 has trial 1 already"),
        (HEADER + "1,1,a,x\nNaN,2,b,y\n", "line 3: column 'game' holds 'NaN'"),
        (HEADER + "1,1,a,\n1,2,b,\n", "nothing to listen to"),
        (HEADER + "1,1,,x\n", "line 2: column 'target' is empty"),
        (HEADER + "1,1,a,x\n1,2,a,x\n", "two or more different targets"),
        (HEADER + "".join(f"1,{n},{n},x\n" for n in range(51)), "51 targets, but the limit is 50"),
        ("game,trial,target,message,correct\n1,1,a,x,\n1,2,b,x,maybe\n", "line 3: column 'correct' holds 'maybe'"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "games.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        BlindReplay(replay(tmp_path / "games.csv"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [(",", ";", "line 1: .*the header is not"), (",1,,", ",TRUE,,", "line 2: .*'TRUE'"), ("1,2,", "1,1,", "already")],
)
def test_our_own_file_is_read_strictly(tmp_path, old, new, cause):
    path = tmp_path / "trials.csv"
    write_trials(path, [Trial("1", number, 1, "c", "t", "a wug", True) for number in (1, 2)])
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_trials(path)
