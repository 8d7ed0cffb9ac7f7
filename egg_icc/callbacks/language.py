"""Language metrics as callbacks, for any EGG game and either engine."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from egg_icc import metrics
from egg_icc.agents.channel import END
from egg_icc.callbacks.progress import add_to_log, history_of
from egg_icc.data.items import Items, attribute_columns
from egg_icc.engine import Callback, Interaction
from egg_icc.errors import InputError
from egg_icc.metrics.inputs import undefined_reasons
from egg_icc.metrics.messages import Messages, cut, read_symbols
from egg_icc.metrics.topsim import Distance
from egg_icc.play.seats import has_fixed_length
from egg_icc.store.files import to_json

_Attributes = Callable[[Tensor], Any] | Iterable[int] | None


class _Reservoir:
    """A uniform sample of at most `size` rounds. Each round draws a key, and those with the lowest keys are kept."""

    def __init__(self, size: int, seed: Iterable[int]) -> None:
        self._size, self._generator = size, np.random.default_rng([*seed])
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


class _LanguageCallback(Callback):
    """Samples an epoch's rounds, measures them, and prints one JSON line as EGG's callbacks do."""

    trainer: Any = None

    def __init__(
        self,
        attributes: _Attributes = None,
        *,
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
          attribute, and any other input is used as it is.
        - `eos` is the end symbol. By default, messages are cut at the `message_length` that the game logs.
        - `every` is the number of epochs between measures, and `max_rows` the most rounds that are held.
        - `train` and `test` choose training rounds and validation rounds.

        `latest` holds the last line that was printed. The sample depends only on `seed` and the epoch.
        In a run folder, the values also go into the log, and the first and last epoch are always measured.
        An undefined value is printed as null, and its reason goes to stderr once.
        """
        if every < 1 or max_rows < 2 or seed < 0:
            raise InputError(f"need every >= 1, max_rows >= 2 and seed >= 0, not {every}, {max_rows} and {seed}")
        if not (train or test):
            raise InputError("with train=False and test=False there is nothing to measure")
        self._attributes = attributes if attributes is None or callable(attributes) else _by_blocks([*attributes])
        self._has_lengths = False
        self.eos, self.every, self.max_rows, self.seed = eos, every, max_rows, seed
        self._modes = [mode for mode, wanted in (("train", train), ("test", test)) if wanted]
        self._one_hot_size: int | None = None
        self._sample: _Reservoir | None = None
        self._explained: set[str] = set()
        self.latest: dict[str, Any] = {}

    def _measure(self, attributes: Any, messages: Messages) -> dict[str, float]:
        raise NotImplementedError

    def _as_they_are(self, inputs: Tensor) -> Tensor:
        return torch.stack(attribute_columns(inputs.reshape(len(inputs), -1)), dim=1)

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
        symbols, spoken, self._one_hot_size = read_symbols(logs.message)
        if len(symbols) != len(logs.sender_input):
            raise InputError(f"the game logs {len(logs.sender_input)} sender inputs but {len(symbols)} messages")
        # A stock game takes symbol 0 for the end, even if its sender has no end symbol.
        sender = getattr(getattr(getattr(self, "trainer", None), "game", None), "sender", None)
        lengths = None if has_fixed_length(sender) else logs.message_length
        if self.eos is None and isinstance(lengths, Tensor) and lengths.numel() == symbols[..., 0].size:
            spoken = spoken & _within(symbols, lengths.detach().cpu().double().numpy().reshape(*symbols.shape[:-1], 1))
            self._has_lengths = True
        self._sample.add(logs.sender_input, np.stack([symbols, spoken], axis=1))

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
        sample, self._sample = self._sample, None
        if sample is None or not sample.inputs:
            return
        inputs, (symbols, spoken) = torch.stack(sample.inputs), _padded(sample.messages)
        eos = END if self._has_lengths and _have_ends(symbols, spoken) else self.eos
        with undefined_reasons() as reasons:
            values = self._measure(
                (self._attributes or self._as_they_are)(inputs), cut(symbols, spoken, eos, self._one_hot_size)
            )
        for reason in reasons:
            if reason not in self._explained:
                self._explained.add(reason)
                print(f"warning: {reason}", file=sys.stderr)
        add_to_log(self.trainer, {f"{'val' if mode == 'test' else mode}_{name}": x for name, x in values.items()})
        self.latest = {**values, "mode": mode, "epoch": epoch}
        print(to_json(self.latest), flush=True)


