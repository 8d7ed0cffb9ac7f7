"""A speaker that checks itself: it draws some messages, listens to each, and says the one that it understands best.

This is one step of Rational Speech Acts, with the agent's own listener as its model of the partner.
"""

import math
import numbers
from typing import Any

import torch
from torch import Tensor

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.calling import Aux, tensors_in
from egg_icc.errors import InputError
from egg_icc.play.context import with_context
from egg_icc.play.evaluation import evaluating
from egg_icc.play.pragmatic_modules import speak_and_listen
from egg_icc.play.pragmatic_noise import CandidateNoise
from egg_icc.play.seats import modules_of

TEMPERATURE = 3.0
"""Of the candidates. It was chosen on validation items, with the paper's recipe."""


def pragmatic_messages(
    agent: Any,
    targets: Any,
    contexts: Any,
    places: Tensor,
    n_candidates: int = 64,
    *,
    temperature: float = TEMPERATURE,
    aux_input: Aux = None,
    generator: torch.Generator | None = None,
) -> Tensor:
    """Long `[B, L]`: for each round, the message with which the agent's own listener most favours the target.

    `agent` is a `DualRoleAgent`, or an agent of `with_dual_roles`. The rounds are as a game gets them: `targets`
    `[B, F]`, `contexts` `[B, K, F]`, and the targets' `places` `[B]` in them.

    The first candidate is the greedy message, and it wins a tie. The others are sampled at the `temperature`, from the
    `generator`. Without one, every call draws the same numbers. All candidates go through one batched pass, so memory
    grows with rounds x candidates x length x vocabulary: split a large batch.

    For an agent of `with_dual_roles`:

    - The sender needs one of EGG's `RnnSenderGS`, `RnnSenderReinforce`, `GumbelSoftmaxWrapper` and `ReinforceWrapper`.
    - The receiver must give a score for each item or class, or choose one through a `ReinforceWrapper`. `places` are
      then the labels, and `contexts` may be None.
    - The symbols are as wide as the sender's own messages: `max_len + 1` with 0 from the end on, or 1 in a one-symbol
      game. A Gumbel receiver takes them as `torch.nn.functional.one_hot(symbols, vocab_size).float()`.

    >>> agent, items = DualRoleAgent(6, vocab_size=10, max_len=3, hidden=16), torch.eye(6)
    >>> pragmatic_messages(agent, items, items.expand(6, 6, 6), torch.arange(6)).shape
    torch.Size([6, 3])
    """
    _check_rounds(targets, contexts, places)
    _check_sampling(n_candidates, temperature)
    modules = modules_of(agent)
    weights = next(modules[0].parameters())
    noise = CandidateNoise(len(places), n_candidates, temperature, generator or _seeded_generator(weights), weights)
    if isinstance(agent, DualRoleAgent):
        candidates = draw_candidates(agent, targets, contexts, noise, aux_input)
        return best_understood(agent, candidates, contexts, places, aux_input)

    sender, receiver = modules
    with evaluating(modules):
        candidates, scores = speak_and_listen(sender, receiver, targets, contexts, aux_input, noise)
    return _best(candidates, scores, places)


def draw_candidates(
    agent: DualRoleAgent, targets: Any, contexts: Any, noise: CandidateNoise, aux_input: Aux = None
) -> Tensor:
    """Long `[B, N, L]`: the greedy message for each target, and then samples."""
    seen = with_context([agent], contexts, aux_input)
    with evaluating([agent]):
        return agent.perturbed_symbols(targets, noise.draw(agent.max_len, agent.vocab_size), seen)


def best_understood(
    listener: DualRoleAgent, candidates: Tensor, contexts: Any, places: Tensor, aux_input: Aux = None
) -> Tensor:
    """Long `[B, L]`: of each round's candidates `[B, N, L]`, the one that this listener understands best."""
    with evaluating([listener]):
        encoded = listener.encode(candidates.flatten(0, 1)).unflatten(0, candidates.shape[:2])
        scores = listener.respond(encoded, contexts, aux_input)
    return _best(candidates, scores, places)


def _best(candidates: Tensor, scores: Tensor, places: Tensor) -> Tensor:
    best = _log_odds(scores, places).argmax(1)
    return candidates[torch.arange(len(best), device=best.device), best]


def _log_odds(scores: Tensor, places: Tensor) -> Tensor:
    """`[B, N, K]` -> `[B, N]`. They rank as the target's probability does, which would round to 1 for many messages."""
    if scores.dim() != 3 or scores.shape[2] < 2:
        raise InputError(f"expected the listener to score 2 or more items a round, not to give {[*scores.shape[2:]]}")
    is_target = torch.arange(scores.shape[2], device=scores.device) == places.view(-1, 1, 1)
    if not is_target.any(2).all():
        raise InputError(f"expected places from 0 to {scores.shape[2] - 1}, as the listener scores {scores.shape[2]}")
    of_the_target = scores.masked_fill(~is_target, -torch.inf).amax(2)
    of_the_others = scores.masked_fill(is_target, -torch.inf).logsumexp(2)
    return of_the_target - of_the_others


def _seeded_generator(like: Tensor) -> torch.Generator:
    return torch.Generator(like.device).manual_seed(0)


def _check_sampling(n_candidates: Any, temperature: Any) -> None:
    if not isinstance(n_candidates, numbers.Integral) or n_candidates < 1:
        raise InputError(f"n_candidates must be a whole number of at least 1, not {n_candidates!r}")
    if not isinstance(temperature, numbers.Real) or not 0 < float(temperature) < math.inf:
        raise InputError(f"temperature must be a finite number above 0, not {temperature!r}")


def _check_rounds(targets: Any, contexts: Any, places: Any) -> None:
    first = next(tensors_in(targets), None)
    if first is None or not first.dim() or not len(first):
        raise InputError("expected the targets as tensors with a row for each round, and at least one round")
    n_rounds = len(first)
    if not isinstance(places, Tensor) or places.dtype != torch.long or places.shape != (n_rounds,):
        given = f"{places.dtype} {[*places.shape]}" if isinstance(places, Tensor) else type(places).__name__
        raise InputError(f"expected places as long [{n_rounds}], each target's index in its context, not {given}")
    for part in tensors_in([targets, contexts]):
        if part.shape[:1] != (n_rounds,):
            raise InputError(f"expected targets and contexts with a row for each of {n_rounds} rounds: {[*part.shape]}")
