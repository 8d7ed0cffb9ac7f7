"""Random views of pictures. A picture is bytes `[3, S, S]`, and while it is worked on, floats from 0 to 1."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_MOST_TURN = 0.17  # radians
_GRAIN = 0.075
_ZOOM = (0.9, 1.15)
_MOST_SHIFT = 0.12
_MOST_CHANGE_OF_LIGHT = 0.15


def jitter(most: float, shape: tuple[int, ...], rng: np.random.Generator) -> Tensor:
    """Uniform from `-most` to `most`."""
    return torch.from_numpy(rng.random(shape, dtype=np.float32)).sub_(0.5).mul_(2 * most)


def placed(images: Tensor, sizes: Tensor, centres: Tensor, side: int, rng: np.random.Generator) -> Tensor:
    """Images `[n, C, H, W]`, each turned a little, on a canvas from -1 to 1. Their border fills the rest of it.

    A size `[n]` is a share of the canvas's side, and a centre `[n, 2]` is x and y.
    """
    angles = jitter(_MOST_TURN, (len(images),), rng)
    turns = torch.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], 1).view(-1, 2, 2)
    to_image = turns / sizes.view(-1, 1, 1)
    transforms = torch.cat([to_image, -to_image @ centres.unsqueeze(2)], 2)
    grid = F.affine_grid(transforms, [len(images), 1, side, side], align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def with_grain(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Floats as bytes, with new noise in every pixel."""
    return jitter(_GRAIN, images.shape, rng).add_(images).clamp_(0, 1).mul_(255).round_().to(torch.uint8)


def augmented(pictures: Tensor, rng: np.random.Generator) -> Tensor:
    """Each picture zoomed, shifted, turned and lit a little differently, and with grain. None is mirrored."""
    n = len(pictures)
    sizes = torch.from_numpy(rng.uniform(*_ZOOM, n)).float()
    moved = placed(pictures / 255, sizes, jitter(_MOST_SHIFT, (n, 2), rng), pictures.shape[-1], rng)
    contrast, brightness = jitter(_MOST_CHANGE_OF_LIGHT, (2, n, 1, 1, 1), rng)
    return with_grain(moved + contrast * (moved - 0.5) + brightness, rng)
