"""A run's dictionary, put to the test in play on items that did not choose its meanings."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from egg_icc.agents import DualRoleAgent
from egg_icc.data.items import Items
from egg_icc.data.rounds import DistinctItems
from egg_icc.data.variants import Variants
from egg_icc.errors import InputError
from egg_icc.metrics.inputs import undefined_reasons
from egg_icc.metrics.lexicon import Lexicon
from egg_icc.play.evaluation import (
    N_DRAWS,
    RoundBatches,
    Show,
    as_heard,
    name_items,
    near_rounds_won,
    random_rounds,
    rounds_won,
    shown,
)
from egg_icc.runs.randomness import Stream
from egg_icc.runs.run import Run
from egg_icc.runs.scores import MOST_ITEMS, mean_and_interval

PRECISE = 0.9


@dataclass(frozen=True, eq=False)
class DictionaryTest:
    """The first agent's dictionary, and some held-out items."""

    run: Run
    words: Lexicon
    items: Items
    said: Tensor
    """The first agent's messages, long `[n, L]`."""
    written: Tensor
    """The dictionary's."""

    @property
    def listener(self) -> DualRoleAgent:
        """The second agent, if there is one."""
        return self.run.agents[:2][-1]


DictionaryPlay = Callable[[DictionaryTest], dict[str, Any]]
"""A game's own accuracies: of the listener on what is `written`, and of the dictionary on what it has to `read`."""


def in_pointing(test: DictionaryTest, noise: float = 0.0, show: Show = torch.as_tensor) -> dict[str, Any]:
    """Among random and near distractors. The dictionary points at the item with the most meanings that it has read."""
    config = test.run.config
    items = test.items.vectors
    if len(DistinctItems(items)) < config.context_size:
        return {}
    variants = Variants(items, test.items.widths, held_out=test.run.items.all.vectors)

    def written(targets: Tensor, rounds: RoundBatches, draw: int) -> Tensor:
        messages = torch.from_numpy(test.words.say(replace(test.items, vectors=targets)))
        return rounds_won([test.listener], [(0, 0)], targets, [shown(rounds, show)], noise, {0: messages}, draw)

    def read(targets: Tensor, rounds: RoundBatches, draw: int) -> Tensor:
        heard = as_heard(test.listener, name_items(test.run.agents[0], show(targets)), noise, draw)
        won = torch.zeros(1, 1, len(targets), dtype=torch.bool)
        for rows, contexts, places in rounds:
            candidates = replace(test.items, vectors=contexts.flatten(0, 1))
            fits = test.words.matches(candidates, heard[rows].repeat_interleave(contexts.shape[1], 0))
            won[0, 0, rows] = torch.from_numpy(fits).view(len(rows), -1).argmax(1) == places
        return won

    def accuracy(play: Callable[[Tensor, RoundBatches, int], Tensor]) -> dict[str, Any]:
        rng = Stream.RESULT.numpy(config.random_seed)
        won = torch.cat([play(items, random_rounds(items, config.context_size, rng), draw) for draw in range(N_DRAWS)])
        won_near = near_rounds_won(play, variants, config.context_size, Stream.RESULT.numpy(config.random_seed))
        return mean_and_interval(won) | {"near": mean_and_interval(won_near)}

    return {"written": accuracy(written), "read": accuracy(read)}


def dictionary_figures(run: Run, play: DictionaryPlay) -> dict[str, Any]:
    """What `result.json` has under `dictionary`. A `note` says why any figure is missing."""
    try:
        words = run.lexicon()
    except InputError as error:
        return {"note": str(error)}
    figures: dict[str, Any] = {"words": len(words), "placed": words.placed, "note": words.why_too_few}
    for part in ("val", "test"):
        items = run.items.with_held_out().part(part, MOST_ITEMS)
        said = run.messages_about(run.agents[0], items)
        with undefined_reasons():
            share = math.nan if words.why_too_few else words.readability_on(items, said)
        figures[part] = {
            "readability": None if math.isnan(share) else share,
            "tested_words": words.n_said(items, said),
            "precise_words": words.n_precise(items, said, PRECISE),
            **play(DictionaryTest(run, words, items, said, torch.from_numpy(words.say(items)))),
        }
    return figures
