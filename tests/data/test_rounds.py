from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egg_icc import InputError
from egg_icc.data import Rounds, shapes
from egg_icc.data.rounds import DistinctItems
from egg_icc.data.splits import split_items, split_shapes
from egg_icc.data.variants import Variants
from egg_icc.play.evaluation import near_rounds_won


def rows(vectors):
    return {tuple(row) for row in vectors.flatten(0, -2).tolist()}


def test_shapes_has_the_papers_size_and_disjoint_splits():
    items = split_shapes(1000, 10, 50, seed=0)
    assert [tuple(part.shape) for part in (items.train, items.val, items.test)] == [(1000, 500), (200, 500), (100, 500)]
    assert len(rows(items.all.vectors)) == 1300
    assert (items.all.vectors.view(1300, 10, 50).sum(2) == 1).all()


def test_a_world_that_is_used_up_still_has_disjoint_splits():
    assert len(rows(split_shapes(77, 2, 10, seed=0).all.vectors)) == 100


def test_with_both_roles_the_halves_share_no_value():
    items = split_shapes(1000, 10, 50, seed=0, halves=True)
    first, second, val, test = items.all.attribute_values().split([1000, 1000, 200, 100])
    assert max(first.max(), val.max(), test.max()) == 24 and (second.min(), second.max()) == (25, 49)
    assert len(rows(items.all.vectors)) == 2300


def test_a_seeded_split_keeps_every_item_once():
    items = shapes(510, 4, 6)
    split = split_items(items, seed=3)
    assert split.sizes == (375, 50, 85) and sorted(split.all.names) == sorted(items.names)
    assert split.all.names == [" ".join(map(str, row)) for row in split.all.attribute_values().tolist()]
    assert split.digest() == split_items(items, seed=3).digest() != split_items(items, seed=4).digest()


def test_asking_for_more_than_exists_gives_the_maximum():
    with pytest.raises(InputError, match="at most 9"):
        shapes(10, n_attributes=2, n_values=3)
    with pytest.raises(InputError, match="at most 9"):
        Rounds(shapes(9, 2, 3).vectors, context_size=10)


@given(st.integers(2, 40), st.integers(0, 38), st.integers(1, 50), st.integers(0, 2**32))
def test_each_item_is_the_target_once_among_distinct_others(size, spare, batch_size, seed):
    items = torch.arange(size + spare, dtype=torch.float).unsqueeze(1)
    loader = Rounds(items, size, batch_size, seed=seed)
    batches = list(loader)
    targets, places, contexts = (torch.cat([batch[part] for batch in batches]) for part in range(3))
    assert len(batches) == len(loader) and torch.equal(targets.sort(0).values, items)
    assert torch.equal(contexts[torch.arange(len(items)), places], targets)
    assert all(len(rows(context)) == size for context in contexts)


def test_distractors_and_places_are_uniform():
    contexts, places = DistinctItems(torch.eye(6)).draw_contexts(np.full(30_000, 2), 3, np.random.default_rng(0))
    sets = Counter(frozenset(row) for row in contexts.tolist())
    assert len(sets) == 10 and all(abs(count - 3000) < 200 for count in sets.values())
    assert ((places.bincount() - 10_000).abs() < 300).all()


def test_each_pass_draws_afresh():
    loader = Rounds(shapes(50, 3, 5).vectors, batch_size=50)
    assert not torch.equal(next(iter(loader))[2], next(iter(loader))[2])


def test_recombined_items_mix_training_values_and_are_never_held_out():
    items, rng = split_shapes(40, 3, 4, seed=0), np.random.default_rng(0)
    held_out = torch.cat([items.val, items.test])
    made = torch.cat([Variants(items.train, [4] * 3, held_out).recombine(1.0, rng) for _ in range(50)])
    unguarded = torch.cat([Variants(items.train, [4] * 3).recombine(1.0, rng) for _ in range(50)])
    assert (made.view(-1, 3, 4).sum(2) == 1).all() and rows(made) - rows(items.train)
    assert rows(unguarded) & rows(held_out) and not rows(made) & rows(held_out)


def test_near_items_differ_in_the_same_attribute_and_any_attribute_may_be_that():
    items = shapes(60, 4, 5).vectors
    members = torch.cat([items[:, None], Variants(items, [5] * 4).near(items, 4, np.random.default_rng(0))], 1)
    n_values = members.view(60, 5, 4, 5).any(1).sum(2)
    assert (members.view(60, 5, 4, 5).sum(3) == 1).all() and (
        n_values.sort(1).values == torch.tensor([1, 1, 1, 5])
    ).all()
    assert set(n_values.argmax(1).tolist()) == {0, 1, 2, 3}


