"""The figures in `result.json`."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

from egg_icc.data.variants import Variants
from egg_icc.metrics.intervals import estimate
from egg_icc.play.evaluation import N_DRAWS, RoundBatches, accuracies, near_rounds, random_rounds
from egg_icc.play.pairs import Pair
from egg_icc.training.assembly import tested_pairs
from egg_icc.training.randomness import Stream
from egg_icc.training.run import Run

CONTEXT_SIZES = (5, 20, 100)
MOST_ITEMS = 2000  # of a split; beyond this, more items cost time and hardly narrow the interval


def mean_and_interval(values: Tensor) -> dict[str, float]:
    mean, ci95, _ = estimate(values)
    return {"mean": mean, "ci95": ci95}


def score(run: Run) -> dict[str, Any]:
    """`val` and `test`, each with `trained`, `swapped` and `own`, and the same in harder contexts."""
    result: dict[str, Any] = {"chance": 1 / run.config.context_size}
    result |= {part: _score_part(run, getattr(run.items, part)[:MOST_ITEMS]) for part in ("val", "test")}
    return result | {"warning": _warning(run, result)}


def _score_part(run: Run, items: Tensor) -> dict[str, Any]:
    trained, size = tested_pairs(run.config), run.config.context_size
    directions: dict[str, list[Pair]] = {
        "trained": trained,
        "swapped": [(listener, speaker) for speaker, listener in trained],
        "own": [(agent, agent) for agent in range(len(run.agents))],
    }
    pairs = list(dict.fromkeys(pair for some in directions.values() for pair in some))
    rng = Stream.RESULT.numpy(run.config.random_seed)
    tests: dict[str, list[RoundBatches]] = {
        str(k): [random_rounds(items, k, rng) for _ in range(N_DRAWS)]
        for k in dict.fromkeys((size, *CONTEXT_SIZES))
        if k <= len(items)
    }
    variants = Variants(items, list(run.items.all.attributes.values()))
    near_size = min(size, variants.most_near + 1)
    if near_size > 1:
        tests["near"] = [near_rounds(items, variants, near_size, rng) for _ in range(N_DRAWS)]
    table = accuracies(run.agents, pairs, items, _all(tests.values())).split(N_DRAWS)
    figures = {
        test: {
            name: mean_and_interval(draws[:, [pairs.index(pair) for pair in some]].mean(1))
            for name, some in directions.items()
        }
        for test, draws in zip(tests, table, strict=True)
    }
    near = figures.pop("near", None)
    return {**figures[str(size)], "contexts": figures, "near": near and {"context_size": near_size, **near}}


def _all(tests: Iterable[list[RoundBatches]]) -> list[RoundBatches]:
    return [draw for draws in tests for draw in draws]


def at_chance(accuracy: float, chance: float) -> bool:
    """Less than a tenth of the way from chance to perfect."""
    return accuracy < chance + 0.1 * (1 - chance)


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
