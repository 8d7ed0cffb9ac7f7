"""The item and symbol embeddings of one role, and pointing (section 3.1.1)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

K = dict(item_init=1.0, item_gain=8.0, sym_init=1.0, sym_gain=8.0, ln=0, forget=0.0, hh=1.0, ff=2, pos=1.0, marker=1.0, eye=0, item_out=1.0)


class Embeddings(nn.Module):
    def __init__(self, n_features, vocab_size, hidden, item_encoder=None) -> None:
        super().__init__()
        self.items = nn.Parameter(torch.randn(n_features, hidden) * K["item_init"] / K["item_gain"])
        self.symbols = nn.Parameter(torch.randn(vocab_size, hidden) * K["sym_init"] / K["sym_gain"])

    def table(self):
        return self.symbols * K["sym_gain"]

    def _scale(self, items):
        return K["item_gain"] / torch.linalg.vector_norm(items, dim=-1).clamp(min=1)

    def embed(self, items, aux_input=None):
        e = (items @ self.items) * self._scale(items).unsqueeze(-1)
        return (F.layer_norm(e, e.shape[-1:]) if K["ln"] else e) * K["item_out"]

    def point(self, encoded, candidates, aux_input=None):
        if K["ln"] > 1:
            return torch.bmm(encoded, self.embed(candidates).mT) / K["item_out"]
        return torch.bmm(encoded @ self.items.T, candidates.mT) * self._scale(candidates).unsqueeze(1)

    def point_among(self, encoded, items):
        if K["ln"] > 1:
            return encoded @ self.embed(items).T / K["item_out"]
        return encoded @ ((items @ self.items) * self._scale(items).unsqueeze(-1)).T
