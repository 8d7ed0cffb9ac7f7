"""The matcher that learns from other people's games, with tiny random networks."""

import itertools
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image, ImageOps

from egg_icc import InputError
from egg_icc.__main__ import main
from egg_icc.adaptation import RepeatedConfig, play_repeated
from egg_icc.adaptation.experience import Experience, Said
from egg_icc.adaptation.experienced import ExperiencedMatcher
from egg_icc.adaptation.fitting import fit_matcher
from egg_icc.adaptation.models.pretrained import open_model
from egg_icc.adaptation.models.senses import framed
from egg_icc.data.readers.picture_files import open_picture
from egg_icc.games.repeated.trials import read_trials
from tests.adaptation.small_models import save_senses

LINKED = Path(__file__).parents[1] / "data" / "inputs" / "linked_tables"
USUAL = dict(zip("PQRS", ["a red cup", "the blue dog", "one short hat", "a table"], strict=True))
PRIVATE = dict(zip("PQRS", ["blicket", "dax", "wug", "toma"], strict=True))


def save_games(folder, numbers):
    """Everyone begins with the usual names. Then each pair gives the private ones to pictures of its own choice."""
    folder.mkdir(parents=True)
    shutil.copytree(LINKED / "images", folder / "images")
    shutil.copy(LINKED / "image_metadata.csv", folder)
    rows, orders = [], [*itertools.permutations(PRIVATE.values())]
    for game in numbers:
        own = dict(zip("PQRS", orders[5 * game % 24], strict=True))
        said = [(name, f"{USUAL[name]} {own[name]}" + " it" * game) for name in USUAL] + [*own.items()]
        rows += [f"{game},{trial},{target},{text}\n" for trial, (target, text) in enumerate(said, 1)]
    (folder / "trials.csv").write_text("game,trial,target,message\n" + "".join(rows))
    return str(folder)


@pytest.fixture(scope="module")
def senses(tmp_path_factory):
    return save_senses(tmp_path_factory.mktemp("senses"))


@pytest.fixture(scope="module")
def fitted(senses, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    flags = [f"--{name}={path}" for name, path in senses.items()]
    main(["fit-matcher", save_games(folder / "games", range(1, 11)), "--out", str(folder / "matcher.pt"), *flags])
    return str(folder / "matcher.pt")


def opened(fitted):
    pretrained = open_model(fitted, quiet=True)
    return pretrained.model, torch.stack([*pretrained.items(sorted(LINKED.glob("images/*")), True).values()])


def test_it_knows_the_usual_names_learns_private_ones_and_never_scores_a_game_it_learnt_from(fitted, tmp_path):
    games = save_games(tmp_path / "games", range(9, 15))
    result = play_repeated(RepeatedConfig(replay=games, model=fitted, out=tmp_path / "out"))
    assert result["accuracy"] == [1, 1] and result["baselines"]["frozen"][0] == 1
    assert result["baselines"]["frozen"][1] < 0.6 and result["left_out"] == {"games_learnt_from": 2}
    assert {trial.game for trial in read_trials(tmp_path / "out" / "trials.csv")} == {"11", "12", "13", "14"}
    with pytest.raises(InputError, match="has learnt from every game"):
        play_repeated(RepeatedConfig(replay=save_games(tmp_path / "old", [3]), model=fitted, out=tmp_path / "none"))


def test_it_is_not_probed_for_forgetting(fitted, small_matcher, tmp_path):
    """Each game has pictures of its own, so the other's messages could probe it."""
    rows = [f"{game},{n},{name},{USUAL[name]}\n" for game in ("PQ", "RS") for n, name in enumerate(game * 2, 1)]
    (tmp_path / "games.csv").write_text("game,trial,target,message\n" + "".join(rows))
    games = {"replay": tmp_path / "games.csv", "images": LINKED / "images"}
    assert play_repeated(RepeatedConfig(**games, model=small_matcher, out=tmp_path / "plain"))["forgetting"] == 0
    assert play_repeated(RepeatedConfig(**games, model=fitted, out=tmp_path / "fitted"))["forgetting"] is None


def test_in_the_first_repetition_a_named_picture_is_never_ruled_out(fitted):
    model, context = opened(fitted)
    matcher = ExperiencedMatcher(model)
    for target, name in enumerate([*PRIVATE.values()][:3]):
        matcher.update(name, context, target)
    for message in ("a table", "toma", "something else", "dax"):
        gain = model.judge(matcher.cues(message, context)) - model.judge(matcher.fresh(0).cues(message, context))
        assert gain.min() == gain[3] == 0
    matcher.update("toma", context, 3)
    assert (matcher.listen("toma", context) - matcher.fresh(0).listen("toma", context))[3] > 0.1


def test_a_new_figure_is_expected_to_be_called_as_similar_ones_were(fitted):
    model, context = opened(fitted)
    messages = [*USUAL.values()]
    experience = Experience(
        context, Said(messages, model.senses.read(messages), torch.arange(4), torch.zeros(4).long())
    )
    similar = 0.9 * context + 0.05 * context.mean(dim=0)
    assert experience.recognise(context)[0].all() and not experience.recognise(similar)[0].any()
    for target, message in enumerate(messages):
        cues = experience.cues(message, experience.meanings(model.senses.read([message])[0]), similar)
        assert cues[:, :2].argmax(dim=0).tolist() == [target, target] and not cues[:, 2].any()


def test_a_figure_is_the_same_with_any_margin():
    picture = open_picture(LINKED / "images" / "shape-Q.svg", 32)
    assert framed(ImageOps.expand(picture, (40, 3, 0, 9), "white")) == framed(picture) != picture
    assert framed(Image.new("RGB", (16, 8), "white")).size == (18, 18)


def test_by_default_it_learns_from_the_groups_and_the_odd_games_of_the_download(senses, tmp_path, monkeypatch):
    monkeypatch.setenv("EGG_ICC_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="download refbank"):
        fit_matcher([], tmp_path / "matcher.pt")
    sets = {"boyce2024_interaction": [1, 2, 3], "eliav2023_semantic": [4, 5, 6, 7], "hawkins2021_respect": [8]}
    for name, numbers in sets.items():
        save_games(tmp_path / "refbank" / "harmonized_data" / name, numbers)
    fit_matcher([], tmp_path / "matcher.pt", **senses)
    config = RepeatedConfig(
        replay=save_games(tmp_path / "all", range(1, 9)), model=tmp_path / "matcher.pt", out=tmp_path / "out"
    )
    play_repeated(config)
    assert {trial.game for trial in read_trials(tmp_path / "out" / "trials.csv")} == {"4", "6", "8"}


def test_mistakes_are_named(senses, fitted, small_matcher, tmp_path):
    few = [save_games(tmp_path / "few", [1, 2])]
    for cause, arguments in {
        "a new file's name": {"out": fitted},
        "needs 5 games": senses,
        "is a siglip model": senses | {"picture_model": small_matcher},
    }.items():
        with pytest.raises(InputError, match=cause):
            fit_matcher(few, **{"out": tmp_path / "matcher.pt"} | arguments)
    with pytest.raises(InputError, match="are for games that you name"):
        fit_matcher([], tmp_path / "matcher.pt", images=str(LINKED / "images"))
    with pytest.raises(InputError, match="there is no such file"):
        open_model(str(tmp_path / "matcher.pt"))
    torch.save({"format": 1}, tmp_path / "other.pt")
    with pytest.raises(InputError, match="not a matcher"):
        open_model(str(tmp_path / "other.pt"))
