"""Participants: their ids, their consent, their codes, and the files that tell of them."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

import pytest

from egg_icc import InputError
from egg_icc.adaptation import RepeatedConfig
from egg_icc.games.repeated.live.server import serve
from egg_icc.games.repeated.trials import by_game, read_trials
from tests.live.serving import Visitor, serving
from tests.live.visiting import STUDY, finish, join, participants, report, return_to, say, stored, token


def test_nothing_is_recorded_without_consent_and_its_wording_is_kept(start_room, tmp_path):
    (tmp_path / "consent.txt").write_text("Café <b>study</b>\r\n{{ 7 * 7 }}", encoding="utf-16")
    (tmp_path / "how.txt").write_text("Be brief.")
    room, app = start_room(**STUDY, consent=tmp_path / "consent.txt", instructions=tmp_path / "how.txt")
    page, folder = app.test_client().get("/?PID=a").text, room.config.folder()
    assert "Café &lt;b&gt;study&lt;/b&gt;\n{{ 7 * 7 }}" in page and "Be brief." in page and "Teach the" not in page
    for form in ({}, {"consent": "an older wording"}):
        assert app.test_client().post("/start?PID=a", data=form).status_code == 422
    assert participants(folder) == []
    join(app, "?PID=a", consent=re.search(r'name="consent" value="(.*?)"', page)[1])
    (row,) = participants(folder)
    assert (row["consent"], row["trials"], row["finished"], row["end"]) == ("1", "0", "0", "")
    assert (folder / row["consent_text"]).read_text("utf-8").startswith("Café <b>")

    (tmp_path / "how.txt").write_text("Be thorough.")
    _, app = start_room(**STUDY, consent=tmp_path / "consent.txt", instructions=tmp_path / "how.txt")
    join(app, "?PID=b", consent=row["consent_text"])
    seen = [(folder / row["instructions_text"]).read_text() for row in participants(folder)]
    assert seen == ["Be brief.\n", "Be thorough.\n"]


@pytest.mark.parametrize("link", ["", "?pid=a", "?PID=", "?PID={{%25PROLIFIC_PID%25}}", "?PID=a&PID=b", "?PID=a%0Ab"])
def test_a_link_without_a_usable_id_starts_no_game(start_room, link):
    room, app = start_room(**STUDY)
    for reply in (app.test_client().get(f"/{link}"), app.test_client().post(f"/start{link}")):
        assert reply.status_code == 400 and "participant id (PID)" in reply.text
    assert not room.people.all


def test_a_participant_has_one_game_in_any_browser_and_a_browser_may_be_shared(start_room):
    room, app = start_room(**STUDY, completion_code="C0DE")
    with ThreadPoolExecutor(3) as pool:
        phone, laptop, _ = pool.map(lambda _: join(app, "?PID=a"), range(3))
    finish(phone, n_trials=2)
    assert "Welcome back" in app.test_client().get("/?PID=a").text and laptop.get("/").location == "/trial/3"
    assert "C0DE" not in laptop.get("/", follow_redirects=True).text
    finish(laptop)
    assert "C0DE" in laptop.post("/start", follow_redirects=True).text and "again" not in laptop.get("/").text
    assert "C0DE" not in laptop.get("/?PID=b").text
    assert laptop.post("/start?PID=b", follow_redirects=True).request.path == "/trial/1"
    rows = [(row["id"], row["game"], row["trials"], row["finished"]) for row in participants(room.people.private)]
    assert rows == [("a", "1", "24", "1"), ("b", "2", "0", "0")]


def test_the_way_back_carries_the_id(start_room):
    _, app = start_room(**STUDY, completion_url="https://platform.test/done?cc=X&who={id}")
    reply = finish(join(app, "?PID=a%26b")).get("/")
    assert reply.headers["Refresh"].endswith("url=https://platform.test/done?cc=X&who=a%26b")
    assert 'href="https://platform.test/done?cc=X&amp;who=a%26b"' in reply.text


def test_repeats_and_unfinished_games_are_counted_and_set_apart(start_room):
    room, app = start_room(**STUDY, play_again=True)
    keen, folder = finish(join(app, "?PID=a"), "three whole words"), room.config.folder()
    assert keen.post("/start").status_code == 303
    finish(keen, "one")
    finish(join(app, "?PID=b"), "one", n_trials=23)
    finish(join(app, "?PID=c"), "one", n_trials=1)
    assert [(row["game"], row["repeats"]) for row in participants(folder)] == [("1", "2"), ("3", ""), ("4", "")]
    assert json.loads((folder / "result.json").read_text())["words"] == [3] * 6
    page = report(folder)
    assert "1 game." in page and "1 repeated game" in page and "2 unfinished games" in page
    assert "by the person, in the last repetition; 3.00 in the first" in page and "what the person said" in page
    assert page.count("data:image/jpeg") == 4


def test_ids_stay_text_in_pages_and_spreadsheets(start_room):
    room, app = start_room(**STUDY)
    ids = ["=1+1", "007", "12e3", "1-2", "1234567890123456789", "42", "5f3a9c", '"><b>é']
    for given in ids:
        visitor = app.test_client()
        assert "<b>é" not in visitor.get("/", query_string={"PID": given}).text
        visitor.post("/start", query_string={"PID": given})
    assert [row["id"] for row in participants(room.people.private)] == [f"'{one}" for one in ids[:5]] + ids[5:]
    assert [person.id for person in room.people.all] == ids


def test_a_trial_has_its_time_and_how_long_the_answer_took(start_room):
    room, app = start_room()
    visitor, before = join(app), time.monotonic()
    visitor.get("/trial/1")
    time.sleep(0.05)
    visitor.get("/trial/1")  # a reload does not start the clock again
    say(visitor, 1, "a star")
    at_most = time.monotonic() - before
    visitor.get("/trial/2")
    room, app = start_room()
    say(return_to(app, visitor), 2, "a moon")
    first, second = stored(room)
    assert 0.05 <= first.seconds <= at_most + 0.001 and second.seconds is None
    (row,) = participants(room.config.folder())
    assert row["start"] <= first.time < second.time == row["end"]
    assert datetime.fromisoformat(second.time) <= datetime.now(timezone.utc)


def test_players_go_on_after_the_folder_is_renamed(start_room):
    room, app = start_room("pilot")
    visitor = finish(join(app), n_trials=2)
    room.close()
    room.config.folder().rename(room.config.folder().with_name("study"))
    again = start_room("study")[1].test_client()
    again.set_cookie(app.config["COOKIE"], token(visitor))
    assert again.get("/").location == "/trial/3"


def test_two_studies_with_the_same_game_numbers_add_up(start_room, tmp_path):
    for name, n_games in (("all/monday", 2), ("all/tuesday", 1)):
        app = start_room(name, ablate="adaptation")[1]
        for _ in range(n_games):
            finish(join(app))
    assert "3 games." in report(tmp_path / "all")


@pytest.mark.parametrize(
    ("model", "role"), [("captioner", "listener"), ("captioner", "speaker"), ("matcher", "listener")]
)
def test_people_play_on_photographs_with_one_copy_of_a_pretrained_model(start_room, request, photos, model, role):
    usual = {"n_steps": 6, "kl_items": 50, "pretrain_epochs": None}  # settings that would do nothing are refused
    room, app = start_room(model=request.getfixturevalue(f"small_{model}"), images=photos, role=role, **usual)
    visitors = [join(app), join(app)]
    for visitor in visitors:
        picture = re.search(r'<img src="(.*?)"', visitor.get("/trial/1").text)[1]
        assert visitor.get(picture).mimetype == "image/jpeg" and app.test_client().get(picture).status_code == 303
        for number in (1, 2):
            visitor.post(f"/trial/{number}", data={"place": 1} if role == "speaker" else {"message": "a cup"})
    assert len(stored(room)) == 4 and report(room.config.folder()).count("data:image/jpeg") == 4
    first, second = (room.seat(token(visitor))._game._adapter._model for visitor in visitors)
    assert getattr(first, "_body", first) is getattr(second, "_body", second)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"consent": "missing.txt"}, "cannot read missing.txt"),
        ({"consent": "empty.txt"}, "is empty"),
        ({"instructions": "word.rtf"}, "save it as plain text"),
        ({"completion_url": "javascript:go()"}, "must start with https://"),
        ({"completion_url": "https://a.test/{id}"}, "needs --id_parameter"),
        ({"id_parameter": "?PID="}, "a name alone"),
        ({"partner": "simulated", "completion_code": "X"}, "needs --partner human"),
    ],
)
def test_a_mistake_in_a_study_is_found_before_it_opens(tmp_path, monkeypatch, settings, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.txt").write_text("\n")
    (tmp_path / "word.rtf").write_text(r"{\rtf1 Hello}")
    with pytest.raises(InputError, match=cause):
        serve(RepeatedConfig(**{"partner": "human", "port": 0, "out": "study", **settings}))
    assert not (tmp_path / "study").exists()


def test_a_server_that_is_killed_under_load_loses_no_trial_and_doubles_none(tmp_path):
    flags, replies = ["--pretrain_epochs=1", "--n_steps=1", "--kl_items=2"], []

    def play(player):
        visitor = Visitor(address)
        visitor.visit("start", {})
        for number in range(1, 13):
            replies.append(visitor.visit(f"trial/{number}", {"message": f"{player} {number}"}))
        return visitor.n_retries

    with ThreadPoolExecutor(8) as pool:
        with serving(tmp_path, *flags) as (server, address):
            games = [pool.submit(play, player) for player in range(8)]
            while len(replies) < 30 and not any(game.done() for game in games):
                time.sleep(0.01)
            n_answered = len(replies)
            server.kill()
        assert len(read_trials(tmp_path / "trials.csv")) >= n_answered
        with serving(tmp_path, *flags, port=address.rpartition(":")[2].strip("/")):
            assert sum(game.result() for game in games) > 0
    said = [[trial.message for trial in game] for game in by_game(read_trials(tmp_path / "trials.csv")).values()]
    assert sorted(said) == [[f"{player} {number}" for number in range(1, 13)] for player in range(8)]
    assert sum(int(row["trials"]) for row in participants(tmp_path)) == 96
