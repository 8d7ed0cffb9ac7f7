"""Random languages of several shapes, in which every word that a dictionary lists is an accident."""

from egg_icc.metrics.dictionary.corpus import Corpus
from egg_icc.metrics.dictionary.reading import DictionaryReader
from egg_icc.metrics.dictionary.words import Words
from egg_icc.metrics.meanings import Meanings
from egg_icc.metrics.messages import as_messages

RANDOM = {
    "many values": lambda r: (r.integers(50, size=(300, 6)), r.integers(100, size=(300, 6))),
    "few values": lambda r: (r.integers(2, size=(200, 9)), r.integers(3, size=(200, 4))),
    "skewed": lambda r: (r.zipf(2, (200, 3)).clip(max=9), r.zipf(1.5, (200, 4))),
    "features": lambda r: (r.random((200, 100)) < 0.05, r.integers(20, size=(200, 5))),
    "names for repeated items": lambda r: tuple(x[r.integers(60, size=600)] for x in r.integers(6, size=(2, 60, 4))),
}


def has_words(attributes, messages):  # without the folds, which cost ten times as much
    values, said = attributes.astype(int), as_messages(messages)
    corpora = (Corpus.of(Meanings.of(values), values, Words.of(said, placed), said) for placed in (True, False))
    return any(len(DictionaryReader(corpus).entries) for corpus in corpora)
