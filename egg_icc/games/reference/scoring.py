"""The figures in `result.json`."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from torch import Tensor

from egg_icc.data.rounds import DistinctItems
from egg_icc.data.variants import Variants
from egg_icc.games.reference.population import by_distance, never_met, one_way, tested_pairs
from egg_icc.metrics.intervals import estimate
from egg_icc.play.evaluation import N_DRAWS, RoundBatches, near_rounds_won, random_rounds, rounds_won
from egg_icc.play.lessons import ease_of_teaching
from egg_icc.play.pairs import Pair
from egg_icc.runs.agent_run import Pairing, Run, agent_names
from egg_icc.runs.frequencies import by_frequency
from egg_icc.runs.randomness import Stream
from egg_icc.runs.scores import MOST_ITEMS, at_chance, mean_and_interval

CONTEXT_SIZES = (5, 20, 100)
_MOST_FOR_EVERY_ROUND, _FEWER_ITEMS = 16, 200  # the pairs grow with the square of the agents


def score(run: Run) -> dict[str, Any]:
    """`val` and `test`, each with `trained`, `swapped` and `own` and the same in harder contexts, and `train`."""
    result: dict[str, Any] = {"chance": 1 / run.config.context_size}
    result |= {part: _score_part(run, getattr(run.items, part)[:MOST_ITEMS]) for part in ("val", "test")}
    for part in ("val", "test"):
        result[part] |= by_frequency(run, part, partial(_won_both_ways, run))
    result["train"] = _score_training(run)
    if run.config.new_listeners:
        result["ease_of_teaching"] = _ease(run)
    return result | {"warning": _warning(run, result)}


def sampled_rounds(run: Run) -> int | None:
    """How many rounds each pair plays in `pairings`, if the agents are too many for all of the result's."""
    fewer = min(max(_FEWER_ITEMS, run.config.context_size), len(run.items.test))
    return fewer if len(run.agents) > _MOST_FOR_EVERY_ROUND else None


def pairings(run: Run) -> list[Pairing]:
    """The draws are those that gave the result, so that the accuracies agree with its figures."""
    config, names, trained, found = run.config, agent_names(len(run.agents)), {*tested_pairs(run)}, []
    items, n_draws = run.items.test[: sampled_rounds(run) or MOST_ITEMS], 1 if sampled_rounds(run) else N_DRAWS
    for by in range(len(names)):
        rng, pairs = Stream.RESULT.numpy(config.random_seed), [(by, to) for to in range(len(names))]
        draws = [random_rounds(items, config.context_size, rng) for _ in range(n_draws)]
        shares = rounds_won(run.agents, pairs, items, draws, config.noise).double().mean((0, 2)).tolist()
        found += [Pairing(names[by], names[to], share, (by, to) in trained) for to, share in enumerate(shares)]
    return found


def _score_training(run: Run) -> dict[str, Any]:
    """How well the agents know their training items. With both roles, those are Alice's."""
    config, rng = run.config, Stream.RESULT.numpy(run.config.random_seed)
    items = run.items.train.chunk(2 if config.roles == "both" else 1)[0][:MOST_ITEMS]
    draws = [random_rounds(items, config.context_size, rng) for _ in range(N_DRAWS)]
    table = rounds_won(run.agents, tested_pairs(run), items, draws, config.noise)
    return {"trained": mean_and_interval(table)}


def _won_both_ways(run: Run, items: Tensor) -> dict[str, Tensor]:
    config, rng, won = run.config, Stream.RESULT.numpy(run.config.random_seed), {}
    for name, pairs in _both_ways(run).items():
        draws = [random_rounds(items, config.context_size, rng) for _ in range(N_DRAWS)]
        won[name] = rounds_won(run.agents, pairs, items, draws, config.noise)
    return won


def _both_ways(run: Run) -> dict[str, list[Pair]]:
    trained = tested_pairs(run)
    return {"trained": trained, "swapped": [(listener, speaker) for speaker, listener in one_way(trained) or trained]}


def _ease(run: Run) -> dict[str, Any]:
    """New listeners of the first agent: their mean accuracy while they learn, with an interval over them."""
    config, seed = run.config, Stream.LESSONS.seed(run.config.random_seed)
    curves = ease_of_teaching(
        run.agents[0],
        run.items.train,
        config.new_listeners,
        context_size=config.context_size,
        seed=seed,
    )
    mean, ci95, _ = estimate(curves.mean(1))
    return {"mean": mean, "ci95": ci95, "curve": [round(share, 4) for share in curves.mean(0).tolist()]}


def _score_part(run: Run, items: Tensor) -> dict[str, Any]:
    size = run.config.context_size
    directions = _both_ways(run) | {"own": [(agent, agent) for agent in range(len(run.agents))]}
    if strangers := never_met(run):
        directions["never_met"] = strangers
    pairs = list(dict.fromkeys(pair for some in directions.values() for pair in some))
    rng = Stream.RESULT.numpy(run.config.random_seed)
    tests: dict[str, list[RoundBatches]] = {
        str(k): [random_rounds(items, k, rng) for _ in range(N_DRAWS)]
        for k in dict.fromkeys((size, *CONTEXT_SIZES))
        if k <= len(DistinctItems(items))
    }
    table = rounds_won(run.agents, pairs, items, _all(tests.values()), run.config.noise).split(N_DRAWS)

    def by_direction(draws: Tensor) -> dict[str, Any]:
        columns = {name: [pairs.index(pair) for pair in some] for name, some in directions.items()}
        return {name: mean_and_interval(draws[:, some]) for name, some in columns.items()}

    figures = {test: by_direction(draws) for test, draws in zip(tests, table, strict=True)}
    near = {"context_size": size, **by_direction(_won_among_near_items(run, pairs, items))}
    scores = {**figures[str(size)], "contexts": figures, "near": near}
    if len(run.agents) > 2:
        scores |= {"never_met": scores.get("never_met"), "by_distance": by_distance(run, pairs, table[0])}
    if run.config.noise:
        rng = Stream.RESULT.numpy(run.config.random_seed)
        clear = rounds_won(run.agents, pairs, items, [random_rounds(items, size, rng) for _ in range(N_DRAWS)])
        scores["without_noise"] = by_direction(clear)
    return scores


def _won_among_near_items(run: Run, pairs: list[Pair], items: Tensor) -> Tensor:
    """No item of another part of the split enters a context, where it could become the target."""
    variants = Variants(items, list(run.items.all.attributes.values()), held_out=run.items.all.vectors)

    def play(targets: Tensor, rounds: RoundBatches, draw: int) -> Tensor:
        return rounds_won(run.agents, pairs, targets, [rounds], run.config.noise, first_draw=draw)

    return near_rounds_won(play, variants, run.config.context_size, Stream.RESULT.numpy(run.config.random_seed))


def _all(tests: Iterable[list[RoundBatches]]) -> list[RoundBatches]:
    return [draw for draws in tests for draw in draws]


def _warning(run: Run, result: dict[str, Any]) -> str | None:
    accuracy = result["val"]["trained"]["mean"]
    if not at_chance(accuracy, result["chance"]):
        return None
    return (
        f"This run is stuck at chance: {accuracy:.0%} on validation items, where guessing gets {result['chance']:.0%}. "
        "Noise may be drowning the messages: try a larger --logit_scale or --item_scale, more --n_epochs, "
        "another --lr, or --recipe plus. "
        "--diagnose logs whether the gradient reaches the speaker and whether the messages carry information."
    )
