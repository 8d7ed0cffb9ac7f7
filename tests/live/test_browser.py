"""The command itself, played in Chromium."""

import csv
import socket
import urllib.error
import urllib.request

import pytest

from egg_icc import InputError
from egg_icc.adaptation import RepeatedConfig, play_repeated
from egg_icc.games.catalogue import GAMES
from egg_icc.games.repeated.live.server import serve
from egg_icc.games.repeated.trials import read_trials
from egg_icc.reporting.report import write_report
from tests.live.browsing import FITS, PHONE, begin, nginx, open_page, press
from tests.live.serving import in_a_thread, serving


def skip_to_the_last_trial(page, **answer):
    """The trials between are answered with the page's cookie, but not drawn."""
    game, _, number = page.url.rpartition("/trial/")
    for skipped in range(int(number), 24):
        assert page.request.post(f"{game}/trial/{skipped}", form=answer, max_redirects=0).status == 303
    page.goto(f"{game}/trial/24")


def test_the_model_learns_made_up_names_typed_by_keyboard_alone(browser, tmp_path):
    page, faults = open_page(browser)
    names, unused = {}, ["blicket", "<b>dax</b>", "вуг", "=toma"]
    with serving(tmp_path / "game", "--pretrain_epochs=1", "--kl_items=2") as (process, address):
        assert address.startswith("http://127.0.0.1:")
        page.goto(address)
        press(page, "Enter")
        verdicts = []
        for number in range(1, 25):
            if number == 10:
                page.reload()
            assert f"Trial {number} of 24" in page.inner_text("header")
            picture = page.request.get(page.eval_on_selector(".target img", "image => image.src")).body()
            name = names[picture] = names.get(picture) or unused.pop()
            page.wait_for_selector("input:focus")
            page.keyboard.type(name)
            press(page, "Enter")
            assert page.inner_text("q") == name
            verdicts.append(page.inner_text("#verdict"))
            press(page, "Enter")
        assert verdicts[-4:] == ["The model found it."] * 4
        assert f"found {verdicts.count('The model found it.')} of 24" in page.inner_text("h1")
        assert page.locator(".chart polyline").count() == 3 and not faults

        with pytest.raises(urllib.error.HTTPError, match="400"):
            urllib.request.urlopen(urllib.request.Request(address, headers={"Host": "elsewhere.test"}))
    assert process.returncode == 0

    page.goto(write_report(tmp_path / "game", GAMES).as_uri())
    assert "<b>dax</b>" in page.inner_text(".dialogue")
    replayed = play_repeated(
        RepeatedConfig(replay=tmp_path / "game" / "trials.csv", kl_items=2, out=tmp_path / "again")
    )
    assert replayed["accuracy"][-1] == replayed["baselines"]["recorded"][-1] == 1


def test_a_listener_clicks_or_presses_numbers_on_a_narrow_screen(browser, tmp_path):
    page, faults = open_page(browser, viewport={"width": 320, "height": 568})
    fits = "document.documentElement.scrollWidth <= 320 && [...document.images].every(image => image.naturalWidth)"
    with in_a_thread(tmp_path, role="speaker", contexts="simple") as address:
        page.goto(address)
        press(page, "Enter")
        heard = []
        for number in range(5):
            if number == 4:
                skip_to_the_last_trial(page, place=1)
            assert page.evaluate(fits)
            heard.append(page.inner_text("q"))
            if number % 2:
                press(page, str(number % 4 + 1))
            else:
                with page.expect_navigation():
                    page.get_by_alt_text(f"Picture {number % 4 + 1}").click()
            assert page.locator(".target").count() == 1
            press(page, "Enter")
        assert page.evaluate(fits) and not faults
        summary = page.inner_text("h1")
    trials = read_trials(tmp_path / "trials.csv")
    assert [trial.message for trial in trials[:4] + trials[-1:]] == heard
    assert [trial.shown.split(" | ").index(trial.choice) for trial in trials] == [0, 1, 2, 3] + [0] * 20
    assert summary == f"You found {sum(trial.correct for trial in trials)} of 24 pictures"


def test_a_participant_goes_from_the_link_to_the_code_behind_nginx(browser, tmp_path):
    (tmp_path / "consent.txt").write_text("We keep what you type.")
    settings = {"id_parameter": "PROLIFIC_PID", "consent": tmp_path / "consent.txt", "completion_code": "C1A2B3"}
    page, faults = open_page(browser, ignore_https_errors=True, **PHONE)
    said = ["黑色的狗。"] * 4 + ["a dog"] * 19 + ["a very long description " * 8]
    with in_a_thread(tmp_path / "study", **settings) as address, nginx(tmp_path, address) as link:
        page.goto(f"{link}?PROLIFIC_PID=5f3a9c&STUDY_ID=1")
        assert "We keep what you type." in page.inner_text("main")
        page.get_by_role("checkbox").tap()
        with page.expect_navigation():
            page.get_by_role("button").tap()
        verdicts = []
        for message in said[:4] + said[-1:]:
            if message == said[-1]:
                skip_to_the_last_trial(page, message="a dog")
            assert page.evaluate(FITS) and page.url.startswith(link)
            page.fill("#message", message)
            press(page, "Enter")
            assert page.evaluate(FITS) and page.locator("img").first.bounding_box()["height"] > 100
            verdicts.append(page.locator(".verdict.right").count())
            press(page, "Enter")
        assert page.inner_text("#code") == "C1A2B3" and not faults
        scopes = {(cookie["secure"], cookie["httpOnly"], cookie["path"]) for cookie in page.context.cookies()}
        assert scopes == {(True, True, "/study")}

    (row,) = csv.DictReader((tmp_path / "study.private" / "participants.csv").read_text().splitlines())
    trials = read_trials(tmp_path / "study" / "trials.csv")
    assert [row[name] for name in ("id", "consent", "trials", "finished")] == ["5f3a9c", "1", "24", "1"]
    assert [trial.message for trial in trials] == [message.strip() for message in said]
    shown = trials[:4] + trials[-1:]
    assert [trial.correct for trial in shown] == verdicts and all(trial.seconds > 0 for trial in shown)
    score = sum(trial.correct for trial in trials)
    page.goto(write_report(tmp_path / "study", GAMES).as_uri())
    assert page.locator(".dialogue img").count() == 4 and page.locator(".missed").count() == 24 - score
    assert "1 game." in page.inner_text("header") and "3.00 in the first" in page.inner_text(".tiles")


def test_what_is_typed_outlasts_a_reload_and_a_refusal(browser, tmp_path):
    page, _ = open_page(browser)
    with in_a_thread(tmp_path) as address:
        begin(page, address).fill("#message", "x" * 201)
        page.press("#message", "Enter")
        assert "limit is 200" in page.inner_text(".refusal") and page.input_value("#message:focus") == "x" * 201
        page.fill("#message", "my careful words")
        page.reload()
        press(page, "Enter")
        press(page, "Enter")
        assert page.input_value("#message") == ""
    assert [trial.message for trial in read_trials(tmp_path / "trials.csv")] == ["my careful words"]


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="choose another --port"):
        serve(RepeatedConfig(partner="human", port=taken.getsockname()[1], out=tmp_path))
