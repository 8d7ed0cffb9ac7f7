"""A run of the teaching game."""

import dataclasses
import hashlib
from functools import partial
from typing import Any

import torch
from torch import Tensor

from egg_icc.data.loaders import Rounds
from egg_icc.data.rounds import DistinctItems
from egg_icc.data.splits import Splits
from egg_icc.data.variants import Variants
from egg_icc.errors import InputError
from egg_icc.games.teaching.config import TeachingConfig
from egg_icc.games.teaching.game import Lessons, Teacher, TeachingGame
from egg_icc.games.teaching.teachers import TeacherWithItems, find_teacher
from egg_icc.play.evaluation import N_DRAWS, evaluating
from egg_icc.runs import assembly
from egg_icc.runs.agent_run import Pairing, Run
from egg_icc.runs.agent_setup import agent_setup
from egg_icc.runs.items import check_items
from egg_icc.runs.memory import Workload
from egg_icc.runs.randomness import Stream
from egg_icc.runs.scores import MOST_ITEMS, at_chance, mean_and_interval
from egg_icc.runs.setup import Setup


def set_up(config: TeachingConfig) -> Setup:
    teacher, items, *_ = found = find_teacher(config)
    length, n_features = teacher.messages.shape[1], len(items.all.features)
    workload = Workload(teacher.vocab_size, length, config.context_size, 1)
    if not items.holds_out:
        raise InputError("a learner is tested on new items, so neither it nor its teacher can have --split none")
    check_items(config, workload, items)
    if config.budget > items.sizes[0]:
        raise InputError(f"--budget can be at most {items.sizes[0]}, the number of training items")

    rng, rows = Stream.ROUNDS.numpy(config.random_seed), _row_numbers(items)
    terms: dict[str, Any] = {"vocab_size": teacher.vocab_size, "max_len": length, "eos": teacher.eos}
    (learner,) = assembly.build_agents(config, n_features, n_agents=1, attributes=items.all.attributes, **terms)
    weights = config.imitation, config.self_play
    game = TeachingGame(learner, teacher, config.role, *weights, assembly.noise_generator(config))
    # A larger budget adds to the items of a smaller one.
    taught = torch.from_numpy(Stream.LESSONS.numpy(config.random_seed).permutation(items.sizes[0])[: config.budget])
    widths, held_out = [*items.all.attributes.values()], items.all.vectors[items.sizes[0] :]
    combinations = (found.split or config.split) == "combinations"
    variants = Variants(items.train, widths, held_out, combinations=combinations) if config.mixtures else None
    return agent_setup(
        config,
        items,
        game,
        rng,
        partial(score, found, config.role, taught),
        train_data=Lessons(Rounds(rows.train, config.context_size, config.batch_size, seed=rng), taught, rng, variants),
        validation_data=assembly.validation_rounds(config, workload, rows.val),
        digest=hashlib.sha256(items.digest().encode() + teacher.messages.numpy().tobytes()).hexdigest(),
        stored={"terms": terms, "teacher": teacher.messages},
    )


def _row_numbers(items: Splits) -> Splits:
    """The same parts, with each item's row number `[n, 1]` for its features. Equal items have one number."""
    rows = torch.from_numpy(DistinctItems(items.all.vectors).first_twin)
    return Splits(dataclasses.replace(items.all, vectors=rows.unsqueeze(1)), items.sizes)


def score(found: TeacherWithItems, role: str, taught: Tensor, run: Run) -> dict[str, Any]:
    """On new items: the learner's `listening` to the teacher and `speaking` to it, and the `teacher` with itself."""
    rows, chance = _row_numbers(run.items), 1 / run.config.context_size
    result: dict[str, Any] = {"chance": chance}
    result["taught"] = [run.items.all.names[row] for row in taught.tolist()]
    result |= {part: _score_part(run, found.teacher, getattr(rows, part)[:MOST_ITEMS]) for part in ("val", "test")}
    accuracy = result["val"]["listening" if role == "listener" else "speaking"]["mean"]
    warning = (
        f"The learner is at chance as a {role}: {accuracy:.0%} on validation items, where guessing gets {chance:.0%}. "
        "Try a larger --budget, or more --n_epochs."
    )
    return result | {"warning": warning if at_chance(accuracy, chance) else None, "items_digest": found.digest}


def pairings(run: Run) -> list[Pairing]:
    """They are the result's, since a run does not keep its teacher."""
    if not run.result:
        raise InputError(f"{run.folder} is unfinished, so it has no figures with its teacher; finish it with --resume")
    test, listens = run.result["test"], run.config.role == "listener"
    return [
        Pairing("teacher", "teacher", test["teacher"]["mean"], False),
        Pairing("teacher", "learner", test["listening"]["mean"], listens),
        Pairing("learner", "teacher", test["speaking"]["mean"], not listens),
    ]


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
