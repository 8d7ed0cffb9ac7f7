"""The items, agents, game and rounds of a run of the reference game."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from egg_icc.callbacks.generations import IteratedLearning, ResetAgents
from egg_icc.data.loaders import TakingTurns
from egg_icc.data.readers.graphs import Graph
from egg_icc.data.splits import Splits
from egg_icc.engine import Callback
from egg_icc.games.reference.config import GRAPHS, Config
from egg_icc.games.reference.diagnosis import Diagnosis, diagnose
from egg_icc.games.reference.game import ReferenceGame
from egg_icc.games.reference.population import graph_notes, graph_of, one_way, with_links
from egg_icc.games.reference.scoring import score
from egg_icc.games.reference.warm_start import on_the_sources_scale, start_from
from egg_icc.runs import assembly
from egg_icc.runs.agent_run import Run
from egg_icc.runs.agent_setup import agent_setup
from egg_icc.runs.config import CHECKPOINT
from egg_icc.runs.devices import choose_device
from egg_icc.runs.items import load_items
from egg_icc.runs.memory import Workload
from egg_icc.runs.randomness import Stream
from egg_icc.runs.setup import Setup


def workload_of(config: Config) -> Workload:
    n_pairs = config.pairs or len(graph_of(config).links)
    sizes = config.vocab_size, config.max_len, config.context_size, config.n_agents, n_pairs
    return Workload(*sizes, config.in_batch == "on")


def items_of(config: Config) -> Splits:
    return on_the_sources_scale(load_items(config, workload_of(config), halves=config.roles == "both"), config)


def set_up(config: Config) -> Setup:
    graph, workload = graph_of(config), workload_of(config)
    items, rng = items_of(config), Stream.ROUNDS.numpy(config.random_seed)
    agents = assembly.build_agents(config, len(items.all.features), config.n_agents, attributes=items.all.attributes)
    own: dict[str, Any] = {"pairs": graph.links, "pairs_per_step": config.pairs, "in_batch": workload.in_batch}
    game = ReferenceGame(agents, **assembly.game_options(config) | own).to(choose_device(config))
    validation = assembly.validation_rounds(config, workload, items.val, 0 if config.roles == "both" else None)

    # A run with a checkpoint of its own does without its source, which may have moved or changed.
    source, has_begun = config.load_from_checkpoint, (config.folder() / CHECKPOINT).exists()
    if source is not None and not has_begun:
        start_from(Path(source).expanduser(), game, config, items.all)
    at_start = diagnose(game, validation[0]) if config.diagnose and not (source and has_begun) else None
    watching = {"diagnosis": Diagnosis(validation[0], at_start)} if config.diagnose else {}

    def figures(run: Run) -> dict[str, Any]:
        return {name: watcher.figures(run.folder) for name, watcher in watching.items()} | score(run)

    setup = agent_setup(
        config,
        items,
        game,
        rng,
        figures,
        train_data=training_rounds(config, workload, items, rng),
        validation_data=validation,
        parameters=assembly.trained_parameters(game),
        callbacks=[*([_generations(config, game, items.train)] if config.reset else []), *watching.values()],
        apart=agents if config.reset or config.pairs else (),
        state=watching,
    )
    return setup if config.graph in GRAPHS else _on_a_users_graph(setup, config, graph)


def _on_a_users_graph(setup: Setup, config: Config, graph: Graph) -> Setup:
    """The checkpoint keeps the links, so that the run opens without their file."""

    def figures() -> dict[str, Any]:
        result = dict(setup.score() if setup.score else {})
        result["graph"] = {"links": len(graph.links), "one_way": len(one_way(graph.links))}
        return result | {"items_digest": with_links(result.get("items_digest", ""), graph)}

    return replace(
        setup,
        score=figures,
        digest=with_links(str(setup.digest), graph),
        notes=[*setup.notes, *graph_notes(config, graph)],
        stored={**setup.stored, "links": graph.links},
    )


def training_rounds(config: Config, workload: Workload, items: Splits, rng: np.random.Generator) -> TakingTurns:
    """With both roles, Alice's batches from the first half alternate with Bob's from the second."""
    halves = dict(enumerate(items.train.chunk(2))) if config.roles == "both" else {None: items.train}
    variety = {"recombine": config.recombine, "near": config.near_distractors}
    loaders = [
        assembly.training_rounds(config, workload, items, half, rng, speaker=speaker, **variety)
        for speaker, half in halves.items()
    ]
    return TakingTurns(loaders * -(-config.min_batches // len(loaders[0])))


def _generations(config: Config, game: ReferenceGame, items: Tensor) -> Callback:
    """The last generation lives at least as long as the others."""
    speaker, listener = game.agents
    newcomers = {"speaker": [speaker], "listener": [listener], "both": [speaker, listener]}[str(config.reset)]
    until, seed = config.n_epochs - config.reset_every, Stream.GENERATIONS.seed(config.random_seed)
    if not config.bottleneck:
        return ResetAgents(newcomers, config.reset_every, until=until, seed=seed)
    lessons = config.bottleneck, config.lesson_steps, config.context_size
    return IteratedLearning(newcomers, config.reset_every, items, *lessons, until=until, seed=seed)
