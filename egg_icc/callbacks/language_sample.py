"""What all language callbacks share: sampling an epoch's rounds, reading them, and printing their measures."""

import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from egg_icc.agents.channel import END
from egg_icc.callbacks.progress import add_to_log, history_of
from egg_icc.data.layouts import MeaningRows, UnknownLayout, read_layout
from egg_icc.engine import Callback, Interaction
from egg_icc.errors import InputError
from egg_icc.metrics.inputs import undefined_reasons
from egg_icc.metrics.messages import Messages, continuous_vectors, cut, read_symbols
from egg_icc.metrics.summary import CONTINUOUS
from egg_icc.play.seats import has_fixed_length
from egg_icc.store.files import to_json
from egg_icc.store.process import surviving_closed_output

Attributes = Callable[[Tensor], Any] | Iterable[int] | None


class _Reservoir:
    """A uniform sample of at most `size` rounds. Each round draws a key, and those with the lowest keys are kept."""

    def __init__(self, size: int, seed: Iterable[int]) -> None:
        self._size = size
        self._generator = np.random.default_rng([*seed])
        self._keys = np.empty(0)
        self.inputs: list[Tensor] = []
        self.messages: list[np.ndarray] = []

    def add(self, inputs: Tensor, messages: np.ndarray) -> None:
        held = len(self._keys)
        keys = np.concatenate([self._keys, self._generator.random(len(inputs))])
        kept = np.sort(np.argsort(keys)[: self._size]).tolist()
        self._keys = keys[kept]
        # A copy of the row, because a view would keep its whole batch alive.
        self.inputs = [self.inputs[i] if i < held else inputs[i - held].detach().to("cpu", copy=True) for i in kept]
        self.messages = [self.messages[i] if i < held else messages[i - held].copy() for i in kept]


