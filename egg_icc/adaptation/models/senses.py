"""The two small frozen networks of the experienced matcher: DINOv2 for figures, and MiniLM for what is said of them."""

import threading
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from cachetools import LRUCache
from PIL import Image, ImageOps
from torch import Tensor
from tqdm import tqdm

from egg_icc.adaptation.words import tokenise
from egg_icc.data.encoders.features import PictureEncoder
from egg_icc.data.encoders.hub import Checkpoint, fingerprint, pixels, placed
from egg_icc.errors import InputError

PICTURE_MODEL = "facebook/dinov2-small"
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
OUTLINE_SIDE = 16
_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])  # ImageNet's
_SIDE = 168
_KEPT_TEXTS = 50_000
_BATCH_SIZE = 64


def framed(picture: Image.Image) -> Image.Image:
    """Without its white margin, and in the middle of a white square. So a figure is the same however it was saved."""
    figure = picture.crop(ImageOps.invert(picture.convert("L")).point(lambda ink: ink > 64).getbbox())
    return ImageOps.expand(
        ImageOps.pad(figure, (max(figure.size),) * 2, color="white"), max(figure.size) // 16, "white"
    )


class Senses:
    def __init__(self, eye: Checkpoint, ear: Checkpoint, device: str) -> None:
        seeing = eye.network("Dinov2Model")
        hearing = ear.network("BertModel")
        self.encoder = PictureEncoder(self.look, _SIDE, f"{eye.version} framed recipe 1", batch_size=1, frame=framed)
        self.fingerprint = torch.cat([fingerprint(seeing), fingerprint(hearing)])
        self._eye = placed(seeing, device)
        self._ear = placed(hearing, device)
        self._device = device
        self._tokenizer = ear.tokenizer()
        self._n_tokens = hearing.config.max_position_embeddings
        self._texts: LRUCache[str, Tensor] = LRUCache(_KEPT_TEXTS)
        self._lock = threading.Lock()

    @torch.no_grad()
    def look(self, pictures: list[Image.Image]) -> Tensor:
        """For each framed picture, two unit vectors in a row: a coarse outline, and what the network sees."""
        small = [picture.convert("L").resize((OUTLINE_SIDE,) * 2, Image.Resampling.BOX) for picture in pictures]
        outlines = torch.from_numpy(np.array(small)).flatten(1).float()
        states = self._eye(pixels(pictures, _MEAN, _DEVIATION).to(self._device)).last_hidden_state.cpu()
        seen = torch.cat([states[:, 0], states[:, 1:].mean(dim=1)], dim=1)
        return torch.cat([F.normalize(outlines - outlines.mean(dim=1, keepdim=True)), F.normalize(seen)], dim=1)

    def cuts(self, message: str) -> bool:
        with self._lock:
            return len(self._tokenizer(" ".join(tokenise(message)), verbose=False).input_ids) > self._n_tokens

    @torch.no_grad()
    def read(self, messages: Sequence[str], quiet: bool = True) -> Tensor:
        """Unit vectors `[B, D]`. A text is read once, in a batch of its own length, so nothing is padded."""
        texts = [" ".join(tokenise(message)) for message in messages]
        by_length = defaultdict(list)
        with self._lock:
            vectors = {text: self._texts.get(text) for text in texts}
            for text in (text for text, vector in vectors.items() if vector is None):
                tokens = self._tokenizer(text, truncation=True, max_length=self._n_tokens).input_ids
                by_length[len(tokens)].append((text, tokens))
            batches = [
                some[n : n + _BATCH_SIZE] for some in by_length.values() for n in range(0, len(some), _BATCH_SIZE)
            ]
            for batch in batches if quiet else tqdm(batches, "reading", unit="batch"):
                states = self._ear(torch.tensor([tokens for _, tokens in batch], device=self._device)).last_hidden_state
                for (text, _), vector in zip(batch, F.normalize(states.mean(dim=1)).cpu(), strict=True):
                    vectors[text] = self._texts[text] = vector
        return torch.stack([vectors[text] for text in texts])  # type: ignore[misc]


def open_senses(picture_model: str, text_model: str, device: str, quiet: bool) -> Senses:
    eye = Checkpoint(picture_model, "--picture_model", quiet)
    ear = Checkpoint(text_model, "--text_model", quiet)
    for one, kind, example in ((eye, "dinov2", PICTURE_MODEL), (ear, "bert", TEXT_MODEL)):
        if one.kind != kind:
            raise InputError(f"{one.flag} {one.name} is a {one.kind} model. Give one of the kind of {example}")
    return Senses(eye, ear, device)
