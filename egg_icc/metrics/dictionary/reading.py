"""Name an item's attributes from its message, with a dictionary alone."""

import numpy as np
from scipy import sparse

from egg_icc.metrics.dictionary.choosing import NONE, choose_meanings
from egg_icc.metrics.dictionary.corpus import Corpus


class DictionaryReader:
    """Knows the meanings that a corpus gives its words."""

    def __init__(self, corpus: Corpus) -> None:
        self.meanings = corpus.meanings
        self.chosen = choose_meanings(corpus)
        self.entries = np.flatnonzero(self.chosen != NONE)
        together, count, _ = self.counts(corpus)
        # Words add up as independent witnesses, each as good as its precision.
        votes = -np.log1p(-together / (count + 1)), (self.entries, self.chosen[self.entries])
        self._votes = sparse.csr_array(votes, shape=(len(self.chosen), len(self.meanings)))
        self._is_seen = corpus.meant.sum(axis=0) > 0
        self._unsaid = np.full(len(self.meanings.is_feature), NONE, dtype=np.int32)
        self._learn_what_goes_unsaid(corpus)

    def counts(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each entry, the rows that have both its word and its meaning, its word, and its meaning."""
        said = corpus.said[:, self.entries].tocoo()
        meant = self.chosen[self.entries]
        is_true = corpus.meant[said.row, meant[said.col]] if said.nnz else None
        together, count = (np.bincount(said.col, weights, len(meant)) for weights in (is_true, None))
        return together, count, corpus.meant.sum(axis=0)[meant]

    def _learn_what_goes_unsaid(self, corpus: Corpus) -> None:
        """A value without a word, such as the singular, may be told by the lack of a word for the others."""
        attribute = self.meanings.attribute
        has_word = np.isin(np.arange(len(self.meanings)), self.chosen)
        wordless = self._is_seen & ~has_word & ~self.meanings.is_feature[attribute]
        wordless &= np.isin(attribute, attribute[has_word]) | (self.meanings.sizes == 1)[attribute]
        if wordless.any():
            meant = corpus.meant.tocoo()
            is_silent = self.read(corpus.said) == NONE
            silent = np.bincount(meant.col, is_silent[meant.row, attribute[meant.col]], len(attribute))
            (told,) = (wordless & (2 * silent > is_silent.sum(axis=0)[attribute])).nonzero()
            self._unsaid[attribute[told]] = told

    def read(self, said: sparse.csr_array) -> np.ndarray:
        """`[n, W] -> [n, A]`: the meaning that each message tells of each attribute, or `NONE`."""
        votes = (said @ self._votes).sorted_indices().tocoo()
        read = np.tile(self._unsaid, (said.shape[0], 1))
        if votes.nnz:
            cells = votes.row.astype(np.int64) * read.shape[1] + self.meanings.attribute[votes.col]
            starts = np.flatnonzero(np.diff(cells, prepend=-1))
            wins = votes.data == np.maximum.reduceat(votes.data, starts).repeat(np.diff(starts, append=len(cells)))
            cells, first = np.unique(cells[wins], return_index=True)
            read.flat[cells] = votes.col[wins][first]
        return read

    def tally(self, corpus: Corpus) -> np.ndarray:
        """Of other items' values: how many are read right, how many are asked, and how many were never seen.

        Where a message tells nothing of a category, the reader gets what a blind guess would. A feature is asked if
        the item has it or the reader names it, so that nothing is earned for the many that an item lacks.
        """
        meant = corpus.meant.tocoo()
        read = self.read(corpus.said)
        sizes = self.meanings.sizes
        attribute = self.meanings.attribute[meant.col]
        got = read[meant.row, attribute]
        is_feature = self.meanings.is_feature[attribute]
        credit = np.where(got == NONE, ~is_feature / sizes[attribute], got == meant.col)
        varies = sizes[attribute] > 1
        is_seen = self._is_seen[meant.col]
        invented = (read != NONE).sum(axis=0)[self.meanings.is_feature].sum() - credit[is_feature].sum()
        asked = varies & is_seen
        return np.array([credit[asked].sum(), asked.sum() + invented, (varies & ~is_seen).sum()])
