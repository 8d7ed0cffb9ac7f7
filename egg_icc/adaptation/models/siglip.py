"""SigLIP (Zhai et al., 2023), which puts pictures and texts into one space."""

import threading
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from cachetools import LRUCache
from PIL import Image
from torch import Tensor

from egg_icc.adaptation.words import tokenise
from egg_icc.data.encoders.hub import Checkpoint, fingerprint, pixels, placed

_KEPT_TEXTS = 20_000


class Siglip:
    """Frozen, so that all games share it. A picture's logit for a text is `scale` times their vectors' product."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self._tokenizer = checkpoint.tokenizer()
        self._device = device
        network = checkpoint.network("SiglipModel")
        self.picture_side = network.config.vision_config.image_size
        self.scale = float(network.logit_scale.exp())
        self.fingerprint = fingerprint(network)
        self._n_tokens = network.config.text_config.max_position_embeddings
        self._vision = network.vision_model.to(device)
        self._text = placed(network.text_model, device)
        self._texts: LRUCache[str, Tensor] = LRUCache(_KEPT_TEXTS)
        self._lock = threading.Lock()

    @torch.no_grad()
    def look(self, pictures: list[Image.Image]) -> Tensor:
        """Unit vectors `[B, F]`."""
        return F.normalize(self._vision(pixels(pictures).to(self._device)).pooler_output)

    def cuts(self, message: str) -> bool:
        with self._lock:
            return len(self._tokenizer(" ".join(tokenise(message)), verbose=False).input_ids) > self._n_tokens

    @torch.no_grad()
    def read(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors `[B, F]`. It was trained on texts that were padded or cut to one length, which is 64 tokens."""
        vectors = []
        with self._lock:
            for text in texts:  # one by one, so that a vector never depends on its batch
                if text not in self._texts:
                    padding = {"padding": "max_length", "truncation": True, "max_length": self._n_tokens}
                    tokens = self._tokenizer([text], **padding, return_tensors="pt").input_ids
                    self._texts[text] = F.normalize(self._text(tokens.to(self._device)).pooler_output)[0].cpu()
                vectors.append(self._texts[text])
        return torch.stack(vectors)
