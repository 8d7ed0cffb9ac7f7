"""The metrics against other implementations, and their laws on generated languages."""

import json
import math
import warnings

import editdistance
import numpy as np
import pytest
from emlangkit import metrics as emlangkit
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from egg_icc.engine import stock
from egg_icc.metrics import UndefinedMetricWarning, agreement, bosdis, entropy, posdis, topsim, tre_score
from egg_icc.metrics.disentanglement import position_map


def language(seed, n=40, n_attributes=3, n_values=4, length=4, vocab_size=6):
    rng = np.random.default_rng(seed)
    attributes = rng.integers(n_values, size=(n, n_attributes))
    messages = rng.integers(vocab_size, size=(n, length))
    messages[:, 0] = np.where(rng.random(n) < 0.7, attributes[:, 0], messages[:, 0])
    return attributes, messages


languages = st.builds(
    language,
    st.integers(0, 10**6),
    n=st.integers(2, 50),
    n_attributes=st.integers(1, 4),
    n_values=st.integers(1, 5),
    length=st.integers(1, 5),
    vocab_size=st.integers(1, 8),
)


def measures(attributes, messages, eos=None):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", UndefinedMetricWarning)
        values = {metric.__name__: metric(attributes, messages, eos) for metric in (topsim, posdis, bosdis)}
        return values | {"entropy": entropy(messages, eos)}


def cut(message, eos):
    message = list(message)
    return message[: message.index(eos)] if eos in message else message


def test_the_reference_cases(shared_data):
    cases = json.loads((shared_data / "metric_cases.json").read_text())
    assert len(cases) == 5
    for case in cases:
        assert measures(case["attributes"], case["messages"]) == pytest.approx(case["expected"], abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_emlangkit_agrees(seed):
    attributes, messages = language(seed)
    expected = {
        "topsim": emlangkit.compute_topographic_similarity(messages, attributes)[0],
        "posdis": emlangkit.compute_posdis(messages, attributes),
        "bosdis": emlangkit.compute_bosdis(messages, attributes),
        "entropy": emlangkit.compute_entropy(messages),
    }
    assert measures(attributes, messages) == pytest.approx(expected, abs=1e-9)


@pytest.mark.egg
def test_eggs_topsim_agrees():
    attributes, messages = language(0)
    eggs = stock.core.TopographicSimilarity.compute_topsim(attributes, messages.tolist())
    assert topsim(attributes, messages) == pytest.approx(eggs)


@pytest.mark.parametrize("distance", ["hamming", "cosine", "euclidean", "cityblock", lambda x, y: abs(x - y).max()])
def test_topsim_with_a_chosen_distance_flattens_images_and_matches_scipy(distance):
    images = np.random.default_rng(0).normal(size=(20, 3, 8, 8)).round(1)
    _, messages = language(0, n=20)
    expected = spearmanr(pdist(images.reshape(20, -1), distance), pdist(messages, "hamming"))[0]
    assert topsim(images, messages, attribute_distance=distance, message_distance="hamming") == pytest.approx(expected)


@pytest.mark.parametrize(("length", "vocab_size"), [(5, 4), (6, 700), (140, 150), (300, 400)])
def test_topsim_of_ended_messages_matches_a_call_per_pair(length, vocab_size):
    attributes, messages = language(1, n=25, length=length, vocab_size=vocab_size)

    def edit(one, other):
        return editdistance.eval(one.tolist(), other.tolist()) / max((len(one) + len(other)) / 2, 0.5)

    rows = [np.array(cut(message, 0)) for message in messages]
    pairs = [edit(one, other) for i, one in enumerate(rows) for other in rows[i + 1 :]]
    expected = spearmanr(pdist(attributes, "hamming"), pairs)[0]
    assert topsim(attributes, messages, eos=0) == pytest.approx(expected)
    assert topsim(attributes, messages, eos=0, message_distance=edit) == pytest.approx(expected)


@given(languages, st.sampled_from([None, 0]))
def test_every_value_is_in_its_range(pair, eos):
    values = measures(*pair, eos)
    assert 0 <= values["entropy"] <= math.log2(len(pair[0])) + 1e-9
    for name, lowest in {"topsim": -1, "posdis": 0, "bosdis": 0}.items():
        assert math.isnan(values[name]) or lowest <= values[name] <= 1


@given(languages, st.integers(0, 99))
def test_the_labels_of_symbols_and_values_and_the_order_of_items_do_not_matter(pair, seed):
    (attributes, messages), rng = pair, np.random.default_rng(seed)
    order, symbols, values = rng.permutation(len(messages)), rng.permutation(900) - 5, rng.permutation(900) - 5
    renamed = measures(values[attributes][order], symbols[messages][order], eos=symbols[0])
    assert renamed == pytest.approx(measures(attributes, messages, eos=0), nan_ok=True, abs=1e-9)


@given(languages)
def test_what_follows_the_end_does_not_matter(pair):
    attributes, messages = pair
    ended = measures(attributes, [cut(message, 0) for message in messages.tolist()])
    assert ended == pytest.approx(measures(attributes, messages, eos=0), nan_ok=True, abs=1e-9)


@given(languages, st.sampled_from([None, 0]))
def test_agreement_matches_its_definition(pair, eos):
    first, second = pair[1], np.roll(pair[1], 1, axis=1)
    ones, others = ([cut(message, eos) for message in messages.tolist()] for messages in (first, second))
    alike = np.array([[1 - editdistance.eval(a, b) / max(len(a), len(b), 1) for b in others] for a in ones])
    assert agreement(first, first, eos) == 1
    assert agreement(first, second, eos) == pytest.approx(alike.diagonal().mean())
    assert agreement(first, second, eos, shuffled=True) == pytest.approx(alike[~np.eye(len(alike), dtype=bool)].mean())


@given(st.integers(0, 10**6))
def test_tre_score_does_not_mistake_memorised_repeats_for_composition(seed):
    attributes, messages = language(seed, n=120, n_attributes=4, length=9, vocab_size=20)
    assert abs(tre_score(np.tile(attributes, (2, 1)), np.tile(messages[:, 1:], (2, 1)))) < 0.2


def test_the_position_map_finds_where_each_attribute_is_said():
    attributes = np.array([[a, b, 7] for a in range(4) for b in range(2)] * 100)
    messages = np.stack([attributes[:, 1], attributes[:, 0] // 2, attributes[:, 0]], axis=1)
    expected = np.array([[0, 1, 0], [0.5, 0, 0], [1, 0, 0]])
    assert position_map(attributes, messages) == pytest.approx(expected, abs=0.01)


def test_the_position_map_of_a_random_language_is_blank_despite_many_values():
    attributes, messages = language(0, n=1300, n_values=50, vocab_size=100)
    assert position_map(attributes, messages[:, 1:]).max() < 0.03
