"""All the games of one folder, and who plays which."""

import dataclasses
import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import torch

from egg_icc.errors import RunError
from egg_icc.games.repeated.live.live_game import Clock, LiveGame
from egg_icc.games.repeated.live.people import Participant, People, key_of, now
from egg_icc.games.repeated.live.places import Places
from egg_icc.games.repeated.live.records import Records
from egg_icc.games.repeated.live.texts import Texts
from egg_icc.games.repeated.stage import Stage
from egg_icc.games.repeated.trials import lacks_forgetting

_MOST_LEARNERS = 4  # more would only wait for Python's interpreter lock


class Study:
    """It goes on from whatever its folder holds."""

    def __init__(self, stage: Stage) -> None:
        folder = stage.config.folder()
        self.stage = stage
        self.config = stage.config
        self.texts = Texts.of(self.config)
        self.people = People(folder)
        if self.config.id_parameter is not None:
            self.people.load_ids()
        self.records = Records(self.config, self.people)
        self.places = Places(self.config, self.people, self.records)
        self.texts.keep(folder)
        self.people.write_tables(self.records.games)
        self.people.save(self.people.all)  # this file marks the folder as a study's
        self.records.write_summaries(with_result=True)
        self.cookie_suffix = key_of(str(folder.resolve()))[:8]
        """Browsers share cookies between ports, so each folder names its own."""
        self._games: dict[str, LiveGame] = {}
        self._asked: dict[str, Clock] = {}
        self._lock = threading.RLock()
        # Updates run in the order of arrival, so nobody is starved, and a reply waits only for that player's own.
        n_learners = min(max((psutil.cpu_count() or 1) // self.config.threads, 1), _MOST_LEARNERS)
        self._learner = ThreadPoolExecutor(n_learners, "learner", torch.set_num_threads, (self.config.threads,))
        self._learner.submit(self._warm_up).result()
        self._complete_forgetting()
        self._announced: str | None = None
        self._announce_closing()

    def _warm_up(self) -> None:
        """The first update loads parts of torch and describes the domain. No player should wait for that."""
        game = self.stage.set_up("0")[0]
        game.learn(game.record(0, game.speak(0) if self.config.role == "speaker" else "a picture", 0))

    def _complete_forgetting(self) -> None:
        """It is measured after its trial is stored, so a crash or a full disk can leave it out."""
        for name, trials in self.records.games.items():
            if self.stage.measures_forgetting and lacks_forgetting(trials):
                try:
                    self.game(name).wait()
                except RunError as error:
                    logging.getLogger(__name__).error("%s", error)

    def close(self) -> None:
        """Finish the updates that are under way."""
        self._learner.shutdown()

    def join(self, token: str, given_id: str = "") -> Participant:
        """Let a browser's secret lead to the participant of that id, who is new if the id is new or empty."""
        with self._lock:
            if (person := self.people.find(token, given_id)) is None:
                texts = self.texts
                person = Participant(
                    [self._new_game()], [], given_id, texts.consent_file, now(), texts.instructions_file
                )
            return self._admit(person, token)

    def play_again(self, token: str, given_id: str = "") -> Participant:
        """Add a game, unless the participant's latest is unfinished."""
        with self._lock:
            person = self.join(token, given_id)
            if self.config.play_again and self.records.is_finished(person.games[-1]):
                return self._admit(dataclasses.replace(person, games=[*person.games, self._new_game(True)]), token)
            return person

    def _admit(self, person: Participant, token: str) -> Participant:
        person = self.people.admit(person, token, self.records.games)
        self.records.write_summaries()
        return person

    def _new_game(self, is_repeat: bool = False) -> str:
        self.places.check_new_game(is_repeat)
        names = [*self.records.games, *(game for person in self.people.all for game in person.games)]
        return str(1 + max((int(name) for name in names if name.isdigit()), default=0))

    def game(self, name: str) -> LiveGame:
        """Games that hold no place cost memory, so those that were asked for longest ago are given up."""
        with self._lock:
            if (game := self._games.pop(name, None)) is None:
                held = self.places.held()
                for spare in [other for other in self._games if other not in held][: -self.config.max_open_games]:
                    del self._games[spare]
                game = LiveGame(self.stage, name, self.records, self._learner, self._asked.setdefault(name, {}))
            self._games[name] = game
            return game

    def answer(self, game: LiveGame, number: int, message: str, place: int) -> None:
        self.places.take(game.name)
        try:
            game.play(number, message, place)
        finally:
            self.places.give_back_unless_begun(game.name)
        self._announce_closing()

    def _announce_closing(self) -> None:
        """Only an answer can close a study. A later one can change the figures, which are then given again."""
        with self._lock:
            reason = self.places.why_closed()
            if reason and reason != self._announced:
                print(reason, file=sys.stderr)
            self._announced = reason
