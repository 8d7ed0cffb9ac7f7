"""A small convolutional network that turns a picture into an item, and trains with its agent."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from egg_icc.errors import InputError

_SHAPE_CHANNELS = (16, 32, 64)
_COLOUR_CHANNELS = 32
_COLOUR_PATCH = 4
_LAYOUT_SIDE = 4


class Pictures:
    """A batch `[B, 3, S, S]` that each network looks at only once, however often its agent speaks and listens."""

    def __init__(self, pixels: dict["CNN", Tensor]) -> None:
        """Each network may get its own view of the batch."""
        self.pixels = pixels
        self.seen: dict[CNN, Tensor] = {}

    def seen_by(self, network: "CNN") -> Tensor:
        if network not in self.seen:
            self.seen[network] = network(self.pixels[network])
        return self.seen[network]


class CNN(nn.Module):
    """An `item_encoder` for pictures as bytes `[B, 3, S, S]`, of any side from 8.

    It has three streams, which keep apart what shape things have, what colours there are, and where the edges lie.
    """

    def __init__(self, hidden: int) -> None:
        super().__init__()
        sizes = zip((1, *_SHAPE_CHANNELS), _SHAPE_CHANNELS, strict=False)
        self.shapes = nn.Sequential(*(_layer(before, after, size=3, stride=2) for before, after in sizes))
        self.colours = nn.Sequential(nn.AvgPool2d(_COLOUR_PATCH), _layer(3, _COLOUR_CHANNELS, size=1, stride=1))
        n_features = 2 * _SHAPE_CHANNELS[-1] + 2 * _COLOUR_CHANNELS + _LAYOUT_SIDE**2
        self.joined = nn.Sequential(nn.BatchNorm1d(n_features), nn.Linear(n_features, hidden), nn.BatchNorm1d(hidden))

    def forward(self, pictures: Tensor | Pictures) -> Tensor:
        if isinstance(pictures, Pictures):
            return pictures.seen_by(self)
        if pictures.dtype != torch.uint8 or pictures.dim() != 4 or pictures.shape[1] != 3:
            found = f"{str(pictures.dtype).removeprefix('torch.')} {list(pictures.shape)}"
            raise InputError(f"this agent looks at pictures, as uint8 [batch, 3, side, side], but got {found}")
        pixels = pictures / 255
        edges = _edges(pixels)
        layout = F.adaptive_avg_pool2d(edges, _LAYOUT_SIDE).flatten(1)
        return self.joined(torch.cat([_anywhere(self.shapes(edges)), _anywhere(self.colours(pixels)), layout], 1))


def _layer(before: int, after: int, size: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(before, after, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU())


def _edges(pixels: Tensor) -> Tensor:
    """`[B, 1, S - 1, S - 1]`: how much the colour changes, as a share of the picture's most. It tells no colour."""
    corner = pixels[..., :-1, :-1]
    change = (pixels[..., 1:, :-1] - corner).square() + (pixels[..., :-1, 1:] - corner).square()
    change = change.sum(1, keepdim=True).sqrt()
    return change / change.amax((2, 3), keepdim=True).clamp(min=1 / 255)


def _anywhere(maps: Tensor) -> Tensor:
    """`[B, C, H, W]` -> `[B, 2 * C]`: each channel's mean and maximum, which forget where it responded."""
    return torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], 1)
