"""Features from a real encoder: in a file, or from a folder of pictures."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from egg_icc import Config, InputError, train
from egg_icc.__main__ import main
from egg_icc.data import read_items
from egg_icc.data.pictures import picture_items
from egg_icc.games.reference.training import items_of

SMALL = {"recipe": "plus", "arch": "rnn", "hidden": 32, "max_len": 4, "quiet": True, "no_cuda": True}


def like_an_encoders(n_features):
    """Never negative, with much in common."""
    rng = np.random.default_rng(0)
    return (rng.normal(size=(72, 12)) @ rng.normal(size=(12, n_features)) / 4 + 2).clip(min=0).astype(np.float32)


def test_agents_learn_dense_features_better_once_they_are_centred(tmp_path):
    np.save(tmp_path / "x.npy", like_an_encoders(2048))
    settings = SMALL | {"arch": "transformer", "dataset": tmp_path / "x.npy", "n_epochs": 10}
    raw, run = (train(Config(**settings, standardise=way, out=tmp_path / way)) for way in ("off", "auto"))
    uncentred, centred = (one.result["train"]["trained"]["mean"] for one in (raw, run))
    assert centred > 0.7 and centred > uncentred + 0.15
    assert "2,048 dense features: centred" in " ".join(run.items.all.notes)


@pytest.mark.parametrize("name", ["x.npy", "faint.npy", "x.csv"])
def test_new_items_get_the_same_scale(tmp_path, name):
    x, path = like_an_encoders(64), tmp_path / name
    if name == "x.csv":
        pd.DataFrame(x * 50).add_prefix("f").assign(colour=["red", "blue"] * 36).to_csv(path, index=False)
    else:
        np.save(path, x / 1000 if name == "faint.npy" else x)
    splits = items_of(Config(dataset=path).resolved())
    items, dense, again = splits.all, splits.train[:, :64], read_items(path, like=splits.all)
    assert dense.abs().sum(1).mean() == pytest.approx(5, rel=0.01) and dense.mean(0).abs().max() < 0.01
    torch.testing.assert_close(again.vectors[[*map(again.names.index, items.names)]], items.vectors)
    assert name != "x.npy" or np.array_equal(read_items(path, standardise=False).vectors, x)


def test_a_folder_is_encoded_once_and_a_run_names_new_pictures(
    many_photos, photos, small_resnet, tmp_path, monkeypatch
):
    config = Config(**SMALL, dataset=many_photos, encoder=small_resnet, n_epochs=1, out=tmp_path)
    run = train(config)
    assert sorted(run.items.all.names) == sorted(path.name for path in many_photos.iterdir())
    said, known = run.name(photos)["alice"], run.messages()["alice"]
    assert torch.equal(said, known[[run.items.all.names.index(f"{n}.png") for n in range(8)]])
    monkeypatch.setattr("egg_icc.data.encoders.features.open_picture", None)
    assert items_of(config.resolved()).digest() == run.items.digest()
    main(["report", str(tmp_path)])
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("data:image/jpeg") == 5


def test_sub_folders_give_the_split_and_a_broken_picture_is_named(many_photos, small_resnet, tmp_path, capsys):
    for number, path in enumerate(sorted(many_photos.iterdir())):
        (part := tmp_path / ("Test" if number < 6 else "train")).mkdir(exist_ok=True)
        shutil.copy(path, part)
    (tmp_path / "train" / "broken.jpg").write_text("no picture")
    config = Config(**SMALL, dataset=tmp_path, encoder=small_resnet).resolved()
    items = items_of(config)
    assert items.sizes == (13, 5, 6) and all(name.startswith("Test/") for name in items.all.names[-6:])
    assert "broken.jpg" in capsys.readouterr().err and "24 of 25 pictures" in items.all.notes[0]
    shutil.copy(many_photos / "0.png", tmp_path)
    with pytest.raises(InputError, match="0.png is in no part"):
        items_of(config)


def test_a_run_says_the_same_of_a_file_however_it_was_read(tmp_path):
    np.save(path := tmp_path / "x.npy", like_an_encoders(64))
    run = train(Config(**SMALL, dataset=path, n_epochs=3, out=tmp_path / "run"))
    said = run.name(path)["alice"]
    assert len(said.unique(dim=0)) > 5 and torch.equal(run.messages(read_items(path))["alice"], said)


def test_pictures_in_a_test_folder_never_train_though_no_folder_is_called_train(many_photos, small_resnet, tmp_path):
    (held_out := shutil.copytree(many_photos, tmp_path / "photos") / "test").mkdir()
    for number in range(6):
        shutil.move(tmp_path / "photos" / f"{number}.png", held_out)
    items = items_of(Config(dataset=tmp_path / "photos", encoder=small_resnet, quiet=True).resolved())
    assert [name.startswith("test/") for name in items.all.names] == [part == "test" for part in items.parts]


def test_encoding_leaves_the_generator_alone_and_needs_no_cache(photos, small_resnet, tmp_path, monkeypatch, capsys):
    (tmp_path / "home").write_text("a file, so no folder can be made below it")
    monkeypatch.setenv("EGG_ICC_CACHE", str(tmp_path / "home" / "cache"))
    before = torch.get_rng_state()
    assert len(picture_items(photos, small_resnet, quiet=True).items) == 8
    assert torch.equal(torch.get_rng_state(), before) and "EGG_ICC_CACHE" in capsys.readouterr().err
