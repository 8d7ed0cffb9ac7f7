"""What `--model` may name."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path

import torch
from torch import Tensor

from egg_icc.adaptation.experienced import Experienced
from egg_icc.adaptation.models.describer import Describer
from egg_icc.adaptation.models.frozen_vlm import FrozenVLM
from egg_icc.adaptation.models.siglip import Siglip
from egg_icc.adaptation.models.vlm import VisionLanguageCaptioner
from egg_icc.adaptation.seeding import fixed_seed
from egg_icc.data.encoders.features import PictureEncoder
from egg_icc.data.encoders.hub import Checkpoint
from egg_icc.errors import InputError

CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"
MATCHER = "google/siglip-base-patch16-224"
_RECIPE = 1
"""Raise this with any change to how our models look at a picture, so that cached pictures are done again."""
_KINDS: dict[str, Callable[[Checkpoint, str], Describer | Siglip]] = {
    "idefics3": lambda checkpoint, device: VisionLanguageCaptioner(FrozenVLM(checkpoint, device)),
    "siglip": Siglip,
}


@dataclass(frozen=True)
class Pretrained:
    model: Describer | Siglip | Experienced
    digest: str
    """Tells its weights from any others."""
    version: str | None
    """Names its cache of pictures. A user's own code may change at any time, so it has none."""

    def items(self, paths: Sequence[Path], quiet: bool) -> dict[Path, Tensor]:
        """An item for each picture that can be read."""
        if isinstance(self.model, Experienced):
            return self.model.senses.encoder.features(paths, quiet)
        return PictureEncoder(self.model.look, self.model.picture_side, self.version, batch_size=1).features(
            paths, quiet
        )

    def cuts(self, message: str) -> bool:
        """Whether the network reads only the beginning of this message."""
        return (self.model.senses if isinstance(self.model, Experienced) else self.model).cuts(message)


def device_for(no_cuda: bool) -> str:
    return "cuda" if not no_cuda and torch.cuda.is_available() else "cpu"


def _is_own(name: str) -> bool:
    return re.fullmatch(r"\w[\w.]*:\w+", name) is not None and not Path(name).exists()


def check_kind(name: str, flag: str = "--model") -> None:
    """Refuse a model that is missing or of the wrong kind, before its weights are fetched."""
    if _is_own(name) or os.path.isfile(Path(name).expanduser()):  # noqa: PTH113 (never raises)
        return
    if name.endswith(".pt") and not os.path.isdir(Path(name).expanduser()):  # noqa: PTH112 (never raises)
        raise InputError(f"{flag} {name}: there is no such file; `egg-icc fit-matcher --out FILE` makes a matcher")
    if (kind := Checkpoint(name, flag, quiet=True).kind) not in _KINDS:
        raise InputError(
            f"{flag} {name} is a {kind} model. Give a captioner of the kind of {CAPTIONER}, a matcher of the kind of "
            f"{MATCHER}, or your own Describer as module:Class"
        )


def open_model(name: str, flag: str = "--model", no_cuda: bool = False, quiet: bool = False) -> Pretrained:
    """`name` is a hub id, a folder, a fitted matcher's file, or `module:Class` for a `Describer` without arguments."""
    if os.path.isfile(path := Path(name).expanduser()):  # noqa: PTH113 (never raises)
        fitted = Experienced.load(path, device_for(no_cuda), quiet)
        return Pretrained(fitted, _digest([fitted.senses.fingerprint, *fitted.judge.parameters()]), None)
    if _is_own(name):
        model = _own(name, flag)
        return Pretrained(model, _digest(model.state_dict().values()), None)
    check_kind(name, flag)
    checkpoint = Checkpoint(name, flag, quiet)
    return _loaded(checkpoint, checkpoint.version, device_for(no_cuda))


@lru_cache(maxsize=2)  # a model and its partner; runs that follow each other in a process share what these computed
def _loaded(checkpoint: Checkpoint, version: str, device: str) -> Pretrained:
    model = _KINDS[checkpoint.kind](checkpoint, device)
    return Pretrained(model, _digest([torch.as_tensor(model.fingerprint)]), f"{version} recipe {_RECIPE}")


def _own(name: str, flag: str) -> Describer:
    module, _, attribute = name.partition(":")
    try:
        make = getattr(import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot load {flag} {name}: {error}") from error
    with fixed_seed():  # a resumed run must meet the same weights
        model = make()
    if not isinstance(model, Describer):
        raise InputError(f"{flag} {name} must make an egg_icc.adaptation.Describer, not a {type(model).__name__}")
    return model.eval()


def _digest(weights: Iterable[Tensor]) -> str:
    digest = hashlib.sha256()
    for part in weights:
        digest.update(part.cpu().double().numpy().tobytes())
    return digest.hexdigest()
