"""Values that training hardly has: `--split values` and `--even_values`."""

from itertools import product

import numpy as np
import pytest
import torch

from egg_icc import Config, InputError, train
from egg_icc.data.frequencies import even_values
from egg_icc.games.reconstruction import Reconstruction, ReconstructionConfig
from egg_icc.runs.items import load_items
from egg_icc.runs.memory import Workload
from egg_icc.runs.rounds import training_rounds

QUIET = {"split": "values", "quiet": True, "no_cuda": True}
ROWS = [f"h{hue},f{form}" for hue, form in product(range(8), repeat=2)]


def items_of(**settings):
    return Reconstruction().set_up(ReconstructionConfig(**QUIET | settings).resolved()).items


def table(folder, rows, header="hue,form"):
    (folder / "items.csv").write_text("\n".join([header, *rows]))
    return folder / "items.csv"


def test_the_split_is_that_of_auersperger_and_pecina_but_for_the_names_of_the_values():
    world = {"n_attributes": 2, "n_values": 100, "n_train": 8824}
    items = items_of(**world)
    rare = items.train.sum(0) == 2
    assert items.sizes == (8824, 980, 196) and len(items.all.vectors.unique(dim=0)) == 10_000
    assert rare.view(2, 100).sum(1).tolist() == [1, 1]
    assert items.train[:, rare].sum(1).long().bincount().tolist() == [8821, 2, 1]
    assert not items.val[:, rare].any() and (items.test[:, rare].sum(1) == 1).all()
    assert not torch.equal(rare, items_of(**world, data_seed=1).train.sum(0) == 2)


def test_a_repeat_of_a_training_item_is_never_held_out(tmp_path):
    items = items_of(dataset=table(tmp_path, ROWS * 2))
    held_out = torch.cat([items.val, items.test])
    assert items.sizes[2] == 2 * 12 and not (held_out[:, None] == items.train).all(2).any()


def test_mixtures_and_near_distractors_show_a_rare_value_in_no_further_item():
    config = Config(n_attributes=4, n_values=10, n_train=300, **QUIET).resolved()
    items = load_items(config, Workload(10, 2, 5))
    rounds = training_rounds(config, items, items.train, np.random.default_rng(0), context_size=5, recombine=1, near=2)
    shown = torch.cat([contexts.flatten(0, 1) for _ in range(5) for _, _, contexts, _ in rounds]).unique(dim=0)
    rare = items.train.sum(0) == 2
    assert len(shown) > 3 * len(items.train) and shown[:, rare].sum(0).tolist() == [2] * 4


def test_even_values_gives_each_value_the_same_weight_to_share_among_its_items():
    items = torch.tensor([[1, 0, 1], [1, 0, 0], [1, 0, 0], [1, 1, 1], [0, 0, 0.0]])
    assert even_values(items).tolist() == [1 / 4 + 1 / 2, 1 / 4, 1 / 4, 1 / 4 + 1 + 1 / 2, 1]


def test_slot_agents_name_rare_values_only_if_those_are_drawn_more_often(tmp_path):
    world = {"n_attributes": 2, "n_values": 30, "vocab_size": 60, "max_len": 2, "arch": "slots", "validation_freq": 0}
    world |= {"n_epochs": 30, "batch_size": 128, "lr": 0.02}
    plain, even = (
        train(ReconstructionConfig(**QUIET, **world, even_values=is_even, out=tmp_path / str(is_even))).result
        for is_even in (False, True)
    )
    assert plain["val"]["trained"]["mean"] > 0.8 and plain["test"]["trained"]["mean"] < 0.6
    assert min(even["test"][way]["mean"] for way in ("trained", "swapped")) > 0.8


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"n_attributes": 1, "n_values": 50}, "two or more attributes"),
        ({"n_attributes": 2, "n_values": 2}, "attributes with more values"),
        ({"even_values": True, "frequencies": "zipf"}, "leave out --frequencies"),
        ({"even_values": True, "recombine": 1}, "and --recombine"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        items_of(**settings)


def test_a_file_cannot_bring_its_own_split_or_lose_training_items(tmp_path):
    with pytest.raises(InputError, match="could drop the few examples"):
        items_of(dataset=table(tmp_path, ROWS), n_train=20)
    rows = [f"{row},{'train' if number % 5 else 'test'}" for number, row in enumerate(ROWS)]
    with pytest.raises(InputError, match="remove the file's split"):
        items_of(dataset=table(tmp_path, rows, "hue,form,split"))
