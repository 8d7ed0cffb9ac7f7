"""Who has come to a study: `players.json`. A change is on disk before it counts."""

import dataclasses
import hashlib
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from egg_icc.errors import InputError
from egg_icc.store.files import read_json, write_json

PLAYERS = "players.json"
MAX_VISITORS = 1000
"""Of those who have played no trial, only the latest are remembered."""
_FORMAT = 2
_MOST_BROWSERS = 8


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


def key_of(token: str) -> str:
    """Only this is stored, so a shared folder does not let its reader into a game."""
    return hashlib.sha256(token.encode()).hexdigest()


@dataclass(frozen=True)
class Participant:
    games: list[str]
    """Their first game, and then any repeats."""
    keys: list[str]
    """One for each browser that they came with."""
    id: str = ""
    consent: str = ""
    """The name of the file with the text that they agreed to."""
    start: str = ""
    instructions: str = ""
    """The name of the file with the researcher's instructions, as they were at the start."""


def read_participants(folder: Path) -> list[Participant]:
    path = folder / PLAYERS
    if not path.exists():
        return []
    stored = read_json(path, _FORMAT)
    try:
        if stored["format"] == 1:  # it had only each browser's game
            return [Participant([game], [key]) for key, game in stored["games"].items()]
        return [Participant(**one) for one in stored["participants"]]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not as egg_icc wrote it; restore it") from error


class People:
    """One thread at a time may change them. Any may read."""

    def __init__(self, folder: Path) -> None:
        self._path, self.all = folder / PLAYERS, read_participants(folder)

    def with_token(self, token: str) -> Participant | None:
        key = key_of(token)
        return next((one for one in self.all if key in one.keys), None)

    def with_id(self, given: str) -> Participant | None:
        return next((one for one in self.all if given and one.id == given), None)

    def admit(self, person: Participant, begun: Collection[str]) -> str:
        """Store a participant, and return a new secret that leads to them. `begun` games have trials."""
        token = secrets.token_urlsafe()
        person = dataclasses.replace(person, keys=[*person.keys, key_of(token)][-_MOST_BROWSERS:])
        people = {one.games[0]: one for one in (*self.all, person)}
        for game in [game for game in people if game not in begun][:-MAX_VISITORS]:
            del people[game]
        self.save([*people.values()])
        return token

    def save(self, people: list[Participant]) -> None:
        write_json(self._path, {"format": _FORMAT, "participants": [*map(vars, people)]})
        self.all = people
