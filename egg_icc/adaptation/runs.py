"""Many games with one setting, into one folder."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from tqdm import tqdm

from egg_icc.adaptation.folder import RESULT, TRIALS, begin, check_folder, finish
from egg_icc.adaptation.replay import Replay
from egg_icc.adaptation.stage import captioner_stage
from egg_icc.adaptation.strangers import Strangers
from egg_icc.adaptation.trials import Trial, write_trials
from egg_icc.engine import choose_engine
from egg_icc.errors import InputError, Interrupted
from egg_icc.repeated_config import RepeatedConfig
from egg_icc.storage import locked, read_json
from egg_icc.training.assembly import cpu_threads


class _Games(Protocol):
    games: list[str]
    digest: str

    def play(self, name: str) -> list[Trial]: ...


def _games(config: RepeatedConfig) -> _Games:
    if config.replay is not None:
        return Replay(config)
    return captioner_stage(config) if config.agent is None else Strangers(config)


@contextmanager
def running(config: RepeatedConfig) -> Iterator[None]:
    """Hold the folder, use the configured threads, and let SIGTERM stop the work as Ctrl-C does."""
    with locked(config.folder()), cpu_threads(config.threads), ExitStack() as afterwards:
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            afterwards.callback(
                signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
            )
        yield


def play_repeated(config: RepeatedConfig) -> dict[str, Any]:
    """Play simulated or recorded games into `config.folder()`, and return what its `result.json` holds.

    Each game is saved as it ends. With `resume`, only the missing games are played, and the result is that of a run
    that was never stopped.
    """
    if config.partner == "human":
        raise InputError("a person plays in the browser: python -m egg_icc.games.repeated --partner human")
    choose_engine(config.engine)
    folder, started = config.folder(), time.perf_counter()
    with running(config):
        check_folder(config, resume=config.resume or config.preemptable)
        if (folder / RESULT).exists():
            return read_json(folder / RESULT)
        source = _games(config)
        trials = begin(config, source.digest)
        played = {trial.game for trial in trials}
        left = [name for name in source.games if name not in played]
        try:
            hidden = config.quiet or None  # None: shown only on a terminal
            for name in tqdm(left, initial=len(played), total=len(source.games), unit="game", disable=hidden):
                trials += source.play(name)
                write_trials(folder / TRIALS, trials)
        except KeyboardInterrupt:
            raise Interrupted(f"stopped; the finished games are in {folder}. Add --resume to go on") from None
        return finish(config, trials, seconds=round(time.perf_counter() - started, 2))
