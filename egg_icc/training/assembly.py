"""The items, agents, game and loaders that a resolved `Config` describes."""

from typing import Any

import numpy as np
import psutil
import torch
from torch import nn

from egg_icc.agents import DualRoleAgent
from egg_icc.data import concepts, read_items
from egg_icc.data.loaders import Rounds, TakingTurns
from egg_icc.data.rounds import Batch, check_context
from egg_icc.data.splits import PARTS, Splits, split_items, split_shapes
from egg_icc.data.variants import Variants
from egg_icc.errors import InputError
from egg_icc.play import ReferenceGame
from egg_icc.play.pairs import Pair, full, ring
from egg_icc.training.randomness import Stream

Resolved = Any
"""A `Config` after `resolved()`, in which no recipe field is None."""

_VALIDATION_ROUNDS = 2000


def load_items(config: Resolved) -> Splits:
    if config.dataset == "shapes":
        n_features, n_items = (
            config.n_attributes * config.n_values,
            config.n_train * (2.3 if config.roles == "both" else 1.3),
        )
        _check_memory(config, n_items, n_features)
        items = split_shapes(
            config.n_train, config.n_attributes, config.n_values, config.data_seed, config.roles == "both"
        )
    else:
        found = (
            concepts(config.data_path, config.reading) if config.dataset == "concepts" else read_items(config.dataset)
        )
        _check_memory(config, *found.vectors.shape)
        items = split_items(found, config.data_seed, least=0 if config.dataset == "concepts" else config.context_size)
    size, part = min(zip(items.sizes, PARTS, strict=True))
    check_context(config.context_size, size, f"the {part} split")
    return items


def _check_memory(config: Resolved, n_items: float, n_features: int) -> None:
    """Refuse settings that cannot fit. The estimate errs low, so nothing that would fit is refused."""
    hidden, length, speakers = config.hidden, config.max_len, config.n_agents if config.self_play else 1
    weights = config.n_agents * hidden * (n_features + config.vocab_size + 8 * hidden * config.n_layers)
    batch = min(config.batch_size, n_items)
    listeners = len(pairs_of(config)) + speakers
    floats = {
        "--hidden, --vocab_size, --n_layers or --n_agents": 5 * weights,  # with gradients, optimiser and best copy
        "the number of items or features": 2 * n_items * n_features,
        "--batch_size or --context_size": batch
        * (config.context_size * n_features + batch * (config.in_batch == "on")),
        "--batch_size, --max_len or --vocab_size": batch * length * listeners * (2 * config.vocab_size + 4 * hidden),
    }
    needed, memory = 4 * sum(floats.values()), psutil.virtual_memory().total
    if needed > memory:
        raise InputError(
            f"these settings need over {needed / 2**30:,.0f} GB, but this machine has {memory / 2**30:.0f} GB; "
            f"lower {max(floats, key=floats.__getitem__)}"
        )


def pairs_of(config: Resolved) -> list[Pair]:
    return full(config.n_agents) if config.roles == "both" or config.graph == "full" else ring(config.n_agents)


def tested_pairs(config: Resolved) -> list[Pair]:
    """The pairs that train on items like the validation and test items."""
    return [(0, 1)] if config.roles == "both" else pairs_of(config)


def build_agents(config: Resolved, n_features: int) -> list[DualRoleAgent]:
    settings = (
        *("vocab_size", "max_len", "hidden", "arch", "sharing", "channel", "eos", "n_heads", "n_layers"),
        *("temperature", "dropout", "input_dropout", "item_scale", "logit_scale", "score_scale"),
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
    rounds = Rounds(items.val[:_VALIDATION_ROUNDS], config.context_size, 256, seed=rng, speaker=speaker)
    batches = [batch for _ in range(max(200 // len(items.val), 1)) for batch in rounds]
    if len(items.val) > 256:
        return batches
    targets, places, contexts = (torch.cat([batch[part] for batch in batches]) for part in range(3))  # type: ignore[misc]
    return [(targets, places, contexts, batches[0][3])]
