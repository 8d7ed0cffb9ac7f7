"""Whole games with `--images` and `--model`."""

import shutil

import numpy as np
import pytest
from PIL import Image

from egg_icc import InputError
from egg_icc.adaptation import RepeatedConfig, play_repeated
from egg_icc.adaptation.models.pretrained import CAPTIONER, MATCHER
from egg_icc.games.repeated.conditions import StoredGames, games_table, trials_in
from egg_icc.games.repeated.trials import read_trials, write_trials
from tests.adaptation.small_models import save_pictures

OWN = "examples.own_captioner:Colourist"
NAMES = ["blicket", "the dax", "a red wug", "toma"]


@pytest.fixture
def recorded(tmp_path):
    """Two games of three repetitions, on different pictures. The second one's listener was never right."""
    rows = [f"{game},{n + 1},{4 * game + n % 4},{NAMES[n % 4]},{1 - game}\n" for game in range(2) for n in range(12)]
    (tmp_path / "games.csv").write_text("game,trial,target,message,correct\n" + "".join(rows))
    return tmp_path / "games.csv"


def play(out, **settings):
    result = play_repeated(RepeatedConfig(**{"quiet": True, **settings}, out=out))
    return result, read_trials(out / "trials.csv")


def test_both_models_learn_in_a_replay_and_forgetting_is_measured_on_the_other_game(
    small_captioner, small_matcher, photos, recorded, tmp_path
):
    for name, settings in {"a": {"model": small_captioner, "lr": 0.01}, "b": {"model": small_matcher}}.items():
        result, trials = play(tmp_path / name, **settings, images=photos, replay=recorded)
        assert result["accuracy"][-1] == 1 > result["baselines"]["frozen"][-1]
        assert [trial.forgetting is not None for trial in trials] == [False, False, False, True] * 6


def test_a_speaker_follows_a_recorded_games_targets_and_learns_only_from_its_successes(
    small_captioner, photos, recorded, tmp_path
):
    settings = {"model": small_captioner, "images": photos, "replay": recorded, "role": "speaker", "beam_width": 2}
    _, trials = play(tmp_path / "out", **settings, lr=0.01)
    said = [trial.message for trial in trials]
    assert [trial.target for trial in trials] == [*"0123" * 3, *"4567" * 3]
    assert said[:4] != said[8:12] and said[12:16] == said[20:]


def test_a_game_that_lacks_a_picture_is_named_and_left_out(small_matcher, recorded, tmp_path, capsys):
    images = save_pictures(tmp_path / "seven", 7)
    result, _ = play(tmp_path / "out", model=small_matcher, images=images, replay=recorded, quiet=False)
    assert result["n_games"] == 1 and "1 of 2 games are left out" in capsys.readouterr().err
    (images / "0.png").write_text("no picture")
    with pytest.raises(InputError, match="every game .* lacks a picture"):
        play(tmp_path / "none", model=small_matcher, images=images, replay=recorded)


@pytest.mark.parametrize("role", ["listener", "speaker"])
def test_simulated_partners_need_no_captions_and_a_moved_run_resumes(
    small_captioner, small_matcher, photos, tmp_path, role
):
    models = (small_matcher, small_captioner) if role == "listener" else (OWN, small_matcher)
    settings = {"model": models[0], "partner_model": models[1], "role": role, "n_games": 2}
    _, trials = play(tmp_path / "out", **settings, images=photos)
    assert len(trials) == 48 and all(trial.message for trial in trials)
    write_trials(tmp_path / "out" / "trials.csv", trials[:24])
    (tmp_path / "out" / "result.json").unlink()
    moved = shutil.copytree(photos, tmp_path / "moved")
    assert play(tmp_path / "out", **settings, images=moved, resume=True)[1] == trials


def test_pictures_of_every_kind_are_encoded_once_with_progress_unless_quiet(small_matcher, tmp_path, capsys):
    (images := tmp_path / "photos").mkdir()
    for mode, name in (("RGBA", "a.png"), ("L", "b.JPG"), ("CMYK", "c.jpeg"), ("I;16", "d.png"), ("P", "e.gif")):
        Image.effect_noise((9, 7), 60).convert(mode).save(images / name)

    def said(out, quiet):
        play(tmp_path / out, model=small_matcher, partner_model=OWN, images=images, n_games=1, quiet=quiet)
        return capsys.readouterr().err

    assert said("quiet", quiet=True) == ""
    cached = said("cached", quiet=False)  # a user's own model has no cache, so its bar alone shows
    Image.effect_noise((9, 7), 60).save(images / "f.png")
    assert "5 pictures" in cached and "5/5" in cached and "1/1" not in cached and "1/1" in said("one-more", quiet=False)


@pytest.mark.parametrize(
    ("settings", "cause"), [({"role": "speaker"}, "can only listen"), ({"ablate": "kl"}, "no loss")]
)
def test_the_matcher_refuses_what_it_cannot_do(small_matcher, photos, tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        play(tmp_path / "out", model=small_matcher, images=photos, **settings)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def squares(tmp_path):
    """A game whose speaker first describes three coloured squares, and then gives them made-up names."""
    (images := tmp_path / "squares").mkdir()
    for colour in ("red", "blue", "green"):
        Image.new("RGB", (64, 64), colour).save(images / f"{colour}.png")
    names = {"red": "blicket", "blue": "dax", "green": "wug"}
    said = [
        (colour, text)
        for texts in ([f"a {c} square" for c in names], *[names.values()] * 4)
        for colour, text in zip(names, texts, strict=True)
    ]
    rows = "".join(f"1,{number},{colour},{text},1\n" for number, (colour, text) in enumerate(said, 1))
    (tmp_path / "game.csv").write_text("game,trial,target,message,correct\n" + rows)
    return {"images": images, "replay": tmp_path / "game.csv"}


@pytest.mark.parametrize("model", [pytest.param(name, marks=pytest.mark.models(name)) for name in (MATCHER, CAPTIONER)])
def test_each_real_model_knows_colours_and_learns_names(squares, tmp_path, model):
    result, _ = play(tmp_path / "out", model=model, **squares)
    assert result["baselines"]["frozen"][0] == result["accuracy"][-1] == 1


@pytest.mark.models(CAPTIONER)
def test_the_real_captioner_names_colours_and_grows_brief(squares, tmp_path):
    result, trials = play(tmp_path / "out", model=CAPTIONER, role="speaker", beam_width=4, **squares)
    assert result["words"][-1] < result["words"][0] and np.all([one.target in one.message for one in trials[:3]])


@pytest.mark.parametrize("setting", [{"encoder": "other"}, {"image_size": 64}, {"pretrain_epochs": 3}])
def test_a_setting_of_the_small_captioner_is_refused_with_a_pretrained_model(tmp_path, setting):
    with pytest.raises(InputError, match=f"--{[*setting][0]} needs the small captioner"):
        play_repeated(RepeatedConfig(model=OWN, images="photos", out=tmp_path, **setting))


def test_a_report_keeps_apart_replays_of_a_file_that_has_changed(photos, recorded, tmp_path):
    for folder in ("before", "after"):
        play(tmp_path / folder, model=OWN, images=photos, replay=recorded, n_steps=1)
        recorded.write_text(recorded.read_text().replace("blicket", "fep"))
    games = games_table([StoredGames.read(tmp_path / folder, None, None) for folder in ("before", "after")])
    conditions = [trials_in(some) for _, some in games.groupby("condition", sort=False)]
    assert [(len(trials), trials[0].message) for trials in conditions] == [(24, "blicket"), (24, "fep")]
