"""The four terms of the loss, from one pass through the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.adaptation.models.decoding import Symbols
from egg_icc.adaptation.models.describer import Anchors, Describer


@dataclass(frozen=True)
class AdaptationBatch:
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


def adaptation_loss(
    model: Describer, batch: AdaptationBatch, weights: Mapping[str, float], pooling: str = "phrases"
) -> Tensor:
    """The weighted sum of the terms in `weights`. A pair of message and item that terms share is scored once."""
    rivals = batch.context if "contrastive" in weights else [batch.target]
    pairs = [(phrase, item) for phrase in batch.phrases for item in rivals]
    rows = {pair: row for row, pair in enumerate(dict.fromkeys([*pairs, *batch.rehearsed]))}
    messages = [message for message, _ in rows]
    codes = batch.codes[[item for _, item in rows]]
    likelihoods, anchored = model.scores(messages, codes, batch.anchors)
    lengths = likelihoods.new_tensor([len(message) for message in messages])

    def surprise(heard: Sequence[tuple[Symbols, int]]) -> Tensor:
        """Per symbol. Either every phrase counts the same, which favours the short ones, or every symbol does."""
        some = [rows[pair] for pair in heard]
        if pooling == "tokens":
            return -likelihoods[some].sum() / lengths[some].sum()
        return -(likelihoods / lengths)[some].mean()

    terms = {"utterance": surprise([(phrase, batch.target) for phrase in batch.phrases])}
    in_context = likelihoods[torch.tensor([[rows[phrase, item] for item in rivals] for phrase in batch.phrases])]
    terms["contrastive"] = -in_context.log_softmax(dim=1)[:, rivals.index(batch.target)].mean()
    if anchored is not None:
        terms["kl"] = incremental_kl(*anchored) / len(anchored[0])
    if batch.rehearsed:
        terms["rehearsal"] = surprise(batch.rehearsed)
    return torch.stack([weight * terms[term] for term, weight in weights.items()]).sum()
