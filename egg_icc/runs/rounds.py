"""The rounds of training and validation that a game's settings describe."""

import numpy as np
import torch
from torch import Tensor

from egg_icc.data.loaders import Rounds
from egg_icc.data.rare_values import rare_features
from egg_icc.data.rounds import Batch
from egg_icc.data.splits import Splits
from egg_icc.data.variants import Variants
from egg_icc.runs.agent_config import ItemConfig
from egg_icc.runs.memory import VALIDATION_ROUNDS
from egg_icc.runs.randomness import Stream

_VALIDATION_BATCH = 256
_FEWEST_VALIDATION_ROUNDS = 200


def training_variants(items: Splits, targets: Tensor, split: str) -> Variants:
    """Makes mixtures and near distractors of these training items, none of which is a held-out item."""
    held_out = items.all.vectors[items.sizes[0] :]
    rare = rare_features(items.train) if split == "values" else None
    return Variants(targets, items.all.widths, held_out, combinations=split == "combinations", rare=rare)


def training_rounds(
    config: ItemConfig,
    items: Splits,
    targets: Tensor,
    rng: np.random.Generator,
    *,
    context_size: int,
    recombine: float = 0.0,
    near: int = 0,
    speaker: int | None = None,
    weights: Tensor | None = None,
) -> Rounds:
    """Rounds about the `targets`, which are some or all of the training items. `weights` replace their frequencies."""
    return Rounds(
        targets,
        context_size,
        config.batch_size,
        seed=rng,
        speaker=speaker,
        variants=training_variants(items, targets, config.split) if recombine or near else None,
        recombine=recombine,
        near=near,
        weights=items.frequencies_in("train") if weights is None else weights,
    )


def validation_rounds(items: Tensor, context_size: int, seed: int, speaker: int | None = None) -> list[Batch]:
    """The same rounds every epoch, so that a change in accuracy comes from the agents. A small split is drawn often."""
    rng = Stream.VALIDATION.numpy(seed)
    rounds = Rounds(items[:VALIDATION_ROUNDS], context_size, _VALIDATION_BATCH, seed=rng, speaker=speaker)
    n_passes = max(_FEWEST_VALIDATION_ROUNDS // len(items), 1)
    batches = [batch for _ in range(n_passes) for batch in rounds]
    if len(items) > _VALIDATION_BATCH:
        return batches
    targets, places, contexts, aux_inputs = zip(*batches, strict=True)
    return [(torch.cat(targets), torch.cat(places), torch.cat(contexts), aux_inputs[0])]
