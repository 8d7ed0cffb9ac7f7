"""An agent's memory of a dialogue, in which it speaks and listens in turn."""

import functools
import hashlib
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from egg_icc.agents.calling import Aux
from egg_icc.agents.channel import END, Message, as_one_hot, choose_symbols, chosen_and_entropies, gumbel_noise
from egg_icc.agents.checks import check_symbols
from egg_icc.agents.embeddings import SymbolTable
from egg_icc.agents.network import Network
from egg_icc.errors import InputError


class _Token(NamedTuple):
    one_hot: Tensor
    signs: Tensor | float
    """A factor on its embedding, which binds a reply to its question."""


@functools.lru_cache(8)
def _signs(vocab_size: int, hidden: int) -> np.ndarray:
    """`[V, D]` of 1 and -1, as if at random. Trained agents depend on them, so no library's generator draws them."""
    digests = b"".join(hashlib.shake_128(str(symbol).encode()).digest(hidden) for symbol in range(vocab_size))
    return np.frombuffer(digests, np.uint8).reshape(vocab_size, hidden) % 2 * 2.0 - 1


def _signed(vectors: Tensor, signs: Tensor | float) -> Tensor:
    return vectors * (signs[:, : vectors.shape[1]] if isinstance(signs, Tensor) else signs)


class _Reader:
    """A network that begins with an embedded item, and then reads one symbol after another."""

    def __init__(self, network: Network, item: Tensor, table: SymbolTable) -> None:
        self.network = network
        self.table = table
        self.n_read = 0
        self.output, self.memory = network.begin(item)

    def after(self, transcript: list[_Token]) -> Tensor:
        for one_hot, signs in transcript[self.n_read :]:
            self.output, self.memory = self.network.advance(self.memory, _signed(one_hot @ self.table.inputs, signs))
        self.n_read = len(transcript)
        return self.output


