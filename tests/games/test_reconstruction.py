import numpy as np
import pytest
import torch

from egg_icc import DualRoleAgent, InputError, load_run
from egg_icc.games.reconstruction import Reconstruction
from egg_icc.games.reconstruction.config import ReconstructionConfig
from egg_icc.games.reconstruction.game import ReconstructionGame
from tests.tiny import agents

SMALL = {"n_epochs": 40, "hidden": 32, "batch_size": 32, "quiet": True, "no_cuda": True}


def play(folder, **settings):
    Reconstruction().run(ReconstructionConfig(**SMALL | settings, out=folder))
    return load_run(folder).result


def test_categories_and_single_features_are_named_by_their_scores():
    game = ReconstructionGame(agents(n_features=6), [3, 1, 2])
    targets = torch.tensor([[0, 1, 0, 1, 1, 0], [1, 0, 0, 0, 0, 1.0]])
    scores = torch.tensor([[1, 2, 0, 4, 0, 1, 3.0]]).repeat(2, 1)  # the last stands for a feature that is 0
    assert game.right(scores, targets).tolist() == [[True, True, False], [False, False, True]]
    first = [torch.tensor(s).log_softmax(0)[t] for s, t in (([1, 2, 0.0], 1), ([4, 3.0], 0), ([0, 1.0], 0))]
    assert game._task_loss(scores, targets, None)[0] == pytest.approx(-sum(first) / 3)


def test_only_consistent_agents_name_new_items_in_swapped_roles(tmp_path):
    world = {"n_train": 160, "n_attributes": 3, "n_values": 6}
    world |= {"arch": "rnn", "n_epochs": 80, "vocab_size": 20, "recombine": 1, "validation_freq": 0}
    world |= {"logit_scale": 4, "score_scale": 4, "temperature": 1, "lr": 0.005}
    baseline, shared = (play(tmp_path / name, constraint=name, **world)["val"] for name in ("baseline", "shared"))
    # Working code names 0.65 to 0.95 of the attributes. A loss on only one of them gives 0.42, and no whole item.
    assert baseline["trained"]["attributes"]["mean"] > 0.52 and baseline["swapped"]["attributes"]["mean"] < 0.35
    assert shared["trained"]["attributes"]["mean"] > 0.65 and shared["swapped"]["attributes"]["mean"] > 0.55
    assert shared["trained"]["mean"] > 0.25
    assert shared["guessing"]["mean"] == 0 and shared["guessing"]["attributes"]["mean"] < 0.25


@pytest.mark.parametrize("arch", ["transformer", "rnn", "gru", "slots"])
def test_one_symbol_gets_the_logit_scale_that_it_has_in_python(arch):
    agent = DualRoleAgent(4, max_len=1, arch=arch, attributes=[4])
    assert ReconstructionConfig(max_len=1, arch=arch).resolved().logit_scale == agent.logit_scale


def test_a_run_that_learnt_nothing_says_so(tmp_path):
    assert "stuck" in play(tmp_path, n_epochs=1, lr=1e-9)["warning"]


def test_a_quantity_is_refused(tmp_path):
    np.save(tmp_path / "dense.npy", np.random.default_rng(0).normal(size=(40, 6)))
    with pytest.raises(InputError, match="a0.* is a quantity"):
        play(tmp_path / "run", dataset=tmp_path / "dense.npy")
