import dataclasses
import errno
import itertools
import json
import os
import signal
import sys
from pathlib import Path

import pytest
import torch

from egg_icc import Config, InputError, load_run, train
from egg_icc.engine import Callback
from egg_icc.errors import Interrupted, RunError
from egg_icc.store.locks import locked
from tests.killing import killed_at_each_moment
from tests.tiny import TINY, TINY_AGENTS, assert_same_run, same_weights

ENGINES = ["builtin", pytest.param("egg", marks=pytest.mark.egg)]


@pytest.fixture
def tiny(tmp_path):
    def config(name="run", **settings):
        sizes = TINY if settings.get("dataset", "shapes") == "shapes" else TINY_AGENTS
        return Config(**{**sizes, "out": tmp_path / name, **settings})

    return config


class After(Callback):
    """Does something at the end of one epoch."""

    def __init__(self, epoch, action):
        self.epoch, self.action = epoch, action

    def on_epoch_end(self, loss, logs, epoch):
        if epoch == self.epoch:
            self.action(self.trainer)


def crash(_trainer):
    raise SystemError("crash")


@pytest.mark.parametrize("arch", ["transformer", "rnn"])
@pytest.mark.parametrize(
    ("recipe", "constraint", "dataset", "roles"),
    [
        ("paper", "baseline", "shapes", "one"),
        ("paper", "self-play", "shapes", "both"),
        ("paper", "shared", "concepts", "one"),
        ("paper", "symmetric", "shapes", "one"),
        ("plus", "baseline", "shapes", "both"),
        ("plus", "self-play", "concepts", "one"),
        ("plus", "shared", "shapes", "one"),
        ("plus", "symmetric", "shapes", "both"),
    ],
)
def test_every_setting_runs_and_reloads_with_its_ties(tiny, request, recipe, arch, constraint, dataset, roles):
    data = {"data_path": request.getfixturevalue("shared_data") / "visa"} if dataset == "concepts" else {}
    run = train(tiny(recipe=recipe, arch=arch, constraint=constraint, dataset=dataset, roles=roles, n_epochs=1, **data))
    assert run.items.sizes == {"shapes": (100 if roles == "both" else 50, 10, 5), "concepts": (375, 50, 85)}[dataset]
    assert 0 <= run.result["test"]["swapped"]["mean"] <= 1
    alice, bob = load_run(run.folder).agents
    assert not {p.data_ptr() for p in alice.parameters()} & {p.data_ptr() for p in bob.parameters()}
    assert not torch.equal(alice.speaking_embeddings.symbols, bob.speaking_embeddings.symbols)
    assert (alice.speaking_embeddings is alice.listening_embeddings) == (constraint in ("shared", "symmetric"))
    assert (alice.decoder is alice.encoder) == (constraint == "symmetric")


def test_the_folder_holds_plain_files(tiny):
    run = train(tiny(eos=True, n_agents=3))
    assert {p.name for p in run.folder.glob("[!.]*")} == {
        "config.json",
        "log.jsonl",
        "checkpoint.pt",
        "messages.csv",
        "result.json",
    }
    config, result = (json.loads((run.folder / name).read_text()) for name in ("config.json", "result.json"))
    assert all(stored["format"] for stored in (config, result, torch.load(run.folder / "checkpoint.pt")))
    assert {field.name for field in dataclasses.fields(Config)} < set(config)
    assert config["data_digest"] == run.items.digest()
    assert [json.loads(line)["epoch"] for line in (run.folder / "log.jsonl").read_text().splitlines()] == [1, 2, 3, 4]
    header, *rows = (run.folder / "messages.csv").read_text().splitlines()
    assert header == "item,split,agent_0,agent_1,agent_2" and len(rows) == 65
    assert result["epochs"] == 4 and set(result["test"]["trained"]) == {"mean", "low", "high"}
    assert list(result["val"]["contexts"]) == ["5"] and result["val"]["near"]["context_size"] == 5


def test_a_seed_repeats_exactly_whatever_else_the_process_does(tiny, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["junk", "--lr", "junk"])
    state, first = torch.get_rng_state(), train(tiny("first", dropout=0.2))
    assert torch.equal(state, torch.get_rng_state())
    other = train(tiny("other", dropout=0.2, random_seed=1))
    assert_same_run(first, train(tiny("second", dropout=0.2), [After(2, lambda _: torch.rand(5))]))
    assert not same_weights(first, other) and other.items.digest() == first.items.digest()


