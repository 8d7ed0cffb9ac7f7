"""Drawing candidate messages with a user's EGG sender, and hearing them with the receiver.

The modules run their own `forward` in evaluation mode, on a batch in which each round is repeated for its candidates.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from egg_icc.agents.calling import Aux, for_each_candidate
from egg_icc.agents.channel import END, as_one_hot, still_speaking
from egg_icc.agents.roles import Sender
from egg_icc.errors import InputError
from egg_icc.play.egg_wrappers import ONE_SYMBOL_SENDERS, RECURRENT_SENDERS, find_wrapper, is_one_of
from egg_icc.play.pragmatic_noise import CandidateNoise
from egg_icc.play.seats import has_fixed_length


def speak_and_listen(
    sender: nn.Module, receiver: nn.Module, targets: Any, contexts: Any, aux_input: Aux, noise: CandidateNoise
) -> tuple[Tensor, Tensor]:
    """The candidates, long `[B, N, L]` and as wide as the sender's messages, and the receiver's scores `[B, N, K]`."""
    shape = (noise.n_rounds, noise.n_candidates)
    repeated_aux = for_each_candidate(aux_input, *shape)

    # A user's module may draw from torch's global generators, even in evaluation mode.
    with torch.random.fork_rng(devices=[noise.like.device] if noise.like.is_cuda else []):
        if isinstance(sender, Sender):
            message = _message_of_our_agent(sender, targets, aux_input, noise)
        else:
            message = _message_of_a_wrapper(sender, for_each_candidate(targets, *shape), repeated_aux, noise)
        symbols = message.argmax(-1) if message.is_floating_point() else message
        symbols = symbols.reshape(len(message), -1)
        is_spoken = still_speaking((symbols == END).long())
        scores = _scores(receiver, message, is_spoken.sum(1), for_each_candidate(contexts, *shape), repeated_aux)

    if not has_fixed_length(sender):
        symbols = symbols * is_spoken
    return symbols.unflatten(0, shape), scores.unflatten(0, shape)


def _message_of_a_wrapper(sender: nn.Module, targets: Any, aux_input: Aux, noise: CandidateNoise) -> Tensor:
    wrapper = find_wrapper(sender, RECURRENT_SENDERS + ONE_SYMBOL_SENDERS)
    if wrapper is None:
        raise InputError(
            f"drawing candidates needs a DualRoleAgent, or a sender that has one of EGG's "
            f"{', '.join(RECURRENT_SENDERS + ONE_SYMBOL_SENDERS)}; {type(sender).__name__} has none"
        )

    def add_noise(_layer: nn.Module, _arguments: Any, logits: Tensor) -> Tensor:
        """In evaluation mode, the wrapper takes the argmax of what this returns."""
        return logits + noise.draw(1, logits.shape[-1]).view(logits.shape)

    gives_logits = wrapper.agent if is_one_of(wrapper, ONE_SYMBOL_SENDERS) else wrapper.hidden_to_output
    with gives_logits.register_forward_hook(add_noise):
        output = sender(targets, aux_input)
    return output[0] if isinstance(output, tuple) else output


def _message_of_our_agent(sender: Any, targets: Any, aux_input: Aux, noise: CandidateNoise) -> Tensor:
    """In the form that the view gives a stock game."""
    drawn = noise.draw(sender.max_len, sender.vocab_size)
    symbols = sender.agent.perturbed_symbols(targets, drawn, aux_input).flatten(0, 1)
    symbols = symbols[:, 0] if sender.one_symbol else F.pad(symbols, (0, 1), value=END)
    return as_one_hot(symbols, sender.vocab_size, drawn) if sender.agent.channel == "gumbel" else symbols


def _scores(receiver: nn.Module, *inputs: Any) -> Tensor:
    """A receiver that samples its answer returns only that, so its logits are read on their way to the wrapper."""
    logits: list[Tensor] = []
    sampler = find_wrapper(receiver, ("ReinforceWrapper",))
    if sampler is not None:
        with sampler.agent.register_forward_hook(lambda _layer, _arguments, output: logits.append(output)):
            _listen(receiver, *inputs)
        return logits[-1]
    output = _listen(receiver, *inputs)
    scores = output[0] if isinstance(output, tuple) else output
    if not isinstance(scores, Tensor) or not scores.is_floating_point():
        raise InputError("expected the receiver to give a score for each item, or to choose through a ReinforceWrapper")
    return scores


def _listen(receiver: nn.Module, message: Tensor, lengths: Tensor, contexts: Any, aux_input: Aux) -> Any:
    """Call the receiver as the stock game for this kind of message does."""
    is_gumbel = message.is_floating_point()
    is_one_symbol = message.dim() == (2 if is_gumbel else 1)
    if is_one_symbol:
        return receiver(message, contexts, aux_input)
    if not is_gumbel:
        return receiver(message, contexts, aux_input, lengths)
    after_each_symbol = receiver(message, contexts, aux_input)
    return after_each_symbol[torch.arange(len(message), device=message.device), lengths - 1]
