"""A run of the teaching game."""

import dataclasses
import hashlib
from functools import partial
from typing import Any

import torch
from torch import Tensor

from egg_icc.data.loaders import Rounds
from egg_icc.data.rounds import DistinctItems, check_context
from egg_icc.data.splits import Splits
from egg_icc.errors import InputError
from egg_icc.play.evaluation import N_DRAWS, evaluating
from egg_icc.play.teaching import Lessons, Teacher, TeachingGame
from egg_icc.settings.teaching import TeachingConfig
from egg_icc.training import assembly
from egg_icc.training.devices import choose_device
from egg_icc.training.memory import check_memory
from egg_icc.training.procedure import Setup
from egg_icc.training.randomness import Stream
from egg_icc.training.run import Run
from egg_icc.training.scoring import INTERVALS, MOST_ITEMS, at_chance, mean_and_interval
from egg_icc.training.teachers import School, school


def set_up(settings: TeachingConfig) -> Setup:
    settings = settings.completed(settings.defaults())
    teacher, items, _ = found = school(settings)
    channel = {"vocab_size": teacher.vocab_size, "max_len": teacher.messages.shape[1], "eos": teacher.eos}
    config = settings.as_reference().changed(**channel)
    check_context(config.context_size, min(items.sizes), "the smallest part of the teacher's items")
    assembly.check_distinct(config, items)
    check_memory(config, items.sizes, len(items.all.features), 1)
    if settings.budget > items.sizes[0]:
        raise InputError(f"--budget can be at most {items.sizes[0]}, the number of training items")

    device, rng = choose_device(config), Stream.ROUNDS.numpy(config.random_seed)
    rows = _row_numbers(items, config.twin_distractors)
    (learner,) = assembly.build_agents(config, len(items.all.features), n_agents=1)
    weights = settings.imitation or 0.0, config.self_play
    game = TeachingGame(learner, teacher, settings.role, *weights, assembly.noise_generator(config, device)).to(device)
    # A larger budget adds to the items of a smaller one.
    taught = torch.from_numpy(Stream.LESSONS.numpy(config.random_seed).permutation(items.sizes[0])[: settings.budget])
    return Setup(
        config=config,
        items=items,
        game=game,
        trained=[*game.parameters()],
        rng=rng,
        rounds=Lessons(Rounds(rows.train, config.context_size, config.batch_size, seed=rng), taught, rng),
        validation=assembly.validation_rounds(config, rows),
        score=partial(score, found, settings.role, taught),
        digest=hashlib.sha256(items.digest().encode() + teacher.messages.numpy().tobytes()).hexdigest(),
        stored={"terms": channel | {"n_agents": 1}, "teacher": teacher.messages},
    )


def _row_numbers(items: Splits, twin_distractors: bool) -> Splits:
    """The same parts, with each item's row number `[n, 1]` for its features. Equal items have one number."""
    rows = torch.from_numpy(DistinctItems(items.all.vectors, twin_distractors).first_twin)
    return Splits(dataclasses.replace(items.all, vectors=rows.unsqueeze(1)), items.sizes)


def score(found: School, role: str, taught: Tensor, run: Run) -> dict[str, Any]:
    """On new items: the learner's `listening` to the teacher and `speaking` to it, and the `teacher` with itself."""
    rows, chance = _row_numbers(run.items, run.config.twin_distractors), 1 / run.config.context_size
    result: dict[str, Any] = {"chance": chance, **INTERVALS}
    result["taught"] = [run.items.all.names[row] for row in taught.tolist()]
    result |= {part: _score_part(run, found.teacher, getattr(rows, part)[:MOST_ITEMS]) for part in ("val", "test")}
    accuracy = result["val"]["listening" if role == "listener" else "speaking"]["mean"]
    warning = (
        f"The learner is at chance as a {role}: {accuracy:.0%} on validation items, where guessing gets {chance:.0%}. "
        "Try a larger --budget, or more --n_epochs."
    )
    return result | {"warning": warning if at_chance(accuracy, chance) else None, "items_digest": found.source}


def _score_part(run: Run, teacher: Teacher, rows: Tensor) -> dict[str, Any]:
    game = TeachingGame(run.agents[-1], teacher, "listener", 0.0, 0.0, torch.Generator())
    rounds = Rounds(rows, run.config.context_size, 256, seed=Stream.RESULT.numpy(run.config.random_seed))
    names = "listening", "speaking", "teacher"
    won = torch.zeros(len(names), N_DRAWS, len(run.items.all), dtype=torch.bool)
    with evaluating([game]):
        for draw in range(N_DRAWS):
            for targets, places, contexts, aux_input in rounds:
                aux = game(targets, places, contexts, aux_input)[1].aux
                own = teacher.listen(teacher.messages[targets[:, 0]], contexts[..., 0]).argmax(1) == places
                won[:, draw, targets[:, 0]] = torch.stack([aux["acc"].bool(), aux["acc_swapped"].bool(), own])
    return {name: mean_and_interval(wins[:, rows[:, 0]]) for name, wins in zip(names, won, strict=True)}
