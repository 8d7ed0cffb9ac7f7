"""Language metrics as callbacks, for any EGG game and either engine."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from egg_icc import metrics
from egg_icc.callbacks.language_sample import Attributes, LanguageCallback
from egg_icc.data.layouts import meaning_vectors
from egg_icc.metrics.messages import Messages
from egg_icc.metrics.topsim import Distance
from egg_icc.metrics.tre import CONSTANT_STEP_ITEMS, tre_name


def _vocab_size(game: torch.nn.Module) -> int | None:
    """Our agents and EGG's recurrent senders know it."""
    sizes = {size for module in game.modules() if isinstance(size := getattr(module, "vocab_size", None), int)}
    return sizes.pop() if len(sizes) == 1 else None


class TRE(LanguageCallback):
    """Prints `tre` and `tre_score`. `attributes` and the `options` are those of `Disentanglement`.

    `tre` is fitted on all the sampled rounds, or on `tre_rows` of them. With `constant_step`, the authors' fit takes
    its place as `tre_constant_step`, by default on 100 rounds and with the `vocab_size` of the game's agents.
    """

    def __init__(
        self,
        attributes: Attributes = None,
        *,
        constant_step: bool = False,
        steps: int = 1000,
        tre_rows: int | None = None,
        vocab_size: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(attributes, **options)
        self.names = (tre_name(constant_step), "tre_score")
        self.vocab_size = vocab_size
        rows = CONSTANT_STEP_ITEMS if constant_step and tre_rows is None else tre_rows
        self._tre = partial(metrics.tre, constant_step=constant_step, steps=steps, max_items=rows, seed=self.seed)

    def on_train_begin(self, trainer_instance: Any) -> None:
        super().on_train_begin(trainer_instance)
        self.vocab_size = self.vocab_size or _vocab_size(trainer_instance.game)

    def _measure(self, attributes: Any, messages: Messages) -> list[float]:
        error = self._tre(attributes, messages, vocab_size=self.vocab_size)
        return [error, metrics.tre_score(attributes, messages, seed=self.seed)]


class TopSim(LanguageCallback):
    """Prints `topsim`, with the distances that `egg_icc.metrics.topsim` takes.

    By default, that of messages is `"edit"`, or `"euclidean"` if they are continuous.
    `attributes` and the `options` are those of `Disentanglement`.
    """

    names = ("topsim",)

    def __init__(
        self,
        attributes: Attributes = None,
        *,
        attribute_distance: Distance = "hamming",
        message_distance: Distance | None = None,
        **options: Any,
    ) -> None:
        super().__init__(attributes, **options)
        self._topsim = partial(metrics.topsim, attribute_distance=attribute_distance, max_items=None)
        self._compares_values = attribute_distance == "hamming"
        self._message_distance = message_distance

    def _read_input(self, inputs: Tensor, widths: list[int] | None) -> tuple[Tensor, str]:
        if widths or self._compares_values:
            return super()._read_input(inputs, widths)
        vectors, note = meaning_vectors(inputs, self.meaning_rows)  # a cosine is one of vectors
        return vectors, f"{note}a vector of {vectors.shape[1]:,} numbers"

    def _measure(self, attributes: Any, messages: Messages) -> list[float]:
        return [self._topsim(attributes, messages, message_distance=self._message_distance or "edit")]

    def _measure_continuous(self, attributes: Any, messages: np.ndarray) -> list[float]:
        distance = self._message_distance or "euclidean"
        self._explain(f"the messages are continuous, and topsim uses the {distance} distance")
        return [self._topsim(attributes, messages, message_distance=distance)]


class Disentanglement(LanguageCallback):
    """Prints `posdis` and `bosdis`, from the `sender_input` `[B, F]` and the `message` `[B, L]` that a game logs."""

    names = ("posdis", "bosdis")

    def _measure(self, attributes: Any, messages: Messages) -> list[float]:
        return [metrics.posdis(attributes, messages), metrics.bosdis(attributes, messages)]


class AMI(LanguageCallback):
    """Prints `ami`. Meanings must repeat among the rounds, so let `attributes` give a class or a few attributes."""

    names = ("ami",)

    def _measure(self, attributes: Any, messages: Messages) -> list[float]:
        return [metrics.ami(attributes, messages, max_items=None)]


class ContextIndependence(LanguageCallback):
    """Prints `context_independence`."""

    names = ("context_independence",)

    def _measure(self, attributes: Any, messages: Messages) -> list[float]:
        return [metrics.context_independence(attributes, messages, max_items=None)]


class BestMatch(LanguageCallback):
    """Prints `best_match`."""

    names = ("best_match",)

    def _measure(self, attributes: Any, messages: Messages) -> list[float]:
        return [metrics.best_match(attributes, messages, max_items=None)]


class Readability(LanguageCallback):
    """Prints `readability`: the share of values that a reader gets right with a dictionary made from other items."""

    names = ("readability",)

    def _measure(self, attributes: Any, messages: Messages) -> list[float]:
        return [metrics.readability(attributes, messages, max_items=None, seed=self.seed)]
