"""The figures in `result.json`."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.play.evaluation import N_DRAWS, as_heard, evaluating, name_items, understand
from egg_icc.runs.dictionary import DictionaryTest
from egg_icc.runs.frequencies import by_frequency
from egg_icc.runs.run import Pairing, Run, agent_names
from egg_icc.runs.scores import MOST_ITEMS, at_chance, mean_and_interval

DIRECTIONS = {"trained": (0, 1), "swapped": (1, 0)}


def score(run: Run) -> dict[str, Any]:
    """For each direction, the share of items whose attributes are all named, and the share of `attributes`.

    `guessing` has the same for a listener that always names each attribute's commonest training value.
    """
    result: dict[str, Any] = {}
    for part, items in {"val": run.items.val[:MOST_ITEMS], "test": run.items.test[:MOST_ITEMS]}.items():
        result[part] = {direction: _accuracies(right) for direction, right in _right_both_ways(run, items).items()}
        result[part] |= by_frequency(run, part, partial(_won_both_ways, run))
        result[part]["guessing"] = _accuracies(_right_by_guessing(run, items))
    result["chance"] = result["test"]["guessing"]["mean"]
    result["warning"] = _warning(result["val"])
    return result


def pairings(run: Run) -> list[Pairing]:
    """The accuracy is the share of test items whose attributes are all named."""
    items = run.items.test[:MOST_ITEMS]
    names = agent_names(len(run.agents))
    found = []
    for speaker, agent in enumerate(run.agents):
        said = name_items(agent, items)
        for listener, name in enumerate(names):
            accuracy = _right(run, items, said, listener).all(2).double().mean().item()
            found.append(Pairing(names[speaker], name, accuracy, (speaker, listener) == DIRECTIONS["trained"]))
    return found


def in_naming(test: DictionaryTest) -> dict[str, Any]:
    """What the listener names from the dictionary's messages, and the dictionary from the speaker's."""
    truth = test.items.attribute_values()
    readings = [test.words.read(heard) for heard in _as_heard(test.run, test.said, listener=1)]
    return {
        "written": _accuracies(_right(test.run, test.items.vectors, test.written, listener=1)),
        "read": _accuracies(torch.stack([torch.from_numpy(reading) == truth for reading in readings])),
    }


def _as_heard(run: Run, said: Tensor, listener: int) -> list[Tensor]:
    """The messages after each draw of noise."""
    noise = run.config.noise
    return [as_heard(run.agents[listener], said, noise, draw) for draw in range(N_DRAWS if noise else 1)]


def _right(run: Run, items: Tensor, said: Tensor, listener: int) -> Tensor:
    """Bool `[draws of noise, n, A]`: which attributes the listener names correctly."""
    agent = run.agents[listener]
    right = []
    with evaluating([agent]):
        for heard in _as_heard(run, said, listener):
            scores = agent.score_all(understand(agent, heard), run.game.values, None)
            right.append(run.game.right(scores, items))
    return torch.stack(right)


def _right_both_ways(run: Run, items: Tensor) -> dict[str, Tensor]:
    return {
        direction: _right(run, items, name_items(run.agents[speaker], items), listener)
        for direction, (speaker, listener) in DIRECTIONS.items()
    }


def _won_both_ways(run: Run, items: Tensor) -> dict[str, Tensor]:
    return {direction: right.all(2) for direction, right in _right_both_ways(run, items).items()}


def _right_by_guessing(run: Run, items: Tensor) -> Tensor:
    scores = F.pad(run.items.train.mean(0), (0, 1), value=0.5)  # a 0/1 feature is named if most items have it
    return run.game.right(scores.expand(len(items), -1), items).unsqueeze(0)


def _accuracies(right: Tensor) -> dict[str, Any]:
    return {**mean_and_interval(right.all(2)), "attributes": mean_and_interval(right.mT)}


def _warning(validation: dict[str, Any]) -> str | None:
    named = validation["trained"]["attributes"]["mean"]
    guessed = validation["guessing"]["attributes"]["mean"]
    if not at_chance(named, guessed):
        return None
    return (
        f"This run is stuck: it names {named:.0%} of the attributes of validation items, where guessing gets "
        f"{guessed:.0%}. Try more --n_epochs, another --lr, or a larger --max_len."
    )
