"""A dictionary of a language: what each word means."""

import math
import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from egg_icc.errors import InputError
from egg_icc.metrics.dictionary.choosing import NONE
from egg_icc.metrics.dictionary.corpus import Corpus
from egg_icc.metrics.dictionary.holding_out import decipher, guessing, why_too_few
from egg_icc.metrics.dictionary.names import AttributeNames, as_text, check_width
from egg_icc.metrics.dictionary.writing import DictionaryWriter
from egg_icc.metrics.inputs import UndefinedMetricWarning, as_language, undefined
from egg_icc.metrics.meanings import Meanings
from egg_icc.metrics.messages import Messages, as_messages

if TYPE_CHECKING:
    import pandas as pd


def lexicon(
    attributes: Any, messages: Any, eos: int | str | None = None, *, max_items: int | None = None, seed: int = 0
) -> "Lexicon":
    """The dictionary of a language. A word is in it if shuffled messages would not give it its meaning.

    `attributes` are whole numbers `[n, A]`, a `DataFrame` or `Items`. `messages` are symbols `[n, L]`, or text.
    A sentence is split into words, without case or punctuation. An item that is repeated counts once, but a single
    attribute is taken for a class, and each row for another item. Nothing from `eos` on is a word.

    >>> items = [[colour, shape] for colour in range(5) for shape in range(5)]
    >>> words = lexicon(items, [[10 + shape, 20 + colour] for colour, shape in items])
    >>> words.read([[13, 21]]).tolist(), words.say([[1, 3]]).tolist(), words.gloss([[13, 21]])
    ([[1, 3]], [[13, 21]], [[(13, 'a1=3'), (21, 'a0=1')]])
    """
    words = Lexicon(attributes, messages, eos, max_items, seed)
    if not len(words) and words.why_too_few:
        warnings.warn(f"the lexicon is empty: {words.why_too_few}", UndefinedMetricWarning, stacklevel=2)
    return words


