"""A run of the dialogue game."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from egg_icc.agents import DualRoleAgent
from egg_icc.callbacks.schedules import Annealing, Exploration
from egg_icc.data.splits import Splits, leak_warning
from egg_icc.games.dialogue.config import DialogueConfig
from egg_icc.games.dialogue.game import TaskAndTalk, Tasks, all_tasks, as_batch
from egg_icc.metrics.summary import language_summary
from egg_icc.play.evaluation import evaluating
from egg_icc.runs import assembly
from egg_icc.runs.agent_run import agent_names, stored_items
from egg_icc.runs.config import CHECKPOINT
from egg_icc.runs.folders import StoredRun
from egg_icc.runs.memory import Workload, check_memory
from egg_icc.runs.randomness import RandomState, Stream
from egg_icc.runs.scores import at_chance, mean_and_interval
from egg_icc.runs.setup import Setup
from egg_icc.runs.trained_run import TrainedRun, open_run
from egg_icc.runs.training import read_checkpoint, reading_checkpoint

if TYPE_CHECKING:
    import pandas as pd

WAYS = {"trained": (0, 1), "swapped": (1, 0)}
PARTS = ("train", "test")
_MOST_DIALOGUES, _AT_ONCE = 12_000, 2000


def set_up(config: DialogueConfig, objects: Splits) -> Setup:
    widths, rng = [*objects.all.attributes.values()], Stream.ROUNDS.numpy(config.random_seed)
    n_features, n_symbols = sum(widths) + 2 * len(widths), config.question_symbols + config.answer_symbols
    max_len = 2 * config.n_rounds + 1
    check_memory(config, Workload(n_symbols, max_len, 1), (max(len(objects.all), config.batch_size), 0, 0), n_features)
    agents = assembly.build_agents(config, n_features, vocab_size=n_symbols, max_len=max_len)
    game = TaskAndTalk(agents, widths, config, assembly.noise_generator(config))
    seen = objects.all.attribute_values()[objects.rows_of("train")]
    return Setup(
        game,
        Tasks(seen, config.batch_size, rng),
        [*zip(*(part.split(_AT_ONCE) for part in _every_task(objects, "train")), strict=True)],
        callbacks=[
            Annealing(config.temperature, config.temperature_decay, config.min_temperature),
            Exploration(config.entropy_bonus, config.exploration, config.n_epochs),
        ],
        score=partial(score, game, objects),
        digest=objects.digest(),
        notes=objects.all.notes,
        state={"random": RandomState(rounds=rng, noise=game.generator)},
        stored=stored_items(objects),
    )


def _every_task(objects: Splits, part: str) -> tuple[Tensor, Tensor, Tensor]:
    """For each object of a part, or for as many as `_MOST_DIALOGUES` allows, evenly spread."""
    values, n_tasks = objects.all.attribute_values(), len(all_tasks(len(objects.all.attributes)))
    return as_batch(values, (_rows(objects, part)[:, None] * n_tasks + torch.arange(n_tasks)).flatten())


def _rows(objects: Splits, part: str) -> Tensor:
    rows, n_tasks = torch.arange(len(objects.all))[objects.rows_of(part)], len(all_tasks(len(objects.all.attributes)))
    return rows[:: -(-len(rows) * n_tasks // _MOST_DIALOGUES)]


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


def play(game: TaskAndTalk, objects: Splits, way: str, *parts: str) -> Played:
    values, truth, tasks = map(torch.cat, zip(*(_every_task(objects, part) for part in parts), strict=True))
    rows, device = torch.cat([_rows(objects, part) for part in parts]), game.slots.device
    with evaluating([game]):
        batches = zip(values.to(device).split(_AT_ONCE), tasks.to(device).split(_AT_ONCE), strict=True)
        talks = [game.talk(*WAYS[way], *batch) for batch in batches]
    guesses, symbols = torch.cat([talk.scores.argmax(2) for talk in talks]), torch.cat([talk.symbols for talk in talks])
    return Played(rows.repeat_interleave(len(tasks) // len(rows)), tasks, truth, guesses.cpu(), symbols.cpu())


def language(game: TaskAndTalk, objects: Splits) -> dict[str, Any]:
    """The measures of whole dialogues. One means its task's two values, and has a further value for any other."""
    played = {way: play(game, objects, way, *PARTS) for way in WAYS}
    tasks, truth = played["trained"].tasks, played["trained"].truth
    meanings = tasks.new_zeros(len(tasks), len(game.widths)).scatter(1, tasks, truth + 1)
    said = {way: one.symbols for way, one in played.items()}
    return language_summary(meanings, said, None, vocab_size=game.agents[0].vocab_size)