def _within(symbols: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Bool, like `symbols`: the places that logged lengths cover. They include the end symbol."""
    if (np.abs(lengths - lengths.round()) > 1e-3).any():  # a relaxed speaker logs only the length that it expects
        lengths = np.logical_and.accumulate(symbols != END, axis=-1).sum(axis=-1, keepdims=True) + 1
    return np.arange(symbols.shape[-1]) < lengths.round()


def _have_ends(symbols: np.ndarray, spoken: np.ndarray) -> bool:
    """Whether 0 closes messages, as in EGG's variable-length games, and is not a symbol like the others."""
    is_last, is_end = spoken.cumsum(axis=-1) == spoken.sum(axis=-1, keepdims=True), symbols == END
    is_closed, is_short = (spoken & is_end).any(axis=-1), ~spoken.all(axis=-1)
    if symbols.shape[-1] == 1 or (spoken & is_end & ~is_last).any():
        return False
    return bool(is_closed[is_short].all() if is_short.any() else is_closed.all())


def _padded(rows: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Symbols and which are spoken, from rounds whose batches may have differed in width."""
    padded = np.zeros((len(rows), *np.max([row.shape for row in rows], axis=0)), dtype=np.int64)
    for into, row in zip(padded, rows, strict=True):
        into[tuple(map(slice, row.shape))] = row
    return padded[:, 0], padded[:, 1].astype(bool)


def _by_blocks(widths: list[int]) -> Callable[[Tensor], Tensor]:
    def attributes(inputs: Tensor) -> Tensor:
        vectors = inputs.reshape(len(inputs), -1).float()
        if vectors.shape[1] != sum(widths):
            raise InputError(f"the attributes' widths add up to {sum(widths)}, but sender_input has {vectors.shape[1]}")
        return Items(vectors, [], [], {str(place): width for place, width in enumerate(widths)}).attribute_values()

    return attributes


def _vocab_size(game: torch.nn.Module) -> int | None:
    """Our agents and EGG's recurrent senders know it."""
    sizes = {size for module in game.modules() if isinstance(size := getattr(module, "vocab_size", None), int)}
    return sizes.pop() if len(sizes) == 1 else None


class TRE(_LanguageCallback):
    """Prints `tre`, fitted for `steps` steps on at most `tre_rows` of the sampled rounds, and `tre_score`.

    `vocab_size` is by default that of the game's agents. `attributes` and the `options` are those of `Disentanglement`.
    """

    def __init__(
        self,
        attributes: _Attributes = None,
        *,
        steps: int = 1000,
        tre_rows: int = 100,
        vocab_size: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(attributes, **options)
        self.steps, self.tre_rows, self.vocab_size = steps, tre_rows, vocab_size

    def on_train_begin(self, trainer_instance: Any) -> None:
        super().on_train_begin(trainer_instance)
        self.vocab_size = self.vocab_size or _vocab_size(trainer_instance.game)

    def _measure(self, attributes: Any, messages: Messages) -> dict[str, float]:
        fitted = partial(metrics.tre, steps=self.steps, max_items=self.tre_rows, seed=self.seed)
        return {
            "tre": fitted(attributes, messages, vocab_size=self.vocab_size),
            "tre_score": metrics.tre_score(attributes, messages, seed=self.seed),
        }


class TopSim(_LanguageCallback):
    """Prints `topsim`, with the distances that `egg_icc.metrics.topsim` takes.

    `attributes` and the `options` are those of `Disentanglement`.
    """

    def __init__(
        self,
        attributes: _Attributes = None,
        *,
        attribute_distance: Distance = "hamming",
        message_distance: Distance = "edit",
        **options: Any,
    ) -> None:
        super().__init__(attributes, **options)
        self._topsim = partial(metrics.topsim, attribute_distance=attribute_distance, message_distance=message_distance)
        self._compares_values = attribute_distance == "hamming"

    def _as_they_are(self, inputs: Tensor) -> Tensor:
        return super()._as_they_are(inputs) if self._compares_values else inputs  # a cosine is one of vectors

    def _measure(self, attributes: Any, messages: Messages) -> dict[str, float]:
        return {"topsim": self._topsim(attributes, messages, max_items=None)}


class Disentanglement(_LanguageCallback):
    """Prints `posdis` and `bosdis`, from the `sender_input` `[B, F]` and the `message` `[B, L]` that a game logs."""

    def _measure(self, attributes: Any, messages: Messages) -> dict[str, float]:
        return {"posdis": metrics.posdis(attributes, messages), "bosdis": metrics.bosdis(attributes, messages)}


class AMI(_LanguageCallback):
    """Prints `ami`. Meanings must repeat among the rounds, so let `attributes` give a class or a few attributes."""

    def _measure(self, attributes: Any, messages: Messages) -> dict[str, float]:
        return {"ami": metrics.ami(attributes, messages, max_items=None)}


class ContextIndependence(_LanguageCallback):
    """Prints `context_independence`."""

    def _measure(self, attributes: Any, messages: Messages) -> dict[str, float]:
        return {"context_independence": metrics.context_independence(attributes, messages, max_items=None)}


class BestMatch(_LanguageCallback):
    """Prints `best_match`."""

    def _measure(self, attributes: Any, messages: Messages) -> dict[str, float]:
        return {"best_match": metrics.best_match(attributes, messages, max_items=None)}


class Readability(_LanguageCallback):
    """Prints `readability`: the share of values that a reader gets right with a dictionary made from other items."""

    def _measure(self, attributes: Any, messages: Messages) -> dict[str, float]:
        return {"readability": metrics.readability(attributes, messages, max_items=None, seed=self.seed)}
