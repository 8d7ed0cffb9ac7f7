"""The `Path` of a recurrent cell on its kernels. Sequences are time-first, and an LSTM's cell begins at 0."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from egg_icc.agents.channel import END, Heard
from egg_icc.agents.embeddings import SymbolTable
from egg_icc.agents.network import Path, Speech
from egg_icc.agents.recurrent.passes import Hear, Hearing, Speak, Speaking, to_array
from egg_icc.agents.recurrent.pruning import prefix_tree
from egg_icc.agents.recurrent.steps import GATES, CellStep


@dataclass(frozen=True)
class CompiledCell(Path):
    kind: str
    input_weight: Tensor
    weight: Tensor
    input_bias: Tensor
    bias: Tensor
    start: Any = None
    """`[E]`: what a speaker hears first. Its first state is the item."""
    logit_bias: Tensor | None = None
    listening_state: Tensor | None = None
    """`[H]`: a listener's first state, if that is not 0."""

    def speak(self, item: Tensor, table: SymbolTable, speech: Speech) -> tuple[Tensor, Tensor]:
        symbols, one_hot = self._say(item, table, speech, "hard" if speech.straight_through else "relaxed")
        return one_hot, symbols

    def sample(self, item: Tensor, table: SymbolTable, speech: Speech) -> tuple[Tensor, Tensor]:
        return self._say(item, table, speech, "logits")

    def logits(self, item: Tensor, table: SymbolTable, symbols: Tensor, logit_factor: float) -> Tensor:
        heard = np.roll(_checked(symbols, table), 1, axis=0)
        heard[0] = -1
        states = self._hear(item, self._with_start(table), heard, None)
        return torch.nn.functional.linear(states, _scaled(table.outputs, logit_factor), self.logit_bias)

    def listen(self, table: SymbolTable, symbols: Tensor | None, one_hot: Tensor | None, prefixes: bool) -> Tensor:
        heard = None if symbols is None else _checked(symbols, table)
        states = self._hear(self._listeners_first_state(), table.inputs, heard, one_hot)
        return states if prefixes else states[-1:]

    def listen_to_end(self, table: SymbolTable, heard: Heard, eos: bool) -> Tensor:
        if heard.symbols is None or heard.one_hot is not None:
            return super().listen_to_end(table, heard, eos)
        is_last = (heard.symbols.numpy() == END) & eos
        is_last[-1] = True
        return self.listen_up_to(table, heard.symbols, is_last.argmax(0) + 1)

    def listen_up_to(self, table: SymbolTable, symbols: Tensor, lengths: np.ndarray) -> Tensor:
        """The state after the first `lengths` `[B]` of the symbols `[L, B]`: `[B, H]`."""
        steps, ends = prefix_tree(_checked(symbols, table), lengths)
        plan = Hearing(GATES[self.kind], torch.is_grad_enabled(), steps, is_tree=True)
        states = Hear.apply(plan, None, self._listeners_first_state(), table.inputs, *self._weights())
        return states.index_select(0, torch.from_numpy(ends))

    def _say(self, item: Tensor, table: SymbolTable, speech: Speech, output: Any) -> tuple[Tensor, Tensor]:
        plan = Speaking(GATES[self.kind], torch.is_grad_enabled(), speech.length, speech.noise, output)
        temperature = speech.temperature.reshape(()) if isinstance(speech.temperature, Tensor) else speech.temperature
        outputs = _scaled(table.outputs, speech.logit_factor)
        return Speak.apply(plan, temperature, outputs, self.logit_bias, item, self._with_start(table), *self._weights())

    def _hear(self, first_states: Tensor, embeddings: Tensor, symbols: Any, shares: Any) -> Tensor:
        """`[L, B, H]`, from one first state for all messages, or one for each."""
        length, batch = shares.shape[:2] if symbols is None else symbols.shape
        if len(first_states) not in (1, batch):
            raise ValueError(f"expected {len(first_states)} messages, one for each item, but got {batch}")
        mixtures = None if shares is None else to_array(shares.detach())
        steps = [
            CellStep(
                batch,
                None if number or len(first_states) == batch else np.zeros(batch, np.int64),
                None if symbols is None else symbols[number],
                None if mixtures is None else mixtures[number],
            )
            for number in range(length)
        ]
        plan = Hearing(GATES[self.kind], torch.is_grad_enabled(), steps, is_tree=False)
        return Hear.apply(plan, shares, first_states, embeddings, *self._weights()).view(length, batch, -1)

    def _listeners_first_state(self) -> Tensor:
        if self.listening_state is None:
            return self.weight.new_zeros(1, self.weight.shape[1])
        return self.listening_state[None]

    def _with_start(self, table: SymbolTable) -> Tensor:
        """The embeddings, with the start symbol's as the last."""
        return torch.cat([table.inputs, self.start[None]])

    def _weights(self) -> tuple[Tensor, ...]:
        return self.input_weight, self.weight, self.input_bias, self.bias


def _scaled(outputs: Tensor, factor: float | Tensor) -> Tensor:
    return outputs if isinstance(factor, float) and factor == 1 else outputs * factor


def _checked(symbols: Tensor, table: SymbolTable) -> np.ndarray:
    """A copy, which nothing can change before the backward pass. Kernels check no bounds."""
    copy = np.array(symbols.numpy(), np.int64, order="C")
    if not 0 <= copy.min() <= copy.max() < len(table.inputs):
        raise IndexError(f"expected symbols from 0 to {len(table.inputs) - 1}, but got {copy.min()} to {copy.max()}")
    return copy
