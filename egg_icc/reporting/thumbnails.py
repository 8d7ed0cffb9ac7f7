"""Small copies of pictures, to go inside a page."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from egg_icc.data.items import Items
from egg_icc.data.readers.picture_files import named_pictures, open_picture
from egg_icc.errors import InputError

_SIDE = 160
_GAP = 2


def from_folder(folder: Path, names: Sequence[str]) -> dict[str, str]:
    sources = {}
    with suppress(InputError):  # a name that leads out of the folder
        for name, path in named_pictures(folder, names, "the run").items():
            with suppress(Exception):  # Pillow's decoders raise many kinds
                sources[name] = thumbnail(open_picture(path, _SIDE))
    return sources


def of_items(items: Items) -> dict[str, str]:
    """By name, the pictures of items that keep their pixels."""
    if items.pictures is None:
        return {}
    return {name: as_row(picture[None]) for name, picture in zip(items.names, items.pictures, strict=True)}


def as_row(pictures: Tensor) -> str:
    """Bytes `[n, 3, S, S]` side by side and pixel for pixel, as the `src` of one image."""
    with_gaps = np.pad(pictures.permute(0, 2, 3, 1).numpy(), [(0, 0), (0, 0), (0, _GAP), (0, 0)], constant_values=255)
    return _as_source(Image.fromarray(np.hstack([*with_gaps])[:, :-_GAP]), "png")


def thumbnail(picture: Image.Image) -> str:
    """A picture as the `src` of an image."""
    picture.thumbnail((_SIDE, _SIDE))
    return _as_source(picture, "jpeg")


def _as_source(picture: Image.Image, kind: str) -> str:
    picture.save(content := io.BytesIO(), kind, quality=85)
    return f"data:image/{kind};base64," + base64.b64encode(content.getvalue()).decode()
