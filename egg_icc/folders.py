"""The folder of a run of either game: its files, its `config.json`, and who may write to it."""

import dataclasses
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from egg_icc import __version__
from egg_icc.config import Config
from egg_icc.errors import InputError
from egg_icc.flags import from_mapping, science
from egg_icc.process import stoppable
from egg_icc.repeated_config import RepeatedConfig
from egg_icc.storage import locked, read_json, write_json

CONFIG, RESULT = "config.json", "result.json"
LOG, CHECKPOINT, MESSAGES = "log.jsonl", "checkpoint.pt", "messages.csv"
TRIALS = "trials.csv"
SWEEP = "sweep.json"

GAMES: dict[str, Any] = {"reference": Config, "repeated": RepeatedConfig}
DATA_PATHS = ("dataset", "replay", "captions", "images", "agent", "stranger")
"""The settings that name data. Data may move between two starts, since its digest tells whether it is the same."""

_NOT_SETTINGS = ("format", "game", "versions", "data_digest", "data_notes")


class Stored(NamedTuple):
    """What a `config.json` says."""

    game: str
    config: Any
    digest: str


def read_config(folder: Path) -> Stored:
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG}")
    stored = read_json(folder / CONFIG)
    game = str(stored.get("game", "reference"))
    if game not in GAMES:
        raise InputError(f"{folder / CONFIG} is of the game {game!r}, which this egg_icc does not know")
    try:
        config = from_mapping(GAMES[game], {name: stored[name] for name in stored if name not in _NOT_SETTINGS})
    except InputError as error:
        raise InputError(f"{folder / CONFIG} was edited, or is from a newer egg_icc: {error}") from error
    return Stored(game, config.resolved() if game == "reference" else config, str(stored.get("data_digest")))


def check_folder(config: Config | RepeatedConfig, digest: str | None) -> None:
    """Refuse a folder that holds anything but this very run. Without a `digest`, only the settings are compared."""
    folder, elsewhere = config.folder(), "choose another --out"
    if not (folder / CONFIG).exists():
        if taken := [name for name in (LOG, CHECKPOINT, MESSAGES, TRIALS, RESULT) if (folder / name).exists()]:
            raise InputError(f"{folder} has a {taken[0]} that would be overwritten; {elsewhere}")
        return
    stored = read_config(folder)
    if stored.game != _game(config):
        raise InputError(f"{folder} holds a run of the {stored.game} game; {elsewhere}")
    if not (config.resume or config.preemptable):
        raise InputError(f"{folder} already holds a run; add --resume to go on with it, or {elsewhere}")
    old, new = science(stored.config), science(config)
    moved = [name for name in DATA_PATHS if old.get(name) and new.get(name)]
    if changes := [f"--{n} was {old[n]} and is now {new[n]}" for n in old if old[n] != new[n] and n not in moved]:
        listed = "; ".join(changes)
        raise InputError(f"cannot resume {folder} with other settings: {listed}. Restore them, or {elsewhere}")
    if digest not in (None, stored.digest):
        source = ", ".join(f"--{name} {old[name]}" for name in moved) or "generated items"
        raise InputError(
            f"cannot resume {folder}: the data has changed since it began with {source}. Restore it, or {elsewhere}"
        )


@contextmanager
def claimed(config: Config | RepeatedConfig, digest: str, notes: Sequence[str] = ()) -> Iterator[None]:
    """Hold a run's folder: a new one, or one with these settings and this data. `notes` say how the data was read."""
    folder = config.folder()
    with locked(folder), stoppable(f"what was saved is in {folder}. To go on, run it again with --resume"):
        check_folder(config, digest)
        if not (folder / CONFIG).exists():
            packages = {package: version(package) for package in ("torch", "numpy")}
            versions = {"egg_icc": __version__, "python": platform.python_version(), **packages}
            record = {"versions": versions, "data_digest": digest, "data_notes": notes}
            write_json(folder / CONFIG, {"game": _game(config), **dataclasses.asdict(config), **record})
        yield


def _game(config: Config | RepeatedConfig) -> str:
    return next(game for game, kind in GAMES.items() if isinstance(config, kind))
