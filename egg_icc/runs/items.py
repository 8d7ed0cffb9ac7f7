"""The items that a game's settings describe, in their parts."""

from dataclasses import replace
from pathlib import Path

from egg_icc.data import Items, concepts, shapes
from egg_icc.data.frequencies import as_shares, zipf
from egg_icc.data.pictures import picture_items
from egg_icc.data.rare_values import split_by_rare_values
from egg_icc.data.readers.items import read_raw_items
from egg_icc.data.rounds import DistinctItems, check_context
from egg_icc.data.scales import RawItems
from egg_icc.data.splits import (
    PARTS,
    Splits,
    shapes_sizes,
    split_by_combinations,
    split_items,
    split_shapes,
    unordered_digest,
    unsplit,
    with_fewer_training_items,
)
from egg_icc.errors import InputError
from egg_icc.runs.agent_config import ItemConfig
from egg_icc.runs.checkpoint import read_checkpoint, reading_checkpoint
from egg_icc.runs.config import CHECKPOINT
from egg_icc.runs.devices import choose_device
from egg_icc.runs.folders import keeps_its_items
from egg_icc.runs.memory import Workload, check_memory
from egg_icc.runs.settings import OWN_ENCODER, SCENES, ZIPF

MAX_CONTEXT = 1000


def load_items(
    config: ItemConfig, workload: Workload, *, halves: bool = False, frequencies: str | None = None
) -> Splits:
    """Too few or too many for the `workload` are refused. With `halves`, SHAPES has two training sets.

    `frequencies` is `zipf`, or the name of a table's column.
    """
    if keeps_its_items(config.folder()):
        path = config.folder() / CHECKPOINT
        with reading_checkpoint(path):
            return Splits.from_stored(read_checkpoint(path))
    column = None if frequencies == ZIPF else frequencies
    if config.dataset == "shapes":
        items = _shapes(config, workload, halves)
    elif config.dataset == "concepts":
        items = in_parts(config, workload, concepts(config.data_path, config.reading))
    else:
        items = _own_items(config, workload, column)
    if column is None:
        drawn = zipf(len(items.all), config.data_seed) if frequencies else None
        return replace(items, all=replace(items.all, frequencies=drawn))
    if items.all.frequencies is None:
        raise InputError(f"--frequencies {column} needs a table with that column, and {config.dataset} is none")
    as_shares(items.frequencies_in("train"), items.sizes[0], "frequencies of the training items")
    return items


def _shapes(config: ItemConfig, workload: Workload, halves: bool) -> Splits:
    n_train = config.n_train
    assert n_train is not None  # SHAPES has a preset
    sizes = (n_train, 0, 0) if config.split == "none" else shapes_sizes(n_train, halves)
    _check_sizes(config, workload, sizes, config.n_attributes * config.n_values)
    if config.split == "none":
        return Splits(shapes(n_train, config.n_attributes, config.n_values, config.data_seed), sizes)
    if config.split == "values":
        n_items = min(sum(sizes), config.n_values**config.n_attributes)
        found = shapes(n_items, config.n_attributes, config.n_values, config.data_seed)
        return split_by_rare_values(found, config.data_seed, workload.context_size)
    items = split_shapes(n_train, config.n_attributes, config.n_values, config.data_seed, halves)
    if config.split == "combinations":
        return split_by_combinations(items.all, config.data_seed, workload.context_size, items.sizes)
    return items


def in_parts(config: ItemConfig, workload: Workload, found: Items) -> Splits:
    """Split items from a file or a folder."""
    least = 0 if config.source == "concepts" else workload.context_size
    if config.split == "none":
        items = unsplit(found, config.data_seed)
    elif config.split == "combinations":
        items = split_by_combinations(found, config.data_seed, least)
    elif config.split == "values":
        if config.n_train is not None:
            raise InputError("--n_train could drop the few examples that --split values keeps; leave one of them out")
        items = split_by_rare_values(found, config.data_seed, least)
    else:
        together = config.equal_items == "together"
        items = split_items(found, config.data_seed, least, together, distinct=True)
    if config.n_train is not None:
        items = with_fewer_training_items(items, config.n_train, config.data_seed)
    check_items(config, workload, items)
    return items


def _own_items(config: ItemConfig, workload: Workload, frequency_column: str | None) -> Splits:
    raw = _read(config, frequency_column)
    raw.items.notes.append(f"in all, {len(raw.items):,} items with {len(raw.items.features):,} features")
    if config.standardise == "off":
        items = in_parts(config, workload, raw.items)
    else:
        # The scale of all the items only tells which of them are equal. The agents get that of the training items.
        items = raw.rescale(in_parts(config, workload, raw.scaled()))
    if frequency_column and raw.items.frequencies is not None:
        of_frequencies = unordered_digest(raw.items.frequencies[:, None])[:16]
        return replace(items, source=items.unordered_digest() + of_frequencies)
    return items


def _read(config: ItemConfig, frequency_column: str | None) -> RawItems:
    path = Path(config.dataset).expanduser()
    if config.encoder == OWN_ENCODER or (config.dataset == SCENES and not path.exists()):
        raise InputError(f"only the reference game plays on raw pixels, and this is the {config.GAME} game")
    if path.is_dir():
        return picture_items(path, config.encoder, device=str(choose_device(config)), quiet=config.quiet)
    columns = (config.columns or "").split()
    if frequency_column:
        columns.append(f"frequency={frequency_column}")
    return read_raw_items(config.dataset, columns=columns, encoding=config.encoding)


def check_items(config: ItemConfig, workload: Workload, items: Splits) -> None:
    _check_sizes(config, workload, items.sizes, len(items.all.features))
    for part in PARTS:
        distinct = DistinctItems(getattr(items, part))
        distinct.check_context(workload.context_size, f"the {part} split")


def _check_sizes(config: ItemConfig, workload: Workload, sizes: tuple[int, int, int], n_features: int) -> None:
    size, part = min(zip(sizes, PARTS, strict=True)) if config.split != "none" else (sizes[0], PARTS[0])
    if workload.context_size > MAX_CONTEXT and size >= MAX_CONTEXT:
        raise InputError(f"--context_size can be at most {MAX_CONTEXT}, not {workload.context_size}")
    check_context(workload.context_size, size, f"the {part} split")
    check_memory(config, workload, sizes, n_features)
