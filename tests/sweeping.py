"""The sweep machinery with today's games and presets."""

from pathlib import Path

from egg_icc.experiments import collecting, grids
from egg_icc.experiments.editions import Edition
from egg_icc.games.catalogue import GAMES

TODAY = Edition.today(GAMES)


def read_grid(source, overrides=None):
    return grids.open_grid(source, overrides or {}, Path("a new folder"), GAMES)[0]


def configure(settings, parent):
    return grids.configure(settings, parent, TODAY)


def collect(folder):
    return collecting.collect(folder, GAMES)
