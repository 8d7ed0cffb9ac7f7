import json

import numpy as np
import pytest
import torch

from egg_icc import Config, InputError, load_run, train
from egg_icc.__main__ import main
from egg_icc.data import shapes
from egg_icc.games import teaching
from egg_icc.games.teaching.config import TeachingConfig
from egg_icc.games.teaching.teachers import find_teacher
from egg_icc.games.teaching.training import set_up
from egg_icc.store.files import read_json, write_json
from tests.sweeping import pooled_seeds
from tests.tiny import TINY

SMALL = {"hidden": 32, "n_epochs": 20, "quiet": True, "no_cuda": True}
WORLD = {"n_train": 150, "n_attributes": 3, "n_values": 6}


def learn(folder, **settings):
    teaching.Teaching().run(TeachingConfig(**SMALL | settings, out=folder))
    return load_run(folder)


def teacher_of(**settings):
    return find_teacher(TeachingConfig(**settings).resolved())


def figures(run):
    return [run.result["val"][way]["mean"] for way in ("listening", "speaking")]


@pytest.mark.parametrize("role", ["listener", "speaker"])
def test_the_baseline_learns_only_its_role_and_a_consistent_agent_both(tmp_path, role):
    baseline = figures(learn(tmp_path / "a", **WORLD, role=role, constraint="baseline"))
    own, other = baseline if role == "listener" else baseline[::-1]
    assert own > 0.85 and other < 0.4
    assert min(figures(learn(tmp_path / "b", **WORLD, role=role, imitation=1))) > 0.85


def test_a_perfect_score_on_few_items_is_not_certain(tmp_path):
    run = learn(tmp_path, **WORLD, n_epochs=1)
    n = run.items.sizes[2]
    assert run.result["test"]["teacher"] == pytest.approx({"mean": 1, "low": n / (n + 3.8415), "high": 1}, abs=1e-4)


@pytest.mark.parametrize("mixtures", [False, True])
def test_training_asks_the_teacher_about_the_budgets_items_alone(mixtures):
    def gradient(setup):
        for batch in setup.train_data:
            setup.game(*batch)[0].backward()
        return torch.cat([weights.grad.flatten() for weights in setup.trained_parameters() if weights.grad is not None])

    config = TeachingConfig(**SMALL, **WORLD, budget=7, mixtures=mixtures).resolved()
    honest, garbled, misled = (set_up(config) for _ in range(3))
    taught = honest.train_data.taught
    assert len(set(taught.tolist())) == 7 and taught.max() < len(honest.items.train)
    garbled.game.teacher.messages[np.setdiff1d(np.arange(len(honest.items.all)), taught)] = 0
    misled.game.teacher.messages[taught[0]] = 0
    assert torch.equal(expected := gradient(honest), gradient(garbled))
    assert not torch.equal(expected, gradient(misled))


def test_a_mixture_takes_an_attribute_from_each_parent_and_is_never_held_out():
    setup = set_up(TeachingConfig(**SMALL, **WORLD, mixtures=True).resolved())
    items, lesson = setup.game.teacher.items, next(iter(setup.train_data))[3]
    shared = (items[lesson["parents"]] @ lesson["mixtures"].unsqueeze(2)).squeeze(2)
    assert ((shared >= 1).all(1) | (shared[:, 0] == 3)).all() and (shared < 3).all(1).float().mean() > 0.3
    assert (lesson["mixtures"] @ items[150:].T).max() < 3


def test_mixtures_teach_words_that_plain_lessons_only_memorise(tmp_path):
    """Every place uses the same symbols, so the learner must find which place tells which attribute."""
    rows = [
        f"{','.join(f'v{v}' for v in row)},{' '.join(map(str, row))}"
        for row in shapes(300, 5, 12).attribute_values().tolist()
    ]
    (path := tmp_path / "words.csv").write_text("\n".join(["a,b,c,d,e,message", *rows]))

    def share_right(mixtures):
        settings = {"teacher": path, "budget": 50, "role": "speaker", "constraint": "baseline", "n_epochs": 100}
        run = learn(tmp_path / str(mixtures), **settings, mixtures=mixtures, hidden=48, validation_freq=0)
        return (run.messages()["agent_0"] == teacher_of(teacher=path).teacher.messages)[-50:].float().mean()

    plain, mixed = share_right(False), share_right(True)
    assert mixed > plain + 0.1  # 0.56 against 0.36


@pytest.mark.parametrize(("constraint", "ear"), [("symmetric", 0), ("baseline", 1)])
def test_a_run_teaches_greedily_with_its_own_items_and_channel(tmp_path, constraint, ear):
    run = train(Config(**TINY, constraint=constraint, eos=True, out=tmp_path / "sweep" / "one"))
    found = teacher_of(teacher=tmp_path / "sweep", data_seed=42)
    assert torch.equal(found.teacher.messages, run.messages()["alice"])
    assert torch.equal(found.teacher.listener.encoder.positions, run.agents[ear].encoder.positions)
    pupil = learn(tmp_path / "pupil", teacher=run.folder, budget=10, n_epochs=2)
    learner = pupil.agents[-1]
    assert (learner.vocab_size, learner.max_len, learner.eos) == (10, 3, True)
    assert pupil.items.digest() == run.items.digest() and set(pupil.result["taught"]) < set(run.items.all.names[:50])
    with pytest.raises(InputError, match="has 0 finished runs of the reference game with the seed 0"):
        teacher_of(teacher=tmp_path / "sweep")
    with pytest.raises(InputError, match="a teacher comes from the reference game"):
        teacher_of(teacher=pupil.folder)


