"""The LSTM that speaks and listens (appendix A.1). Sequences are time-first: `[L, B, D]`."""

from typing import Any

import torch
from torch import Tensor, nn

from egg_icc.agents.recurrent_loop import RecurrentLoop


class Recurrent(nn.Module):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(hidden, hidden)
        self.start_symbol = nn.Parameter(torch.randn(hidden))
        self.listening_state = nn.Parameter(torch.zeros(hidden))
        # The item enters once, as the first state. With the forget gate open, it lasts until the last symbol.
        state = self.lstm.state_dict()
        state["bias_ih_l0"][hidden : 2 * hidden] += 4.0
        state["weight_hh_l0"] *= 0.3

    def speak(
        self, item: Tensor, table: Tensor, readout: Tensor, noise: Tensor, temperature: float
    ) -> tuple[Tensor, Tensor]:
        """Say one symbol for each row of `noise`: one-hot `[L, B, V]` and long `[L, B]`."""
        lstm: Any = self.lstm
        inputs = torch.cat([table, self.start_symbol[None]])
        gate_table = torch.addmm(lstm.bias_ih_l0 + lstm.bias_hh_l0, inputs, lstm.weight_ih_l0.T)
        return RecurrentLoop.apply(item, gate_table, lstm.weight_hh_l0, readout, noise, temperature)

    def follow(self, item: Tensor, embedded: Tensor) -> Tensor:
        """The speaker's state before each symbol of a given message: `[L, B, D]`."""
        inputs = torch.cat([self.start_symbol.expand(1, *item.shape), embedded[:-1]])
        return self._states(item, inputs)

    def encode(self, embedded: Tensor) -> Tensor:
        """What the listener makes of a whole message: `[B, D]`."""
        return self.encode_prefixes(embedded)[-1]

    def encode_prefixes(self, embedded: Tensor) -> Tensor:
        """What the listener makes of the message up to each symbol: `[L, B, D]`."""
        return self._states(self.listening_state.expand(embedded.shape[1:]), embedded)

    def _states(self, first: Tensor, inputs: Tensor) -> Tensor:
        first = first[None].contiguous()
        return self.lstm(inputs, (first, torch.zeros_like(first)))[0]
