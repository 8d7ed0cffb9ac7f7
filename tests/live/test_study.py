"""Participants: their ids, their consent, their codes, and the files that tell of them."""

import json
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

import pytest

from egg_icc import InputError
from egg_icc.adaptation import RepeatedConfig
from egg_icc.games.repeated.live.server import serve
from tests.live.visiting import (
    STUDY,
    finish,
    game_of,
    join,
    newcomer,
    next_page,
    participants,
    report,
    return_to,
    say,
    stored,
    token,
)


def test_nothing_is_recorded_without_consent_and_its_wording_is_kept(start_study, tmp_path):
    (tmp_path / "consent.txt").write_text("Café <b>study</b>\r\n{{ 7 * 7 }}", encoding="utf-16")
    (tmp_path / "how.txt").write_text("Be brief.")
    study, app = start_study(**STUDY, consent=tmp_path / "consent.txt", instructions=tmp_path / "how.txt")
    page, folder = app.test_client().get("/?PID=a").text, study.config.folder()
    assert "Café &lt;b&gt;study&lt;/b&gt;\n{{ 7 * 7 }}" in page and "Be brief." in page and "Teach the" not in page
    for form in ({}, {"consent": "an older wording"}):
        assert newcomer(app).post("/start?PID=a", data=form).status_code == 422
    assert participants(folder) == []
    join(app, "?PID=a", consent=re.search(r'name="consent" value="(.*?)"', page)[1])
    (row,) = participants(folder)
    assert (row["consent"], row["trials"], row["finished"], row["end"]) == ("1", "0", "0", "")
    assert (folder / row["consent_text"]).read_text("utf-8").startswith("Café <b>")

    (tmp_path / "how.txt").write_text("Be thorough.")
    _, app = start_study(**STUDY, consent=tmp_path / "consent.txt", instructions=tmp_path / "how.txt")
    join(app, "?PID=b", consent=row["consent_text"])
    seen = [(folder / row["instructions_text"]).read_text() for row in participants(folder)]
    assert seen == ["Be brief.\n", "Be thorough.\n"]


@pytest.mark.parametrize("link", ["", "?pid=a", "?PID=", "?PID={{%25PROLIFIC_PID%25}}", "?PID=a&PID=b", "?PID=a%0Ab"])
def test_a_link_without_a_usable_id_starts_no_game(start_study, link):
    study, app = start_study(**STUDY)
    for reply in (app.test_client().get(f"/{link}"), newcomer(app).post(f"/start{link}")):
        assert reply.status_code == 400 and "participant id (PID)" in reply.text
    assert not study.people.all


@pytest.mark.parametrize("link", ["?PID=", "?PID=%20", "?PID"])
def test_an_empty_id_does_not_open_the_game_of_the_browsers_last_participant(start_study, link):
    _, app = start_study(**STUDY)
    browser = join(app, "?PID=a")
    for reply in (browser.get(f"/{link}"), browser.get(f"/start{link}"), browser.post(f"/start{link}")):
        assert reply.status_code == 400 and "participant id (PID)" in reply.text


def test_blocked_cookies_are_named_and_add_no_participant(start_study):
    study, app = start_study(**STUDY)
    join(app, "?PID=known")
    blocking = app.test_client(use_cookies=False)
    for link in ("?PID=new", "?PID=known"):
        blocking.get(f"/{link}")
        assert "Your browser blocks cookies" in blocking.post(f"/start{link}").text
    assert [row["id"] for row in participants(study.people.private)] == ["known"]


def test_a_refusal_has_a_heading_for_participants(start_study):
    _, app = start_study(**STUDY)
    visitor = join(app, "?PID=a")
    stranger = app.test_client()
    replies = [stranger.get("/"), stranger.get(visitor.game), visitor.get("/nowhere"), visitor.post("/")]
    replies += [say(visitor, 5, "too early"), say(visitor, 1, "x" * 100_000)]
    assert [reply.status_code for reply in replies] == [400, 403, 404, 405, 409, 413]
    for reply in replies:
        heading = re.search("<h1>(.+)</h1>", reply.text)[1]
        assert heading.upper() not in reply.status