@pytest.mark.filterwarnings("ignore:.*undefined")
def test_watching_changes_nothing(tiny):
    watched = train(tiny("watched", metrics=True, quiet=False, diagnose=True, tensorboard=True))
    assert same_weights(watched, train(tiny()))
    assert watched.log.dropna(subset="entropy").epoch.tolist() == [1, 4]
    assert set(watched.result["language"]["speakers"]) == {"alice", "bob"} and any(
        (watched.folder / "tensorboard").iterdir()
    )
    assert watched.result["diagnosis"]["start"] != watched.result["diagnosis"]["end"]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "settings",
    [
        {"scheduler": "cyclic", "temperature_decay": 0.5, "patience": 3},
        {"recipe": "plus", "arch": "rnn", "roles": "both", "near_distractors": 1, "input_dropout": 0.1},
        {"channel": "reinforce", "eos": True, "scheduler": "plateau", "validation_freq": 2},
    ],
)
def test_a_crashed_run_resumes_to_the_same_weights_and_log(tiny, engine, settings):
    config = tiny(engine=engine, n_epochs=6, checkpoint_freq=2, resume=True, **settings)
    with pytest.raises(SystemError):
        train(config, [After(4, crash)])
    assert load_run(config.folder()).result == {}
    epochs = []
    resumed = train(config, [After(n, lambda _, n=n: epochs.append(n)) for n in range(1, 7)])
    assert epochs[0] == 3
    assert_same_run(resumed, train(tiny("alone", engine=engine, n_epochs=6, **settings)))


def test_killed_at_any_moment_a_run_resumes_to_the_same_weights_and_log(tiny):
    settings = {"n_epochs": 3, "checkpoint_freq": 1, "resume": True, "scheduler": "cyclic"}
    alone = train(tiny("alone", **settings))
    resumed = [train(config) for config in killed_at_each_moment(train, lambda name: tiny(name, **settings))]
    assert len(resumed) == 2 * 9  # the settings, three logs and checkpoints, the messages and the result
    for run in resumed:
        assert_same_run(run, alone)
        assert not list(run.folder.glob("*.tmp"))


@pytest.mark.parametrize("n_writes", range(9))
def test_a_full_disk_at_any_write_loses_nothing(tiny, monkeypatch, n_writes):
    config, writes, fsync = tiny(n_epochs=3, checkpoint_freq=1, resume=True), itertools.count(), os.fsync

    def fill_up(descriptor):
        if next(writes) == n_writes:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(RunError, match="cannot write .*No space left"):
        train(config)
    assert not list(config.folder().glob("*.tmp"))
    assert_same_run(train(config), train(tiny("alone", n_epochs=3)))


def test_both_agents_follow_the_annealing_after_a_resume(tiny):
    config, seen = tiny(temperature=2, temperature_decay=0.5, min_temperature=0.4, checkpoint_freq=1, resume=True), []
    with pytest.raises(SystemError):
        train(config, [After(3, crash)])
    train(config, [After(n, lambda trainer: seen.append([a.temperature for a in trainer.game.agents])) for n in (3, 4)])
    assert seen == [[0.5, 0.5], [0.4, 0.4]]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_says_how_to_resume(tiny, engine, number):
    config, handler = tiny(engine=engine, resume=True), signal.getsignal(number)
    with pytest.raises(Interrupted, match="saved after epoch 2.*--resume"):
        train(config, [After(2, lambda _: signal.raise_signal(number))])
    assert signal.getsignal(number) == handler
    assert_same_run(train(config), train(tiny("alone", engine=engine)))


def test_a_second_ctrl_c_stops_at_once_but_a_second_sigterm_still_saves(tiny):
    def twice(number):
        return [After(2, lambda _: signal.raise_signal(number))] * 2

    with pytest.raises(Interrupted, match="what was saved is in .*--resume"):
        train(tiny("hurried"), twice(signal.SIGINT))
    with pytest.raises(Interrupted, match="saved after epoch 2"):
        train(tiny("patient"), twice(signal.SIGTERM))


def test_sigterm_during_the_final_tests_says_how_to_resume(tiny, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Interrupted, match="--resume"):
        patch.setattr("egg_icc.games.reference.training.score", lambda _: signal.raise_signal(signal.SIGTERM))
        train(tiny())
    assert_same_run(train(tiny(resume=True)), train(tiny("alone")))


