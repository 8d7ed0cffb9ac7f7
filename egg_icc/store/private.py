"""The folder beside a study that holds its participants' ids, and that only its owner can read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from egg_icc.errors import InputError, RunError
from egg_icc.store.files import read_json

IDS = "ids.json"


def private_folder(folder: Path) -> Path:
    return Path(f"{folder.resolve()}.private")


def read_ids(private: Path, study: str) -> dict[str, str]:
    """Each participant's id, by their first game."""
    stored = read_json(private / IDS) if (private / IDS).exists() else {}
    if stored.get("ids") and stored.get("study") != study:
        raise InputError(f"{private} holds the ids of another study; move it away, or choose another --out")
    return stored.get("ids", {})


@contextmanager
def owners_only(path: Path) -> Iterator[Path]:
    """The folder is closed to others before the file is begun in it. The file's own mode goes with its copies."""
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.parent.chmod(0o700)
        yield path
        path.chmod(0o600)
    except OSError as error:
        raise RunError(f"cannot keep the participants' ids in {path.parent}: {error.strerror}") from error
