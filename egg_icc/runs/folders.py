"""The folder of a run of any game: what it holds, and who may write to it."""

import dataclasses
import json
import platform
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from egg_icc import __version__
from egg_icc.errors import InputError
from egg_icc.flags import as_flags, flags_of, result_settings
from egg_icc.runs.config import CHECKPOINT, CONFIG, LOG, NOT_SETTINGS, RESULT, AnyConfig, GameConfig
from egg_icc.store import migrations
from egg_icc.store.cache import frames_folder
from egg_icc.store.files import read_bytes, read_json, read_utf8, write_bytes, write_json
from egg_icc.store.locks import locked
from egg_icc.store.process import check_alone, stoppable


@dataclass(frozen=True)
class StoredConfig:
    """A `config.json`, or a planned run in a sweep's file. It needs no code of its game to be read."""

    path: Path
    game: str
    settings: dict[str, Any]
    digest: str
    notes: Sequence[str]
    given: Sequence[str] | None
    """The settings that no default or preset chose, if that was recorded."""
    ignored: Mapping[str, Any]
    """Flags that it was given, and that had no effect on it."""
    former_rules: str
    """The rules that shaped it, and that no flag gives today. Runs that differ in them are never pooled."""
    keeps_its_items: bool
    """Whether its data file reads differently today, so that it goes on with the items in its checkpoint."""

    @classmethod
    def of(cls, path: Path, stored: dict[str, Any]) -> "StoredConfig":
        stored = migrations.run_config(stored, path.parent)
        return cls(
            path=path,
            game=stored["game"],
            settings={name: value for name, value in stored.items() if name not in NOT_SETTINGS},
            digest=str(stored.get("data_digest")),
            notes=stored.get("data_notes", ()),
            given=stored.get("given"),
            ignored=stored.get("ignored", {}),
            former_rules=stored.get("former_rules", ""),
            keeps_its_items=stored.get("keeps_its_items", False),
        )

    def parse(self, kind: type[AnyConfig]) -> AnyConfig:
        if self.game != kind.GAME:
            raise InputError(f"{self.path.parent} holds a run of the {self.game} game, not of the {kind.GAME} game")
        try:
            return kind.restored(self.settings)
        except InputError as error:
            raise InputError(f"{self.path} was edited, or is from another version of its game: {error}") from error

    def asked(self, name: str) -> Any:
        """The value that its command had for a setting."""
        return self.ignored.get(name, self.settings.get(name))

    def was_asked_with(self, given: Mapping[str, Any], today: Mapping[str, Any]) -> bool:
        """Whether these flags, which resolve to `today`'s settings, began this run under the defaults of its day."""
        left_out = [
            name
            for name in (self.settings if self.given is None else self.given)
            if name in today and name not in given
        ]
        has_all = all(self.asked(name) == value for name, value in given.items())
        return has_all and all(self.settings.get(name) == today[name] for name in left_out)


def read_config(folder: Path) -> StoredConfig:
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG}")
    return StoredConfig.of(folder / CONFIG, read_json(folder / CONFIG))


def read_settings(folder: Path, kind: type[AnyConfig]) -> AnyConfig:
    """A run's resolved settings. If a DataFrame has left the cache, they name the run's own copy."""
    config = read_config(folder).parse(kind).resolved()
    copies = _data_copies(config, folder).items()
    return with_settings(config, {name: copy for name, (path, copy) in copies if not path.exists() and copy.is_file()})


def read_result(folder: Path) -> dict[str, Any]:
    """Empty while the run is unfinished."""
    if not (folder / RESULT).exists():
        return {}
    return migrations.run_result(read_json(folder / RESULT), read_config(folder).game)


def read_log(folder: Path) -> list[dict[str, float]]:
    """A row for each epoch that the folder has a record of. A last line that was cut off is left out."""
    path = folder / LOG
    if not path.exists():
        return []
    lines = read_utf8(path).rstrip().splitlines()
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line or "{}")
            rows.append({key: float(value) for key, value in row.items() if isinstance(value, int | float)})
        except (ValueError, AttributeError, RecursionError) as error:
            if number < len(lines) or not line.startswith("{"):
                raise InputError(f"{path}, line {number}: this is not a JSON object") from error
            print(f"{path} is cut off in line {number}, so its curves end before that", file=sys.stderr)
    rows = [row for row in rows if "epoch" in row]
    return migrations.log(rows, read_json(folder / CONFIG)["format"]) if (folder / CONFIG).is_file() else rows


def keeps_its_items(folder: Path) -> bool:
    """Whether a run has begun here that must go on with the items in its checkpoint."""
    return (folder / CONFIG).is_file() and (folder / CHECKPOINT).is_file() and read_config(folder).keeps_its_items


def _data_copies(config: GameConfig, folder: Path) -> dict[str, tuple[Path, Path]]:
    """For each setting that names a file of data: that file, and where the run keeps it if it was a DataFrame."""
    named = {name: getattr(config, name) for name, one in flags_of(config).items() if one.source == "data"}
    paths = {name: Path(path) for name, path in named.items() if path and Path(path).suffix in (".frame", ".npy")}
    return {name: (path, folder / f"{name}{path.suffix}") for name, path in paths.items()}


