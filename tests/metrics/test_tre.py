import math

import numpy as np
import pytest
import torch

from egg_icc.data.shapes import shapes
from egg_icc.metrics import UndefinedMetricWarning, tre, tre_score
from egg_icc.metrics.messages import as_messages
from egg_icc.metrics.tre import fit, leaves, one_hot
from tests.metrics.twins import plain_tre


def worlds():
    rng = np.random.default_rng(0)
    sets = rng.random((8, 40)) < np.linspace(0.05, 0.7, 8)[:, None]
    sets[0], sets[1], sets[2] = np.arange(40) < 30, np.arange(40) == 3, False
    return {
        "categories": rng.integers(4, size=(8, 3)),
        "one attribute": rng.integers(2, 6, size=(8, 1)),
        "from 0 to 30 attributes": sets.astype(int),
    }


@pytest.mark.parametrize("eos", [None, 0])
@pytest.mark.parametrize("world", worlds())
def test_tre_matches_its_per_item_twin(world, eos):
    attributes, messages = worlds()[world], np.random.default_rng(1).integers(6, size=(8, 4))
    trees, targets = leaves(attributes), one_hot(as_messages(messages, eos))
    exact = targets.astype(np.float64)
    assert fit(trees, exact, 20, seed=3) == pytest.approx(plain_tre(trees, exact, 20, seed=3), rel=1e-7)
    assert tre(attributes, messages, eos, steps=3, seed=3) == pytest.approx(plain_tre(trees, targets, 3, 3), rel=1e-3)


def test_a_table_of_several_blocks_matches_the_twin():
    rng = np.random.default_rng(0)
    trees, messages = leaves(rng.integers(50, size=(30, 5))), rng.integers(200, size=(30, 10))
    targets = one_hot(as_messages(messages)).astype(np.float64)
    assert fit(trees, targets, 5, seed=0) == pytest.approx(plain_tre(trees, targets, 5, seed=0), rel=1e-7)


def test_a_01_attribute_is_a_leaf_only_where_it_is_present():
    assert [tree.tolist() for tree in leaves(np.array([[1, 0, 1], [0, 0, 0], [0, 1, 1]]))] == [[0, 2], [3], [1, 2]]
    assert [tree.tolist() for tree in leaves(np.array([[0, 1], [2, 0]]))] == [[0, 2], [1]]


def test_with_many_items_for_each_value_tre_prefers_a_positional_code():
    rng = np.random.default_rng(0)
    attributes = rng.integers(4, size=(200, 3))
    with torch.inference_mode():
        assert tre(attributes, attributes) < tre(attributes, rng.permutation(attributes)) / 2


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("others", [0, 2])
def test_tre_has_no_value_where_each_item_has_a_value_of_its_own(others, repeats):
    rng = np.random.default_rng(0)
    attributes = np.column_stack([np.arange(25), rng.integers(3, size=(25, others))])
    with pytest.warns(UndefinedMetricWarning, match="a value that no other repeats"):
        assert math.isnan(tre(attributes.repeat(repeats, 0), rng.integers(9, size=(25, 4)).repeat(repeats, 0)))


def test_tre_score_is_calibrated_on_shapes_and_falls_as_symbols_are_corrupted():
    attributes, rng = shapes(1300).attribute_values().numpy(), np.random.default_rng(0)
    noise, chance = rng.integers(100, size=attributes.shape), rng.random(attributes.shape)
    scores = [tre_score(attributes, np.where(chance < share, noise, attributes)) for share in (0, 0.25, 0.5, 0.75, 1)]
    assert scores[0] >= 0.9
    assert abs(scores[-1]) <= 0.05
    assert (np.diff(scores) < -0.05).all()


def test_a_favourite_symbol_earns_no_score():
    rng = np.random.default_rng(0)
    messages = rng.choice(4, size=(400, 6), p=[0.85, 0.05, 0.05, 0.05])
    assert abs(tre_score(rng.integers(5, size=(400, 4)), messages)) <= 0.05


@pytest.mark.parametrize("n_items", [10, 100])
def test_tre_score_says_when_there_are_too_few_items(n_items):
    attributes = shapes(n_items).attribute_values()
    with pytest.warns(UndefinedMetricWarning, match=f"{n_items} distinct items are too few"):
        assert math.isnan(tre_score(attributes, attributes))


def test_symbols_that_are_never_said_count():
    rng = np.random.default_rng(0)
    attributes, symbols = rng.integers(2, 6, (20, 3)), rng.integers(5, size=(20, 4))
    whole = np.eye(100)[symbols]
    expected = plain_tre(leaves(attributes), whole.transpose(0, 2, 1).copy(), 30, 0)
    assert tre(attributes, symbols, steps=30, vocab_size=100) == pytest.approx(expected, rel=0.02)
    assert tre(attributes, whole, steps=30) == tre(attributes, symbols, steps=30, vocab_size=100)
    assert tre(attributes, symbols + 95, steps=30) == tre(attributes, symbols, steps=30, vocab_size=100)
    assert tre(attributes, symbols, steps=30) == tre(attributes, symbols, steps=30, vocab_size=5) < 0.9 * expected
    with pytest.raises(ValueError, match="vocab_size is 3, but the messages hold 5"):
        tre(attributes, symbols, vocab_size=3)
