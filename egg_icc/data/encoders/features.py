"""From picture files to vectors, through a cache."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from egg_icc.data.encoders.hub import stamp
from egg_icc.data.readers.picture_files import open_picture, reading_version
from egg_icc.errors import InputError, RunError
from egg_icc.store.cache import cache_folder, make_cache_folder
from egg_icc.store.files import read_tensors, write_tensors
from egg_icc.store.locks import taking_turns

_BATCHES_PER_SHARD = 8


@dataclass(frozen=True)
class PictureEncoder:
    """`look` takes square RGB pictures of `side` pixels, and gives `[B, F]`. It is called only for those not cached."""

    look: Callable[[list[Image.Image]], Tensor]
    side: int
    version: str | None
    """Two encoders share their cache if they have the same version and side. Without a version, nothing is cached."""
    batch_size: int = 16
    frame: Callable[[Image.Image], Image.Image] = Image.Image.copy
    """What is done to a picture before it is resized to a square."""

    def features(self, paths: Sequence[Path], quiet: bool = False) -> dict[Path, Tensor]:
        """A vector for each picture. One that is missing or unreadable is named on stderr and left out."""
        stamps = {}
        for path in paths:
            try:
                stamps[path] = stamp(path) + reading_version(path)
            except (OSError, ValueError) as error:
                print(f"skipped {path}: {getattr(error, 'strerror', error)}", file=sys.stderr)
        if (folder := self._cache()) is None:
            with _bar(len(stamps), quiet) as bar:
                return self._extract([*stamps], bar)
        shard_size = _BATCHES_PER_SHARD * self.batch_size
        with taking_turns(folder / ".lock"):
            known = _cached(folder, set(stamps.values()))
            left = [path for path in stamps if stamps[path] not in known]
            with _bar(len(left), quiet) as bar:
                for start in range(0, len(left), shard_size):
                    extracted = self._extract(left[start : start + shard_size], bar)
                    if shard := {stamps[path]: features for path, features in extracted.items()}:
                        name = hashlib.sha256(repr(list(shard)).encode(errors="replace")).hexdigest()[:16]
                        content = {"stamps": list(shard), "features": torch.stack([*shard.values()])}
                        with suppress(RunError):  # a cache that is full costs only time
                            write_tensors(folder / f"{name}.pt", content)
                        known |= shard
        return {path: known[stamps[path]] for path in stamps if stamps[path] in known}

    def _cache(self) -> Path | None:
        if self.version is None:
            return None
        key = hashlib.sha256(repr((self.version, self.side)).encode()).hexdigest()[:16]
        folder = cache_folder() / "features" / key
        try:
            make_cache_folder(folder)
        except InputError as error:
            print(f"each run encodes the pictures again, as it {error}", file=sys.stderr)
            return None
        return folder

    @torch.no_grad()
    def _extract(self, paths: Sequence[Path], bar: tqdm) -> dict[Path, Tensor]:
        features: dict[Path, Tensor] = {}
        for start in range(0, len(paths), self.batch_size):
            pictures = {}
            for path in paths[start : start + self.batch_size]:
                try:  # the whole picture, without the usual crop, since a player sees all of it
                    pictures[path] = self.frame(open_picture(path, self.side)).resize((self.side, self.side))
                except Exception as error:  # Pillow's decoders raise many kinds
                    bar.write(f"skipped {path}: it cannot be read as a picture ({error})", file=sys.stderr)
            if pictures:
                features |= zip(pictures, self.look([*pictures.values()]).float().cpu(), strict=True)
            bar.update(min(self.batch_size, len(paths) - start))
        return features


def _bar(total: int, quiet: bool) -> tqdm:
    return tqdm(total=total, desc="encoding", unit="picture", disable=quiet or not total)


def _cached(folder: Path, wanted: set[str]) -> dict[str, Tensor]:
    found: dict[str, Tensor] = {}
    for shard in sorted(folder.glob("*.pt")):
        try:
            stored = read_tensors(shard)
        except InputError:  # damaged, so its pictures are done again
            continue
        pairs = zip(stored["stamps"], stored["features"], strict=True)
        found |= {one: features.clone() for one, features in pairs if one in wanted}
    return found
