"""All the games of one folder: who plays which, and who may begin."""

import dataclasses
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import torch

from egg_icc.games.repeated.live.people import Participant, People, key_of, now
from egg_icc.games.repeated.live.records import Full, Records
from egg_icc.games.repeated.live.seat import Seat
from egg_icc.games.repeated.live.texts import Texts
from egg_icc.games.repeated.stage import Stage
from egg_icc.games.repeated.trials import N_TRIALS

IDLE_MINUTES = 20
_MOST_LEARNERS = 4  # more would only wait for Python's interpreter lock


class Room:
    """A game is open from its first trial until it is finished, or its player has been away for 20 minutes."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.config, folder = stage, stage.config, stage.config.folder()
        self.texts, self.people = Texts.of(self.config), People(folder)
        if self.config.id_parameter is not None:
            self.people.load_ids()
        self.records = Records(self.config, self.people)
        self.texts.keep(folder)
        self.people.write_tables(self.records.games)
        self.people.save(self.people.all)  # in today's format, before any trial is
        self.records.derive(with_result=True)
        self.id = key_of(str(folder.resolve()))[:8]
        """Browsers share cookies between ports, so each folder names its own."""
        self._seats: dict[str, Seat] = {}
        self._asked: dict[str, dict[int, float]] = {}
        self._lock = threading.RLock()
        # Updates run in the order of arrival, so nobody is starved, and a reply waits only for that player's own.
        n_learners = min(max((psutil.cpu_count() or 1) // self.config.threads, 1), _MOST_LEARNERS)
        self._learner = ThreadPoolExecutor(n_learners, "learner", torch.set_num_threads, (self.config.threads,))
        self._learner.submit(self._warm_up).result()

    def _warm_up(self) -> None:
        """The first update loads parts of torch and describes the domain. No player should wait for that."""
        game = self.stage.set_up("0")[0]
        game.learn(game.record(0, game.speak(0) if self.config.role == "speaker" else "a picture", 0))

    def close(self) -> None:
        """Finish the updates that are under way."""
        self._learner.shutdown()

    def join(self, given_id: str = "") -> str:
        """Return a secret that leads to the game of that id, which is a new one if the id is new or empty."""
        with self._lock:
            if (person := self.people.with_id(given_id)) is None:
                person = Participant(
                    [self._new_game()], [], given_id, self.texts.consent_file, now(), self.texts.instructions_file
                )
            return self._admit(person)

    def play_again(self, token: str) -> str:
        with self._lock:
            person = self.people.with_token(token)
            if person and self.config.play_again and len(self.records.of(person.games[-1])) == N_TRIALS:
                return self._admit(dataclasses.replace(person, games=[*person.games, self._new_game()]))
            return token

    def _admit(self, person: Participant) -> str:
        token = self.people.admit(person, self.records.games)
        self.records.derive()
        return token

    def _new_game(self) -> str:
        self.check_places()
        names = [*self.records.games, *(game for person in self.people.all for game in person.games)]
        return str(1 + max((int(name) for name in names if name.isdigit()), default=0))

    def check_places(self) -> None:
        """Raise `Full` if no game may begin now."""
        self.records.check_places()
        self._check_open_games()

    def _check_open_games(self) -> None:
        with self._lock:
            awake, limit = time.monotonic() - 60 * IDLE_MINUTES, self.config.max_open_games
            self._seats = {name: seat for name, seat in self._seats.items() if seat.last_seen > awake}
            if sum(seat.is_open for seat in self._seats.values()) >= limit:
                raise Full(f"The limit of {limit} open games is reached. Please try again in a few minutes.")

    def seat(self, token: str) -> Seat | None:
        """The latest game of the participant that a secret leads to."""
        with self._lock:
            if (person := self.people.with_token(token)) is None:
                return None
            name = person.games[-1]
            if name not in self._seats:
                if 0 < len(self.records.of(name)) < N_TRIALS:
                    self._check_open_games()
                self._sit(name)
            self._seats[name].last_seen = time.monotonic()
            return self._seats[name]

    def claim_place(self, seat: Seat) -> None:
        """Before a trial. The seat gives the place back if its first trial is not stored."""
        with self._lock:
            if not seat.has_place:
                self.check_places()
                seat.has_place = True

    def _sit(self, name: str) -> None:
        """Seats that hold no place cost memory, so those that were seen longest ago are given up."""
        spare = sorted((seat.last_seen, game) for game, seat in self._seats.items() if not seat.is_open)
        for _, game in spare[: -self.config.max_open_games]:
            del self._seats[game]
        self._seats[name] = Seat(self.stage, name, self.records, self._learner, self._asked.setdefault(name, {}))
