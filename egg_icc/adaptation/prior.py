"""The pretrained model, and what it says about its domain: the fixed side of the KL term."""

import hashlib
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from egg_icc.adaptation.models.describer import Anchors, Describer

_TABLE_BYTES = 256 * 2**20
_CHUNK = 256


class Prior:
    """Never changes, so all the adapters of one model share it."""

    def __init__(self, model: Describer, domain: Tensor) -> None:
        self.model = model
        with torch.no_grad():
            model.calibrate(domain)
            self._codes = model.encode(domain)

    @cached_property
    def digest(self) -> str:
        """Tells this model from any other."""
        digest = hashlib.sha256("\n".join(map(str, self.model.words)).encode())
        for weights in self.model.state_dict().values():
            digest.update(weights.numpy().tobytes())
        return digest.hexdigest()

    @torch.no_grad()
    def _describe(self, codes: Tensor) -> Anchors:
        captions = self.model.greedy(codes)
        return Anchors(codes, captions, self.model.remember(captions, codes))

    @cached_property
    def _table(self) -> list[tuple[tuple[int, ...], Tensor]] | None:
        """Each item's caption and log-probabilities, unless a large vocabulary or domain makes them too big to keep."""
        table: list[tuple[tuple[int, ...], Tensor]] = []
        for codes in self._codes.split(_CHUNK):
            chunk = self._describe(codes)
            if not table and chunk.initial.nbytes / len(codes) * len(self._codes) > _TABLE_BYTES:
                return None
            table += zip(chunk.captions, chunk.initial.split([*map(len, chunk.captions)]), strict=True)
        return table

    def anchors(self, n: int, generator: np.random.Generator) -> Anchors:
        """Draw `n` different items of the domain, or all of a smaller one."""
        rows = generator.choice(len(self._codes), min(n, len(self._codes)), replace=False).tolist()
        if self._table is None:
            return self._describe(self._codes[rows])
        captions, initial = zip(*(self._table[row] for row in rows), strict=True)
        return Anchors(self._codes[rows], list(captions), torch.cat(initial))
