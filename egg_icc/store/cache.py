"""The folder for what can be made or fetched again."""

import os
import tempfile
from pathlib import Path

from egg_icc.errors import InputError


def cache_folder() -> Path:
    """Where downloads and pretrained models are kept: `EGG_ICC_CACHE`, or the user's cache folder."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("EGG_ICC_CACHE") or user_cache_path("egg_icc")).expanduser()


def make_cache_folder(folder: Path) -> None:
    """Make a folder in the cache, or say how to move the cache."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        advice = "Set EGG_ICC_CACHE to a folder that you can write to"
        raise InputError(f"cannot write to the cache in {folder}: {error.strerror}. {advice}") from error


def frames_folder() -> Path:
    """Where a DataFrame or an array goes when it is given as a setting."""
    return cache_folder().absolute() / "frames"
