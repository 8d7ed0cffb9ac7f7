"""The objects, agents and tasks of a run of the dialogue game."""

from functools import partial

import torch

from egg_icc.data.splits import Splits
from egg_icc.games.dialogue.config import DialogueConfig
from egg_icc.games.dialogue.game import TaskAndTalk, Tasks
from egg_icc.games.dialogue.objects import load_objects
from egg_icc.games.dialogue.scoring import evaluation_batches, score
from egg_icc.runs.agents import build_agents, channel_schedules, check_stored_size, noise_generator
from egg_icc.runs.memory import Workload, check_memory
from egg_icc.runs.randomness import RandomState, Stream
from egg_icc.runs.run import Run
from egg_icc.runs.setup import Setup


def set_up(config: DialogueConfig) -> Setup:
    objects = load_objects(config)
    workload = _workload(config)
    n_at_once = max(len(objects.all), config.batch_size)
    check_memory(config, workload, (n_at_once, 0, 0), _n_features(objects))
    game = _new_game(config, objects, noise_generator(config))
    rng = Stream.ROUNDS.numpy(config.random_seed)
    seen = objects.all.attribute_values()[objects.rows_of("train")]
    return Setup(
        game,
        Tasks(seen, config.batch_size, rng),
        evaluation_batches(objects, "train"),
        items=objects,
        callbacks=channel_schedules(config),
        score=partial(score, game, objects),
        state={"random": RandomState(rounds=rng, noise=game.generator)},
    )


def rebuild(run: Run) -> TaskAndTalk:
    check_stored_size(run, n_agents=2, vocab_size=_workload(run.config).vocab_size)
    return _new_game(run.config, run.items, generator=None)


def _workload(config: DialogueConfig) -> Workload:
    """An agent reads a whole dialogue as one message."""
    vocab_size = config.question_symbols + config.answer_symbols
    return Workload(vocab_size, max_len=2 * config.n_rounds + 1, context_size=1)


def _n_features(objects: Splits) -> int:
    """Those of an object, and those of a task's first and second attribute."""
    return sum(objects.all.widths) + 2 * len(objects.all.widths)


def _new_game(config: DialogueConfig, objects: Splits, generator: torch.Generator | None) -> TaskAndTalk:
    workload = _workload(config)
    agents = build_agents(config, 2, _n_features(objects), vocab_size=workload.vocab_size, max_len=workload.max_len)
    return TaskAndTalk(agents, objects.all.widths, config, generator)
