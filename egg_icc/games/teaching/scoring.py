"""The figures in `result.json`."""

from typing import Any

import torch
from torch import Tensor

from egg_icc.data.loaders import Rounds
from egg_icc.errors import InputError
from egg_icc.games.teaching.game import Teacher, TeachingGame, row_numbers
from egg_icc.play.evaluation import N_DRAWS, evaluating
from egg_icc.runs.randomness import Stream
from egg_icc.runs.run import Pairing, Run
from egg_icc.runs.scores import MOST_ITEMS, at_chance, mean_and_interval

_BATCH = 256


def score(run: Run, teacher: Teacher, taught: Tensor) -> dict[str, Any]:
    """On new items: the learner's `listening` to the teacher and `speaking` to it, and the `teacher` with itself."""
    rows = row_numbers(run.items)
    chance = 1 / run.config.context_size
    validation = _score_held_out(run, teacher, rows.val[:MOST_ITEMS])
    return {
        "chance": chance,
        "taught": [run.items.all.names[row] for row in taught.tolist()],
        "val": validation,
        "test": _score_held_out(run, teacher, rows.test[:MOST_ITEMS]),
        "warning": _warning(run.config.role, validation, chance),
    }


def pairings(run: Run) -> list[Pairing]:
    """They are the result's, since a run does not keep its teacher."""
    if not run.result:
        raise InputError(f"{run.folder} is unfinished, so it has no figures with its teacher; finish it with --resume")
    test = run.result["test"]
    return [
        Pairing("teacher", "teacher", test["teacher"]["mean"], trained=False),
        Pairing("teacher", "learner", test["listening"]["mean"], trained=run.config.role == "listener"),
        Pairing("learner", "teacher", test["speaking"]["mean"], trained=run.config.role == "speaker"),
    ]


def _score_held_out(run: Run, teacher: Teacher, rows: Tensor) -> dict[str, Any]:
    game = TeachingGame(run.agents[0], teacher, role="listener")
    rounds = Rounds(rows, run.config.context_size, _BATCH, seed=Stream.RESULT.numpy(run.config.random_seed))
    shape = (N_DRAWS, len(run.items.all))
    won = {name: torch.zeros(shape, dtype=torch.bool) for name in ("listening", "speaking", "teacher")}
    with evaluating([game]):
        for draw in range(N_DRAWS):
            for targets, places, contexts, aux_input in rounds:
                _, logs = game(targets, places, contexts, aux_input)
                target_rows = targets[:, 0]
                teachers_choices = teacher.listen(teacher.messages[target_rows], contexts[..., 0]).argmax(1)
                won["listening"][draw, target_rows] = logs.aux["acc"].bool()
                won["speaking"][draw, target_rows] = logs.aux["acc_swapped"].bool()
                won["teacher"][draw, target_rows] = teachers_choices == places
    return {name: mean_and_interval(wins[:, rows[:, 0]]) for name, wins in won.items()}


def _warning(role: str, validation: dict[str, Any], chance: float) -> str | None:
    accuracy = validation["listening" if role == "listener" else "speaking"]["mean"]
    if not at_chance(accuracy, chance):
        return None
    return (
        f"The learner is at chance as a {role}: {accuracy:.0%} on validation items, where guessing gets {chance:.0%}. "
        "Try a larger --budget, or more --n_epochs."
    )
