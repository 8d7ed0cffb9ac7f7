"""The figures in `result.json`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from egg_icc.data.items import Items
from egg_icc.data.rounds import DistinctItems
from egg_icc.data.variants import Variants
from egg_icc.games.reference.config import Config
from egg_icc.games.reference.context import messages_in_context
from egg_icc.games.reference.pixels.scoring import (
    dictionary_in_pictures,
    scene_painter,
    won_among_random_pictures,
    won_by_factor,
    won_on_noise,
)
from egg_icc.games.reference.population import by_distance, never_met, one_way, tested_pairs
from egg_icc.games.reference.pragmatic import pragmatic_figures
from egg_icc.metrics.intervals import estimate
from egg_icc.play.evaluation import N_DRAWS, RoundBatches, Show, near_rounds_won, random_rounds, rounds_won, shown
from egg_icc.play.lessons import ease_of_teaching
from egg_icc.play.pairs import Pair
from egg_icc.runs.dictionary import DictionaryPlay, in_pointing
from egg_icc.runs.frequencies import by_frequency
from egg_icc.runs.randomness import Stream
from egg_icc.runs.run import Pairing, Run, agent_names
from egg_icc.runs.scores import MOST_ITEMS, at_chance, mean_and_interval

CONTEXT_SIZES = (5, 20, 100)
# The pairs grow with the square of the agents, so a larger population plays fewer rounds.
_MOST_AGENTS_FOR_ALL_ROUNDS = 16
_FEWER_ROUNDS = 200


def score(run: Run) -> dict[str, Any]:
    """`val` and `test`, each with `trained`, `swapped` and `own` and the same in harder contexts, and `train`."""
    result: dict[str, Any] = {"chance": 1 / run.config.context_size}
    for part, items in {"val": run.items.val, "test": run.items.test}.items():
        result[part] = _score_held_out(run, run.items.part(part))
        result[part] |= by_frequency(run, part, partial(_won_both_ways, run))
        if run.config.pragmatic:
            result[part]["pragmatic"] = pragmatic_figures(run, items[:MOST_ITEMS], _both_ways(run))
        if (run.config.metrics and not run.config.on_pixels) or run.config.speaker_sees == "context":
            result[part]["messages"] = messages_in_context(run, items)
    result["train"] = _score_training(run)
    if run.config.new_listeners:
        result["ease_of_teaching"] = _ease_of_teaching(run)
    result["warning"] = _warning(result["val"]["trained"]["mean"], result["chance"], run.config.recipe)
    return result


def sampled_rounds(run: Run) -> int | None:
    """How many rounds each pair plays in `pairings`, if the agents are too many for all of the result's."""
    if len(run.agents) <= _MOST_AGENTS_FOR_ALL_ROUNDS:
        return None
    return min(max(_FEWER_ROUNDS, run.config.context_size), len(run.items.test))


def pairings(run: Run) -> list[Pairing]:
    """The draws are those that gave the result, so that the accuracies agree with its figures."""
    names = agent_names(len(run.agents))
    trained = set(tested_pairs(run))
    most = sampled_rounds(run) or MOST_ITEMS
    n_draws = 1 if sampled_rounds(run) else N_DRAWS
    found = []
    for speaker, name in enumerate(names):
        pairs = [(speaker, listener) for listener in range(len(names))]
        won = _play(run, pairs, run.items.part("test"), run.config.noise, n_draws, most)
        for listener, accuracy in enumerate(won.double().mean((0, 2)).tolist()):
            found.append(Pairing(name, names[listener], accuracy, (speaker, listener) in trained))
    return found


def dictionary_play(config: Config) -> DictionaryPlay:
    return dictionary_in_pictures if config.on_pixels else partial(in_pointing, noise=config.noise)


def _result_rng(run: Run) -> np.random.Generator:
    return Stream.RESULT.numpy(run.config.random_seed)


def _play(
    run: Run, pairs: list[Pair], items: Items, noise: float, n_draws: int = N_DRAWS, most: int = MOST_ITEMS
) -> Tensor:
    """Bool `[draws, pairs, items]`: the first items' rounds among random distractors, the same at each call."""
    vectors = items.vectors[:most]
    if run.config.on_pixels:
        return won_among_random_pictures(run, pairs, items, len(vectors), noise, n_draws)
    rng = _result_rng(run)
    draws = [random_rounds(vectors, run.config.context_size, rng) for _ in range(n_draws)]
    return rounds_won(run.agents, pairs, vectors, draws, noise)


def _score_training(run: Run) -> dict[str, Any]:
    """How well the agents know their training items. With both roles, those are Alice's."""
    n_items = run.items.sizes[0] // 2 if run.config.roles == "both" else run.items.sizes[0]
    items = run.items.part("train", n_items)
    return {"trained": mean_and_interval(_play(run, tested_pairs(run), items, run.config.noise))}