def score(game: TaskAndTalk, objects: Splits) -> dict[str, Any]:
    """Of the final weights: `train` for seen objects and `test` for unseen ones, each in both directions."""
    sizes, n_tasks = torch.tensor(game.widths, dtype=torch.double), len(every := all_tasks(len(game.widths)))
    result: dict[str, Any] = {"intervals_over": "items", "chance": (1 / sizes[every].prod(1)).mean().item()}
    for part in PARTS:
        result[part] = {way: mean_and_interval(play(game, objects, way, part).won.view(-1, n_tasks).T) for way in WAYS}
    if at_chance(seen := result["train"]["trained"]["mean"], result["chance"]):
        result["warning"] = (
            f"This run is stuck: it wins {seen:.0%} of dialogues about seen objects, where guessing gets "
            f"{result['chance']:.0%}. Try more --n_epochs, or less --exploration."
        )
    if game.config.dataset != "shapes":
        result["items_digest"] = objects.unordered_digest()
        result["data_warning"] = leak_warning(objects.all.vectors, objects.parts)
    return result | ({"language": language(game, objects)} if game.config.metrics else {})


@dataclass(frozen=True, eq=False, repr=False)
class DialogueRun(TrainedRun):
    items: Splits

    @property
    def agents(self) -> list[DualRoleAgent]:
        return [*self.talk.agents]

    @property
    def talk(self) -> TaskAndTalk:
        assert isinstance(self.game, TaskAndTalk)
        return self.game

    def message_table(self) -> "pd.DataFrame":
        """A row for each dialogue: its `item`, `split`, `asker`, `task`, `message`, `guess`, and if it was `won`."""
        import pandas as pd

        objects, parts, rows = self.items.all, self.items.parts, []
        names, slots = [*objects.attributes], self.talk.slots
        for way, (asks, _) in WAYS.items():
            played = play(self.talk, self.items, way, *PARTS)
            guessed = slots[played.tasks, played.guesses]
            columns = played.rows, played.tasks, played.symbols[..., 0], guessed, played.won
            for row, task, said, guess, is_won in zip(*(column.tolist() for column in columns), strict=True):
                about = {"item": objects.names[row], "split": parts[row], "asker": agent_names(2)[asks]}
                talk = {"task": ", ".join(names[one] for one in task), "message": " ".join(map(str, said))}
                rows.append(about | talk | {"guess": ", ".join(objects.features[one] for one in guess), "won": is_won})
        return pd.DataFrame(rows)

    def cross_play_table(self) -> "pd.DataFrame":
        """A row for each `asker` and `answerer`: their `accuracy` on unseen objects, and if they `trained` together."""
        import pandas as pd

        names = agent_names(2)
        rows = [
            (names[asks], names[answers], play(self.talk, self.items, way, "test").won.double().mean().item(), not asks)
            for way, (asks, answers) in WAYS.items()
        ]
        return pd.DataFrame(rows, columns=["asker", "answerer", "accuracy", "trained"])


def open_dialogue_run(run: StoredRun[DialogueConfig]) -> DialogueRun:
    """The checkpoint has the objects, so the run opens without their file."""
    with reading_checkpoint(path := run.folder / CHECKPOINT):
        stored = read_checkpoint(path)
        objects = Splits.from_stored(stored)
    opened = open_run(run, partial(set_up, objects=objects))
    return DialogueRun(run.config, run.result, run.folder, opened.setup, objects, measures=run.measures)
