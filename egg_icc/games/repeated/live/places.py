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
_SAMPLE_IS_TAKEN = (
    f"The last places in this study are taken. One comes free only if a player stays away for {IDLE_MINUTES} minutes, "
    "so you may wait that long or longer. If they all finish, the study will close before you get a place."
)
_TOO_MANY_AT_ONCE = (
    "Too many people are playing at the moment. A place comes free when one of them finishes, which takes a few "
    f"minutes, or stays away for {IDLE_MINUTES} minutes."
)


class Full(Exception):
    """There is no place now, but one may come free. The message is for the visitor."""


class Closed(Exception):
    """No more games will begin."""


class Places:
    """A game holds a place from its first answer until it is finished, or its player has been away for 20 minutes."""

    def __init__(self, config: RepeatedConfig, people: People, records: Records) -> None:
        self.sample_size = min(config.n_games or MAX_GAMES, MAX_GAMES)
        self._max_open = config.max_open_games
        self._people = people
        self._records = records
        self._lock = threading.RLock()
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

    def _begun(self) -> set[str]:
        return self.held() | self._records.games.keys()

    def why_closed(self, is_repeat: bool = False) -> str | None:
        """For the researcher: why no game may begin, and how to reopen the study. A repeat is no part of the sample."""
        with self._lock:
            begun = self._begun()
            n_finished = len(self._records.sample())
        n_first_games = len(begun - self._people.repeats)
        if len(begun) >= MAX_GAMES:
            return f"The study is closed: it has reached the limit of {MAX_GAMES:,} games. Go on with another --out."
        least_to_reopen = 1 + max(n_finished, n_first_games // STARTS_PER_GAME)
        if is_repeat or least_to_reopen <= self.sample_size:
            return None
        cause = "is full" if n_finished >= self.sample_size else "has closed on drop-outs"
        return (
            f"The study {cause}: {n_finished} of {n_first_games} first games are finished. Players who have begun may "
            f"still finish. To reopen it, stop it and run the same command with --n_games {least_to_reopen} or more."
        )

    def check_not_closed(self, game: str) -> None:
        """Raise `Closed` if this game has not begun and never can."""
        if game not in self._begun() and self.why_closed(game in self._people.repeats):
            raise Closed

    def check_new_game(self, is_repeat: bool = False) -> None:
        """Raise `Closed` or `Full` if a game may not begin now."""
        with self._lock:
            if self.why_closed(is_repeat):
                raise Closed
            # In this order, a game that ends meanwhile is in one of the two.
            playing = self.held() - self._people.repeats
            finished = self._records.sample().keys()
            if not is_repeat and len(playing | finished) >= self.sample_size:
                raise Full(_SAMPLE_IS_TAKEN)
            if len(self.held()) >= self._max_open:
                raise Full(f"{_TOO_MANY_AT_ONCE} The study may close before you get a place.")

    def take(self, game: str) -> None:
        """Keep a game's place, or find it one. A game that has begun may be finished even if the sample is complete."""
        with self._lock:
            held = self.held()
            if game not in held and not self._records.is_finished(game):
                if not self._records.of(game):
                    self.check_new_game(game in self._people.repeats)
                elif len(held) >= self._max_open:
                    raise Full(_TOO_MANY_AT_ONCE)
            self._last_seen[game] = time.time()

    def give_back_unless_begun(self, game: str) -> None:
        with self._lock:
            if self._records.of(game):
                self._last_seen[game] = time.time()
            else:
                self._last_seen.pop(game, None)
