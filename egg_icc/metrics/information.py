"""Entropy and mutual information, in bits, from counts."""

import numpy as np
from scipy import sparse

from egg_icc.metrics.inputs import codes


def column_entropies(columns: np.ndarray) -> np.ndarray:
    """`[n, C] -> [C]`."""
    shares = (np.unique(column, return_counts=True)[1] / len(column) for column in columns.T)
    return np.array([share @ np.log2(1 / share) for share in shares])


def mutual_information(columns: np.ndarray, attributes: np.ndarray) -> np.ndarray:
    """`[n, C]`, `[n, A] -> [C, A]`: what each column tells about each attribute."""
    n, n_attributes = attributes.shape
    values = codes(attributes)
    sizes = values.max(axis=0) + 1
    owner = np.repeat(np.arange(n_attributes), sizes)
    holders = _indicators(values + sizes.cumsum() - sizes)
    value_counts = holders.sum(axis=0)
    information = np.zeros((columns.shape[1], n_attributes))
    for place, column in enumerate(codes(columns).T):
        joint = (_indicators(column[:, None]).T.tocsr() @ holders).tocoo()
        independent = np.bincount(column)[joint.row] * value_counts[joint.col] / n
        terms = joint.data * np.log2(joint.data / independent) / n
        information[place] = np.bincount(owner[joint.col], weights=terms, minlength=n_attributes)
    return information.clip(min=0)


def _indicators(indices: np.ndarray) -> sparse.csr_array:
    """A 0/1 matrix whose rows have ones at the given indices."""
    starts = np.arange(0, indices.size + 1, indices.shape[1])
    return sparse.csr_array((np.ones(indices.size), indices.ravel(), starts))
