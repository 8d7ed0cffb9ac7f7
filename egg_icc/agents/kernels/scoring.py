"""`channel.chosen_and_entropies` on kernels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from egg_icc.agents.kernels import choosing
from egg_icc.agents.kernels.compiling import run


class Score(torch.autograd.Function):
    """The symbols must have been drawn from these logits, as no bounds are checked."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, symbols: Tensor) -> tuple[Tensor, Tensor]:
        rows = _rows(logits)
        best = rows.argmax(1)
        shares = np.empty(rows.shape, np.float32)
        scores = np.empty((3, len(rows)), np.float32)
        ctx.symbols = symbols.numpy().flatten()
        run(choosing.softmax, shares, rows, best, 1.0)
        run(choosing.score, scores, shares, rows, best, ctx.symbols)
        chosen, entropies, ctx.means = scores
        ctx.save_for_backward(logits, torch.from_numpy(shares))
        return torch.from_numpy(chosen.reshape(symbols.shape)), torch.from_numpy(entropies.reshape(symbols.shape))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_chosen: Tensor, d_entropies: Tensor) -> tuple[Tensor, None]:
        logits, shares = ctx.saved_tensors
        d_logits = np.empty(shares.shape, np.float32)
        d_scores = (d_chosen.numpy().flatten(), d_entropies.numpy().flatten())
        run(choosing.score_backward, d_logits, *d_scores, ctx.means, _rows(shares), _rows(logits), ctx.symbols)
        return torch.from_numpy(d_logits.reshape(logits.shape)), None


def _rows(x: Tensor) -> np.ndarray:
    return x.contiguous().numpy().reshape(-1, x.shape[-1])
