"""Small copies of pictures, to go inside a page."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from egg_icc.data.readers.picture_files import named_pictures, open_picture
from egg_icc.errors import InputError

_SIDE = 160


def from_folder(folder: Path, names: Sequence[str]) -> dict[str, str]:
    sources = {}
    with suppress(InputError):  # a name that leads out of the folder
        for name, path in named_pictures(folder, names, "the run").items():
            with suppress(Exception):  # Pillow's decoders raise many kinds
                sources[name] = thumbnail(open_picture(path, _SIDE))
    return sources


def thumbnail(picture: Image.Image) -> str:
    """A picture as the `src` of an image."""
    picture.thumbnail((_SIDE, _SIDE))
    picture.save(content := io.BytesIO(), "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()
