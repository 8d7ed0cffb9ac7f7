"""Items that repeat: wherever rounds are drawn, no distractor equals the target."""

import numpy as np
import pytest
import torch

from egg_icc import Config, InputError, cross_play, ease_of_teaching, train
from egg_icc.data import Rounds, Variants, shapes
from egg_icc.data.rounds import fingerprints
from egg_icc.games import teaching
from egg_icc.store.files import read_json
from tests.tiny import taught

DISTINCT = shapes(6, 3, 4).vectors
REPEATED = DISTINCT[[0] * 30 + [1] * 20 + [2, 3, 4, 5] * 3]
QUICK = {"hidden": 8, "n_epochs": 1, "quiet": True, "no_cuda": True}


def n_distinct(contexts):
    return {len(context.unique(dim=0)) for context in contexts}


def repeated_table(folder, n_distinct):
    rows = [f"c{kind // 6},s{kind % 6}\n" for kind in range(n_distinct)] * 10
    (folder / "items.csv").write_text("colour,shape\n" + "".join(rows))
    return str(folder / "items.csv")


@pytest.mark.parametrize("widths", [[4] * 3, [1] * 12])
@pytest.mark.parametrize(("recombine", "near"), [(0, 0), (0.3, 0), (0, 4), (0.3, 2)])
def test_a_context_has_its_target_once(widths, recombine, near):
    rounds = Rounds(REPEATED, variants=Variants(REPEATED, widths), recombine=recombine, near=near)
    for targets, places, contexts, _ in (batch for _ in range(5) for batch in rounds):
        assert torch.equal((contexts == targets.unsqueeze(1)).all(2).nonzero()[:, 1], places)
        assert near or n_distinct(contexts) == {5}


def test_the_nearest_items_differ_from_each_other():
    variants = Variants(REPEATED, [1] * 12)
    assert variants.most_near == 5 and n_distinct(variants.near(REPEATED, 5, np.random.default_rng(0))) == {5}


def test_a_perfect_code_scores_one_and_can_be_learnt():
    agent = taught(DISTINCT, torch.arange(6).unsqueeze(1))
    assert cross_play([agent], REPEATED).item() == 1
    assert ease_of_teaching(agent, REPEATED, 1, 60)[0, -1] == 1


def test_too_few_distinct_items_are_an_error(tmp_path):
    with pytest.raises(InputError, match="7 distinct items, but the 62 of the set of items are repeats of 6"):
        Rounds(REPEATED, 7)
    with pytest.raises(InputError, match="repeats of 12, too few"):
        train(Config(dataset=repeated_table(tmp_path, 12), out=tmp_path / "run", **QUICK))
    assert not (tmp_path / "run").exists()


def test_a_run_draws_and_scores_only_the_contexts_that_its_distinct_items_allow(tmp_path):
    run = train(Config(dataset=repeated_table(tmp_path, 18), out=tmp_path / "run", **QUICK))
    assert [len(part.unique(dim=0)) for part in (run.items.train, run.items.val, run.items.test)] == [8, 5, 5]
    assert len(run.items.test) == 50 and [*run.result["test"]["contexts"]] == ["5"]


def test_the_oracle_understands_itself_on_a_file_with_repeats(tmp_path):
    flags = [f"--dataset={repeated_table(tmp_path, 18)}", "--budget=8", "--n_epochs=1", "--hidden=8", "--quiet"]
    teaching.main([*flags, f"--out={tmp_path / 'run'}"])
    accuracy = read_json(tmp_path / "run" / "result.json")["test"]["teacher"]["mean"]
    assert accuracy == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.long, torch.bool])
def test_fingerprints_are_whole_numbers_that_only_equal_items_share(dtype):
    items = torch.cat([torch.eye(597), torch.eye(597)[:300], -torch.zeros(1, 597), torch.zeros(1, 597)]).to(dtype)
    prints = fingerprints(items.T.contiguous().T)
    assert prints.dtype == torch.long and len(prints.unique()) == 598
    assert torch.equal(prints[:300], prints[597:897]) and prints[-1] == prints[-2]


def test_a_difference_that_a_sum_would_round_away_counts():
    assert len(fingerprints(torch.tensor([[1e20, 1.0], [1e20, 2.0]])).unique()) == 2
