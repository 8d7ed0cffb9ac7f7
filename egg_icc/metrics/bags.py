"""Items as bags of concepts, and messages as bags of symbols. A concept is one value of one attribute."""

import numpy as np
from scipy import sparse

from egg_icc.errors import InputError
from egg_icc.metrics.inputs import categories, codes
from egg_icc.metrics.messages import Messages

MAX_PAIRS = 20_000_000
"""Concepts times symbols in use."""


def bags(meanings: np.ndarray, said: Messages) -> tuple[sparse.csr_array, sparse.csr_array]:
    """How often each item has each concept `[n, C]`, and its message each symbol that is in use `[n, V]`."""
    values = codes(categories(meanings))
    sizes = values.max(axis=0) + 1
    concepts = _counts(np.indices(values.shape)[0].ravel(), (values + sizes.cumsum() - sizes).ravel(), len(said))
    spoken = said.spoken
    symbols = _counts(spoken.nonzero()[0], np.unique(said.symbols[spoken], return_inverse=True)[1], len(said))
    if concepts.shape[1] * symbols.shape[1] > MAX_PAIRS:
        raise InputError(
            f"{concepts.shape[1]:,} attribute values and {symbols.shape[1]:,} symbols make more than the limit of "
            f"{MAX_PAIRS:,} pairs; give fewer attributes"
        )
    return concepts, symbols


def _counts(rows: np.ndarray, columns: np.ndarray, n_rows: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(n_rows, columns.max(initial=-1) + 1))
