"""What a `PartnerAdapter` needs of a model: a distribution over messages for each item."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from egg_icc.adaptation.models.decoding import END, State, Symbols, beam_search, greedy_search
from egg_icc.adaptation.phrases import sub_phrases
from egg_icc.adaptation.settings import AdapterSettings
from egg_icc.errors import InputError

MAX_SPOKEN_WORDS = 20


@dataclass(frozen=True)
class Anchors:
    """Items of the domain, the pretrained model's greedy captions, and what its `remember` gave for them."""

    codes: Tensor
    captions: list[Symbols]
    initial: Tensor


class Describer(nn.Module, ABC):
    """A model that describes items. Subclass it to let a captioner of your own adapt to a partner.

    An item is a vector `[F]`, and a message is a tuple of symbols, which are whole numbers and finish with `end`.
    Set `n_features` to F, and write `read`, `write` and `next_log_probs`. To play on a folder of pictures, write
    `look` too. The parameters that require gradients are the ones that adapt.
    """

    n_features: int
    end: int = END
    words: Sequence[Any] = ()
    """What each symbol stands for, if the model takes up new words."""
    picture_side: int = 224
    _beam_margin = math.inf

    @abstractmethod
    def read(self, message: Any) -> Symbols:
        """A message in the partner's form as symbols, the last of which is `end`."""

    @abstractmethod
    def write(self, symbols: Symbols) -> Any:
        """Symbols, without the `end`, as a message in the partner's form."""

    @abstractmethod
    def next_log_probs(self, messages: Sequence[Symbols], codes: Tensor) -> Tensor:
        """For B messages and codes `[B, D]`, the distribution from which each symbol was drawn: `[T, V]`.

        There is a row for each symbol of the first message, then for each of the second, and so on. A row depends only
        on the item's code and on the symbols before it.
        """

    def look(self, pictures: list[Image.Image]) -> Tensor:
        """B pictures, in RGB and `picture_side` pixels square, as items `[B, F]`."""
        raise InputError(f"{type(self).__name__} cannot play on pictures, since it has no method look")

    def encode(self, items: Tensor) -> Tensor:
        """The frozen part: items `[B, F]` as codes `[B, D]`. By default they are the same."""
        return items

    def parts(self, message: Any) -> list[Symbols]:
        """The message, then its sub-phrases. By default it is text, and they are its noun phrases and their heads."""
        phrases = (" ".join(words) for words in sub_phrases(message)[1:])
        return list(dict.fromkeys(map(self.read, [message, *phrases])))

    @torch.no_grad()
    def greedy(self, codes: Tensor) -> list[Symbols]:
        """For codes `[B, D]`, each item's message when the likeliest symbol is taken at every step."""
        return greedy_search(self._step, self._start(codes), MAX_SPOKEN_WORDS, self.end)

    @torch.no_grad()
    def say(self, code: Tensor, settings: AdapterSettings) -> Any:
        """The best message for one code `[D]`, in the partner's form."""
        search = MAX_SPOKEN_WORDS, settings.beam_width, settings.length_penalty
        return self.write(beam_search(self._step, self._start(code[None]), *search, self.end, self._beam_margin))

    def _start(self, codes: Tensor) -> State:
        return torch.zeros(len(codes), 0, dtype=torch.long), codes

    def _step(self, words: Tensor, state: State) -> tuple[Tensor, State]:
        said, codes = torch.cat([state[0], words[:, None]], dim=1), state[1]  # an end stands before the first word
        return self._next([tuple(row[1:]) for row in said.tolist()], codes), (said, codes)

    def _next(self, prefixes: list[Symbols], codes: Tensor) -> Tensor:
        """What may be said after prefixes of one length: `[B, V]`."""
        log_probs = self.next_log_probs([(*prefix, self.end) for prefix in prefixes], codes)
        return log_probs.unflatten(0, (len(prefixes), -1))[:, -1].clone()

    def evidence(self, messages: Sequence[Symbols], codes: Tensor) -> Tensor:
        """The log-likelihoods `[B]` that a listener compares."""
        return self.scores(messages, codes)[0]

    def cuts(self, message: Any) -> bool:
        """Whether `read` keeps only the beginning of this message."""
        return False

    def new_words(self, message: Any) -> list[Any]:
        """The message's words that have no symbol yet."""
        return []

    def add_words(self, words: Sequence[Any]) -> None:
        """Give each word the next free symbol, and add it to `words`."""

    # A model with a large vocabulary overrides these, so that an update never holds a distribution over all of it.

    def calibrate(self, domain: Tensor) -> None:
        """Called once, on an adapter's own copy of the model, with the items of its domain."""

    def prepare(self, messages: Sequence[Symbols], codes: Tensor, captions: Sequence[Symbols]) -> None:
        """Called before an update, with its phrases, its context, and the model's own captions that are new to it."""

    def remember(self, captions: Sequence[Symbols], codes: Tensor) -> Tensor:
        """What `scores` needs of the pretrained model for the KL term, with a row for each symbol."""
        return self.next_log_probs(captions, codes)

    def scores(
        self, messages: Sequence[Symbols], codes: Tensor, anchors: Anchors | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor] | None]:
        """log P(message | item) `[B]`, and the initial and today's next-word log-probabilities along the anchors."""
        if anchors is None:
            return message_log_probs(self.next_log_probs(messages, codes), messages), None
        log_probs = self.next_log_probs([*messages, *anchors.captions], torch.cat([codes, anchors.codes]))
        log_probs, anchored = log_probs.split([len(log_probs) - len(anchors.initial), len(anchors.initial)])
        return message_log_probs(log_probs, messages), (anchors.initial, anchored)


def flatten(messages: Sequence[Symbols]) -> tuple[Tensor, Tensor]:
    """All the messages' symbols in a row, and the index of the message that each came from: `[T]`, `[T]`."""
    symbols = np.fromiter(chain.from_iterable(messages), dtype=np.int64)
    owners = np.repeat(np.arange(len(messages), dtype=np.int64), [len(message) for message in messages])
    return torch.from_numpy(symbols), torch.from_numpy(owners)


def message_log_probs(next_log_probs: Tensor, messages: Sequence[Symbols]) -> Tensor:
    """log P(message | item) `[B]`, from what `Describer.next_log_probs` returned."""
    symbols, owners = flatten(messages)
    if next_log_probs.ndim != 2 or len(next_log_probs) != len(symbols):
        raise InputError(
            f"next_log_probs must give a row for each of {len(symbols)} symbols, not {list(next_log_probs.shape)}"
        )
    chosen = next_log_probs.gather(1, symbols[:, None])[:, 0]
    return chosen.new_zeros(len(messages)).index_add(0, owners, chosen)
