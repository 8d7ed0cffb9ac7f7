"""The concepts, agents, game and rounds of a run of the concept game."""

import math

import torch

from egg_icc.data.splits import Splits, unordered_digest
from egg_icc.games.concept.concepts import as_concepts, as_items, split_concepts
from egg_icc.games.concept.config import ConceptConfig
from egg_icc.games.concept.game import ConceptGame
from egg_icc.games.concept.objects import TableObjects, load_objects
from egg_icc.games.concept.rounds import ConceptEpochs, draw_rounds, in_batches
from egg_icc.games.concept.scoring import in_choosing, score
from egg_icc.play.evaluation import ITEMS_AT_ONCE
from egg_icc.runs.agents import (
    build_agents,
    channel_schedules,
    check_stored_size,
    noise_generator,
    signalling_arguments,
    trained_parameters,
)
from egg_icc.runs.item_figures import item_figures
from egg_icc.runs.memory import Workload, check_memory
from egg_icc.runs.randomness import RandomState, Stream
from egg_icc.runs.run import Run
from egg_icc.runs.setup import Setup

_VALIDATION_CONCEPTS = 256
_SYMBOLS_PER_VALUE = 3  # as published, where "any" counts as a value


def set_up(config: ConceptConfig) -> Setup:
    objects, value_names, notes = load_objects(config)
    concepts, sizes = split_concepts(objects, config.zero_shot, config.data_seed)
    rows = objects.rows if isinstance(objects, TableObjects) else None
    source = None if rows is None else unordered_digest(rows)
    items = Splits(as_items(concepts, value_names, notes), sizes, source=source)
    check_memory(config, _workload(config, items), sizes, len(items.all.features))
    game = _new_game(config, items, noise_generator(config))

    rng = Stream.ROUNDS.numpy(config.random_seed)
    training = draw_rounds(objects, as_concepts(items, items.train), config.n_targets, config.repeats, rng)
    held_out = as_concepts(items, items.val[:_VALIDATION_CONCEPTS])
    repeats = math.ceil(_VALIDATION_CONCEPTS / len(held_out))
    validation = draw_rounds(objects, held_out, config.n_targets, repeats, Stream.VALIDATION.numpy(config.random_seed))
    facts = {"intervals_over": "concepts", "training_rounds": len(training[0])}
    return Setup(
        game,
        ConceptEpochs(training, config.epoch_rounds, config.batch_size, rng),
        in_batches(validation, ITEMS_AT_ONCE),
        items=items,
        digest=items.digest() + (source or ""),
        stored={"objects": rows},
        callbacks=channel_schedules(config),
        score_run=lambda run: score(run) | item_figures(run, items, in_choosing) | facts,
        parameters=trained_parameters(game),
        state={"random": RandomState(rounds=rng, noise=game.generator)},
    )


def rebuild(run: Run) -> ConceptGame:
    check_stored_size(run, n_agents=2, vocab_size=_workload(run.config, run.items).vocab_size)
    return _new_game(run.config, run.items, generator=None)


def _workload(config: ConceptConfig, items: Splits) -> Workload:
    vocab_size = config.vocab_size or _SYMBOLS_PER_VALUE * max(items.all.widths) + config.eos
    return Workload(vocab_size, config.max_len or len(items.all.widths), context_size=2 * config.n_targets)


def _new_game(config: ConceptConfig, items: Splits, generator: torch.Generator | None) -> ConceptGame:
    widths = [width - 1 for width in items.all.widths]  # no object has the value "any"
    sees_context = config.speaker_sees == "context"
    attributes = [2 * width for width in widths] if sees_context else widths
    workload = _workload(config, items)
    agents = build_agents(
        config,
        n_agents=2,
        n_features=sum(attributes),
        attributes=attributes,
        vocab_size=workload.vocab_size,
        max_len=workload.max_len,
        eos=config.eos,
    )
    return ConceptGame(agents, widths, sees_context, **signalling_arguments(config, generator))
