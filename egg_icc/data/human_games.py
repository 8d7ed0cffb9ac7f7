"""Fetching the games of Hawkins et al. (2020) and their photographs. They state no licence, so we ship none of them."""

import io
import json
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image
from tqdm import tqdm

from egg_icc.data.fetching import WAY_ON, checksums, fetch, is_intact, web_folder
from egg_icc.errors import RunError
from egg_icc.store.cache import cache_folder, make_cache_folder
from egg_icc.store.files import write_bytes
from egg_icc.store.locks import locked
from egg_icc.store.tables import to_csv, write_csv

CREDIT = """\
The games were played by crowd workers for Hawkins, Kwon, Sadigh and Goodman, "Continual Adaptation for Efficient
Machine Communication" (CoNLL 2020), and come from github.com/hawkrobe/continual-adaptation.
The photographs are from COCO (Lin et al., 2014), and belong to their photographers. Those of the games between two
people in challenging contexts are the smaller copies of Hua and Artzi (2024), from github.com/lil-lab/ICCA.
The others come from images.cocodataset.org. Those have no checksums, and are checked only to be whole pictures.
"""
_GITHUB = "https://raw.githubusercontent.com"
_GAMES = f"{_GITHUB}/hawkrobe/continual-adaptation/dc7474f198e3b73b88c22b086edb5785312a8e50/data"
_COPIES = f"{_GITHUB}/lil-lab/ICCA/e0d286c9e3a56a1fed7cbb42a0bf3c01767ad551/src/ICCA_data"
_COCO = "http://images.cocodataset.org/val2014"
_TABLES = {
    "listenerLesionInput.json": "model_listens.csv",
    "speakerLesionInput.json": "model_speaks.csv",
    "humanHumanEasyContext.json": "humans/simple/trials.csv",
    "modelInput.json": "humans/challenging/trials.csv",
}
_COLUMNS = ["game", "trial", "repetition", "context", "target", "message", "correct"]


def download_human_games(url: str | None = None) -> Path:
    """Fetch what is missing or damaged, and return the folder. A mirror at `url` holds all files side by side."""
    mirror, folder = url and web_folder(url), cache_folder() / "human-games"
    known = {PurePosixPath(path).name: (path, sha) for path, sha in checksums("human_games.sha256").items()}

    def bring(name: str, into: str) -> Path:
        stored, (path, checksum) = folder / into / name, known.get(name, (name, None))
        source = _COCO if checksum is None else _GAMES if name in _TABLES else _COPIES
        if not (stored.is_file() and (is_intact(stored, checksum) if checksum else _is_picture(stored.read_bytes()))):
            content = fetch(address := f"{mirror}/{name}" if mirror else f"{source}/{path}", checksum)
            if checksum is None and not _is_picture(content):
                raise RunError(f"{address} is not a whole picture, so it was not kept. {WAY_ON}")
            stored.parent.mkdir(exist_ok=True)
            write_bytes(stored, content)
        return stored

    make_cache_folder(folder)
    with locked(folder):
        write_bytes(folder / "CREDIT.txt", CREDIT.encode())
        games = {table: json.loads(bring(name, "originals").read_bytes()) for name, table in _TABLES.items()}
        pictures = sorted({trial["targetImg"] for trials in games.values() for trial in trials})
        for name in tqdm(pictures, desc="photographs", unit="file", leave=False):
            bring(name, "pictures")
        for table, trials in games.items():  # last, since a replay would leave out the games that lack a picture
            (folder / table).parent.mkdir(parents=True, exist_ok=True)
            write_csv(folder / table, to_csv(_COLUMNS, _rows(trials)))
    return folder


def _is_picture(content: bytes) -> bool:
    try:
        Image.open(io.BytesIO(content), formats=["JPEG", "PNG"]).load()
    except Exception:  # Pillow's decoders raise many kinds
        return False
    return True


def _rows(trials: list[dict[str, Any]]) -> list[list[Any]]:
    """Games, trials and repetitions count from 1."""
    numbers = {game: number for number, game in enumerate(dict.fromkeys(one["gameid"] for one in trials), 1)}
    return sorted(
        [numbers[one["gameid"]], one["trialNum"] + 1, one["repNum"] + 1, one["context_id"], one["targetImg"]]
        + [one["msg"], int(one["correct"])]
        for one in trials
    )