def test_a_run_from_another_kind_of_device_is_not_resumed(tiny):
    config = tiny(checkpoint_freq=1, resume=True)
    with pytest.raises(SystemError):
        train(config, [After(2, crash)])
    path = config.folder() / "checkpoint.pt"
    torch.save(torch.load(path) | {"device": "cuda"}, path)
    with pytest.raises(InputError, match="began on the cuda.*--load_from_checkpoint"):
        train(config)


def test_runs_that_share_a_tensorboard_folder_or_resume_have_one_clean_curve_each(tiny, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    settings = {"tensorboard": True, "tensorboard_dir": tmp_path / "boards", "checkpoint_freq": 2, "resume": True}
    with pytest.raises(SystemError):
        train(tiny("first", **settings), [After(4, crash)])
    for name in ("first", "second"):
        train(tiny(name, **settings))
        curve = EventAccumulator(str(tmp_path / "boards" / name)).Reload().Scalars("train/loss")
        assert [point.step for point in curve] == [1, 2, 3, 4]


def test_a_run_that_was_killed_after_its_last_epoch_resumes_with_tensorboard(tiny):
    config = tiny(tensorboard=True, resume=True)
    (train(config).folder / "result.json").unlink()
    assert train(config).result["epochs"] == 4


def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(tiny):
    config = tiny(checkpoint_freq=1, patience=0)
    with pytest.raises(RunError, match="NaN or infinite in epoch 3.*epoch 2 is kept"):
        train(config, [After(2, lambda trainer: setattr(trainer.game, "self_play", torch.nan))])
    assert all(p.isfinite().all() for agent in load_run(config.folder()).agents for p in agent.parameters())


def test_patience_stops_and_the_best_weights_are_the_runs(tiny):
    run = train(tiny(n_epochs=200, patience=3, kept_weights="best"))
    accuracies = [json.loads(line)["val_acc"] for line in (run.folder / "log.jsonl").read_text().splitlines()]
    best = accuracies.index(max(accuracies)) + 1
    assert (run.result["best_epoch"], run.result["epochs"]) == (best, best + 3)
    assert same_weights(run, train(tiny("until-best", n_epochs=best, patience=0)))


def test_a_run_is_never_overwritten(tiny):
    folder = train(tiny()).folder
    files = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match="already holds a run; add --resume"):
        train(tiny())
    with pytest.raises(InputError, match="--lr was 0.001 and is now 0.5"):
        train(tiny(resume=True, lr=0.5))
    with locked(folder), pytest.raises(InputError, match="another process"):
        train(tiny(resume=True))
    train(tiny(resume=True), [After(1, crash)])
    assert {path: path.read_bytes() for path in folder.iterdir()} == files


def test_own_items_train_name_new_ones_and_must_not_change(tiny, tmp_path):
    table = tmp_path / "things.csv"
    table.write_text("name,colour,size\n" + "".join(f"=t{i},c{i % 7}x,{i / 4}\n" for i in range(60)))
    run = train(tiny(dataset=table, recipe="plus"))
    (tmp_path / "new.csv").write_text("size,colour\n0.75,c3x\n")
    assert torch.equal(
        run.name(tmp_path / "new.csv")["bob"][0], run.messages()["bob"][run.items.all.names.index("=t3")]
    )
    assert "'=t3," in (run.folder / "messages.csv").read_text()
    assert "colour: 7 categories" in json.loads((run.folder / "config.json").read_text())["data_notes"][1]
    table = table.rename(tmp_path / "moved.csv")
    assert train(tiny(dataset=table, recipe="plus", resume=True)).result == run.result
    table.write_text(table.read_text().replace("0.75", "0.8"))
    with pytest.raises(InputError, match="the data has changed"):
        train(tiny(dataset=table, recipe="plus", resume=True))


def test_weights_are_not_carried_over_to_other_features(tiny, tmp_path):
    rows = "".join(f"{number % 2},{number // 2 % 2},c{number // 4}\n" for number in range(32))
    for header in ("big,red", "red,big"):
        (tmp_path / f"{header}.csv").write_text(f"{header},kind\n{rows}")
    first = train(tiny(dataset=tmp_path / "big,red.csv"))
    with pytest.raises(InputError, match="has the feature 'big' where these items have 'red'"):
        train(tiny("again", dataset=tmp_path / "red,big.csv", load_from_checkpoint=first.folder))


@pytest.mark.parametrize(("name", "start"), [("plain", b"item,"), ("café", b"\xef\xbb\xbfitem,")])
def test_only_names_beyond_ascii_give_the_messages_a_byte_order_mark(tiny, tmp_path, name, start):
    (tmp_path / "t.csv").write_text("name,size\n" + "".join(f"{name}{i},{i / 4}\n" for i in range(15)), "utf-8")
    assert (train(tiny(dataset=tmp_path / "t.csv")).folder / "messages.csv").read_bytes().startswith(start)


