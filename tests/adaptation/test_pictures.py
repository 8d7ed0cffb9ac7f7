import dataclasses
import json

import numpy as np
import pytest
import torch
from PIL import Image

from egg_icc import InputError
from egg_icc.adaptation import RepeatedConfig, embedded_world, play_repeated
from egg_icc.data.encoders import features as encoding
from egg_icc.data.encoders.hub import Checkpoint
from egg_icc.data.encoders.resnet import resnet_encoder
from egg_icc.data.readers.captions import read_captions
from egg_icc.data.readers.picture_files import open_picture
from egg_icc.games.repeated.picture_sets import picture_world
from tests.adaptation.coco import export_coco

IMAGES = [{"id": 7, "file_name": "a.jpg"}, {"id": 8, "file_name": "b.jpg"}, {"id": 9, "file_name": "silent.jpg"}]
NOTES = [
    {"image_id": 7, "caption": "A café.\n"},
    {"image_id": "8", "caption": "A dog"},
    {"image_id": 7, "caption": "Tea"},
]
TEXTS = {"a.jpg": ["A café.", "Tea"], "b.jpg": ["A dog"]}


def eye(folder):
    return resnet_encoder(Checkpoint(str(folder), "--encoder"), 32, "cpu")


@pytest.fixture
def album(tmp_path):
    """Twelve pictures and a table that names them."""
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(12, 9, 7, 3), dtype=np.uint8)):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    (tmp_path / "captions.csv").write_text("file_name,caption\n" + "".join(f"{n}.png,a thing\n" for n in range(12)))
    return tmp_path / "captions.csv"


def test_coco_captions_take_the_largest_category_from_the_instances_file(tmp_path):
    areas = [(7, 1, 10), (7, 2, 8), (7, 2, 8), (8, 3, 1)]
    instances = [{"image_id": image, "category_id": category, "area": area} for image, category, area in areas]
    (tmp_path / "captions_val.json").write_text(json.dumps({"images": IMAGES, "annotations": NOTES}), "utf-16")
    (tmp_path / "instances_val.json").write_text(json.dumps({"images": IMAGES, "annotations": instances}))
    captions = read_captions(tmp_path / "captions_val.json")
    assert (captions.texts, captions.categories) == (TEXTS, {"a.jpg": "2", "b.jpg": "3"})


@pytest.mark.parametrize(
    "content",
    [
        "file_name,caption\na.jpg,A café.\nb.jpg,A dog\na.jpg,Tea\nsilent.jpg,\n",
        "Captions, batch 1\nfile,caption,comment\na.jpg,A café.,blurry\nb.jpg,A dog,\na.jpg,Tea,\n",
        "My album\r\n\r\nImage;Caption 1;Caption 2\r\na.jpg ;A café.;Tea\r\nb.jpg;A dog;\r\n",
    ],
)
def test_a_table_has_a_row_or_a_column_for_each_caption(tmp_path, content):
    (tmp_path / "captions.csv").write_bytes(content.encode("cp1252"))
    assert read_captions(tmp_path / "captions.csv").texts == TEXTS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"images": [', "not valid JSON.*line 1"),
        ("[]", 'needs the lists "images" and "annotations"'),
        ({"images": [{"id": 1}], "annotations": []}, 'image 1 has no "file_name"'),
        ({"images": IMAGES[:1], "annotations": NOTES}, "annotation 2 is about image 8"),
        ({"images": [*IMAGES, {"id": 7, "file_name": "c.jpg"}], "annotations": NOTES}, "the same id"),
        ({"images": IMAGES, "annotations": [{"image_id": 7, "category_id": 1}]}, "holds no captions"),
        ("name,colour\na,red\n", "needs the columns file_name and caption"),
        ("file,caption,category\na,x,cat\na,y,dog\n", "line 3: a has the category 'dog'"),
    ],
)
def test_a_bad_captions_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "captions").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(InputError, match=cause):
        read_captions(tmp_path / "captions")


def test_missing_unreadable_and_copied_pictures_are_named_and_skipped(album, small_resnet, capsys):
    (album.parent / "1.png").unlink()
    (album.parent / "2.png").write_text("not a picture")
    (album.parent / "3.png").write_bytes((album.parent / "4.png").read_bytes())
    world = picture_world(RepeatedConfig(captions=album, encoder=small_resnet, image_size=32))
    assert len(world.names) == len(world.features) == 9 and not {"1.png", "2.png"} & set(world.names)
    said = capsys.readouterr().err
    assert "1.png: No such file" in said and "2.png: it cannot be read" in said and "it is a copy of" in said
    for kind in ("simple", "challenging"):
        assert sorted(world.draw_context(kind, np.random.default_rng(0))) == [5, 6, 7, 8]


