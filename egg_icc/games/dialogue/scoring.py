"""Greedy dialogues about every object and task, and the figures that come of them."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from egg_icc.data.splits import Splits, leak_warning
from egg_icc.games.dialogue.game import TaskAndTalk, all_tasks, as_batch
from egg_icc.metrics.summary import language_summary
from egg_icc.play.evaluation import evaluating
from egg_icc.runs.run import Pairing, Run, agent_names
from egg_icc.runs.scores import at_chance, mean_and_interval

WAYS = {"trained": (0, 1), "swapped": (1, 0)}
"""Who asks, and who answers."""
PARTS = ("train", "test")
_MOST_DIALOGUES = 12_000
_BATCH = 2000


@dataclass(frozen=True, eq=False)
class Played:
    """Greedy dialogues, one for each object and task."""

    rows: Tensor
    """`[n]`: each one's object."""
    tasks: Tensor
    truth: Tensor
    guesses: Tensor
    symbols: Tensor
    """Long `[n, turns, 1]`."""

    @property
    def won(self) -> Tensor:
        return (self.guesses == self.truth).all(1)


def evaluation_batches(objects: Splits, *parts: str) -> list[tuple[Tensor, Tensor, Tensor]]:
    """Every task, for each object of these parts that is evaluated."""
    n_tasks = _n_tasks(objects)
    numbers = (_evaluated_rows(objects, parts)[:, None] * n_tasks + torch.arange(n_tasks)).flatten()
    values = objects.all.attribute_values()
    return [as_batch(values, some) for some in numbers.split(_BATCH)]


def _n_tasks(objects: Splits) -> int:
    return len(all_tasks(len(objects.all.widths)))


def _evaluated_rows(objects: Splits, parts: tuple[str, ...]) -> Tensor:
    """All of each part, or as many as `_MOST_DIALOGUES` allows, evenly spread."""
    chosen = []
    for part in parts:
        rows = torch.arange(len(objects.all))[objects.rows_of(part)]
        step = math.ceil(len(rows) * _n_tasks(objects) / _MOST_DIALOGUES)
        chosen.append(rows[::step])
    return torch.cat(chosen)


def play(game: TaskAndTalk, objects: Splits, way: str, *parts: str) -> Played:
    batches = evaluation_batches(objects, *parts)
    device = game.slots.device
    with evaluating([game]):
        talks = [game.talk(*WAYS[way], values.to(device), tasks.to(device)) for values, _, tasks in batches]
    return Played(
        rows=_evaluated_rows(objects, parts).repeat_interleave(_n_tasks(objects)),
        tasks=torch.cat([tasks for _, _, tasks in batches]),
        truth=torch.cat([truth for _, truth, _ in batches]),
        guesses=torch.cat([talk.scores.argmax(2) for talk in talks]).cpu(),
        symbols=torch.cat([talk.symbols for talk in talks]).cpu(),
    )


def language(game: TaskAndTalk, objects: Splits) -> dict[str, Any]:
    """The measures of whole dialogues. One means its task's two values, and has a further value for any other."""
    played = {way: play(game, objects, way, *PARTS) for way in WAYS}
    tasks = played["trained"].tasks
    meanings = tasks.new_zeros(len(tasks), len(game.widths)).scatter(1, tasks, played["trained"].truth + 1)
    said = {way: dialogues.symbols for way, dialogues in played.items()}
    return language_summary(meanings, said, None, vocab_size=game.agents[0].vocab_size)


def score(game: TaskAndTalk, objects: Splits) -> dict[str, Any]:
    """Of the final weights: `train` for seen objects and `test` for unseen ones, each in both directions."""
    n_answers_by_task = torch.tensor(game.widths, dtype=torch.double)[all_tasks(len(game.widths))].prod(1)
    chance = (1 / n_answers_by_task).mean().item()
    result: dict[str, Any] = {"intervals_over": "items", "chance": chance}
    for part in PARTS:
        won = {way: play(game, objects, way, part).won.view(-1, _n_tasks(objects)) for way in WAYS}
        result[part] = {way: mean_and_interval(by_object.T) for way, by_object in won.items()}
    seen = result["train"]["trained"]["mean"]
    if at_chance(seen, chance):
        result["warning"] = (
            f"This run is stuck: it wins {seen:.0%} of dialogues about seen objects, where guessing gets "
            f"{chance:.0%}. Try more --n_epochs, or less --entropy_bonus."
        )
    if game.config.dataset != "shapes":
        result["items_digest"] = objects.unordered_digest()
        result["data_warning"] = leak_warning(objects.all.vectors, objects.parts)
    if game.config.metrics:
        result["language"] = language(game, objects)
    return result


def dialogue_rows(run: Run) -> list[dict[str, Any]]:
    """For each dialogue: its `item`, `split`, `asker`, `task`, `message`, `guess`, and whether it was `won`."""
    objects = run.items.all
    parts = run.items.parts
    attributes = list(objects.attributes)
    features = objects.features
    rows = []
    for way, (asker, _) in WAYS.items():
        played = play(run.game, run.items, way, *PARTS)
        guessed_features = run.game.slots[played.tasks, played.guesses]
        columns = played.rows, played.tasks, played.symbols[..., 0], guessed_features, played.won
        for row, task, said, guess, won in zip(*(column.tolist() for column in columns), strict=True):
            rows.append(
                {
                    "item": objects.names[row],
                    "split": parts[row],
                    "asker": agent_names(2)[asker],
                    "task": ", ".join(attributes[number] for number in task),
                    "message": " ".join(map(str, said)),
                    "guess": ", ".join(features[number] for number in guess),
                    "won": won,
                }
            )
    return rows


def pairings(run: Run) -> list[Pairing]:
    """Of each asker and answerer, on unseen objects."""
    names = agent_names(2)
    found = []
    for way, (asker, answerer) in WAYS.items():
        accuracy = play(run.game, run.items, way, "test").won.double().mean().item()
        found.append(Pairing(names[asker], names[answerer], accuracy, trained=way == "trained"))
    return found
