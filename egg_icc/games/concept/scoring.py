"""The figures in `result.json`, and the message for each concept."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from egg_icc.agents import DualRoleAgent
from egg_icc.errors import InputError
from egg_icc.games.concept.concepts import as_concepts
from egg_icc.games.concept.game import share_right
from egg_icc.games.concept.objects import ANY, FREE, AnyObjects, GeneratedObjects, TableObjects, n_fixed
from egg_icc.games.concept.rounds import ConceptBatch, draw_rounds
from egg_icc.metrics.intervals import accuracy_over_items
from egg_icc.play.evaluation import ITEMS_AT_ONCE, as_heard, evaluating, name_items
from egg_icc.runs.dictionary import DictionaryTest
from egg_icc.runs.randomness import Stream
from egg_icc.runs.run import Pairing, Run, agent_names
from egg_icc.runs.scores import at_chance

CHANCE = 0.5
DIRECTIONS = {"trained": (0, 1), "swapped": (1, 0)}
_MOST_CONCEPTS = 1000
"""Of a split, in a result. Fewer concepts get more rounds each."""


def score(run: Run) -> dict[str, Any]:
    """For each split and direction, the share of objects that the listener gets right in new rounds."""
    result: dict[str, Any] = {"chance": CHANCE, "warning": None}
    for part in ("train", "val", "test"):
        rounds = _rounds(run, getattr(run.items, part))
        result[part] = {direction: _played(run, rounds, *pair) for direction, pair in DIRECTIONS.items()}
    known = result["train"]["trained"]["mean"]
    if at_chance(known, CHANCE):
        result["warning"] = (
            f"This run is stuck: it gets {known:.0%} of the objects right for its training concepts, where guessing "
            "gets 50%. Try more --n_epochs, or another --lr."
        )
    return result | {"any": _words_for_any(run)}


def pairings(run: Run) -> list[Pairing]:
    rounds = _rounds(run, run.items.test)
    names = agent_names(2)
    return [
        Pairing(names[pair[0]], names[pair[1]], _played(run, rounds, *pair)["mean"], pair == DIRECTIONS["trained"])
        for pair in np.ndindex(2, 2)
    ]


def messages_about(run: Run, agent: DualRoleAgent, vectors: Tensor) -> Tensor:
    """What the agent says in one new round about each concept. All agents get the same rounds."""
    concepts = as_concepts(run.items, vectors)
    if not n_fixed(concepts).all():
        raise InputError(f"a concept fixes at least one attribute, so its values cannot all be {ANY}")
    rng = Stream.RESULT.numpy(run.config.random_seed)
    sets = [
        _objects(run).sharing(concepts, n_shared, run.config.n_targets, rng)
        for n_shared in (n_fixed(concepts), rng.integers(n_fixed(concepts)))
    ]
    return name_items(agent, run.game.as_sets(torch.from_numpy(np.concatenate(sets, 1))))


def in_choosing(test: DictionaryTest) -> dict[str, Any]:
    """The listener hears the dictionary's messages. The dictionary takes the objects that have all that it reads."""
    _, rows, objects = _rounds(test.run, test.items.vectors)
    heard = as_heard(test.listener, test.said[rows], test.run.config.noise, seed=0)
    read = torch.from_numpy(test.words.read(heard)).unsqueeze(1) + FREE
    fits = (read <= FREE) | (read == objects)  # what a message does not tell is free too
    return {
        "written": _accuracy(_taken(test.run, test.listener, test.written[rows], objects), rows),
        "read": _accuracy(fits.all(2), rows),
    }


def _words_for_any(run: Run) -> dict[str, float | None]:
    """Whether the first agent has words for "this attribute does not matter", on new rounds about all concepts.

    `words` is their number for each attribute. `recall` is the share of free attributes that the dictionary reads as
    free, from such a word or from the lack of another. `precision` is the share of those read as free that are.
    """
    words = run.lexicon()
    vectors = run.items.all.vectors.flip(0)  # in another order, each concept gets another sample of objects
    is_free = as_concepts(run.items, vectors) == FREE
    is_read_as_free = words.read(messages_about(run, run.agents[0], vectors)) == 0  # the first value is ANY
    return {
        "words": float((words.table["value"] == ANY).sum() / is_free.shape[1]),
        "recall": float(is_read_as_free[is_free].mean()),
        "precision": float(is_free[is_read_as_free].mean()) if is_read_as_free.any() else None,
    }


def _objects(run: Run) -> AnyObjects:
    rows = run.checkpoint["objects"]
    return GeneratedObjects(run.config.n_attributes, run.config.n_values) if rows is None else TableObjects(rows)


def _rounds(run: Run, vectors: Tensor) -> ConceptBatch:
    concepts = as_concepts(run.items, vectors[:_MOST_CONCEPTS])
    repeats = math.ceil(_MOST_CONCEPTS / len(concepts))
    rng = Stream.RESULT.numpy(run.config.random_seed)
    return draw_rounds(_objects(run), concepts, run.config.n_targets, repeats, rng)


def _played(run: Run, rounds: ConceptBatch, speaker: int, listener: int) -> dict[str, float]:
    seen, rows, objects = rounds
    said = name_items(run.agents[speaker], run.game.as_sets(seen))
    return _accuracy(_taken(run, run.agents[listener], said, objects), rows)


def _taken(run: Run, listener: DualRoleAgent, said: Tensor, objects: Tensor) -> Tensor:
    """Bool `[B, 2 * n]`: the objects that the listener takes for targets."""
    heard = as_heard(listener, said, run.config.noise, seed=0)
    batches = zip(heard.split(ITEMS_AT_ONCE), objects.split(ITEMS_AT_ONCE), strict=True)
    with evaluating([listener]):
        scores = [listener.listen(symbols, run.game.one_by_one(some)) for symbols, some in batches]
    return torch.cat(scores) > 0


def _accuracy(is_taken: Tensor, rows: Tensor) -> dict[str, float]:
    """Each concept counts alike."""
    _, concept, n_rounds = rows.unique(return_inverse=True, return_counts=True)
    return accuracy_over_items((concept.bincount(share_right(is_taken).double()) / n_rounds).numpy())
