"""Scenes, folders of raw pictures, and the rounds that are drawn from them."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from egg_icc import InputError
from egg_icc.data.encoders.features import PictureEncoder
from egg_icc.data.encoders.hub import stamp
from egg_icc.data.picture_rounds import Camera, GalleryRounds
from egg_icc.data.raw_pictures import split_folder, unlabelled_pictures
from egg_icc.data.scenes import draw_pictures, scene_items
from egg_icc.data.splits import PARTS, split_by_combinations
from egg_icc.store.files import write_tensors


def save(folder, names):
    rng = np.random.default_rng(0)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(10, 14, 3), dtype=np.uint8)).save(folder / name)
    return folder


def numbered(*folders, n=12):
    return [f"{folder}/{number}.png" for folder in folders for number in range(n)]


def read(folder):
    return split_folder(folder, side=16, seed=0, context_size=2, quiet=True)


@pytest.fixture(scope="module")
def scenes():
    return scene_items(32, seed=0)


@pytest.mark.parametrize(
    ("name", "centre", "ink", "paper"),
    [
        ("large red circle, top left, on white", (12, 12), (217, 33, 33), (247, 246, 242)),
        ("small blue square, bottom left, on black", (20, 12), (36, 103, 214), (28, 28, 28)),
    ],
)
def test_a_scene_shows_what_its_name_says(scenes, name, centre, ink, paper):
    picture = scenes.pictures[scenes.names.index(name)].float()
    is_object = (picture - torch.tensor(ink).view(3, 1, 1)).abs().amax(0) < 40
    assert (is_object.nonzero().float().mean(0) - torch.tensor(centre)).abs().max() < 2
    assert (picture[:, -3:, -3:].mean((1, 2)) - torch.tensor(paper)).abs().max() < 25


def test_a_scene_is_never_drawn_twice_alike(scenes):
    pictures = draw_pictures(scenes.vectors[:1].expand(50, -1), 32, np.random.default_rng(0))
    assert len(scenes.vectors.unique(dim=0)) == 1728 and len(pictures.unique(dim=0)) == 50


def test_a_group_differs_in_one_factor_and_has_only_training_scenes(scenes):
    training = split_by_combinations(scenes, seed=0, least=5).part("train")
    camera = Camera(training, np.random.default_rng(0))
    camera.view = lambda rows: rows
    sizes = set()
    for rows, places, _, aux_input in GalleryRounds(camera, 64, n_batches=5, n_agents=2, near=4):
        rows, groups = rows[:, 0], aux_input["groups"]
        assert rows.min() >= 0 and torch.equal(rows[places], rows)
        assert torch.equal(groups[aux_input["neighbours"]], groups)
        assert torch.equal((rows[:, None] == rows).sum(1), aux_input["excluded"].sum(1) + 1)
        assert aux_input["excluded"].diagonal().all()
        for group in groups.unique():
            values = training.attribute_values()[rows[groups == group].unique()]
            assert (values != values[0]).any(0).sum() == (len(values) > 1)
            sizes.add(len(values))
    assert max(sizes) == 5


def test_the_listener_gets_another_picture_of_the_kind_among_other_kinds(tmp_path):
    items = read(save(tmp_path, numbered("cat", "dog", "eel"))).part("test")
    camera = Camera(items, np.random.default_rng(0))
    camera.test_view = lambda rows: rows
    targets = torch.arange(len(items)).repeat(20)
    contexts, places = camera.test_rounds(targets, 3)
    answers = contexts[range(len(targets)), places]
    kinds = items.vectors.argmax(1)
    assert (answers != targets).all() and torch.equal(kinds[answers], kinds[targets])
    assert (kinds[contexts].sort(1).values == torch.arange(3)).all()


@pytest.mark.parametrize(
    "folders",
    [
        ("cat", "dog"),
        ("all/cat", "all/dog"),
        ("cat/tabby", "cat/black", "dog"),
        ("train/cat", "train/dog", "Test/cat", "Test/dog"),
    ],
)
def test_sub_folders_give_the_kinds_and_each_part_has_them_all(tmp_path, folders):
    items = read(save(tmp_path, numbered(*folders)))
    assert items.all.features == ["kind=cat", "kind=dog"]
    assert all(kind in name for kind, name in zip(items.all.columns()["kind"], items.all.names, strict=True))
    assert all(items.part(part).vectors.sum(0).min() >= 2 for part in PARTS)
    if "Test/cat" in folders:
        assert {*items.part("test").names} == {*numbered("Test/cat", "Test/dog")}


@pytest.mark.parametrize("folders", [(".",), ("images",), ("train", "test")])
def test_a_folder_may_have_no_kinds(tmp_path, folders):
    items = read(save(tmp_path, numbered(*folders)))
    assert "kind" not in items.all.attributes and min(items.sizes) >= 2
    means = items.all.pictures[:, 0].double().mean((1, 2)).round()
    assert items.all.columns()["mean red"].tolist() == means.tolist()


def test_a_kind_that_is_only_tested_is_named(tmp_path):
    items = read(save(tmp_path, numbered("train/cat", "train/dog", "test/cat", "test/eel")))
    assert "kinds without training pictures: eel" in items.all.notes


@pytest.mark.parametrize(("kind", "white"), [(np.float32, 1), (np.int32, 255)])
def test_a_tiff_without_a_known_white_is_named_and_not_read_as_black(tmp_path, capsys, kind, white):
    Image.fromarray(np.full((8, 8), white, kind)).save(tmp_path / "unknown.tif")
    Image.fromarray(np.full((8, 8), 65535, np.uint16)).save(tmp_path / "white.tif")
    items = unlabelled_pictures(tmp_path, 16, quiet=True)
    assert items.names == ["white.tif"] and items.pictures.min() == 255
    assert "unknown.tif: it cannot be read as a picture (its signed or 32-bit" in capsys.readouterr().err


def test_such_a_tiff_is_named_even_if_its_features_were_cached_under_another_reading(tmp_path, capsys):
    eye = PictureEncoder(lambda pictures: torch.ones(len(pictures), 2), side=4, version="ones")
    tiff, png = tmp_path / "unknown.TIF", tmp_path / "white.png"
    Image.fromarray(np.ones((8, 8), np.float32)).save(tiff)
    Image.new("RGB", (8, 8), "white").save(png)
    write_tensors(eye._cache() / "old.pt", {"stamps": [stamp(tiff), stamp(png)], "features": torch.zeros(2, 2)})
    features = eye.features([tiff, png], quiet=True)
    assert {path: vector.tolist() for path, vector in features.items()} == {png: [0, 0]}
    assert "unknown.TIF: it cannot be read as a picture" in capsys.readouterr().err


def test_a_copy_is_left_out_and_an_unreadable_picture_is_named(tmp_path, capsys):
    save(tmp_path, numbered("train", "test"))
    shutil.copy(tmp_path / "test" / "3.png", tmp_path / "train" / "copy.png")
    (tmp_path / "train" / "broken.jpg").write_text("no picture")
    items = read(tmp_path).all
    assert sorted(items.names) == sorted(numbered("train", "test"))
    assert "broken.jpg" in capsys.readouterr().err and "train/copy.png" in " ".join(items.notes)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([*numbered("cat", "dog"), "loose.png"], "loose.png is in none"),
        (numbered("cat/train", "cat/test"), "a split must come first"),
        (numbered("cat") + numbered("dog", n=5), "has 5 pictures of dog to train on, and needs 6"),
        (numbered("cat") + numbered("dog", n=2), "has 2 pictures of dog to train on, and needs 6"),
        (numbered(".", n=5), "has 5 pictures to train on, and needs 6"),
        (numbered("train/cat", "train/dog", "test/cat") + ["test/dog/1.png"], "only one picture of dog for the test"),
    ],
)
def test_an_ambiguous_or_small_folder_gets_a_message(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        read(save(tmp_path, names))
