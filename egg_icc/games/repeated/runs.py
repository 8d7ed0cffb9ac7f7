"""Many games with one setting, into one folder: `config.json`, `trials.csv`, and last `result.json`."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from tqdm import tqdm

from egg_icc.adaptation.models.pretrained import check_kind
from egg_icc.engine.fitting import choose_engine
from egg_icc.errors import InputError
from egg_icc.flags import result_settings
from egg_icc.games.repeated.config import TRIALS, RepeatedConfig
from egg_icc.games.repeated.pairs import Origins
from egg_icc.games.repeated.photographs import Photographs
from egg_icc.games.repeated.picture_links import link_pictures
from egg_icc.games.repeated.picture_sets import find_pictures
from egg_icc.games.repeated.pictured_replay import PicturedReplay
from egg_icc.games.repeated.replay import BlindReplay, Replay
from egg_icc.games.repeated.stage import Stage, captioner_stage
from egg_icc.games.repeated.strangers import Strangers
from egg_icc.games.repeated.trials import Trial, stored_trials, summarise, unfinished_games, write_trials
from egg_icc.runs.config import RESULT
from egg_icc.runs.folders import check_folder, claimed, resolved_for_its_folder
from egg_icc.store.files import read_json, write_json
from egg_icc.store.locks import locked
from egg_icc.store.process import cpu_threads

_Source = TypeVar("_Source", bound=Stage | Replay)


def play_repeated(config: RepeatedConfig) -> dict[str, Any]:
    """Play simulated or recorded games into `config.folder()`, and return what its `result.json` holds.

    Each game is saved as it ends. With `resume`, only the missing games are played, and the result is that of a run
    that was never stopped.
    """
    if config.partner == "human":
        raise InputError("a person plays in the browser: python -m egg_icc.games.repeated --partner human")
    config = resolved_for_its_folder(config)
    config.refuse_unused_flags()
    folder = config.folder()
    started = time.perf_counter()
    with opened(config, _games) as source:
        if not (folder / RESULT).exists():
            trials = stored_trials(folder)
            if isinstance(source, Replay):
                source.origins.write(folder)
            played = {trial.game for trial in trials}
            left = [name for name in source.games if name not in played]
            hidden = config.quiet or None  # None: shown only on a terminal
            for name in tqdm(left, initial=len(played), total=len(source.games), unit="game", disable=hidden):
                trials += source.play(name)
                write_trials(folder / TRIALS, trials)
            early = {*unfinished_games(trials, Origins.read(folder).conditions)}
            finished = [trial for trial in trials if trial.game not in early] or trials
            more = {}
            if isinstance(source, Replay):
                more["left_out"] = source.left_out + Counter(unfinished_games=len(early))
            write_result(config, finished, **more, seconds=round(time.perf_counter() - started, 2))
        return read_json(folder / RESULT)


def check(config: RepeatedConfig) -> tuple[str | None, list[str]]:
    """Find the mistakes that show without pretraining. Gives the data's digest and notes, if they are known by then."""
    if config.partner == "human":
        raise InputError("a sweep cannot wait for a person; play that game with egg_icc.games.repeated")
    choose_engine(config.engine)
    if config.replay is None and (config.captions or config.images):
        find_pictures(config)
    if config.model is not None:
        check_kind(config.model)
    if config.model is not None or (config.replay is None and config.agent is None):
        return None, []
    games = _games(config)
    return games.digest, games.notes


def _games(config: RepeatedConfig) -> Stage | Replay:
    if config.replay is not None:
        return BlindReplay(config) if config.model is None else PicturedReplay(config)
    return stage_of(config)


def stage_of(config: RepeatedConfig) -> Stage:
    if config.agent is not None:
        return Strangers(config)
    return captioner_stage(config) if config.model is None else Photographs(config)


@contextmanager
def opened(config: RepeatedConfig, load: Callable[[RepeatedConfig], _Source]) -> Iterator[_Source]:
    """The games that `load` sets up, while their folder is held. A mistake is found before anything is written."""
    choose_engine(config.engine)
    if config.folder().exists():  # pretraining is slow, so what can be refused already is
        with locked(config.folder()):
            check_folder(config, digest=None)
    with cpu_threads(config.threads):
        source = load(config)
        with claimed(config, source.digest, source.notes):
            link_pictures(config.folder(), result_settings(config))
            if source.notes and not config.quiet:
                print(*source.notes, sep="\n", file=sys.stderr)
            yield source


def write_result(config: RepeatedConfig, trials: Sequence[Trial], **more: Any) -> None:
    content = {"game": config.GAME, "engine": choose_engine(config.engine), **more, **summarise(trials)}
    write_json(config.folder() / RESULT, content)
