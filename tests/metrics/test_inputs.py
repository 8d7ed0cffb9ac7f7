import json
import math
import random
import tracemalloc
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from egg_icc.errors import InputError
from egg_icc.metrics import UndefinedMetricWarning, agreement, bosdis, entropy, posdis, topsim, tre, tre_score
from egg_icc.metrics.summary import language_summary

ATTRIBUTES = torch.cartesian_prod(torch.arange(5), torch.arange(5))
MESSAGES = torch.stack([ATTRIBUTES[:, 0], ATTRIBUTES.sum(1) % 3, ATTRIBUTES[:, 1]], dim=1)
METRICS = [tre, tre_score, topsim, posdis, bosdis]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("eos", [None, 0])
def test_every_form_of_messages_gives_one_value(metric, eos):
    one_hot = F.one_hot(MESSAGES).float()
    relaxed = (5 * one_hot).requires_grad_().softmax(dim=2)
    forms = [MESSAGES.numpy(), MESSAGES.tolist(), [*MESSAGES], MESSAGES.float(), one_hot, relaxed, one_hot.bfloat16()]
    expected = metric(ATTRIBUTES, MESSAGES, eos)
    assert type(expected) is float
    assert [metric(ATTRIBUTES.float(), form, eos) for form in forms] == [expected] * len(forms)


def test_one_symbol_games():
    symbols = torch.tensor([0, 1, 2, 2])
    assert entropy(symbols) == entropy(F.one_hot(symbols).float()) == entropy((9.0 * F.one_hot(symbols)).softmax(1))
    assert entropy(symbols) == 1.5


@pytest.mark.parametrize(
    "form", [np.array, torch.tensor, torch.FloatTensor, list, lambda x: F.one_hot(torch.tensor(x))]
)
def test_whole_numbers_in_turns_are_dialogues_and_not_one_hots(form):
    assert entropy(form([[[9, a], [9, b]] for a in (1, 2) for b in (1, 2)])) == 2


@pytest.mark.parametrize("metric", METRICS)
def test_a_dialogue_is_measured_as_its_turns_side_by_side(metric):
    turns = torch.stack([MESSAGES, MESSAGES.flip(1)], dim=1) + torch.tensor([[1], [6]])
    assert metric(ATTRIBUTES, turns) == metric(ATTRIBUTES, turns.flatten(1))
    assert metric(ATTRIBUTES, F.pad(F.pad(turns, (0, 1)), (0, 1), value=3), eos=0) == metric(ATTRIBUTES, turns)


def test_it_matters_where_a_turn_ends():
    one, other = [[1, 0], [2, 3]], [[1, 2], [3, 0]]
    assert entropy([one, other], eos=0) == 1
    assert agreement([one], [other], eos=0) == pytest.approx(2 / 3)
    assert entropy([[[1, 2]], [[1, 2], [3, 4]], [[1, 2]], [[2, 1]]]) == 1.5


def test_one_hots_end_where_they_are_masked():
    masked = F.one_hot(torch.tensor([[1, 0], [1, 0]])) * torch.tensor([[1.0, 1], [1, 0]]).unsqueeze(2)
    assert entropy(masked) == entropy([masked[0], masked[1, :1]]) == 1


def test_messages_that_differ_only_after_the_end_are_the_same():
    assert entropy([[0, 5, 6], [0, 7, 8]], eos=0) == 0
    assert entropy([[0, 5, 6], [0, 7, 8]]) == 1
    assert agreement([[0, 5, 6]], [[0, 7, 8]], eos=0) == 1
    assert agreement([[0, 5, 6]], [[0, 7, 8]]) == pytest.approx(1 / 3)


