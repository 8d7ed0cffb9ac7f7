"""The agents that a game's settings describe, and the callbacks that accompany their training."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from egg_icc.agents import DualRoleAgent
from egg_icc.callbacks.schedules import Annealing, Exploration
from egg_icc.data.splits import Splits
from egg_icc.engine import Callback, LoggingStrategy
from egg_icc.play.signalling import SignallingGame
from egg_icc.runs.agent_config import AgentConfig, ItemConfig
from egg_icc.runs.checkpoint import final_weights, reading_checkpoint
from egg_icc.runs.config import CHECKPOINT
from egg_icc.runs.devices import choose_device
from egg_icc.runs.language_log import LanguageLog
from egg_icc.runs.memory import fewest_weights
from egg_icc.runs.randomness import Stream
from egg_icc.runs.run import Run
from egg_icc.runs.settings import METRICS_EVERY


def build_agents(
    config: AgentConfig,
    n_agents: int,
    n_features: int,
    kind: type[DualRoleAgent] = DualRoleAgent,
    encoder: Callable[[int], nn.Module] | None = None,
    **arguments: Any,
) -> list[DualRoleAgent]:
    """`arguments` are those of a `DualRoleAgent` that the game decides, such as `vocab_size` and `max_len`.

    Given `hidden`, `encoder` builds an agent's own `item_encoder`.
    """

    def new_agent() -> DualRoleAgent:
        return kind(
            n_features,
            arch=config.arch,
            sharing=config.sharing,
            hidden=config.hidden,
            item_encoder=encoder(config.hidden) if encoder else None,
            n_heads=config.n_heads,
            n_layers=config.n_layers,
            attention_init=config.attention_init,
            position_scale=config.position_scale,
            dropout=config.dropout,
            item_scale=config.item_scale,
            logit_scale=config.logit_scale,
            score_scale=config.score_scale,
            kernels=config.kernels,
            channel=config.channel,
            temperature=config.temperature,
            **arguments,
        )

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(Stream.WEIGHTS.seed(config.random_seed))
        return [new_agent() for _ in range(n_agents)]


def check_stored_size(run: Run, n_agents: int, vocab_size: int) -> None:
    """Call this before a stored run's agents are built, so that an edited `config.json` cannot exhaust the memory."""
    with reading_checkpoint(run.folder / CHECKPOINT):
        n_stored = sum(weights.numel() for weights in final_weights(run.checkpoint).values())
        n_features = run.items.all.inputs.shape[1]  # of a picture, its channels
        if n_agents * fewest_weights(run.config, n_features, vocab_size) > n_stored:
            raise ValueError("size mismatch, as they describe more weights than it holds")


def noise_generator(config: AgentConfig) -> torch.Generator:
    return torch.Generator(choose_device(config)).manual_seed(Stream.NOISE.seed(config.random_seed))


def signalling_arguments(config: Any, generator: torch.Generator | None) -> dict[str, Any]:
    """What every `SignallingGame` takes from an `AgentConfig` that has the `MessageSettings`."""
    return {
        "self_play": config.self_play,
        "imitation": config.imitation,
        "noise": config.noise,
        "length_cost": config.length_cost,
        "entropy_bonus": config.entropy_bonus,
        "generator": generator,
        "train_logging_strategy": LoggingStrategy.minimal(),
    }


def trained_parameters(game: SignallingGame) -> list[nn.Parameter]:
    """A role that is never played stays out of the optimiser, and so exactly as it began."""
    speakers = {speaker for speaker, _ in game.pairs}
    listeners = {listener for _, listener in game.pairs}
    trained = nn.ModuleList()
    for number, agent in enumerate(game.agents):
        if number in speakers or game.self_play or game.imitation:
            trained.extend([agent.speaking_embeddings, agent.decoder])
        if number in listeners or game.self_play:
            trained.extend([agent.listening_embeddings, agent.encoder])
    parameters = set(trained.parameters())
    return [parameter for parameter in game.parameters() if parameter in parameters]


def channel_schedules(config: AgentConfig) -> list[Callback]:
    """They set the game's temperature and its entropy bonus in each epoch."""
    return [
        Annealing(config.temperature, config.temperature_decay, config.min_temperature),
        Exploration(config.entropy_bonus, config.exploration, config.n_epochs),
    ]


def language_logs(config: ItemConfig, agents: Sequence[DualRoleAgent], items: Splits) -> list[Callback]:
    """Empty without `--metrics`."""
    if not config.metrics:
        return []
    return [LanguageLog(agents, items, config.metrics_every or METRICS_EVERY, config.n_epochs)]
