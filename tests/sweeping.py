"""Grids with today's games and presets."""

from pathlib import Path

from egg_icc import load_results
from egg_icc.experiments.conditions import by_condition, by_game
from egg_icc.experiments.grids import open_grid
from egg_icc.games.catalogue import GAMES


def _requests(source, overrides=None):
    return open_grid(source, overrides or {}, Path("a new folder"), GAMES).requests


def read_grid(source, overrides=None):
    """The flags of each combination."""
    return [request.flags for request in _requests(source, overrides)]


def configs_of(source):
    """The resolved settings of each combination."""
    return [request.config for request in _requests(source)]


def runs_in(folder):
    """Those of one game, sorted into conditions."""
    ((_, runs),) = by_game(load_results(folder), GAMES)
    return runs


def pooled_seeds(folder):
    """The seeds of each row that a table of the folder has."""
    return sorted(rows.random_seed.tolist() for rows in by_condition(runs_in(folder)))
