"""One agent for both roles. All weight tying is in its constructor."""

import copy
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from egg_icc.agents.calling import Aux, call_like_egg, for_each_candidate, map_tensors, tensors_in
from egg_icc.agents.channel import END, Message, gumbel_noise, last_symbol, still_speaking
from egg_icc.agents.checks import (
    check_attributes,
    check_candidates,
    check_embedded,
    check_items,
    check_settings,
    check_symbols,
    check_temperature,
    differing_settings,
    network_class,
)
from egg_icc.agents.conversation import Conversation
from egg_icc.agents.embeddings import Embeddings
from egg_icc.agents.kernels.choice import compiled_items, compiled_network
from egg_icc.agents.network import Equations, Network, NetworkSettings
from egg_icc.agents.resetting import reset_weights
from egg_icc.agents.roles import Receiver, Sender
from egg_icc.agents.slots import SlotEmbeddings, Slots
from egg_icc.errors import InputError


class DualRoleAgent(nn.Module):
    """An agent that speaks about items and listens to messages.

    - `arch` is `transformer`, `rnn` (an LSTM), `gru`, `slots`, or your own subclass of `Network`.
    - `attributes` is for `slots`: each attribute's number of one-hot features, or 1 for a feature that is 0 or 1.
    - `sharing` is what the roles have in common: `none`, the item and symbol `embeddings`, or `all`, which adds one
      network: an LSTM cell, say, or a Transformer encoder.
    - `channel` is how a speaker learns: straight-through `gumbel`, or `reinforce`.
    - With `eos`, symbol 0 ends a message. Without it, every message has `max_len` symbols and 0 is like any other.
    - `item_encoder` maps a batch of your own inputs to `[B, hidden]`, in place of a linear map from `n_features`.
      It is shared like the embedding that it replaces; if that is not shared, the listener gets a copy.
    - `head` maps the listener's `[B, hidden]` encoding to an output, in place of pointing.
      Both may also take the further arguments of EGG's agents: `(x, aux_input)` and `(x, input, aux_input)`.
    - `dropout` acts on the speaker's embedded item and the listener's encoding, `input_dropout` on the speaker's input.
    - The scales are factors on the speaker's item, its logits, and the listener's scores. None suits the `arch`.
    - `attention_init="identity"` starts a Transformer's attention by copying. It learns sooner, and with shared
      embeddings it understands some of its own messages before any training.
    - `position_scale` is the initial size of a Transformer's positions and markers. Near 0.1, two agents that each
      play with themselves come to one language far more surely.
    - `temperature` may be an `nn.Parameter`, which then trains.
    - `kernels="auto"` runs compiled kernels wherever they give the plain equations' result, and `"off"` nowhere.

    >>> agent, items = DualRoleAgent(n_features=6, vocab_size=10, max_len=3, hidden=16), torch.eye(6)
    >>> said = agent.speak(items[:2])
    >>> said.symbols.shape, agent.listen(said, items.expand(2, 6, 6)).shape
    (torch.Size([2, 3]), torch.Size([2, 6]))
    """

    def __init__(
        self,
        n_features: int | None,
        vocab_size: int = 100,
        max_len: int = 10,
        hidden: int = 64,
        arch: str | type[Network] = "transformer",
        sharing: Literal["none", "embeddings", "all"] = "all",
        channel: Literal["gumbel", "reinforce"] = "gumbel",
        eos: bool = False,
        *,
        attributes: Sequence[int] | None = None,
        item_encoder: nn.Module | None = None,
        head: nn.Module | None = None,
        n_heads: int = 2,
        n_layers: int = 1,
        temperature: float | nn.Parameter = 2.0,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        item_scale: float | None = None,
        logit_scale: float | None = None,
        score_scale: float | None = None,
        attention_init: Literal["identity", "random"] = "random",
        kernels: Literal["auto", "off"] = "auto",
        position_scale: float = 0.1,
    ) -> None:
        super().__init__()
        check_settings(locals())
        kind = network_class(arch)
        self.n_features = n_features if item_encoder is None else None
        self.vocab_size, self.max_len, self.hidden = vocab_size, max_len, hidden
        self.channel, self.eos, self.kernels = channel, eos, kernels
        self.temperature: Any = temperature
        self.dropout, self.input_dropout = dropout, input_dropout
        self.item_scale = item_scale or kind.item_scale
        self.logit_scale = logit_scale or kind.logit_scale
        self.score_scale = score_scale or kind.score_scale

        widths = check_attributes(attributes, n_features, item_encoder) if kind is Slots else []

        def embeddings(encoder: nn.Module | None) -> Any:
            if kind is Slots:
                return SlotEmbeddings(sum(widths), vocab_size, hidden)
            return Embeddings(n_features, vocab_size, hidden, kind.symbol_std, encoder)

        def network(speaks_only: bool) -> Any:
            if kind is Slots:
                return Slots(widths, max_len)
            return kind(
                NetworkSettings(hidden, max_len, n_heads, n_layers, attention_init, speaks_only, position_scale)
            )

        self.speaking_embeddings = embeddings(item_encoder)
        self.listening_embeddings = (
            embeddings(copy.deepcopy(item_encoder)) if sharing == "none" else self.speaking_embeddings
        )
        self.encoder = network(speaks_only=False)
        self.decoder = self.encoder if sharing == "all" else network(speaks_only=True)
        self.head = head

    def speak(self, items: Any, aux_input: Aux = None, *, generator: torch.Generator | None = None) -> Message:
        """Describe each of the items `[B, F]`. The message has `.symbols`, long `[B, L]`, and `.lengths` `[B]`.

        It is sampled in training mode, and greedy in evaluation mode.
        """
        item, table = self._embed(items, aux_input, generator), self.speaking_embeddings.table()
        relaxed, scale = self.training and self.channel == "gumbel", self.logit_factor
        temperature = self.temperature if relaxed else 1.0
        check_temperature(temperature)
        learned = isinstance(temperature, Tensor) or isinstance(scale, Tensor)
        path = self._path(self.decoder, table, self.max_len, item, plain=learned or scale <= 0)
        noise = gumbel_noise((self.max_len, len(item), len(table)), table, generator) if self.training else None
        # REINFORCE scores the message in a second pass, in which any dropout of the network must draw the same.
        drawn_again = self.channel == "reinforce" and isinstance(path, Equations)
        devices = [] if table.is_cpu else [table.device]
        with (
            torch.random.fork_rng(devices, device_type=table.device.type) if drawn_again else nullcontext(),
            torch.set_grad_enabled(relaxed and torch.is_grad_enabled()),
        ):
            said = path.speak(item, table, scale, self.max_len, noise, temperature)
        one_hot, symbols = (part.transpose(0, 1) for part in said)

        spoken = still_speaking(one_hot[..., END]) if self.eos else table.new_ones(symbols.shape)
        symbols = (symbols * spoken.long() if self.eos else symbols).contiguous()
        if self.channel == "gumbel":
            return Message(symbols, spoken.sum(1), one_hot if relaxed else None, _is_hard=True)
        log_probs = self._follow(item, said[1].T)  # with what follows the end, as the network heard it
        entropies = -(log_probs.exp() * log_probs).sum(-1)
        return Message(symbols, spoken.sum(1), None, _chosen(log_probs, symbols) * spoken, entropies * spoken)

    def listen(self, message: Message | Tensor, candidates: Tensor | None = None, aux_input: Aux = None) -> Tensor:
        """Score each candidate `[B, K, F]` as the message's referent: `[B, K]`. With a `head`, return its output."""
        return self.respond(self.encode(message).unsqueeze(1), candidates, aux_input).squeeze(1)

    def converse(self, items: Any, aux_input: Aux = None, *, generator: torch.Generator | None = None) -> Conversation:
        """Begin a dialogue about each of the items `[B, F]`. What comes back speaks and listens, and remembers."""
        return Conversation(self, items, aux_input, generator)

    def next_symbol_log_probs(
        self, symbols: Tensor, items: Any, *, aux_input: Aux = None, generator: torch.Generator | None = None
    ) -> Tensor:
        """`[B, L, V]`: the speaker's log-probability of every symbol at each place, given the symbols before it."""
        item = self._embed(items, aux_input, generator)
        check_symbols(symbols, len(self.speaking_embeddings.symbols), self.max_len, len(item))
        return self._follow(item, symbols)

    def log_prob(
        self, symbols: Tensor, items: Any, *, aux_input: Aux = None, generator: torch.Generator | None = None
    ) -> Tensor:
        """`[B]`: the log-probability that this agent says these symbols `[B, L]` for these items `[B, F]`."""
        log_probs = _chosen(
            self.next_symbol_log_probs(symbols, items, aux_input=aux_input, generator=generator), symbols
        )
        return (log_probs * still_speaking((symbols == END).long()) if self.eos else log_probs).sum(1)

    def reset(self) -> None:
        """Forget everything: fresh weights in the same tensors, so ties, views and optimisers still hold them.

        An `item_encoder` and a `head` start anew too, except for their frozen weights.
        """
        reset_weights(self)

    def as_sender(self, one_symbol: bool = False) -> Sender:
        """This agent as the sender of a stock EGG game. `one_symbol` is for `SymbolGameGS` and its REINFORCE twin."""
        return Sender(self, one_symbol)

    def as_receiver(self) -> Receiver:
        """This agent as the receiver of a stock EGG game."""
        return Receiver(self)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        given = {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
        errors: list[str] = rest[-1]
        errors += [f"{prefix}{one}" for one in differing_settings(self.state_dict(keep_vars=True), given)]
        super()._load_from_state_dict(state, prefix, *rest)

    def _embed(self, items: Any, aux_input: Aux, generator: torch.Generator | None, embeddings: Any = None) -> Tensor:
        items = check_items(items, self.n_features, self.speaking_embeddings.symbols)
        if self.input_dropout and not (isinstance(items, Tensor) and items.is_floating_point()):
            raise InputError("input_dropout hides features of a float tensor; for other items, put it in the encoder")
        items = self._drop(items, self.input_dropout, generator)
        item = self._embed_items(embeddings or self.speaking_embeddings, items, aux_input, self.item_scale)
        return self._drop(item, self.dropout, generator)

    def _embed_items(
        self, embeddings: Embeddings | SlotEmbeddings, items: Any, aux_input: Aux, scale: float = 1.0
    ) -> Tensor:
        """`[n, ...]` -> `[n, D]`. All have one length, so a listener cannot favour an item whatever the message."""
        if isinstance(embeddings, SlotEmbeddings):  # its symbols are embedded among the features
            return items if scale == 1 else items * scale
        if self.kernels == "auto" and (quick := compiled_items(embeddings, items, self.hidden, scale)) is not None:
            return quick
        embedded = check_embedded(call_like_egg(embeddings.items, items, aux_input), items, self.hidden)
        return F.layer_norm(embedded, [self.hidden]) * scale

    def _path(self, network: Any, table: Tensor, length: int, given: Tensor | None, plain: bool = False) -> Any:
        """The network's plain equations, or their compiled equal."""
        if isinstance(network, Slots):
            return network
        compiled = compiled_network(network, table, length, given) if self.kernels == "auto" and not plain else None
        return compiled or Equations(network)

    def _drop(self, x: Tensor, rate: float, generator: torch.Generator | None) -> Tensor:
        if not (self.training and rate):
            return x
        return x * self.dropout_factors(x, rate, generator)

    @staticmethod
    def dropout_factors(like: Tensor, rate: float, generator: torch.Generator | None) -> Tensor:
        return torch.rand(like.shape, generator=generator, device=like.device).ge_(rate).div_(1 - rate)

    @property
    def logit_factor(self) -> float:
        """The output projection is the symbol table, transposed (appendix A.1 and Eq. 5), times this."""
        return self.logit_scale * self.hidden**-0.5

    @property
    def score_factor(self) -> float:
        return self.score_scale * self.hidden**-0.5

    def _follow(self, item: Tensor, symbols: Tensor) -> Tensor:
        table = self.speaking_embeddings.table()
        if isinstance(self.decoder, Slots):
            logits = self.decoder.logits(item, table, self.logit_factor)[: symbols.shape[1]]
        else:
            states = self._path(self.decoder, table, symbols.shape[1], item).follow(item, table, symbols.T)
            logits = states @ (table * self.logit_factor).T
        return logits.log_softmax(-1).transpose(0, 1)

    def encode(self, message: Message | Tensor, generator: torch.Generator | None = None) -> Tensor:
        """`[B, D]`: the listener's picture of the referent."""
        outputs, is_end = self._hear(message, prefixes=self.eos)
        encoded = (outputs * last_symbol(is_end).T.unsqueeze(-1)).sum(0) if self.eos else outputs.squeeze(0)
        return self._drop(encoded, self.dropout, generator)

    def encode_prefixes(self, message: Message | Tensor, generator: torch.Generator | None = None) -> Tensor:
        """`[L, B, D]`: the same, had the message ended at each symbol."""
        return self._drop(self._hear(message, prefixes=True)[0], self.dropout, generator)

    def _hear(self, message: Message | Tensor, prefixes: bool) -> tuple[Tensor, Tensor]:
        """The listening network's outputs, and where the message has the end symbol `[B, L]`."""
        table = self.listening_embeddings.table()
        heard, carrier = (message, None) if isinstance(message, Tensor) else (message.symbols, message.one_hot)
        check_symbols(heard, len(table), self.max_len, one_hot_too=True)
        if isinstance(message, Message) and carrier is not None:
            check_symbols(carrier, len(table), self.max_len, len(heard), one_hot_too=True)
            if carrier.shape[:2] != heard.shape:
                raise InputError("a message's symbols and one_hot differ in length; change both, or set one_hot=None")
            if self.eos or message.is_mixed:
                heard = message.as_heard(self.eos, len(table), table)
        symbols: Tensor | None
        if heard.dim() == 2:
            symbols, is_end = heard.T, (heard == END).to(table.dtype)
            one_hot = None if carrier is None else carrier.transpose(0, 1)
        else:
            symbols, one_hot, is_end = None, heard.transpose(0, 1), heard[..., END]
        path = self._path(self.encoder, table, heard.shape[1], one_hot)
        return path.listen(table, symbols, one_hot, prefixes), is_end

    def respond(self, encoded: Tensor, candidates: Tensor | None, aux_input: Aux) -> Tensor:
        """The response to each of `N` messages a round: `[B, N, D]` -> `[B, N, K]`, or the head's outputs."""
        if self.head is not None:
            if isinstance(self.listening_embeddings, SlotEmbeddings):
                encoded = self.listening_embeddings.pooled(encoded)
            return torch.stack([call_like_egg(self.head, one, candidates, aux_input) for one in encoded.unbind(1)], 1)
        candidates = check_candidates(candidates, len(encoded), self.n_features, self.listening_embeddings.symbols)
        if self.kernels == "auto" and isinstance(self.listening_embeddings, Embeddings):
            scores = compiled_items(self.listening_embeddings, candidates, self.hidden, self.score_factor, encoded)
            if scores is not None:
                return scores
        shape = next(tensors_in(candidates)).shape[:2]
        items, aux_input = map_tensors(lambda x: x.flatten(0, 1), candidates), for_each_candidate(aux_input, *shape)
        return self._point(encoded, self._embed_items(self.listening_embeddings, items, aux_input).unflatten(0, shape))

    def score_all(self, encoded: Tensor, items: Any, aux_input: Aux) -> Tensor:
        """Scores against one set of items that all rounds share: `[..., D]`, `[n, F]` -> `[..., n]`."""
        encoded = encoded.contiguous() if isinstance(self.encoder, Slots) else encoded  # it is wide, so this pays
        return self._point(encoded, self._embed_items(self.listening_embeddings, items, aux_input))

    def _point(self, encoded: Tensor, embedded_items: Tensor) -> Tensor:
        """The pointing module: dot products, with no parameters (section 3.1.1)."""
        return (encoded @ embedded_items.mT) * self.score_factor


def _chosen(log_probs: Tensor, symbols: Tensor) -> Tensor:
    return log_probs.gather(2, symbols.unsqueeze(2)).squeeze(2)
