"""Every game that sweeps, tables and reports know. No stored file ever adds one, so opening it imports nothing."""

import os
import pkgutil
import sys
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeAlias

from egg_icc.errors import InputError
from egg_icc.runs.config import GameConfig
from egg_icc.runs.folders import read_config
from egg_icc.runs.game import Game, Games
from egg_icc.runs.run import Run

GameName: TypeAlias = "Game[Any] | type[Game[Any]] | str | os.PathLike[str] | None"

_DEFAULT = "reference"


def known_games(named: GameName = None) -> Games:
    """The game that the user `named` or gave, then the folders here, then those of installed packages."""
    games = dict(GAMES)
    for entry in entry_points(group="egg_icc.games"):
        try:
            _add(games, entry.load())
        except Exception as error:  # another package's fault must not stop work on the other games
            print(f"warning: the installed game {entry.name} is left out: {error}", file=sys.stderr)
    if named is None:
        return games
    if not isinstance(named, str | os.PathLike):
        game = named() if isinstance(named, type) and issubclass(named, Game) else named
        if not isinstance(game, Game) or not issubclass(getattr(game, "config", object), GameConfig):
            raise InputError(f"game must be a Game that has a config, or the name of its module, not {named!r}")
        return {game.config.GAME: game} | {name: one for name, one in games.items() if name != game.config.GAME}
    named = os.fspath(named)
    first = named if named in games else _add(games, _imported(named))
    return {first: games[first], **games}


def load_run(folder: str | os.PathLike[str]) -> Run:
    """Open a run folder. The agents have the run's best weights, or its latest if it kept no best."""
    name = read_config(Path(folder).expanduser()).game
    game = known_games().get(name)
    if game is None:
        raise InputError(f"{folder} holds a run of the {name} game, which is not installed; use its own open(folder)")
    return game.open(folder)


def _imported(named: str) -> Any:
    """A module on the path or in this folder, or a script by its file."""
    path = Path(named).expanduser()
    folder, name = (path.parent, path.stem) if path.suffix == ".py" else (Path(), named)
    if str(folder.resolve()) not in sys.path:
        sys.path.insert(0, str(folder.resolve()))
    try:
        return import_module(name)
    except (ImportError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"--game {named} is no game that is installed, and cannot be imported: {error}") from error
    except SystemExit as error:  # it read our command line for its own
        raise InputError(f'{named} runs when it is imported; put that under if __name__ == "__main__":') from error


def _add(games: dict[str, Game[Any]], source: Any) -> str:
    """Add a subclass of `Game`, or each one that a module defines. Returns the first one's name."""
    defined = [one for one in vars(source).values() if getattr(one, "__module__", "") == source.__name__]
    kinds = [one for one in [source, *defined] if isinstance(one, type) and issubclass(one, Game)]
    kinds = [kind for kind in kinds if issubclass(getattr(kind, "config", object), GameConfig)]
    if not kinds:
        raise InputError(f"{source.__name__} defines no subclass of Game that has a config")
    for kind in kinds:
        name = kind.config().GAME
        if type(games.setdefault(name, kind())) is not kind:
            raise InputError(f"{kind.__name__} and {type(games[name]).__name__} both call their game {name!r}")
    return kinds[0].config.GAME


def _built_in() -> Games:
    games: dict[str, Game[Any]] = {}
    folders = [one.name for one in pkgutil.iter_modules([str(Path(__file__).parent)]) if one.ispkg]
    for name in sorted(folders, key=lambda name: name != _DEFAULT):
        _add(games, import_module(f"{__package__}.{name}"))
    return games


GAMES = _built_in()
