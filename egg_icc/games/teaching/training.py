"""The teacher, learner and lessons of a run of the teaching game."""

import hashlib
from typing import Any

import torch
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent
from egg_icc.data.loaders import Rounds
from egg_icc.data.splits import Splits
from egg_icc.errors import InputError
from egg_icc.games.teaching.config import TeachingConfig
from egg_icc.games.teaching.game import Lessons, TeachingGame, row_numbers
from egg_icc.games.teaching.scoring import score
from egg_icc.games.teaching.teachers import find_teacher
from egg_icc.runs.agents import build_agents, channel_schedules, check_stored_size, language_logs, noise_generator
from egg_icc.runs.checkpoint import reading_checkpoint
from egg_icc.runs.config import CHECKPOINT
from egg_icc.runs.dictionary import in_pointing
from egg_icc.runs.item_figures import item_figures
from egg_icc.runs.items import check_items
from egg_icc.runs.memory import Workload
from egg_icc.runs.randomness import RandomState, Stream
from egg_icc.runs.rounds import training_variants, validation_rounds
from egg_icc.runs.run import Run
from egg_icc.runs.setup import Setup


def set_up(config: TeachingConfig) -> Setup:
    source = find_teacher(config)
    teacher = source.teacher
    items = source.items
    max_len = teacher.messages.shape[1]
    if not items.holds_out:
        raise InputError("a learner is tested on new items, so neither it nor its teacher can have --split none")
    check_items(config, Workload(teacher.vocab_size, max_len, config.context_size, n_agents=1), items)

    terms = {"vocab_size": teacher.vocab_size, "max_len": max_len, "eos": teacher.eos}
    game = TeachingGame(
        _new_learner(config, items, terms),
        teacher,
        config.role,
        imitation=config.imitation,
        self_play=config.self_play,
        generator=noise_generator(config),
    )
    rng = Stream.ROUNDS.numpy(config.random_seed)
    rows = row_numbers(items)
    taught = _taught_rows(config, len(items.train))
    practice = Rounds(rows.train, config.context_size, config.batch_size, seed=rng)
    variants = training_variants(items, items.train, source.split) if config.mixtures else None

    def score_run(run: Run) -> dict[str, Any]:
        return score(run, teacher, taught) | item_figures(run, items, in_pointing) | {"items_digest": source.digest}

    return Setup(
        game,
        Lessons(practice, taught, rng, variants),
        validation_rounds(rows.val, config.context_size, config.random_seed),
        items=items,
        callbacks=[*channel_schedules(config), *language_logs(config, game.agents, items)],
        score_run=score_run,
        state={"random": RandomState(rounds=rng, noise=game.generator)},
        digest=hashlib.sha256(items.digest().encode() + teacher.messages.numpy().tobytes()).hexdigest(),
        stored={"terms": terms, "teacher": teacher.messages},
    )


def rebuild(run: Run) -> nn.Module:
    """Only the game's `agents`, since a run does not keep the teacher that it would need in order to play."""
    with reading_checkpoint(run.folder / CHECKPOINT):
        terms = run.checkpoint["terms"]
    check_stored_size(run, n_agents=1, vocab_size=terms["vocab_size"])
    return nn.ModuleDict({"agents": nn.ModuleList([_new_learner(run.config, run.items, terms)])})


def _new_learner(config: TeachingConfig, items: Splits, terms: dict[str, Any]) -> DualRoleAgent:
    """`terms` are the teacher's `vocab_size`, `max_len` and `eos`."""
    return build_agents(config, 1, len(items.all.features), attributes=items.all.widths, **terms)[0]


def _taught_rows(config: TeachingConfig, n_train: int) -> Tensor:
    """A larger budget adds to the items of a smaller one."""
    if config.budget > n_train:
        raise InputError(f"--budget can be at most {n_train}, the number of training items")
    order = Stream.LESSONS.numpy(config.random_seed).permutation(n_train)
    return torch.from_numpy(order[: config.budget])