class LanguageCallback(Callback):
    """Samples an epoch's rounds, measures them, and prints one JSON line as EGG's callbacks do."""

    trainer: Any = None
    names: tuple[str, ...] = ()
    """The keys of what `_measure` returns, in its order."""

    def __init__(
        self,
        attributes: Attributes = None,
        *,
        meaning_rows: MeaningRows = None,
        eos: int | None = None,
        every: int = 1,
        max_rows: int = 1000,
        train: bool = False,
        test: bool = True,
        seed: int = 0,
    ) -> None:
        """
        - `attributes` turns `sender_input` into one integer per attribute. Give a function of the sampled rows, or
          the width of each attribute's block of one-hot features (`[5] * 10`). By default, each one-hot block is an
          attribute, and so is each other column.
        - `meaning_rows` says which rows of an input `[B, K, F]` a message is about: `[0]`, say, or `"all"`.
        - `eos` is the end symbol. By default, messages are cut at the `message_length` that the game logs.
        - `every` is the number of epochs between measures, and `max_rows` the most rounds that are held.
        - `train` and `test` choose training rounds and validation rounds.

        `latest` holds the last line that was printed. The sample depends only on `seed` and the epoch.
        In a run folder, the values also go into the log, and the first and last epoch are always measured.
        An undefined value is printed as null. Its reason goes to stderr once, and so does how the input was read.
        """
        if every < 1 or max_rows < 2 or seed < 0:
            raise InputError(f"need every >= 1, max_rows >= 2 and seed >= 0, not {every}, {max_rows} and {seed}")
        if not (train or test):
            raise InputError("with train=False and test=False there is nothing to measure")
        self._attributes = attributes if attributes is None or callable(attributes) else [*attributes]
        self.meaning_rows = meaning_rows
        self.eos = eos
        self.every = every
        self.max_rows = max_rows
        self.seed = seed
        self.latest: dict[str, Any] = {}
        self._modes = [mode for mode, wanted in (("train", train), ("test", test)) if wanted]
        self._has_lengths = False
        self._is_continuous = False
        self._one_hot_size: int | None = None
        self._sample: _Reservoir | None = None
        self._layout: str | None = None
        self._explained: set[str] = set()

    def _measure(self, attributes: Any, messages: Messages) -> list[float]:
        raise NotImplementedError

    def _measure_continuous(self, attributes: Any, messages: np.ndarray) -> list[float]:
        self._explain(f"warning: {CONTINUOUS}")
        return [math.nan] * len(self.names)

    def _read_input(self, inputs: Tensor, widths: list[int] | None) -> tuple[Tensor, str]:
        columns, note = read_layout(inputs, widths, self.meaning_rows)
        return torch.stack(columns, dim=1), note

    def on_epoch_begin(self, epoch: int) -> None:
        self._begin("train", epoch)

    def on_validation_begin(self, epoch: int) -> None:
        self._begin("test", epoch)

    def on_batch_end(self, logs: Interaction, loss: Any, batch_id: int, is_training: bool = True) -> None:
        if self._sample is None:
            return
        if not isinstance(logs.sender_input, Tensor) or logs.message is None:
            raise InputError(
                f"{type(self).__name__} needs sender_input and message, but the game does not log both in "
                f"{'training' if is_training else 'validation'}; change its logging strategy"
            )
        if len(logs.message) != len(logs.sender_input):
            raise InputError(f"the game logs {len(logs.sender_input)} sender inputs but {len(logs.message)} messages")
        vectors = continuous_vectors(logs.message)
        self._is_continuous = vectors is not None
        self._sample.add(logs.sender_input, self._symbols(logs) if vectors is None else vectors)

    def _symbols(self, logs: Interaction) -> np.ndarray:
        """`[B, 2, ...]`: each message's symbols, and which of them are spoken."""
        symbols, spoken, self._one_hot_size = read_symbols(logs.message)
        # A stock game takes symbol 0 for the end, even if its sender has no end symbol.
        sender = getattr(getattr(self.trainer, "game", None), "sender", None)
        lengths = None if has_fixed_length(sender) else logs.message_length
        if self.eos is None and isinstance(lengths, Tensor) and lengths.numel() == symbols[..., 0].size:
            spoken = spoken & _within(symbols, lengths.detach().cpu().double().numpy().reshape(*symbols.shape[:-1], 1))
            self._has_lengths = True
        return np.stack([symbols, spoken], axis=1)

    def on_epoch_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self._end("train", epoch)

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self._end("test", epoch)

    def on_early_stopping(
        self, train_loss: float, train_logs: Any, epoch: int, test_loss: float | None = None, test_logs: Any = None
    ) -> None:
        for mode, logs in {"train": train_logs, "test": test_logs}.items():
            if logs is not None and history_of(self.trainer) and not self._is_due(mode, epoch):
                self._begin(mode, epoch, is_last=True)
                self.on_batch_end(logs, train_loss, 0, mode == "train")
                self._end(mode, epoch)

    def _is_due(self, mode: str, epoch: int) -> bool:
        history = history_of(self.trainer)
        return epoch % self.every == 0 or bool(history and history.is_first_or_last(epoch, mode == "test"))

    def _begin(self, mode: str, epoch: int, is_last: bool = False) -> None:
        due = mode in self._modes and (is_last or self._is_due(mode, epoch))
        self._sample = _Reservoir(self.max_rows, (self.seed, epoch, mode == "test")) if due else None

    def _end(self, mode: str, epoch: int) -> None:
        sample = self._sample
        self._sample = None
        if sample is None or not sample.inputs:
            return
        with surviving_closed_output():
            with undefined_reasons() as reasons:
                values = dict(zip(self.names, self._values(sample), strict=True))
            for reason in reasons:
                self._explain(f"warning: {reason}")
            prefix = "val" if mode == "test" else mode
            add_to_log(self.trainer, {f"{prefix}_{name}": value for name, value in values.items()})
            self.latest = {**values, "mode": mode, "epoch": epoch}
            print(to_json(self.latest), flush=True)

    def _values(self, sample: _Reservoir) -> list[float]:
        try:
            attributes = self._attributes_of(torch.stack(sample.inputs))
        except UnknownLayout as unknown:  # it must not cost the user their training
            option = "attributes" if unknown.option == "widths" else unknown.option
            advice = f"Nothing is measured until you say, as in {option}={unknown.answer}"
            self._explain(f"warning: {unknown.question} {advice}")
            return [math.nan] * len(self.names)
        if self._is_continuous:
            return self._measure_continuous(attributes, np.stack(sample.messages))
        symbols, spoken = _padded(sample.messages)
        eos = END if self._has_lengths and _have_ends(symbols, spoken) else self.eos
        return self._measure(attributes, cut(symbols, spoken, eos, self._one_hot_size))

    def _attributes_of(self, inputs: Tensor) -> Any:
        if callable(self._attributes):
            return self._attributes(inputs)
        attributes, layout = self._read_input(inputs, self._attributes)
        if self._layout is None:
            self._layout = layout
            self._explain(f"sender_input is read as {layout}")
        return attributes

    def _explain(self, text: str) -> None:
        """Say it on stderr, unless one of the trainer's language callbacks has."""
        callbacks = [self, *getattr(self.trainer, "callbacks", ())]
        if not any(isinstance(one, LanguageCallback) and text in one._explained for one in callbacks):
            self._explained.add(text)
            print(text, file=sys.stderr)


def _within(symbols: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Bool, like `symbols`: the places that logged lengths cover. They include the end symbol."""
    if (np.abs(lengths - lengths.round()) > 1e-3).any():  # a relaxed speaker logs only the length that it expects
        lengths = np.logical_and.accumulate(symbols != END, axis=-1).sum(axis=-1, keepdims=True) + 1
    return np.arange(symbols.shape[-1]) < lengths.round()


def _have_ends(symbols: np.ndarray, spoken: np.ndarray) -> bool:
    """Whether 0 closes messages, as in EGG's variable-length games, and is not a symbol like the others."""
    is_last = spoken.cumsum(axis=-1) == spoken.sum(axis=-1, keepdims=True)
    is_end = symbols == END
    is_closed = (spoken & is_end).any(axis=-1)
    is_short = ~spoken.all(axis=-1)
    if symbols.shape[-1] == 1 or (spoken & is_end & ~is_last).any():
        return False
    return bool(is_closed[is_short].all() if is_short.any() else is_closed.all())


def _padded(rows: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Symbols and which are spoken, from rounds whose batches may have differed in width."""
    padded = np.zeros((len(rows), *np.max([row.shape for row in rows], axis=0)), dtype=np.int64)
    for into, row in zip(padded, rows, strict=True):
        into[tuple(map(slice, row.shape))] = row
    return padded[:, 0], padded[:, 1].astype(bool)
