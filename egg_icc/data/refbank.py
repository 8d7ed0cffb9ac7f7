"""Fetching three of Refbank's data sets and their pictures. It states no licence, so we ship none of it."""

from pathlib import Path

from tqdm import tqdm

from egg_icc.data.fetching import checksums, fetch, is_intact, web_folder
from egg_icc.store.cache import cache_folder, make_cache_folder
from egg_icc.store.files import write_bytes
from egg_icc.store.locks import locked

CREDIT = """\
The games and pictures come from Refbank, github.com/refbank/refbank-import, which states no licence. Cite it and each study:
boyce2024_interaction: Boyce, Hawkins, Goodman and Frank, "Interaction structure constrains the emergence of conventions in
  group communication" (PNAS 2024).
eliav2023_semantic: Eliav, Ji, Artzi and Hawkins, "Semantic uncertainty guides the extension of conventions to new referents" (2023).
hawkins2021_respect: Hawkins, Liu, Goldberg and Griffiths, "Respect the code: Speakers expect novel conventions to generalize
  within but not across social group boundaries" (CogSci 2021).
"""  # noqa: E501
_PINNED = "https://raw.githubusercontent.com/refbank/refbank-import/b55cb0da954f77e5314d12e6137671ef170cdae6"


def refbank_folder() -> Path:
    return cache_folder() / "refbank"


def download_refbank(url: str | None = None) -> Path:
    """Fetch what is missing or damaged, and return the folder of the data sets. A mirror has Refbank's own layout."""
    url, folder, known = web_folder(url or _PINNED), refbank_folder(), checksums("refbank.sha256")
    make_cache_folder(folder)
    with locked(folder):
        write_bytes(folder / "CREDIT.txt", CREDIT.encode())
        # The trials come last: without them a data set cannot be read, and without the rest it would be misread.
        for name in tqdm(
            sorted(known, key=lambda name: name.endswith("/trials.csv")), "Refbank", unit="file", leave=False
        ):
            if not is_intact(path := folder / name, known[name]):
                content = fetch(f"{url}/{name}", known[name])
                path.parent.mkdir(parents=True, exist_ok=True)
                write_bytes(path, content)
    return folder / "harmonized_data"
