"""An agent from one run of the reference game listens to an agent from another."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor

from egg_icc.adaptation.adapter import PartnerAdapter
from egg_icc.adaptation.models.pretraining import digest_of
from egg_icc.adaptation.models.symbolic import SymbolicDescriber
from egg_icc.adaptation.worlds.world import CONTEXT_SIZE, World
from egg_icc.agents import DualRoleAgent
from egg_icc.errors import InputError
from egg_icc.games.catalogue import load_run
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.games.repeated.stage import Stage


def _messages(agent: DualRoleAgent, items: Tensor) -> list[str]:
    describer = SymbolicDescriber(agent)
    return [" ".join(map(str, message)) for chunk in items.split(1024) for message in describer.greedy(chunk)]


def _no_picture(item: int) -> NoReturn:
    raise InputError("the items of a reference game have no pictures")


class Strangers(Stage):
    """Games about the listener's test items. Of each run the first agent plays, since its speaker is always trained."""

    def __init__(self, config: RepeatedConfig) -> None:
        home = load_run(str(config.agent))
        away = load_run(str(config.stranger))
        agent = home.agents[0]
        stranger = away.agents[0]
        items = home.items
        if items.all.features != away.items.all.features:
            raise InputError(
                f"the items of {config.agent} and {config.stranger} have different features; use one data set"
            )
        for name in ("vocab_size", "max_len"):
            if getattr(stranger, name) > getattr(agent, name):
                raise InputError(f"{config.stranger} has a larger --{name} than {config.agent}, which cannot hear it")
        if len(items.test) < CONTEXT_SIZE:
            raise InputError(f"a context needs {CONTEXT_SIZE} test items, but {config.agent} has {len(items.test)}")
        features = torch.cat([items.train, items.test])
        test_names = items.all.names[-len(items.test) :]
        if len(set(test_names)) < len(test_names):
            test_names = [f"{name} ({number})" for number, name in enumerate(test_names, 1)]
        names = items.all.names[: len(items.train)] + test_names
        captions = [[message] for message in _messages(agent, features)]
        world = World(names, features, captions, [""] * len(names), len(items.train), _no_picture)
        self._heard = _messages(stranger, features)
        adapter = PartnerAdapter(agent, world.domain, **config.adapter_settings())
        super().__init__(config, world, adapter, digest_of(features, [*captions, self._heard]))

    def _speaker(self, items: list[int], generator: np.random.Generator) -> Callable[[int, int], str]:
        return lambda target, repetition: self._heard[items[target]]
