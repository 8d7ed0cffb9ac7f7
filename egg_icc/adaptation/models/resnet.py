"""Features of pictures from a frozen, pretrained ResNet, through a cache."""

import hashlib
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from PIL import Image, ImageOps
from torch import Tensor
from tqdm import tqdm

from egg_icc.errors import InputError, import_extra
from egg_icc.store.cache import cache_folder
from egg_icc.store.files import read_tensors, write_tensors

_BATCH_SIZE = 16
_PICTURES_PER_SHARD = 128
_MAX_PIXELS = 120_000_000
_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])  # ImageNet's


def open_picture(path: Path, side: int) -> Image.Image:
    """Upright and in RGB, as a viewer shows it. A large JPEG is decoded at less than its size, but at least `side`."""
    with Image.open(path) as stored:
        if stored.width * stored.height > _MAX_PIXELS:
            raise ValueError(f"it has more than {_MAX_PIXELS:,} pixels")
        stored.draft("RGB", (side, side))
        upright = ImageOps.exif_transpose(stored)
    if upright.mode.startswith("I"):  # 16 bits, which converting would clip to white
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA")).convert("RGB")


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns}"


class ResNet:
    """`name` is a hub id or a folder. The network is loaded only if a picture is not in the cache."""

    def __init__(self, name: str, side: int, cuda: bool = True) -> None:
        name = str(Path(name).expanduser()) if name.startswith("~") else name
        self._name, self._side = name, side
        self._device = "cuda" if cuda and torch.cuda.is_available() else "cpu"
        local = sorted(_stamp(path) for path in Path(name).glob("*") if path.is_file()) if Path(name).is_dir() else []
        key = hashlib.sha256(repr((local or name, side)).encode()).hexdigest()[:16]
        self._folder = cache_folder() / "features" / key

    @cached_property
    def _network(self) -> Any:
        transformers = import_extra("transformers", "images")
        if Path(self._name).is_dir() and not Path(self._name, "config.json").is_file():  # it would guess from the name
            raise InputError(f"cannot load --encoder {self._name}: the folder has no config.json")
        verbosity = transformers.logging.get_verbosity()
        try:
            transformers.logging.set_verbosity_error()  # it would list the classifier's weights, which are not used
            kind = transformers.AutoConfig.from_pretrained(self._name, trust_remote_code=False).model_type
            if kind == "resnet":
                network, loading = transformers.ResNetModel.from_pretrained(
                    self._name, use_safetensors=True, output_loading_info=True
                )
        except Exception as error:  # the hub's client raises many kinds
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"cannot load --encoder {self._name}, as a hub id or as a folder: {cause}") from error
        finally:
            transformers.logging.set_verbosity(verbosity)
        if kind != "resnet":
            raise InputError(f"--encoder must be a ResNet in the format of transformers, but {self._name} is a {kind}")
        if missing := sorted(key for key in loading["missing_keys"] if not key.endswith("num_batches_tracked")):
            # transformers would only warn, and leave them random.
            raise InputError(f"--encoder {self._name} lacks {len(missing)} of a ResNet's weights, such as {missing[0]}")
        return network.float().eval().to(self._device, memory_format=torch.channels_last)

    @torch.no_grad()
    def _encode(self, pictures: Sequence[Image.Image]) -> Tensor:
        pixels = torch.from_numpy(np.array(pictures)) / 255
        pixels = ((pixels - _MEAN) / _DEVIATION).permute(0, 3, 1, 2).to(self._device)
        return self._network(pixels).pooler_output.flatten(1).cpu()

    def _cached(self, wanted: set[str]) -> dict[str, Tensor]:
        found: dict[str, Tensor] = {}
        for shard in sorted(self._folder.glob("*.pt")):
            try:
                stored = read_tensors(shard)
            except InputError:  # damaged, so its pictures are done again
                continue
            pairs = zip(stored["stamps"], stored["features"], strict=True)
            found |= {stamp: features for stamp, features in pairs if stamp in wanted}
        return found

    def _extract(self, paths: Sequence[Path], bar: tqdm) -> dict[Path, Tensor]:
        features: dict[Path, Tensor] = {}
        for start in range(0, len(paths), _BATCH_SIZE):
            pictures = {}
            for path in paths[start : start + _BATCH_SIZE]:
                try:  # the whole picture, without the usual crop, since a player sees all of it
                    pictures[path] = open_picture(path, self._side).resize((self._side, self._side))
                except Exception as error:  # Pillow's decoders raise many kinds
                    bar.write(f"skipped {path}: it cannot be read as a picture ({error})", file=sys.stderr)
            if pictures:
                features |= zip(pictures, self._encode([*pictures.values()]), strict=True)
            bar.update(min(_BATCH_SIZE, len(paths) - start))
        return features

    def features(self, paths: Sequence[Path]) -> dict[Path, Tensor]:
        """A vector for each picture. One that is missing or unreadable is named on stderr and left out."""
        stamps = {}
        for path in paths:
            try:
                stamps[path] = _stamp(path)
            except (OSError, ValueError) as error:
                print(f"skipped {path}: {getattr(error, 'strerror', error)}", file=sys.stderr)
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / ".lock"):
            known = self._cached(set(stamps.values()))
            left = [path for path, stamp in stamps.items() if stamp not in known]
            with tqdm(total=len(left), desc="ResNet features", unit="picture", disable=not left) as bar:
                for start in range(0, len(left), _PICTURES_PER_SHARD):
                    extracted = self._extract(left[start : start + _PICTURES_PER_SHARD], bar)
                    if shard := {stamps[path]: features for path, features in extracted.items()}:
                        name = hashlib.sha256(repr(list(shard)).encode()).hexdigest()[:16]
                        content = {"stamps": list(shard), "features": torch.stack([*shard.values()])}
                        write_tensors(self._folder / f"{name}.pt", content)
                        known |= shard
        return {path: known[stamp] for path, stamp in stamps.items() if stamp in known}
