"""Views of a `DualRoleAgent` with the signatures of EGG's senders and receivers.

A view holds its agent and no parameters of its own. The agent never holds a view, which would make a module cycle.
"""

import warnings
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from egg_icc.agents.calling import Aux
from egg_icc.agents.channel import END, Message, with_end_symbol
from egg_icc.agents.temperature import SharesTemperature
from egg_icc.errors import InputError


class Playing(Protocol):
    """What the views need of their agent."""

    vocab_size: int
    max_len: int
    eos: bool
    training: bool
    channel: Any

    def speak(self, items: Tensor, aux_input: Aux = None) -> Message: ...

    def listen(self, message: Tensor, candidates: Tensor | None = None, aux_input: Aux = None) -> Tensor: ...

    def encode_prefixes(self, message: Tensor) -> Tensor: ...

    def respond(self, encoded: Tensor, candidates: Tensor | None, aux_input: Aux) -> Tensor: ...


class Sender(SharesTemperature):
    """Returns what EGG's sequence games expect: `max_len` symbols and then an end symbol."""

    def __init__(self, agent: Playing, one_symbol: bool) -> None:
        super().__init__()
        if one_symbol and agent.max_len != 1:
            raise InputError(f"a one-symbol game expects an agent with max_len=1, not {agent.max_len}")
        self.agent, self.one_symbol = agent, one_symbol
        self.vocab_size, self.max_len = agent.vocab_size, agent.max_len
        self.may_be_cut = not agent.eos
        """Whether to warn. `SelfPlayGame` logs the true length, and so turns it off."""

    def speakers(self) -> list[Playing]:
        return [self.agent]

    def forward(self, x: Tensor, aux_input: dict[str, Tensor] | None = None) -> Tensor | tuple[Tensor, Tensor, Tensor]:
        said = self.agent.speak(x, aux_input)
        if self.may_be_cut and not self.agent.training and (said.symbols[:, :-1] == END).any():
            self.may_be_cut = False
            warnings.warn(
                "this agent's messages have a fixed length, but EGG takes symbol 0 for their end: its message_length "
                "is wrong, and dump_interactions cuts them. Pass it variable_length=False, "
                "or use eos=True or SelfPlayGame",
                stacklevel=2,
            )
        if said.log_probs is not None and said.entropies is not None:
            if self.one_symbol:
                return said.symbols[:, 0], said.log_probs[:, 0], said.entropies[:, 0]
            # EGG ignores what follows a 0. In a fixed-length message that counts too, so the first place carries it.
            log_probs = said.log_probs if self.agent.eos else said.log_probs.sum(1, keepdim=True)
            log_probs = F.pad(log_probs, (0, self.max_len + 1 - log_probs.shape[1]))
            return F.pad(said.symbols, (0, 1), value=END), log_probs, F.pad(said.entropies, (0, 1))
        one_hot = said.as_heard(self.agent.eos, self.vocab_size, said.lengths)
        if self.one_symbol:
            return one_hot[:, 0]
        return with_end_symbol(one_hot)


class Receiver(nn.Module):
    """Tells the kind of game from the message: one-hot or symbols, a sequence or a single one."""

    def __init__(self, agent: Playing) -> None:
        super().__init__()
        self.agent, self.vocab_size = agent, agent.vocab_size

    def forward(
        self,
        message: Tensor,
        input: Tensor | None = None,
        aux_input: dict[str, Tensor] | None = None,
        lengths: Tensor | None = None,  # the agent finds the end itself, since it may have no end symbol
    ) -> Tensor | tuple[Tensor, Tensor, Tensor]:
        agent = self.agent
        if not isinstance(message, Tensor):
            raise InputError('expected one-hot symbols, but the sender samples; a Gumbel game needs channel="gumbel"')
        gumbel = message.is_floating_point()
        single = message.dim() == (2 if gumbel else 1)
        heard = message.unsqueeze(1) if single else message
        if heard.shape[1] == agent.max_len + 1:
            heard = heard[:, :-1]  # the end symbol that EGG appends to every message says nothing
        if not gumbel:
            output = agent.listen(heard, input, aux_input)
            no_choice = output.new_zeros(len(output))
            return output, no_choice, no_choice
        if single:
            return agent.listen(heard, input, aux_input)

        # EGG's Gumbel game scores the step at which symbol 0 is said. A fixed-length listener always hears it all.
        if agent.eos:
            encoded = agent.encode_prefixes(heard).transpose(0, 1)
            steps = agent.respond(encoded, input, aux_input).transpose(0, 1)
        else:
            steps = agent.listen(heard, input, aux_input).unsqueeze(0)
        # The last output stands for all later steps. Each step is contiguous, since the zoo's losses `view` it.
        step_of = torch.arange(message.shape[1], device=steps.device).clamp_(max=len(steps) - 1)
        return steps.index_select(0, step_of).transpose(0, 1)
