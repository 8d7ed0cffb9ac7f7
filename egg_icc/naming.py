"""Folder names from settings, so that jobs which share a parent folder never meet."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from egg_icc.flags import science


def folder_name(settings: Any, shown: Sequence[object]) -> str:
    """The `shown` words, then a digest of every setting that can change the result and is not at its default."""
    defaults = science(type(settings)())
    changed = {name: value for name, value in science(settings).items() if value != defaults[name]}
    digest = hashlib.sha256(json.dumps(changed, sort_keys=True).encode()).hexdigest()[:8]
    return "_".join(re.sub(r"[^A-Za-z0-9.-]+", "-", str(word))[:40] for word in (*shown, digest))
