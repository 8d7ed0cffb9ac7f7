"""The embedded world: scenes of coloured, patterned shapes, and English captions for them."""

import random
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

SHAPES = (
    *("arrow", "boat", "bolt", "circle", "cloud", "cross", "crown", "diamond", "fish", "flag"),
    *("flower", "heart", "hexagon", "house", "moon", "ring", "square", "star", "tree", "triangle"),
)
COLOURS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")
PATTERNS = ("plain", "striped", "dotted", "checked")
PLACES = ("above", "below", "left", "right")

# Where the large thing is, seen from a small one in that place.
_RELATIONS = {"above": "below", "below": "above", "left": "to the right of", "right": "to the left of"}
_OPENINGS = ("there is", "a picture of", "this is", "i can see")
_SYNONYMS = {"dotted": "spotted", "checked": "chequered", "large": "big", "small": "little", "moon": "crescent"}

_LARGE_RESPONSES = (2.5, 2.0, 1.5)
_SMALL_RESPONSE = 0.8
_NOISE = 0.4

Option = TypeVar("Option")


class Thing(NamedTuple):
    shape: str
    colour: str
    pattern: str
    place: str | None
    """None for the large thing in the middle."""


Scene = tuple[Thing, ...]
"""A large thing, whose shape is the scene's category, then one or two small ones."""


def _pick(options: Sequence[Option], generator: random.Random) -> Option:
    # Python promises the same stream in every version only for `random()`, and the cached captioner depends on it.
    return options[int(generator.random() * len(options))]


def draw_scenes(n: int, generator: random.Random) -> list[Scene]:
    """`n` different scenes."""
    scenes: dict[Scene, None] = {}
    while len(scenes) < n:
        places = [None, *dict.fromkeys(_pick(PLACES, generator) for _ in range(2))]
        scene = tuple(
            Thing(_pick(SHAPES, generator), _pick(COLOURS, generator), _pick(PATTERNS, generator), place)
            for place in places
        )
        if len({thing.shape for thing in scene}) == len(scene):
            scenes[scene] = None
    return list(scenes)


def scene_features(scenes: Sequence[Scene], generator: random.Random) -> Tensor:
    """`[n, F]`: noisy detectors of each attribute, one for large things and one for small ones.

    Like an image encoder, they see the large thing well, and mix the small ones up.
    """
    columns = {value: column for column, value in enumerate((*SHAPES, *COLOURS, *PATTERNS, *PLACES))}
    rows = [[generator.gauss(0, _NOISE) for _ in range(2 * len(columns))] for _ in scenes]
    for row, (large, *small) in zip(rows, scenes, strict=True):
        for value, response in zip(large[:3], _LARGE_RESPONSES, strict=True):
            row[columns[value]] += response
        for value in map(str, chain.from_iterable(small)):
            row[len(columns) + columns[value]] += _SMALL_RESPONSE
    return torch.tensor(rows)


def _noun_phrase(thing: Thing, generator: random.Random) -> str:
    size = "small" if thing.place else "large"
    chances = (0.3, 0.7, 0.3) if thing.place else (0.6, 0.9, 0.7)
    adjectives = (size, thing.colour, thing.pattern)
    words = [word for word, chance in zip(adjectives, chances, strict=True) if generator.random() < chance]
    words = [_SYNONYMS.get(word, word) if generator.random() < 0.2 else word for word in (*words, thing.shape)]
    return " ".join(["an" if words[0][0] in "aeiou" else "a", *words])


def caption(scene: Scene, generator: random.Random) -> str:
    """One of many true descriptions. Like a person's, it names the large thing and leaves out some of the rest."""
    large, *small = (_noun_phrase(thing, generator) for thing in scene)
    chosen = _pick(range(len(small)), generator)
    forms = (
        f"{_pick(_OPENINGS, generator)} {large} in the middle",
        f"{large} {_RELATIONS[str(scene[1 + chosen].place)]} {small[chosen]}",
        f"{large} {_pick(('next to', 'near', 'beside'), generator)} {small[chosen]}",
        f"{small[chosen]} {_pick(('next to', 'near', 'beside'), generator)} {large}",
        f"{large} with {' and '.join(small)}",
        f"{_pick(_OPENINGS, generator)} {large} with {' and '.join(small)}",
    )
    words = _pick(forms, generator).split()
    terse = generator.random() < 0.15
    return " ".join(word for word in words if not (terse and word in ("a", "an", "the")))