@pytest.mark.parametrize("metric", METRICS)
def test_empty_messages_have_no_value_whatever_follows_their_end(metric):
    with pytest.warns(UndefinedMetricWarning, match="all messages") as caught:
        assert math.isnan(metric(ATTRIBUTES, F.pad(ATTRIBUTES + 1, (1, 0)), eos=0))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("metric", "attributes", "reason"),
    [
        (posdis, ATTRIBUTES[:, 0], "only one"),
        (topsim, torch.eye(25), "items are equally far apart"),
        (partial(topsim, attribute_distance="cosine"), ATTRIBUTES, "not finite"),
    ],
)
def test_other_undefined_values_say_why(metric, attributes, reason):
    with pytest.warns(UndefinedMetricWarning, match=reason):
        assert math.isnan(metric(attributes, MESSAGES))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: topsim(ATTRIBUTES[:9], MESSAGES), "9 items, but 25 messages"),
        (lambda: topsim(ATTRIBUTES, MESSAGES, attribute_distance="near"), "distance 'near'"),
        (lambda: topsim(ATTRIBUTES / 0, MESSAGES), "NaN or infinity"),
        (lambda: topsim(ATTRIBUTES, MESSAGES, max_items=0), "max_items"),
        (lambda: posdis(ATTRIBUTES / 2, MESSAGES), "whole numbers"),
        (lambda: posdis([[1], [1, 2]], [[1], [2]]), "differ in length"),
        (lambda: entropy([]), "no messages"),
        (lambda: entropy(["ab", "cd"]), "array of numbers"),
        (lambda: entropy(["ab", "c"]), "array of numbers"),
        (lambda: entropy(torch.zeros(2, 2, 2, 2)), "shape"),
        (lambda: entropy(torch.full((2, 2, 3), -0.5)), "if they are logits, give their argmax"),
        (lambda: agreement(MESSAGES, MESSAGES[:3]), "25 messages and the other 3"),
        (lambda: tre(ATTRIBUTES, MESSAGES, steps=0), "steps"),
        (lambda: tre(np.arange(2000) % 9, np.arange(60_000).reshape(2000, 30)), "limit"),
    ],
)
def test_mistakes_name_their_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


@pytest.mark.parametrize("metric", METRICS)
def test_samples_are_seeded_and_leave_global_generators_alone(metric):
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    attributes, messages = np.random.default_rng(0).integers(4, size=(2, 300, 3))
    first, again, other = (metric(attributes, messages, max_items=60, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())


def test_100_000_rows_take_bounded_memory():
    attributes = np.random.default_rng(0).integers(10, size=(100_000, 3))
    tracemalloc.start()
    try:
        values = [metric(attributes, attributes + [0, 10, 20]) for metric in METRICS]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert min(values[1:]) > 0.9
    assert peak < 200 * 2**20


def test_the_summary_is_strict_json_and_explains_what_is_missing():
    summary = language_summary(ATTRIBUTES, {"alice": MESSAGES, "bob": torch.ones_like(MESSAGES)})
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    alice, bob = summary["speakers"].values()
    assert [*alice] == [
        "tre",
        "tre_score",
        "topsim",
        "posdis",
        "bosdis",
        "context_independence",
        "best_match",
        "readability",
        "entropy",
    ]
    assert (alice["topsim"], alice["bosdis"]) == (topsim(ATTRIBUTES, MESSAGES), bosdis(ATTRIBUTES, MESSAGES))
    assert (bob["topsim"], bob["entropy"]) == (None, 0)
    assert "bob: topsim is undefined: all messages are the same" in summary["notes"]
    assert summary["agreement"]["mean"] == agreement(MESSAGES, torch.ones_like(MESSAGES))


def test_continuous_messages_have_a_topsim_of_vectors_and_no_other_measure():
    vectors = F.one_hot(ATTRIBUTES).flatten(1) * 0.7
    with pytest.raises(InputError, match="message_distance='euclidean'"):
        topsim(ATTRIBUTES, vectors)
    assert topsim(ATTRIBUTES, vectors, message_distance="euclidean") == pytest.approx(1)
    summary = language_summary(ATTRIBUTES, [vectors])
    assert {name: x for name, x in summary["speakers"]["0"].items() if x is not None} == {"topsim": pytest.approx(1)}
    assert "continuous" in summary["notes"][0]


def test_the_agreement_of_a_large_population_is_over_a_sample_of_its_pairs():
    summary = language_summary(None, [MESSAGES] * 15 + [MESSAGES + 5] * 15)
    assert summary["agreement"]["mean"] == pytest.approx(14 / 29, abs=0.08)
    assert "a sample of 200 of the 435 pairs" in summary["notes"][-1]
