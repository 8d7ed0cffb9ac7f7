"""Fetching the VisA files. They state no licence, so the package holds only their checksums."""

from pathlib import Path

from tqdm import tqdm

from egg_icc.data.fetching import checksums, fetch, is_intact, web_folder
from egg_icc.store.cache import cache_folder, make_cache_folder
from egg_icc.store.files import write_bytes
from egg_icc.store.locks import locked

_PINNED = (
    "https://raw.githubusercontent.com/NickLeoMartin/emergent_comm_rl/"
    "059b814da402a32ce5e510af1b7377ad09bf4422/visa_dataset/US"
)


def concepts_folder() -> Path:
    return cache_folder() / "visa"


def download_concepts(url: str | None = None) -> Path:
    """Fetch the files that are missing or damaged, and return their folder."""
    url = web_folder(url or _PINNED)
    folder = concepts_folder()
    # The folder appears only when it is whole: a part of the files would read as a smaller data set.
    make_cache_folder(folder.parent)
    with locked(folder.parent):
        target = folder if folder.exists() else folder.with_name("visa.partial")
        target.mkdir(exist_ok=True)
        for name, checksum in tqdm(checksums("visa.sha256").items(), desc="VisA", unit="file", leave=False):
            path = target / name
            if not is_intact(path, checksum):
                write_bytes(path, fetch(f"{url}/{name}", checksum))
        if target != folder:
            target.replace(folder)
    return folder
