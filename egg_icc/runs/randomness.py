"""The generators of a run, and the other state that resuming it exactly needs."""

import enum
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

from egg_icc.runs.config import GameConfig


class Stream(enum.IntEnum):
    """Each use of randomness has its own stream, so that a change in one leaves the others alone."""

    WEIGHTS = 0
    ROUNDS = 1
    NOISE = 2
    VALIDATION = 3
    RESULT = 4
    GENERATIONS = 5
    LESSONS = 6
    GLOBAL = 7
    CANDIDATES = 8
    VIEWS = 9

    def numpy(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, self.value])

    def seed(self, seed: int) -> int:
        return int(self.numpy(seed).integers(2**63))


_GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)
_MAX_DEPTH = 16
_MAX_PARTS = 1000
_Held = tuple[tuple[Any, ...], bool, Any]
"""The keys that lead to a value, whether it is a generator, and its state."""


class _MpsGenerator:
    """The global generator of Apple's GPU, which torch offers only through functions."""

    def manual_seed(self, seed: int) -> None:
        torch.mps.manual_seed(seed)

    def get_state(self) -> torch.Tensor:
        return torch.mps.get_rng_state()

    def set_state(self, state: torch.Tensor) -> None:
        torch.mps.set_rng_state(state)


def _get_state(generator: Any) -> Any:
    """In tensors and plain values, as a checkpoint needs it."""
    if isinstance(generator, torch.Generator | _MpsGenerator):
        return generator.get_state()
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if hasattr(generator, "getstate"):  # Python's
        return generator.getstate()
    return [np.asarray(part).tolist() for part in generator.get_state()]


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif hasattr(generator, "setstate"):  # Python's
        generator.setstate(state)
    else:
        generator.set_state(state)


class RandomState:
    """Generators by name."""

    def __init__(self, **generators: Any) -> None:
        self.generators = generators

    def state_dict(self) -> dict[str, Any]:
        return {name: _get_state(generator) for name, generator in self.generators.items()}

    def load_state_dict(self, states: dict[str, Any]) -> None:
        for name, state in states.items():
            _set_state(self.generators[name], state)


def global_generators(device: torch.device) -> RandomState:
    """Those that a user's code draws from if it names none."""
    generators = {"torch": torch.default_generator, "numpy": np.random, "python": random}
    if device.type == "cuda":
        torch.cuda.init()
        generators["cuda"] = torch.cuda.default_generators[device.index or 0]
    if device.type == "mps":
        generators["mps"] = _MpsGenerator()
    return RandomState(**generators)


@contextmanager
def seeded_globals(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, and afterwards put them back as they were."""
    random_state = global_generators(device)
    earlier = random_state.state_dict()
    global_seed = Stream.GLOBAL.seed(seed) % 2**32
    for generator in random_state.generators.values():
        if isinstance(generator, torch.Generator | _MpsGenerator):
            generator.manual_seed(global_seed)
        else:
            generator.seed(global_seed)
    try:
        yield
    finally:
        random_state.load_state_dict(earlier)


class HeldState:
    """The generators and single numbers that some objects hold, however deep, and that no `state_dict` has.

    Such are a loader's generator, an annealed temperature, and the running baseline of EGG's REINFORCE.
    """

    def __init__(self, **holders: Any) -> None:
        self.holders = holders

    def state_dict(self) -> list[_Held]:
        return list(_held(self.holders, (), set()))

    def load_state_dict(self, state: list[_Held]) -> None:
        for (*path, key), is_generator, value in state:
            with suppress(LookupError):  # its holder is made only as the game plays, and so will be made again
                parts: Any = self.holders
                for step in path:
                    parts = _parts(parts[step])
                if not is_generator:
                    parts[key] = value
                elif isinstance(parts[key], _GENERATORS):
                    _set_state(parts[key], value)


def _parts(holder: Any) -> Any:
    """The elements of a container, or the attributes of an object that may change."""
    if isinstance(holder, dict | list | tuple):
        return holder
    is_fixed = isinstance(holder, type | FunctionType | ModuleType | torch.Tensor | GameConfig)
    return {} if is_fixed else getattr(holder, "__dict__", {})


def _held(holder: Any, path: tuple[Any, ...], seen: set[int]) -> Iterator[_Held]:
    parts = _parts(holder)
    if id(holder) in seen or len(path) > _MAX_DEPTH or not 0 < len(parts) <= _MAX_PARTS:
        return
    seen.add(id(holder))
    for key, value in parts.items() if isinstance(parts, Mapping) else enumerate(parts):
        if not _is_storable_key(key) or key in ("trainer", "_parameters", "_buffers"):
            continue
        if isinstance(value, np.number):
            value = value.item()
        is_number = type(value) in (int, float, bool) or (type(value) is torch.Tensor and value.numel() == 1)
        if isinstance(value, _GENERATORS):
            yield (*path, key), True, _get_state(value)
        elif is_number and isinstance(parts, dict):  # one in a list is data
            yield (*path, key), False, value.detach() if isinstance(value, torch.Tensor) else value
        else:
            yield from _held(value, (*path, key), seen)


def _is_storable_key(key: Any) -> bool:
    parts = key if type(key) is tuple else [key]
    return all(type(part) in (str, int) for part in parts)
