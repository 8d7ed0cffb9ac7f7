"""A study's `trials.csv`, and the two files that follow from it: `participants.csv` and `result.json`."""

import logging
import threading

from egg_icc.errors import RunError
from egg_icc.games.repeated.config import TRIALS, RepeatedConfig
from egg_icc.games.repeated.live.people import People
from egg_icc.games.repeated.runs import write_result
from egg_icc.games.repeated.trials import N_TRIALS, Trial, by_game, stored_trials, write_trials


class Records:
    """`games` is what is on disk. It is replaced and never changed, so any thread may read it."""

    def __init__(self, config: RepeatedConfig, people: People) -> None:
        self._config = config
        self._people = people
        self._lock = threading.RLock()
        self.games = by_game(stored_trials(config.folder()))

    def of(self, game: str) -> list[Trial]:
        return self.games.get(game, [])

    def is_finished(self, game: str) -> bool:
        return len(self.of(game)) == N_TRIALS

    def sample(self) -> dict[str, list[Trial]]:
        """The finished first games."""
        repeats = self._people.repeats
        return {name: game for name, game in self.games.items() if len(game) == N_TRIALS and name not in repeats}

    def add(self, trial: Trial) -> None:
        """Store a trial, unless its number is taken. If the disk refuses, nothing changes."""
        with self._lock:
            if trial.trial == len(self.of(trial.game)) + 1:
                self.replace(trial)

    def replace(self, trial: Trial) -> None:
        with self._lock:
            game = list(self.of(trial.game))
            game[trial.trial - 1 : trial.trial] = [trial]
            games = {**self.games, trial.game: game}
            write_trials(self._config.folder() / TRIALS, (one for some in games.values() for one in some), timed=True)
            self.games = games
            self.write_summaries(with_result=trial.trial == N_TRIALS)

    def write_summaries(self, with_result: bool = False) -> None:
        """These files can always be made again, so a fault here does not stop a game."""
        with self._lock:
            try:
                self._people.write_tables(self.games)
                if with_result and (sample := self.sample()):
                    write_result(self._config, [trial for game in sample.values() for trial in game])
            except RunError as error:
                logging.getLogger(__name__).error("%s", error)
