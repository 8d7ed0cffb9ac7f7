"""Who may play now: the size of a study's sample, and its limit on games at once."""

import threading
import time
from datetime import datetime

from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.games.repeated.live.people import People
from egg_icc.games.repeated.live.records import Records
from egg_icc.games.repeated.trials import N_TRIALS

IDLE_MINUTES = 20
MAX_GAMES = 1000
STARTS_PER_GAME = 3
"""Drop-outs are replaced until this many first games have begun for each that the sample needs."""


class Full(Exception):
    """There is no place now, but one may come free. The message is for the visitor."""


class Closed(Exception):
    """No more games will begin."""


class Places:
    """A game holds a place from its first answer until it is finished, or its player has been away for 20 minutes."""

    def __init__(self, config: RepeatedConfig, people: People, records: Records) -> None:
        self.sample_size, self._max_open = min(config.n_games or MAX_GAMES, MAX_GAMES), config.max_open_games
        self._people, self._records, self._lock = people, records, threading.RLock()
        self._last_seen = {  # by the wall clock, so that places outlast a restart
            game: datetime.fromisoformat(trials[-1].time).timestamp()
            for game, trials in records.games.items()
            if trials[-1].time
        }

    def held(self) -> set[str]:
        with self._lock:
            awake = time.time() - 60 * IDLE_MINUTES
            present = (game for game, seen in self._last_seen.items() if seen > awake)
            return {game for game in present if len(self._records.of(game)) < N_TRIALS}

    def check_new_game(self, is_repeat: bool = False) -> None:
        """Raise `Closed` or `Full` if a game may not begin now. A repeat is no part of the sample."""
        with self._lock:
            # In this order, a game that ends meanwhile is in one of the two.
            held, finished = self.held(), self._records.sample().keys()
            begun, repeats = held | self._records.games.keys(), self._people.repeats
            is_over = len(finished) >= self.sample_size or len(begun - repeats) >= STARTS_PER_GAME * self.sample_size
            if len(begun) >= MAX_GAMES or (is_over and not is_repeat):
                raise Closed
            if not is_repeat and len((held - repeats) | finished) >= self.sample_size:
                raise Full("The last places in this study are taken. One may come free if a player leaves.")
            self._check_open_games()

    def _check_open_games(self) -> None:
        if len(self.held()) >= self._max_open:
            raise Full("Too many people are playing at the moment. You can play as soon as one of them is done.")

    def take(self, game: str) -> None:
        """Keep a game's place, or find it one. A game that has begun may be finished even if the sample is complete."""
        with self._lock:
            n_trials = len(self._records.of(game))
            if game not in self.held() and n_trials < N_TRIALS:
                self._check_open_games() if n_trials else self.check_new_game(game in self._people.repeats)
            self._last_seen[game] = time.time()

    def give_back_unless_begun(self, game: str) -> None:
        with self._lock:
            if self._records.of(game):
                self._last_seen[game] = time.time()
            else:
                self._last_seen.pop(game, None)
