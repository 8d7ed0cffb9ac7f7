import shutil
from collections import defaultdict
from contextlib import ExitStack

import pytest

from egg_icc.adaptation import RepeatedConfig
from egg_icc.games.repeated.live.app import make_app
from egg_icc.games.repeated.live.server import open_study
from tests.adaptation.quick import QUICK


@pytest.fixture
def start_study(tmp_path):
    """Opens a study and its app. Opening the same folder again is a restart."""
    stops = defaultdict(ExitStack)

    def start(folder="game", **settings):
        stops[folder].close()
        config = RepeatedConfig(**{**QUICK, "partner": "human", "out": folder and tmp_path / folder, **settings})
        study = stops[folder].enter_context(open_study(config))
        return study, make_app(study)

    start.stop = lambda folder: stops[folder].close()
    yield start
    for stop in reversed(stops.values()):
        stop.close()


@pytest.fixture
def browser(chromium):
    """Pages that were left open would go on asking a server that has stopped."""
    yield chromium
    for context in chromium.contexts:
        context.close()


@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture(autouse=True)
def _few_probes(monkeypatch):
    monkeypatch.setattr("egg_icc.games.repeated.stage.N_PROBES", 5)
