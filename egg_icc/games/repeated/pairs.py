"""`pairs.json`: the recorded game and the condition that each game of a replay's `trials.csv` comes from."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from egg_icc.data.readers.recorded_games import RecordedPair
from egg_icc.errors import InputError
from egg_icc.store.files import read_json, write_json

PAIRS = "pairs.json"
_FORMAT = 2  # of a replay's whole folder


@dataclass(frozen=True)
class Origins:
    """A pair that is not listed is a game of its own, and all such have one condition."""

    games: dict[str, str] = field(default_factory=dict)
    conditions: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, pairs: Iterable[RecordedPair]) -> "Origins":
        pairs = [*pairs]
        games = {pair.name: pair.game for pair in pairs if pair.game != pair.name}
        return cls(games, {pair.name: pair.condition for pair in pairs if pair.condition})

    @classmethod
    def read(cls, folder: Path) -> "Origins":
        if not (folder / PAIRS).is_file():
            return cls()
        stored = read_json(folder / PAIRS, _FORMAT)
        if not all(isinstance(stored.get(key), dict) for key in ("games", "conditions")):
            raise InputError(f"{folder / PAIRS} is not as egg_icc wrote it; restore it")
        return cls(stored["games"], stored["conditions"])

    def write(self, folder: Path) -> None:
        write_json(folder / PAIRS, {"format": _FORMAT, **asdict(self)})