@pytest.mark.parametrize("moved", [False, True])
def test_a_report_finds_the_pictures_from_any_directory(
    start_study, tmp_path, monkeypatch, photos, small_matcher, moved
):
    shutil.copytree(photos, tmp_path / "project" / "photos")
    monkeypatch.chdir(tmp_path / "project")
    usual = {"n_steps": 6, "kl_items": 50, "pretrain_epochs": None}
    study, app = start_study(model=small_matcher, images="photos", **usual)
    finish(join(app), n_trials=4)
    start_study.stop("game")
    monkeypatch.chdir(photos)
    folder = study.config.folder()
    if moved:
        folder = folder.rename(tmp_path / "project" / "study")
    assert report(folder).count("data:image/jpeg") == 4


def test_a_participant_has_one_game_in_any_browser_and_a_browser_may_be_shared(start_study):
    study, app = start_study(**STUDY, completion_code="C0DE")
    with ThreadPoolExecutor(3) as pool:
        phone, laptop, _ = pool.map(lambda _: join(app, "?PID=a"), range(3))
    finish(phone, n_trials=2)
    assert "Welcome back" in app.test_client().get("/?PID=a").text and next_page(laptop).endswith("/trial/3")
    assert "C0DE" not in laptop.get("/", follow_redirects=True).text
    finish(laptop)
    assert "C0DE" in laptop.post("/start", follow_redirects=True).text and "again" not in laptop.get(laptop.game).text
    assert "C0DE" not in laptop.get("/?PID=b").text
    assert laptop.post("/start?PID=b", follow_redirects=True).request.path.endswith("/trial/1")
    rows = [(row["id"], row["game"], row["trials"], row["finished"]) for row in participants(study.people.private)]
    assert rows == [("a", "1", "24", "1"), ("b", "2", "0", "0")]


@pytest.mark.parametrize("spelling", ["5F3A9C01", "%205f3a9c01%20", "５f3a9c01"])
def test_an_id_is_the_same_person_in_any_letter_case(start_study, spelling):
    study, app = start_study(**STUDY, completion_url="https://platform.test/{id}")
    first = finish(join(app, "?PID=5f3a9c01"))
    again = join(app, f"?PID={spelling}")
    assert again.game == first.game and "platform.test/5f3a9c01" in again.get(again.game).text
    assert [row["id"] for row in participants(study.people.private)] == ["5f3a9c01"]


def test_a_report_has_plain_words_for_no_trial_for_drop_outs_and_for_one_game(start_study):
    study, app = start_study(**STUDY)
    folder = study.config.folder()
    assert "Nobody has played a trial yet" in report(folder)
    visitors = [join(app, f"?PID={name}") for name in "abc"]
    assert "3 people pressed Start and played no trial" in report(folder)
    finish(visitors[0], n_trials=1)
    finish(visitors[1], n_trials=6)
    page = report(folder)
    assert "No game has finished" in page and "game 1 (1 trial), game 2 (6 trials)" in page and "[–" not in page
    finish(visitors[2])
    study.close()
    page = report(folder)
    assert "1 game. An interval needs two games or more" in page and "[–" not in page and "pressed Start" not in page


def test_the_way_back_carries_the_id(start_study):
    _, app = start_study(**STUDY, completion_url="https://platform.test/done?cc=X&who={id}")
    reply = finish(join(app, "?PID=a%26b")).get("/", follow_redirects=True)
    assert reply.headers["Refresh"].endswith("url=https://platform.test/done?cc=X&who=a%26b")
    assert 'href="https://platform.test/done?cc=X&amp;who=a%26b"' in reply.text


