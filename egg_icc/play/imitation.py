"""Imitation in a user's game: a listener's own sender learns to say what the listener heard."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.channel import END, as_one_hot, still_speaking
from egg_icc.agents.roles import Sender
from egg_icc.errors import InputError
from egg_icc.play.egg_wrappers import ONE_SYMBOL_SENDERS, RECURRENT_SENDERS, find_wrapper, is_one_of
from egg_icc.play.fast_modules import is_accelerated, teacher_forced_logits
from egg_icc.play.seats import has_fixed_length


class Call(NamedTuple):
    """One call of a module."""

    module: Any
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    output: Any


class Utterance:
    """What a sender did in one game."""

    choice: Call | None = None
    """The call of the part that chose the symbols."""
    sent: Any = None
    """What the game got. A wrapper around that part may have changed the symbols."""


def symbol_chooser(sender: nn.Module) -> Any:
    """The part of a sender that draws its symbols, and so can learn to draw others."""
    ours = next((module for module in sender.modules() if isinstance(module, Sender)), None)
    chooser = ours or find_wrapper(sender, RECURRENT_SENDERS + ONE_SYMBOL_SENDERS)
    if chooser is None:
        raise InputError(
            f"imitation needs a DualRoleAgent, or a sender that has one of EGG's "
            f"{', '.join(RECURRENT_SENDERS + ONE_SYMBOL_SENDERS)}; {type(sender).__name__} has none"
        )
    return chooser


@contextmanager
def recording(sender: nn.Module) -> Iterator[Utterance]:
    utterance = Utterance()

    def note_choice(module: nn.Module, arguments: tuple[Any, ...], keywords: dict[str, Any], output: Any) -> None:
        utterance.choice = Call(module, arguments, keywords, output)

    def note_sent(_module: nn.Module, _arguments: Any, output: Any) -> None:
        utterance.sent = output

    with (
        symbol_chooser(sender).register_forward_hook(note_choice, with_kwargs=True),
        sender.register_forward_hook(note_sent),
    ):
        yield utterance


def imitation_loss(heard: Utterance, own: Utterance) -> Tensor:
    """The mean loss, per symbol, of a sender at saying what was `heard`, given the inputs of its `own` utterance.

    No gradient reaches the speaker.
    """
    if heard.choice is None or own.choice is None or heard.sent is None:
        raise InputError("imitation saw no call of the sender; let the game call self.sender(...), and not its forward")
    speaker = heard.choice.module
    symbols = _symbols(heard.choice.output)
    counts = torch.ones_like(symbols)
    if not is_one_of(speaker, ONE_SYMBOL_SENDERS):
        symbols = symbols[:, : speaker.max_len]  # the end symbol that EGG appends was never chosen
        counts = counts[:, : speaker.max_len]
        if not has_fixed_length(speaker):
            counts = still_speaking((_symbols(heard.sent)[:, : speaker.max_len] == END).long())

    logits = _logits(own.choice, symbols)
    losses = F.cross_entropy(logits.flatten(0, 1), symbols.flatten(), reduction="none").view_as(symbols)
    return ((losses * counts).sum(1) / counts.sum(1)).mean()


def _symbols(output: Any) -> Tensor:
    """Long `[B, L]`, from what any sender returns. The argmax of a relaxed symbol is a sample like any other."""
    message = output[0] if isinstance(output, tuple) else output
    symbols = message.argmax(-1) if message.is_floating_point() else message
    return symbols.reshape(len(symbols), -1)


def _logits(call: Call, symbols: Tensor) -> Tensor:
    """`[B, L, V]`: the sender's logits before each of the symbols `[B, L]`, had it said the earlier ones."""
    sender = call.module
    if isinstance(sender, Sender):
        items, aux_input = _inputs(*call.arguments, **call.keywords)
        return cast(DualRoleAgent, sender.agent).next_symbol_log_probs(symbols, items, aux_input=aux_input)
    if is_one_of(sender, ONE_SYMBOL_SENDERS):
        return sender.agent(*call.arguments, **call.keywords).reshape(*symbols.shape, -1)
    if is_accelerated(sender):
        logits = teacher_forced_logits(sender, *_inputs(*call.arguments, **call.keywords), symbols)
        if logits is not None:
            return logits
    return _teacher_forced(call, symbols)


def _inputs(x: Any, aux_input: Any = None) -> tuple[Any, Any]:
    return x, aux_input


def _teacher_forced(call: Call, symbols: Tensor) -> Tensor:
    """Run the sender's own `forward`, whatever its cell and depth, but let it embed the given symbols as its own."""
    sender = call.module
    logits: list[Tensor] = []

    def note_logits(_layer: nn.Module, _arguments: Any, output: Tensor) -> None:
        logits.append(output)

    def replace_symbol(_embedding: nn.Module, arguments: tuple[Tensor]) -> Tensor:
        (drawn,) = arguments
        given = symbols[:, min(len(logits), symbols.shape[1]) - 1]
        return as_one_hot(given, drawn.shape[-1], drawn) if drawn.is_floating_point() else given

    with (
        sender.hidden_to_output.register_forward_hook(note_logits),
        sender.embedding.register_forward_pre_hook(replace_symbol),
    ):
        # Not a fast path that stands in for it, which would repeat its last message.
        type(sender).forward(sender, *call.arguments, **call.keywords)
    if len(logits) != symbols.shape[1]:
        raise InputError(
            f"imitation expected {type(sender).__name__} to call hidden_to_output once for each of the "
            f"{symbols.shape[1]} symbols that it heard, not {len(logits)} times; give all senders one max_len"
        )
    return torch.stack(logits, 1)
