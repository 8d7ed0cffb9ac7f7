import contextlib

import pytest

from egg_icc.adaptation import RepeatedConfig
from egg_icc.adaptation.repeated.runs import opened
from egg_icc.adaptation.repeated.stage import captioner_stage
from egg_icc.live.pages import make_app
from egg_icc.live.room import Room
from tests.adaptation.quick import QUICK


@pytest.fixture
def start_room(tmp_path):
    """Opens a room and its app. Opening the same folder again is a restart."""
    rooms = {}

    def start(folder="game", **settings):
        with contextlib.suppress(KeyError):
            rooms.pop(folder).close()
        config = RepeatedConfig(**{**QUICK, "partner": "human", "resume": True, "out": tmp_path / folder, **settings})
        with opened(config, captioner_stage) as stage:
            rooms[folder] = room = Room(stage)
        return room, make_app(room)

    yield start
    for room in rooms.values():
        room.close()
