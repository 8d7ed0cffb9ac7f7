"""Messages as sets of words. A word is a symbol in a place, or a symbol anywhere."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from egg_icc.metrics.messages import Messages

ANYWHERE = -1


@dataclass(frozen=True, eq=False)
class Words:
    """The words that some messages hold, in the order of their places and symbols."""

    place: np.ndarray
    """From 0, or `ANYWHERE` for all of them."""
    symbol: np.ndarray

    @classmethod
    def of(cls, said: Messages, placed: bool) -> "Words":
        places = _places(said)[said.spoken.nonzero()[1]]
        symbols = said.symbols[said.spoken]
        alphabet, letters = np.unique(symbols, return_inverse=True)
        if not placed:
            return cls(np.full(len(alphabet), ANYWHERE), alphabet)
        place, letter = np.divmod(np.unique(places * len(alphabet) + letters), max(len(alphabet), 1))
        return cls(place, alphabet[letter])

    def __len__(self) -> int:
        return len(self.symbol)

    @property
    def placed(self) -> bool:
        return ANYWHERE not in self.place[:1]

    def find(self, said: Messages) -> tuple[np.ndarray, np.ndarray]:
        """For each symbol that is spoken, in reading order: its row, and its word or -1."""
        rows, columns = said.spoken.nonzero()
        symbols = said.symbols[said.spoken]
        if not len(self):
            return rows, np.full(len(rows), -1)
        places = _places(said)[columns] if self.placed else ANYWHERE
        alphabet = np.unique(self.symbol)
        keys = self.place * len(alphabet) + alphabet.searchsorted(self.symbol)
        at = keys.searchsorted(places * len(alphabet) + alphabet.searchsorted(symbols)).clip(max=len(self) - 1)
        return rows, np.where((self.place[at] == places) & (self.symbol[at] == symbols), at, -1)

    def held_by(self, said: Messages) -> sparse.csr_array:
        """0/1 `[n, W]`: the words of each message."""
        rows, words = self.find(said)
        known = words >= 0
        return sparse.csr_array((np.ones(known.sum()), (rows[known], words[known])), (len(said), len(self))).sign()


def _places(said: Messages) -> np.ndarray:
    """Each column's place in the messages as they came, which does not depend on how long the longest turn is."""
    turn, within = np.divmod(np.arange(said.symbols.shape[1]), said.symbols.shape[1] // said.turns)
    return turn * said.given_shape[-1] + within
