"""Items as bags of concepts, and messages as bags of symbols. A concept is one value of one attribute."""

import numpy as np
from scipy import sparse

from egg_icc.errors import InputError
from egg_icc.metrics.inputs import categories
from egg_icc.metrics.meanings import Meanings
from egg_icc.metrics.messages import Messages

MAX_PAIRS = 20_000_000
"""Concepts times symbols in use."""


def bags(attributes: np.ndarray, said: Messages) -> tuple[sparse.csr_array, sparse.csr_array]:
    """How often each item has each concept `[n, C]`, and its message each symbol that is in use `[n, V]`."""
    values = categories(attributes)
    concepts = Meanings.of(values).held_by(values)
    alphabet, columns = np.unique(said.symbols[said.spoken], return_inverse=True)
    if concepts.shape[1] * len(alphabet) > MAX_PAIRS:
        raise InputError(
            f"{concepts.shape[1]:,} attribute values and {len(alphabet):,} symbols make more than the limit of "
            f"{MAX_PAIRS:,} pairs; give fewer attributes"
        )
    occurrences = np.ones(len(columns)), (said.spoken.nonzero()[0], columns)
    return concepts, sparse.csr_array(occurrences, shape=(len(said), len(alphabet)))
