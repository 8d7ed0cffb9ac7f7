"""A `DualRoleAgent` in the captioner's place."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from egg_icc.adaptation.models.decoding import Symbols
from egg_icc.adaptation.models.describer import Describer
from egg_icc.adaptation.phrases import sub_spans
from egg_icc.adaptation.settings import AdapterSettings
from egg_icc.agents import DualRoleAgent
from egg_icc.agents.channel import END, until_end
from egg_icc.errors import InputError


class SymbolicDescriber(Describer):
    """All of the agent's speaker adapts. A message is a sequence of symbols, or their numbers with spaces between."""

    def __init__(self, agent: DualRoleAgent) -> None:
        super().__init__()
        if agent.n_features is None:
            raise InputError("a PartnerAdapter needs items as feature vectors, but this agent has its own item_encoder")
        self.agent = agent
        self.n_features = agent.n_features

    def next_log_probs(self, messages: Sequence[Symbols], codes: Tensor) -> Tensor:
        lengths = torch.tensor([len(message) for message in messages])
        width = int(lengths.max())
        padded = torch.tensor([message + (END,) * (width - len(message)) for message in messages])
        return self.agent.next_symbol_log_probs(padded, codes)[torch.arange(width) < lengths[:, None]]

    @torch.no_grad()
    def greedy(self, codes: Tensor) -> list[Symbols]:
        return [self._cut(row) for row in self.agent.speak(codes).symbols.tolist()]

    def say(self, code: Tensor, settings: AdapterSettings) -> Tensor:
        return self.write(self.greedy(code[None])[0])

    def write(self, symbols: Symbols) -> Tensor:
        return torch.tensor(symbols)

    def _cut(self, symbols: list[int]) -> Symbols:
        return tuple(until_end(symbols, self.agent.eos))

    def read(self, message: Any) -> Symbols:
        try:
            symbols = torch.as_tensor([*map(int, message.split())] if isinstance(message, str) else message)
        except (RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"an agent's messages are sequences of whole numbers, not {message!r:.60}") from error
        if symbols.ndim != 1 or symbols.is_floating_point() or not 1 <= len(symbols) <= self.agent.max_len:
            raise InputError(f"this agent's messages are 1 to {self.agent.max_len} whole numbers, not {message!r:.60}")
        if symbols.min() < 0 or symbols.max() >= self.agent.vocab_size:
            raise InputError(
                f"this agent's symbols are 0 to {self.agent.vocab_size - 1}, but it got {symbols.tolist()}"
            )
        return self._cut(symbols.long().tolist())

    def parts(self, message: Any) -> list[Symbols]:
        return sub_spans(self.read(message))
