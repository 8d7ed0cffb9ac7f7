"""Each bound lies between what the example gives and what it gives when broken, which its comment names."""

import runpy
from pathlib import Path

import pytest


def example(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))["main"]


@pytest.fixture
def egg_options(monkeypatch):
    """The examples call `core.init`, which sets a global."""
    monkeypatch.setattr("egg.core.util.common_opts", None)


def test_agents_with_an_image_encoder_swap_roles_on_new_pictures():
    assert example("image_encoder")().min() > 0.75  # 0.87; without self-play or a gradient, 0.2


def test_agents_with_a_network_of_their_own_swap_roles():
    assert example("own_network")().min() > 0.6  # 0.71; without the speaker's gradient, 0.49


def test_a_ring_understands_the_agents_that_it_never_met():
    accuracy = example("population")()
    assert accuracy.shape == (4, 4) and accuracy.min() > 0.65  # 0.79; without self-play or a gradient, 0.1


@pytest.mark.egg
@pytest.mark.parametrize("channel", ["gumbel", "reinforce"])
def test_self_play_lifts_swapped_accuracy_from_chance_in_a_stock_game(channel, egg_options):
    without, with_it = (example("basic_games")([f"--channel={channel}", f"--weight={weight}"]) for weight in (0, 1))
    assert without["trained"] > 0.8 and without["swapped"] < 0.45  # an untrained role is near chance, not at it
    assert with_it["trained"] > 0.8 and with_it["swapped"] >= 0.8


@pytest.mark.egg
@pytest.mark.parametrize(("channel", "least"), [("gumbel", 0.8), ("reinforce", 0.4)])  # 0.95 and 0.55
def test_self_play_in_the_reconstruction_game(channel, least, egg_options):
    assert example("basic_games")(["--game=reco", f"--channel={channel}"])["swapped"] > least  # without it, 0.02


@pytest.mark.egg
def test_self_play_between_the_stock_modules_of_compo_vs_generalization(egg_options, capsys):
    assert example("compo_vs_generalization")([])["swapped"] > 0.65  # 0.83; without it, 0.04
    assert '"held out"' in capsys.readouterr().out


@pytest.mark.egg
@pytest.mark.parametrize(("name", "least", "most"), [("summation", 0.95, 0.65), ("noisy_channel", 0.85, 0.4)])
def test_an_example_shows_the_swapped_roles_with_and_without_self_play(name, least, most, egg_options, capsys):
    found = example(name)([])
    assert min(found["without"]["trained"], *found["with"].values()) > least  # 1.0 and 0.91
    assert found["without"]["swapped"] < most  # 0.51 and 0.28
    assert capsys.readouterr().out.count("swapped") == 2


def test_a_captioner_of_ones_own_learns_a_new_word():
    before, after = example("own_captioner")()
    assert before < 0.4 and after > 0.9