def _won_both_ways(run: Run, vectors: Tensor) -> dict[str, Tensor]:
    items = replace(run.items.all, vectors=vectors)
    return {
        direction: _play(run, pairs, items, run.config.noise, most=len(items))
        for direction, pairs in _both_ways(run).items()
    }


def _both_ways(run: Run) -> dict[str, list[Pair]]:
    trained = tested_pairs(run)
    return {"trained": trained, "swapped": [(listener, speaker) for speaker, listener in one_way(trained) or trained]}


def _ease_of_teaching(run: Run) -> dict[str, Any]:
    """New listeners of the first agent: their mean accuracy while they learn, with an interval over them."""
    curves = ease_of_teaching(
        run.agents[0],
        run.items.train,
        run.config.new_listeners,
        context_size=run.config.context_size,
        seed=Stream.LESSONS.seed(run.config.random_seed),
    )
    mean_curve = [round(accuracy, 4) for accuracy in curves.mean(0).tolist()]
    return {**estimate(curves.mean(1)).as_accuracy(), "curve": mean_curve}


def _score_held_out(run: Run, items: Items) -> dict[str, Any]:
    size = run.config.context_size
    directions = _both_ways(run)
    directions["own"] = [(agent, agent) for agent in range(len(run.agents))]
    strangers = never_met(run)
    if strangers:
        directions["never_met"] = strangers
    pairs = list(dict.fromkeys(pair for some in directions.values() for pair in some))

    def by_direction(won: Tensor) -> dict[str, Any]:
        columns = {name: [pairs.index(pair) for pair in some] for name, some in directions.items()}
        return {name: mean_and_interval(won[:, some]) for name, some in columns.items()}

    won_by_size = _won_by_context_size(run, pairs, items)
    contexts = {str(context_size): by_direction(won) for context_size, won in won_by_size.items()}
    scores = {**contexts[str(size)], "contexts": contexts}
    first = items.take(slice(MOST_ITEMS))
    are_scenes = run.config.source_kind == "scenes"
    if are_scenes or not run.config.on_pixels:  # a user's pictures have no known factors to be near in
        scores["near"] = {"context_size": size, **by_direction(_won_among_near_items(run, pairs, first.vectors))}
    if are_scenes:
        scores["by_factor"] = {
            factor: {"context_size": items.attributes[factor], **by_direction(won)}
            for factor, won in won_by_factor(run, pairs, first).items()
        }
    if run.config.on_pixels:
        scores |= {name: by_direction(won) for name, won in won_on_noise(run, pairs).items()}
    if len(run.agents) > 2:
        scores.setdefault("never_met", None)
        scores["by_distance"] = by_distance(run, pairs, won_by_size[size])
    if run.config.noise:
        scores["without_noise"] = by_direction(_play(run, pairs, items, noise=0.0))
    return scores


def _won_by_context_size(run: Run, pairs: list[Pair], items: Items) -> dict[int, Tensor]:
    """Among random distractors, for each size that the items allow. One call plays all, so items are named once."""
    if run.config.on_pixels:  # each candidate would need a picture of its own
        return {run.config.context_size: _play(run, pairs, items, run.config.noise)}
    rng = _result_rng(run)
    vectors = items.vectors[:MOST_ITEMS]
    n_distinct = len(DistinctItems(vectors))
    sizes = [size for size in dict.fromkeys((run.config.context_size, *CONTEXT_SIZES)) if size <= n_distinct]
    draws = [random_rounds(vectors, size, rng) for size in sizes for _ in range(N_DRAWS)]
    won = rounds_won(run.agents, pairs, vectors, draws, run.config.noise)
    return dict(zip(sizes, won.split(N_DRAWS), strict=True))


def _won_among_near_items(run: Run, pairs: list[Pair], items: Tensor) -> Tensor:
    """No item of another part of the split enters a context, where it could become the target."""
    variants = Variants(items, run.items.all.widths, held_out=run.items.all.vectors)
    show: Show = scene_painter(run) if run.config.on_pixels else torch.as_tensor

    def play(targets: Tensor, rounds: RoundBatches, draw: int) -> Tensor:
        return rounds_won(run.agents, pairs, show(targets), [shown(rounds, show)], run.config.noise, first_draw=draw)

    return near_rounds_won(play, variants, run.config.context_size, _result_rng(run))


def _warning(accuracy: float, chance: float, recipe: str) -> str | None:
    if not at_chance(accuracy, chance):
        return None
    return (
        f"This run is stuck at chance: {accuracy:.0%} on validation items, where guessing gets {chance:.0%}. "
        "Noise may be drowning the messages: try a larger --logit_scale or --item_scale, more --n_epochs, "
        f"{'or another --lr' if recipe == 'plus' else 'another --lr, or --recipe plus'}. "
        "--diagnose logs whether the gradient reaches the speaker and whether the messages carry information."
    )
