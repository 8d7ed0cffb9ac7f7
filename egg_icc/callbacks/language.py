"""Language metrics as callbacks, for any EGG game and either engine."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from egg_icc import metrics
from egg_icc.data.items import Items
from egg_icc.engine import Callback, Interaction
from egg_icc.errors import InputError
from egg_icc.metrics.inputs import undefined_reasons
from egg_icc.metrics.messages import as_messages
from egg_icc.metrics.topsim import Distance
from egg_icc.store.files import to_json

_Attributes = Callable[[Tensor], Any] | Iterable[int] | None


class _Reservoir:
    """A uniform sample of at most `size` rounds. Each round draws a key, and those with the lowest keys are kept."""

    def __init__(self, size: int, seed: Iterable[int]) -> None:
        self._size, self._generator = size, np.random.default_rng([*seed])
        self._keys = np.empty(0)
        self.inputs: list[Tensor] = []
        self.messages: list[list[int]] = []

    def add(self, inputs: Tensor, messages: list[list[int]]) -> None:
        held = len(self._keys)
        keys = np.concatenate([self._keys, self._generator.random(len(inputs))])
        kept = np.sort(np.argsort(keys)[: self._size]).tolist()
        self._keys = keys[kept]
        # A copy of the row, because a view would keep its whole batch alive.
        self.inputs = [self.inputs[i] if i < held else inputs[i - held].detach().to("cpu", copy=True) for i in kept]
        self.messages = [self.messages[i] if i < held else messages[i - held] for i in kept]


class _LanguageCallback(Callback):
    """Samples an epoch's rounds, measures them, and prints one JSON line as EGG's callbacks do."""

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
          the width of each attribute's block of one-hot features (`[5] * 10`). By default the input is used as it is.
        - `eos` is the end symbol: 0 in EGG's variable-length games, None for messages of a fixed length.
        - `every` is the number of epochs between measures, and `max_rows` the most rounds that are held.
        - `train` and `test` choose training rounds and validation rounds.

        `latest` holds the last line that was printed. The sample depends only on `seed` and the epoch.
        An undefined value is printed as null, and its reason goes to stderr once.
        """
        if every < 1 or max_rows < 2 or seed < 0:
            raise InputError(f"need every >= 1, max_rows >= 2 and seed >= 0, not {every}, {max_rows} and {seed}")
        if not (train or test):
            raise InputError("with train=False and test=False there is nothing to measure")
        self._attributes = attributes if attributes is None or callable(attributes) else _by_blocks([*attributes])
        self.eos, self.every, self.max_rows, self.seed = eos, every, max_rows, seed
        self._modes = [mode for mode, wanted in (("train", train), ("test", test)) if wanted]
        self._one_hot_size: int | None = None
        self._sample: _Reservoir | None = None
        self._explained: set[str] = set()
        self.latest: dict[str, Any] = {}

    def _measure(self, attributes: Any, messages: list[list[int]]) -> dict[str, float]:
        raise NotImplementedError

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
        said = as_messages(logs.message, self.eos)
        messages, self._one_hot_size = said.lists(), said.vocab_size
        if len(messages) != len(logs.sender_input):
            raise InputError(f"the game logs {len(logs.sender_input)} sender inputs but {len(messages)} messages")
        self._sample.add(logs.sender_input, messages)

    def on_epoch_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self._end("train", epoch)

    def on_validation_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        self._end("test", epoch)

    def _begin(self, mode: str, epoch: int) -> None:
        due = mode in self._modes and epoch % self.every == 0
        self._sample = _Reservoir(self.max_rows, (self.seed, epoch, mode == "test")) if due else None

    def _end(self, mode: str, epoch: int) -> None:
        sample, self._sample = self._sample, None
        if sample is None or not sample.inputs:
            return
        inputs = torch.stack(sample.inputs)
        with undefined_reasons() as reasons:
            values = self._measure(self._attributes(inputs) if self._attributes else inputs, sample.messages)
        for reason in reasons:
            if reason not in self._explained:
                self._explained.add(reason)
                print(f"warning: {reason}", file=sys.stderr)
        self.latest = {**values, "mode": mode, "epoch": epoch}
        print(to_json(self.latest), flush=True)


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

    def _measure(self, attributes: Any, messages: list[list[int]]) -> dict[str, float]:
        fitted = partial(metrics.tre, steps=self.steps, max_items=self.tre_rows, seed=self.seed)
        return {
            "tre": fitted(attributes, messages, vocab_size=self.vocab_size or self._one_hot_size),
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

    def _measure(self, attributes: Any, messages: list[list[int]]) -> dict[str, float]:
        return {"topsim": self._topsim(attributes, messages, max_items=None)}


class Disentanglement(_LanguageCallback):
    """Prints `posdis` and `bosdis`, from the `sender_input` `[B, F]` and the `message` `[B, L]` that a game logs."""

    def _measure(self, attributes: Any, messages: list[list[int]]) -> dict[str, float]:
        return {"posdis": metrics.posdis(attributes, messages), "bosdis": metrics.bosdis(attributes, messages)}


class AMI(_LanguageCallback):
    """Prints `ami`. Meanings must repeat among the rounds, so let `attributes` give a class or a few attributes."""

    def _measure(self, attributes: Any, messages: list[list[int]]) -> dict[str, float]:
        return {"ami": metrics.ami(attributes, messages, max_items=None)}


class ContextIndependence(_LanguageCallback):
    """Prints `context_independence`."""

    def _measure(self, attributes: Any, messages: list[list[int]]) -> dict[str, float]:
        return {"context_independence": metrics.context_independence(attributes, messages, max_items=None)}


class BestMatch(_LanguageCallback):
    """Prints `best_match`."""

    def _measure(self, attributes: Any, messages: list[list[int]]) -> dict[str, float]:
        return {"best_match": metrics.best_match(attributes, messages, max_items=None)}
