"""The generators of a run, and the other state that resuming it exactly needs."""

import enum
import functools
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

    def numpy(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, self.value])

    def seed(self, seed: int) -> int:
        return int(self.numpy(seed).integers(2**63))


_GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)
_DEEPEST, _LONGEST = 16, 1000
_Held = tuple[tuple[Any, ...], bool, Any]
"""The way to a value, whether it is a generator, and its state."""


def _state_of(generator: Any) -> Any:
    """In tensors and plain values, as a checkpoint needs it."""
    if isinstance(generator, torch.Generator):
        return generator.get_state()
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if hasattr(generator, "getstate"):
        return generator.getstate()
    return [np.asarray(part).tolist() for part in generator.get_state()]


def _restore(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        getattr(generator, "setstate" if hasattr(generator, "setstate") else "set_state")(state)


class RandomState:
    """Generators by name."""

    def __init__(self, **generators: Any) -> None:
        self.generators = generators

    def state_dict(self) -> dict[str, Any]:
        return {name: _state_of(generator) for name, generator in self.generators.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, generator in self.generators.items():
            _restore(generator, state[name])


def global_generators(device: torch.device) -> RandomState:
    """Those that a user's code draws from if it names none."""
    found = {"torch": torch.default_generator, "numpy": np.random, "python": random}
    if device.type == "cuda":
        torch.cuda.init()
        found["cuda"] = torch.cuda.default_generators[device.index or 0]
    return RandomState(**found)


@contextmanager
def seeded_globals(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, and afterwards put them back as they were."""
    found, seed = global_generators(device), Stream.GLOBAL.seed(seed) % 2**32
    earlier = found.state_dict()
    for generator in found.generators.values():
        (generator.manual_seed if isinstance(generator, torch.Generator) else generator.seed)(seed)
    try:
        yield
    finally:
        found.load_state_dict(earlier)


class HeldState:
    """The generators and single numbers that some objects hold, however deep, and that no `state_dict` has.

    Such are a loader's generator, an annealed temperature, and the running baseline of EGG's REINFORCE.
    """

    def __init__(self, **holders: Any) -> None:
        self.holders = holders

    def state_dict(self) -> list[_Held]:
        return list(_held(self.holders, (), set()))

    def load_state_dict(self, state: list[_Held]) -> None:
        for (*way, key), is_generator, value in state:
            with suppress(LookupError):  # its holder is made only as the game plays, and so will be made again
                parts: Any = functools.reduce(lambda outer, step: _parts(outer[step]), way, self.holders)
                if not is_generator:
                    parts[key] = value
                elif isinstance(parts[key], _GENERATORS):
                    _restore(parts[key], value)


def _parts(holder: Any) -> Any:
    if isinstance(holder, dict | list | tuple):
        return holder
    is_fixed = isinstance(holder, type | FunctionType | ModuleType | torch.Tensor | GameConfig)
    return {} if is_fixed else getattr(holder, "__dict__", {})


def _held(holder: Any, way: tuple[Any, ...], seen: set[int]) -> Iterator[_Held]:
    parts = _parts(holder)
    if id(holder) in seen or len(way) > _DEEPEST or not 0 < len(parts) <= _LONGEST:
        return
    seen.add(id(holder))
    for key, value in parts.items() if isinstance(parts, Mapping) else enumerate(parts):
        is_plain = all(type(part) in (str, int) for part in (key if type(key) is tuple else [key]))
        if not is_plain or key in ("trainer", "_parameters", "_buffers"):
            continue
        value = value.item() if isinstance(value, np.number) else value
        is_number = type(value) in (int, float, bool) or (type(value) is torch.Tensor and value.numel() == 1)
        if isinstance(value, _GENERATORS):
            yield (*way, key), True, _state_of(value)
        elif is_number and isinstance(parts, dict):  # one in a list is data
            yield (*way, key), False, value.detach() if isinstance(value, torch.Tensor) else value
        else:
            yield from _held(value, (*way, key), seen)
