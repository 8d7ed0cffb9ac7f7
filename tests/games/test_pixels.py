"""The reference game on raw pixels."""

import numpy as np
import pytest
import torch
from PIL import Image

from egg_icc import Config, InputError, ReferenceGame, load_run, sweep, train
from egg_icc.agents.cnn import CNN
from egg_icc.engine import Callback
from egg_icc.games.catalogue import GAMES
from egg_icc.games.reference import Reference
from egg_icc.games.reference.pixels.game import Gallery, _traded
from egg_icc.games.reference.pixels.scoring import won_on_noise
from egg_icc.reporting.word_pictures import word_rows
from egg_icc.runs.settings import CONSTRAINTS
from results import pixels
from tests.tiny import assert_same_run, run_with

RUNNING = {"quiet": True, "no_cuda": True}
QUICK = RUNNING | {"image_size": 16, "hidden": 8, "batch_size": 16, "min_batches": 2, "n_epochs": 2}
SCENES = QUICK | {"dataset": "scenes", "n_train": 40}
HUES = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200), "white": (230,) * 3, "black": (25,) * 3}


def save_kinds(folder, n_each=12):
    """Speckled pictures of five hues."""
    rng = np.random.default_rng(0)
    for kind, hue in HUES.items():
        (folder / kind).mkdir(parents=True)
        for number in range(n_each):
            speckled = hue + rng.integers(-25, 25, (20, 24, 3))
            Image.fromarray(speckled.astype(np.uint8)).save(folder / kind / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def scenes_run(tmp_path_factory):
    """The defaults, for a tenth of their time."""
    out = tmp_path_factory.mktemp("scenes")
    return train(Config(**RUNNING, dataset="scenes", split="combinations", n_epochs=8, out=out))


@pytest.fixture(scope="module")
def kinds_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    dataset = save_kinds(folder / "pictures")
    return train(Config(**RUNNING, dataset=dataset, encoder="cnn", n_epochs=3, out=folder / "run"))


def test_the_manuals_tables_are_what_the_stored_runs_give():
    manual = (pixels.IMAGES.parent / "pixels.md").read_text(encoding="utf-8")
    assert [table for table in pixels.tables() if table not in manual] == [], "see python -m results.pixels"


def test_agents_learn_new_combinations_of_scenes_both_ways(scenes_run):
    test = scenes_run.result["test"]
    for way in ("trained", "swapped"):
        assert test[way]["mean"] > 0.8 and test["near"][way]["mean"] > 0.45
        assert test["by_factor"]["background"][way]["mean"] > 0.6
        assert test["pure_noise"][way]["mean"] < 0.4
    assert [one["context_size"] for one in test["by_factor"].values()] == [6, 6, 3, 4, 4]
    dictionary = scenes_run.result["dictionary"]["test"]
    assert dictionary["readability"] > 0.4 and min(dictionary["written"]["mean"], dictionary["read"]["mean"]) > 0.4


def test_agents_learn_the_kinds_of_a_folder_both_ways(kinds_run):
    test = kinds_run.result["test"]
    assert min(test["trained"]["mean"], test["swapped"]["mean"]) > 0.9
    assert "pure_noise" in test and "near" not in test and not kinds_run.result["data_warning"]
    assert {*kinds_run.lexicon().table["meaning"]} == {f"kind={kind}" for kind in HUES}
    assert "pure noise" in Reference().summary(kinds_run)


def test_a_run_opens_and_reports_without_its_pictures_and_names_new_ones(tmp_path):
    dataset = save_kinds(tmp_path / "pictures")
    run = train(Config(**QUICK, dataset=dataset, encoder="cnn", out=tmp_path / "run"))
    moved = dataset.rename(tmp_path / "moved")
    opened = load_run(run.folder)
    by_name = np.argsort(opened.items.all.names)
    assert torch.equal(opened.name(moved)["bob"], opened.messages()["bob"][by_name])
    assert 'id="word-pictures"' in Reference().page(run.folder)
    (moved / "broken.png").write_text("no picture")
    with pytest.raises(InputError, match="broken.png .* would have no row"):
        opened.name(moved)
    with pytest.raises(InputError, match="give them a folder of pictures"):
        opened.name(np.eye(5))


def test_a_folder_without_kinds_plays_and_reports(tmp_path):
    dataset = save_kinds(tmp_path / "pictures", 30) / "red"
    run = train(Config(**QUICK, dataset=dataset, encoder="cnn", metrics=True, out=tmp_path / "run"))
    assert run.items.sizes == (20, 5, 5) and "pure_noise" in run.result["test"]
    assert 'id="word-pictures"' in Reference().page(run.folder)


def test_a_word_stands_beside_the_test_pictures_for_which_it_was_said(kinds_run, monkeypatch):
    monkeypatch.setattr("egg_icc.reporting.word_pictures.as_row", lambda pictures: pictures)
    words = word_rows(kinds_run, {})["words"]
    assert sum(word["count"] for word in words) == kinds_run.items.sizes[2] * kinds_run.config.max_len
    for word in words:
        assert (kinds_run.agent().speak(word["pictures"]).symbols[:, word["place"]] == word["symbol"]).all()


def test_the_noise_control_catches_agents_that_describe_pixels():
    """These two share a network that answers to single pixels."""
    config = Config(**SCENES | {"hidden": 64}, max_len=20)
    setup = Reference().set_up(config.resolved())
    agent = setup.game.agents[0]

    class Pixels(torch.nn.Module):
        def forward(self, pictures):
            return pictures.flatten(1)[:, :64] / 255

    agent.speaking_embeddings.items = Pixels()
    won = won_on_noise(run_with(Reference(), config, setup.game, setup.items), [(0, 0)])
    assert won["still_noise"].float().mean() > 0.9


def test_each_network_gets_only_its_own_pictures_and_looks_once(monkeypatch):
    setup = Reference().set_up(Config(**SCENES).resolved())
    seen = []
    for agent in setup.game.agents:
        agent.speaking_embeddings.items.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    setup.game(*next(iter(setup.train_data)))
    alices, bobs = (one for one in seen if isinstance(one, torch.Tensor))
    assert alices.dtype == torch.uint8 and alices.shape == (32, 3, 16, 16)
    assert len(torch.cat([alices, bobs]).unique(dim=0)) == 64


def test_a_traded_message_keeps_the_one_word_that_tells_its_group_apart():
    setup = Reference().set_up(Config(**SCENES, max_len=3).resolved())
    speaker = setup.game.agents[0]
    symbols = torch.tensor([[1, 5, 0], [2, 5, 0], [3, 6, 1], [3, 6, 2]])
    chances = torch.nn.functional.one_hot(symbols, 8) * 0.92 + 0.01
    speaker.next_symbol_log_probs = lambda *_: chances.log()
    aux_input = {"groups": torch.tensor([0, 0, 1, 1]), "neighbours": torch.tensor([1, 0, 3, 2])}
    gallery = Gallery([speaker], torch.zeros(4, 1, 3, 16, 16, dtype=torch.uint8), aux_input)
    said = speaker.speak(gallery)
    traded = _traded(speaker, said, gallery)
    sources = torch.tensor([[0, 1, 1], [1, 0, 0], [3, 3, 2], [2, 2, 3]])
    assert torch.equal(traded.symbols, said.symbols.gather(0, sources))
    assert torch.equal(traded.one_hot, said.one_hot[sources, torch.arange(3)])


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_the_constraint_decides_which_networks_there_are_and_which_learn(constraint):
    setup = Reference().set_up(Config(**SCENES, constraint=constraint, imitation=0).resolved())
    setup.game(*next(iter(setup.train_data)))[0].backward()
    networks = [module for module in setup.game.modules() if isinstance(module, CNN)]
    learning = [network for network in networks if next(network.parameters()).grad is not None]
    expected = {"baseline": (4, 2), "self-play": (4, 4), "shared": (2, 2), "symmetric": (2, 2)}
    assert (len(networks), len(learning)) == expected[constraint]


class Interrupt(Callback):
    def on_epoch_begin(self, epoch):
        if epoch == 2:
            raise KeyboardInterrupt


def test_a_resumed_run_ends_as_an_unbroken_one_and_refuses_other_pictures(tmp_path):
    dataset = save_kinds(tmp_path / "pictures")
    config = Config(**QUICK, dataset=dataset, encoder="cnn", checkpoint_freq=1, out=tmp_path / "broken")
    with pytest.raises(KeyboardInterrupt):
        train(config, callbacks=[Interrupt()])
    unbroken = train(config.changed(out=tmp_path / "unbroken"))
    picture = dataset / "red" / "0.png"
    before = picture.read_bytes()
    Image.new("RGB", (9, 9), "pink").save(picture)
    with pytest.raises(InputError, match="data|items"):
        train(config.changed(resume=True))
    picture.write_bytes(before)
    assert_same_run(train(config.changed(resume=True)), unbroken)


def test_held_out_pictures_change_no_weight(tmp_path):
    weights = []
    for name in ("first", "second"):
        for part in ("train", "val", "test"):
            save_kinds(tmp_path / name / part, 3)
            for picture in (tmp_path / name / part).rglob("*.png"):
                turns = {"train": 0, "val": 90, "test": 180}[part] + 45 * (name == "second" and part != "train")
                Image.open(picture).rotate(turns).save(picture)
        run = train(Config(**QUICK, dataset=tmp_path / name, encoder="cnn", out=tmp_path / f"{name}_run"))
        weights.append(run.checkpoint["weights"])
    assert all(torch.equal(weights[0][key], weights[1][key]) for key in weights[0])


def test_a_sweep_pools_the_seeds_of_scenes(tmp_path):
    grid = SCENES | {"n_epochs": 1, "random_seed": [1, 2], "data_seed": "random_seed"}
    runs = sweep(grid, tmp_path)
    assert runs.test_pure_noise_trained.notna().all() and runs.items_digest.nunique() == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"arch": "transformer", "channel": "reinforce"},
        {"arch": "gru", "eos": True, "noise": 0.1, "diagnose": True},
        {"n_agents": 3, "pairs": 1, "fp16": True},
        {"reset": "listener", "reset_every": 1},
    ],
    ids=str,
)
def test_other_agents_and_channels_play_on_pixels(settings, tmp_path):
    run = train(Config(**QUICK | settings, dataset=save_kinds(tmp_path / "in"), encoder="cnn", out=tmp_path / "run"))
    assert np.isfinite(run.log["train_loss"]).all() and 0 <= run.result["test"]["pure_noise"]["swapped"]["mean"] <= 1
    setup = Reference().set_up(Config(**SCENES | settings).resolved())
    assert setup.game(*next(iter(setup.train_data)))[0].isfinite()


