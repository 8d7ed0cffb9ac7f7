"""The items that a game's settings describe, in their parts."""

from dataclasses import replace
from pathlib import Path

from egg_icc.data import Items, concepts, shapes
from egg_icc.data.frequencies import as_shares, zipf
from egg_icc.data.pictures import picture_items
from egg_icc.data.readers.items import read_raw_items
from egg_icc.data.rounds import DistinctItems, check_context
from egg_icc.data.splits import (
    PARTS,
    Splits,
    shapes_sizes,
    split_by_combinations,
    split_items,
    split_shapes,
    unordered_digest,
    unsplit,
)
from egg_icc.errors import InputError
from egg_icc.runs.devices import choose_device
from egg_icc.runs.memory import Workload, check_memory
from egg_icc.runs.settings import RESNET, ZIPF, AgentSettings
from egg_icc.store.migrations import took_frequency_for_a_feature, was_scaled_by_all_items

MAX_CONTEXT = 1000


def load_items(config: AgentSettings, workload: Workload, halves: bool = False) -> Splits:
    """Too few or too many for the `workload` are refused. With `halves`, SHAPES has two training sets."""
    items, named = _in_their_parts(config, workload, halves), getattr(config, "frequencies", None)
    if named in (None, ZIPF):
        frequencies = zipf(len(items.all), config.data_seed) if named else None
        return replace(items, all=replace(items.all, frequencies=frequencies))
    if (found := items.all.frequencies) is None:
        raise InputError(f"--frequencies {named} needs a table with that column, and {config.dataset} is none")
    as_shares(items.frequencies_in("train"), items.sizes[0], "frequencies of the training items")
    return replace(items, source=items.unordered_digest() + unordered_digest(found[:, None])[:16])


def _in_their_parts(config: AgentSettings, workload: Workload, halves: bool) -> Splits:
    if config.dataset == "concepts":
        return in_parts(config, workload, concepts(config.data_path, config.reading))
    if config.dataset != "shapes":
        return _own_items(config, workload)
    sizes = (config.n_train, 0, 0) if config.split == "none" else shapes_sizes(config.n_train, halves)
    _check_sizes(config, workload, sizes, config.n_attributes * config.n_values)
    if config.split == "none":
        return Splits(shapes(config.n_train, config.n_attributes, config.n_values, config.data_seed), sizes)
    items = split_shapes(config.n_train, config.n_attributes, config.n_values, config.data_seed, halves)
    if config.split == "combinations":
        return split_by_combinations(items.all, config.data_seed, workload.context_size, items.sizes)
    return items


def in_parts(config: AgentSettings, workload: Workload, found: Items) -> Splits:
    """Split items from a file or a folder."""
    least = 0 if config.source == "concepts" else workload.context_size
    if config.split == "none":
        items = unsplit(found, config.data_seed)
    elif config.split == "combinations":
        items = split_by_combinations(found, config.data_seed, least)
    else:
        together = config.equal_items == "together"
        items = split_items(found, config.data_seed, least, together, True)
    check_items(config, workload, items)
    return items


def _own_items(config: AgentSettings, workload: Workload) -> Splits:
    path = Path(config.dataset).expanduser()
    if path.is_dir():
        if config.columns:
            raise InputError(f"--columns is for a table, and {path} is a folder")
        raw = picture_items(path, config.encoder, device=str(choose_device(config)), quiet=config.quiet)
    elif config.encoder != RESNET:
        raise InputError(f"--encoder is for a folder of pictures, and {path} is not a folder")
    else:
        named = getattr(config, "frequencies", None)
        columns = [*(config.columns or "").split(), *[f"frequency={named}"] * (named not in (None, ZIPF))]
        finds = not took_frequency_for_a_feature(config.folder())
        raw = read_raw_items(config.dataset, columns=columns, encoding=config.encoding, finds_frequencies=finds)
    raw.items.notes.append(f"in all, {len(raw.items):,} items with {len(raw.items.features):,} features")
    if config.standardise == "off":
        return in_parts(config, workload, raw.items)
    items = in_parts(config, workload, raw.scaled())  # this scale only tells which items are equal
    return items if raw.numbers and was_scaled_by_all_items(config.folder()) else raw.rescale(items)


def check_items(config: AgentSettings, workload: Workload, items: Splits) -> None:
    _check_sizes(config, workload, items.sizes, len(items.all.features))
    for part in PARTS:
        distinct = DistinctItems(getattr(items, part))
        distinct.check_context(workload.context_size, f"the {part} split")


def _check_sizes(config: AgentSettings, workload: Workload, sizes: tuple[int, int, int], n_features: int) -> None:
    size, part = min(zip(sizes, PARTS, strict=True)) if config.split != "none" else (sizes[0], PARTS[0])
    if workload.context_size > MAX_CONTEXT and size >= MAX_CONTEXT:
        raise InputError(f"--context_size can be at most {MAX_CONTEXT}, not {workload.context_size}")
    check_context(workload.context_size, size, f"the {part} split")
    check_memory(config, workload, sizes, n_features)
