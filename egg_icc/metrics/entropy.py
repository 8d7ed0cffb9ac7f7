"""The entropy of a language."""

from typing import Any

from egg_icc.metrics.information import column_entropies
from egg_icc.metrics.inputs import row_codes
from egg_icc.metrics.messages import as_messages


def entropy(messages: Any, eos: int | None = None) -> float:
    """The entropy of whole messages: 0 if all are the same, `log2(n)` if all differ.

    It takes `messages` `[n, L]`, and answers in bits.

    >>> entropy([[0, 5, 6], [0, 7, 8]]), entropy([[0, 5, 6], [0, 7, 8]], eos=0)
    (1.0, 0.0)
    """
    return float(column_entropies(row_codes(as_messages(messages, eos).symbols)[:, None])[0])