def with_settings(config: AnyConfig, settings: Mapping[str, Any]) -> AnyConfig:
    """With stored or resolved settings in place of its own. None is refused as having no effect."""
    return type(config).restored(dataclasses.asdict(config) | dict(settings))


def resolved_for_its_folder(config: AnyConfig) -> AnyConfig:
    """If the run has begun, what the settings leave out is as it was then, whatever it is today."""
    check_alone(config.distributed_port)
    resumes = config.resume or config.preemptable
    folder = config.folder()
    if resumes and config.out is None and not folder.exists():
        as_stored = with_settings(config, migrations.former_frames(config.given()))
        folder = _begun_under_other_defaults(config) or _begun_under_other_defaults(as_stored) or folder
    if not (folder / CONFIG).is_file():
        return config.resolved()
    stored = read_config(folder)
    if stored.game != config.GAME:
        return config.resolved()

    kept = _left_to_the_folder(config, stored)
    with suppress(InputError):  # today's presets need not suit these settings
        today = result_settings(config.resolved())
        others = {name: value for name, value in kept.items() if value != today[name]}
        if resumes and others:
            print(f"{folder} keeps the settings that it began with: {as_flags(others)}", file=sys.stderr)
    begun = with_settings(config, kept)
    return begun if begun.folder() == folder else with_settings(begun, {"out": folder})


def _begun_under_other_defaults(config: GameConfig) -> Path | None:
    """A folder's name ends in a digest of its settings, so a new default or a new flag changes the name."""
    today = result_settings(config.resolved())
    given = {name: value for name, value in config.given().items() if name in today}
    start = config.folder().name.rpartition("_")[0]
    for path in sorted(config.folder().parent.glob(f"{start}_*/{CONFIG}")):
        with suppress(InputError):  # another run's damage must not stop this one
            stored = read_config(path.parent)
            if stored.game == config.GAME and stored.was_asked_with(given, today):
                return path.parent
    return None


def _left_to_the_folder(config: GameConfig, stored: StoredConfig) -> dict[str, Any]:
    """The stored value of each setting that is left out now, if a preset or a default can have chosen it."""
    begun = stored.parse(type(config))
    given_now = config.given()
    given_then = set(begun.given() if stored.given is None else stored.given) - config.defaults().preset_names()

    def is_left(name: str) -> bool:
        if name in stored.ignored:
            return given_now.get(name) in (None, stored.ignored[name])
        return name not in given_now and name not in given_then

    return {name: value for name, value in result_settings(begun).items() if is_left(name)}


def given_names(config: GameConfig) -> list[str]:
    """Those of these resolved settings that neither a default nor a preset gives."""
    settings = result_settings(config)
    usual = config.defaults().usual(settings)
    return [name for name, value in settings.items() if value != usual[name]]


def check_folder(config: GameConfig, digest: str | None) -> None:
    """Refuse a folder that holds anything but this very run. Without a `digest`, only the settings are compared."""
    folder, elsewhere = config.folder(), "choose another --out"
    if not (folder / CONFIG).exists():
        if taken := [name for name in (*config.FILES, RESULT) if (folder / name).exists()]:
            raise InputError(f"{folder} has a {taken[0]} that would be overwritten; {elsewhere}")
        return
    if (stored := read_config(folder)).game != config.GAME:
        raise InputError(f"{folder} holds a run of the {stored.game} game; {elsewhere}")
    if not (config.resume or config.preemptable):
        raise InputError(f"{folder} already holds a run; add --resume to go on with it, or {elsewhere}")
    old, new = result_settings(stored.parse(type(config))), result_settings(config)
    sources = {name: flags_of(config)[name].source for name in old}
    # The digest tells whether data is the same. Starting weights have none, so they count as moved only when gone.
    data = [name for name in old if sources[name] == "data" and old[name] and new[name]]
    starts = [name for name in old if sources[name] == "start" and old[name] and new[name]]
    free = [*data, *(name for name in old if sources[name] == "reading")]
    free += [name for name in starts if not Path(old[name]).expanduser().exists()]
    if changes := [f"--{n} was {old[n]} and is now {new[n]}" for n in old if old[n] != new[n] and n not in free]:
        listed = "; ".join(changes)
        raise InputError(f"cannot resume {folder} with other settings: {listed}. Restore them, or {elsewhere}")
    if digest not in (None, stored.digest) and not stored.keeps_its_items:
        source = as_flags({name: old[name] for name in data}) or "generated items"
        reread = f". If a file is the same, --columns can have it read as it was: see data_notes in {CONFIG}"
        raise InputError(
            f"cannot resume {folder}: the data has changed since it began with {source}. Restore it, or {elsewhere}"
            + (reread if "reading" in sources.values() and not any(Path(new[n]).is_dir() for n in data) else "")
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
            record = {"versions": versions, "data_digest": digest, "data_notes": notes, "given": given_names(config)}
            write_json(folder / CONFIG, {**dataclasses.asdict(config), "game": config.GAME, **record})
        elif not (folder / RESULT).exists():
            migrations.reopen(folder)
        for path, copy in _data_copies(config, folder).values():
            if path.is_relative_to(frames_folder()) and not copy.exists():  # the cache may be emptied
                write_bytes(copy, read_bytes(path))
        yield
