import pytest

from egg_icc.experiments.launchers import Local
from tests.store.stored import InThisProcess


@pytest.fixture(autouse=True)
def _sweeps_stay_in_this_process(monkeypatch):
    monkeypatch.setattr(Local, "run", InThisProcess.run)
