import math
from functools import partial

import numpy as np
import pytest
import torch
from scipy.optimize import linprog

from egg_icc.data.shapes import shapes
from egg_icc.metrics import UndefinedMetricWarning, tre, tre_score
from egg_icc.metrics.messages import as_messages
from egg_icc.metrics.summary import language_summary
from egg_icc.metrics.tre import leaves, one_hot
from egg_icc.metrics.tree_descent import descend
from tests.metrics.twins import plain_tre

authors_tre = partial(tre, constant_step=True)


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
def test_the_constant_step_matches_its_per_item_twin(world, eos):
    attributes, messages = worlds()[world], np.random.default_rng(1).integers(6, size=(8, 4))
    trees, targets = leaves(attributes), one_hot(as_messages(messages, eos))
    exact = targets.astype(np.float64)
    assert descend(trees, exact, 20, 3, constant_step=True) == pytest.approx(
        plain_tre(trees, exact, 20, seed=3), rel=1e-7
    )
    with torch.inference_mode():
        found = authors_tre(attributes, messages, eos, steps=3, seed=3)
    assert found == pytest.approx(plain_tre(trees, targets, 3, 3), rel=1e-3)


def test_a_01_attribute_is_a_leaf_only_where_it_is_present():
    assert [tree.tolist() for tree in leaves(np.array([[1, 0, 1], [0, 0, 0], [0, 1, 1]]))] == [[0, 2], [3], [1, 2]]
    assert [tree.tolist() for tree in leaves(np.array([[0, 1], [2, 0]]))] == [[0, 2], [1]]


def least_error(attributes, messages, eos):
    """By one linear program for each symbol at each position."""
    design = np.concatenate([column[:, None] == np.unique(column) for column in attributes.T], axis=1)
    n, n_leaves = design.shape
    costs = np.r_[np.zeros(n_leaves), np.ones(2 * n)]
    bounds = [(None, None)] * n_leaves + [(0, None)] * (2 * n)
    equations = np.c_[design, np.eye(n), -np.eye(n)]
    targets = one_hot(as_messages(messages, eos)).reshape(n, -1)
    return sum(linprog(costs, A_eq=equations, b_eq=target, bounds=bounds).fun for target in targets.T) / n


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n_values", "noise", "eos"), [(2, 0.2, None), (4, 0.3, 0), (5, 1, None)])
def test_tre_is_the_minimum_that_linear_programs_find(n_values, noise, eos, seed):
    rng = np.random.default_rng(seed)
    attributes = rng.integers(n_values, size=(80, 3))
    messages = np.where(rng.random((80, 3)) < noise, rng.integers(6, size=(80, 3)), attributes + 1)
    assert tre(attributes, messages, eos) == pytest.approx(least_error(attributes, messages, eos), abs=0.003)


def test_no_learned_composition_beats_it_and_a_falling_step_comes_near():
    rng = np.random.default_rng(0)
    attributes = rng.integers(2, 5, size=(60, 2))
    messages = np.where(rng.random((60, 2)) < 0.3, rng.integers(5, size=(60, 2)), attributes)
    learned = descend(leaves(attributes), one_hot(as_messages(messages)), 1000, 0, constant_step=False)
    assert -0.002 <= learned - tre(attributes, messages) < 0.05


def test_on_shapes_a_perfect_code_has_no_error_and_random_messages_have_all_of_it():
    attributes = shapes(1300).attribute_values()
    noise = np.random.default_rng(0).integers(100, size=attributes.shape)
    speakers = language_summary(attributes, {"perfect": attributes, "random": noise})["speakers"]
    assert speakers["perfect"]["tre"] == pytest.approx(0, abs=0.01)
    assert speakers["random"]["tre"] == pytest.approx(10, abs=0.01)
    with pytest.warns(UndefinedMetricWarning, match="300 distinct items are too few"):
        assert math.isnan(tre(attributes, noise, max_items=300))


@pytest.mark.parametrize("seed", range(3))
def test_sparse_features_that_are_named_in_turn_are_a_composition(seed):
    """No sum of leaves gives these messages, since a word's position depends on the features before it."""
    features = np.random.default_rng(seed).random((150, 8)) < 0.25
    messages = [[*np.flatnonzero(row)] or [8] for row in features]
    assert tre(features, messages, seed=seed) < 0.1 * np.mean([*map(len, messages)])


def test_the_summary_reports_the_constant_step_under_its_own_name():
    attributes = np.array([[colour, shape] for colour in range(3) for shape in range(3)])
    (values,) = language_summary(attributes, [attributes], constant_step=True)["speakers"].values()
    assert "tre" not in values and values["tre_constant_step"] > 0.01 > tre(attributes, attributes)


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


def test_symbols_that_are_never_said_count_with_the_constant_step():
    rng = np.random.default_rng(0)
    attributes, symbols = rng.integers(2, 6, (20, 3)), rng.integers(5, size=(20, 4))
    whole = np.eye(100)[symbols]
    expected = plain_tre(leaves(attributes), whole.transpose(0, 2, 1).copy(), 30, 0)
    assert authors_tre(attributes, symbols, steps=30, vocab_size=100) == pytest.approx(expected, rel=0.02)
    assert authors_tre(attributes, whole, steps=30) == authors_tre(attributes, symbols, steps=30, vocab_size=100)
    assert authors_tre(attributes, symbols + 95, steps=30) == authors_tre(attributes, symbols, steps=30, vocab_size=100)
    assert (
        authors_tre(attributes, symbols, steps=30)
        == authors_tre(attributes, symbols, steps=30, vocab_size=5)
        < 0.9 * expected
    )
    with pytest.raises(ValueError, match="vocab_size is 3, but the messages hold 5"):
        authors_tre(attributes, symbols, vocab_size=3)
