"""Whatever is fitted to the items is fitted to the training items alone."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from egg_icc import Config, InputError, load_run, train
from egg_icc.data import read_items
from egg_icc.games import teaching
from egg_icc.games.reference.training import items_of
from tests.tiny import TINY, TINY_AGENTS

rng = np.random.default_rng(0)
KINDS = {
    "dense.npy": rng.uniform(1, 3, (60, 40)),
    "faint.npy": rng.uniform(0, 1e-3, (60, 4)),
    "dense.csv": rng.uniform(1, 9, (60, 40)),
    "years.csv": rng.uniform(1950, 2020, (60, 2)),
    "repeats.csv": rng.uniform(1950, 2020, (20, 2)).repeat(3, axis=0),
}


def saved(path, values):
    np.save(path, values) if path.suffix == ".npy" else pd.DataFrame(values).add_prefix("f").to_csv(path, index=False)
    return path


def splits_of(path, **settings):
    return items_of(Config(dataset=path, **settings).resolved())


@pytest.mark.parametrize("name", KINDS)
def test_held_out_items_change_no_training_vector(tmp_path, name):
    values = KINDS[name].copy()
    before = splits_of(saved(tmp_path / name, values))
    values[before.rows[before.sizes[0] :]] *= 30
    after = splits_of(saved(tmp_path / name, values))
    assert torch.equal(before.train, after.train) and before.train.mean(0).abs().max() < 0.01
    assert not torch.equal(before.test, after.test)


@pytest.mark.parametrize("name", KINDS)
def test_python_reads_the_vectors_and_the_split_that_the_command_trains_on(tmp_path, name):
    path = saved(tmp_path / name, KINDS[name])
    for items, splits in (
        (read_items(path), splits_of(path)),
        (read_items(path, data_seed=3), splits_of(path, data_seed=3)),
    ):
        assert torch.equal(items.vectors[splits.rows], splits.all.vectors) and items.features == splits.all.features
        assert [items.split[row] for row in splits.rows] == splits.parts
    assert (
        splits.unordered_digest() == splits_of(path).unordered_digest() and splits.digest() != splits_of(path).digest()
    )


def test_a_teachers_table_is_scaled_by_its_training_items(tmp_path):
    frame = pd.DataFrame({"year": KINDS["years.csv"][:, 0], "message": [f"{i % 5} {i % 7}" for i in range(60)]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    teaching.main([f"--teacher={tmp_path}/t.csv", f"--out={tmp_path}/run", "--budget=8", "--n_epochs=1", "--hidden=8"])
    years = load_run(tmp_path / "run").items.train
    assert abs(years.mean()) < 0.01 and years.std(correction=0) == pytest.approx(1, abs=0.01)


def test_a_run_that_the_first_release_began_goes_on_with_its_vectors(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "fixtures" / "scaled-0.1", tmp_path / "copy"))
    began = load_run("run").items
    run = train(Config(**TINY | {"n_epochs": 3}, dataset="items.csv", out="run", resume=True))
    assert run.result["epochs"] == 3 and torch.equal(run.items.all.vectors, began.all.vectors)
    assert run.items.all.features[-1] == "(year - 1983.5)/35.7" != splits_of("items.csv").all.features[-1]


def test_a_run_that_starts_from_anothers_weights_takes_its_scale(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "fixtures" / "scaled-0.1", tmp_path / "copy"))
    began = load_run("run").items.all
    config = Config(
        **TINY_AGENTS, dataset="items.csv", data_seed=1, load_from_checkpoint="run", out="longer", resume=True
    )
    items = train(config).items.all
    assert items.features == began.features
    assert torch.allclose(items.vectors[[*map(items.names.index, began.names)]], began.vectors, atol=1e-5)
    shutil.rmtree("run")
    assert torch.equal(train(config).items.all.vectors, items.vectors)


@pytest.mark.parametrize("split", ["random", "none"])
@pytest.mark.parametrize("name", ["years.csv", "dense.npy"])
def test_n_train_keeps_that_many_items_of_a_file_and_scales_by_them(tmp_path, name, split):
    path = saved(tmp_path / name, KINDS[name])
    whole, few, more = (splits_of(path, n_train=n_train, split=split) for n_train in (None, 10, 30))
    assert (few.sizes, more.sizes) == ((10, *whole.sizes[1:]), (30, *whole.sizes[1:]))
    assert {*few.all.names[:10]} < {*more.all.names[:30]} < {*whole.all.names[: whole.sizes[0]]}
    assert few.all.names[10:] == whole.all.names[whole.sizes[0] :]
    assert few.train.mean(0).abs().max() < 0.01 and few.unordered_digest() == whole.unordered_digest()
    assert np.allclose(pd.DataFrame(few.all.columns()), KINDS[name][few.rows], atol=1e-3)
    with pytest.raises(InputError, match=f"--n_train is 100, but these items have only {whole.sizes[0]}"):
        splits_of(path, n_train=100, split=split)


def test_n_train_is_a_sample_of_a_files_own_training_items_and_not_its_top(tmp_path):
    parts = ["train"] * 40 + ["val"] * 10 + ["test"] * 10
    pd.DataFrame({"size": np.arange(60) / 7, "split": parts}).to_csv(tmp_path / "t.csv", index=False)
    assert 20 < splits_of(tmp_path / "t.csv", n_train=10).rows[:10].max() < 40


def test_n_train_keeps_that_many_concepts(shared_data):
    assert splits_of("concepts", data_path=str(shared_data / "visa"), n_train=100).sizes == (100, 50, 85)
