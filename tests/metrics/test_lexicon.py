"""The dictionary and its readability, on languages whose meanings are known."""

import itertools
import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import hypergeom

from egg_icc import InputError
from egg_icc.data import Attribute, Items, shapes
from egg_icc.metrics import UndefinedMetricWarning, lexicon, readability
from egg_icc.metrics.dictionary.choosing import surprise
from tests.metrics.meaningless import RANDOM, has_words

VALUES = np.random.default_rng(0).integers(8, size=(400, 4))
SEEN, NEW = VALUES[:300], VALUES[300:]
OWN_SYMBOLS = 1 + 8 * np.arange(4)


def rng():
    return np.random.default_rng(1)


def grid(*sizes):
    return np.array([*itertools.product(*map(range, sizes))])


def test_a_positional_code_is_listed_read_and_written():
    words = lexicon(SEEN, SEEN[:, ::-1] + 10)
    assert len(words) == 32 and words.placed and words.readability == 1
    n = (SEEN[:, 0] == 0).sum()
    assert words.table.iloc[0].to_dict() == {
        **{"symbol": 10, "place": 3, "meaning": "a0=0", "attribute": "a0", "value": 0, "count": n},
        **{"precision": 1, "recall": 1, "shuffled_precision": n / 300, "shuffled_recall": n / 300},
    }
    assert (words.read(NEW[:, ::-1] + 10) == NEW).all() and (words.say(NEW) == NEW[:, ::-1] + 10).all()
    assert words.read([[99, 11]]).tolist() == [[-1, -1, 1, -1]]
    assert words.matches([[1, 2, 3, 4], [1, 2, 0, 0]], [[14, 13, 12, 11]] * 2).tolist() == [4, 2]
    assert words.guessing == pytest.approx(1 / 8)
    assert words.gloss([[99, 11]]) == [[(99, None), (11, "a2=1")]]


@pytest.mark.parametrize("n_items", [100, 400])  # with many, each symbol could also be learnt in each place
def test_free_word_order_is_found(n_items):
    words = lexicon(VALUES[:n_items], rng().permuted(VALUES + OWN_SYMBOLS, axis=1)[:n_items])
    assert len(words) == 32 and not words.placed and words.table["place"].isna().all() and words.readability == 1
    assert (np.sort(words.say(NEW)) == NEW + OWN_SYMBOLS).all()


def test_the_figures_are_the_counts_on_whichever_items_are_given():
    messages = np.where(rng().random(VALUES.shape) < 0.25, rng().integers(8, size=VALUES.shape), VALUES)
    words = lexicon(SEEN, messages[:300])
    for rows, table in ((slice(300), words.table), (slice(300, None), words.table_on(NEW, messages[300:]))):
        for word in table.itertuples():
            said, meant = messages[rows, word.place] == word.symbol, VALUES[rows, word.place] == word.value
            assert (word.count, word.precision, word.recall) == (said.sum(), meant[said].mean(), said[meant].mean())
    assert len(words) == 32
    assert words.readability_on(NEW, messages[300:]) == (messages[300:] == NEW).mean()
    assert words.readability == readability(SEEN, messages[:300]) == pytest.approx((messages == VALUES)[:300].mean())


def test_on_shapes_it_runs_from_one_fiftieth_to_one():
    values = shapes(200).attribute_values()
    assert readability(values, values) == 1  # though some values occur only once or twice
    assert readability(values, values, shuffled=True) == pytest.approx(1 / 50, abs=0.002)


@pytest.mark.parametrize("kind", RANDOM)
def test_a_language_without_meanings_has_an_empty_dictionary(kind):
    assert sum(has_words(*RANDOM[kind](np.random.default_rng(seed))) for seed in range(100)) <= 3
    attributes, messages = RANDOM[kind](rng())
    words = lexicon(attributes, messages)
    assert words.table.empty and "precision" in words.table and words.say(attributes).shape == messages.shape


def test_a_common_value_earns_nothing_without_a_word():
    skewed = rng().choice(4, size=(400, 8), p=[0.85, 0.05, 0.05, 0.05])
    assert readability(skewed, VALUES) == pytest.approx(1 / 4, abs=0.01)


def test_words_without_a_meaning_are_left_out_of_a_language_that_has_some():
    messages = np.column_stack([VALUES[:, :2], np.full(400, 7), rng().integers(8, size=400)])
    words = lexicon(VALUES, messages)
    assert set(words.table["place"]) == {0, 1} and words.readability == pytest.approx((1 + 1 / 8) / 2)
    assert (words.say(NEW)[:, :3] == messages[300:, :3]).all()


def test_the_test_of_a_word_is_fishers_and_errs_on_the_safe_side():
    together, count, support = np.array([[3, 5, 9, 40], [3, 9, 30, 100], [3, 20, 12, 50]])
    excess = -hypergeom.logsf(together - 1, 200, support, count) - surprise(together, count, support, 200)
    assert (excess > -1e-9).all() and (excess < 0.02).all()


def test_end_symbols_are_no_words_and_are_written():
    def code(values):  # the last attribute's 0 goes unsaid
        return np.column_stack([values[:, :3] + 1, values[:, 3], np.zeros((len(values), 2), dtype=int)])

    noisy = code(SEEN)
    noisy[:, -1] = SEEN[:, 0]
    words = lexicon(SEEN, noisy, eos=0)
    assert len(words) == 31 and words.readability == 1
    assert (words.say(NEW) == code(NEW)).all() and (words.read(code(NEW)) == NEW).all()


