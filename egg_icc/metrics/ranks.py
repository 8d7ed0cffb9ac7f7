"""Rank correlation, which is fast on the millions of small whole numbers that distances are."""

import numpy as np


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's rho of two sequences, neither of which is constant."""
    x = _centred_ranks(first)
    y = _centred_ranks(second)
    return float(np.clip(x @ y / np.sqrt((x @ x) * (y @ y)), -1, 1))


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks about their mean, with ties averaged. Small integers are counted, which spares the sort."""
    levels = values.astype(np.intp) if values.dtype.kind == "u" else np.unique(values, return_inverse=True)[1]
    counts = np.bincount(levels)
    return (counts.cumsum() - counts / 2 - len(values) / 2).take(levels)
