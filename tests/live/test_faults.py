"""What real participants do to a study, in Chromium: tabs, haste, queues, small screens and a server that is away."""

import threading

import pytest

from egg_icc.games.repeated.game import PairGame
from egg_icc.games.repeated.trials import by_game, stored_trials
from tests.live.browsing import FITS, PHONE, SETTLE, begin, describe, nginx, open_page, press
from tests.live.serving import Visitor, in_a_thread, port_of
from tests.live.visiting import STUDY, participants

# The page's own clock is held there, however slow the machine is.
HALF_A_SECOND_OLD = """main = document.querySelector('main'); main.style.animation = 'none'; main.offsetTop;
main.style.animation = ''; [hold] = main.getAnimations(); hold.pause(); hold.currentTime = 499"""
PICTURE_SIDES = "[...document.images].map(image => Math.min(image.clientWidth, image.clientHeight))"


def said(folder):
    return {name: [trial.message for trial in game] for name, game in by_game(stored_trials(folder)).items()}


def test_two_participants_in_two_tabs_each_answer_in_their_own_game(browser, tmp_path):
    tabs = browser.new_context()
    with in_a_thread(tmp_path / "study", **STUDY) as address:
        pages = {}
        for name in ("lab_A", "lab_B"):
            pages[name] = page = begin(tabs.new_page(), f"{address}?PID={name}")
            for number in (1, 2):
                describe(page, f"{name} {number}")
                press(page, "Enter")
        (twin := tabs.new_page()).goto(pages["lab_A"].url)
        for name, page in pages.items():
            describe(page, f"{name} 3")
            assert page.inner_text("q") == f"{name} 3"
        twin.fill("#message", "too late")
        twin.press("#message", "Enter")
        assert "was not stored" in twin.inner_text(".refusal") and twin.inner_text("q") == "lab_A 3"

        press(page, "Enter")
        tabs.clear_cookies()
        page.fill("#message", "from nobody")
        page.press("#message", "Enter")
        page.get_by_text("not open in this browser").wait_for()
    games = {row["game"]: row["id"] for row in participants(tmp_path / "study.private")}
    assert said(tmp_path / "study") == {game: [f"{name} {n}" for n in (1, 2, 3)] for game, name in games.items()}


@pytest.mark.parametrize("role", ["listener", "speaker"])
def test_a_second_press_or_tap_skips_no_feedback_and_answers_no_trial(browser, tmp_path, role):
    def tap(selector):
        box = page.locator(selector).first.bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def assert_ignored(*presses):
        page.evaluate(HALF_A_SECOND_OLD)
        for again in presses:
            again()
        page.wait_for_timeout(200)
        assert page.evaluate("hold.finish(), main.ariaBusy") != "true"  # it fails if they led to another page

    page, faults = open_page(browser, **PHONE)
    with in_a_thread(tmp_path, role=role) as address:
        begin(page, address)
        for number, key in enumerate(["Enter", "Space"], 1):
            assert page.evaluate(FITS) and f"Trial {number} " in page.inner_text("header")
            if role == "listener":
                page.fill("#message", "a star")
            else:
                assert_ignored(lambda: tap("button.card"))
            page.locator("button").last.focus()
            press(page, key)
            page.wait_for_selector("button:focus")
            assert_ignored(lambda key=key: page.keyboard.press(key), lambda: tap("button"))
            assert page.locator("#verdict").is_visible()
            page.focus("button")  # the tap took it away
            press(page, key)
    trials = stored_trials(tmp_path)
    assert len(trials) == 2 and not faults
    assert role == "listener" or [trial.shown.split(" | ").index(trial.choice) for trial in trials] == [3, 3]


def test_without_javascript_a_second_press_skips_no_feedback_either(browser, tmp_path, monkeypatch):
    page = browser.new_page(java_script_enabled=False)
    with in_a_thread(tmp_path) as address:
        begin(page, address)
        describe(page, "a star")
        page.wait_for_selector("button:focus")
        with monkeypatch.context() as slow_machine, page.expect_response("**/?without_script=1") as reply:
            slow_machine.setattr("egg_icc.games.repeated.live.pages.FEEDBACK_SECONDS", 60)
            page.keyboard.press("Enter")
        assert reply.value.status == 204 and page.locator("#verdict").is_visible()
        page.wait_for_timeout(800)
        press(page, "Enter")
        assert "Trial 2 " in page.inner_text("header")