def test_each_turn_of_a_dialogue_has_its_places():
    dialogues = np.pad(VALUES.reshape(-1, 2, 2) + 1, ((0, 0), (0, 0), (0, 1)))
    words = lexicon(SEEN, dialogues[:300], eos=0)
    assert set(words.table["place"]) == {0, 1, 3, 4} and (words.say(NEW) == dialogues[300:]).all()


def test_features_are_read_where_present_and_earn_nothing_where_absent():
    features = rng().random((400, 40)) < 0.1
    messages = [rng().permutation(np.flatnonzero(row)).tolist() for row in features]
    words = lexicon(features, messages)
    assert words.table["meaning"].tolist() == [f"a{index}" for index in range(40)] and words.readability == 1
    assert (words.read(messages) == features).all() and [*map(sorted, words.say(features))] == [*map(sorted, messages)]
    halves = [[symbol for symbol in message if symbol < 20] for message in messages]
    assert readability(features, halves) == pytest.approx(features[:, :20].sum() / features.sum())
    assert readability(features, messages, shuffled=True) == 0
    assert words.readability_on(np.eye(40)[:1], [[0, 1, 2]]) == 1 / 3


def test_both_values_of_a_balanced_01_attribute_have_a_word():
    bits = grid(*[2] * 6)
    words = lexicon(bits, bits)
    assert len(words) == 12 and words.readability == 1 and (words.say(bits) == bits).all()


def test_attributes_that_always_go_together_each_get_their_word():
    twins = VALUES[:, [0, 0, 1]]
    assert readability(twins, twins) == 1


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3), (2, 30), (12,)])
def test_a_small_world_is_read_from_its_repeats(sizes):
    items = grid(*sizes).repeat(10, axis=0)
    words = lexicon(items, items)
    assert len(words) == sum(sizes) and (words.say(items) == items).all()


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        (grid(2, 2), "4 distinct items are too few"),
        (np.arange(25), "in none of the others"),
        (shapes(60).attribute_values(), "60 distinct items are too few"),
        ([[1, 2]], "all items are the same"),
    ],
)
def test_too_few_items_give_nan_and_the_reason(attributes, reason):
    with pytest.warns(UndefinedMetricWarning, match=reason):
        assert math.isnan(readability(attributes, attributes))


def test_a_dictionary_that_is_empty_for_want_of_items_says_so():
    with pytest.warns(UndefinedMetricWarning, match="the lexicon is empty: 4 distinct items"):
        assert not len(lexicon(grid(2, 2), grid(2, 2)))


def test_empty_messages_have_no_words():
    words = lexicon(VALUES, np.zeros((400, 3)), eos=0)
    assert not len(words) and words.readability == pytest.approx(1 / 8) and not words.say(NEW).any()


def test_peoples_words_and_named_values():
    table = pd.DataFrame([*itertools.product(["red", "green", "blue"], ["disc", "star"])] * 12, columns=["hue", "form"])
    forms = rng().choice(["The {0} {1}.", "{1}, a {0} one", "It's {0}, and {1}-like: {1}!"], len(table))
    words = lexicon(table, pd.Series([form.format(*row) for form, row in zip(forms, table.to_numpy(), strict=True)]))
    meanings = dict(zip(words.table["symbol"], words.table["meaning"], strict=True))
    assert meanings["red"] == "hue=red" and meanings["star"] == "form=star" and "the" not in meanings
    read = words.read(["a RED thing", "star, blue"])
    assert read.fillna("?").to_dict("list") == {"hue": ["red", "blue"], "form": ["?", "star"]}
    assert {"green", "star"} <= set(words.say(pd.DataFrame({"form": ["star"], "hue": ["green"]}))[0])
    assert words.gloss([["odd", "disc"], []]) == [[("odd", None), ("disc", "form=disc")], []]


def test_items_give_their_names_and_keep_their_bins():
    def items(colours, sizes):
        size = Attribute("size", "number", offset=sizes.mean().item(), divisor=100)
        vectors = torch.cat([torch.eye(2)[colours], torch.from_numpy(size.encode(sizes))[:, None]], dim=1)
        return Items(vectors, [], (Attribute("colour", "category", ("red", "blue")), size))

    known = items(torch.arange(200) % 2, torch.arange(200.0))
    words = lexicon(known, known.attribute_values())
    assert words.table["meaning"][:3].tolist() == ["colour=red", "colour=blue", "size=0 to 19"]
    assert words.say(items(torch.tensor([1, 0]), torch.tensor([150.0, 900.0]))).tolist() == [[1, 7], [0, 9]]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: lexicon(VALUES, SEEN), "400 items, but 300 messages"),
        (lambda: lexicon(np.tile(NEW, 51), NEW), "at most 200 attributes"),
        (lambda: lexicon(VALUES / 3, VALUES), "bin them first"),
        (lambda: lexicon(SEEN, SEEN).say(NEW[:, :2]), "have 2 attributes, and the others 4"),
        (lambda: lexicon(SEEN, SEEN).read(["red"]), "are text, but"),
        (lambda: lexicon(pd.DataFrame({"hue": ["red", None]}), [[1], [2]]), "no value for hue"),
        (lambda: lexicon([0, 1], ["red", math.nan]), "message 1 is nan"),
    ],
)
def test_mistakes_name_their_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_memory_does_not_grow_with_the_pairs_that_never_meet():
    values = rng().integers(3000, size=(15_000, 2))
    tracemalloc.start()
    try:
        n_words, peak = len(lexicon(values, values)), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert n_words > 5900 and peak < 6000 * 6000  # a byte for each pair
