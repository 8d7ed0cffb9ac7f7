import json
import os
import subprocess
import sys

import pytest
import torch

from egg_icc import Config, train
from egg_icc.engine import Callback
from egg_icc.engine.stock import core
from tests.games_of_users import Keep
from tests.tiny import TINY, TINY_FLAGS, assert_same_run, same_weights


class Record(Callback):
    def __init__(self):
        self.calls = []

    def __getattribute__(self, name):
        if name.startswith("on_"):
            self.calls.append(name.removeprefix("on_"))
        return super().__getattribute__(name)

    def on_validation_end(self, loss, logs, epoch):
        self.trainer.should_stop = True


@pytest.mark.parametrize("engine", ["builtin", pytest.param("egg", marks=pytest.mark.egg)])
def test_callbacks_are_called_in_eggs_order(tmp_path, engine):
    record = Record()
    run = train(Config(**TINY, out=tmp_path, engine=engine, validation_freq=2), [record])
    epoch = ["epoch_begin", "batch_end", "batch_end", "epoch_end"]
    validation = ["validation_begin", "batch_end", "validation_end"]
    assert record.calls == ["train_begin", *epoch, *epoch, *validation, "early_stopping", "train_end"]
    assert run.result["engine"] == engine
    assert type(record.trainer).__module__ == {"egg": "egg.core.trainers", "builtin": "egg_icc.engine.builtin"}[engine]


@pytest.mark.egg
@pytest.mark.parametrize("arch", ["transformer", "rnn"])
@pytest.mark.parametrize(
    "settings",
    [
        {"scheduler": "cyclic", "dropout": 0.2},
        {"recipe": "plus", "roles": "both"},
        {"update_freq": 2, "batch_size": 10},
        {"fp16": True},
    ],
)
def test_both_engines_give_identical_weights(tmp_path, arch, settings):
    runs = [train(Config(**TINY | settings, arch=arch, out=tmp_path / e, engine=e)) for e in ("auto", "builtin")]
    assert runs[0].result["engine"] == "egg"
    assert_same_run(*runs)


@pytest.mark.egg
def test_eggs_loggers_work_on_our_game(tmp_path, capsys):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from torch.utils.tensorboard import SummaryWriter

    loggers = [core.ConsoleLogger(True, as_json=True), core.TensorboardLogger(SummaryWriter(tmp_path / "board"))]
    train(Config(**TINY, out=tmp_path / "run", engine="egg"), loggers)
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    logged = [json.loads(line)["val_acc"] for line in (tmp_path / "run" / "log.jsonl").read_text().splitlines()]
    assert [line["acc"] for line in printed if line["mode"] == "test"] == logged
    assert [event.value for event in EventAccumulator(str(tmp_path / "board")).Reload().Scalars("test/acc")] == logged


@pytest.mark.egg
def test_a_run_leaves_the_users_egg_options_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(core.util, "common_opts", None)
    options, state = core.init(params=["--validation_freq=7"]), torch.get_rng_state()
    train(Config(**TINY, out=tmp_path, engine="egg"))
    assert core.get_opts() is options and options.validation_freq == 7 and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("files", "engine", "status", "said"),
    [
        (["egg/__init__.py"], "auto", 0, "builtin engine"),
        (["egg/__init__.py"], "egg", 2, "an unrelated one"),
        (["egg/__init__.py", "egg/core/trainers.py"], "auto", 2, "cannot be imported (ModuleNotFoundError"),
        (["egg/__init__.py", "egg/core/trainers.py"], "builtin", 0, "builtin engine"),
    ],
)
def test_a_stranger_named_egg_is_passed_over_and_a_broken_egg_is_reported(tmp_path, files, engine, status, said):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("import a_missing_requirement\n")
    command = [
        sys.executable,
        "-m",
        "egg_icc.games.reference",
        *TINY_FLAGS,
        f"--engine={engine}",
        f"--out={tmp_path}/run",
    ]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == status and said in done.stdout + done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("settings", [{"update_freq": 2}, {"fp16": True}])
def test_update_freq_and_fp16_change_the_training(tmp_path, settings):
    assert not same_weights(*(train(Config(**TINY, **one, out=tmp_path / str(len(one)))) for one in ({}, settings)))


def test_a_callback_of_ones_own_sees_the_training_messages(tmp_path):
    train(Config(**TINY, out=tmp_path), [keep := Keep()])
    assert keep.trained.message.shape == (50, 3) and keep.trained.receiver_input is None


def test_wandb_logs_offline_and_a_resumed_run_keeps_its_id(tmp_path):
    env = os.environ | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    env |= {f"WANDB_{name}_DIR": str(tmp_path) for name in ("CACHE", "CONFIG", "DATA")}
    command = [
        sys.executable,
        "-m",
        "egg_icc.games.reference",
        *TINY_FLAGS,
        "--wandb",
        "--resume",
        f"--out={tmp_path}/run",
    ]
    for _ in range(2):
        subprocess.run(command, env=env, check=True, capture_output=True)
        (tmp_path / "run" / "result.json").unlink()
    first, *later = sorted(tmp_path.glob("run/wandb/offline-run-*/*.wandb"))
    assert [one.name for one in later] == [first.name]
    assert all(key in first.read_bytes() for key in (b"batch_loss", b"validation_acc_swapped", b"vocab_size"))
