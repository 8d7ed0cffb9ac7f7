"""The language of a run's agents, as it changes over the epochs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch

from egg_icc.agents import DualRoleAgent
from egg_icc.callbacks.progress import add_to_log
from egg_icc.data.splits import Splits
from egg_icc.engine import Callback, Interaction
from egg_icc.errors import InputError
from egg_icc.metrics import agreement, bosdis, entropy, posdis, topsim, tre_score
from egg_icc.metrics.inputs import undefined_reasons
from egg_icc.metrics.messages import as_messages
from egg_icc.play.evaluation import name_items
from egg_icc.runs.language import end_symbol

_MOST_ITEMS = 1000


class LanguageLog(Callback):
    """Logs measures of the first agent's messages after the first epoch, every so many, and the last.

    The messages are greedy, and always about the same training and validation items. So it draws nothing, and has no
    state for a checkpoint.
    """

    def __init__(self, agents: Sequence[DualRoleAgent], items: Splits, every: int, n_epochs: int) -> None:
        self.agents = agents
        self.every = every
        self.n_epochs = n_epochs
        n_items = sum(items.sizes[:2])
        rows = torch.arange(min(n_items, _MOST_ITEMS)) * n_items // min(n_items, _MOST_ITEMS)
        self.inputs = items.all.inputs[rows]
        self.attributes = items.all.attribute_values()[rows]

    def on_epoch_end(self, loss: float, logs: Interaction, epoch: int) -> None:
        if self._is_due(epoch):
            add_to_log(self.trainer, self._measure())

    def on_early_stopping(self, train_loss: float, train_logs: Interaction, epoch: int, *_: Any, **__: Any) -> None:
        if not self._is_due(epoch):
            add_to_log(self.trainer, self._measure())

    def _is_due(self, epoch: int) -> bool:
        return epoch in (1, self.n_epochs) or epoch % self.every == 0

    def _measure(self) -> dict[str, float]:
        eos = end_symbol(self.agents)
        said, *others = (as_messages(name_items(agent, self.inputs), eos) for agent in [*self.agents][:2])
        measures: list[partial[float]] = [partial(one, self.attributes, said) for one in _OF_MEANINGS]
        measures += [partial(entropy, said), *(partial(agreement, said, other) for other in others)]
        values = {}
        for measure in measures:
            with undefined_reasons(), suppress(InputError):  # the result's notes say why one is undefined or too large
                values[measure.func.__name__] = measure()
        return values


_OF_MEANINGS: tuple[Callable[..., float], ...] = topsim, posdis, bosdis, tre_score