def test_someone_who_finds_no_place_keeps_their_id_and_gets_in_when_one_is_free(browser, tmp_path):
    with in_a_thread(tmp_path / "study", **STUDY, max_open_games=1) as address:
        first, pages = (
            Visitor(address),
            {"waits": browser.new_page(), "presses": browser.new_page(java_script_enabled=False)},
        )
        first.start("?PID=first")
        first.answer(1, message="a star")
        for name, page in pages.items():
            page.goto(f"{address}?PID={name}")
            assert page.inner_text("h1") == "No free place"
        press(pages["presses"], "Enter")
        assert pages["presses"].inner_text("h1") == "No free place"
        for number in range(2, 25):
            first.answer(number, message="a star")
        press(pages["presses"], "Enter")
        for page in pages.values():
            page.get_by_role("button", name="Start").wait_for()
            press(page, "Enter")
            assert "Trial 1 " in page.inner_text("header")
    assert [row["id"] for row in participants(tmp_path / "study.private")] == ["first", "waits", "presses"]


def test_an_earned_code_is_seen_again_during_a_later_game(browser, tmp_path):
    with in_a_thread(tmp_path / "study", **STUDY, play_again=True, completion_code="C0DE") as address:
        elsewhere = Visitor(address)
        elsewhere.start("?PID=a")
        for number in range(1, 25):
            elsewhere.answer(number, message="a star")
        (page := browser.new_page()).goto(f"{address}?PID=a")
        assert page.inner_text("#code") == "C0DE"
        press(page, "Enter")
        page.get_by_role("button", name="Play again").focus()
        press(page, "Enter")
        describe(page, "a moon")
        page.goto(f"{address}?PID=a")
        assert page.inner_text("#code") == "C0DE"
        press(page, "Enter")
        assert "Trial 2 " in page.inner_text("header")


@pytest.mark.parametrize("role", ["listener", "speaker"])
def test_a_page_shows_that_it_waits_for_a_slow_model_and_takes_no_second_answer(browser, tmp_path, monkeypatch, role):
    page, ready, learn, sent = browser.new_page(), threading.Event(), PairGame.learn, []
    with in_a_thread(tmp_path, role=role) as address:
        monkeypatch.setattr(PairGame, "learn", lambda *given: ready.wait(30) and learn(*given))
        begin(page, address)
        if role == "listener":
            describe(page, "a star")
            press(page, "Enter")
            page.fill("#message", "a moon")
        else:
            press(page, "1")
            page.wait_for_selector(":focus")
        page.on("request", lambda request: sent.append(request.url))
        page.evaluate(SETTLE)
        page.keyboard.press("Enter")
        page.get_by_text("Waiting for the model").wait_for()
        page.keyboard.type("no, a boat\n")
        assert len(sent) == 1 and (role == "speaker" or page.input_value("#message") == "a moon")
        with page.expect_navigation():
            ready.set()
        assert "Trial 2 " in page.inner_text("header")
    assert role == "speaker" or said(tmp_path) == {"1": ["a star", "a moon"]}


def test_start_an_answer_and_next_each_wait_for_a_server_that_is_down(browser, tmp_path):
    def with_a_restart():
        page.evaluate(SETTLE)
        page.keyboard.press("Enter")
        page.get_by_text("The server does not answer").wait_for()
        with in_a_thread(tmp_path / "study", port=port_of(address)), page.expect_navigation():
            pass

    page = browser.new_page(ignore_https_errors=True)
    with in_a_thread(tmp_path / "study") as address:
        pass
    with nginx(tmp_path, address) as link:
        assert page.goto(link).status == 503 and "try again" in page.inner_text("body")
        with in_a_thread(tmp_path / "study", port=port_of(address)):
            page.get_by_role("button", name="Start").wait_for()
            page.wait_for_load_state()
        with_a_restart()
        page.fill("#message", "my careful words")
        with_a_restart()
        assert page.inner_text("q") == "my careful words"
        with_a_restart()
        assert "Trial 2 " in page.inner_text("header") and page.input_value("#message") == ""
    assert said(tmp_path / "study") == {"1": ["my careful words"]}


@pytest.mark.parametrize("role", ["listener", "speaker"])
def test_pictures_can_be_told_apart_on_a_phone_with_its_keyboard_open_or_on_its_side(browser, tmp_path, role):
    sizes = {(360, 640): 150, (360, 330): 110, (320, 300): 100, (640, 360): 135, (844, 390): 175, (640, 180): 110}
    page = browser.new_page(**PHONE)
    with in_a_thread(tmp_path, role=role) as address:
        begin(page, address)
        for _ in ("the question", "its feedback"):
            for (width, height), least in sizes.items():
                page.set_viewport_size({"width": width, "height": height})
                if role == "listener" and page.locator("#message").count() or height >= 360:  # a keyboard is for typing
                    assert page.evaluate(FITS) and min(page.evaluate(PICTURE_SIDES)) >= least, (width, height)
            if page.locator("#message").count():
                page.fill("#message", "a red star above a boat")
            press(page, "Enter" if page.locator(".say").count() else "1")
