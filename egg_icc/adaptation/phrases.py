"""Compositional data augmentation: the parts of a message that are taken to mean what the whole meant."""

import re
from collections.abc import Iterator, Sequence

from egg_icc.adaptation.words import DETERMINERS, LINKS, is_content, tokenise

_PAUSE = re.compile(r"[.,;:!?()]\s")
_SHORTEST_SPAN = 2


def _noun_phrases(words: Sequence[str]) -> Iterator[list[str]]:
    phrase: list[str] = []
    for word, following in zip(words, [*words[1:], None], strict=True):
        # "a man holding a cup" has a verb, but "a living room" and "a tall building" do not.
        is_verb = len(word) > 5 and word.endswith("ing") and following is not None and any(map(is_content, phrase))
        if word in LINKS or word in DETERMINERS or is_verb:
            yield phrase
            phrase = [word] if word in DETERMINERS else []
        else:
            phrase.append(word)
    yield phrase


def sub_phrases(message: str) -> list[tuple[str, ...]]:
    """The whole message, then its noun phrases and their head nouns, each once.

    >>> [" ".join(part) for part in sub_phrases("A man holding a red cup.")]
    ['a man holding a red cup', 'a man', 'man', 'a red cup', 'cup']
    """
    parts = [tuple(tokenise(message))]
    for clause in filter(None, map(tokenise, _PAUSE.split(message))):
        for phrase in _noun_phrases(clause):
            if any(map(is_content, phrase)):
                parts += [tuple(phrase), (phrase[-1],)]
    return list(dict.fromkeys(parts))


def sub_spans(symbols: Sequence[int]) -> list[tuple[int, ...]]:
    """The whole message, then its runs of two or more symbols: an emergent language has no known grammar.

    >>> sub_spans([7, 8, 9])
    [(7, 8, 9), (7, 8), (8, 9)]
    """
    n = len(symbols)
    spans = [
        symbols[start : start + size] for size in range(n, _SHORTEST_SPAN - 1, -1) for start in range(n - size + 1)
    ]
    return list(dict.fromkeys(map(tuple, [symbols, *spans])))
