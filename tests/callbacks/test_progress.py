import os
import re
import signal
import sys
from contextlib import redirect_stderr

import pytest

from egg_icc import Config, DualRoleAgent, train
from egg_icc.engine import Callback
from tests.tiny import TINY


def test_the_time_left_leaves_out_the_compiling(tmp_path, monkeypatch, capsys):
    """On a clock where a call takes a second, but the first in training and the first in validation take an hour."""
    now, compiled, respond = [0.0], set(), DualRoleAgent.respond

    def slow_at_first(agent, *arguments, **options):
        now[0] += 1 if agent.training in compiled else 3600
        compiled.add(agent.training)
        return respond(agent, *arguments, **options)

    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    monkeypatch.setattr(DualRoleAgent, "respond", slow_at_first)
    train(Config(**TINY | {"quiet": False}, validation_freq=1, out=tmp_path))
    left = re.findall(r"<([\d:]+),", capsys.readouterr().err)
    assert compiled == {True, False} and len(left) > 2
    assert max(left) < "02:00" and all(len(time) == len("mm:ss") for time in left)


@pytest.fixture(params=["a pipe without a reader", "a closed file", "none"])
def lost_stderr(request):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as stream:  # closing it flushes, which fails if any text is stuck
        if request.param == "a closed file":
            stream.close()
        yield None if request.param == "none" else stream


def test_training_goes_on_without_stderr(lost_stderr, tmp_path, capsys):
    class Talkative(Callback):
        def on_epoch_begin(self, epoch):
            print("a note", file=sys.stderr)

    with redirect_stderr(lost_stderr):
        run = train(Config(**TINY | {"quiet": False}, out=tmp_path), callbacks=[Talkative()])
    assert run.result["epochs"] == TINY["n_epochs"] and "a note" not in capsys.readouterr().out


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no hang-up")
def test_a_hang_up_saves_the_run(tmp_path):
    class HangUp(Callback):
        def on_epoch_end(self, loss, logs, epoch):
            assert signal.getsignal(signal.SIGHUP) != signal.SIG_DFL  # or the signal would end the tests
            signal.raise_signal(signal.SIGHUP)

    earlier = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # nohup ignores it
    try:
        with pytest.raises(KeyboardInterrupt, match="saved after epoch 1"):
            train(Config(**TINY, out=tmp_path), callbacks=[HangUp()])
    finally:
        signal.signal(signal.SIGHUP, earlier)
    assert train(Config(**TINY, out=tmp_path, resume=True)).result["epochs"] == TINY["n_epochs"]
