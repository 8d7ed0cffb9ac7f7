"""Speed, memory and calibration of the language metrics: `python -m benchmarks.metrics [PART ...]`."""

import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from egg_icc import metrics
from egg_icc.data.shapes import shapes
from egg_icc.engine import stock
from egg_icc.metrics.messages import as_messages
from egg_icc.metrics.summary import language_summary
from egg_icc.metrics.tre import leaves, one_hot
from tests.metrics.meaningless import RANDOM, has_words
from tests.metrics.twins import plain_tre

VOCAB_SIZE, MAX_LEN = 100, 10


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def race(title: str, ours: Callable[[], object], theirs: Callable[[], object], rounds: int = 5) -> None:
    """Take turns, so that a change in the machine's load meets both."""
    ours()
    pairs = [(seconds(ours), seconds(theirs)) for _ in range(rounds)]
    ratios = sorted(slow / fast for fast, slow in pairs)
    fast, slow = map(statistics.median, zip(*pairs, strict=True))
    spread = f"{ratios[0]:.0f} to {ratios[-1]:.0f}"
    print(f"{title}: {fast:.3f} s against {slow:.2f} s, {statistics.median(ratios):.0f} times as fast ({spread})")


def random_language(n_items: int) -> tuple[np.ndarray, np.ndarray]:
    """Attributes like those of SHAPES, and random messages."""
    rng = np.random.default_rng(0)
    return rng.integers(50, size=(n_items, 10)), rng.integers(VOCAB_SIZE, size=(n_items, MAX_LEN))


def topsim() -> None:
    if stock.core is None:
        print("topsim: skipped, as EGG is not installed")
        return
    attributes, messages = random_language(1000)
    eggs = partial(stock.core.TopographicSimilarity.compute_topsim, torch.from_numpy(attributes), messages.tolist())
    race("topsim of 1,000 messages against EGG's", partial(metrics.topsim, attributes, messages), eggs)


def tre(steps: int = 50) -> None:
    attributes, messages = random_language(100)
    twin = partial(plain_tre, leaves(attributes), one_hot(as_messages(messages)), steps, seed=0)
    ours = partial(metrics.tre, attributes, messages, constant_step=True, steps=steps)
    race(f"tre_constant_step of 100 items, {steps} steps, against the per-item twin", ours, twin, rounds=3)
    attributes = random_language(1300)[0]
    for length in (10, 100):
        messages = np.random.default_rng(1).integers(VOCAB_SIZE, size=(1300, length))
        print(f"tre of 1,300 messages of {length} symbols: {seconds(partial(metrics.tre, attributes, messages)):.1f} s")


def calibration() -> None:
    attributes, rng = shapes(1300).attribute_values().numpy(), np.random.default_rng(0)
    noise, chance = rng.integers(VOCAB_SIZE, size=attributes.shape), rng.random(attributes.shape)
    for share in (0, 0.1, 0.25, 0.5, 0.75, 1):
        messages = np.where(chance < share, noise, attributes)
        scores = {
            "tre_score": metrics.tre_score(attributes, messages),
            "readability": metrics.readability(attributes, messages),
            "topsim": metrics.topsim(attributes, messages),
            "tre": metrics.tre(attributes, messages),
            "tre_constant_step": metrics.tre(
                attributes, messages, constant_step=True, max_items=100, vocab_size=VOCAB_SIZE
            ),
        }
        print(f"1,300 SHAPES items, {share:.0%} of symbols random:", *(f"{k} {v:.3f}," for k, v in scores.items()))


def lexicon(n_items: int = 20_000) -> None:
    attributes, noise = random_language(n_items)
    rng = np.random.default_rng(1)
    features, many = rng.random((n_items, 597)) < 0.02, rng.integers(5000, size=(n_items, 4))
    languages = {
        "a positional code": (attributes, attributes),
        "free word order": (attributes, rng.permuted(attributes + 50 * np.arange(10), axis=1)),
        "random messages": (attributes, noise),
        "597 features": (features, np.argsort(~features, axis=1, kind="stable")[:, :MAX_LEN]),
        "20,000 words and values": (many, many),
    }
    for name, language in languages.items():
        taken = seconds(partial(metrics.lexicon, *language))
        tracemalloc.start()
        words = metrics.lexicon(*language)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        print(f"lexicon of {n_items:,} messages, {name}: {len(words):,} words in {taken:.2f} s and {peak:.0f} MB")


def accidents(n_languages: int = 500) -> None:
    for kind, make in RANDOM.items():
        found = sum(has_words(*make(np.random.default_rng(seed))) for seed in range(n_languages))
        print(f"random languages, {kind}: {found} of {n_languages} get any word")


def scale() -> None:
    for n_items in (1300, 100_000):
        attributes, messages = random_language(n_items)
        summary = partial(language_summary, attributes, [messages, messages[::-1]])
        print(f"every metric for two speakers, {n_items:,} items: {seconds(summary):.1f} s")
    tracemalloc.start()
    summary()
    print(f"peak memory of its arrays: {tracemalloc.get_traced_memory()[1] / 2**20:.0f} MB")
    tracemalloc.stop()


if __name__ == "__main__":
    torch.set_num_threads(1)
    parts = {part.__name__: part for part in (topsim, tre, calibration, lexicon, accidents, scale)}
    for name in sys.argv[1:] or parts:
        parts[name]()