class Lexicon:
    """What `lexicon` returns. Its length is its number of words."""

    def __init__(self, attributes: Any, messages: Any, eos: int | str | None, max_items: int | None, seed: int) -> None:
        self._names = AttributeNames(attributes)
        self._eos = eos
        self._seed = seed
        text = as_text(messages)
        self._spelling = sorted({word for message in text or () for word in message})
        values, self._said = as_language(
            self._names.values(attributes), self._hear(text or messages), None, max_items, seed
        )
        self._meanings = Meanings.of(values, self._names.categories)
        check_width((~self._meanings.is_feature & (self._meanings.sizes > 1)).sum())
        self._corpus, self._reader, self._score = decipher(self._meanings, values, self._said, seed)

    def __len__(self) -> int:
        return len(self._reader.entries)

    def __repr__(self) -> str:
        return f"<Lexicon of {len(self)} words, {'each in its place' if self.placed else 'in any order'}>"

    @property
    def placed(self) -> bool:
        """Whether a word is a symbol in a place, and not a symbol anywhere."""
        return self._corpus.words.placed

    @cached_property
    def why_too_few(self) -> str | None:
        """Why these items are too few to tell whether the language can be read; None if they are enough."""
        return why_too_few(self._corpus, self._seed)

    @property
    def readability(self) -> float:
        """As the function of that name gives it. NaN if the items are too few."""
        return math.nan if self.why_too_few else self._score

    @property
    def guessing(self) -> float:
        """The readability of messages that tell nothing of these items."""
        return guessing(self._corpus)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each word, counted on the items that chose the meanings.

        - `symbol` and `place` are the word. Places count from 0, and are missing if the word order is free.
        - `meaning`, such as `colour=red`, joins `attribute` and `value`.
        - `count` is the number of messages that hold the word, and `precision` the share whose item has the meaning.
        - `recall` is the share of the items with the meaning whose message holds the word.
        - `shuffled_precision` and `shuffled_recall` are their means if the messages were shuffled.
        """
        return self._table(self._corpus)

    def table_on(self, attributes: Any, messages: Any) -> "pd.DataFrame":
        """The rows of `table`, counted on other items `[n, A]` and their messages `[n, L]`."""
        return self._table(self._other(attributes, messages))

    def n_said(self, attributes: Any, messages: Any) -> int:
        """How many words occur in the messages about other items."""
        _, count, _ = self._reader.counts(self._other(attributes, messages))
        return int(np.count_nonzero(count))

    def n_precise(self, attributes: Any, messages: Any, precision: float) -> int:
        """How many words have at least this precision on other items."""
        together, count, _ = self._reader.counts(self._other(attributes, messages))
        return int((together / np.maximum(count, 1) >= precision).sum())

    def readability_on(self, attributes: Any, messages: Any) -> float:
        """The share of other items' values `[n, A]` that this dictionary reads right from their messages `[n, L]`."""
        right, asked, _ = self._reader.tally(self._other(attributes, messages))
        return float(right / asked) if asked else undefined("readability", "these items have no value that is known")

    def read(self, messages: Any) -> Any:
        """The attributes `[n, A]` that messages `[n, L]` tell. What a message does not tell is -1.

        A feature that it does not name is 0. If some values are negative, one less than the lowest stands for -1.
        If the attributes came as a `DataFrame`, so do these, with missing values.
        """
        read = self._reader.read(self._corpus.words.held_by(self._hear(messages)))
        meanings = self._meanings
        untold = np.where(meanings.is_feature, 0, meanings.value.min(initial=0) - 1)
        values = np.where(read == NONE, untold, meanings.value[read])
        return self._names.as_given(values, (read != NONE) | meanings.is_feature)

    def matches(self, attributes: Any, messages: Any) -> np.ndarray:
        """`[n]`: how many of the meanings that each message `[n, L]` tells are true of its item `[n, A]`."""
        corpus = self._other(attributes, messages)
        meant = corpus.meant.tocoo()
        read = self._reader.read(corpus.said)
        is_told = read[meant.row, self._meanings.attribute[meant.col]] == meant.col
        return np.bincount(meant.row[is_told], minlength=len(corpus))

    def say(self, attributes: Any) -> Any:
        """Messages for items `[n, A]`: symbols `[n, L]`, filled up with `eos`.

        They are lists if the messages were text, or were of unequal length and had no end symbol.
        """
        symbols, spoken = self._writer.write(self._meanings.held_by(self._names.values(attributes)))
        if self._spelling or (self._said.eos is None and not self._said.spoken.all()):
            return [[*map(self._spell, message)] for message in Messages(symbols, spoken).lists()]
        return np.where(spoken, symbols, self._said.eos or 0).reshape(len(symbols), *self._said.given_shape)

    def gloss(self, messages: Any) -> list[list[tuple[Any, str | None]]]:
        """Messages `[n, L]` word by word: each symbol with its meaning, or with None."""
        said = self._hear(messages)
        found = iter(self._corpus.words.find(said)[1].tolist())
        meaning = dict(zip(self._reader.entries.tolist(), self._entries["meaning"], strict=True))
        symbols: list[Any] = as_text(messages) or said.lists()
        return [
            [(one, meaning.get(next(found))) for one in row[:n]] for row, n in zip(symbols, said.lengths, strict=True)
        ]

    def _hear(self, messages: Any) -> Messages:
        text = as_text(messages)
        if text and not self._spelling:
            raise InputError("these messages are text, but the dictionary's symbols are numbers")
        if not self._spelling:
            if isinstance(self._eos, str):
                raise InputError(f"the end symbol {self._eos!r} is text, but the messages are numbers")
            return as_messages(messages, self._eos)
        if text is None:
            text = [[] for _ in messages]
            if any(not isinstance(message, str) and len(message) for message in messages):
                raise InputError("these messages are numbers, but the dictionary's symbols are text")
        number = {word: index for index, word in enumerate(self._spelling)}
        end = str(self._eos)
        text = [row[: row.index(end)] if self._eos is not None and end in row else row for row in text]
        return as_messages([[number.get(word, len(number)) for word in row] for row in text])

    def _spell(self, symbol: int) -> Any:
        return self._spelling[symbol] if self._spelling else symbol

    def _other(self, attributes: Any, messages: Any) -> Corpus:
        values, said = as_language(self._names.values(attributes), self._hear(messages), None, None)
        return Corpus.of(self._meanings, values, self._corpus.words, said)

    @cached_property
    def _writer(self) -> DictionaryWriter:
        return DictionaryWriter(self._corpus, self._reader, self._said)

    @cached_property
    def _entries(self) -> dict[str, Any]:
        import pandas as pd

        entries = self._reader.entries
        words = self._corpus.words
        meanings = self._meanings
        meant = self._reader.chosen[entries]
        attributes = meanings.attribute[meant].tolist()
        values = meanings.value[meant].tolist()
        names = [self._names.names[index] for index in attributes]
        labels = [*map(self._names.label, attributes, values)]
        return {
            "symbol": [*map(self._spell, words.symbol[entries].tolist())],
            "place": pd.array(words.place[entries] if self.placed else [None] * len(entries), dtype="Int64"),
            "meaning": [
                name if meanings.is_feature[index] else f"{name}={label}"
                for index, name, label in zip(attributes, names, labels, strict=True)
            ],
            "attribute": names,
            "value": labels,
        }

    def _table(self, corpus: Corpus) -> "pd.DataFrame":
        import pandas as pd

        together, count, support = map(pd.Series, self._reader.counts(corpus))
        figures = {
            "count": count,
            "precision": together / count,
            "recall": together / support,
            "shuffled_precision": support / len(corpus),
            "shuffled_recall": count / len(corpus),
        }
        order = np.argsort(self._reader.chosen[self._reader.entries], kind="stable")
        return pd.DataFrame(self._entries | figures).iloc[order].reset_index(drop=True)
