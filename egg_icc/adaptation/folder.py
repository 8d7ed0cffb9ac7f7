"""The folder of a repeated game: `config.json`, `trials.csv`, and last `result.json`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from egg_icc.adaptation.trials import Trial, read_trials, summarise
from egg_icc.engine import choose_engine
from egg_icc.errors import InputError
from egg_icc.flags import science
from egg_icc.repeated_config import RepeatedConfig
from egg_icc.storage import read_json, write_json
from egg_icc.training.run import versions

CONFIG, TRIALS, RESULT = "config.json", "trials.csv", "result.json"
_DATA_PATHS = ("replay", "captions", "images", "agent", "stranger")


def check_folder(config: RepeatedConfig, resume: bool) -> None:
    """Refuse a folder that holds other work, or a run that is not to be resumed, or one with other settings."""
    folder = config.folder()
    if not (folder / CONFIG).exists():
        if taken := [name for name in (TRIALS, RESULT) if (folder / name).exists()]:
            raise InputError(f"{folder} has a {taken[0]} that would be overwritten; choose another --out")
        return
    stored = read_json(folder / CONFIG)
    if stored.get("game") != "repeated":
        raise InputError(f"{folder} holds another kind of run; choose another --out")
    if not resume:
        raise InputError(f"{folder} holds a run already; add --resume to go on with it, or choose another --out")
    for name, value in science(config).items():
        before = stored.get(name, getattr(RepeatedConfig, name))
        moved = name in _DATA_PATHS and None not in (before, value)  # the digest tells whether the data are the same
        if before != value and not moved:
            raise InputError(f"{folder} was played with --{name} {before}, not {value}; use that, or another --out")


def begin(config: RepeatedConfig, digest: str) -> list[Trial]:
    """Store the settings of a new run, or check that an old one had these data. Return the trials so far."""
    folder = config.folder()
    if not (folder / CONFIG).exists():
        content = {"game": "repeated", **dataclasses.asdict(config), "versions": versions(), "data_digest": digest}
        write_json(folder / CONFIG, content)
    elif read_json(folder / CONFIG).get("data_digest") != digest:
        raise InputError(f"the data have changed since {folder} was begun; restore them, or choose another --out")
    return read_trials(folder / TRIALS) if (folder / TRIALS).exists() else []


def finish(config: RepeatedConfig, trials: Sequence[Trial], **more: Any) -> dict[str, Any]:
    """Store the result, and return it as stored."""
    content = {"game": "repeated", "engine": choose_engine(config.engine), **more, **summarise(trials)}
    write_json(config.folder() / RESULT, content)
    return read_json(config.folder() / RESULT)
