"""Who has come to a study. The study's folder knows them by their games, and only a folder beside it has their ids."""

import dataclasses
import hashlib
import secrets
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from egg_icc.errors import InputError
from egg_icc.games.repeated.config import PLAYERS
from egg_icc.games.repeated.trials import N_TRIALS, Trial
from egg_icc.store import migrations
from egg_icc.store.files import read_json, write_json
from egg_icc.store.private import IDS, owners_only, private_folder, read_ids
from egg_icc.store.tables import to_csv, write_csv

PARTICIPANTS = "participants.csv"
MAX_VISITORS = 1000
"""Of those who have played no trial, only the latest are remembered."""
_FORMAT = 3
_MOST_BROWSERS = 8
_COLUMNS = ("consent", "start", "end", "trials", "finished", "game", "repeats", "consent_text", "instructions_text")


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


def key_of(token: str) -> str:
    """Only this is stored, so a shared folder does not let its reader into a game."""
    return hashlib.sha256(token.encode()).hexdigest()


def _folded(given_id: str) -> str:
    return unicodedata.normalize("NFKC", given_id).casefold()


@dataclass(frozen=True)
class Participant:
    games: list[str]
    """Their first game, and then any repeats."""
    keys: list[str]
    """One for each browser that they came with. People who share a browser share its key."""
    id: str = ""
    consent: str = ""
    """The name of the file with the text that they agreed to."""
    start: str = ""
    instructions: str = ""
    """The name of the file with the researcher's instructions, as they were at the start."""

    def row(self, games: Mapping[str, list[Trial]]) -> list[object]:
        first, *repeats = self.games
        trials = games.get(first, [])
        played = len(trials), int(len(trials) == N_TRIALS), first, " ".join(filter(games.get, repeats))
        end = trials[-1].time if trials else ""
        return [1 if self.consent else "", self.start, end, *played, self.consent, self.instructions]


class People:
    """A change is on disk before it counts. One thread at a time may change them, and any may read."""

    def __init__(self, folder: Path) -> None:
        """Without `load_ids`, this needs nothing outside the folder."""
        self.folder = folder
        self.private = private_folder(folder)
        self.all: list[Participant] = []
        self._study = secrets.token_hex(8)  # ties the ids to this study, whatever its folder is called
        path = folder / PLAYERS
        if path.exists():
            try:
                stored = migrations.players(read_json(path, _FORMAT))
                self._study = stored["study"]
                self.all = [Participant(**one) for one in stored["participants"]]
            except (AttributeError, LookupError, TypeError) as error:
                raise InputError(f"{path} is not as egg_icc wrote it; restore it") from error
        self._has_ids = False

    @property
    def repeats(self) -> set[str]:
        return {game for one in self.all for game in one.games[1:]}

    def load_ids(self) -> None:
        ids = read_ids(self.private, self._study)
        if not all(ids.get(one.games[0]) for one in self.all):
            raise InputError(
                f"participants' ids are missing from {self.private}. If you moved or renamed {self.folder}, "
                "do the same with its .private folder"
            )
        self.all = [dataclasses.replace(one, id=ids[one.games[0]]) for one in self.all]
        self._has_ids = True

    def with_token(self, token: str) -> list[Participant]:
        key = key_of(token)
        return [one for one in self.all if key in one.keys]

    def find(self, token: str, given_id: str) -> Participant | None:
        """By id, in any letter case. In a study without ids, by the browser's secret."""
        alike = (
            [one for one in self.all if _folded(one.id) == _folded(given_id)] if given_id else self.with_token(token)
        )
        return max(alike, key=lambda one: one.id == given_id, default=None)  # the very spelling comes first

    def handle(self, person: Participant, game: str) -> str:
        """What names a game in an address. Unlike its number, no other game of any study has it."""
        return key_of(f"{self._study} {person.start} {game}")[:12]

    def admit(self, person: Participant, token: str, begun: Collection[str]) -> Participant:
        """Store a participant, with a browser's secret that leads to them. `begun` games have trials."""
        keys = [*dict.fromkeys([*person.keys, key_of(token)])]
        person = dataclasses.replace(person, keys=keys[-_MOST_BROWSERS:])
        people = {one.games[0]: one for one in (*self.all, person)}
        for game in [game for game in people if game not in begun][:-MAX_VISITORS]:
            del people[game]
        self.save([*people.values()])
        return person

    def save(self, people: list[Participant]) -> None:
        if self._has_ids:  # first, and of both lists, so that whichever a crash leaves has all its ids
            with owners_only(self.private / IDS) as path:
                write_json(path, {"study": self._study, "ids": {one.games[0]: one.id for one in (*self.all, *people)}})
        nameless = [{name: value for name, value in vars(one).items() if name != "id"} for one in people]
        write_json(self.folder / PLAYERS, {"format": _FORMAT, "study": self._study, "participants": nameless})
        self.all = people

    def write_tables(self, games: Mapping[str, list[Trial]]) -> None:
        people = self.all
        if self._has_ids:
            with owners_only(self.private / PARTICIPANTS) as path:
                write_csv(path, to_csv(["id", *_COLUMNS], ([one.id, *one.row(games)] for one in people)))
        write_csv(self.folder / PARTICIPANTS, to_csv(_COLUMNS, (one.row(games) for one in people)))