def test_a_picture_is_found_whatever_the_case_and_unicode_form_of_its_name(album, small_resnet):
    (album.parent / "1.png").rename(album.parent / "Cafe\u0301.PNG")
    album.write_text(album.read_text().replace("\n1.png", "\ncafé.png"), encoding="utf-8")
    assert "café.png" in picture_world(RepeatedConfig(captions=album, encoder=small_resnet, image_size=32)).names


def test_a_resnet_may_be_stored_in_half_precision_but_must_have_its_weights(album, small_resnet, tmp_path):
    from safetensors.torch import load_file, save_file
    from transformers import ResNetModel

    paths, folder = [album.parent / "0.png"], tmp_path / "half"
    ResNetModel.from_pretrained(small_resnet).half().save_pretrained(folder)
    full, half = (eye(name).features(paths)[paths[0]] for name in (small_resnet, folder))
    assert torch.allclose(half, full, atol=0.05) and full.abs().max() > 0.5
    renamed = {f"other.{name}": values.clone() for name, values in load_file(folder / "model.safetensors").items()}
    save_file(renamed, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="lacks .* weights"):
        eye(folder).features(paths)


def test_extraction_is_batched_and_goes_on_where_it_stopped(album, small_resnet, monkeypatch):
    paths, batches, plain = sorted(album.parent.glob("*.png")), [], eye(small_resnet)
    monkeypatch.setattr(encoding, "_BATCHES_PER_SHARD", 2)

    def look(pictures):
        batches.append(len(pictures))
        if len(batches) == 3:
            raise KeyboardInterrupt
        return plain.look(pictures)

    counted = dataclasses.replace(plain, look=look, batch_size=2)
    with pytest.raises(KeyboardInterrupt):
        counted.features(paths)
    features = counted.features(paths)
    assert batches == [2] * 3 + [2] * 4

    Image.new("RGB", (5, 5)).save(paths[0])
    again = counted.features(paths)
    assert batches[7:] == [1]
    assert [torch.equal(again[path], features[path]) for path in paths] == [False] + [True] * 11


def test_pictures_are_seen_as_a_viewer_shows_them(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # taken with the camera on its side
    Image.new("CMYK", (40, 20)).save(tmp_path / "turned.jpg", exif=exif)
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    Image.fromarray(np.full((4, 4), 0x8000, dtype=np.uint16)).save(tmp_path / "deep.png")
    turned, clear, deep = (open_picture(tmp_path / name, 64) for name in ("turned.jpg", "clear.png", "deep.png"))
    assert (turned.size, turned.mode) == ((20, 40), "RGB")
    assert (clear.getpixel((0, 0)), deep.getpixel((0, 0))) == ((255, 255, 255), (128, 128, 128))


def test_wrong_folders_and_encoders_are_named(album, small_resnet, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "few.csv").write_text("file,caption\n1.png,a\n")
    (tmp_path / "out.csv").write_text("file,caption\n../1.png,a\n")
    mistakes = {
        "check --images": {"images": tmp_path / "empty"},
        "must be a folder": {"images": album},
        "cannot load --encoder": {"encoder": tmp_path / "empty"},
        "needs 8 pictures": {"captions": tmp_path / "few.csv"},
        "which is outside": {"captions": tmp_path / "out.csv"},
    }
    for cause, settings in mistakes.items():
        with pytest.raises(InputError, match=cause):
            picture_world(RepeatedConfig(**{"captions": album, "encoder": small_resnet, "image_size": 32, **settings}))


@pytest.mark.models("microsoft/resnet-50")
def test_adaptation_beats_the_frozen_model_through_the_real_resnet(tmp_path):
    captions = export_coco(embedded_world(), tmp_path / "scenes", 48)
    assert len(read_captions(captions).categories) == 48
    settings = {"image_size": 64, "pretrain_epochs": 10, "kl_items": 4, "n_games": 2}
    result = play_repeated(RepeatedConfig(captions=captions, **settings, out=tmp_path / "out"))
    assert np.mean(result["accuracy"][3:]) > max(0.85, np.mean(result["baselines"]["frozen"][3:]) + 0.3)
