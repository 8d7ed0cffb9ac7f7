"""What was stored of partners: the players of a study, and an adapter's memory."""

from collections.abc import Mapping
from typing import Any


def players(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """A study's `players.json` as format 3 has it. Format 2 held the ids too, which stay until it is written again."""
    if stored["format"] == 1:  # it had only each browser's game
        stored = {"participants": [{"games": [game], "keys": [key]} for key, game in stored["games"].items()]}
    # Its name for the study is the same at each reading, so a move of the ids that was cut off can go on.
    return {"study": "".join(one["keys"][0][:16] for one in stored["participants"][:1]) or "unnamed", **stored}


def adapter(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """The first adapters kept only the codes of the items that they had met."""
    return {"items": [], **stored}
