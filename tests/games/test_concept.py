"""The concept game: its concepts and rounds, what its agents see, and its runs."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch

from egg_icc import InputError, load_run
from egg_icc.__main__ import main
from egg_icc.games.concept import Concept, ConceptConfig
from egg_icc.games.concept.concepts import MOST_CONCEPTS, split_concepts
from egg_icc.games.concept.objects import FREE, GeneratedObjects, TableObjects, n_fixed
from egg_icc.games.concept.rounds import draw_rounds
from results import concept_game
from tests.killing import whole_and_resumed
from tests.tiny import assert_same_run

TINY = {"hidden": 8, "n_epochs": 1, "epoch_rounds": 64, "batch_size": 32, "quiet": True, "no_cuda": True}
EVERY_ROW = torch.cartesian_prod(*[torch.arange(4)] * 3)
BOTH_KINDS = pytest.mark.parametrize(
    "objects", [GeneratedObjects(3, 4), TableObjects(EVERY_ROW)], ids=["generated", "table"]
)
ANIMALS = pd.DataFrame(
    itertools.product(["red", "green", "any"], ["cat", "dog", "eel"], ["yes", "no"]), columns=["hue", "kind", "tame"]
)


def play(folder, **settings):
    return Concept().run(ConceptConfig(**TINY | settings, out=folder))


def set_up(**settings):
    return Concept().set_up(ConceptConfig(**TINY | settings).resolved())


def as_set(concepts):
    return {*map(tuple, concepts.tolist())}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """With the default settings, and a third of their epochs."""
    folder = tmp_path_factory.mktemp("concept") / "run"
    return Concept().run(ConceptConfig(n_epochs=5, quiet=True, no_cuda=True, out=folder))


@BOTH_KINDS
@pytest.mark.parametrize(("zero_shot", "level", "sizes"), [("generic", 1, (112, 3, 9)), ("specific", 3, (60, 16, 48))])
def test_one_level_is_held_out_whole_and_no_concept_is_lost(objects, zero_shot, level, sizes):
    concepts, found = split_concepts(objects, zero_shot, seed=0)
    assert found == sizes
    assert as_set(concepts) == {*itertools.product(range(FREE, 4), repeat=3)} - {(FREE,) * 3}
    assert (n_fixed(concepts) == level).tolist() == [False] * sizes[0] + [True] * sum(sizes[1:])


def test_of_too_many_concepts_a_sample_is_drawn():
    concepts, _ = split_concepts(GeneratedObjects(8, 100), "specific", seed=0)
    assert len(as_set(concepts)) == len(concepts) <= MOST_CONCEPTS
    assert {*n_fixed(concepts)} == {*range(1, 9)}


def test_a_table_has_no_two_concepts_for_one_set_of_objects():
    rows = EVERY_ROW[(EVERY_ROW[:, 0] != 0) | (EVERY_ROW[:, 1] == 2)]  # the first value implies another
    concepts, _ = split_concepts(TableObjects(rows), "generic", seed=0)
    members = ((concepts[:, None] == rows.numpy()) | (concepts[:, None] == FREE)).all(2)
    assert members.any(1).all() and len(as_set(members)) == len(concepts)
    assert (0, 2, FREE) in as_set(concepts) and (0, FREE, FREE) not in as_set(concepts)


@BOTH_KINDS
def test_a_concept_has_its_repeats_in_each_context_and_each_agent_its_own_sample(objects):
    concepts = np.array([[1, FREE, FREE], [FREE, 0, 3], [2, 2, 2]])
    spoken_of, rows, chosen_from = draw_rounds(objects, concepts, 10, 5, np.random.default_rng(0))
    meant = concepts[rows]
    shared = [(view.numpy() == meant[:, None]).sum(2) for view in (spoken_of, chosen_from)]
    assert np.array_equal(*shared) and not torch.equal(spoken_of, chosen_from)
    assert (shared[0][:, :10] == n_fixed(meant)[:, None]).all() and (shared[0][:, 10:] == shared[0][:, 10:11]).all()
    contexts = sorted(zip(rows.tolist(), shared[0][:, 10].tolist(), strict=True))
    assert contexts == sorted([(0, 0), (1, 0), (1, 1), (2, 0), (2, 1), (2, 2)] * 5)
    assert spoken_of[rows == 0, :10, 1].unique().tolist() == [0, 1, 2, 3]


def test_a_table_without_the_wanted_distractor_gives_the_closest_and_never_a_target():
    objects = TableObjects(torch.tensor([[0, 0, 0], [0, 1, 1], [1, 1, 1]]))
    drawn = objects.sharing(np.array([[0, 0, 0]]), np.array([2]), 50, np.random.default_rng(0))
    assert as_set(drawn[0]) == {(0, 1, 1)}


@pytest.mark.parametrize(("zero_shot", "published"), [("generic", 2160), ("specific", 810)])
def test_training_has_no_more_rounds_than_the_published_runs_and_no_held_out_concept(zero_shot, published):
    config = ConceptConfig(zero_shot=zero_shot, arch="transformer").resolved()
    setup = Concept().set_up(config)
    first, second = (torch.cat([batch[0] for batch in setup.train_data]) for _ in range(2))
    assert len(torch.cat([first, second]).unique(dim=0)) <= published
    assert len(first) * config.n_epochs <= 300 * published
    assert max(batch[1].max() for batch in setup.train_data) == setup.items.sizes[0] - 1


@pytest.mark.parametrize("speaker_sees", ["target", "context"])
def test_the_speakers_sets_have_no_order_and_it_sees_distractors_only_if_it_may(speaker_sees):
    setup = set_up(speaker_sees=speaker_sees)
    objects = next(iter(setup.train_data))[0]
    seen = setup.game.as_sets(objects)
    order = torch.cat([torch.randperm(10), 10 + torch.randperm(10)])
    assert torch.equal(setup.game.as_sets(objects[:, order]), seen)
    other_distractors = torch.cat([objects[:, :10], objects[:, 10:].roll(1, 0)], 1)
    assert torch.equal(setup.game.as_sets(other_distractors), seen) == (speaker_sees == "target")


@pytest.mark.parametrize("arch", ["slots", "transformer"])
def test_the_listener_cannot_tell_a_target_by_its_place(arch):
    setup = set_up(arch=arch, kernels="off")
    spoken_of, rows, objects, _ = next(iter(setup.train_data))
    game = setup.game.eval()
    scores, flipped = (game(spoken_of, rows, view)[1].receiver_output for view in (objects, objects.flip(1)))
    assert torch.allclose(scores, flipped.flip(1), atol=1e-5) and scores.std(1).min() > 0


def test_agents_learn_concepts_that_they_never_saw_in_both_directions(trained):
    for direction in ("trained", "swapped"):
        accuracy = trained.result["test"][direction]
        assert accuracy["mean"] > 0.7 and accuracy["low"] <= accuracy["mean"] <= accuracy["high"]
    assert trained.result["warning"] is None and trained.result["training_rounds"] == 7 * (2 * 48 + 3 * 64)
    table = trained.cross_play_table()
    assert table[table.trained].accuracy.tolist() == [trained.result["test"]["trained"]["mean"]]


def test_the_dictionary_and_the_messages_take_the_concept_for_the_meaning(trained):
    assert "a0=(any)" in trained.lexicon().table.meaning.tolist()
    assert trained.result["any"]["precision"] > 0.7 and trained.result["dictionary"]["test"]["read"]["mean"] > 0.7
    tested = trained.message_table().query("split == 'test' and speaker == 'alice'")
    assert (tested[["a0", "a1", "a2"]] == "(any)").sum(axis=1).tolist() == [2] * 9


def test_a_run_has_a_report_and_a_corpus(trained):
    main(["report", str(trained.folder)])
    main(["export", str(trained.folder)])
    page = (trained.folder / "report.html").read_text(encoding="utf-8")
    assert f"{trained.result['test']['swapped']['mean']:.1%}" in page and "Words for (any)" in page
    assert len((trained.folder / "corpus.jsonl").read_text().splitlines()) == 124


@pytest.mark.parametrize(
    ("constraint", "ties_embeddings", "ties_networks", "has_self_play"),
    [
        ("baseline", False, False, False),
        ("self-play", False, False, True),
        ("shared", True, False, True),
        ("symmetric", True, True, True),
    ],
)
def test_each_constraint_ties_and_trains_what_it_should(constraint, ties_embeddings, ties_networks, has_self_play):
    setup = set_up(constraint=constraint, imitation=0)
    alice = setup.game.agents[0]
    assert (alice.listening_embeddings is alice.speaking_embeddings) == ties_embeddings
    assert (alice.encoder is alice.decoder) == ties_networks
    setup.game(*next(iter(setup.train_data)))[0].backward()
    assert (alice.listening_embeddings.symbols.grad is not None) == has_self_play


def test_a_pair_that_has_not_learned_is_near_chance_and_is_called_stuck(tmp_path):
    result = play(tmp_path, lr=1e-9, constraint="baseline", zero_shot="specific", hidden=64).result
    assert result["test"]["trained"]["mean"] == pytest.approx(0.5, abs=0.1) and "stuck" in result["warning"]


def test_it_resumes_exactly(tmp_path):
    config = ConceptConfig(**TINY | {"n_epochs": 4}, eos=True, noise=0.1)
    assert_same_run(*whole_and_resumed(Concept(), config, tmp_path))


def test_a_run_on_a_table_is_in_its_words_and_opens_without_it(tmp_path):
    ANIMALS.to_csv(tmp_path / "animals.csv", index=False)
    play(tmp_path / "run", dataset=tmp_path / "animals.csv", zero_shot="specific")
    (tmp_path / "animals.csv").unlink()
    run = load_run(tmp_path / "run")
    assert {"hue=any", "hue=red kind=eel", "kind=cat tame=no"} <= {*run.items.all.names}
    assert run.items.sizes == (29, 4, 14) and run.messages()["bob"].shape == (47, 3)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (ANIMALS[:3], "3 objects have 2 generic concepts to hold out"),
        (ANIMALS.replace("any", "(any)"), "stands for a free attribute"),
        (ANIMALS[["hue"]], "two or more columns"),
        (ANIMALS.assign(weight=np.arange(18) * 1.5), "numbers in weight; give --columns"),
        (pd.DataFrame([["a"] * 17, ["b"] * 17], columns=[*"cdefghijklmnopqrs"]), "17 attributes.*at most 16"),
    ],
)
def test_a_table_that_makes_no_game_is_refused(tmp_path, table, message):
    table.to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match=message):
        play(tmp_path / "run", dataset=tmp_path / "table.csv")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_attributes": 16, "n_values": 100}, "1,600 values.*at most 1,000"),
        ({"n_attributes": 1}, "--n_attributes"),
        ({"dataset": "concepts"}, "no categories"),
        ({"dataset": "table.csv", "n_values": 5}, "--n_values needs generated items"),
    ],
)
def test_settings_that_make_no_game_are_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        play(tmp_path / "run", **settings)


def test_the_manuals_tables_are_what_the_stored_runs_give():
    manual = (concept_game.IMAGES.parent / "audience.md").read_text(encoding="utf-8")
    assert [table for table in concept_game.tables() if table not in manual] == [], "see python -m results.concept_game"
