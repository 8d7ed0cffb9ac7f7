"""Simulated partners and a baseline. They work from captions and word counts, and share nothing with the model."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from egg_icc.adaptation.words import cosine, is_content, tokenise

_KEPT_PER_REPETITION = 0.7
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def _content_words(texts: Sequence[str]) -> set[str]:
    return {word for text in texts for word in tokenise(text) if is_content(word)}


def best(scores: Sequence[float], generator: np.random.Generator) -> int:
    """The index of the highest score. A tie is broken at random, so that an item's place never helps."""
    return int(generator.choice(np.flatnonzero(np.asarray(scores) == max(scores))))


class SimulatedSpeaker:
    """Describes each item with its most telling caption, in partly made-up words, and gets briefer.

    Each repetition keeps 70% as many words as the one before. The words that set the target apart stay; which of the
    others do is drawn anew each time. It ignores feedback, so every variant of the model hears the same messages.
    """

    def __init__(self, captions: Sequence[Sequence[str]], private_words: float, generator: np.random.Generator) -> None:
        self._generator = generator
        true_of = [_content_words(texts) for texts in captions]
        self._descriptions = []
        for item, texts in enumerate(captions):
            rivals = true_of[:item] + true_of[item + 1 :]
            options = [(words, *self._telling(words, rivals)) for words in map(tokenise, texts)]
            self._descriptions.append(min(options, key=lambda option: option[2])[:2])
        known = sorted(set().union(*true_of))
        self._lexicon = {
            word: "".join(generator.choice(_SYLLABLES, 3)) for word in known if generator.random() < private_words
        }

    @staticmethod
    def _telling(words: list[str], rivals: list[set[str]]) -> tuple[list[int], int]:
        """The places of a few words that rule out the rivals, and the number of rivals that no word rules out."""
        places = [place for place, word in enumerate(words) if is_content(word)]
        telling: list[int] = []
        while rivals and places:
            place = min(places, key=lambda place: sum(words[place] in rival for rival in rivals))
            left = [rival for rival in rivals if words[place] in rival]
            if len(left) == len(rivals):
                break
            telling.append(place)
            rivals = left
        return telling, len(rivals)

    def speak(self, target: int, repetition: int) -> str:
        words, telling = self._descriptions[target]
        n_kept = max(len(telling), math.ceil(len(words) * _KEPT_PER_REPETITION ** (repetition - 1)))
        shuffled = self._generator.permutation(len(words))
        by_worth = sorted(shuffled, key=lambda place: (place not in telling, not is_content(words[place])))
        return " ".join(self._lexicon.get(words[place], words[place]) for place in sorted(by_worth[:n_kept]))


class BagOfWords:
    """Picks the item of the most similar earlier message of this game, by the cosine of word counts."""

    def __init__(self, n_items: int) -> None:
        self._heard: list[list[Counter[str]]] = [[] for _ in range(n_items)]

    def scores(self, message: str) -> list[float]:
        bag = Counter(tokenise(message))
        return [max((cosine(bag, other) for other in heard), default=0.0) for heard in self._heard]

    def update(self, message: str, target: int) -> None:
        self._heard[target].append(Counter(tokenise(message)))


class Listener(Protocol):
    def listen(self, message: str) -> int: ...

    def update(self, message: str, target: int) -> None: ...


class SimulatedListener:
    """Picks the item of which most of the message's words are true. Among equals, it follows precedent.

    A word is true of an item if one of its captions has it.
    """

    def __init__(self, captions: Sequence[Sequence[str]], generator: np.random.Generator) -> None:
        self._true_of = [_content_words(texts) for texts in captions]
        self._precedent = BagOfWords(len(captions))
        self._generator = generator

    def listen(self, message: str) -> int:
        words = _content_words([message])
        precedents = self._precedent.scores(message)
        scores = [len(words & true) + precedent / 2 for true, precedent in zip(self._true_of, precedents, strict=True)]
        return best(scores, self._generator)

    def update(self, message: str, target: int) -> None:
        self._precedent.update(message, target)
