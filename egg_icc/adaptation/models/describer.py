"""What a `PartnerAdapter` needs of a model: a distribution over messages for each item."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from egg_icc.settings.repeated import AdapterSettings

Symbols = tuple[int, ...]


class Describer(nn.Module, ABC):
    """A model that describes items. Its parameters that require gradients are the ones that adapt."""

    n_features: int
    words: list[str]
    """The text of each symbol, where symbols stand for words."""

    @abstractmethod
    def encode(self, items: Tensor) -> Tensor:
        """The frozen part: `[B, F]` -> codes `[B, D]`."""

    @abstractmethod
    def next_log_probs(self, messages: Sequence[Symbols], codes: Tensor) -> Tensor:
        """Teacher-forced `[T, V]`: a row for each symbol of the first message, then of the second, and so on."""

    @abstractmethod
    def greedy(self, codes: Tensor) -> list[Symbols]:
        """Each item's message when the likeliest symbol is taken at every step."""

    @abstractmethod
    def say(self, code: Tensor, settings: AdapterSettings) -> Any:
        """The best message for one item, in the partner's form."""

    @abstractmethod
    def read(self, message: Any) -> Symbols:
        """A message in the partner's form as symbols."""

    @abstractmethod
    def parts(self, message: Any) -> list[Symbols]:
        """The message, then its sub-phrases."""

    def evidence(self, messages: Sequence[Symbols], codes: Tensor) -> Tensor:
        """The log-likelihoods `[B]` that a listener compares."""
        return message_log_probs(self.next_log_probs(messages, codes), messages)

    def new_words(self, message: Any) -> list[str]:
        """The message's words that have no symbol yet."""
        return []

    def add_words(self, words: Sequence[str]) -> None:
        """Give each word the next free symbol."""


def flatten(messages: Sequence[Symbols]) -> tuple[Tensor, Tensor]:
    """All the messages' symbols in a row, and the index of the message that each came from: `[T]`, `[T]`."""
    symbols = np.fromiter(chain.from_iterable(messages), dtype=np.int64)
    owners = np.repeat(np.arange(len(messages), dtype=np.int64), [len(message) for message in messages])
    return torch.from_numpy(symbols), torch.from_numpy(owners)


def message_log_probs(next_log_probs: Tensor, messages: Sequence[Symbols]) -> Tensor:
    """log P(message | item) `[B]`, from what `Describer.next_log_probs` returned."""
    symbols, owners = flatten(messages)
    chosen = next_log_probs.gather(1, symbols[:, None])[:, 0]
    return chosen.new_zeros(len(messages)).index_add(0, owners, chosen)
