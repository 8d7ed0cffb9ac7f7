"""One agent for both roles: the tying of its weights, then the speaker, then the listener."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor, nn

from egg_icc.agents import checks
from egg_icc.agents.calling import Aux, call_for_each_message
from egg_icc.agents.channel import END, Heard, Message, gumbel_noise, still_speaking
from egg_icc.agents.conversation import Conversation
from egg_icc.agents.embeddings import RoleEmbeddings, pointing_scores
from egg_icc.agents.kernels.choice import ItemKernels, NetworkKernels
from egg_icc.agents.network import Architecture, Network, NetworkSettings, Path, Speech
from egg_icc.agents.resetting import reset_weights
from egg_icc.agents.roles import Receiver, Sender
from egg_icc.architectures import POSITION_SCALES


class DualRoleAgent(nn.Module):
    """An agent that speaks about items and listens to messages.

    - `arch` is `transformer`, `rnn` (an LSTM), `gru`, `linear`, `slots`, or your own subclass of `Network`.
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
    - `position_scale` is the initial size of a Transformer's positions and markers. Near 1, they drown the item,
      unless attention starts as the identity. So None is 1 for that start, and 0.1 for a random one.
    - `embed_dim` is the size of a symbol's embedding. None makes it as wide as `hidden`.
    - Without `straight_through`, a Gumbel speaker trains with relaxed symbols, as EGG's senders do by default.
      None relaxes only messages of one symbol.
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
        position_scale: float | None = None,
        embed_dim: int | None = None,
        straight_through: bool | None = None,
    ) -> None:
        super().__init__()
        checks.check_settings(locals())
        architecture = checks.architecture_class(arch)
        # One hard symbol soon settles on a few words for all items. Relaxed, and with small logits, it keeps exploring.
        is_one_gumbel_symbol = max_len == 1 and channel == "gumbel"
        usual_logit_scale = architecture.one_symbol_logit_scale if is_one_gumbel_symbol else architecture.logit_scale

        self.n_features = n_features if item_encoder is None else None
        self.vocab_size = vocab_size
        self.max_len = max_len
        self.hidden = hidden
        self.channel = channel
        self.eos = eos
        self.temperature: Any = temperature
        self.straight_through = not is_one_gumbel_symbol if straight_through is None else straight_through
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.item_scale = item_scale or architecture.item_scale
        self.logit_scale = logit_scale or usual_logit_scale
        self.score_scale = score_scale or architecture.score_scale
        self.kernels = kernels

        settings = NetworkSettings(
            hidden=hidden,
            max_len=max_len,
            n_heads=n_heads,
            n_layers=n_layers,
            attention_init=attention_init,
            speaks_only=False,
            position_scale=position_scale or POSITION_SCALES[attention_init],
            embed_dim=embed_dim or hidden,
            vocab_size=vocab_size,
            n_features=n_features,
            attributes=attributes,
        )

        # The paper's constraints (Figure 2). Two roles share weights by holding the same module.
        self.speaking_embeddings: RoleEmbeddings = architecture.build_embeddings(settings, item_encoder)
        if sharing == "none":
            self.listening_embeddings = architecture.build_embeddings(settings, copy.deepcopy(item_encoder))
        else:
            self.listening_embeddings = self.speaking_embeddings
        self.encoder: Any = architecture(settings)
        if sharing == "all":
            self.decoder: Any = self.encoder
        else:
            self.decoder = architecture(replace(settings, speaks_only=True))
        self.head = head

    # The speaker

    def speak(self, items: Any, aux_input: Aux = None, *, generator: torch.Generator | None = None) -> Message:
        """Describe each of the items `[B, F]`. The message has `.symbols`, long `[B, L]`, and `.lengths` `[B]`.

        It is sampled in training mode, and greedy in evaluation mode.
        """
        item = self.embed_target(items, aux_input, generator)
        table = self.speaking_embeddings.table()
        decoder = self._path(self.decoder)
        shape = (self.max_len, len(item), self.vocab_size)
        noise = gumbel_noise(shape, table.inputs, generator) if self.training else None
        speech = Speech(self.max_len, self.logit_factor, noise)

        if self.channel == "reinforce":
            symbols, logits = decoder.sample(item, table, speech)
            log_probs, entropies = decoder.score(logits, symbols)
            return Message.sampled(symbols.T, log_probs.T, entropies.T, self.eos)
        if self.training:
            speech = speech._replace(temperature=self.gumbel_temperature(), straight_through=self.straight_through)
            one_hot, symbols = decoder.speak(item, table, speech)
            return Message.with_gradient(symbols.T, one_hot.transpose(0, 1), self.eos, self.straight_through)
        with torch.no_grad():
            symbols, _ = decoder.sample(item, table, speech)
        return Message.of_symbols(symbols.T, self.eos, table.inputs.dtype)

    def perturbed_symbols(self, items: Any, noise: Tensor, aux_input: Aux = None) -> Tensor:
        """Long `[B, N, L]`: `N` greedy messages for each item, after `noise` `[L, B, N, V]` is added to the logits."""
        batch, n_messages = noise.shape[1:3]
        item = self.embed_target(items, aux_input, None).repeat_interleave(n_messages, 0)
        speech = Speech(self.max_len, self.logit_factor, noise.flatten(1, 2))
        symbols, _ = self._path(self.decoder).sample(item, self.speaking_embeddings.table(), speech)
        return Message.of_symbols(symbols.T, self.eos, noise.dtype).symbols.unflatten(0, (batch, n_messages))

    def next_symbol_log_probs(
        self, symbols: Tensor, items: Any, *, aux_input: Aux = None, generator: torch.Generator | None = None
    ) -> Tensor:
        """`[B, L, V]`: the speaker's log-probability of every symbol at each place, given the symbols before it."""
        item = self.embed_target(items, aux_input, generator)
        checks.check_symbols(symbols, self.vocab_size, self.max_len, len(item))
        logits = self._path(self.decoder).logits(item, self.speaking_embeddings.table(), symbols.T, self.logit_factor)
        return logits.log_softmax(-1).transpose(0, 1)

    def log_prob(
        self, symbols: Tensor, items: Any, *, aux_input: Aux = None, generator: torch.Generator | None = None
    ) -> Tensor:
        """`[B]`: the log-probability that this agent says these symbols `[B, L]` for these items `[B, F]`."""
        of_every_symbol = self.next_symbol_log_probs(symbols, items, aux_input=aux_input, generator=generator)
        log_probs = of_every_symbol.gather(2, symbols.unsqueeze(2)).squeeze(2)
        if self.eos:
            log_probs = log_probs * still_speaking((symbols == END).long())
        return log_probs.sum(1)

    # The listener

    def listen(self, message: Message | Tensor, candidates: Tensor | None = None, aux_input: Aux = None) -> Tensor:
        """Score each candidate `[B, K, F]` as the message's referent: `[B, K]`. With a `head`, return its output."""
        encoded = self.encode(message)
        return self.respond(encoded.unsqueeze(1), candidates, aux_input).squeeze(1)

    def encode(self, message: Message | Tensor, generator: torch.Generator | None = None) -> Tensor:
        """`[B, D]`: the listener's picture of the referent, at the end of the message."""
        heard = self._hear(message)
        table = self.listening_embeddings.table()
        encoded = self._path(self.encoder).listen_to_end(table, heard, self.eos)
        return self.drop(encoded, self.dropout, generator)

    def encode_prefixes(self, message: Message | Tensor, generator: torch.Generator | None = None) -> Tensor:
        """`[L, B, D]`: the same, had the message ended at each symbol."""
        heard = self._hear(message)
        table = self.listening_embeddings.table()
        outputs = self._path(self.encoder).listen(table, heard.symbols, heard.one_hot, prefixes=True)
        return self.drop(outputs, self.dropout, generator)

    def respond(self, encoded: Tensor, candidates: Tensor | None, aux_input: Aux) -> Tensor:
        """The response to each of `N` messages a round: `[B, N, D]` -> `[B, N, K]`, or the head's outputs."""
        embeddings = self.listening_embeddings
        if self.head is None:
            candidates = checks.checked_candidates(candidates, len(encoded), self.n_features, embeddings.symbols)
            return self._items(embeddings).point(encoded, candidates, aux_input, self.score_factor)
        return call_for_each_message(self.head, embeddings.for_head(encoded), candidates, aux_input)

    def score_all(self, encoded: Tensor, items: Any, aux_input: Aux) -> Tensor:
        """Scores against one set of items that all rounds share: `[..., D]`, `[n, F]` -> `[..., n]`."""
        embedded = self._items(self.listening_embeddings).embed(items, aux_input)
        return pointing_scores(encoded.contiguous(), embedded, self.score_factor)

    # Other ways to use the agent

    def converse(self, items: Any, aux_input: Aux = None, *, generator: torch.Generator | None = None) -> Conversation:
        """Begin a dialogue about each of the items `[B, F]`. What comes back speaks and listens, and remembers."""
        return Conversation(self, items, aux_input, generator)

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

    # What the two roles are made of

    @property
    def logit_factor(self) -> float:
        return self.logit_scale * self.hidden**-0.5

    @property
    def score_factor(self) -> float:
        return self.score_scale * self.hidden**-0.5

    def gumbel_temperature(self) -> Any:
        checks.check_temperature(self.temperature)
        return self.temperature

    def embed_target(
        self, items: Any, aux_input: Aux, generator: torch.Generator | None, embeddings: RoleEmbeddings | None = None
    ) -> Tensor:
        """`[B, D]`: the items that the agent is to talk about, by default in its speaking embeddings."""
        embeddings = embeddings or self.speaking_embeddings
        items = checks.checked_items(items, self.n_features, embeddings.symbols, self.input_dropout)
        items = self.drop(items, self.input_dropout, generator)
        item = self._items(embeddings).embed(items, aux_input, self.item_scale)
        return self.drop(item, self.dropout, generator)

    def drop(self, x: Tensor, rate: float, generator: torch.Generator | None) -> Tensor:
        """Dropout. torch's own takes no generator."""
        if not (self.training and rate):
            return x
        kept = torch.rand(x.shape, generator=generator, device=x.device).ge_(rate)
        return x * kept.div_(1 - rate)

    def _hear(self, message: Message | Tensor) -> Heard:
        checks.check_message(message, self.vocab_size, self.max_len)
        return Heard.of(message, self.eos, self.vocab_size, self.listening_embeddings.symbols)

    def _path(self, network: Architecture) -> Path:
        return NetworkKernels(network) if self.kernels == "auto" else network.plain_path()

    def _items(self, embeddings: RoleEmbeddings) -> ItemKernels | RoleEmbeddings:
        return ItemKernels(embeddings) if self.kernels == "auto" else embeddings

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """Name the setting that differs, where torch would name only a tensor."""
        given = {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
        errors: list[str] = rest[-1]
        errors += [f"{prefix}{one}" for one in checks.differing_settings(self.state_dict(keep_vars=True), given)]
        super()._load_from_state_dict(state, prefix, *rest)
