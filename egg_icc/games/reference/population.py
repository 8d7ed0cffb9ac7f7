"""Which agents of a run speak to which, and how well those do that never met."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse.csgraph import shortest_path
from torch import Tensor

from egg_icc.data.readers.graphs import Graph, read_graph
from egg_icc.data.readers.text import listed
from egg_icc.errors import InputError
from egg_icc.games.reference.config import GRAPHS, Config
from egg_icc.play.pairs import Pair, full, ring
from egg_icc.runs.checkpoint import read_checkpoint
from egg_icc.runs.config import CHECKPOINT
from egg_icc.runs.randomness import Stream
from egg_icc.runs.run import Run, agent_names
from egg_icc.runs.scores import mean_and_interval

MOST_STRANGERS = 256
"""Pairs that never met grow with the square of the agents, so a result has a random sample of this many."""


def graph_of(config: Config) -> Graph:
    """The graph that these settings train on."""
    if config.graph in GRAPHS:
        links = full if config.roles == "both" or config.graph == "full" else ring
        graph = Graph(links(config.n_agents), agent_names(config.n_agents))
    else:
        graph = _read_graph(config)
    if (config.pairs or 0) > len(graph.links):
        raise InputError(f"--pairs can be at most {len(graph.links)}, the links of this graph, not {config.pairs}")
    return graph


def _read_graph(config: Config) -> Graph:
    if not Path(config.graph).expanduser().is_file():
        raise InputError(f"--graph must be ring, full or a file of edges, and there is no file {config.graph}")
    graph = read_graph(config.graph)
    if len(graph.names) != config.n_agents:
        raise InputError(f"{config.graph} links {len(graph.names)} agents, not --n_agents {config.n_agents}")
    checkpoint = config.folder() / CHECKPOINT
    if checkpoint.exists() and stored_links(read_checkpoint(checkpoint)) not in ([], graph.links):
        raise InputError(
            f"{config.graph} has changed since {config.folder()} began. Restore it, or choose another --out"
        )
    return graph


def graph_notes(config: Config, graph: Graph) -> list[str]:
    """How the agents of a file are called in the run."""
    renamed = [f"{theirs} is {ours}" for theirs, ours in zip(graph.names, agent_names(config.n_agents), strict=True)]
    is_plain = config.graph in GRAPHS or graph.names[0] == "0"
    return [] if is_plain else [f"of the agents in {config.graph}, {listed(renamed, len(renamed))}"]


def digest_with_links(digest: str, graph: Graph) -> str:
    """A digest that also tells graphs apart, so that runs on a file that has changed are never pooled."""
    return hashlib.sha256(f"{digest}{graph.links}".encode()).hexdigest()


def stored_links(checkpoint: Mapping[str, Any]) -> list[Pair]:
    return [(speaker, listener) for speaker, listener in checkpoint.get("links", ())]


def tested_pairs(run: Run) -> list[Pair]:
    """The pairs that trained on items like the validation and test items."""
    return [(0, 1)] if run.config.roles == "both" else list(run.game.pairs)


def one_way(links: Sequence[Pair]) -> list[Pair]:
    """The links whose listener never speaks to their speaker."""
    known = {*links}
    return [(speaker, listener) for speaker, listener in links if (listener, speaker) not in known]


def distances(run: Run) -> np.ndarray:
    """`[n, n]`: the fewest links from one agent to another, followed in either direction. Infinite without a way."""
    linked = np.zeros((len(run.agents),) * 2)
    linked[tuple(np.transpose(tested_pairs(run)))] = 1
    return shortest_path(linked, directed=False, unweighted=True)


def never_met(run: Run) -> list[Pair]:
    """Pairs with no link in either direction."""
    found = np.argwhere(distances(run) > 1)
    chosen = np.sort(Stream.RESULT.numpy(run.config.random_seed).permutation(len(found))[:MOST_STRANGERS])
    return [(speaker, listener) for speaker, listener in found[chosen].tolist()]


def by_distance(run: Run, pairs: Sequence[Pair], won: Tensor) -> dict[str, Any]:
    """Of bool `[draws, pairs, items]`: the accuracy of the pairs at each distance, and their number."""
    apart = distances(run)[tuple(np.transpose(pairs))]
    figures = {}
    for distance in np.unique(apart[apart > 0]):
        columns = np.flatnonzero(apart == distance)
        name = f"{distance:.0f}" if np.isfinite(distance) else "unconnected"
        figures[name] = mean_and_interval(won[:, columns]) | {"pairs": len(columns)}
    return figures
