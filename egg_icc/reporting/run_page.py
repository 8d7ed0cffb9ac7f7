"""What the page of any run with agents shows: learning curves, and the language."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import UndefinedError
from torch import Tensor

from egg_icc.data.items import Items
from egg_icc.data.readers.text import listed
from egg_icc.errors import InputError
from egg_icc.metrics.messages import as_messages
from egg_icc.metrics.summary import TRE_ITEMS
from egg_icc.reporting.curves import language_curves, learning_curves, with_chance
from egg_icc.reporting.dictionary import dictionary_section
from egg_icc.reporting.lengths import length_plot
from egg_icc.reporting.maps import MOST_ATTRIBUTES, draw_positions, position_shares
from egg_icc.reporting.page import embed, figure, render
from egg_icc.reporting.thumbnails import from_folder, of_items
from egg_icc.reporting.word_pictures import word_rows
from egg_icc.runs.config import RESULT
from egg_icc.runs.dictionary import DictionaryPlay, in_pointing
from egg_icc.runs.folders import read_log
from egg_icc.runs.language import end_symbol, language_of
from egg_icc.runs.measures import Measure
from egg_icc.runs.run import Run

_SAMPLES = 12
_SAMPLES_OF_A_POPULATION = 4
_SHOWN_FEATURES = 10
_SIDE_BY_SIDE = 4  # speakers; a larger population gets a table for each four


def run_page(
    template: Path,
    run: Run,
    messages: dict[str, Tensor],
    curves: Mapping[str, Measure],
    chance: float | None,
    dictionary_play: DictionaryPlay = in_pointing,
    **more: Any,
) -> str:
    """Fill a template that extends `run.html`. A run that is still training gets the page of its last checkpoint."""
    log = read_log(run.folder)
    eos = end_symbol(run.agents)
    measured = run.result.get("language") or {"speakers": {}}
    if not isinstance(measured, dict) or not isinstance(measured.get("speakers"), dict):
        raise InputError(f"{run.folder / RESULT} is not the result of this run (its language has no speakers)")
    is_complete = all("readability" in measured["speakers"].get(speaker, ()) for speaker in messages)
    values = {
        "name": run.folder.resolve().name,
        "config": dataclasses.asdict(run.config),
        "result": run.result,
        "test_items": "test items" if run.items.holds_out else "training items",
        "sizes": run.items.sizes,
        "notes": run.items.all.notes,
        "curves": learning_curves(log, with_chance(curves, chance), run.result),
        "language_curves": language_curves(log, run.result.get("best_epoch")),
        "speakers": [*messages],
        "side_by_side": _SIDE_BY_SIDE,
        "language": measured if is_complete else language_of(run, messages),
        "measured_anew": set(messages) <= set(measured["speakers"]) and not is_complete,
        "agents_named": [*messages][-len(run.agents) :],
        "most_bits": np.log2(len(run.items.all)),
        "tre_items": TRE_ITEMS,
        "lengths": length_plot(run),
        "positions": _positions(run.items.all, messages, eos),
        "n_attributes": len(run.items.all.schema),
        "most_attributes": MOST_ATTRIBUTES,
        "samples": _samples(run, messages, eos),
    }
    try:
        dictionary = dictionary_section(run, dictionary_play)
        word_pictures = word_rows(run, dictionary.get("by_symbol", {}))
        return render(template, dictionary=dictionary, word_pictures=word_pictures, **values, **more)
    except (UndefinedError, TypeError, AttributeError) as error:
        raise InputError(f"{run.folder / RESULT} is not the result of this run ({error})") from error


def _positions(items: Items, messages: dict[str, Tensor], eos: int | None) -> list[str]:
    names, maps = position_shares(items, messages, eos)
    plots = []
    for speaker, shares in zip(messages, maps, strict=True):
        with figure() as drawn:
            draw_positions(drawn.add_subplot(), speaker, names, shares, maps.max())
            plots.append(embed(drawn, f"positions {speaker}"))
    return plots


def _samples(run: Run, messages: dict[str, Tensor], eos: int | None) -> list[dict[str, Any]]:
    """The first test items. Each symbol is paired with whether all the speakers have it at that position."""
    items = run.items.all
    n_samples = _SAMPLES if len(messages) <= _SIDE_BY_SIDE else _SAMPLES_OF_A_POPULATION
    rows = range(len(items))[run.items.rows_of("test")][:n_samples]
    folder = Path(run.config.dataset).expanduser()
    pictures = of_items(run.items.part("test", n_samples))
    if not pictures and folder.is_dir():
        pictures = from_folder(folder, [items.names[row] for row in rows])
    samples = []
    for row in rows:
        said = as_messages([symbols[row] for symbols in messages.values()], eos).lists()
        common = {place for place, column in enumerate(zip(*said, strict=False)) if len(set(column)) == 1}
        marked = [[(symbol, place in common) for place, symbol in enumerate(message)] for message in said]
        by_speaker = dict(zip(messages, marked, strict=True))
        picture = pictures.get(items.names[row])
        features = "" if picture or run.config.source == "shapes" else listed(items.describe(row), _SHOWN_FEATURES)
        samples.append({"name": items.names[row], "features": features, "picture": picture, "messages": by_speaker})
    return samples
