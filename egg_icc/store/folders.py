"""The folder of a run of any game: its `config.json`, and who may write to it."""

import dataclasses
import platform
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from egg_icc import __version__
from egg_icc.errors import InputError
from egg_icc.settings.defaults import released
from egg_icc.settings.flags import as_flags, from_mapping, marks, science
from egg_icc.settings.game import AnyConfig, GameConfig
from egg_icc.store.files import read_json, write_json
from egg_icc.store.locks import locked
from egg_icc.store.process import check_alone, stoppable

CONFIG, RESULT = "config.json", "result.json"

_NOT_SETTINGS = ("format", "game", "versions", "data_digest", "data_notes")


def game_of(folder: Path) -> str:
    """The name of the game whose run a folder holds."""
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG}")
    return str(read_json(folder / CONFIG).get("game", "reference"))


def read_config(folder: Path, kind: type[AnyConfig]) -> tuple[AnyConfig, str]:
    """A run's settings, and the digest of its data. A setting that is newer than the run has its `before` value."""
    stored = read_json(folder / CONFIG)
    settings = {name: value for name, value in stored.items() if name not in _NOT_SETTINGS}
    try:
        return from_mapping(kind, released(kind.GAME).complete(kind, settings)), str(stored.get("data_digest"))
    except InputError as error:
        raise InputError(f"{folder / CONFIG} was edited, or is from a newer egg_icc: {error}") from error


def as_begun(config: AnyConfig) -> AnyConfig:
    """Complete the settings. If their run has begun, what they leave out is as it was then, whatever it is today."""
    check_alone(config.distributed_port)
    kind, folder, today = type(config), config.folder(), config.defaults()
    if not folder.exists():  # it may have begun with today's presets, but before one of today's settings existed
        folder = config.completed(today).folder()
    if not (folder / CONFIG).is_file() or game_of(folder) != kind.GAME:
        return config.completed(today)
    then, earlier, given = science(read_config(folder, kind)[0]), released(kind.GAME).left_out(kind), config.given()
    presets = today.preset_names()
    kept = {n: value for n, value in then.items() if n not in given and (n in presets or value == earlier[n])}
    begun = config.changed(**kept)
    with suppress(InputError):  # today's presets need not suit these settings
        now = science(config.completed(today))
        if (config.resume or config.preemptable) and (other := {n: v for n, v in kept.items() if v != now[n]}):
            print(f"{folder} keeps the settings that it began with: {as_flags(other)}", file=sys.stderr)
    return begun


def check_folder(config: GameConfig, digest: str | None) -> None:
    """Refuse a folder that holds anything but this very run. Without a `digest`, only the settings are compared."""
    folder, elsewhere = config.folder(), "choose another --out"
    if not (folder / CONFIG).exists():
        if taken := [name for name in (*config.FILES, RESULT) if (folder / name).exists()]:
            raise InputError(f"{folder} has a {taken[0]} that would be overwritten; {elsewhere}")
        return
    if (game := game_of(folder)) != config.GAME:
        raise InputError(f"{folder} holds a run of the {game} game; {elsewhere}")
    if not (config.resume or config.preemptable):
        raise InputError(f"{folder} already holds a run; add --resume to go on with it, or {elsewhere}")
    stored, stored_digest = read_config(folder, type(config))
    old, new = science(stored), science(config)
    paths = {name: use for name, use in marks(config, "path").items() if use and old[name] and new[name]}
    # The digest tells whether data is the same. Starting weights have none, so they count as moved only when gone.
    data = [name for name, use in paths.items() if use == "data"]
    moved = [name for name in paths if name in data or not Path(old[name]).expanduser().exists()]
    moved += ["columns", "encoding"]  # the digest tells of these too
    if changes := [f"--{n} was {old[n]} and is now {new[n]}" for n in old if old[n] != new[n] and n not in moved]:
        listed = "; ".join(changes)
        raise InputError(f"cannot resume {folder} with other settings: {listed}. Restore them, or {elsewhere}")
    if digest not in (None, stored_digest):
        source = as_flags({name: old[name] for name in data}) or "generated items"
        raise InputError(
            f"cannot resume {folder}: the data has changed since it began with {source}. Restore it, or {elsewhere}. "
            f"If a file is the same, --columns can have it read as it was: see data_notes in {CONFIG}"
        )


@contextmanager
def claimed(config: GameConfig, digest: str, notes: Sequence[str] = ()) -> Iterator[None]:
    """Hold a run's folder: a new one, or one with these settings and this data. `notes` say how the data was read."""
    folder = config.folder()
    with locked(folder), stoppable(f"what was saved is in {folder}. To go on, run it again with --resume"):
        check_folder(config, digest)
        if not (folder / CONFIG).exists():
            packages = {package: version(package) for package in ("torch", "numpy")}
            versions = {"egg_icc": __version__, "python": platform.python_version(), **packages}
            record = {"versions": versions, "data_digest": digest, "data_notes": notes}
            write_json(folder / CONFIG, {"game": config.GAME, **dataclasses.asdict(config), **record})
        yield
