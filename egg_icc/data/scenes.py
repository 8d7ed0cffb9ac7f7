"""SCENES: generated pictures of one object, with five known factors."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import torch
from PIL import ImageColor
from torch import Tensor

from egg_icc.data.attribute import Attribute, Encoded, as_vectors
from egg_icc.data.items import Items
from egg_icc.data.outlines import INKS, shape_mask
from egg_icc.data.views import jitter, placed, with_grain

_SHAPES = ("circle", "square", "triangle", "cross", "star", "heart")
_COLOURS = {name: INKS[name] for name in ("red", "orange", "yellow", "green", "blue", "purple")}
_SIZES = {"small": 0.40, "medium": 0.54, "large": 0.72}
_PLACES = {"top left": (-1, -1), "top right": (1, -1), "bottom left": (-1, 1), "bottom right": (1, 1)}
_BACKGROUNDS = {"white": "#f7f6f2", "grey": "#9a9a9a", "black": "#1c1c1c", "sky": "#b5e3f0"}
FACTORS = (
    Attribute("shape", "category", _SHAPES),
    Attribute("colour", "category", (*_COLOURS,)),
    Attribute("size", "category", (*_SIZES,)),
    Attribute("place", "category", (*_PLACES,)),
    Attribute("background", "category", (*_BACKGROUNDS,)),
)

_OFF_CENTRE = 0.24  # on a canvas from -1 to 1
_MOST_SHIFT = 0.07
_MOST_GROWTH = 0.05
_MOST_TINT = 0.04
_OVERSAMPLING = 8


def scene_items(side: int, seed: int) -> Items:
    """Every combination of the factors, in random order, with one picture each for the dictionary and the report."""
    rng = np.random.default_rng(seed)
    values = rng.permutation([*itertools.product(*(range(factor.width) for factor in FACTORS))])
    items = Items(as_vectors([*map(Encoded, FACTORS, values.T)]), [], FACTORS)
    names = [
        f"{size} {colour} {shape}, {place}, on {background}"
        for shape, colour, size, place, background in zip(*items.columns().values(), strict=True)
    ]
    return replace(items, names=names, pictures=draw_pictures(items.vectors, side, rng))


def draw_pictures(vectors: Tensor, side: int, rng: np.random.Generator) -> Tensor:
    """A new picture, as bytes `[3, side, side]`, for each row of one-hot factors."""
    n = len(vectors)
    shape, colour, size, place, background = (one.argmax(1) for one in vectors.split([f.width for f in FACTORS], 1))
    sizes = torch.tensor([*_SIZES.values()])[size] * (1 + jitter(_MOST_GROWTH, (n,), rng))
    centres = _OFF_CENTRE * torch.tensor([*_PLACES.values()])[place] + jitter(_MOST_SHIFT, (n, 2), rng)
    masks = _masks(side // 2)
    margin = masks.shape[-1] / (side // 2)
    is_object = placed(masks[shape], sizes * margin, centres, side, rng)
    ink = _as_floats(_COLOURS)[colour] + jitter(_MOST_TINT, (n, 3, 1, 1), rng)
    paper = _as_floats(_BACKGROUNDS)[background] + jitter(_MOST_TINT, (n, 3, 1, 1), rng)
    return with_grain(torch.lerp(paper, ink, is_object), rng)


@functools.cache
def _masks(side: int) -> Tensor:
    """`[shapes, 1, side + 2, side + 2]`, with an empty pixel all around."""
    masks = [np.asarray(shape_mask(shape, side * _OVERSAMPLING).reduce(_OVERSAMPLING)) for shape in _SHAPES]
    return torch.nn.functional.pad(torch.from_numpy(np.stack(masks)).unsqueeze(1) / 255, (1, 1, 1, 1))


def _as_floats(inks: dict[str, str]) -> Tensor:
    """`[inks, 3, 1, 1]`."""
    return torch.tensor([ImageColor.getrgb(ink) for ink in inks.values()]).view(-1, 3, 1, 1) / 255
