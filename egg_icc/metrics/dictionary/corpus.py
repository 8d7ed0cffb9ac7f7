"""Items and the messages about them, as sparse tables."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from egg_icc.metrics.dictionary.words import Words
from egg_icc.metrics.meanings import Meanings
from egg_icc.metrics.messages import Messages


@dataclass(frozen=True, eq=False)
class Corpus:
    meanings: Meanings
    words: Words
    meant: sparse.csr_array
    """0/1 `[n, M]`."""
    said: sparse.csr_array
    """0/1 `[n, W]`."""
    item: np.ndarray
    """`[n]`: one number for the rows that repeat an item."""

    @classmethod
    def of(cls, meanings: Meanings, values: np.ndarray, words: Words, messages: Messages) -> "Corpus":
        meant = meanings.held_by(values)
        if (meanings.sizes > 1).sum() == 1:  # a lone attribute is a class, and each row is another of its members
            item = np.arange(len(values))
        else:  # sums of random numbers tell sets apart, without the cost of sorting long rows
            keys = np.random.default_rng(0).integers(2**63, size=len(meanings), dtype=np.uint64)
            item = np.unique(meant.astype(np.uint64) @ keys, return_inverse=True)[1]
        return cls(meanings, words, meant, words.held_by(messages), item)

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, rows: np.ndarray) -> "Corpus":
        return replace(self, meant=self.meant[rows], said=self.said[rows], item=self.item[rows])

    def with_words(self, words: Words, messages: Messages) -> "Corpus":
        return replace(self, words=words, said=words.held_by(messages))

    def in_a_perfect_code(self) -> "Corpus":
        """The same items, with a word of its own for each meaning."""
        places = self.meanings.attribute if self.words.placed else np.full(len(self.meanings), self.words.place[0])
        return replace(self, words=Words(places, np.arange(len(places))), said=self.meant)
