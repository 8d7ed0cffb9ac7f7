"""Each bound lies between what the example gives and what it gives when broken, which its comment names."""

import runpy
from pathlib import Path

import pytest

from egg_icc.data.raw_pictures import split_folder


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
def test_dual_roles_lift_swapped_accuracy_from_chance_in_a_stock_game(egg_options):
    def accuracy(*flags):
        return example("dual_roles")(["--random_seed=0", *flags]).set_index(["speaker", "listener"]).acc

    without, with_them = accuracy("--constraint=baseline", "--imitation=0"), accuracy()
    assert without[0, 1] > 0.7 and without[1, 0] < 0.3 and with_them.min() > 0.7


@pytest.mark.egg
def test_self_play_lifts_swapped_accuracy_from_chance_through_a_noisy_channel(egg_options, capsys):
    found = example("noisy_channel")([])
    assert min(found["without"]["trained"], *found["with"].values()) > 0.85  # 0.91
    assert found["without"]["swapped"] < 0.4  # 0.28
    assert capsys.readouterr().out.count("swapped") == 2


def test_a_captioner_of_ones_own_learns_a_new_word():
    before, after = example("own_captioner")()
    assert before < 0.4 and after > 0.9


def test_the_digits_become_a_folder_of_ten_kinds_with_a_split(tmp_path):
    example("digits")(tmp_path)
    items = split_folder(tmp_path, side=16, seed=0, context_size=5, quiet=True)
    assert items.sizes == (1221, 216, 360) and items.all.attributes == {"kind": 10}
