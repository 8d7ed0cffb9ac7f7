"""The folder for what can be made or fetched again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """Where downloads and pretrained models are kept: `EGG_ICC_CACHE`, or the user's cache folder."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("EGG_ICC_CACHE") or user_cache_path("egg_icc")).expanduser()


def frames_folder() -> Path:
    """Where a DataFrame or an array goes when it is given as a setting."""
    return cache_folder().absolute() / "frames"
