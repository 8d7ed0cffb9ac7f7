"""What the page of any run with agents shows: learning curves, and the language."""

import dataclasses
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import UndefinedError
from matplotlib.ticker import MaxNLocator, PercentFormatter
from torch import Tensor

from egg_icc.data.items import Items
from egg_icc.data.readers.text import listed
from egg_icc.errors import InputError
from egg_icc.metrics.disentanglement import position_map
from egg_icc.metrics.information import column_entropies
from egg_icc.metrics.messages import as_messages
from egg_icc.metrics.summary import TRE_ITEMS
from egg_icc.reporting.curves import learning_curves
from egg_icc.reporting.dictionary import dictionary_section
from egg_icc.reporting.page import embed, figure, render, wrapped
from egg_icc.reporting.thumbnails import from_folder
from egg_icc.runs.agent_run import Run, end_symbol, language_of
from egg_icc.runs.config import RESULT
from egg_icc.runs.dictionary import DictionaryPlay, in_pointing
from egg_icc.runs.folders import read_log
from egg_icc.runs.measures import Measure
from egg_icc.store.migrations import has_first_measures, intervals_over

_MOST_ATTRIBUTES, _SAMPLES, _SHOWN_FEATURES = 20, 12, 10
_SIDE_BY_SIDE = 4  # speakers; a larger population gets a plot and a table for each four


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
    attributes, log, eos = run.items.all.attribute_values(), read_log(run.folder), end_symbol(run.agents)
    measured = run.result.get("language") or {"speakers": {}}
    if not isinstance(measured, dict) or not isinstance(measured.get("speakers"), dict):
        raise InputError(f"{run.folder / RESULT} is not the result of this run (its language has no speakers)")
    is_current = set(messages) <= set(measured["speakers"]) and not has_first_measures(run.result)
    values = {
        "name": run.folder.resolve().name,
        "config": dataclasses.asdict(run.config),
        "result": run.result,
        "intervals_over": intervals_over(run.result),
        "sizes": run.items.sizes,
        "notes": run.items.all.notes,
        "curves": learning_curves(log, curves, chance, run.result.get("best_epoch")) if log else None,
        "speakers": [*messages],
        "side_by_side": _SIDE_BY_SIDE,
        "language": measured if is_current else language_of(run, messages),
        "measured_anew": has_first_measures(run.result),
        "agents_named": [*messages][-len(run.agents) :],
        "most_bits": np.log2(len(attributes)),
        "tre_items": TRE_ITEMS,
        "positions": _positions(attributes, [*run.items.all.attributes], messages, eos),
        "all_attributes_shown": attributes.shape[1] <= _MOST_ATTRIBUTES,
        "samples": _samples(run, messages, eos),
    }
    try:
        return render(template, dictionary=dictionary_section(run, dictionary_play), **values, **more)
    except (UndefinedError, TypeError, AttributeError) as error:
        raise InputError(f"{run.folder / RESULT} is not the result of this run ({error})") from error


def _positions(attributes: Tensor, names: list[str], messages: dict[str, Tensor], eos: int | None) -> list[str]:
    maps = np.zeros((len(messages), len(names), max(said.shape[1] for said in messages.values())))
    for shares, said in zip(maps, messages.values(), strict=True):
        told = position_map(attributes, said, eos).T  # narrower if every message ends early
        shares[:, : told.shape[1]] = told
    bits = maps.max(axis=(0, 2)) * column_entropies(attributes.numpy())
    shown = np.sort(np.argsort(-bits, kind="stable")[:_MOST_ATTRIBUTES])
    by_speaker, labels = [*zip(messages, maps[:, shown], strict=True)], [names[index] for index in shown]
    n_columns, darkest = min(len(messages), _SIDE_BY_SIDE), max(maps[:, shown].max(), 0.1)
    rows = [dict(by_speaker[start : start + n_columns]) for start in range(0, len(messages), n_columns)]
    return [_row_of_maps(row, labels, n_columns, darkest) for row in rows]


def _row_of_maps(maps: dict[str, np.ndarray], names: list[str], n_columns: int, darkest: float) -> str:
    labels, n_lines = wrapped(names, 30)
    with figure(10, 1 + (0.04 + 0.16 * n_lines) * len(names)) as drawn, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        panels = drawn.subplots(1, n_columns, sharey=True, squeeze=False)[0]
        for axes, (speaker, shares) in zip(panels, maps.items(), strict=False):
            edges = np.arange(shares.shape[1] + 1) - 0.5, np.arange(len(names) + 1) - 0.5
            cells = axes.pcolormesh(*edges, shares, cmap="Blues", vmin=0, vmax=darkest)
            axes.set(title=speaker.replace("_", " ").capitalize(), xlabel="position", ylim=(len(names) - 0.5, -0.5))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        for spare in panels[len(maps) :]:
            spare.set_axis_off()
        panels[0].set_yticks(range(len(names)), labels)
        drawn.colorbar(cells, ax=panels, format=PercentFormatter(1, decimals=0), pad=0.02)
        return embed(drawn)


def _samples(run: Run, messages: dict[str, Tensor], eos: int | None) -> list[dict[str, Any]]:
    """The first test items. Each symbol is paired with whether all the speakers have it at that position."""
    items, start, samples = run.items.all, sum(run.items.sizes[:2]), []
    folder = Path(run.config.dataset).expanduser()
    pictures = from_folder(folder, items.names[start : start + _SAMPLES]) if folder.is_dir() else {}
    for row in range(start, min(start + _SAMPLES, len(items))):
        said = as_messages([symbols[row] for symbols in messages.values()], eos).lists()
        common = {place for place, column in enumerate(zip(*said, strict=False)) if len(set(column)) == 1}
        marked = [[(symbol, place in common) for place, symbol in enumerate(message)] for message in said]
        by_speaker = dict(zip(messages, marked, strict=True))
        picture = pictures.get(items.names[row])
        features = "" if picture or run.config.source == "shapes" else _describe(items, row)
        samples.append({"name": items.names[row], "features": features, "picture": picture, "messages": by_speaker})
    return samples


def _describe(items: Items, row: int) -> str:
    held = [(name, value) for name, value in zip(items.features, items.vectors[row].tolist(), strict=True) if value]
    return listed([name if value == 1 else f"{name}={value:.3g}" for name, value in held], _SHOWN_FEATURES)
