"""The LSTM that speaks and listens (appendix A.1)."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from egg_icc.agents.network import NetworkSettings, RecurrentNetwork

_State = tuple[Tensor, Tensor]


class LSTM(RecurrentNetwork):
    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        hidden = settings.hidden
        self.lstm = nn.LSTM(settings.embed_dim, hidden)
        self.start_symbol = nn.Parameter(torch.randn(settings.embed_dim))
        self.listening_state = nn.Parameter(torch.zeros(hidden))
        # The item enters once, as the first state. With the forget gate open, it lasts until the last symbol.
        state = self.lstm.state_dict()
        state["bias_ih_l0"][hidden : 2 * hidden] += 4.0
        state["weight_hh_l0"] *= 0.3

    def begin(self, item: Tensor) -> tuple[Tensor, _State]:
        """The item is the first hidden state, and the start symbol the first input."""
        return self.advance(self._first_state(item), self.start_symbol.expand(len(item), -1))

    def advance(self, memory: _State, symbol: Tensor) -> tuple[Tensor, _State]:
        outputs, state = self._read(symbol[None], memory)
        return outputs[0], state

    def encode_prefixes(self, message: Tensor) -> Tensor:
        """A learned vector is the first hidden state."""
        return self._read(message, self._first_state(self.listening_state.expand(message.shape[1], -1)))[0]

    def _first_state(self, hidden: Tensor) -> _State:
        hidden = hidden.expand(getattr(self.lstm, "num_layers", 1), -1, -1).contiguous()
        return hidden, torch.zeros_like(hidden)

    def _read(self, inputs: Tensor, state: _State) -> tuple[Tensor, _State]:
        # cuDNN refuses a backward pass in evaluation mode, which an adapter needs.
        refused = inputs.is_cuda and not self.lstm.training and torch.is_grad_enabled()
        with torch.backends.cudnn.flags(enabled=False) if refused else nullcontext():
            if not (inputs.is_cpu and torch.is_autocast_enabled("cpu")):
                return self.lstm(inputs, state)
        with torch.autocast("cpu", enabled=False):  # only some CPUs have an LSTM in bfloat16
            kind = self.start_symbol.dtype
            return self.lstm(inputs.to(kind), (state[0].to(kind), state[1].to(kind)))
