"""Who speaks to whom."""

from collections.abc import Iterable, Sequence
from itertools import permutations

import torch
from torch import nn

from egg_icc.errors import InputError

Pair = tuple[int, int]
"""A speaker and a listener, as places in the list of agents."""


def ring(n_agents: int) -> list[Pair]:
    """Each agent speaks to the next, and never hears from it: of two agents, only the first speaks."""
    return [(0, 1)] if n_agents == 2 else [(agent, (agent + 1) % n_agents) for agent in range(n_agents)]


def full(n_agents: int) -> list[Pair]:
    """Every agent speaks to every other."""
    return [(speaker, listener) for speaker, listener in permutations(range(n_agents), 2)]


def sampled(pairs: Sequence[Pair], n: int, generator: torch.Generator | None) -> list[Pair]:
    """`n` different ones of the pairs, at random."""
    order = torch.randperm(len(pairs), generator=generator, device=generator.device if generator else None)
    return [pairs[index] for index in order[:n].tolist()]


def checked_pairs(pairs: Iterable[Sequence[int]], n_agents: int) -> list[Pair]:
    checked: list[Pair] = []
    for pair in pairs:
        if not isinstance(pair, Sequence) or len(pair) != 2 or not all(agent in range(n_agents) for agent in pair):
            raise InputError(f"expected each pair as (speaker, listener), from 0 to {n_agents - 1}, but got {pair!r}")
        checked.append((int(pair[0]), int(pair[1])))
    if not checked or len(set(checked)) < len(checked):
        raise InputError(f"expected at least one pair and none twice, but got {checked}")
    return checked


def check_separate(agents: Sequence[nn.Module]) -> None:
    """Agents that shared a trainable parameter could agree without communicating."""
    owners: dict[int, int] = {}
    for index, agent in enumerate(agents):
        for name, parameter in agent.named_parameters():
            carries_nothing = name.rpartition(".")[2] == "temperature"  # it shapes only the gradient
            if parameter.requires_grad and not carries_nothing and owners.setdefault(id(parameter), index) != index:
                raise InputError(
                    f"agents {owners[id(parameter)]} and {index} share the parameter {name}; give each its own modules"
                )


def check_alike(what: str, values: Iterable[object]) -> None:
    found = list(dict.fromkeys(values))
    if len(found) > 1:
        raise InputError(f"expected every agent to have {what}={found[0]!r}, but one has {what}={found[1]!r}")