def lexicon(path, header="colour,shape,size,message"):
    rows = [f"c{c},s{s},z{z},col{c} sha{s}{f' siz{z}' if z else ''}" for c, s, z in np.ndindex(5, 5, 4)]
    path.write_text("\n".join([header, *rows, rows[1], rows[1].rpartition(",")[0] + ",slip"]))
    return path


def test_a_table_teaches_its_commonest_messages_of_any_length(tmp_path):
    run = learn(tmp_path / "run", teacher=lexicon(tmp_path / "words.csv"), budget=50, n_epochs=60)
    assert len(run.items.all) == 100 and run.agents[-1].eos and min(figures(run)) > 0.8
    assert run.result["test"]["teacher"]["mean"] == 1
    assert "1 of them have several messages" in " ".join(run.items.all.notes)
    lexicon(tmp_path / "words.csv").write_text((tmp_path / "words.csv").read_text().replace("col0 sha0 siz2", "col1"))
    with pytest.raises(InputError, match="the data has changed"):
        learn(tmp_path / "run", teacher=tmp_path / "words.csv", budget=50, n_epochs=60, resume=True)


def test_a_tables_numbers_are_standardised_unless_that_is_off(tmp_path):
    rows = [f"c{row % 6},{1990.5 + row // 6},col{row % 6} y{row // 6}" for row in range(48)]
    (path := tmp_path / "words.csv").write_text("\n".join(["colour,year,message", *rows]))
    years = {how: teacher_of(teacher=path, standardise=how).items.train[:, -1] for how in ("auto", "off")}
    assert abs(years["auto"].mean()) < 0.01 and years["off"].min() > 1.9


def test_a_run_whose_table_reads_differently_today_goes_on_with_what_it_read(tmp_path):
    settings = {"teacher": lexicon(tmp_path / "words.csv"), "budget": 5, "n_epochs": 1, "resume": True}
    first = learn(tmp_path / "run", **settings)
    write_json(first.folder / "config.json", read_json(first.folder / "config.json") | {"keeps_its_items": True})
    (first.folder / "result.json").unlink()
    lexicon(tmp_path / "words.csv", "colour,shape,message_a,message_b")
    assert learn(tmp_path / "run", **settings).result["test"] == first.result["test"]


def test_one_of_a_tables_speakers_must_be_chosen(tmp_path):
    path = lexicon(tmp_path / "two.csv", "colour,shape,message_a,message_b")
    with pytest.raises(InputError, match="--columns message=message_a"):
        teacher_of(teacher=path)
    assert len(teacher_of(teacher=path, columns="message=message_b ignore=message_a").items.all) == 25


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--budget 1001", "at most 1000, the number of training items"),
        ("--teacher nowhere", "there is no nowhere"),
        ("--teacher nowhere --n_values 5", "--n_values needs generated items"),
        ("--teacher nowhere --dataset concepts", "--dataset needs the oracle"),
        ("--patience 3", "beyond the --budget"),
        ("--scheduler plateau", "beyond the --budget"),
        ("--n_attributes 101 --n_values 2", "at most 100, not 101"),
        ("--mixtures --constraint baseline", "needs --role speaker or --imitation"),
        ("--hidden 9 --n_heads 2", "multiple of --n_heads"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, capsys, flags, message):
    with pytest.raises(SystemExit, match="2"):
        teaching.main([*flags.split(), "--out", str(tmp_path / "run")])
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_a_sweep_over_budgets_gets_their_plot(tmp_path):
    grid = {"game": "teaching", "budget": [4, 8], "constraint": ["baseline", "shared"], **SMALL, **WORLD, "n_epochs": 1}
    (tmp_path / "grid.json").write_text(json.dumps(grid))
    main(["sweep", str(tmp_path / "grid.json"), "--out", str(tmp_path / "sweep")])
    main(["report", str(tmp_path / "sweep")])
    assert (tmp_path / "sweep" / "report.html").read_text(encoding="utf-8").count("<h2>Accuracy against budget") == 1


def test_a_tables_own_split_is_kept(tmp_path):
    rows = [f"c{c},s{s},col{c} sha{s},{'test' if c == s else 'train'}" for c, s in np.ndindex(6, 6)]
    (path := tmp_path / "words.csv").write_text("\n".join(["colour,shape,message,split", *rows]))
    items = teacher_of(teacher=path).items
    assert len(items.test) == 6 and torch.equal(items.test[:, :6], items.test[:, 6:])
    path.write_text(path.read_text() + "\nc0,s0,col0 sha0,train")
    with pytest.raises(InputError, match="has the item .* in test.* train"):
        teacher_of(teacher=path)


def test_seeds_are_pooled_only_while_the_teachers_language_is_the_same(tmp_path):
    path = lexicon(tmp_path / "words.csv")
    for seed in (1, 2, 3):
        if seed == 3:
            path.write_text(path.read_text().replace("col0 sha0 siz2", "col1"))
        learn(tmp_path / "runs" / str(seed), teacher=path, budget=5, n_epochs=1, random_seed=seed, data_seed=seed)
    assert pooled_seeds(tmp_path / "runs") == [[1, 2], [3]]
