"""Refusing settings that cannot fit in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch

from egg_icc.agents.kernels.choice import MAX_HIDDEN
from egg_icc.errors import InputError, RunError
from egg_icc.play.evaluation import ITEMS_AT_ONCE
from egg_icc.runs.agent_config import AgentConfig
from egg_icc.runs.devices import choose_device
from egg_icc.store.process import available_bytes

VALIDATION_ROUNDS = 2000
"""The most that a run holds."""


class Workload(NamedTuple):
    """What a game asks of its agents and items, besides their settings."""

    vocab_size: int
    max_len: int
    context_size: int
    n_agents: int = 2
    n_pairs: int = 1
    in_batch: bool = False
    image_size: int = 0
    """The side of a picture, where agents look at pixels."""


def check_memory(config: AgentConfig, workload: Workload, sizes: tuple[int, int, int], n_features: int) -> None:
    """Refuse resolved settings that cannot fit. The estimate aims low, so as not to refuse what would."""
    floats = _peak_floats(config, workload, sizes, n_features)
    needed = 4 * sum(floats.values())
    available = available_bytes()
    device = choose_device(config)
    if device.type == "cuda":
        available += torch.cuda.get_device_properties(device).total_memory
    if needed > available:
        raise InputError(
            f"these settings need over {needed / 2**30:,.1f} GB of memory, but this machine or job has "
            f"{available / 2**30:,.1f} GB; lower {max(floats, key=floats.__getitem__)}"
        )


def _peak_floats(
    config: AgentConfig, workload: Workload, sizes: tuple[int, int, int], n_features: int
) -> dict[str, float]:
    """How many numbers a run holds at its peak, by the settings that they grow with."""
    n_train, n_val, _ = sizes
    batch = min(config.batch_size, n_train)
    n_speakers = workload.n_agents if config.self_play else 1
    n_hearings = workload.n_pairs + (workload.n_agents if config.self_play else 0)

    while_speaking = 2.0 * workload.max_len * workload.vocab_size
    for_hearing = workload.max_len * 2 * config.hidden
    training = batch * (n_speakers * _kept_for_backward(config, workload) + while_speaking + n_hearings * for_hearing)
    evaluation = min(ITEMS_AT_ONCE, sum(sizes)) * while_speaking

    context = workload.context_size * (n_features + 2 * config.hidden * n_hearings)
    if workload.in_batch:
        context += batch * n_hearings
    copies = 2 if config.validation_freq else 1  # the rounds are kept, and joined again for each epoch's log
    validation = copies * min(n_val, VALIDATION_ROUNDS) * workload.context_size * n_features

    # A picture is bytes, and a network keeps about ten numbers for each pixel of both views.
    pixels = workload.image_size**2 * (2 * sum(sizes) * 3 / 4 + workload.n_agents * 2 * batch * 10)

    weights = workload.n_agents * fewest_weights(config, n_features, workload.vocab_size)
    return {
        "--hidden, --vocab_size, --n_layers or --n_agents": 5 * weights,  # with gradients, optimiser and a saved copy
        "the number of items or features": 2 * sum(sizes) * n_features,
        "--context_size or --batch_size": batch * context + validation,
        "--max_len, --vocab_size or --batch_size": max(training, evaluation),
        "--image_size, --batch_size or the number of pictures": pixels,
    }


def _kept_for_backward(config: AgentConfig, workload: Workload) -> float:
    """By one speaker, for one round."""
    kept = workload.max_len * (2.0 * workload.vocab_size + 6 * config.hidden)
    on_kernels = config.kernels == "auto" and config.hidden <= MAX_HIDDEN and choose_device(config).type == "cpu"
    if config.arch == "transformer" and not on_kernels:  # each step keeps its whole prefix, in every layer
        kept += workload.max_len**2 * config.hidden * (5 * config.n_layers - 4)
    return kept


def fewest_weights(config: AgentConfig, n_features: int, vocab_size: int) -> int:
    """An agent has at least this many, whatever its sharing."""
    network = 0 if config.arch in ("slots", "linear") else 6 * config.hidden * config.n_layers
    return config.hidden * (n_features + vocab_size + network)


@contextmanager
def explaining_shortage() -> Iterator[None]:
    """Turn a failed allocation, which the estimate did not foresee, into a plain error."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "DefaultCPUAllocator" not in str(error):
            raise
        raise RunError(
            "memory ran out; any checkpoint is kept. Resume it with more memory, or lower --batch_size or the size of "
            "the agents and choose another --out"
        ) from error
