"""What earlier releases stored. No other module knows their formats."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from egg_icc.store.files import read_json


def was_scaled_by_all_items(folder: Path) -> bool:
    """Whether release 0.1 began this run, or its sweep or search. It fitted a scale to the held-out items too."""
    configs = [folder / "config.json"]
    if not configs[0].is_file():
        in_a_grid = any((folder.parent / name).is_file() for name in ("sweep.json", "draws.json"))
        configs = [*folder.parent.glob("*/config.json")] if in_a_grid else []
    return any(str(read_json(path).get("versions", {}).get("egg_icc")).startswith("0.1.") for path in configs)


def players(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """A study's `players.json` as format 3 has it. Format 2 held the ids too, which stay until it is written again."""
    if stored["format"] == 1:  # it had only each browser's game
        stored = {"participants": [{"games": [game], "keys": [key]} for key, game in stored["games"].items()]}
    # Its name for the study is the same at each reading, so a move of the ids that was cut off can go on.
    return {"study": "".join(one["keys"][0][:16] for one in stored["participants"][:1]) or "unnamed", **stored}


def adapter(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """The first adapters kept only the codes of the items that they had met."""
    return {"items": [], **stored}
