"""SIGKILL at each moment that leaves a folder in another state: before a file is begun, and before it is renamed."""

import itertools
import os
import signal
import sys
from functools import partial

import pytest

from egg_icc.engine import Callback
from egg_icc.experiments.launchers import Local


def _work_until_killed(work, config, moment):
    moments = itertools.count()

    def kill(event, arguments):
        writing = event in ("open", "os.rename") and str(arguments[0]).startswith(config.out)
        if writing and str(arguments[0]).endswith(".tmp") and next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(kill)
    work(config)


def killed_at_each_moment(work, config_for):
    """Does `work(config_for(name))` in a new process and folder for each moment, and yields each config."""
    if os.name != "posix":
        pytest.skip("needs SIGKILL")
    for moment in itertools.count():
        config = config_for(f"killed-{moment}")
        ((_, failure),) = Local().run({"job": partial(_work_until_killed, work, config, moment)}, config.folder())
        if failure is None:
            return
        assert "status -9" in failure
        yield config


class _Crash(Callback):
    def on_epoch_begin(self, epoch):
        if epoch == 3:
            raise ZeroDivisionError


def whole_and_resumed(game, config, folder):
    """A run that was left alone, and one that crashed after two epochs and went on."""
    whole, stopped = (config.changed(out=folder / name, resume=True, checkpoint_freq=1) for name in ("whole", "cut"))
    with pytest.raises(ZeroDivisionError):
        game.run(stopped, [_Crash()])
    assert 0 < len(game.open(stopped.out).log) < config.n_epochs
    return [game.open(game.run(one).folder) for one in (whole, stopped)]
