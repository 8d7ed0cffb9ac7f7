"""From next-word probabilities to messages."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

Symbols = tuple[int, ...]

END, UNKNOWN = 0, 1
"""The end symbol also stands before the first word."""
_RERANKED = 25

State = tuple[Tensor, ...]
Step = Callable[[Tensor, State], tuple[Tensor, State]]
"""Last words `[B]` and a state with B rows -> log-probabilities of the next word `[B, V]` and the new state."""


def length_norm(n_words: int) -> float:
    """What a log-probability is divided by (Wu et al., 2016)."""
    return ((5 + n_words) / 6) ** 0.6


def _forbid(log_probs: Tensor, n_words: int, max_words: int, end: int) -> Tensor:
    """A message has from one to `max_words` words."""
    if n_words == 0:
        log_probs[:, end] = -math.inf
    if n_words == max_words:
        log_probs[:, :end] = log_probs[:, end + 1 :] = -math.inf
    return log_probs


def greedy_search(step: Step, state: State, max_words: int, end: int = END) -> list[Symbols]:
    """A message for each row of the state, with its end symbol."""
    words = torch.full((len(state[0]),), end)
    ended = torch.zeros(len(words), dtype=torch.bool)
    columns = []
    for n_words in range(max_words + 1):
        log_probs, state = step(words, state)
        words = _forbid(log_probs, n_words, max_words, end).argmax(dim=1)
        columns.append(words)
        ended |= words == end
        if ended.all():
            break
    return [tuple(row[: row.index(end) + 1]) for row in torch.stack(columns, dim=1).tolist()]


def beam_search(
    step: Step,
    state: State,
    max_words: int,
    width: int,
    length_penalty: float = 0.0,
    end: int = END,
    margin: float = math.inf,
) -> Symbols:
    """The message with the best normalised log-probability, without its end symbol. The state has one row.

    With a `length_penalty`, the best 25 are reranked by that score less the penalty for each word (appendix D).
    A prefix is dropped if it is `margin` nats less likely than the best of its length.
    """
    n_wanted = _RERANKED if length_penalty else 1
    finished: list[tuple[float, Symbols]] = []
    prefixes = torch.full((1, 1), end)
    totals = torch.zeros(1)
    for n_words in range(max_words + 1):
        log_probs, state = step(prefixes[:, -1], state)
        extended = totals[:, None] + _forbid(log_probs, n_words, max_words, end)
        if n_words > 0:
            scores, rows = (extended[:, end] / length_norm(n_words)).topk(min(n_wanted, len(extended)))
            finished += zip(scores.tolist(), map(tuple, prefixes[rows, 1:].tolist()), strict=True)
            finished = sorted(finished, reverse=True)[:n_wanted]
        extended[:, end] = -math.inf
        totals, places = extended.flatten().topk(min(width, extended.numel()))
        # Log-probabilities only fall, so this is the best score that a prefix can still reach.
        to_beat = finished[-1][0] if len(finished) == n_wanted else -math.inf
        hopeful = (totals / length_norm(max_words) > to_beat) & (totals >= totals[0] - margin)
        if not hopeful.any():
            break
        totals = totals[hopeful]
        places = places[hopeful]
        rows = places // extended.shape[1]
        words = places % extended.shape[1]
        prefixes = torch.cat([prefixes[rows], words[:, None]], dim=1)
        state = tuple(part[rows] for part in state)
    return max(finished, key=lambda found: found[0] - length_penalty * len(found[1]), default=(0.0, ()))[1]