class Conversation:
    """One agent's side of a batch of dialogues, from `agent.converse(items)`.

    It remembers the items, and every symbol that it has said or heard, in their order. Gradients pass through it all.

    A `reply` means something only with the turn before it: its symbols have other embeddings after each question.
    Both sides must call it so. Without that, an answerer tends to settle on one answer for all questions.

    >>> from egg_icc import DualRoleAgent
    >>> alice, bob = (DualRoleAgent(6, vocab_size=5, hidden=16, arch="rnn") for _ in range(2))
    >>> asker, answerer = alice.converse(torch.eye(6)[:2]), bob.converse(torch.eye(6)[2:4])
    >>> answerer.listen(asker.speak())
    >>> asker.listen(answerer.speak(length=2, reply=True), reply=True)
    >>> asker.symbols.shape, asker.respond(torch.eye(6).expand(2, 6, 6)).shape
    (torch.Size([2, 3]), torch.Size([2, 6]))
    """

    def __init__(self, agent: Any, items: Any, aux_input: Aux, generator: torch.Generator | None) -> None:
        if not isinstance(agent.decoder, Network) or not agent.decoder.longest_memory():
            raise InputError("a linear or slot agent has no memory for a dialogue; choose another arch")
        self._agent = agent
        self._items = items
        self._aux_input = aux_input
        self._generator = generator
        self._item = agent.embed_target(items, aux_input, generator)
        self._transcript: list[_Token] = []
        self._last_turn: list[Tensor] = []
        self._speaking = _Reader(agent.decoder, self._item, agent.speaking_embeddings.table())
        self._listening = self._speaking if agent.encoder is agent.decoder else None

    @property
    def symbols(self) -> Tensor:
        """Long `[B, T]`: all that was said and heard so far."""
        nothing = self._item.new_zeros(len(self._item), 0, dtype=torch.long)
        return torch.stack([token.one_hot for token in self._transcript], 1).argmax(2) if self._transcript else nothing

    def speak(self, length: int = 1, among: Iterable[int] | None = None, *, reply: bool = False) -> Message:
        """The next turn: `length` symbols, from `among` if that is given. With `eos`, 0 fills what follows a 0."""
        agent = self._agent
        table = self._speaking.table.outputs
        if not isinstance(length, int) or not 1 <= length <= agent.max_len:
            raise InputError(f"a turn has 1 to {agent.max_len} symbols, the agent's max_len, not {length!r}")
        has_gradient = agent.training and agent.channel == "gumbel"
        temperature = agent.gumbel_temperature() if has_gradient else 1.0
        is_hard = agent.straight_through or not has_gradient
        barred = self._barred(among)
        signs = self._binding(reply)
        end = as_one_hot(table.new_full((), END, dtype=torch.long), len(table), table)
        speaking = table.new_ones(len(self._item), 1)
        one_hots: list[Tensor] = []
        all_logits: list[Tensor] = []
        for _ in range(length):
            logits = (_signed(self._output(self._speaking), signs) @ table.T * agent.logit_factor).to(table.dtype)
            logits = logits.masked_fill(barred, torch.finfo(logits.dtype).min / 2**8)  # finite, for the entropy
            noisy = logits + gumbel_noise(logits.shape, table, self._generator) if agent.training else logits
            one_hot = choose_symbols(noisy if has_gradient else noisy.detach(), temperature, is_hard)[0]
            one_hots.append(speaking * one_hot + (1 - speaking) * end if agent.eos else one_hot)
            speaking = speaking * (1 - one_hot[:, END, None])
            all_logits.append(logits)
            self._transcript.append(_Token(one_hots[-1], signs))
        self._last_turn = one_hots
        return self._message(torch.stack(one_hots, 1), torch.stack(all_logits, 1))

    def listen(self, message: Message | Tensor, *, reply: bool = False) -> None:
        """Hear a partner's turn: a `Message`, symbols `[B, L]` or one-hots `[B, L, V]`."""
        agent = self._agent
        table = self._speaking.table.outputs
        for part in (message.symbols, message.one_hot) if isinstance(message, Message) else (message,):
            if part is not None:
                check_symbols(part, len(table), agent.max_len, len(self._item), one_hot_too=True)
        if isinstance(message, Message):
            message = message.as_heard(agent.eos, len(table), table)
        one_hots = message if message.dim() == 3 else as_one_hot(message.long(), len(table), table)
        signs, self._last_turn = self._binding(reply), [*one_hots.unbind(1)]
        self._transcript += [_Token(one_hot, signs) for one_hot in self._last_turn]

    def encode(self) -> Tensor:
        """`[B, D]`: what the agent, as a listener, makes of its item and the dialogue so far."""
        agent, embeddings = self._agent, self._agent.listening_embeddings
        if self._listening is None:
            item = self._item
            if embeddings is not agent.speaking_embeddings:
                item = agent.embed_target(self._items, self._aux_input, self._generator, embeddings)
            self._listening = _Reader(agent.encoder, item, embeddings.table())
        return agent.drop(self._output(self._listening), agent.dropout, self._generator)

    def respond(self, candidates: Tensor | None = None) -> Tensor:
        """Score each candidate `[B, K, F]` by the dialogue so far: `[B, K]`. With a `head`, return its output."""
        return self._agent.respond(self.encode().unsqueeze(1), candidates, self._aux_input).squeeze(1)

    def _output(self, reader: _Reader) -> Tensor:
        if len(self._transcript) > (most := reader.network.longest_memory()):
            raise InputError(
                f"this agent remembers at most {most} symbols, and the dialogue has {len(self._transcript)}; "
                "give it a max_len above the length of a whole dialogue"
            )
        return reader.after(self._transcript)

    def _binding(self, reply: bool) -> Tensor | float:
        if not reply:
            return 1.0
        if not self._last_turn:
            raise InputError("a reply needs a turn before it, and nothing has been said or heard yet")
        inputs, outputs = self._speaking.table
        signs = inputs.new_tensor(_signs(len(inputs), max(inputs.shape[1], outputs.shape[1])))
        return math.prod((one_hot @ signs).roll(place, 1) for place, one_hot in enumerate(self._last_turn))

    def _barred(self, among: Iterable[int] | None) -> Tensor:
        every = range(self._agent.vocab_size)
        allowed = {*every} if among is None else {int(symbol) for symbol in among}
        if not allowed or not allowed <= {*every}:
            raise InputError(f"among must be some of the symbols 0 to {every[-1]}, not {sorted(allowed)}")
        barred = torch.tensor([symbol not in allowed for symbol in every], device="cpu")
        return barred.to(self._item.device, non_blocking=True)  # a plain copy would wait for the device

    def _message(self, one_hot: Tensor, logits: Tensor) -> Message:
        agent = self._agent
        symbols = one_hot.argmax(2)
        if agent.channel == "reinforce":
            return Message.sampled(symbols, *chosen_and_entropies(logits, symbols), agent.eos)
        if agent.training:
            return Message.with_gradient(symbols, one_hot, agent.eos, agent.straight_through)
        return Message.of_symbols(symbols, agent.eos, one_hot.dtype)
