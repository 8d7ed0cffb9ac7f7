"""The captioner: a frozen encoder and an LSTM decoder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from rapidfuzz import fuzz, process
from torch import Tensor, nn

from egg_icc.adaptation.models.decoding import END, UNKNOWN, State, Symbols
from egg_icc.adaptation.models.describer import Describer, flatten, message_log_probs
from egg_icc.adaptation.models.lstm import lstm_cell, packed_lstm
from egg_icc.adaptation.phrases import sub_phrases
from egg_icc.adaptation.words import tokenise
from egg_icc.errors import InputError
from egg_icc.store.files import read_tensors, write_tensors

_SPECIAL_WORDS = ["<end>", "<unknown>"]
# A new word starts as a copy of the unknown word, but rarer by this many nats, so that many of them disturb little.
_NEW_WORD_RARITY = 3.0
_SHORTEST_SLIP = 4
_SLIP_SIMILARITY = 80


class Captioner(Describer):
    """P(caption | item). The item's code enters the LSTM's gates and the output layer at every word."""

    centre: Tensor
    words: list[str]

    def __init__(
        self,
        words: Sequence[str],
        n_features: int,
        *,
        code: int = 512,
        embedding: int = 64,
        hidden: int = 128,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.words = [*_SPECIAL_WORDS, *words]
        self.n_features = n_features
        self._symbols = {word: symbol for symbol, word in enumerate(self.words)}

        def weights(rows: int, columns: int, scale: float = 0.5) -> nn.Parameter:
            return nn.Parameter(torch.randn(rows, columns, generator=generator) * scale / columns**0.5)

        self.register_buffer("centre", torch.zeros(n_features))
        self.encoder = weights(code, n_features, scale=4.0).requires_grad_(False)
        self.embedding = weights(len(self.words), embedding, scale=embedding**0.5)
        self.word_to_gates = weights(4 * hidden, embedding)
        self.item_to_gates = weights(4 * hidden, code, scale=0.1)
        self.state_to_gates = weights(4 * hidden, hidden)
        self.gate_bias = nn.Parameter(torch.zeros(4 * hidden))
        self.state_to_word = weights(len(self.words), hidden)
        self.item_to_word = weights(len(self.words), code, scale=0.0)
        self.word_bias = nn.Parameter(torch.zeros(len(self.words)))

    def encode(self, items: Tensor) -> Tensor:
        return F.layer_norm(F.linear(items - self.centre, self.encoder), self.encoder.shape[:1])

    def _item_terms(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        return F.linear(codes, self.item_to_gates, self.gate_bias), F.linear(codes, self.item_to_word, self.word_bias)

    def next_log_probs(self, messages: Sequence[Symbols], codes: Tensor) -> Tensor:
        symbols, owners = flatten(messages)
        lengths = np.array([len(message) for message in messages])
        positions = np.arange(len(symbols)) - np.repeat(lengths.cumsum() - lengths, lengths)
        packing = torch.from_numpy(np.lexsort((-lengths.repeat(lengths), positions)))
        last_words = symbols.roll(1).masked_fill(torch.from_numpy(positions == 0), END)

        # Each distinct word and each item goes through its weights once, not once for every position.
        distinct, places = last_words[packing].unique(return_inverse=True)
        word_gates = F.linear(self.embedding.index_select(0, distinct), self.word_to_gates)
        item_gates, item_logits = self._item_terms(codes)
        inputs = word_gates.index_select(0, places).add_(item_gates.index_select(0, owners[packing]))
        states = packed_lstm(inputs, self.state_to_gates, np.bincount(positions).tolist())
        states = states.index_select(0, packing.argsort())
        return torch.addmm(item_logits.index_select(0, owners), states, self.state_to_word.t()).log_softmax(dim=1)

    def evidence(self, messages: Sequence[Symbols], codes: Tensor) -> Tensor:
        """A word that the model has never met says nothing about the item."""
        log_probs = self.next_log_probs(messages, codes)
        return message_log_probs(log_probs.index_fill(1, torch.tensor(UNKNOWN), 0.0), messages)

    def _start(self, codes: Tensor) -> State:
        zeros = codes.new_zeros(len(codes), self.state_to_gates.shape[1])
        return zeros, zeros, *self._item_terms(codes)

    def _step(self, words: Tensor, state: State) -> tuple[Tensor, State]:
        hidden, cell, item_gates, item_logits = state
        gates = item_gates.addmm(self.embedding[words], self.word_to_gates.t()).addmm_(hidden, self.state_to_gates.t())
        hidden, cell = lstm_cell(gates, cell)
        log_probs = item_logits.addmm(hidden, self.state_to_word.t()).log_softmax(dim=1)
        log_probs[:, UNKNOWN] = -torch.inf
        return log_probs, (hidden, cell, item_gates, item_logits)

    def write(self, symbols: Symbols) -> str:
        return " ".join(self.words[symbol] for symbol in symbols)

    def spell(self, words: Sequence[str]) -> Symbols:
        return *(self._symbols.get(word, UNKNOWN) for word in words), END

    def read(self, message: str) -> Symbols:
        return self.spell([self._nearest(word) for word in tokenise(message)])

    def _nearest(self, word: str) -> str:
        """Until it is learnt, a slip or a plural is heard as the known word that it resembles."""
        if word in self._symbols or len(word) < _SHORTEST_SLIP:
            return word
        known = self.words[len(_SPECIAL_WORDS) :][::-1]  # of two that are as near, the partner's own comes first
        found = process.extractOne(word, known, scorer=fuzz.ratio, score_cutoff=_SLIP_SIMILARITY)
        return found[0] if found else word

    def parts(self, message: str) -> list[Symbols]:
        return [self.spell([*map(self._nearest, part)]) for part in sub_phrases(message)]

    def new_words(self, message: str) -> list[str]:
        return [word for word in dict.fromkeys(tokenise(message)) if word not in self._symbols]

    @torch.no_grad()
    def add_words(self, words: Sequence[str]) -> None:
        if not words:
            return
        for name in ("embedding", "state_to_word", "item_to_word", "word_bias"):
            rows = getattr(self, name)
            setattr(self, name, nn.Parameter(torch.cat([rows, rows[[UNKNOWN] * len(words)]])))
        self.word_bias[len(self.words) :] -= _NEW_WORD_RARITY
        self._symbols |= {word: symbol for symbol, word in enumerate(words, start=len(self.words))}
        self.words += words

    def save(self, path: str | Path) -> None:
        """Store the words and the weights."""
        write_tensors(Path(path), {"words": self.words[len(_SPECIAL_WORDS) :], "weights": dict(self.state_dict())})

    @classmethod
    def load(cls, path: str | Path) -> "Captioner":
        """Read what `save` stored."""
        stored = read_tensors(Path(path))
        try:
            weights = stored["weights"]
            code, n_features = weights["encoder"].shape
            sizes = {"embedding": weights["embedding"].shape[1], "hidden": weights["state_to_word"].shape[1]}
            captioner = cls(stored["words"], n_features, code=code, **sizes, generator=torch.Generator())
            captioner.load_state_dict(weights)
        except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{path} does not hold a captioner") from error
        return captioner
