"""One person's game."""

import dataclasses
import threading
import time
import unicodedata
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress

from egg_icc.adaptation.repeated.stage import Stage, streams
from egg_icc.adaptation.repeated.trials import Trial
from egg_icc.errors import InputError, RunError

MAX_CHARACTERS = 200
_JOINERS = "\u200c\u200d"  # invisible, but part of Persian words and of emoji


def clean(message: str) -> str:
    """A typed message on one line, without control characters. An empty or overlong one is refused."""
    kept = (letter for letter in " ".join(message.split()) if letter in _JOINERS or _is_visible(letter))
    message = unicodedata.normalize("NFC", " ".join("".join(kept).split()))
    if not message.strip(_JOINERS + " "):
        raise InputError("Please type a description first.")
    # The model reads the compatibility form, in which one ligature can be several words.
    if (length := max(len(message), len(unicodedata.normalize("NFKC", message)))) > MAX_CHARACTERS:
        raise InputError(f"Your description has {length} characters, but the limit is {MAX_CHARACTERS}.")
    return message


def _is_visible(letter: str) -> bool:
    return unicodedata.category(letter) not in ("Cc", "Cf", "Cs")


class Seat:
    """A game follows from its number and its trials, so a seat that was given up is rebuilt from `trials.csv`.

    `trials` is what is on disk. The model learns from each trial in the background, and is waited for only when it
    must next listen or speak.
    """

    def __init__(
        self, stage: Stage, name: str, trials: Sequence[Trial], learner: Executor, store: Callable[[Trial], None]
    ) -> None:
        self._game, self.items, self.targets = stage.set_up(name)
        generator = streams(stage.config, name)[1]
        self.orders = [generator.permutation(len(self.items)).tolist() for _ in self.targets]
        """For each trial, the context's items in the order in which they are shown."""
        self.names, self.trials = self._game.names, list(trials)
        self.person_speaks = stage.config.role == "listener"
        self.last_seen = time.monotonic()
        self._learner, self._store, self._lock = learner, store, threading.RLock()
        self._learning: list[Future[None]] = []

    @property
    def finished(self) -> bool:
        return len(self.trials) == len(self.targets)

    def catch_up(self) -> None:
        """Have the model learn from every stored trial that it has not been given yet."""
        with self._lock:
            self._learning += [self._learner.submit(self._learn, one) for one in self.trials[len(self._learning) :]]

    def _learn(self, trial: Trial) -> None:
        self._game.learn(trial)
        if trial.forgetting is None and self._game.trials[-1].forgetting is not None:
            with suppress(RunError):  # a full disk must not end the game; the next trial's reply reports it
                self._store(self._game.trials[-1])

    def _wait(self) -> None:
        self.catch_up()
        for learning in self._learning:
            learning.result()

    def message(self, number: int) -> str | None:
        """What the model says in trial `number`, if that is the next one."""
        with self._lock:
            if number != len(self.trials) + 1 or self.finished:
                return None
            self._wait()
            return self._game.speak(self.targets[number - 1])

    def play(self, number: int, message: str = "", place: int = 0) -> None:
        """Play trial `number` with a speaker's message or the place that a listener chose, unless it is not next."""
        with self._lock:
            if number != len(self.trials) + 1 or self.finished:
                return
            target, order = self.targets[number - 1], self.orders[number - 1]
            if self.person_speaks:
                message = clean(message)
            elif not 1 <= place <= len(order):
                raise InputError("Please choose one of the pictures.")
            self._wait()
            if self.person_speaks:
                trial = self._game.record(target, message, self._game.listen(message))
            else:
                trial = self._game.record(target, self._game.speak(target), order[place - 1])
            trial = dataclasses.replace(trial, shown=" | ".join(self.names[item] for item in order))
            self._store(trial)
            self.trials.append(trial)
            self.catch_up()
