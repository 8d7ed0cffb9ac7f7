"""A study's `trials.csv`, and the two files that follow from it: `participants.csv` and `result.json`."""

import logging
import threading

from egg_icc.errors import RunError
from egg_icc.games.repeated.config import TRIALS, RepeatedConfig
from egg_icc.games.repeated.live.people import People
from egg_icc.games.repeated.runs import stored_trials, write_result
from egg_icc.games.repeated.trials import N_TRIALS, Trial, by_game, write_trials

MAX_GAMES = 1000


class Full(Exception):
    """There is no place for another game. The message is for the visitor."""


class Records:
    """`games` is what is on disk. It is replaced and never changed, so any thread may read it."""

    def __init__(self, config: RepeatedConfig, people: People) -> None:
        self._config, self._people, self._lock = config, people, threading.RLock()
        self.games = by_game(stored_trials(config))

    def of(self, game: str) -> list[Trial]:
        return self.games.get(game, [])

    def check_places(self) -> None:
        """A game takes its place with its first trial."""
        if len(self.games) >= (limit := min(self._config.n_games or MAX_GAMES, MAX_GAMES)):
            raise Full(f"This study has reached its limit of {limit} games.")

    def add(self, trial: Trial) -> None:
        """Store a trial, unless its number is taken. If the disk refuses, nothing changes."""
        with self._lock:
            if trial.trial == len(self.of(trial.game)) + 1:
                if trial.trial == 1:
                    self.check_places()
                self.replace(trial)

    def replace(self, trial: Trial) -> None:
        with self._lock:
            game = list(self.of(trial.game))
            game[trial.trial - 1 : trial.trial] = [trial]
            games = {**self.games, trial.game: game}
            write_trials(self._config.folder() / TRIALS, (one for some in games.values() for one in some), timed=True)
            self.games = games
            self.derive(with_result=trial.trial == N_TRIALS)

    def derive(self, with_result: bool = False) -> None:
        """These files can always be made again, so a fault here does not stop a game."""
        with self._lock:
            repeats = self._people.repeats
            counted = [game for name, game in self.games.items() if len(game) == N_TRIALS and name not in repeats]
            try:
                self._people.write_tables(self.games)
                if with_result and counted:
                    write_result(self._config, [trial for game in counted for trial in game])
            except RunError as error:
                logging.getLogger(__name__).error("%s", error)