@pytest.mark.parametrize(("n_attributes", "n_values", "count"), [(4, 2, 4), (4, 5, 6), (2, 3, 8)])
def test_where_an_attribute_has_too_few_values_each_item_still_has_a_neighbour(n_attributes, n_values, count):
    items = shapes(n_values**n_attributes, n_attributes, n_values).vectors
    near = Variants(items, [n_values] * n_attributes).near(items, count, np.random.default_rng(0))
    members = torch.cat([items[:, None], near], 1)
    assert all(len(rows(some)) == count + 1 for some in members) and rows(members) == rows(items)
    assert (torch.cdist(members, members, p=1) == 2).any(2).all()


def guesses_without_a_message(contexts, pool):
    distances = torch.cdist(contexts, contexts, p=1)
    return {
        "the centre": distances.sum(2).argmin(1),
        "one with a close neighbour": (distances + 99 * torch.eye(contexts.shape[1])).amin(2).argmin(1),
        "a known item": torch.cdist(contexts, pool[None], p=1).amin(2).argmin(1),
        "the first": torch.zeros(len(contexts)),
    }


WORLDS = {
    "categories": lambda: (shapes(300, 6, 10).vectors, [10] * 6),
    "features": lambda: ((torch.rand(300, 30) < 0.3).float(), [1] * 30),
}


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("near", [1, 2, 4])
def test_in_training_no_rule_that_ignores_the_message_beats_chance(world, near):
    items, widths = WORLDS[world]()
    loader = Rounds(items, batch_size=300, variants=Variants(items, widths), near=near)
    targets, places, contexts = map(torch.cat, zip(*(batch[:3] for _ in range(10) for batch in loader), strict=True))
    assert torch.equal(contexts[torch.arange(3000), places], targets)
    assert all(len(rows(context)) == 5 for context in contexts[:300])
    for rule, guesses in guesses_without_a_message(contexts, items).items():
        assert (guesses == places).float().mean().item() == pytest.approx(0.2, abs=0.03), rule


@pytest.mark.parametrize("world", WORLDS)
def test_in_evaluation_no_rule_that_ignores_the_message_beats_chance(world):
    items, widths = WORLDS[world]()

    def play(targets, rounds, _draw):
        ((_, contexts, places),) = rounds
        assert torch.equal(contexts[torch.arange(len(places)), places], targets)
        return torch.stack([guesses == places for guesses in guesses_without_a_message(contexts, items).values()])[None]

    won = near_rounds_won(play, Variants(items, widths), 5, np.random.default_rng(0))
    assert won.shape == (5, 4, 300) and won.float().mean((0, 2)).tolist() == pytest.approx([0.2] * 4, abs=0.04)


def test_with_weights_a_near_round_keeps_its_drawn_target():
    items, weights = shapes(40, 3, 5).vectors, torch.eye(40)[7] + 1e-9
    targets, places, contexts, _ = next(iter(Rounds(items, variants=Variants(items, [5] * 3), near=2, weights=weights)))
    assert (targets == items[7]).all() and torch.equal(contexts[torch.arange(40), places], targets)


def test_near_distractors_of_binary_items_are_the_nearest_but_not_twins():
    items = torch.tensor([[1, 1, 1, 0], [1, 1, 1, 0], [1, 1, 0, 0], [1, 0, 0, 1], [0, 0, 0, 1.0]])
    assert torch.equal(Variants(items, [1] * 4).near(items[:1], 2, np.random.default_rng(0))[0], items[2:4])


def test_training_with_near_distractors_never_shows_a_held_out_item():
    items = split_shapes(40, 3, 4, seed=0)
    held_out = torch.cat([items.val, items.test])
    loader = Rounds(items.train, variants=Variants(items.train, [4] * 3, held_out), near=4, recombine=0.5)
    for targets, places, contexts, _ in (batch for _ in range(20) for batch in loader):
        assert torch.equal(contexts[torch.arange(40), places], targets) and not rows(contexts) & rows(held_out)
        assert ((contexts - targets.unsqueeze(1)).abs().sum(2) == 2).any(1).float().mean() > 0.8
        assert ((contexts == targets.unsqueeze(1)).all(2).sum(1) == 1).all()
