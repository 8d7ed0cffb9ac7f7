"""Whole studies: with the pretrained captioner, in Firefox, and with 32 players through a crash."""

import copy
import io
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.datasets import load_sample_images

from egg_icc.adaptation.models.pretrained import CAPTIONER
from egg_icc.adaptation.words import is_content
from egg_icc.games.repeated.trials import by_game, stored_trials
from tests.live.browsing import SETTLE, begin, open_page, press
from tests.live.serving import Visitor, in_a_thread, port_of, serving
from tests.live.visiting import participants

KNOWN_WORDS = {
    "china.jpg": {"temple", "pagoda", "tower", "building", "palace", "lake"},
    "flower.jpg": {"flower", "dahlia", "petals"},
    "grace_hopper.jpg": {"woman", "person", "man", "uniform", "officer", "flag"},
    "blue.jpg": {"blue"},
}


def mean_colour(file):
    return np.asarray(Image.open(file)).mean(axis=(0, 1))


@pytest.mark.models(CAPTIONER)
def test_a_listener_finds_the_photographs_that_the_pretrained_captioner_describes(browser, tmp_path):
    """Three photographs come with scikit-learn and Matplotlib. The listener knows some words for each, and learns."""

    def name_of(address):
        colour = mean_colour(io.BytesIO(page.request.get(address).body()))
        return min(known, key=lambda name: np.abs(mean_colour(photos / name) - colour).sum())

    (photos := tmp_path / "photos").mkdir()
    for path in (*load_sample_images().filenames, get_sample_data("grace_hopper.jpg", asfileobj=False)):
        shutil.copy(path, photos)
    Image.new("RGB", (320, 240), "blue").save(photos / "blue.jpg")
    (page, faults), known = open_page(browser), copy.deepcopy(KNOWN_WORDS)
    settings = {"model": CAPTIONER, "images": photos, "pretrain_epochs": None, "n_steps": 6, "beam_width": 2}
    with in_a_thread(tmp_path / "study", role="speaker", **settings) as address:
        begin(page, address)
        for _ in range(12):
            words = set(page.inner_text("q").split())
            shown = [name_of(image) for image in page.evaluate("[...document.images].map(image => image.src)")]
            choice = max(shown, key=lambda name: len(words & known[name]))
            press(page, str(shown.index(choice) + 1))
            known[choice] |= set(filter(is_content, words))
            press(page, "Enter")
    trials = stored_trials(tmp_path / "study")
    assert [trial.correct for trial in trials] == [True] * 12 and not faults
    assert sum(trial.words for trial in trials[-4:]) < sum(trial.words for trial in trials[:4])


@pytest.fixture
def firefox(tmp_path):
    marionette = pytest.importorskip("marionette_driver.marionette")
    if (path := shutil.which("firefox") or shutil.which("firefox-esr")) is None:
        pytest.skip("needs Firefox on the PATH")
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')  # it takes a free port, and writes it down
    port = profile / "MarionetteActivePort"
    with subprocess.Popen([path, "--headless", "--marionette", "--no-remote", "--profile", profile]) as process:
        try:
            while process.poll() is None and not (port.exists() and port.read_text()):
                time.sleep(0.05)
            driver = marionette.Marionette("127.0.0.1", int(port.read_text()))
            driver.start_session()
            driver.timeout.implicit = 30
            yield driver
            driver.delete_session()
        finally:
            process.terminate()


def test_a_participant_goes_from_the_link_to_the_code_in_firefox(firefox, tmp_path):
    def find(selector):
        found = firefox.find_element("css selector", selector)
        while firefox.execute_script("return document.readyState") != "complete":
            time.sleep(0.01)
        firefox.execute_script(SETTLE)
        return found

    (tmp_path / "consent.txt").write_text("We keep what you type.")
    settings = {"id_parameter": "PID", "consent": tmp_path / "consent.txt", "completion_code": "C0DE"}
    messages, enter = [f"étoile numéro {number}" for number in range(24)], "\ue007"
    with in_a_thread(tmp_path / "study", **settings) as address:
        firefox.navigate(f"{address}?PID=fox")
        find("[type=checkbox]").click()
        find("button").click()
        find("#message")
        elsewhere = Visitor(address)
        elsewhere.start("?PID=fox")
        for number, message in enumerate(messages, 1):
            if 2 < number < 24:  # these would show nothing new
                elsewhere.answer(number, message=message)
                continue
            if number == 24:
                firefox.navigate(f"{address}?PID=fox")
            find("#message").send_keys(message + enter)
            assert find(".feedback q").text == message
            find(".feedback button").send_keys(enter)
        assert find("#code").text == "C0DE"
        assert firefox.execute_script("return [...document.images].filter(image => image.naturalWidth).length") == 4
    assert [trial.message for trial in stored_trials(tmp_path / "study")] == messages
    assert [(row["id"], row["finished"]) for row in participants(tmp_path / "study.private")] == [("fox", "1")]


def test_32_players_go_through_a_crash_with_no_trial_lost_doubled_or_in_anothers_game(tmp_path):
    folder, n_trials, replies = tmp_path / "study", 5, []
    flags = ["--pretrain_epochs=1", "--n_steps=1", "--kl_items=2", "--id_parameter=PID"]

    def play(player):
        for number in range(1, n_trials + 1):
            reply = visitors[player].answer(number, message=f"player {player} trial {number}")
            replies.append(re.search(r"<q.*?>(.*?)</q>", reply)[1] == f"player {player} trial {number}")
        return visitors[player].n_retries

    with ThreadPoolExecutor(32) as pool:
        with serving(folder, *flags) as (server, address):
            visitors = [Visitor(address) for _ in range(16)]
            visitors += [visitor.other_tab() for visitor in visitors]
            for player, visitor in enumerate(visitors):
                visitor.start(f"?PID=p{player}")
            games = [pool.submit(play, player) for player in range(32)]
            while len(replies) < 110 and not any(game.done() and game.exception() for game in games):
                time.sleep(0.01)
            n_answered = len(replies)
            server.kill()
        assert n_answered <= len(stored_trials(folder)) < 32 * n_trials
        with serving(folder, *flags, port=port_of(address)):
            assert sum(game.result() for game in games) > 0 and all(replies)
    games = by_game(stored_trials(folder))
    said = {row["id"]: [one.message for one in games[row["game"]]] for row in participants(tmp_path / "study.private")}
    assert said == {f"p{n}": [f"player {n} trial {number}" for number in range(1, n_trials + 1)] for n in range(32)}
    assert len(games) == 32 and all(trial.forgetting is not None for game in games.values() for trial in game[3::4])
