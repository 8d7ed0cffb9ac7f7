"""The command itself, played in Chromium."""

import shutil
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest

from egg_icc import InputError
from egg_icc.adaptation import RepeatedConfig, play_repeated
from egg_icc.adaptation.repeated.trials import read_trials
from egg_icc.games.catalogue import GAMES
from egg_icc.live.server import serve
from egg_icc.reporting.report import write_report


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@contextmanager
def server(folder, *flags):
    command = [sys.executable, "-m", "egg_icc.games.repeated", "--partner=human", "--pretrain_epochs=1", "--port=0"]
    with subprocess.Popen([*command, f"--out={folder}", *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
    assert process.returncode == 0


def open_page(browser, **options):
    page, faults = browser.new_page(**options), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    return page, faults


def press(page, key):
    page.wait_for_selector("body" if key.isdigit() else ":focus")
    with page.expect_navigation():
        page.keyboard.press(key)


def test_the_model_learns_made_up_names_typed_by_keyboard_alone(browser, tmp_path):
    page, faults = open_page(browser)
    names, unused = {}, ["blicket", "<b>dax</b>", "вуг", "=toma"]
    with server(tmp_path / "game") as address:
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

    page.goto(write_report(tmp_path / "game", GAMES).as_uri())
    assert "<b>dax</b>" in page.inner_text(".dialogue")
    replayed = play_repeated(
        RepeatedConfig(replay=tmp_path / "game" / "trials.csv", kl_items=2, out=tmp_path / "again")
    )
    assert replayed["accuracy"][-1] == replayed["baselines"]["recorded"][-1] == 1


def test_a_listener_clicks_or_presses_numbers_on_a_narrow_screen(browser, tmp_path):
    page, faults = open_page(browser, viewport={"width": 320, "height": 568})
    fits = "document.documentElement.scrollWidth <= 320 && [...document.images].every(image => image.naturalWidth)"
    with server(tmp_path, "--role=speaker", "--contexts=simple", "--n_steps=1") as address:
        page.goto(address)
        press(page, "Enter")
        heard = []
        for number in range(24):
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
    assert [trial.message for trial in trials] == heard
    assert [trial.shown.split(" | ").index(trial.choice) for trial in trials] == [0, 1, 2, 3] * 6
    assert summary == f"You found {sum(trial.correct for trial in trials)} of 24 pictures"


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="choose another --port"):
        serve(RepeatedConfig(partner="human", port=taken.getsockname()[1], out=tmp_path))
