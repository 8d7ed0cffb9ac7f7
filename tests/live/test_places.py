"""The size of the sample, drop-outs, the limit on open games, and what a restart keeps of them."""

import json
import re

import pytest

from egg_icc.games.repeated.game import PairGame
from egg_icc.games.repeated.live import places
from tests.live.visiting import STUDY, finish, join, newcomer, report, return_to, say, stored


@pytest.fixture
def let_pass(monkeypatch):
    """Moves the clock of places past the limit for being idle."""

    def idle_time():
        later = places.time.time() + 60 * places.IDLE_MINUTES + 1
        monkeypatch.setattr(places, "time", type("Clock", (), {"time": lambda: later}))

    return idle_time


def arrival(app):
    return app.test_client().get("/?PID=newcomer").status_code


def test_the_limit_on_open_games_refuses_clearly_and_idle_games_give_way(start_study, let_pass):
    _, app = start_study(max_open_games=1)
    first = finish(join(app), n_trials=1)
    refusal = newcomer(app).post("/start")
    assert refusal.status_code == 503 and "Too many people" in refusal.text
    assert first.post("/start").status_code == 303
    let_pass()
    finish(join(app), n_trials=1)
    assert first.get(first.game).status_code == 503
    let_pass()
    assert first.get(first.game).location.endswith("/trial/2")


@pytest.mark.parametrize("limit", ["n_games", "max_open_games"])
def test_visitors_who_play_no_trial_cost_no_place(start_study, limit):
    study, app = start_study(**{limit: 2})
    lookers = [join(app) for _ in range(5)]
    assert [say(one, 1, "").status_code for one in lookers] == [422] * 5
    finish(join(app), n_trials=2)
    finish(lookers[0], n_trials=1)
    late = say(lookers[1], 1, "my words")
    assert late.status_code == 503 and 'value="my words"' in late.text
    assert [trial.game for trial in stored(study)] == ["1", "6", "6"]


@pytest.mark.parametrize("limit", ["n_games", "max_open_games"])
def test_players_keep_their_places_through_a_restart(start_study, limit):
    _, app = start_study(**STUDY, **{limit: 2})
    players = [finish(join(app, f"?PID={name}"), n_trials=2) for name in "ab"]
    _, app = start_study(**STUDY, **{limit: 2})
    assert arrival(app) == newcomer(app).post("/start?PID=newcomer").status_code == 503
    assert [say(return_to(app, player), 3, "a star").status_code for player in players] == [303, 303]


@pytest.mark.parametrize("folder", ["study", None])
def test_drop_outs_are_replaced_and_the_sample_can_be_raised(start_study, let_pass, tmp_path, monkeypatch, folder):
    monkeypatch.chdir(tmp_path)
    settings = STUDY | {"play_again": True}
    study, app = start_study(folder, **settings, n_games=2, completion_code="C0DE")
    keen, gone = finish(join(app, "?PID=a")), finish(join(app, "?PID=b"), n_trials=3)
    assert arrival(app) == 503
    let_pass()
    keen.game = keen.post("/start", data={"again": 1}).location
    finish(keen, n_trials=1)  # a repeat takes nobody's place in the sample
    finish(join(app, "?PID=c"))
    assert arrival(app) == 410

    _, app = start_study(folder, **settings, n_games=3)
    assert arrival(app) == 200 and json.loads((study.config.folder() / "config.json").read_text())["n_games"] == 3
    _, app = start_study(folder, **settings)
    assert "C0DE" in finish(join(app, "?PID=d")).get("/", follow_redirects=True).text and arrival(app) == 410
    assert say(return_to(app, gone), 4, "back again").status_code == 303


def test_drop_outs_are_replaced_up_to_a_cap_and_the_terminal_says_how_to_go_on(start_study, let_pass, capsys):
    _, app = start_study(n_games=1)
    for _ in range(places.STARTS_PER_GAME):
        assert "closed" not in capsys.readouterr().err
        finish(join(app), n_trials=2)
        let_pass()
    assert "This study is closed" in app.test_client().get("/").text
    (advice,) = re.findall(r"closed on drop-outs: 0 of 3 .* --n_games (\d+)", capsys.readouterr().err)
    assert arrival(start_study(n_games=int(advice))[1]) == 200


def test_a_full_study_says_so_in_the_terminal_and_offers_no_first_trial(start_study, capsys):
    _, app = start_study(**STUDY, n_games=1)
    late = join(app, "?PID=late")
    finish(join(app, "?PID=a"))
    (advice,) = re.findall(r"The study is full: 1 of 1 .* --n_games (\d+)", capsys.readouterr().err)
    for address in ("/?PID=late", late.game, f"{late.game}trial/1"):
        assert "This study is closed" in late.get(address, follow_redirects=True).text
    assert "This study is closed" in app.test_client().get("/?PID=late").text

    start_study(**STUDY)
    assert "The study is full" in capsys.readouterr().err
    _, app = start_study(**STUDY, n_games=int(advice))
    assert "The study" not in capsys.readouterr().err
    assert return_to(app, late).get(f"{late.game}trial/1").status_code == 200


@pytest.mark.parametrize("limit", ["n_games", "max_open_games"])
def test_the_waiting_page_says_how_long_it_can_take_and_that_it_may_be_in_vain(start_study, limit):
    _, app = start_study(**{limit: 1})
    finish(join(app), n_trials=1)
    page = app.test_client().get("/").text
    assert "20 minutes" in page and "close before you get a place" in page


def test_an_earned_code_shows_even_while_its_owner_waits_for_a_place(start_study):
    _, app = start_study(**STUDY, play_again=True, completion_code="C0DE", max_open_games=1)
    keen = finish(join(app, "?PID=a"))
    finish(join(app, "?PID=b"), n_trials=1)
    refusal = keen.post("/start", data={"again": 1})
    assert refusal.status_code == 503 and "C0DE" in refusal.text
    assert "C0DE" in keen.get("/?PID=a", follow_redirects=True).text
    assert "C0DE" not in app.test_client().get("/?PID=b").text


def test_an_answer_that_waited_for_a_place_has_no_response_time(start_study, let_pass):
    study, app = start_study(max_open_games=1)
    late = join(app)
    finish(join(app), n_trials=1)
    assert late.get(f"{late.game}trial/1").status_code == 200 and say(late, 1, "a star").status_code == 503
    let_pass()
    assert say(late, 1, "a star").status_code == 303 and stored(study)[0].seconds is None


def test_forgetting_that_a_crash_left_out_is_measured_on_restart(start_study, monkeypatch):
    def play(folder):
        study, app = start_study(folder, lr=0.02)
        finish(join(app), "a blicket")
        study.close()
        return study

    def forgetting(study):
        return json.loads((study.config.folder() / "result.json").read_text())["forgetting"]

    whole, learn = play("whole"), PairGame.learn
    with monkeypatch.context() as patch:  # the process ends between storing the last trial and learning from it
        patch.setattr(PairGame, "learn", lambda game, trial: learn(game, trial) if trial.trial < 24 else 1 / 0)
        cut_off = play("cut off")
    assert forgetting(cut_off) is None and "rests on 0 of 1 games" in report(cut_off.config.folder())
    restarted, _ = start_study("cut off", lr=0.02)
    assert stored(restarted) == stored(whole) and forgetting(restarted) == forgetting(whole) is not None
    assert "rests on" not in report(restarted.config.folder())
