"""The generators of a run."""

import enum
from typing import Any

import numpy as np


class Stream(enum.IntEnum):
    """Each use of randomness has its own stream, so that a change in one leaves the others alone."""

    WEIGHTS = 0
    ROUNDS = 1
    NOISE = 2
    VALIDATION = 3
    RESULT = 4
    GENERATIONS = 5
    LESSONS = 6

    def numpy(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, self.value])

    def seed(self, seed: int) -> int:
        return int(self.numpy(seed).integers(2**63))


class RandomState:
    """The generators that training draws from."""

    def __init__(self, rounds: np.random.Generator, noise: Any) -> None:
        self.rounds, self.noise = rounds, noise

    def state_dict(self) -> dict[str, Any]:
        return {"rounds": self.rounds.bit_generator.state, "noise": self.noise.get_state()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rounds.bit_generator.state = state["rounds"]
        self.noise.set_state(state["noise"])
