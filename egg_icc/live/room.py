"""All the games of one folder: who plays which, and what is on disk."""

import hashlib
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import torch

from egg_icc.adaptation.repeated.game import N_REPETITIONS
from egg_icc.adaptation.repeated.runs import stored_trials, write_result
from egg_icc.adaptation.repeated.stage import Stage
from egg_icc.adaptation.repeated.trials import Trial, by_game, write_trials
from egg_icc.adaptation.worlds.world import CONTEXT_SIZE
from egg_icc.live.seat import Seat
from egg_icc.settings.repeated import TRIALS
from egg_icc.store.files import read_json, write_json

N_TRIALS = N_REPETITIONS * CONTEXT_SIZE
IDLE_MINUTES = 20
MAX_GAMES = 1000
_PLAYERS = "players.json"


class Full(Exception):
    """There is no place for another game. The message is for the visitor."""


def _key(token: str) -> str:
    """Only this is stored, so a shared folder does not let its reader into a game."""
    return hashlib.sha256(token.encode()).hexdigest()


class Room:
    """A game is open from its start until it is finished, or its player has been away for 20 minutes."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.config = stage, stage.config
        self._trials = by_game(stored_trials(stage.config))
        path = self.config.folder() / _PLAYERS
        self._games: dict[str, str] = read_json(path).get("games", {}) if path.exists() else {}
        self.id = _key(str(self.config.folder().resolve()))[:8]
        """Browsers share cookies between ports, so each folder names its own."""
        self._seats: dict[str, Seat] = {}
        self._seating, self._writing = threading.Lock(), threading.Lock()
        # One update at a time, in the order of arrival: a reply never queues behind it, and nobody is starved.
        self._learner = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(self.config.threads,))
        self._learner.submit(self._warm_up).result()

    def _warm_up(self) -> None:
        """The first update loads parts of torch and describes the domain. No player should wait for that."""
        game = self.stage.set_up("0")[0]
        game.learn(game.record(0, game.speak(0), 0))

    def close(self) -> None:
        """Finish the updates that are under way."""
        self._learner.shutdown()

    def join(self) -> str:
        """Start a game, and return the secret that leads back to it."""
        with self._seating:
            number = 1 + max(
                (int(name) for name in (*self._games.values(), *self._trials) if name.isdigit()), default=0
            )
            if number > (limit := min(self.config.n_games or MAX_GAMES, MAX_GAMES)):
                raise Full(f"This study has reached its limit of {limit} games.")
            self._make_room()
            token = secrets.token_urlsafe()
            games = {**self._games, _key(token): str(number)}
            write_json(self.config.folder() / _PLAYERS, {"games": games})
            self._games = games
            self._sit(str(number))
            return token

    def seat(self, token: str) -> Seat | None:
        """The game that a secret leads to."""
        with self._seating:
            name = self._games.get(_key(token))
            if name is None:
                return None
            if name not in self._seats:
                self._make_room(needed=len(self._trials.get(name, [])) < N_TRIALS)
                self._sit(name)
            self._seats[name].last_seen = time.monotonic()
            return self._seats[name]

    def _sit(self, name: str) -> None:
        seat = self._seats[name] = Seat(self.stage, name, self._trials.get(name, []), self._learner, self._store)
        if not seat.finished:
            seat.catch_up()

    def _make_room(self, needed: bool = True) -> None:
        awake = time.monotonic() - 60 * IDLE_MINUTES
        self._seats = {name: seat for name, seat in self._seats.items() if seat.last_seen > awake and not seat.finished}
        if needed and len(self._seats) >= (limit := self.config.max_open_games):
            raise Full(f"The limit of {limit} open games is reached. Please try again in a few minutes.")

    def _store(self, trial: Trial) -> None:
        """Add a trial, or replace it. If the disk refuses, nothing changes."""
        with self._writing:
            game = list(self._trials.get(trial.game, []))
            game[trial.trial - 1 : trial.trial] = [trial]
            games = {**self._trials, trial.game: game}
            write_trials(self.config.folder() / TRIALS, (one for trials in games.values() for one in trials))
            self._trials = games
            if trial.trial == N_TRIALS:
                finished = [one for trials in games.values() if len(trials) == N_TRIALS for one in trials]
                write_result(self.config, finished)
