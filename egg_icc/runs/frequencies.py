"""The figures of a run whose items have frequencies."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from torch import Tensor

from egg_icc.agents.channel import END
from egg_icc.data.frequencies import as_shares
from egg_icc.errors import InputError
from egg_icc.metrics.abbreviation import abbreviation, shortest_lengths
from egg_icc.metrics.inputs import undefined_reasons
from egg_icc.metrics.messages import as_messages
from egg_icc.runs.run import Run


def by_frequency(run: Run, part: str, play: Callable[[Tensor], Mapping[str, Tensor]]) -> dict[str, Any]:
    """For `val` or `test` in a result. Given items, `play` says for each direction which rounds `[..., n]` are won."""
    frequencies = run.items.frequencies_in(part)
    if frequencies is None:
        return {}
    if not frequencies.any():
        return {"by_frequency": None}
    shares = as_shares(frequencies, len(frequencies))
    items = run.items.all.vectors[run.items.rows_of(part)]
    figures = {}
    for direction, won in play(items).items():
        accuracy_by_item = won.double().reshape(-1, len(items)).mean(0).numpy()
        figures[direction] = {"mean": min(float(accuracy_by_item @ shares), 1.0)}
    return {"by_frequency": figures}


def message_lengths(run: Run) -> dict[str, np.ndarray]:
    """`[n]`, without the end symbol: for the first two speakers, and for the `shortest` code if there is one."""
    if run.items.all.frequencies is None or not run.agents[0].eos:
        return {}
    lengths = {name: as_messages(said, END).lengths for name, said in [*run.messages().items()][:2]}
    try:
        shortest = shortest_lengths(run.items.all.frequencies, run.config.vocab_size, run.config.max_len)
    except InputError:  # the channel has fewer messages than there are items
        return lengths
    return lengths | {"shortest": shortest}


def length_figures(run: Run) -> dict[str, Any]:
    """Under `lengths`, over all the items: the mean `by_frequency` and with all `alike`, and `abbreviation`."""
    frequencies = run.items.all.frequencies
    figures = {}
    for name, lengths in message_lengths(run).items():
        messages_of_these_lengths = (np.arange(lengths.max() + 1) < lengths[:, None]).astype(int)
        with undefined_reasons():
            rho = abbreviation(frequencies, messages_of_these_lengths)
        figures[name] = {
            "by_frequency": float(lengths @ as_shares(frequencies, len(lengths))),
            "alike": float(lengths.mean()),
            "abbreviation": None if math.isnan(rho) else rho,
        }
    return {"lengths": figures} if figures else {}
