"""The part of a result that is alike in every game with one message for each item."""

from typing import Any

from egg_icc.data.splits import Splits, leak_warning
from egg_icc.runs.dictionary import DictionaryPlay, dictionary_figures
from egg_icc.runs.frequencies import length_figures
from egg_icc.runs.language import language_of
from egg_icc.runs.run import Run


def item_figures(run: Run, items: Splits, dictionary_play: DictionaryPlay) -> dict[str, Any]:
    """`items` are the run's as they were loaded, since a stored copy no longer knows the digest of its source."""
    figures = {"intervals_over": "items", "dictionary": dictionary_figures(run, dictionary_play), **length_figures(run)}
    if not items.holds_out:
        figures["tested_on"] = "training items"
    if run.config.source != "shapes":
        figures["items_digest"] = items.unordered_digest()
        figures["data_warning"] = leak_warning(items.all.inputs, items.parts)
    if run.config.metrics:
        figures["language"] = language_of(run, run.messages())
    return figures
