import itertools
import math

import numpy as np
import pytest
from scipy.stats import spearmanr

from egg_icc import InputError
from egg_icc.metrics import UndefinedMetricWarning, abbreviation, shortest_lengths


def test_it_is_spearmans_rho_of_frequency_and_the_length_before_the_end():
    rng = np.random.default_rng(0)
    frequencies, messages = rng.integers(20, size=200), rng.integers(4, size=(200, 6))
    lengths = [[*row, 0].index(0) for row in messages.tolist()]
    assert abbreviation(frequencies, messages) == pytest.approx(spearmanr(frequencies, lengths)[0])
    assert abbreviation([1, 2, 3], [[0], [0, 0], [0, 0, 0]], eos=None) == 1


@pytest.mark.parametrize(("frequencies", "reason"), [([2, 2], "equally frequent"), ([1, 2], "equally long")])
def test_an_undefined_value_says_why(frequencies, reason):
    with pytest.warns(UndefinedMetricWarning, match=reason):
        assert math.isnan(abbreviation(frequencies, [[5], [6]]))


@pytest.mark.parametrize("call", [lambda x: abbreviation(x, [[1], [1, 2]]), lambda x: shortest_lengths(x, 5)])
@pytest.mark.parametrize(
    ("frequencies", "cause"),
    [
        ([1, -2], "negative, but that of item 1 is -2"),
        ([1, None], "item 1 is missing"),
        (np.array([math.nan, 1]), "item 0 is missing"),
        ([0, 0], "all frequencies are zero"),
        ([[1, 2], [3, 4]], "one number for each item"),
    ],
)
def test_bad_frequencies_name_their_cause(call, frequencies, cause):
    with pytest.raises(InputError, match=cause):
        call(frequencies)


@pytest.mark.parametrize("vocab_size", [2, 3, 40])
def test_the_shortest_code_hands_out_all_messages_in_order_of_length(vocab_size):
    frequencies = np.random.default_rng(0).permutation(1 / np.arange(1, 101))
    messages = (one for length in itertools.count() for one in itertools.product(range(1, vocab_size), repeat=length))
    expected = [len(message) for message in itertools.islice(messages, 100)]
    assert shortest_lengths(frequencies, vocab_size)[np.argsort(-frequencies)].tolist() == expected


def test_sizes_that_do_not_fit_are_refused():
    assert shortest_lengths(np.ones(7), 3, max_len=2).max() == 2
    with pytest.raises(InputError, match="make 7 messages, too few for 8 items"):
        shortest_lengths(np.ones(8), 3, max_len=2)
    with pytest.raises(InputError, match="frequencies for 3 items, but 2 messages"):
        abbreviation([1, 2, 3], [[1], [2]])
