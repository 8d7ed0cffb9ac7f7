"""One person's game."""

import dataclasses
import math
import threading
import time
import unicodedata
from concurrent.futures import Executor, Future
from contextlib import suppress

from egg_icc.errors import InputError, RunError
from egg_icc.games.repeated.live.people import now
from egg_icc.games.repeated.live.records import Records
from egg_icc.games.repeated.stage import Stage, streams
from egg_icc.games.repeated.trials import Trial

MAX_CHARACTERS = 200
_JOINERS = "\u200c\u200d"  # invisible, but part of Persian words and of emoji

Clock = dict[int, float | None]
"""When a trial's page was first sent."""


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


class Answered(InputError):
    """The trial already has another answer."""


class LiveGame:
    """A game follows from its number and its trials, so one that was given up is rebuilt from `trials.csv`.

    The model learns from each trial in the background, and is waited for only when it must next listen or speak.
    `asked` outlasts this object.
    """

    def __init__(self, stage: Stage, name: str, records: Records, learner: Executor, asked: Clock) -> None:
        self._game, self.items, self.targets = stage.set_up(name)
        generator = streams(stage.config, name)[1]
        self.orders = [generator.permutation(len(self.items)).tolist() for _ in self.targets]
        """For each trial, the context's items in the order in which they are shown."""
        self.name = name
        self.names = self._game.names
        self.person_speaks = stage.config.role == "listener"
        self._records = records
        self._learner = learner
        self._asked = asked
        self._lock = threading.RLock()
        self._model_lock = threading.Lock()
        self._learning: Future[None] | None = None
        self._said: dict[int, str] = {}
        self.feedback_sent = -math.inf
        if any(one.target != self.names[target] for one, target in zip(self.trials, self.targets, strict=False)):
            raise RunError(f"game {name} began with other pictures than this machine draws, so it cannot go on here")
        if self.trials and not self.finished:
            self._learning = learner.submit(self._learn)

    @property
    def trials(self) -> list[Trial]:
        return self._records.of(self.name)

    @property
    def finished(self) -> bool:
        return len(self.trials) == len(self.targets)

    def has_reached(self, number: int) -> bool:
        return 1 <= number <= min(len(self.trials) + 1, len(self.targets))

    def _learn(self) -> None:
        """From every stored trial that the model has not had. As speaker, it then prepares what it will say."""
        with self._model_lock:
            for trial in self.trials[len(self._game.trials) :]:
                self._game.learn(trial)
                if trial.forgetting is None and self._game.trials[-1].forgetting is not None:
                    with suppress(RunError):  # a full disk must not end the game; the next trial's reply reports it
                        self._records.replace(self._game.trials[-1])
            done = len(self._game.trials)
            if not self.person_speaks and done < len(self.targets) and done + 1 not in self._said:
                self._said[done + 1] = self._game.speak(self.targets[done])

    def wait(self) -> None:
        """Until the model has learnt from every stored trial."""
        if self._learning is not None:
            self._learning.result()
        self._learn()

    def ask(self, number: int) -> str | None:
        """If trial `number` is next, start its clock and return what the model says, which as listener is nothing."""
        with self._lock:
            if number != len(self.trials) + 1 or self.finished:
                return None
            if not self.person_speaks:
                self.wait()
            self._asked.setdefault(number, time.monotonic())
            return self._said.get(number, "")

    def stop_clock(self, number: int) -> None:
        """An answer that had to wait for a place, or for the disk, says nothing about its player's speed."""
        self._asked[number] = None

    def play(self, number: int, message: str = "", place: int = 0) -> None:
        """Answer a trial that the game has reached. A listener gives a place, and may give the message as shown."""
        arrival = now()
        arrived = time.monotonic()
        order = self.orders[number - 1]
        if self.person_speaks:
            message = clean(message)
        elif not 1 <= place <= len(order):
            raise InputError("Please choose one of the pictures.")
        with self._lock:
            if number > len(self.trials):
                trial = self._record(number, message, order[place - 1])
                seconds = None if (asked := self._asked.get(number)) is None else round(arrived - asked, 3)
                shown = " | ".join(self.names[item] for item in order)
                self._records.add(dataclasses.replace(trial, shown=shown, time=arrival, seconds=seconds))
                self._asked.clear()
                self._learning = self._learner.submit(self._learn)
        stored = self.trials[number - 1]
        if stored.message != message if self.person_speaks else stored.choice != self.names[order[place - 1]]:
            raise Answered("This trial already had an answer, which is shown here. Your later one was not stored.")

    def _record(self, number: int, message: str, choice: int) -> Trial:
        self.wait()
        target = self.targets[number - 1]
        if self.person_speaks:
            return self._game.record(target, message, self._game.listen(message))
        if message.split() not in ([], self._said[number].split()):  # rounding on another machine can tip a search
            raise InputError("The description has changed. Please read it again, and choose.")
        return self._game.record(target, self._said[number], choice)