def test_repeats_and_unfinished_games_are_counted_and_set_apart(start_study):
    study, app = start_study(**STUDY, play_again=True)
    keen, folder = finish(join(app, "?PID=a"), "three whole words"), study.config.folder()
    keen.game = keen.post("/start", data={"again": 1}).location
    finish(keen, "one")
    finish(join(app, "?PID=b"), "one", n_trials=23)
    finish(join(app, "?PID=c"), "one", n_trials=1)
    assert [(row["game"], row["repeats"]) for row in participants(folder)] == [("1", "2"), ("3", ""), ("4", "")]
    assert json.loads((folder / "result.json").read_text())["words"] == [3] * 6
    page = report(folder)
    assert "1 game." in page and "1 repeated game" in page and "2 unfinished games" in page
    assert "game 3 (23 trials), game 4 (1 trial)" in page
    assert "by the person, in the last repetition; 3.00 in the first" in page and "what the person said" in page
    assert page.count("data:image/jpeg") == 4


def test_ids_stay_text_in_pages_and_spreadsheets(start_study):
    study, app = start_study(**STUDY)
    ids = ["=1+1", "007", "12e3", "1-2", "1234567890123456789", "42", "5f3a9c", '"><b>é']
    for given in ids:
        visitor = app.test_client()
        assert "<b>é" not in visitor.get("/", query_string={"PID": given}).text
        visitor.post("/start", query_string={"PID": given})
    assert [row["id"] for row in participants(study.people.private)] == [f"'{one}" for one in ids[:5]] + ids[5:]
    assert [person.id for person in study.people.all] == ids


def test_a_trial_has_its_time_and_how_long_the_answer_took(start_study):
    study, app = start_study()
    visitor, before = join(app), time.monotonic()
    visitor.get(f"{visitor.game}trial/1")
    time.sleep(0.05)
    visitor.get(f"{visitor.game}trial/1")  # a reload does not start the clock again
    say(visitor, 1, "a star")
    at_most = time.monotonic() - before
    visitor.get(f"{visitor.game}trial/2")
    study, app = start_study()
    say(return_to(app, visitor), 2, "a moon")
    first, second = stored(study)
    assert 0.05 <= first.seconds <= at_most + 0.001 and second.seconds is None
    (row,) = participants(study.config.folder())
    assert row["start"] <= first.time < second.time == row["end"]
    assert datetime.fromisoformat(second.time) <= datetime.now(timezone.utc)


def test_players_go_on_after_the_folder_is_renamed(start_study):
    study, app = start_study("pilot")
    visitor = finish(join(app), n_trials=2)
    start_study.stop("pilot")
    study.config.folder().rename(study.config.folder().with_name("study"))
    again = start_study("study")[1].test_client()
    again.set_cookie(app.config["COOKIE"], token(visitor))
    assert next_page(again).endswith("/trial/3")


def test_two_studies_with_the_same_game_numbers_add_up(start_study, tmp_path):
    for name, n_games in (("all/monday", 2), ("all/tuesday", 1)):
        app = start_study(name, ablate="adaptation")[1]
        for _ in range(n_games):
            finish(join(app))
    assert "3 games." in report(tmp_path / "all")


@pytest.mark.parametrize(
    ("model", "role"), [("captioner", "listener"), ("captioner", "speaker"), ("matcher", "listener")]
)
def test_people_play_on_photographs_with_one_copy_of_a_pretrained_model(start_study, request, photos, model, role):
    usual = {"n_steps": 6, "kl_items": 50, "pretrain_epochs": None}  # settings that would do nothing are refused
    study, app = start_study(model=request.getfixturevalue(f"small_{model}"), images=photos, role=role, **usual)
    visitors = [join(app), join(app)]
    for visitor in visitors:
        picture = re.search(r'<img src="(.*?)"', visitor.get(f"{visitor.game}trial/1").text)[1]
        assert visitor.get(picture).mimetype == "image/jpeg" and app.test_client().get(picture).status_code == 403
        for number in (1, 2):
            visitor.post(
                f"{visitor.game}trial/{number}", data={"place": 1} if role == "speaker" else {"message": "a cup"}
            )
    assert len(stored(study)) == 4 and report(study.config.folder()).count("data:image/jpeg") == 4
    first, second = (game_of(study, visitor)._game._adapter._model for visitor in visitors)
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
