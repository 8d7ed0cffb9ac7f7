"""Every metric at once, for a run's result, the report and the `analyse` command."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from egg_icc.errors import InputError
from egg_icc.metrics.agreement import agreement
from egg_icc.metrics.best_match import best_match
from egg_icc.metrics.bosdis import bosdis
from egg_icc.metrics.context_independence import context_independence
from egg_icc.metrics.entropy import entropy
from egg_icc.metrics.inputs import flat_attributes, sample, undefined_reasons
from egg_icc.metrics.messages import Messages, as_messages, continuous_vectors
from egg_icc.metrics.posdis import posdis
from egg_icc.metrics.readability import readability
from egg_icc.metrics.topsim import Distance, topsim
from egg_icc.metrics.tre import CONSTANT_STEP_ITEMS, MAX_ITEMS, tre, tre_name
from egg_icc.metrics.tre_score import tre_score
from egg_icc.store.progress import with_progress

TRE_ITEMS = MAX_ITEMS
MOST_PAIRS = 200
"""Of speakers, for their agreement."""
CONTINUOUS = "the messages are continuous, so measures of symbols are undefined"


def language_summary(
    attributes: Any,
    messages_by_speaker: Mapping[str, Any] | Sequence[Any],
    eos: int | None = None,
    *,
    message_distance: Distance | None = None,
    constant_step: bool = False,
    vocab_size: int | None = None,
) -> dict[str, Any]:
    """The metrics of each speaker's messages for the same items, ready for JSON.

    It takes the `attributes` `[n, A]` of n items, and messages `[n, L]` for each speaker. If `attributes` is None, so
    is every metric that needs them. Continuous messages have only a `topsim`.

    ```
    {"items": 1300,
     "speakers": {"alice": {"tre": ..., "tre_score": ..., "topsim": ..., "posdis": ..., "bosdis": ...,
                            "context_independence": ..., "best_match": ..., "readability": ..., "entropy": ...}},
     "agreement": {"mean": ..., "shuffled": ...},   # over all pairs of speakers; None with one speaker
     "notes": ["alice: topsim is undefined: all messages are the same"]}
    ```

    Speakers in a list are named by their place, from "0". An undefined value is None, and a note says why.
    `message_distance` is that of `topsim`: by default `"edit"`, or `"euclidean"` for continuous messages.
    With `constant_step`, `tre_constant_step` takes the place of `tre`. It alone uses `vocab_size`.
    `ami` is left out, since it needs meanings that repeat.
    """
    named = messages_by_speaker.items() if isinstance(messages_by_speaker, Mapping) else enumerate(messages_by_speaker)
    languages = {str(speaker): _read(messages, eos) for speaker, messages in named}
    if not languages:
        raise InputError("there are no speakers to measure")
    notes: list[str] = []
    speakers: dict[str, dict[str, float | None]] = {}
    for speaker, said in with_progress(languages.items(), "measuring", "speaker"):
        has_symbols = isinstance(said, Messages)
        distance = message_distance or ("edit" if has_symbols else "euclidean")
        meanings = None if attributes is None else flat_attributes(attributes, len(said))
        measures = _measures(meanings, said, distance, constant_step, vocab_size)
        defined = set(measures)
        if not has_symbols:
            notes.append(f"{speaker}: {CONTINUOUS}, and topsim uses the {distance} distance")
            defined &= {"topsim"}
        if meanings is None:
            notes.append(f"{speaker}: without attributes, only entropy is defined")
            defined &= {"entropy"}
        speakers[speaker] = {
            name: _noting(measure, speaker, notes) if name in defined else None for name, measure in measures.items()
        }
    alike = _agreement([one for one in languages.values() if isinstance(one, Messages)], notes)
    return {"items": len(said), "speakers": speakers, "agreement": alike, "notes": notes}


def _read(messages: Any, eos: int | None) -> Any:
    vectors = continuous_vectors(messages)
    return as_messages(messages, eos) if vectors is None else vectors


def _measures(
    meanings: Any, said: Any, distance: Distance, constant_step: bool, vocab_size: int | None
) -> dict[str, Callable[[], float]]:
    tre_items = CONSTANT_STEP_ITEMS if constant_step else MAX_ITEMS
    fitted = partial(tre, constant_step=constant_step, max_items=tre_items, vocab_size=vocab_size)
    return {
        tre_name(constant_step): partial(fitted, meanings, said),
        "tre_score": partial(tre_score, meanings, said),
        "topsim": partial(topsim, meanings, said, message_distance=distance),
        "posdis": partial(posdis, meanings, said),
        "bosdis": partial(bosdis, meanings, said),
        "context_independence": partial(context_independence, meanings, said),
        "best_match": partial(best_match, meanings, said),
        "readability": partial(readability, meanings, said),
        "entropy": partial(entropy, said),
    }


def _agreement(languages: list[Messages], notes: list[str]) -> dict[str, float | None] | None:
    pairs = [*combinations(languages, 2)]
    if not pairs:
        return None
    if len(pairs) > MOST_PAIRS:
        notes.append(f"speakers: agreement is over a sample of {MOST_PAIRS} of the {len(pairs):,} pairs")
        pairs = [pairs[place] for place in np.asarray(sample(len(pairs), MOST_PAIRS, seed=0))]

    def over_pairs(shuffled: bool) -> float:
        return sum(agreement(*pair, shuffled=shuffled) for pair in pairs) / len(pairs)

    return {
        "mean": _noting(partial(over_pairs, shuffled=False), "speakers", notes),
        "shuffled": _noting(partial(over_pairs, shuffled=True), "speakers", notes),
    }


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
