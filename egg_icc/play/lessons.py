"""Learning a language that is given: items `[n, F]`, each with its message, long `[n, L]`."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.channel import END, still_speaking
from egg_icc.data.rounds import DistinctItems, fingerprints
from egg_icc.errors import InputError
from egg_icc.play.evaluation import name_items
from egg_icc.play.losses import pointing_loss
from egg_icc.play.signalling import check_pointing_agents

_BATCH_SIZE = 64
_LR = 0.003


def saying_loss(agent: DualRoleAgent, items: Tensor, messages: Tensor, generator: torch.Generator | None) -> Tensor:
    """`[B]`: the agent's loss, per symbol, at saying each item's message."""
    lengths = still_speaking((messages == END).long()).sum(1) if agent.eos else messages.shape[1]
    return -agent.log_prob(messages, items, generator=generator) / lengths


def mixture_loss(
    agent: DualRoleAgent, mixtures: Tensor, inherited: Tensor, unrelated: Tensor, generator: torch.Generator | None
) -> Tensor:
    """`[B]`: the agent's loss, per symbol, at saying in each place what is said there of any of a mixture's parents.

    `inherited` `[B, P, L]` has the parents' messages. The agent goes on from the symbols of `unrelated` messages
    `[B, L]`, since a parent's own would tell it which parent to copy.
    """
    log_probs = agent.next_symbol_log_probs(unrelated, mixtures, generator=generator)
    is_inherited = torch.zeros_like(log_probs, dtype=torch.bool).scatter_(2, inherited.mT, True)
    return -log_probs.masked_fill(~is_inherited, -torch.inf).logsumexp(2).mean(1)


def understanding_loss(
    agent: DualRoleAgent, items: Tensor, messages: Tensor, others: Tensor, generator: torch.Generator | None
) -> Tensor:
    """`[B]`: the agent's loss at finding each message's item among all the `items` and the `others` `[m, F]`."""
    candidates = torch.cat([items, others])
    places = torch.arange(len(items), device=items.device)
    prints = fingerprints(candidates)
    is_twin = (prints[: len(items), None] == prints).fill_diagonal_(False).to(items.device)
    scores = agent.score_all(agent.encode(messages, generator), candidates, None)
    return pointing_loss(scores.masked_fill(is_twin, -torch.inf), places)


@contextmanager
def seeded(*seed: int) -> Iterator[np.random.Generator]:
    """Seed torch's CPU generator for the block only, and give one of NumPy's."""
    rng = np.random.default_rng(seed)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield rng


def _training_steps(
    agent: DualRoleAgent, n_items: int, n_steps: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, torch.Generator]]:
    """Each step's rows, and a generator for dropout. Between two of them, Adam follows the gradient that was found."""
    optimiser = torch.optim.Adam(agent.train().parameters(), _LR, fused=True)
    generator = torch.Generator(next(agent.parameters()).device).manual_seed(int(rng.integers(2**63)))
    for _ in range(n_steps):
        with torch.enable_grad():
            yield rng.choice(n_items, min(_BATCH_SIZE, n_items), replace=False), generator
        optimiser.step()
        optimiser.zero_grad()


def learn_to_say(agent: DualRoleAgent, items: Tensor, messages: Tensor, n_steps: int, rng: np.random.Generator) -> None:
    device = next(agent.parameters()).device
    for rows, generator in _training_steps(agent, len(items), n_steps, rng):
        saying_loss(agent, items[rows].to(device), messages[rows].to(device), generator).mean().backward()


def learn_to_understand(
    agent: DualRoleAgent,
    items: Tensor,
    messages: Tensor,
    n_steps: int,
    context_size: int,
    rng: np.random.Generator,
) -> Tensor:
    """Play as the listener. Returns `[n_steps]`: the share of each step's rounds that it won, before it learnt."""
    device = next(agent.parameters()).device
    distinct = DistinctItems(items)
    distinct.check_context(context_size)
    won = []
    for rows, generator in _training_steps(agent, len(items), n_steps, rng):
        contexts, places = distinct.draw_contexts(rows, context_size, rng)
        encoded = agent.encode(messages[rows].to(device), generator)
        scores = agent.respond(encoded.unsqueeze(1), items[contexts].to(device), None).squeeze(1)
        pointing_loss(scores, places.to(device)).mean().backward()
        won.append((scores.argmax(1).cpu() == places).float().mean())
    return torch.stack(won)


def ease_of_teaching(
    speaker: DualRoleAgent,
    items: Tensor,
    n_listeners: int = 30,
    n_steps: int = 100,
    context_size: int = 5,
    seed: int = 0,
) -> Tensor:
    """How quickly new listeners learn a speaker's language (Li and Bowling, 2019): `[n_listeners, n_steps]`.

    Each row is one listener's accuracy at each step of 64 rounds about the `items` `[n, F]`. A listener is built like
    the speaker and learns with Adam. The speaker is greedy, and does not change.

    >>> ease_of_teaching(DualRoleAgent(6, hidden=16), torch.eye(6), n_listeners=2, n_steps=5).shape
    torch.Size([2, 5])
    """
    check_pointing_agents([speaker])
    if min(n_listeners, n_steps) < 1:
        raise InputError(f"n_listeners and n_steps must be at least 1, not {n_listeners} and {n_steps}")
    messages = name_items(speaker, items)
    listener = copy.deepcopy(speaker)
    if not all(weights.requires_grad for weights in listener.encoder.parameters()):
        listener.requires_grad_()  # the copy of a frozen speaker must still forget, and learn
    curves = []
    for number in range(n_listeners):
        with seeded(seed, number) as rng:
            listener.reset()
            curves.append(learn_to_understand(listener, items, messages, n_steps, context_size, rng))
    return torch.stack(curves)
