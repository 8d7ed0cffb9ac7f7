"""The items, agents, game and rounds of a run of the reference game."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.cnn import CNN
from egg_icc.callbacks.generations import IteratedLearning, ResetAgents
from egg_icc.data.loaders import TakingTurns
from egg_icc.data.picture_rounds import GalleryRounds
from egg_icc.data.rounds import Batch
from egg_icc.data.splits import Splits
from egg_icc.engine import Callback
from egg_icc.errors import InputError
from egg_icc.games.reference.config import GRAPHS, Config
from egg_icc.games.reference.diagnosis import Diagnosis, diagnose
from egg_icc.games.reference.game import ReferenceGame
from egg_icc.games.reference.pixels.game import GalleryGame
from egg_icc.games.reference.pixels.training import gallery_rounds, picture_splits, validation_pictures
from egg_icc.games.reference.population import digest_with_links, graph_notes, graph_of, one_way, stored_links
from egg_icc.games.reference.scoring import dictionary_play, score
from egg_icc.games.reference.warm_start import on_the_sources_scale, start_from
from egg_icc.play.context import ContextAgent
from egg_icc.play.pairs import Pair
from egg_icc.runs.agents import (
    build_agents,
    channel_schedules,
    check_stored_size,
    language_logs,
    noise_generator,
    signalling_arguments,
    trained_parameters,
)
from egg_icc.runs.config import CHECKPOINT
from egg_icc.runs.devices import choose_device
from egg_icc.runs.item_figures import item_figures
from egg_icc.runs.items import load_items
from egg_icc.runs.memory import Workload
from egg_icc.runs.randomness import RandomState, Stream
from egg_icc.runs.rounds import training_rounds, validation_rounds
from egg_icc.runs.run import Run
from egg_icc.runs.setup import Setup

BuildGame = Callable[..., ReferenceGame]
"""As `Reference.build_game`."""


def set_up(config: Config, build_game: BuildGame) -> Setup:
    graph = graph_of(config)
    items = items_of(config)
    game = _new_game(config, items, graph.links, noise_generator(config), build_game).to(choose_device(config))
    rng = Stream.ROUNDS.numpy(config.random_seed)
    validation = _validation(config, items)

    # A run with a checkpoint of its own does without its source, which may have moved or changed.
    if config.load_from_checkpoint is not None and not _has_begun(config):
        start_from(Path(config.load_from_checkpoint).expanduser(), game, config, items)

    callbacks = [*channel_schedules(config), *language_logs(config, game.agents, items)]
    state: dict[str, Any] = {"random": RandomState(rounds=rng, noise=game.generator)}
    if config.reset:
        callbacks.append(_generations(config, game, items.train))
    if config.diagnose:
        state["diagnosis"] = _diagnosis(config, game, validation[0])
        callbacks.append(state["diagnosis"])
    digest = items.digest() + (items.unordered_digest() if config.source_kind == "pixels" else "")
    has_own_graph = config.graph not in GRAPHS

    def score_run(run: Run) -> dict[str, Any]:
        figures = score(run) | item_figures(run, items, dictionary_play(config))
        if config.diagnose:
            figures["diagnosis"] = state["diagnosis"].figures(run.folder)
        if has_own_graph:
            figures["graph"] = {"links": len(graph.links), "one_way": len(one_way(graph.links))}
            figures["items_digest"] = digest_with_links(figures.get("items_digest", ""), graph)
        return figures

    return Setup(
        game,
        rounds_of(config, items, rng),
        validation,
        items=items,
        callbacks=callbacks,
        score_run=score_run,
        parameters=trained_parameters(game),
        apart=game.agents if config.reset or config.pairs else (),
        state=state,
        notes=graph_notes(config, graph),
        digest=digest_with_links(digest, graph) if has_own_graph else digest,
        stored={"links": graph.links} if has_own_graph else {},  # so that the run opens without their file
    )


def rebuild(run: Run, build_game: BuildGame) -> ReferenceGame:
    config = run.config
    check_stored_size(run, config.n_agents, config.vocab_size)
    links = graph_of(config).links if config.graph in GRAPHS else stored_links(run.checkpoint)
    return _new_game(config, run.items, links, None, build_game)


def items_of(config: Config) -> Splits:
    workload = Workload(
        vocab_size=config.vocab_size,
        max_len=config.max_len,
        context_size=config.context_size,
        n_agents=config.n_agents,
        n_pairs=config.pairs or len(graph_of(config).links),
        in_batch=config.in_batch == "on",
        image_size=config.image_size if config.on_pixels else 0,
    )
    if config.on_pixels:
        return picture_splits(config, workload)
    items = load_items(config, workload, halves=config.roles == "both", frequencies=config.frequencies)
    return on_the_sources_scale(items, config)


def rounds_of(config: Config, items: Splits, rng: np.random.Generator) -> TakingTurns | GalleryRounds:
    """With both roles, Alice's batches from the first half alternate with Bob's from the second."""
    if config.on_pixels:
        return gallery_rounds(config, items, rng)
    targets_by_speaker = dict(enumerate(items.train.chunk(2))) if config.roles == "both" else {None: items.train}
    loaders = [
        training_rounds(
            config,
            items,
            targets,
            rng,
            context_size=config.context_size,
            recombine=config.recombine,
            near=config.near_distractors,
            speaker=speaker,
        )
        for speaker, targets in targets_by_speaker.items()
    ]
    n_repeats = math.ceil(config.min_batches / len(loaders[0]))
    return TakingTurns(loaders * n_repeats)


def _validation(config: Config, items: Splits) -> list[Batch]:
    if config.on_pixels:
        return validation_pictures(config, items)
    speaker = 0 if config.roles == "both" else None  # the held-out items are from Alice's half
    return validation_rounds(items.val, config.context_size, config.random_seed, speaker)


def _new_game(
    config: Config, items: Splits, links: list[Pair], generator: torch.Generator | None, build_game: BuildGame
) -> ReferenceGame:
    is_relaxed = config.on_pixels and config.channel == "gumbel"  # with hard symbols, shapes and sizes stay confused
    agents = build_agents(
        config,
        config.n_agents,
        len(items.all.features),
        ContextAgent if config.speaker_sees == "context" else DualRoleAgent,
        CNN if config.on_pixels else None,
        attributes=None if config.on_pixels else items.all.widths,
        straight_through=False if is_relaxed else None,
        vocab_size=config.vocab_size,
        max_len=config.max_len,
        eos=config.eos,
        input_dropout=config.input_dropout,
    )
    game = build_game(
        config,
        agents,
        pairs=links,
        pairs_per_step=config.pairs,
        in_batch=config.in_batch == "on" and not config.on_pixels,  # a gallery is the whole batch already
        **signalling_arguments(config, generator),
    )
    if config.on_pixels and not isinstance(game, GalleryGame):
        raise InputError(f"with --encoder cnn, build_game must give a GalleryGame, and {type(game).__name__} is none")
    return game


def _has_begun(config: Config) -> bool:
    return (config.folder() / CHECKPOINT).exists()


def _diagnosis(config: Config, game: ReferenceGame, batch: Batch) -> Diagnosis:
    lacks_starting_weights = config.load_from_checkpoint and _has_begun(config)
    return Diagnosis(batch, at_start=None if lacks_starting_weights else diagnose(game, batch))


def _generations(config: Config, game: ReferenceGame, items: Tensor) -> Callback:
    speaker, listener = game.agents
    newcomers = {"speaker": [speaker], "listener": [listener], "both": [speaker, listener]}[str(config.reset)]
    until = config.n_epochs - config.reset_every  # the last generation lives at least as long as the others
    seed = Stream.GENERATIONS.seed(config.random_seed)
    if not config.bottleneck:
        return ResetAgents(newcomers, config.reset_every, until=until, seed=seed)
    return IteratedLearning(
        newcomers,
        config.reset_every,
        items,
        config.bottleneck,
        config.lesson_steps,
        config.context_size,
        until=until,
        seed=seed,
    )
