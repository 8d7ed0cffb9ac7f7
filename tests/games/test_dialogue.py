"""Task and Talk."""

import json
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from egg_icc import InputError, load_results, load_run, sweep
from egg_icc.__main__ import main
from egg_icc.agents import Message
from egg_icc.flags import parse_settings
from egg_icc.games.dialogue import Dialogue, DialogueConfig
from egg_icc.games.dialogue.game import Talk, TaskAndTalk, Tasks
from egg_icc.games.dialogue.objects import load_objects
from egg_icc.games.dialogue.page import told
from tests.killing import whole_and_resumed
from tests.tiny import same_weights

SMALL = {"hidden": 8, "n_epochs": 1, "batch_size": 8, "quiet": True, "no_cuda": True}
PROPS = {"colors": ["red", "<b>blue"], "shapes": ["square", "star", "ring"], "styles": ["solid", "dotted"]}
OBJECTS = [[*one] for one in product(*PROPS.values())]
ORIGINAL = {"attributes": [*PROPS], "props": PROPS, "split": {"train": OBJECTS[:9], "test": OBJECTS[9:]}}


def run(folder, **settings):
    Dialogue().run(DialogueConfig(**SMALL | settings, out=folder))
    return load_run(folder)


def test_the_generated_objects_are_those_of_the_original():
    objects = load_objects(DialogueConfig())
    assert objects.sizes == (51, 0, 13) and len(objects.all.vectors.unique(dim=0)) == 64
    assert not torch.equal(objects.test, load_objects(DialogueConfig(data_seed=1)).test)


def test_an_epoch_gives_each_object_each_ordered_task_equally_often():
    values = torch.tensor([[0, 1, 2], [3, 4, 5]])
    rounds = [one for batch in Tasks(values, 6, np.random.default_rng(0)) for one in zip(*batch, strict=True)]
    assert all(torch.equal(row[task], truth) for row, truth, task in rounds)
    assert [*Counter(tuple(truth.tolist()) for _, truth, _ in rounds).values()] == [10] * 12


def test_agents_learn_to_ask_for_what_they_need_and_can_swap_roles(tmp_path):
    """Without questions, two answers of one bit win about two thirds of the dialogues."""
    world = {"n_attributes": 3, "n_values": 2, "answer_symbols": 2, "test_share": 0.1}
    done = run(tmp_path, hidden=64, batch_size=168, n_epochs=20, **world)
    assert min(figure["mean"] for figure in done.result["train"].values()) > 0.8 and done.result["chance"] == 0.25
    assert len({np.argmax(shares) for shares in told(done, "trained").values()}) > 1


