"""The items, agents, game and loaders that a resolved `Config` describes."""

import numpy as np
import torch
from torch import nn

from egg_icc.agents import DualRoleAgent
from egg_icc.data import Items, concepts, read_items
from egg_icc.data.loaders import Rounds, TakingTurns
from egg_icc.data.rounds import Batch, check_context
from egg_icc.data.splits import PARTS, Splits, shapes_sizes, split_items, split_shapes
from egg_icc.data.variants import Variants
from egg_icc.engine import LoggingStrategy
from egg_icc.errors import InputError
from egg_icc.play import ReferenceGame
from egg_icc.play.pairs import Pair, full, ring
from egg_icc.settings.reference import MAX_CONTEXT, Resolved
from egg_icc.training.memory import VALIDATION_ROUNDS, check_memory
from egg_icc.training.randomness import Stream


def load_items(config: Resolved) -> Splits:
    n_pairs, halves = len(pairs_of(config)), config.roles == "both"
    if config.dataset == "shapes":
        _check_context(config, shapes_sizes(config.n_train, halves))
        check_memory(config, shapes_sizes(config.n_train, halves), config.n_attributes * config.n_values, n_pairs)
        items = split_shapes(config.n_train, config.n_attributes, config.n_values, config.data_seed, halves)
    else:
        own = config.dataset != "concepts"
        found = _own_items(config) if own else concepts(config.data_path, config.reading)
        items = split_items(
            found, config.data_seed, config.context_size if own else 0, config.equal_items == "together"
        )
        _check_context(config, items.sizes)
        check_memory(config, items.sizes, len(found.features), n_pairs)
    return items


def _own_items(config: Resolved) -> Items:
    items = read_items(
        config.dataset, columns=config.columns, encoding=config.encoding, standardise=config.standardise == "auto"
    )
    items.notes.append(f"in all, {len(items):,} items with {len(items.features):,} features")
    return items


def _check_context(config: Resolved, sizes: tuple[int, int, int]) -> None:
    size, part = min(zip(sizes, PARTS, strict=True))
    if config.context_size > MAX_CONTEXT and size >= MAX_CONTEXT:
        raise InputError(f"--context_size can be at most {MAX_CONTEXT}, not {config.context_size}")
    check_context(config.context_size, size, f"the {part} split")


def pairs_of(config: Resolved) -> list[Pair]:
    return full(config.n_agents) if config.roles == "both" or config.graph == "full" else ring(config.n_agents)


def tested_pairs(config: Resolved) -> list[Pair]:
    """The pairs that train on items like the validation and test items."""
    return [(0, 1)] if config.roles == "both" else pairs_of(config)


def build_agents(config: Resolved, n_features: int) -> list[DualRoleAgent]:
    settings = (
        *("vocab_size", "max_len", "hidden", "arch", "sharing", "channel", "eos", "n_heads", "n_layers"),
        *(
            "temperature",
            "dropout",
            "input_dropout",
            "item_scale",
            "logit_scale",
            "score_scale",
            "attention_init",
            "kernels",
        ),
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(Stream.WEIGHTS.seed(config.random_seed))
        options = {name: getattr(config, name) for name in settings}
        return [DualRoleAgent(n_features, **options) for _ in range(config.n_agents)]


def build_game(config: Resolved, n_features: int, device: torch.device) -> ReferenceGame:
    return ReferenceGame(
        build_agents(config, n_features),
        pairs_of(config),
        config.self_play,
        imitation=config.imitation,
        in_batch=config.in_batch == "on",
        length_cost=config.length_cost,
        entropy_bonus=config.entropy_bonus,
        train_logging_strategy=LoggingStrategy.minimal(),
        generator=torch.Generator(device).manual_seed(Stream.NOISE.seed(config.random_seed)),
    ).to(device)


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
    return TakingTurns(
        [
            Rounds(
                half,
                config.context_size,
                config.batch_size,
                seed=rng,
                speaker=speaker if config.roles == "both" else None,
                variants=Variants(half, widths, held_out) if varied else None,
                recombine=config.recombine,
                near=config.near_distractors,
            )
            for speaker, half in enumerate(halves)
        ]
    )


def validation_rounds(config: Resolved, items: Splits) -> list[Batch]:
    """The same rounds every epoch, so that a change in accuracy comes from the agents. A small split is drawn often."""
    rng, speaker = Stream.VALIDATION.numpy(config.random_seed), 0 if config.roles == "both" else None
    rounds = Rounds(items.val[:VALIDATION_ROUNDS], config.context_size, 256, seed=rng, speaker=speaker)
    batches = [batch for _ in range(max(200 // len(items.val), 1)) for batch in rounds]
    if len(items.val) > 256:
        return batches
    targets, places, contexts = (torch.cat([batch[part] for batch in batches]) for part in range(3))  # type: ignore[misc]
    return [(targets, places, contexts, batches[0][3])]
