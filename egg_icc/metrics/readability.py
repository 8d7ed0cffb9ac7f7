"""Our own measure: can a reader who has only a dictionary tell what messages mean?"""

from typing import Any

import numpy as np

from egg_icc.metrics.dictionary.names import as_text
from egg_icc.metrics.inputs import undefined
from egg_icc.metrics.lexicon import Lexicon
from egg_icc.metrics.messages import as_messages


def readability(
    attributes: Any,
    messages: Any,
    eos: int | str | None = None,
    *,
    shuffled: bool = False,
    max_items: int | None = 20_000,
    seed: int = 0,
) -> float:
    """The share of attribute values that a reader gets right with the `lexicon` of other items.

    It takes the `attributes` `[n, A]` of n items, and their `messages` `[n, L]`. It is 1 for a code with a word for
    each value. `shuffled=True` gives the baseline to read it against: the same for messages about different items.

    >>> items = [[colour, shape] for colour in range(5) for shape in range(5)]
    >>> readability(items, items), round(readability(items, items, shuffled=True), 2)
    (1.0, 0.2)
    """
    if shuffled:
        text = as_text(messages)
        said = text or as_messages(messages, None if isinstance(eos, str) else eos)
        order = np.random.default_rng([seed, 1]).permutation(len(said))
        messages = [text[row] for row in order] if text else as_messages(said)[order]
    words = Lexicon(attributes, messages, eos, max_items, seed)
    return undefined("readability", words.why_too_few) if words.why_too_few else words.readability
