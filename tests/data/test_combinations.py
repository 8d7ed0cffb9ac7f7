from itertools import combinations

import numpy as np
import pytest
import torch

from egg_icc import Config, InputError
from egg_icc.data import concepts, shapes
from egg_icc.data.splits import split_by_combinations
from egg_icc.games.reference.training import items_of, rounds_of


def pairs(vector):
    return set(combinations((vector == 1).nonzero()[:, 0].tolist(), 2))


def all_pairs(vectors):
    return set().union(*map(pairs, vectors))


def shown_in_training(config, items):
    rounds = rounds_of(config, items, np.random.default_rng(0))
    return torch.cat([batch[2].flatten(0, 1) for _ in range(3) for batch in rounds]).unique(dim=0)


@pytest.mark.parametrize(
    ("n_attributes", "n_values", "n_train"), [(2, 8, 49), (3, 10, 500), (4, 10, 1000), (10, 50, 200)]
)
def test_held_out_items_have_a_pair_that_training_never_shows(n_attributes, n_values, n_train):
    sizes = {"n_attributes": n_attributes, "n_values": n_values, "n_train": n_train}
    config = Config(recipe="plus", split="combinations", **sizes).resolved()
    items = items_of(config)
    seen, held_out = all_pairs(items.train), torch.cat([items.val, items.test])
    assert all(pairs(item) - seen for item in held_out)
    assert torch.equal(items.train.any(0), items.all.vectors.any(0))
    assert items.sizes == pytest.approx((n_train, n_train * 0.2, n_train * 0.1), rel=0.1)

    forbidden, shown = all_pairs(held_out) - seen, shown_in_training(config, items)
    assert not all_pairs(shown) & forbidden
    if n_attributes > 2:  # recombining still makes new items, and unguarded it would leak
        assert len(shown) > len(items.train)
        assert all_pairs(shown_in_training(config.changed(split="random"), items)) & forbidden


def test_the_seed_chooses_the_pairs():
    first, again, other = (split_by_combinations(shapes(500, 3, 10), seed, 5).test for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_pairs_of_concepts_features_are_held_out(shared_data):
    items = split_by_combinations(concepts(shared_data / "visa"), 0, 0)
    seen = all_pairs(items.train)
    assert items.sizes == (375, 50, 85) and all(pairs(item) - seen for item in items.test)


def test_a_files_own_split_is_guarded_if_it_holds_pairs_out(tmp_path):
    def config(is_test):
        rows = [f"a{a},b{b},c{c},{'test' if is_test(a, b, c) else 'train'}" for a, b, c in np.ndindex(5, 5, 5)]
        (tmp_path / "items.csv").write_text("\n".join(["x,y,z,split", *rows]))
        return Config(recipe="plus", split="combinations", dataset=tmp_path / "items.csv").resolved()

    guarded = config(lambda a, b, c: a == b)
    shown = shown_in_training(guarded, items_of(guarded))
    assert not (shown[:, :5] * shown[:, 5:10]).any()
    items = items_of(guarded)  # the file has no validation items, so they are drawn
    assert len(items.val) >= 5 and all(pairs(item) - all_pairs(items.train) for item in items.val)
    with pytest.raises(InputError, match="25 of the 25 test items .* have no pair"):
        items_of(config(lambda a, b, c: (a + b + c) % 5 == 0))


def test_items_without_pairs_of_values_are_refused(tmp_path):
    np.save(tmp_path / "dense.npy", np.random.default_rng(0).normal(size=(40, 6)))
    with pytest.raises(InputError, match="two or more attributes that are categories"):
        items_of(Config(split="combinations", dataset=tmp_path / "dense.npy").resolved())
