"""The items, agents, game and loaders that a resolved `Config` describes."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from egg_icc.agents import DualRoleAgent
from egg_icc.data import Items, concepts
from egg_icc.data.loaders import Rounds, TakingTurns
from egg_icc.data.pictures import picture_items
from egg_icc.data.readers.items import read_raw_items
from egg_icc.data.rounds import Batch, DistinctItems, check_context
from egg_icc.data.splits import PARTS, Splits, shapes_sizes, split_by_combinations, split_items, split_shapes
from egg_icc.data.variants import Variants
from egg_icc.engine import LoggingStrategy
from egg_icc.errors import InputError
from egg_icc.play import ReferenceGame
from egg_icc.play.pairs import Pair, full, ring
from egg_icc.settings.reference import MAX_CONTEXT, RESNET, Resolved
from egg_icc.store.migrations import was_scaled_by_all_items
from egg_icc.training.devices import choose_device
from egg_icc.training.memory import VALIDATION_ROUNDS, check_memory
from egg_icc.training.randomness import Stream


def load_items(config: Resolved) -> Splits:
    n_pairs, halves = len(pairs_of(config)), config.roles == "both"
    if config.dataset == "shapes":
        _check_context(config, shapes_sizes(config.n_train, halves))
        check_memory(config, shapes_sizes(config.n_train, halves), config.n_attributes * config.n_values, n_pairs)
        items = split_shapes(config.n_train, config.n_attributes, config.n_values, config.data_seed, halves)
        if config.split == "combinations":
            return split_by_combinations(items.all, config.data_seed, config.context_size, items.sizes)
        return items
    if config.dataset == "concepts":
        return split(config, concepts(config.data_path, config.reading))
    return _own_items(config)


def split(config: Resolved, found: Items) -> Splits:
    """Items from a file or a folder, in their parts."""
    least = 0 if config.dataset == "concepts" else config.context_size
    if config.split == "combinations":
        items = split_by_combinations(found, config.data_seed, least)
    else:
        items = split_items(
            found, config.data_seed, least, config.equal_items == "together", not config.twin_distractors
        )
    _check_context(config, items.sizes)
    check_distinct(config, items)
    check_memory(config, items.sizes, len(found.features), len(pairs_of(config)))
    return items


def _own_items(config: Resolved) -> Splits:
    path = Path(config.dataset).expanduser()
    if path.is_dir():
        if config.columns:
            raise InputError(f"--columns is for a table, and {path} is a folder")
        device = str(choose_device(config))
        raw = picture_items(path, config.encoder, device=device, quiet=config.quiet)
    elif config.encoder != RESNET:
        raise InputError(f"--encoder is for a folder of pictures, and {path} is not a folder")
    else:
        raw = read_raw_items(config.dataset, columns=config.columns, encoding=config.encoding)
    raw.items.notes.append(f"in all, {len(raw.items):,} items with {len(raw.items.features):,} features")
    if config.standardise == "off":
        return split(config, raw.items)
    items = split(config, raw.scaled())  # this scale only tells which items are equal
    return items if raw.numbers and was_scaled_by_all_items(config.folder()) else raw.rescale(items)


def _check_context(config: Resolved, sizes: tuple[int, int, int]) -> None:
    size, part = min(zip(sizes, PARTS, strict=True))
    if config.context_size > MAX_CONTEXT and size >= MAX_CONTEXT:
        raise InputError(f"--context_size can be at most {MAX_CONTEXT}, not {config.context_size}")
    check_context(config.context_size, size, f"the {part} split")


def check_distinct(config: Resolved, items: Splits) -> None:
    for part in PARTS:
        DistinctItems(getattr(items, part), config.twin_distractors).check_context(
            config.context_size, f"the {part} split"
        )


def pairs_of(config: Resolved) -> list[Pair]:
    return full(config.n_agents) if config.roles == "both" or config.graph == "full" else ring(config.n_agents)


def tested_pairs(config: Resolved) -> list[Pair]:
    """The pairs that train on items like the validation and test items."""
    return [(0, 1)] if config.roles == "both" else pairs_of(config)


def settings_for(kind: Callable[..., Any], config: Resolved) -> dict[str, Any]:
    """The settings that have the names of its arguments. So a new flag and a new argument need no line here."""
    return {name: getattr(config, name) for name in inspect.signature(kind).parameters if hasattr(config, name)}


def build_agents(config: Resolved, n_features: int, n_agents: int | None = None) -> list[DualRoleAgent]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(Stream.WEIGHTS.seed(config.random_seed))
        options = settings_for(DualRoleAgent, config)
        return [DualRoleAgent(n_features, **options) for _ in range(n_agents or config.n_agents)]


def noise_generator(config: Resolved, device: torch.device) -> torch.Generator:
    return torch.Generator(device).manual_seed(Stream.NOISE.seed(config.random_seed))


def game_options(config: Resolved, device: torch.device) -> dict[str, Any]:
    """The arguments of a `ReferenceGame`, but for its agents."""
    return settings_for(ReferenceGame, config) | {
        "pairs": pairs_of(config),
        "in_batch": config.in_batch == "on",
        "train_logging_strategy": LoggingStrategy.minimal(),
        "generator": noise_generator(config, device),
    }


def trained_parameters(game: ReferenceGame) -> list[nn.Parameter]:
    """A role that is never played stays out of the optimiser, and so exactly as it began."""
    everyone = range(len(game.agents))
    speakers = everyone if game.self_play or game.imitation else {speaker for speaker, _ in game.pairs}
    listeners = everyone if game.self_play else {listener for _, listener in game.pairs}
    speaking = [part for i in speakers for part in (game.agents[i].speaking_embeddings, game.agents[i].decoder)]
    listening = [part for i in listeners for part in (game.agents[i].listening_embeddings, game.agents[i].encoder)]
    used = set(nn.ModuleList(speaking + listening).parameters())
    return [parameter for parameter in game.parameters() if parameter in used]


def training_rounds(config: Resolved, items: Splits, rng: np.random.Generator) -> TakingTurns:
    """With both roles, Alice's batches from the first half alternate with Bob's from the second."""
    halves, widths = items.train.chunk(2 if config.roles == "both" else 1), list(items.all.attributes.values())
    held_out, varied = items.all.vectors[items.sizes[0] :], config.recombine or config.near_distractors
    passes = -(-config.min_batches // -(-len(halves[0]) // config.batch_size))
    return TakingTurns(
        [
            Rounds(
                half,
                config.context_size,
                config.batch_size,
                seed=rng,
                speaker=speaker if config.roles == "both" else None,
                variants=Variants(
                    half,
                    widths,
                    held_out,
                    combinations=config.split == "combinations",
                    twin_distractors=config.twin_distractors,
                )
                if varied
                else None,
                recombine=config.recombine,
                near=config.near_distractors,
                twin_distractors=config.twin_distractors,
            )
            for speaker, half in enumerate(halves)
        ]
        * passes
    )


def validation_rounds(config: Resolved, items: Splits) -> list[Batch]:
    """The same rounds every epoch, so that a change in accuracy comes from the agents. A small split is drawn often."""
    rng, speaker = Stream.VALIDATION.numpy(config.random_seed), 0 if config.roles == "both" else None
    rounds = Rounds(
        items.val[:VALIDATION_ROUNDS],
        config.context_size,
        256,
        seed=rng,
        speaker=speaker,
        twin_distractors=config.twin_distractors,
    )
    batches = [batch for _ in range(max(200 // len(items.val), 1)) for batch in rounds]
    if len(items.val) > 256:
        return batches
    targets, places, contexts = (torch.cat([batch[part] for batch in batches]) for part in range(3))  # type: ignore[misc]
    return [(targets, places, contexts, batches[0][3])]
