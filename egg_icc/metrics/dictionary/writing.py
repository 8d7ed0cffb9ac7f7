"""Write an item's message with a dictionary alone."""

import numpy as np
from scipy import sparse

from egg_icc.metrics.dictionary.choosing import NONE
from egg_icc.metrics.dictionary.corpus import Corpus
from egg_icc.metrics.dictionary.reading import DictionaryReader
from egg_icc.metrics.messages import Messages


class DictionaryWriter:
    """Says each meaning with the word that is most often said for it, and fills up with words that mean nothing."""

    def __init__(self, corpus: Corpus, reader: DictionaryReader, messages: Messages) -> None:
        self._words = corpus.words
        self._chosen = reader.chosen
        self._turns = messages.turns
        self._width = self._turns * max(messages.given_shape[-1], 1)
        together, _, support = reader.counts(corpus)
        self._recall = np.zeros(len(corpus.words))
        self._count = corpus.said.sum(axis=0)
        self._recall[reader.entries] = together / support
        self._n_rows = len(messages)
        self._shortest = messages.lengths.min()
        self._longest = messages.lengths.max()
        found = corpus.words.find(messages)[1]
        self._usual_place = np.bincount(found, messages.spoken.nonzero()[1]) / np.bincount(found).clip(min=1)

    def write(self, meant: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """`[n, M] ->` symbols `[n, L]`, and which of them are spoken."""
        words = np.full((meant.shape[0], self._width), NONE)
        if not len(self._words):
            return words, words != NONE
        if self._words.placed:
            self._in_places(meant, words)
        else:
            self._in_the_usual_order(meant, words)
        return self._words.symbol[words], words != NONE

    def _in_places(self, meant: sparse.csr_array, words: np.ndarray) -> None:
        fillers = np.full(self._width, NONE)
        needed = np.zeros(words.shape, dtype=bool)
        for place in np.unique(self._words.place):
            (here,) = (self._words.place == place).nonzero()
            rows, fitting = self._fitting(meant, here)
            rows, best = np.unique(rows, return_index=True)
            words[rows, place], fillers[place] = fitting[best], self._filler(here)
            empty = self._count[fillers[place]] * (self._chosen[fillers[place]] == NONE)
            n_ended = self._n_rows - self._count[here].sum()
            needed[:, place] = (words[:, place] != NONE) | (empty >= n_ended)
        # A turn goes on as far as its last word, and wherever the speaker more often has a filler than has ended.
        backwards = needed.reshape(len(words), self._turns, -1)[..., ::-1]
        spoken = np.logical_or.accumulate(backwards, axis=2)[..., ::-1].reshape(words.shape)
        np.copyto(words, fillers, where=spoken & (words == NONE))

    def _in_the_usual_order(self, meant: sparse.csr_array, words: np.ndarray) -> None:
        rows, fitting = self._fitting(meant, np.arange(len(self._words)))
        fits = _rank_in_row(rows) < self._longest
        rows = rows[fits]
        fitting = fitting[fits]
        order = np.lexsort((self._usual_place[fitting], rows))
        words[rows, _rank_in_row(rows)] = fitting[order]
        # A message that is too short gets a filler. If there is none, to repeat a word says nothing false.
        filler = self._filler(np.arange(len(self._words)))
        repeats = (self._chosen[filler] != NONE) & (words[:, :1] != NONE)
        lacking = (words == NONE) & (np.arange(self._width) < self._shortest)
        np.copyto(words, np.where(repeats, words[:, :1], filler), where=lacking)

    def _fitting(self, meant: sparse.csr_array, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a row and a word, one for each of the row's meanings that has any, with the likeliest first."""
        among = among[self._chosen[among] != NONE]
        among = among[np.argsort(-self._recall[among], kind="stable")]
        best = among[np.sort(np.unique(self._chosen[among], return_index=True)[1])]
        pairs = meant[:, self._chosen[best]].sorted_indices().tocoo()
        return pairs.row, best[pairs.col]

    def _filler(self, among: np.ndarray) -> int:
        """The commonest word without a meaning, or else the commonest."""
        return int(among[np.lexsort((self._count[among], self._chosen[among] == NONE))[-1]])


def _rank_in_row(rows: np.ndarray) -> np.ndarray:
    return np.arange(len(rows)) - rows.searchsorted(rows)
