"""The four terms of the loss, from one pass through the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.adaptation.models.describer import Describer, Symbols, message_log_probs


@dataclass(frozen=True)
class Anchors:
    """Items of the domain, the pretrained model's greedy captions, and its next-word log-probabilities `[T, V]`."""

    codes: Tensor
    captions: list[Symbols]
    log_probs: Tensor


@dataclass(frozen=True)
class Lesson:
    """What one gradient step learns from."""

    codes: Tensor
    """`[n, D]`: every item that this partner has seen. The indices below are its rows."""
    context: Sequence[int]
    target: int
    phrases: Sequence[Symbols]
    rehearsed: Sequence[tuple[Symbols, int]]
    anchors: Anchors | None


def incremental_kl(initial: Tensor, adapted: Tensor) -> Tensor:
    """KL(initial ‖ adapted) of the next word, summed over positions (appendix A): `[T, V]`, `[T, V + new]` -> `[]`.

    The initial model gives a new word no probability, so that word adds no term of its own.
    """
    return F.kl_div(adapted[:, : initial.shape[1]], initial, reduction="sum", log_target=True)


def adaptation_loss(model: Describer, batch: Lesson, weights: Mapping[str, float]) -> Tensor:
    """The weighted sum of the terms in `weights`. A pair of message and item that terms share is scored once."""
    rivals = batch.context if "contrastive" in weights else [batch.target]
    pairs = [(phrase, item) for phrase in batch.phrases for item in rivals]
    rows = {pair: row for row, pair in enumerate(dict.fromkeys([*pairs, *batch.rehearsed]))}
    messages, codes = [message for message, _ in rows], batch.codes[[item for _, item in rows]]

    terms = {}
    if batch.anchors is None:
        log_probs = model.next_log_probs(messages, codes)
    else:
        anchors = batch.anchors
        log_probs = model.next_log_probs(messages + anchors.captions, torch.cat([codes, anchors.codes]))
        log_probs, anchored = log_probs.split([len(log_probs) - len(anchors.log_probs), len(anchors.log_probs)])
        terms["kl"] = incremental_kl(anchors.log_probs, anchored) / len(anchored)

    likelihoods = message_log_probs(log_probs, messages)
    per_symbol = likelihoods / likelihoods.new_tensor([len(message) for message in messages])
    terms["utterance"] = -per_symbol[[rows[phrase, batch.target] for phrase in batch.phrases]].mean()
    in_context = likelihoods[torch.tensor([[rows[phrase, item] for item in rivals] for phrase in batch.phrases])]
    terms["contrastive"] = -in_context.log_softmax(dim=1)[:, rivals.index(batch.target)].mean()
    if batch.rehearsed:
        terms["rehearsal"] = -per_symbol[[rows[pair] for pair in batch.rehearsed]].mean()
    return torch.stack([weight * terms[term] for term, weight in weights.items()]).sum()
