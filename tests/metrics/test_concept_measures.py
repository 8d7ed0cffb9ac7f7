"""AMI, context independence and best-matching, on languages whose values are known."""

import itertools
import json
import math
from collections import defaultdict

import numpy as np
import pytest
import torch

from egg_icc import InputError, ReferenceGame, metrics
from egg_icc.callbacks import AMI, BestMatch, ContextIndependence
from egg_icc.data import Rounds, shapes
from egg_icc.engine import fit
from egg_icc.metrics import UndefinedMetricWarning, ami, best_match, context_independence
from tests.tiny import taught

MEANINGS = np.array([*itertools.product(range(4), range(4))])
COMPOSED = MEANINGS + [1, 5]
LANGUAGES = {
    "composed": (COMPOSED, 1, 1),
    "free word order": (np.random.default_rng(0).permuted(COMPOSED, axis=1), 1, 1),
    # A symbol is shared by its item's two values, and a value by four symbols. Eight of 16 symbols get a value.
    "holistic": (np.arange(16)[:, None], 1 / 2 * 1 / 4, 8 / 32),
    # The one symbol is said with all eight values, and is right for the four items of one of them.
    "constant": (np.ones((16, 1)), 1 / 8, 4 / 32),
    "with a filler": (np.column_stack([COMPOSED, np.full(16, 9)]), None, 2 / 3),
    # The filler takes one value, and is right 32 times in its four items. The other seven keep their symbols.
    "with eight fillers": (np.column_stack([COMPOSED, np.full((16, 8), 9)]), None, (28 + 32) / 160),
    "one attribute": (COMPOSED[:, :1], None, 1 / 2),
    "said twice": (np.column_stack([COMPOSED, COMPOSED]), 1, 1),
}


@pytest.mark.parametrize("name", LANGUAGES)
def test_known_languages(name):
    messages, independence, match = LANGUAGES[name]
    assert best_match(MEANINGS, messages) == pytest.approx(match)
    assert independence is None or context_independence(MEANINGS, messages) == pytest.approx(independence, abs=1e-3)


def test_a_feature_that_an_item_lacks_is_no_concept():
    features = np.random.default_rng(0).random((200, 30)) < 0.1
    messages = [np.flatnonzero(row).tolist() for row in features]
    assert best_match(features, messages) == 1
    assert context_independence(features, messages) > 0.99


def model_one(sentences):
    chances = defaultdict(lambda: 1.0)
    for _ in range(30):
        counts, totals = defaultdict(float), defaultdict(float)
        for sources, targets in sentences:
            for source, target in itertools.product(sources, targets):
                share = chances[source, target] / sum(chances[one, target] for one in sources)
                counts[source, target] += share
                totals[source] += share
        chances = defaultdict(float, {pair: count / totals[pair[0]] for pair, count in counts.items()})
    return chances


def test_context_independence_is_ibm_model_one_word_by_word():
    rng = np.random.default_rng(1)
    messages = [rng.integers(6, size=rng.integers(1, 5)).tolist() for _ in MEANINGS]
    concepts = [[*enumerate(row)] for row in MEANINGS.tolist()]
    says, means = model_one([*zip(concepts, messages, strict=True)]), model_one([*zip(messages, concepts, strict=True)])
    best = {c: max(range(6), key=lambda v, c=c: means[v, c]) for row in concepts for c in row}
    expected = np.mean([means[v, c] * says[c, v] for c, v in best.items()])
    assert context_independence(MEANINGS, messages) == pytest.approx(expected)


def test_ami_is_one_for_a_name_for_each_class_and_zero_by_chance():
    rng = np.random.default_rng(0)
    classes = rng.integers(10, size=1000)
    assert ami(classes, np.column_stack([classes // 3, classes % 3])) == pytest.approx(1)
    assert ami(classes, rng.integers(10, size=(1000, 2))) == pytest.approx(0, abs=0.02)
    # Of the three ways to pair four items, one gives 1 bit and two give none. So the expected information is 1/3.
    assert ami([0, 0, 1, 1], [[5], [6], [5], [6]]) == pytest.approx((0 - 1 / 3) / (1 - 1 / 3))


def test_what_follows_the_end_symbol_does_not_count():
    padded = np.column_stack([COMPOSED, np.zeros(16), np.arange(16)])
    assert best_match(MEANINGS, padded, eos=0) == 1 > best_match(MEANINGS, padded)
    assert context_independence(MEANINGS, padded, eos=0) > 0.99
    assert ami(MEANINGS[:, 0], padded[:, [0, 2, 3]], eos=0) == pytest.approx(1)
    assert best_match(MEANINGS, np.zeros((16, 2)), eos=0) == 0


@pytest.mark.parametrize(
    ("metric", "meanings", "reason"),
    [
        (ami, MEANINGS, "no meaning occurs twice"),
        (ami, [3] * 16, "same meaning"),
        (context_independence, MEANINGS, "empty"),
    ],
)
def test_an_undefined_value_says_why(metric, meanings, reason):
    with pytest.warns(UndefinedMetricWarning, match=reason):
        assert math.isnan(metric(meanings, np.zeros((16, 2)), eos=0))


def test_too_many_pairs_are_refused():
    with pytest.raises(InputError, match="limit of 20,000,000 pairs"):
        best_match(np.arange(5000), np.arange(5000)[:, None])


def test_the_callbacks_measure_a_games_rounds(capsys):
    items = shapes(16, 2, 4)
    values = items.attribute_values()
    game = ReferenceGame([taught(items.vectors, values + torch.tensor([0, 4])) for _ in range(2)])
    callbacks = [AMI(lambda x: x[:, :4].argmax(1)), ContextIndependence([4, 4]), BestMatch([4, 4])]
    rounds = Rounds(items.vectors)
    fit(game, torch.optim.SGD(game.parameters(), 0.0), rounds, [*rounds, *rounds], n_epochs=1, callbacks=callbacks)
    printed = {key: value for line in capsys.readouterr().out.splitlines() for key, value in json.loads(line).items()}
    twice = values.repeat(2, 1)
    assert printed["ami"] == pytest.approx(metrics.ami(twice[:, 0], twice))
    assert printed["best_match"] == 1 and printed["context_independence"] > 0.99
