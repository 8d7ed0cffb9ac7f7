"""Each word of a language about pictures, beside some pictures for which it was said."""

from typing import Any

import numpy as np

from egg_icc.metrics.messages import as_messages
from egg_icc.reporting.thumbnails import as_row
from egg_icc.runs.language import end_symbol
from egg_icc.runs.run import Run
from egg_icc.runs.scores import MOST_ITEMS

_PICTURES_IN_A_ROW = 12
_MOST_WORDS = 200


def word_rows(run: Run, meanings: dict[Any, dict[Any, Any]]) -> dict[str, Any] | None:
    """For the first agent and the test pictures. `meanings` has the dictionary's words by symbol, then by place."""
    items = run.items.with_held_out().part("test", MOST_ITEMS)
    if items.pictures is None:
        return None
    messages = as_messages(run.messages_about(run.agents[0], items), end_symbol(run.agents)).lists()
    said_for: dict[tuple[int, int], list[int]] = {}
    for row in np.random.default_rng(0).permutation(len(items)):  # a fair sample, and not the best examples
        for word in enumerate(messages[row]):
            said_for.setdefault(word, []).append(row)
    commonest = sorted(said_for, key=lambda word: -len(said_for[word]))[:_MOST_WORDS]
    words = [
        {
            "place": place,
            "symbol": symbol,
            "meaning": meanings.get(symbol, {}).get(place, {}).get("meaning"),
            "count": len(said_for[place, symbol]),
            "pictures": as_row(items.pictures[said_for[place, symbol][:_PICTURES_IN_A_ROW]]),
        }
        for place, symbol in sorted(commonest)
    ]
    return {"words": words, "n_left_out": len(said_for) - len(words)}
