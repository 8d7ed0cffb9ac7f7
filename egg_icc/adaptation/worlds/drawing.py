"""Scenes as pictures."""

import functools

import numpy as np
from PIL import Image, ImageFilter

from egg_icc.adaptation.worlds.scenes import Scene, Thing
from egg_icc.data.outlines import INKS, shape_mask

_SIDE = 384
_OVERSAMPLING = 2
_BACKGROUND, _OUTLINE, _PATTERN = "#f7f6f2", "#2b2b2b", "#ffffff"
_CENTRES = {None: (0.5, 0.5), "above": (0.5, 0.13), "below": (0.5, 0.87), "left": (0.13, 0.5), "right": (0.87, 0.5)}
_LARGE = 0.48
_SMALL = 0.23


@functools.cache
def _pattern(name: str, side: int) -> np.ndarray:
    y, x = np.mgrid[:side, :side] / side * 7
    return {
        "plain": x < 0,
        "striped": y % 1 < 0.35,
        "dotted": (x % 1 - 0.5) ** 2 + (y % 1 - 0.5) ** 2 < 0.06,
        "checked": (x // 0.7 + y // 0.7) % 2 == 0,
    }[name]


def _paint(canvas: Image.Image, thing: Thing) -> None:
    side = round(canvas.width * (_SMALL if thing.place else _LARGE))
    mask = shape_mask(thing.shape, side)
    fill = Image.new("RGB", mask.size, INKS[thing.colour])
    fill.paste(_PATTERN, mask=Image.fromarray(_pattern(thing.pattern, side)))
    x, y = (round(centre * canvas.width - side / 2) for centre in _CENTRES[thing.place])
    canvas.paste(_OUTLINE, (x, y), mask.filter(ImageFilter.BoxBlur(3)).point(lambda level: 255 * (level > 0)))
    canvas.paste(fill, (x, y), mask)


def draw_scene(scene: Scene) -> Image.Image:
    """A square picture: the large thing in the middle, and the small ones around it."""
    canvas = Image.new("RGB", (_SIDE * _OVERSAMPLING,) * 2, _BACKGROUND)
    for thing in scene:
        _paint(canvas, thing)
    return canvas.reduce(_OVERSAMPLING)
