"""Text as words."""

import math
import unicodedata
from collections.abc import Mapping

import regex
from icu4py.breakers import WordBreaker

from egg_icc.errors import InputError

# Chinese and Japanese have no spaces, so each of their characters is a word. So is each emoji.
_WORD = regex.compile(r"(?V1)[\p{Han}\p{Hiragana}\p{So}]|[\w--\p{Han}--\p{Hiragana}]+(?:'\p{Latin}+)?")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")

DETERMINERS = frozenset(
    """a an the this that these those some any each every another its his her their my your our""".split()  # noqa: SIM905
)
LINKS = frozenset(
    """about above across against along among and are around as at atop be been behind being below beneath beside
    between both but by can close contains down filled for from front full has have he here i image in inside into is
    it it's left like looks made middle near next no not of off on onto or out outside over photo picture right see she
    shows sit sits stand stands target there there's they through to top towards under underneath up very was we wears
    were what where which while who with without you""".split()  # noqa: SIM905
)
"""English words that join noun phrases, or that frame a description without being part of it."""


def tokenise(text: str) -> list[str]:
    """The words of a text in lower case. Punctuation is dropped, unless it is all there is.

    >>> tokenise("The man's RED hat!"), tokenise("红星"), tokenise(":-)")
    (['the', "man's", 'red', 'hat'], ['红', '星'], [':-)'])
    """
    if not isinstance(text, str):
        raise InputError(f"a captioner's messages are text, not {type(text).__name__}")
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return _WORD.findall(text) or text.split()


def first_words(text: str, most: int) -> str:
    """The text itself, unless it has more words than that.

    >>> first_words("A kite!", 2), first_words("A red kite!", 2)
    ('A kite!', 'a red')
    """
    return " ".join(words[:most]) if len(words := tokenise(text)) > most else text


def count_words(text: str) -> int:
    """What stands between spaces is one word. In a script without spaces, ICU's dictionaries find the words.

    >>> count_words("A t-shirt, red"), count_words("黑色的狗。")
    (3, 3)
    """
    return sum(
        sum(_WORD.search(piece) is not None for piece in WordBreaker(run, "und")) if _UNSPACED.search(run) else 1
        for run in text.split()
    )


def is_content(word: str) -> bool:
    """Whether a word can say something about an item."""
    return word not in DETERMINERS and word not in LINKS


def cosine(one: Mapping[str, float], other: Mapping[str, float]) -> float:
    """Of two bags of words."""
    product = sum(weight * other.get(word, 0) for word, weight in one.items())
    return product and product / (math.hypot(*one.values()) * math.hypot(*other.values()))
