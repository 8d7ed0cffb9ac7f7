"""A GRU in the LSTM's place. It is not in the paper."""

import torch
from torch import Tensor, nn

from egg_icc.agents.network import NetworkSettings, RecurrentNetwork


class GRU(RecurrentNetwork):
    one_symbol_logit_scale = 1.0

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        hidden = settings.hidden
        self.cell = nn.GRUCell(settings.embed_dim, hidden)
        self.start_symbol = nn.Parameter(torch.randn(settings.embed_dim))
        self.listening_state = nn.Parameter(torch.zeros(hidden))
        # The item enters once, as the first state. With the update gate nearly shut, it lasts until the last symbol.
        self.cell.state_dict()["bias_ih"][hidden : 2 * hidden] += 2.0

    def begin(self, item: Tensor) -> tuple[Tensor, Tensor]:
        return self.advance(item, self.start_symbol.expand(len(item), -1))

    def advance(self, memory: Tensor, symbol: Tensor) -> tuple[Tensor, Tensor]:
        state = self.cell(symbol, memory)
        return state, state

    def encode_prefixes(self, message: Tensor) -> Tensor:
        states = [self.listening_state.expand(message.shape[1], -1)]
        for symbol in message:
            states.append(self.cell(symbol, states[-1]))
        return torch.stack(states[1:])
