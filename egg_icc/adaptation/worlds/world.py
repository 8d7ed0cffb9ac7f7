"""Captioned pictures, and the contexts that games draw from them."""

import random
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from PIL import Image
from torch import Tensor

from egg_icc.adaptation.worlds.drawing import draw_scene
from egg_icc.adaptation.worlds.scenes import caption, draw_scenes, scene_features

CONTEXT_SIZE = 4
_N_CLUSTERS = 100
_N_SCENES = 5000
_N_PRETRAINING_SCENES = 3000
_CAPTIONS_PER_SCENE = 5


@dataclass(frozen=True, eq=False)
class World:
    """The first `n_pretraining` items train the captioner and are its domain. Games use only the others.

    A model that comes pretrained needs none, and then all items are its domain.
    """

    names: list[str]
    features: Tensor
    captions: list[list[str]]
    categories: list[str]
    n_pretraining: int
    picture: Callable[[int], Image.Image]
    notes: list[str] = field(default_factory=list)
    """How a user's captions were read."""
    looks: Tensor | None = None
    """The vectors in which clusters and neighbours are found, if those are not the features."""

    @property
    def domain(self) -> Tensor:
        return self.features[: self.n_pretraining or None]

    @property
    def _points(self) -> Tensor:
        return self.features if self.looks is None else self.looks

    def draw_context(self, kind: str, generator: np.random.Generator) -> list[int]:
        """Items of four categories if `simple`; else an item from a random cluster and its three nearest neighbours."""
        if kind == "simple":
            groups = generator.choice(len(self._categories), CONTEXT_SIZE, replace=False)
            return [int(generator.choice(self._categories[group])) for group in groups]
        item = generator.choice(self._clusters[generator.integers(len(self._clusters))])
        distances = (self._points[self.n_pretraining :] - self._points[item]).square().sum(dim=1)
        nearest = distances.argsort(stable=True)[:CONTEXT_SIZE] + self.n_pretraining
        return generator.permutation(nearest.numpy()).tolist()

    def _grouped(self, labels: np.ndarray) -> list[np.ndarray]:
        return [np.flatnonzero(labels == label) + self.n_pretraining for label in np.unique(labels)]

    def _k_means(self, k: int) -> list[np.ndarray]:
        from scipy.cluster.vq import kmeans2

        points = self._points[self.n_pretraining :].double().numpy()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about empty clusters, which `_grouped` drops
            return self._grouped(kmeans2(points, k, minit="points", seed=np.random.default_rng(0))[1])

    @cached_property
    def _clusters(self) -> list[np.ndarray]:
        return self._k_means(min(_N_CLUSTERS, (len(self.names) - self.n_pretraining) // CONTEXT_SIZE))

    @cached_property
    def _categories(self) -> list[np.ndarray]:
        """Where there are too few categories, clusters stand in; where too few of those, single items."""
        labelled = self._grouped(np.array(self.categories[self.n_pretraining :]))
        groups = labelled if len(labelled) >= CONTEXT_SIZE else self._clusters
        return groups if len(groups) >= CONTEXT_SIZE else self._grouped(np.arange(len(self.names) - self.n_pretraining))


@cache
def embedded_world() -> World:
    """The world that needs no download. It is the same on every machine."""
    generator = random.Random(0)
    scenes = draw_scenes(_N_SCENES, generator)
    return World(
        names=[f"scene_{number:04}" for number in range(len(scenes))],
        features=scene_features(scenes, generator),
        captions=[[caption(scene, generator) for _ in range(_CAPTIONS_PER_SCENE)] for scene in scenes],
        categories=[scene[0].shape for scene in scenes],
        n_pretraining=_N_PRETRAINING_SCENES,
        picture=lambda item: draw_scene(scenes[item]),
    )
