"""Pretrained networks in the format of `transformers`, from the Hugging Face hub or from a folder."""

import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from egg_icc.errors import InputError, import_extra

_CONFIG = "config.json"
_NEEDED = ["*.safetensors", "*.json", "*.model", "*.txt"]


@dataclass(frozen=True)
class Checkpoint:
    """A hub id or a folder, and the flag that named it.

    Files are fetched first and loaded from their folder. Given a hub id, `transformers` would ask the hub to convert
    weights that are not safetensors. No pickle is opened, and no code of the model's is run.
    """

    name: str
    flag: str = field(default="--model", compare=False)
    quiet: bool = field(default=False, compare=False)

    @contextmanager
    def _loading(self) -> Iterator[Any]:
        transformers = import_extra("transformers", "images")
        logging = transformers.logging
        verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()  # it would list the weights that are not used
        if self.quiet:
            logging.disable_progress_bar()
        try:
            yield transformers
        except Exception as error:  # the hub's client raises many kinds
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"cannot load {self.flag} {self.name}, as a hub id or as a folder: {cause}") from error
        finally:
            logging.set_verbosity(verbosity)
            if self.quiet and had_bars:
                logging.enable_progress_bar()

    @property
    def _local(self) -> Path | None:
        return folder if (folder := Path(self.name).expanduser()).is_dir() else None

    @cached_property
    def _config(self) -> Path:
        """A copy that is on disk is kept, so that a new commit on the hub never changes a study's model."""
        if self._local:
            return self._local / _CONFIG
        hub = import_extra("huggingface_hub", "images")
        with self._loading():
            kept = hub.try_to_load_from_cache(self.name, _CONFIG)
            return Path(kept if isinstance(kept, str) else hub.hf_hub_download(self.name, _CONFIG))

    @cached_property
    def folder(self) -> Path:
        """The hub's library fetches whatever its cache lacks of that commit."""
        if self._local:
            return self._local
        download, commit = import_extra("huggingface_hub", "images").snapshot_download, self._config.parent.name
        with self._loading():
            return Path(download(self.name, revision=commit, allow_patterns=_NEEDED, ignore_patterns=["*/*"]))

    @property
    def kind(self) -> str:
        """From the configuration alone, so that a model of the wrong kind is not downloaded."""
        config = self._config
        with self._loading():
            return str(json.loads(config.read_bytes())["model_type"])

    @property
    def version(self) -> str:
        """Changes whenever the weights may have. On the hub, the folder is named by its commit."""
        return " ".join(sorted(map(stamp, self._local.glob("*.*")))) if self._local else self._config.parent.name

    def network(self, class_name: str) -> Any:
        """The frozen network, in single precision."""
        if not any(self.folder.glob("*.safetensors")):
            raise InputError(f"{self.flag} {self.name} has no safetensors weights, and other formats can run code")
        with self._loading() as transformers:
            network, loading = getattr(transformers, class_name).from_pretrained(
                self.folder, use_safetensors=True, output_loading_info=True, dtype=torch.float32
            )
        if missing := sorted(key for key in loading["missing_keys"] if not key.endswith("num_batches_tracked")):
            # transformers would only warn, and leave them random.
            raise InputError(f"{self.flag} {self.name} lacks {len(missing)} of its weights, such as {missing[0]}")
        return network.eval().requires_grad_(False)

    def tokenizer(self) -> Any:
        folder = self.folder
        with self._loading() as transformers:
            return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def fingerprint(network: nn.Module) -> Tensor:
    """Enough of the weights to tell this network from another, wherever it is stored."""
    return torch.stack([weights.flatten()[0] for weights in network.parameters()])


def stamp(path: Path) -> str:
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns}"


def pixels(pictures: list[Image.Image], mean: Tensor | float = 0.5, deviation: Tensor | float = 0.5) -> Tensor:
    """`[B, 3, side, side]`, normalised. The defaults are SigLIP's, which is also the encoder of SmolVLM."""
    return ((torch.from_numpy(np.array(pictures)) / 255 - mean) / deviation).permute(0, 3, 1, 2)


class _PackedLinear(nn.Module):
    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        self.packed, self.bias = torch.ops.mkldnn._reorder_linear_weight(plain.weight, 64), plain.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, "none", [], "")


def placed(network: nn.Module, device: str) -> Any:
    """A frozen network, ready to run on `device`. On x86 its linear layers go through oneDNN, with packed weights.

    On AMD's CPUs that is twice as fast as torch's default. Half precision would be faster still, but a message's
    score would then depend on what shared its batch, and a resumed run could choose otherwise.
    """
    if device == "cpu" and torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64"):
        for parent in [one for one in network.modules() if not isinstance(one, nn.MultiheadAttention)]:
            for name in [name for name, child in parent.named_children() if isinstance(child, nn.Linear)]:
                setattr(parent, name, _PackedLinear(getattr(parent, name)))
    return network.to(device)
