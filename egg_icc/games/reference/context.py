"""What the first speaker says in the result's rounds. If it sees the context, an item has no one message."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from egg_icc.data.variants import Variants
from egg_icc.metrics import topsim
from egg_icc.metrics.inputs import undefined_reasons
from egg_icc.metrics.messages import as_messages
from egg_icc.play.evaluation import N_DRAWS, RoundBatches, name_items, near_rounds, random_rounds
from egg_icc.runs.language import end_symbol
from egg_icc.runs.randomness import Stream
from egg_icc.runs.run import Run

_MOST_ITEMS = 500


def messages_in_context(run: Run, items: Tensor) -> dict[str, Any]:
    """`length`, `topsim` and `changed` among random distractors, and the same under `near`."""
    items = items[:_MOST_ITEMS]
    size = run.config.context_size
    rng = Stream.RESULT.numpy(run.config.random_seed)
    variants = Variants(items, run.items.all.widths, held_out=run.items.all.vectors)
    among_random = [_measure(run, random_rounds(items, size, rng)) for _ in range(N_DRAWS)]
    among_near = [_measure(run, near_rounds(variants, size, rng)) for _ in range(N_DRAWS)]
    return _means(among_random) | {"near": _means(among_near)}


def _measure(run: Run, rounds: RoundBatches) -> dict[str, float]:
    """Each draw is measured by itself, since an item that came twice would be at distance 0 and raise topsim."""
    speaker = run.agents[0]
    some_targets = []
    some_symbols = []
    for rows, contexts, places in rounds:
        some_targets.append(contexts[torch.arange(len(rows)), places])
        some_symbols.append(name_items(speaker, some_targets[-1], contexts))
    targets = torch.cat(some_targets)
    symbols = torch.cat(some_symbols)

    messages = as_messages(symbols, end_symbol(run.agents))
    with undefined_reasons():
        similarity = topsim(replace(run.items.all, vectors=targets).attribute_values(), messages)
    is_changed = (symbols != name_items(speaker, targets)).any(1)
    return {"length": messages.lengths.mean(), "topsim": similarity, "changed": is_changed.double().mean().item()}


def _means(draws: list[dict[str, float]]) -> dict[str, float | None]:
    means = {name: float(sum(draw[name] for draw in draws) / len(draws)) for name in draws[0]}
    return {name: None if math.isnan(mean) else mean for name, mean in means.items()}
