import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egg_icc.adaptation import PartnerAdapter, embedded_world, pretrain
from egg_icc.adaptation.models import pretraining
from egg_icc.adaptation.worlds import scenes
from egg_icc.adaptation.worlds.drawing import draw_scene
from egg_icc.games.repeated.game import schedule

CAPTIONS = [[f"a {name} here"] * 8 for name in ("star", "moon", "boat", "ring")]


@given(st.integers(0, 2**32))
def test_each_item_is_the_target_once_a_repetition_and_never_twice_in_a_row(seed):
    targets = np.array(schedule(4, np.random.default_rng(seed)))
    assert (np.sort(targets.reshape(6, 4)) == np.arange(4)).all()
    assert (targets[1:] != targets[:-1]).all()


def test_simple_contexts_have_four_categories_of_unseen_items():
    world, generator = embedded_world(), np.random.default_rng(0)
    for _ in range(50):
        context = world.draw_context("simple", generator)
        assert len({world.categories[item] for item in context}) == 4
        assert min(context) >= world.n_pretraining


def test_a_challenging_context_is_an_item_and_its_nearest_neighbours():
    world, generator = embedded_world(), np.random.default_rng(0)
    for _ in range(10):
        context = world.draw_context("challenging", generator)
        nearest = torch.cdist(world.features[context], world.features[world.n_pretraining :]).argsort()[:, :4]
        assert set(context) in [set(row) for row in (nearest + world.n_pretraining).tolist()]


def test_captions_vary_and_are_true():
    generator = random.Random(0)
    for scene in scenes.draw_scenes(30, generator):
        captions = {scenes.caption(scene, generator).replace("crescent", "moon") for _ in range(10)}
        assert len(captions) > 5
        for caption in captions:
            named = set(caption.split()) & {*scenes.SHAPES, *scenes.COLOURS}
            assert scene[0].shape in named and named <= {value for thing in scene for value in thing}


def test_every_value_of_an_attribute_has_its_own_picture():
    base = scenes.Thing("star", "red", "plain", None)
    choices = {"shape": scenes.SHAPES, "colour": scenes.COLOURS, "pattern": scenes.PATTERNS, "place": scenes.PLACES}
    things = {base._replace(**{name: value}) for name, values in choices.items() for value in values}
    assert len({draw_scene((thing,)).tobytes() for thing in things}) == len(things)


def test_pretraining_teaches_the_captions_and_freezes_the_encoder():
    captioner = pretrain(torch.eye(4), CAPTIONS, n_epochs=30, engine="builtin")
    adapter = PartnerAdapter(captioner, torch.eye(4))
    assert [adapter.speak(item) for item in torch.eye(4)] == [texts[0] for texts in CAPTIONS]
    assert not captioner.encoder.requires_grad


@pytest.mark.egg
def test_both_engines_pretrain_the_same_weights():
    one, other = (pretrain(torch.eye(4), CAPTIONS, 3, engine).state_dict() for engine in ("egg", "builtin"))
    torch.testing.assert_close(one, other, atol=0, rtol=0)


def test_a_model_that_two_want_is_trained_once_and_a_damaged_one_again(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setenv("EGG_ICC_CACHE", str(tmp_path))
    monkeypatch.setattr(pretraining, "pretrain", lambda *given: calls.append(1) or pretrain(*given))

    def want(_=None):
        return pretraining.cached_captioner(torch.eye(4), CAPTIONS, 2, "builtin").state_dict()

    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(want, range(2))
    assert len(calls) == 1
    next(tmp_path.glob("captioners/*.pt")).write_bytes(b"cut")
    torch.testing.assert_close([other, want()], [one, one], atol=0, rtol=0)
    assert len(calls) == 2
