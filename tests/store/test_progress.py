"""Long work shows its progress, on a terminal only."""

import io
from contextlib import redirect_stderr

import numpy as np
import pytest

from egg_icc import Config, train
from egg_icc.metrics import language_summary
from egg_icc.store import progress
from tests.tiny import TINY


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(work, stream):
    with redirect_stderr(stream):
        work()
    return stream.getvalue()


def measure():
    items = np.random.default_rng(0).integers(4, size=(200, 3))
    language_summary(items, [items[:, ::-1] + 1])


@pytest.mark.parametrize(
    ("delay", "stream", "has_a_bar"), [(0, Terminal, True), (0, io.StringIO, False), (1e6, Terminal, False)]
)
def test_a_measure_shows_a_bar_once_it_takes_long_on_a_terminal(delay, stream, has_a_bar, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BEFORE_A_BAR", delay)
    text = shown(measure, stream())
    assert ("measuring" in text) == ("fitting tre" in text) == has_a_bar


@pytest.mark.parametrize("quiet", [False, True])
def test_a_runs_closing_figures_show_one_unless_it_is_quiet(quiet, monkeypatch, tmp_path):
    monkeypatch.setattr(progress, "SECONDS_BEFORE_A_BAR", 0)
    config = Config(**TINY | {"quiet": quiet, "n_epochs": 1}, out=tmp_path)
    assert ("testing" in shown(lambda: train(config), Terminal())) != quiet
