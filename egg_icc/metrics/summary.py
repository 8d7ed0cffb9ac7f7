"""Every metric at once, for a run's result, the report and the `analyse` command."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

from egg_icc.errors import InputError
from egg_icc.metrics.agreement import agreement
from egg_icc.metrics.best_match import best_match
from egg_icc.metrics.bosdis import bosdis
from egg_icc.metrics.context_independence import context_independence
from egg_icc.metrics.entropy import entropy
from egg_icc.metrics.inputs import as_language, undefined_reasons
from egg_icc.metrics.messages import as_messages
from egg_icc.metrics.posdis import posdis
from egg_icc.metrics.readability import readability
from egg_icc.metrics.topsim import topsim
from egg_icc.metrics.tre import tre
from egg_icc.metrics.tre_score import tre_score

TRE_ITEMS = 100
_WITHOUT_OPTIONS = tre_score, topsim, posdis, bosdis, context_independence, best_match, readability


def language_summary(
    attributes: Any,
    messages_by_speaker: Mapping[str, Any] | Sequence[Any],
    eos: int | None = None,
    *,
    vocab_size: int | None = None,
) -> dict[str, Any]:
    """The metrics of each speaker's messages for the same items, ready for JSON.

    It takes the `attributes` `[n, A]` of n items, and messages `[n, L]` for each speaker. If `attributes` is None, so
    is every metric that needs them.

    ```
    {"items": 1300,
     "speakers": {"alice": {"tre": ..., "tre_score": ..., "topsim": ..., "posdis": ..., "bosdis": ...,
                            "context_independence": ..., "best_match": ..., "readability": ..., "entropy": ...}},
     "agreement": {"mean": ..., "shuffled": ...},   # over all pairs of speakers; None with one speaker
     "notes": ["alice: topsim is undefined: all messages are the same"]}
    ```

    Speakers in a list are named by their place, from "0". An undefined value is None, and a note says why.
    `tre` is fitted on a seeded sample of `TRE_ITEMS` items, which keeps the whole to a few seconds.
    It alone uses `vocab_size`. `ami` is left out, since it needs meanings that repeat.
    """
    named = messages_by_speaker.items() if isinstance(messages_by_speaker, Mapping) else enumerate(messages_by_speaker)
    languages = {str(speaker): as_messages(messages, eos) for speaker, messages in named}
    if not languages:
        raise InputError("there are no speakers to measure")
    notes: list[str] = []
    speakers = {}
    for speaker, said in languages.items():
        meanings = None if attributes is None else as_language(attributes, said, eos, max_items=None)[0]
        measures = {
            "tre": partial(tre, meanings, said, max_items=TRE_ITEMS, vocab_size=vocab_size),
            **{f.__name__: partial(f, meanings, said) for f in _WITHOUT_OPTIONS},
        }
        if meanings is None:
            notes.append(f"{speaker}: without attributes, only entropy is defined")
            measures = dict.fromkeys(measures, partial(float, "nan"))
        measures["entropy"] = partial(entropy, said)
        speakers[speaker] = {name: _noting(measure, speaker, notes) for name, measure in measures.items()}

    pairs = [*combinations(languages.values(), 2)]

    def over_pairs(shuffled: bool) -> float:
        return sum(agreement(*pair, shuffled=shuffled) for pair in pairs) / len(pairs)

    kinds = {"mean": False, "shuffled": True} if pairs else {}
    alike = {name: _noting(partial(over_pairs, shuffled), "speakers", notes) for name, shuffled in kinds.items()}
    return {"items": len(said), "speakers": speakers, "agreement": alike or None, "notes": notes}


def _noting(measure: Callable[[], float], who: str, notes: list[str]) -> float | None:
    """A metric's value. One that has none, or is over its limit, leaves a note and does not stop the others."""
    with undefined_reasons() as reasons:
        try:
            value = measure()
        except InputError as error:
            notes.append(f"{who}: {error}")
            return None
    notes.extend(f"{who}: {reason}" for reason in reasons)
    return None if math.isnan(value) else value
