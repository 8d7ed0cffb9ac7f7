"""Small copies of a game's pictures, to go inside a page."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from egg_icc.adaptation.worlds.world import embedded_world
from egg_icc.data.readers.picture_files import named_pictures, open_picture
from egg_icc.errors import InputError
from egg_icc.reporting.conditions import Played

_SIDE = 160


def thumbnails(run: Played, names: Sequence[str], images: Path | None) -> dict[str, str]:
    """The `src` of each picture that can be found, in `images` or else where the run had them."""
    settings = run.settings
    if folder := images or settings.get("images") or (settings.get("captions") and Path(settings["captions"]).parent):
        return from_folder(Path(folder).expanduser(), names)
    if settings.get("agent") or not any(name.startswith("scene_") for name in names):
        return {}
    world = embedded_world()
    return {name: _source(world.picture(item)) for item, name in enumerate(world.names) if name in names}


def from_folder(folder: Path, names: Sequence[str]) -> dict[str, str]:
    sources = {}
    with suppress(InputError):  # a name that leads out of the folder
        for name, path in named_pictures(folder, names, "the run").items():
            with suppress(Exception):  # Pillow's decoders raise many kinds
                sources[name] = _source(open_picture(path, _SIDE))
    return sources


def _source(picture: Image.Image) -> str:
    picture.thumbnail((_SIDE, _SIDE))
    picture.save(content := io.BytesIO(), "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()
