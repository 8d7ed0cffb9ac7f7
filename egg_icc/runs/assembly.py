"""The agents and rounds that a game's settings describe."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent
from egg_icc.data.loaders import Rounds
from egg_icc.data.rounds import Batch
from egg_icc.data.splits import Splits
from egg_icc.data.variants import Variants
from egg_icc.engine import LoggingStrategy
from egg_icc.play.signalling import SignallingGame
from egg_icc.runs.devices import choose_device
from egg_icc.runs.memory import VALIDATION_ROUNDS, Workload
from egg_icc.runs.randomness import Stream
from egg_icc.runs.settings import AgentSettings, ItemSettings


def settings_for(kind: Callable[..., Any], config: AgentSettings) -> dict[str, Any]:
    """The settings that have the names of its arguments. So a new flag and a new argument need no line here."""
    return {name: getattr(config, name) for name in inspect.signature(kind).parameters if hasattr(config, name)}


def build_agents(config: AgentSettings, n_features: int, n_agents: int = 2, **more: Any) -> list[DualRoleAgent]:
    """`more` are arguments of a `DualRoleAgent` that are no flags of the game."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(Stream.WEIGHTS.seed(config.random_seed))
        return [DualRoleAgent(n_features, **settings_for(DualRoleAgent, config) | more) for _ in range(n_agents)]


def noise_generator(config: AgentSettings) -> torch.Generator:
    return torch.Generator(choose_device(config)).manual_seed(Stream.NOISE.seed(config.random_seed))


def game_options(config: AgentSettings) -> dict[str, Any]:
    """The arguments of a `SignallingGame`, but for its agents."""
    own = {"train_logging_strategy": LoggingStrategy.minimal(), "generator": noise_generator(config)}
    return settings_for(SignallingGame, config) | own


def trained_parameters(game: SignallingGame) -> list[nn.Parameter]:
    """A role that is never played stays out of the optimiser, and so exactly as it began."""
    everyone = range(len(game.agents))
    speakers = everyone if game.self_play or game.imitation else {speaker for speaker, _ in game.pairs}
    listeners = everyone if game.self_play else {listener for _, listener in game.pairs}
    speaking = [part for i in speakers for part in (game.agents[i].speaking_embeddings, game.agents[i].decoder)]
    listening = [part for i in listeners for part in (game.agents[i].listening_embeddings, game.agents[i].encoder)]
    used = set(nn.ModuleList(speaking + listening).parameters())
    return [parameter for parameter in game.parameters() if parameter in used]


def training_rounds(
    config: ItemSettings, workload: Workload, items: Splits, targets: Tensor, rng: np.random.Generator, **options: Any
) -> Rounds:
    """Rounds about some of the training items, in which no variant is a held-out item. `options` are for `Rounds`."""
    if options.get("recombine") or options.get("near"):
        widths, held_out = list(items.all.attributes.values()), items.all.vectors[items.sizes[0] :]
        combinations = config.split == "combinations"
        options["variants"] = Variants(targets, widths, held_out, combinations=combinations)
    options["weights"] = items.frequencies_in("train")
    return Rounds(targets, workload.context_size, config.batch_size, seed=rng, **options)


def validation_rounds(
    config: ItemSettings, workload: Workload, items: Tensor, speaker: int | None = None
) -> list[Batch]:
    """The same rounds every epoch, so that a change in accuracy comes from the agents. A small split is drawn often."""
    rng, size = Stream.VALIDATION.numpy(config.random_seed), workload.context_size
    rounds = Rounds(items[:VALIDATION_ROUNDS], size, 256, seed=rng, speaker=speaker)
    batches = [batch for _ in range(max(200 // len(items), 1)) for batch in rounds]
    if len(items) > 256:
        return batches
    targets, places, contexts = (torch.cat([batch[part] for batch in batches]) for part in range(3))  # type: ignore[misc]
    return [(targets, places, contexts, batches[0][3])]
