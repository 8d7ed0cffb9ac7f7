import contextlib

import pytest

from egg_icc.adaptation import RepeatedConfig
from egg_icc.games.repeated.live.app import make_app
from egg_icc.games.repeated.live.room import Room
from egg_icc.games.repeated.runs import opened, stage_of
from tests.adaptation.quick import QUICK


@pytest.fixture
def start_room(tmp_path):
    """Opens a room and its app. Opening the same folder again is a restart."""
    rooms = {}

    def start(folder="game", **settings):
        with contextlib.suppress(KeyError):
            rooms.pop(folder).close()
        config = RepeatedConfig(**{**QUICK, "partner": "human", "resume": True, "out": tmp_path / folder, **settings})
        with opened(config, stage_of) as stage:
            rooms[folder] = room = Room(stage)
        return room, make_app(room)

    yield start
    for room in rooms.values():
        room.close()


@pytest.fixture(autouse=True)
def _few_probes(monkeypatch):
    monkeypatch.setattr("egg_icc.games.repeated.stage.N_PROBES", 5)