def test_weights_from_scenes_start_a_run_on_other_pictures(scenes_run, tmp_path):
    dataset = save_kinds(tmp_path / "pictures")
    config = Config(**RUNNING, dataset=dataset, encoder="cnn", load_from_checkpoint=scenes_run.folder)
    started = Reference().set_up(config.changed(out=tmp_path / "run").resolved()).game
    assert torch.equal(started.agents[0].encoder.maps, scenes_run.agents[0].encoder.maps)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dataset": "scenes", "encoder": "a/resnet"}, "need --encoder cnn"),
        ({"dataset": "scenes", "encoder": "microsoft/resnet-50"}, "need --encoder cnn, not microsoft/resnet-50"),
        ({"dataset": "scenes", "arch": "slots"}, "slot agents are told the attributes"),
        ({"dataset": "scenes", "recipe": "paper"}, "--recipe paper cannot go with --encoder cnn"),
        ({"dataset": "scenes", "recombine": 0.5}, "--recombine 0.5 cannot go with"),
        ({"dataset": "scenes", "near_distractors": 0, "trading": 2}, "--trading needs"),
        ({"dataset": "pictures", "encoder": "cnn", "near_distractors": 2}, "need the factors of --dataset scenes"),
        ({"dataset": "pictures", "encoder": "cnn", "context_size": 6}, "counted by kinds, has 5"),
        ({"dataset": "pictures", "encoder": "cnn", "n_train": 9}, "--n_train must be at least 10"),
        ({"dataset": "missing", "encoder": "cnn"}, "needs scenes or a folder of pictures"),
        ({"encoder": "cnn"}, "needs scenes or a folder of pictures"),
        ({"image_size": 64}, "--image_size needs --encoder cnn"),
        ({"dataset": "scenes", "batch_size": 1728, "image_size": 128, "n_agents": 256}, "GB of memory"),
    ],
)
def test_what_cannot_work_on_pixels_is_refused(settings, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_kinds(tmp_path / "pictures")
    with pytest.raises(InputError, match=message):
        train(Config(**RUNNING, **settings, out="run"))


def test_n_train_keeps_two_pictures_of_each_kind(tmp_path):
    config = Config(**QUICK, dataset=save_kinds(tmp_path), encoder="cnn", n_train=10)
    assert Reference().set_up(config.resolved()).items.train.sum(0).tolist() == [2] * 5


def test_a_warm_start_says_how_many_test_pictures_its_source_trained_on(kinds_run, tmp_path, capsys):
    config = kinds_run.config.changed(load_from_checkpoint=kinds_run.folder, out=tmp_path)
    Reference().set_up(config)
    assert "warning" not in capsys.readouterr().err
    tested = Reference().set_up(config.changed(data_seed=3)).items.part("test").names
    n_known = len({*tested} & {*kinds_run.items.part("train").names})
    assert f"trained on {n_known} of this run's 10 test items" in capsys.readouterr().err


def test_a_folder_called_scenes_is_not_passed_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_kinds(tmp_path / "scenes")
    with pytest.raises(InputError, match=r"Give \./scenes"):
        train(Config(**SCENES, out="run"))
    assert train(Config(**QUICK, dataset="./scenes", encoder="cnn", out="run")).items.all.attributes == {"kind": 5}


def test_the_groups_of_a_gallery_do_not_depend_on_the_size_of_a_test_context():
    assert Config(dataset="scenes", context_size=3).resolved().near_distractors == 4


def test_other_games_say_that_they_do_not_play_on_pixels(scenes_run, tmp_path):
    naming, teaching = GAMES["reconstruction"], GAMES["teaching"]
    with pytest.raises(InputError, match="only the reference game plays on raw pixels"):
        naming.run(naming.config(dataset="scenes", out=tmp_path))
    with pytest.raises(InputError, match="look at pixels"):
        teaching.run(teaching.config(teacher=scenes_run.folder, out=tmp_path))


def test_a_subclass_that_builds_an_ordinary_game_is_told_what_pixels_need():
    class Own(Reference):
        def build_game(self, config, agents, **arguments):
            return ReferenceGame(agents, **arguments)

    with pytest.raises(InputError, match="must give a GalleryGame"):
        Own().set_up(Config(**SCENES).resolved())


@pytest.mark.parametrize(("dataset", "encoder"), [("scenes", "cnn"), ("photos", "microsoft/resnet-50")])
def test_the_dataset_chooses_the_encoder_that_is_left_out(dataset, encoder):
    assert Config(dataset=dataset).resolved().encoder == encoder
