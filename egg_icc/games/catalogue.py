"""Every game that sweeps, tables and reports know."""

from egg_icc.experiments.description import GameDescription, Games
from egg_icc.games import reconstruction, reference, repeated, teaching

_ALL: list[GameDescription] = [
    reference.Reference(),
    repeated.Repeated(),
    teaching.Teaching(),
    reconstruction.Reconstruction(),
]
GAMES: Games = {game.config.GAME: game for game in _ALL}
