"""Fetching the VisA files. They state no licence, so the package holds only their checksums."""

import hashlib
import http.client
import urllib.request
from importlib.resources import files
from pathlib import Path

from tqdm import tqdm

from egg_icc.errors import InputError, RunError
from egg_icc.store.cache import cache_folder
from egg_icc.store.files import write_bytes
from egg_icc.store.locks import locked

_PINNED = (
    "https://raw.githubusercontent.com/NickLeoMartin/emergent_comm_rl/"
    "059b814da402a32ce5e510af1b7377ad09bf4422/visa_dataset/US"
)
_MAX_BYTES = 2**20  # the largest file has 85 kB


def concepts_folder() -> Path:
    return cache_folder() / "visa"


def _checksums() -> dict[str, str]:
    lines = files("egg_icc.data").joinpath("visa.sha256").read_text().splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def _matches(content: bytes, checksum: str) -> bool:
    return hashlib.sha256(content).hexdigest() == checksum


def download_concepts(url: str | None = None) -> Path:
    """Fetch the files that are missing or damaged, and return their folder."""
    url = (url or _PINNED).rstrip("/")
    if not url.startswith(("https://", "http://")):
        raise InputError(f"--url must start with https:// or http://, not {url!r}; for a local folder use --data_path")
    folder = concepts_folder()
    # The folder appears only when it is whole: a part of the files would read as a smaller data set.
    with locked(folder.parent):
        target = folder if folder.exists() else folder.with_name("visa.partial")
        target.mkdir(exist_ok=True)
        for name, checksum in tqdm(_checksums().items(), desc="VisA", unit="file", leave=False):
            path = target / name
            if not (path.is_file() and _matches(path.read_bytes(), checksum)):
                write_bytes(path, _fetch(f"{url}/{name}", checksum))
        if target != folder:
            target.replace(folder)
    return folder


def _fetch(url: str, checksum: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content = response.read(_MAX_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise RunError(f"cannot fetch {url}: {error}. Try again, or give a mirror with --url") from error
    if not _matches(content, checksum):
        raise RunError(f"{url} does not match its checksum, so it was not kept. Try again, or give a mirror with --url")
    return content
