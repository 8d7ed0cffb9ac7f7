"""Outside files, of which the package holds only the checksums."""

import hashlib
import http.client
import urllib.request
from importlib.resources import files
from pathlib import Path

from egg_icc.errors import InputError, RunError

_MAX_BYTES = 2**23  # many times the largest file
WAY_ON = "Try again, or give a mirror with --url"


def checksums(listing: str) -> dict[str, str]:
    lines = files("egg_icc.data").joinpath(listing).read_text().splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def is_intact(path: Path, checksum: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksum


def web_folder(url: str) -> str:
    if not url.startswith(("https://", "http://")):
        raise InputError(f"--url must start with https:// or http://, not {url!r}; local files need no download")
    return url.rstrip("/")


def fetch(url: str, checksum: str | None) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content = response.read(_MAX_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise RunError(f"cannot fetch {url}: {error}. {WAY_ON}") from error
    if checksum not in (None, hashlib.sha256(content).hexdigest()):
        raise RunError(f"{url} does not match its checksum, so it was not kept. {WAY_ON}")
    return content