def test_an_edited_config_cannot_make_a_run_exhaust_memory_as_it_loads(tiny):
    path = train(tiny()).folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"hidden": 2**20}))
    with pytest.raises(InputError, match="does not fit these settings.*size mismatch"):
        load_run(path.parent)


def test_training_can_start_from_another_runs_weights(tiny):
    first = train(tiny(n_heads=1, item_scale=0.3, logit_scale=5.0))
    again = tiny("again", hidden=None, load_from_checkpoint=first.folder, random_seed=1, optimizer="sgd", lr=1e-30)
    assert torch.equal(train(again).messages()["alice"], first.messages()["alice"])
    taken = again.changed(score_scale=9.0).resolved()
    assert (taken.hidden, taken.n_heads, taken.item_scale, taken.logit_scale, taken.score_scale) == (8, 1, 0.3, 5, 9)
    for name, value in {"hidden": 16, "n_heads": 4, "arch": "rnn", "sharing": "none"}.items():
        with pytest.raises(InputError, match=f"does not fit these settings: --{name} is {value} here, but was"):
            train(tiny("other", load_from_checkpoint=first.folder, **{name: value}))


@pytest.mark.parametrize(("name", "value"), [("data_seed", 3), ("split", "none")])
def test_a_warm_start_is_not_tested_on_its_sources_training_items_by_default(tiny, tmp_path, capsys, name, value):
    small_world = {"n_values": 5}
    source = train(tiny("source", **small_world, **{name: value}))
    longer = tiny("longer", **small_world, load_from_checkpoint=source.folder)
    with pytest.raises(InputError, match=f"test items; to split the items as it did, add --{name} {value}$"):
        train(longer)
    assert not (tmp_path / "longer").exists()
    train(longer.changed(**{name: value}))
    assert "warning" not in capsys.readouterr().err


@pytest.mark.parametrize("epoch", [1, 3])
@pytest.mark.parametrize("given", ["source", "moved"])
def test_a_warm_started_run_resumes_after_its_source_has_moved(tiny, tmp_path, epoch, given):
    settings = {"load_from_checkpoint": train(tiny("source")).folder, "diagnose": True, "checkpoint_freq": 1}
    alone = train(tiny("alone", **settings))
    with pytest.raises(SystemError):
        train(tiny(**settings), [After(epoch, crash)])
    with pytest.raises(InputError, match="--load_from_checkpoint was"):
        train(tiny(**settings | {"load_from_checkpoint": alone.folder}, resume=True))
    (tmp_path / "source").rename(tmp_path / "moved")
    assert_same_run(train(tiny(**settings | {"load_from_checkpoint": tmp_path / given}, resume=True)), alone)


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_damaged_newer_or_pickled_checkpoint_is_refused(tiny, tmp_path):
    config = tiny(resume=True)
    path = train(config).folder / "checkpoint.pt"
    (config.folder() / "result.json").unlink()
    whole, weights = path.read_bytes(), load_run(config.folder()).agents[0].encoder.positions.detach().numpy().tobytes()
    damages = {
        "damaged": lambda: path.write_bytes(whole.replace(weights, bytes(len(weights)))),
        "cut short": lambda: path.write_bytes(path.read_bytes()[:1000]),
        "has format 99": lambda: torch.save({"format": 99}, path),
        "more than tensors": lambda: torch.save({"format": 1, "weights": Payload(tmp_path / "ran")}, path),
        "does not fit": lambda: torch.save({"format": 1}, path),
    }
    for cause, damage in damages.items():
        damage()
        left = path.read_bytes()
        for action in (lambda: load_run(config.folder()), lambda: train(config)):
            with pytest.raises(InputError, match=f"checkpoint.pt.*{cause}"):
                action()
        assert path.read_bytes() == left and not (tmp_path / "ran").exists()


def test_the_last_weights_are_those_of_a_run_that_ends_in_that_epoch(tiny):
    best, last = (train(tiny(kept, kept_weights=kept, patience=3, n_epochs=60)) for kept in ("best", "last"))
    epochs = last.result["epochs"]
    assert last.result["best_epoch"] == epochs == best.result["epochs"] == best.result["best_epoch"] + 3
    assert same_weights(last, train(tiny("plain", patience=0, n_epochs=epochs))) and not same_weights(last, best)
