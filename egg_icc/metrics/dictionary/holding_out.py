"""Score a dictionary on items that did not choose its meanings, and choose by that what a word is."""

from typing import NamedTuple

import numpy as np

from egg_icc.metrics.dictionary.corpus import Corpus
from egg_icc.metrics.dictionary.reading import DictionaryReader
from egg_icc.metrics.dictionary.words import Words
from egg_icc.metrics.meanings import Meanings
from egg_icc.metrics.messages import Messages

LEAST_FOR_A_PERFECT_CODE = 0.9
MOST_UNSEEN = 0.25

_AS_GOOD = 0.02  # of what the better dictionary gains over an empty one
_PLENTY = 30  # items with a value, with which a word for it is always found


class Decipherment(NamedTuple):
    """A corpus with one kind of word, a reader who has seen all of it, and the score of readers who have not."""

    corpus: Corpus
    reader: DictionaryReader
    score: float


def decipher(meanings: Meanings, values: np.ndarray, said: Messages, seed: int) -> Decipherment:
    """Symbols in places or symbols anywhere: whichever reads other items better, or else needs fewer words."""
    placed = Corpus.of(meanings, values, Words.of(said, placed=True), said)
    corpora = placed, placed.with_words(Words.of(said, placed=False), said)
    first, second = (Decipherment(one, DictionaryReader(one), _share(_held_out(one, seed))) for one in corpora)
    if not len(first.reader.entries) or not len(second.reader.entries):
        return second if len(second.reader.entries) else first
    if abs(second.score - first.score) > _AS_GOOD * abs(max(first.score, second.score) - guessing(placed)):
        return second if second.score > first.score else first
    return second if len(second.reader.entries) < len(first.reader.entries) else first


def guessing(corpus: Corpus) -> float:
    """What a reader with an empty dictionary scores."""
    sizes, is_feature = (
        each[corpus.meanings.attribute] for each in (corpus.meanings.sizes, corpus.meanings.is_feature)
    )
    asked = corpus.meant.sum(axis=0) * (sizes > 1)
    return float(asked @ (~is_feature / sizes) / max(asked.sum(), 1))


def why_too_few(corpus: Corpus, seed: int) -> str | None:
    """The items are too few if even a perfect code for them would not be read."""
    n_items = len(np.unique(corpus.item))
    first = np.unique(corpus.item, return_index=True)[1]
    if not (corpus.meanings.sizes > 1).any():
        return "all items are the same"
    if corpus.meant[first].sum(axis=0).min() >= _PLENTY:
        return None
    right, asked, unseen = _held_out(corpus.in_a_perfect_code(), seed)
    too_few = f"{n_items} distinct items are too few for so many values"
    if unseen > MOST_UNSEEN * (asked + unseen):
        return f"{too_few} ({unseen / (asked + unseen):.0%} of a held-out item's values are in none of the others)"
    if right < LEAST_FOR_A_PERFECT_CODE * asked:
        return f"{too_few} (even a code with a word for each value would score {right / asked:.2f})"
    return None


def _held_out(corpus: Corpus, seed: int) -> np.ndarray:
    """The tally, summed over folds. An item's repeats share its fold, or a memorised message would pass as read."""
    n_items = corpus.item.max() + 1
    n_folds = n_items if n_items <= 20 else 10 if n_items <= 2000 else 5
    folds = np.random.default_rng(seed).permutation(n_items)[corpus.item] % n_folds
    tally = np.zeros(3)
    for fold in range(n_folds if n_items > 1 else 0):
        tally += DictionaryReader(corpus[folds != fold]).tally(corpus[folds == fold])
    return tally


def _share(tally: np.ndarray) -> float:
    return float(tally[0] / max(tally[1], 1))
