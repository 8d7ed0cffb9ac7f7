"""The folder of a run of any game: what it holds, and who may write to it."""

import dataclasses
import json
import platform
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

from egg_icc import __version__
from egg_icc.errors import InputError
from egg_icc.flags import as_flags, flags_of, from_mapping, result_settings
from egg_icc.runs.config import CONFIG, LOG, NOT_SETTINGS, RESULT, AnyConfig, GameConfig
from egg_icc.runs.measures import Measure, figures_in, plain_measures
from egg_icc.store import migrations
from egg_icc.store.cache import frames_folder
from egg_icc.store.files import read_bytes, read_json, read_utf8, write_bytes, write_json
from egg_icc.store.locks import locked
from egg_icc.store.process import check_alone, stoppable

if TYPE_CHECKING:
    import pandas as pd

_MOST_SHOWN = 8


class StoredConfig(NamedTuple):
    """A `config.json`, which needs no code of its game to be read."""

    path: Path
    game: str
    settings: dict[str, Any]
    digest: str
    notes: Sequence[str]

    @classmethod
    def of(cls, path: Path, stored: dict[str, Any]) -> "StoredConfig":
        stored = migrations.run_config(stored)
        settings = {name: value for name, value in stored.items() if name not in NOT_SETTINGS}
        return cls(path, str(stored["game"]), settings, str(stored.get("data_digest")), stored.get("data_notes", ()))

    def parse(self, kind: type[AnyConfig]) -> AnyConfig:
        if self.game != kind.GAME:
            raise InputError(f"{self.path.parent} holds a run of the {self.game} game, not of the {kind.GAME} game")
        try:
            return from_mapping(kind, self.settings)
        except InputError as error:
            raise InputError(f"{self.path} was edited, or is from another version of its game: {error}") from error


def read_config(folder: Path) -> StoredConfig:
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG}")
    return StoredConfig.of(folder / CONFIG, read_json(folder / CONFIG))


def read_result(folder: Path) -> dict[str, Any]:
    """Empty while the run is unfinished."""
    return read_json(folder / RESULT) if (folder / RESULT).exists() else {}


def read_log(folder: Path) -> list[dict[str, float]]:
    """A row for each epoch that the folder has a record of."""
    path, rows = folder / LOG, []
    for number, line in enumerate(read_utf8(path).splitlines() if path.exists() else [], 1):
        try:
            row = json.loads(line or "{}")
            rows.append({key: float(value) for key, value in row.items() if isinstance(value, int | float)})
        except (ValueError, AttributeError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: this is not a JSON object") from error
    return [row for row in rows if "epoch" in row]


@dataclass(frozen=True, eq=False, repr=False)
class StoredRun(Generic[AnyConfig]):
    """A run's folder, without its weights."""

    config: AnyConfig
    result: dict[str, Any]
    """The contents of `result.json`; empty while the run is unfinished."""
    folder: Path
    measures: Mapping[str, Measure] = dataclasses.field(default_factory=dict, kw_only=True)
    """Those of its game."""

    @property
    def log(self) -> "pd.DataFrame":
        """`log.jsonl`, with a row for each `epoch`. What an epoch did not measure is NaN."""
        import pandas as pd

        return pd.DataFrame(read_log(self.folder) or {"epoch": []}).astype({"epoch": int})

    def __repr__(self) -> str:
        heading, rows = self._in_brief()
        width = max(map(len, rows), default=0)
        return "\n".join([*heading, *(f"  {name:{width}}  {text:>6}" for name, text in rows.items())])

    def _repr_html_(self) -> str:
        heading, rows = self._in_brief()
        cells = "".join(f"<tr><th>{escape(name)}</th><td>{text}</td></tr>" for name, text in rows.items())
        return f"<p>{'<br>'.join(map(escape, heading))}</p><table>{cells}</table>"

    def _in_brief(self) -> tuple[list[str], dict[str, str]]:
        config, figures = self.config, figures_in(self.result)
        about = [*(f"{name} {getattr(config, name)}" for name in config.COORDINATES), f"seed {config.random_seed}"]
        about += [f"{figures['epochs']} epochs"] if "epochs" in figures else [] if figures else ["unfinished"]
        shown = [
            one for one in (self.measures or plain_measures([figures])).values() if figures.get(one.name) is not None
        ]
        rows = {one.name: one.text(figures[one.name]) for one in shown[:_MOST_SHOWN]}
        return [f"A run of the {config.GAME} game, in {self.folder}", ", ".join(about)], rows


def read_run(folder: Path, kind: type[AnyConfig], measures: Mapping[str, Measure] = {}) -> StoredRun[AnyConfig]:
    config = read_config(folder).parse(kind).resolved()
    copies = {name: copy for name, (path, copy) in _data_copies(config, folder).items() if not path.exists()}
    config = config.changed(**{name: copy for name, copy in copies.items() if copy.is_file()})
    return StoredRun(config, read_result(folder), folder, measures=measures)


def _data_copies(config: GameConfig, folder: Path) -> dict[str, tuple[Path, Path]]:
    """For each setting that names a file of data: that file, and where the run keeps it if it was a DataFrame."""
    named = {name: getattr(config, name) for name, one in flags_of(config).items() if one.source == "data"}
    paths = {name: Path(path) for name, path in named.items() if path and Path(path).suffix in (".frame", ".npy")}
    return {name: (path, folder / f"{name}{path.suffix}") for name, path in paths.items()}


def resolved_for_its_folder(config: AnyConfig) -> AnyConfig:
    """If the run has begun, what the settings leave out is as it was then, whatever it is today."""
    check_alone(config.distributed_port)
    folder = config.folder()
    if not (folder / CONFIG).is_file() or (stored := read_config(folder)).game != config.GAME:
        return config.resolved()
    then, first, given = result_settings(stored.parse(type(config))), config.first_defaults(), config.given()
    presets = config.defaults().preset_names()
    kept = {n: value for n, value in then.items() if n not in given and (n in presets or value == first[n])}
    begun = config.changed(**kept)
    with suppress(InputError):  # today's presets need not suit these settings
        now = result_settings(config.resolved())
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
    if digest not in (None, stored.digest):
        source = as_flags({name: old[name] for name in data}) or "generated items"
        reread = f". If a file is the same, --columns can have it read as it was: see data_notes in {CONFIG}"
        raise InputError(
            f"cannot resume {folder}: the data has changed since it began with {source}. Restore it, or {elsewhere}"
            + (reread if "reading" in sources.values() else "")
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
            write_json(folder / CONFIG, {**dataclasses.asdict(config), "game": config.GAME, **record})
        for path, copy in _data_copies(config, folder).values():
            if path.is_relative_to(frames_folder()) and not copy.exists():  # the cache may be emptied
                write_bytes(copy, read_bytes(path))
        yield
