"""Refusing settings that cannot fit in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch

from egg_icc.agents.kernels.choice import MAX_HIDDEN
from egg_icc.errors import InputError, RunError
from egg_icc.play.evaluation import ITEMS_AT_ONCE
from egg_icc.runs.devices import choose_device
from egg_icc.runs.settings import AgentSettings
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


def check_memory(config: AgentSettings, workload: Workload, sizes: tuple[int, int, int], n_features: int) -> None:
    """Refuse resolved settings that cannot fit. The estimate aims low, so as not to refuse what would."""
    floats = _floats(config, workload, sizes, n_features)
    needed, memory = 4 * sum(floats.values()), available_bytes()
    if (device := choose_device(config)).type == "cuda":
        memory += torch.cuda.get_device_properties(device).total_memory
    if needed > memory:
        raise InputError(
            f"these settings need over {needed / 2**30:,.1f} GB of memory, but this machine or job has "
            f"{memory / 2**30:,.1f} GB; lower {max(floats, key=floats.__getitem__)}"
        )


def _floats(
    config: AgentSettings, workload: Workload, sizes: tuple[int, int, int], n_features: int
) -> dict[str, float]:
    """How many numbers a run holds at its peak, by the settings that they grow with."""
    hidden, (vocabulary, length, context_size, n_agents, n_pairs, in_batch) = config.hidden, workload
    batch, evaluated = min(config.batch_size, sizes[0]), min(ITEMS_AT_ONCE, sum(sizes))
    speakers = n_agents if config.self_play else 1
    heard = n_pairs + (n_agents if config.self_play else 0)

    # For one round: what a speaker keeps for the backward pass, and what it needs only while it speaks.
    kept, passing = length * (2.0 * vocabulary + 6 * hidden), 2.0 * length * vocabulary
    on_kernels = config.kernels == "auto" and hidden <= MAX_HIDDEN and choose_device(config).type == "cpu"
    if config.arch == "transformer" and not on_kernels:  # each step keeps its whole prefix, in every layer
        kept += length**2 * hidden * (5 * config.n_layers - 4)
    training = batch * (speakers * kept + passing + heard * length * 2 * hidden)

    weights = n_agents * fewest_weights(config, n_features, vocabulary)
    contexts = context_size * (n_features + 2 * hidden * heard) + batch * heard * in_batch
    copies = 2 if config.validation_freq else 1  # the rounds are kept, and joined again for each epoch's log
    validation = copies * min(sizes[1], VALIDATION_ROUNDS) * context_size * n_features
    return {
        "--hidden, --vocab_size, --n_layers or --n_agents": 5 * weights,  # with gradients, optimiser and a saved copy
        "the number of items or features": 2 * sum(sizes) * n_features,
        "--context_size or --batch_size": batch * contexts + validation,
        "--max_len, --vocab_size or --batch_size": max(training, evaluated * passing),
    }


def fewest_weights(config: AgentSettings, n_features: int, vocab_size: int) -> int:
    """An agent has at least this many, whatever its sharing."""
    network = 0 if config.arch == "slots" else 6 * config.hidden * config.n_layers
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
