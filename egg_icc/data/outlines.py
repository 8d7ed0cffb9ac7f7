"""The shapes and the colours of generated pictures."""

import math
from collections.abc import Callable

from PIL import Image, ImageDraw

INKS = {
    **{"red": "#d92121", "orange": "#f58518", "yellow": "#f2d11b", "green": "#2c9c3c"},
    **{"blue": "#2467d6", "purple": "#7d35b5", "pink": "#f78fc2", "brown": "#7d4e24"},
}

Outline = list[tuple[float, float]]
"""Corners in a square from -1 to 1, with y pointing down."""


def _polar(radius: Callable[[float], float], n: int = 120) -> Outline:
    angles = [2 * math.pi * corner / n for corner in range(n)]
    return [(radius(angle) * math.sin(angle), -radius(angle) * math.cos(angle)) for angle in angles]


def _disc(radius: float, x: float = 0.0, y: float = 0.0) -> Outline:
    return [(x + dx, y + dy) for dx, dy in _polar(lambda _: radius)]


def _grid(corners: str) -> Outline:
    """Each pair of digits is a corner's column and row on a grid from 0 to 8."""
    return [(int(x) / 4 - 1, int(y) / 4 - 1) for x, y in map(tuple, corners.split())]


def _heart() -> Outline:
    angles = [math.pi * corner / 60 for corner in range(120)]
    heights = [13 * math.cos(t) - 5 * math.cos(2 * t) - 2 * math.cos(3 * t) - math.cos(4 * t) for t in angles]
    return [(math.sin(t) ** 3, -(height + 2.5) / 16) for t, height in zip(angles, heights, strict=True)]


_FILLED = {
    "arrow": [_grid("03 43 41 84 47 45 05")],
    "boat": [_grid("06 86 68 28"), _grid("40 46 36 35 15"), _grid("41 75 45")],
    "bolt": [_grid("40 70 53 73 28 35 15")],
    "circle": [_disc(0.95)],
    "cloud": [_disc(0.4, -0.6, 0.2), _disc(0.55, -0.05, -0.1), _disc(0.42, 0.58, 0.18), _disc(0.4, 0, 0.22)],
    "cross": [_grid("30 50 53 83 85 55 58 38 35 05 03 33")],
    "crown": [_grid("01 24 41 64 81 77 17")],
    "diamond": [_grid("40 74 48 14")],
    "fish": [_polar(lambda t: (2.2 * math.sin(t) ** 2 + 4.5 * math.cos(t) ** 2) ** -0.5), _grid("34 02 06")],
    "flag": [_grid("10 80 62 84 24 28 18")],
    "flower": [_polar(lambda t: 0.45 + 0.55 * abs(math.cos(3 * t)) ** 0.6)],
    "heart": [_heart()],
    "hexagon": [_polar(lambda _: 1.0, 6)],
    "house": [_grid("40 84 74 78 58 55 35 38 18 14 04")],
    "moon": [_disc(0.95)],
    "ring": [_disc(0.95)],
    "square": [_grid("11 71 77 17")],
    "star": [_polar(lambda t: 0.71 + 0.29 * math.cos(5 * t), 10)],
    "tree": [_grid("40 63 53 76 56 58 38 36 16 33 23")],
    "triangle": [_grid("40 87 07")],
}
_HOLES = {"moon": _disc(0.8, 0.5, -0.15), "ring": _disc(0.5)}


def shape_mask(shape: str, side: int) -> Image.Image:
    """A square picture that is white inside the shape, and black elsewhere."""
    mask = Image.new("L", (side, side))
    layers = [(outline, 255) for outline in _FILLED[shape]]
    for outline, ink in layers + ([(_HOLES[shape], 0)] if shape in _HOLES else []):
        ImageDraw.Draw(mask).polygon([(side * (0.5 + 0.48 * x), side * (0.5 + 0.48 * y)) for x, y in outline], ink)
    return mask
