"""The tests of agents that look at pixels. In each, the speaker and the listener get different pictures."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from egg_icc.data.items import Items
from egg_icc.data.picture_rounds import Camera, Lines
from egg_icc.data.rounds import shuffled
from egg_icc.data.scenes import FACTORS, draw_pictures, scene_items
from egg_icc.data.views import augmented, with_grain
from egg_icc.play.evaluation import N_DRAWS, RoundBatches, Show, random_rounds, rounds_won, shown
from egg_icc.play.pairs import Pair
from egg_icc.runs.dictionary import DictionaryTest, in_pointing
from egg_icc.runs.randomness import Stream
from egg_icc.runs.run import Run

_PICTURES_AT_ONCE = 512
_NOISE_PICTURES = 500


def scene_painter(run: Run) -> Show:
    """Draws each scene anew whenever it is shown."""
    return partial(draw_pictures, side=run.config.image_size, rng=Stream.VIEWS.numpy(run.config.random_seed))


def won_among_random_pictures(
    run: Run, pairs: Sequence[Pair], items: Items, n_targets: int, noise: float, n_draws: int
) -> Tensor:
    """Bool `[draws, pairs, n_targets]`. The first items are the targets, and the listener's may be any."""
    size = run.config.context_size
    camera = Camera(items, Stream.RESULT.numpy(run.config.random_seed))
    rows = torch.arange(n_targets)
    draws = []
    for draw in range(n_draws):
        rounds = ((some, *camera.test_rounds(some, size)) for some in _in_batches(rows, size))
        draws.append(rounds_won(run.agents, pairs, camera.test_view(rows), [rounds], noise, first_draw=draw))
    return torch.cat(draws)


def won_on_noise(run: Run, pairs: Sequence[Pair]) -> dict[str, Tensor]:
    """The controls, as bool `[1, pairs, pictures]`. In the still one, the two views differ only in their grain."""
    rng = Stream.RESULT.numpy(run.config.random_seed)
    side, size = run.config.image_size, run.config.context_size
    noise = torch.from_numpy(rng.integers(256, size=(max(_NOISE_PICTURES, size), 3, side, side), dtype=np.uint8))
    views: dict[str, Show] = {
        "pure_noise": lambda pictures: augmented(pictures, rng),
        "still_noise": lambda pictures: with_grain(pictures / 255, rng),
    }
    won = {}
    for name, view in views.items():
        rounds = shown(random_rounds(noise, size, rng), view)
        won[name] = rounds_won(run.agents, pairs, view(noise), [rounds], run.config.noise)
    return won


def won_by_factor(run: Run, pairs: Sequence[Pair], items: Items) -> dict[str, Tensor]:
    """For each factor, bool `[draws, pairs, items]`: each of these scenes among all that differ from it only there."""
    every = scene_items(run.config.image_size, run.config.data_seed)
    lines = Lines(every)
    rng = Stream.RESULT.numpy(run.config.random_seed)
    show = scene_painter(run)
    targets = lines.row_at[tuple(items.attribute_values().numpy().T)]
    won = {}
    for number, factor in enumerate(FACTORS):
        members = np.stack([lines.through(row, number, factor.width, rng) for row in targets])
        contexts, places = shuffled(every.vectors[members], rng)
        rows = _in_batches(torch.arange(len(items)), factor.width)
        rounds: RoundBatches = [(some, contexts[some], places[some]) for some in rows]
        draws = [
            rounds_won(run.agents, pairs, show(items.vectors), [shown(rounds, show)], run.config.noise, first_draw=draw)
            for draw in range(N_DRAWS)
        ]
        won[factor.name] = torch.cat(draws)
    return won


def dictionary_in_pictures(test: DictionaryTest) -> dict[str, Any]:
    """Only scenes can be drawn from what a dictionary knows of them."""
    if test.run.config.source_kind != "scenes":
        return {}
    return in_pointing(test, test.run.config.noise, scene_painter(test.run))


def _in_batches(rows: Tensor, context_size: int) -> tuple[Tensor, ...]:
    return rows.split(max(_PICTURES_AT_ONCE // context_size, 1))