class StalledPair(TaskAndTalk):
    """Tables in place of networks, for one question. Value 0 has two answers, and values 1 and 2 share one."""

    def __init__(self, **settings):
        config = DialogueConfig(constraint="baseline", n_rounds=1, question_symbols=1, **settings).resolved()
        super().__init__([], [4, 4], config, generator=None)
        code = torch.tensor([[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
        self.answering = torch.nn.Parameter(6 * code)
        self.guessing = torch.nn.Parameter(10 * code.T)

    def talk(self, asks, answers, values, tasks):
        policy = torch.distributions.Categorical(logits=self.answering[values[:, :1]])
        said = policy.sample()
        nothing = torch.zeros(said.shape)
        question = Message.sampled(nothing.long(), nothing, nothing, False)
        answer = Message.sampled(said, policy.log_prob(said), policy.entropy(), False)
        known = 20.0 * F.one_hot(values[:, 1:], 4)
        return Talk([question, answer], torch.cat([self.guessing[said], known], 1))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("settings", "n_answers"), [({}, 4), ({"cap_cost": False}, 3), ({"cap_cost": False, "overuse_cost": 0}, 3)]
)
def test_two_values_that_share_an_answer_part_only_if_the_cost_is_capped(settings, n_answers, seed):
    torch.manual_seed(seed)
    pair = StalledPair(**settings)
    optimiser = torch.optim.Adam(pair.parameters(), lr=0.1)
    values = torch.arange(4).repeat(64)[:, None].expand(-1, 2)
    for _ in range(400):
        optimiser.zero_grad()
        pair(values, values, torch.tensor([0, 1]).expand_as(values))[0].backward()
        optimiser.step()
    assert len(pair.answering.argmax(1).unique()) == n_answers


def test_a_run_of_the_release_keeps_its_speakers_cost():
    config = load_run(Path(__file__).parents[1] / "fixtures" / "release-447a078" / "dialogue").config
    assert (config.cap_cost, config.overuse_cost, config.entropy_bonus) == (False, 0, 0.35)


@pytest.mark.parametrize("memoryless", [True, False])
def test_only_a_memoryless_answerer_always_gives_one_answer_to_one_question(tmp_path, memoryless):
    table = run(tmp_path, n_rounds=4, hidden=32, memoryless=memoryless).message_table()
    answers = {}
    for row in table.itertuples():
        said = [*map(int, row.message.split())]
        assert len(said) == 8 and max(said[::2]) < 3 <= min(said[1::2])
        for question, answer in zip(said[::2], said[1::2], strict=True):
            answers.setdefault((row.asker, row.item, question), set()).add(answer)
    assert all(len(some) == 1 for some in answers.values()) == memoryless


@pytest.mark.parametrize(("arch", "channel"), [("rnn", "gumbel"), ("transformer", "reinforce")])
def test_the_baseline_leaves_bobs_guessing_untrained(tmp_path, arch, channel):
    done = run(tmp_path, arch=arch, channel=channel, constraint="baseline")
    fresh = Dialogue().set_up(done.config).game.agents
    for mine, first, learns in zip(done.agents, fresh, (True, False), strict=True):
        assert torch.equal(mine.listening_embeddings.symbols, first.listening_embeddings.symbols) != learns
        assert not torch.equal(mine.speaking_embeddings.symbols, first.speaking_embeddings.symbols)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_originals_file_keeps_its_split_and_a_run_opens_without_it(tmp_path, encoding):
    (path := tmp_path / "toy.json").write_text(json.dumps(ORIGINAL, indent=1), encoding)
    done = run(tmp_path / "run", dataset=path, metrics=True)
    assert done.items.all.names[9:] == [" ".join(one) for one in OBJECTS[9:]] and done.items.sizes == (9, 0, 3)
    assert done.result["chance"] == pytest.approx((1 / 6 + 1 / 6 + 1 / 4) / 3)
    assert set(done.result["language"]["speakers"]) == {"trained", "swapped"}
    path.unlink()
    main(["report", str(done.folder)])
    page = (done.folder / "report.html").read_text("utf-8")
    assert "&lt;b&gt;blue ring dotted" in page and "<b>blue" not in page
    unseen = done.message_table().query("split == 'test' and asker == 'alice'")
    assert len(unseen) == 18 and unseen["won"].mean() == pytest.approx(done.result["test"]["trained"]["mean"])
    assert done.cross_play_table()["accuracy"].tolist() == pytest.approx(
        [x["mean"] for x in done.result["test"].values()]
    )


def test_the_answerer_forgets_unless_it_is_told_to_remember():
    def is_memoryless(*flags):
        return parse_settings(DialogueConfig, flags, None, None).memoryless

    assert is_memoryless() and is_memoryless("--memoryless", "--quiet") and not is_memoryless("--memoryless", "false")


def test_a_share_of_unseen_objects_is_refused_beside_a_files_own_split(tmp_path):
    (path := tmp_path / "toy.json").write_text(json.dumps(ORIGINAL))
    with pytest.raises(InputError, match="--test_share has no effect"):
        run(tmp_path / "run", dataset=path, test_share=0.5)


def test_a_value_may_be_typed_in_another_way(tmp_path):
    split = {"train": OBJECTS[1:], "test": [[" RED", "square.", "solid"]]}
    (path := tmp_path / "toy.json").write_text(json.dumps(ORIGINAL | {"split": split}))
    assert load_objects(DialogueConfig(dataset=path)).test.tolist() == [[1, 0, 1, 0, 0, 1, 0]]


def test_a_table_gives_objects_and_equal_ones_stay_in_one_part(tmp_path):
    (path := tmp_path / "objects.csv").write_text("\n".join(",".join(row) for row in [[*PROPS], *OBJECTS * 3]))
    objects = load_objects(DialogueConfig(dataset=path))
    assert objects.sizes == (27, 0, 9) and not (objects.test[:, None] == objects.train).all(2).any()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(ORIGINAL)[:-9], "cut short"),
        (json.dumps(ORIGINAL | {"split": {"train": OBJECTS}}), "lacks a list under split and test"),
        (json.dumps(ORIGINAL | {"attributes": ["colors", "size"]}), "lacks a list under props and size"),
        (json.dumps(ORIGINAL | {"props": PROPS | {"styles": ["a", "a"]}}), "all different"),
        (json.dumps(ORIGINAL | {"split": {"train": OBJECTS, "test": [["red", "cube", "solid"]]}}), "test object 1"),
        (json.dumps([{"hue": hue, "size": size / 7} for hue in "ab" for size in range(9)]), "size in .* is a number"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (path := tmp_path / "toy.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        run(tmp_path / "run", dataset=path)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"arch": "slots"}, "no memory"),
        ({"dataset": "concepts"}, "only features"),
        ({"dataset": "toy.json", "n_values": 5}, "--n_values needs generated"),
        ({"n_attributes": 10, "n_values": 50}, "limit is 100,000"),
        ({"test_share": 0.999}, "some must be seen"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        run(tmp_path, **settings)


def test_it_resumes_exactly(tmp_path):
    whole, resumed = whole_and_resumed(Dialogue(), DialogueConfig(**SMALL | {"n_epochs": 3}), tmp_path)
    assert same_weights(resumed, whole) and resumed.log.equals(whole.log)
    assert resumed.result | {"seconds": 0} == whole.result | {"seconds": 0}


@pytest.mark.egg
def test_both_engines_give_the_same_run(tmp_path):
    assert same_weights(*(run(tmp_path / engine, engine=engine) for engine in ("egg", "builtin")))


def test_it_goes_through_sweep_and_table(tmp_path, capsys):
    sweep({"game": "dialogue", "random_seed": [1, 2], **SMALL}, tmp_path)
    main(["table", str(tmp_path)])
    assert f"{100 * load_results(tmp_path)['train_swapped'].mean():.1f} ±" in capsys.readouterr().out
