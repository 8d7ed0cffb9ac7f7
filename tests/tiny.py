"""Agents, items and runs that take a moment, for every test that needs them."""

from pathlib import Path

import torch

from egg_icc import DualRoleAgent, Run
from egg_icc.data import Rounds, shapes

TINY_AGENTS = {
    "hidden": 8,
    "vocab_size": 10,
    "max_len": 3,
    "batch_size": 32,
    "n_epochs": 4,
    "quiet": True,
    "no_cuda": True,
}
"""For a run on any `dataset`."""
TINY = {"n_train": 50, "n_attributes": 3, "n_values": 10, **TINY_AGENTS}
"""For a run on SHAPES."""
TINY_FLAGS = [f"--{name}" if value is True else f"--{name}={value}" for name, value in TINY.items()]
ITEMS = shapes(60, 3, 5).vectors


def agents(n=2, n_features=15, **options):
    return [DualRoleAgent(n_features, **{"vocab_size": 10, "max_len": 3, "hidden": 16, **options}) for _ in range(n)]


def batch():
    return next(iter(Rounds(ITEMS, batch_size=16)))


def run_with(definition, config, game, items, folder=Path()):
    """A run that has this EGG game and these items, as if it had read them from its folder."""
    run = Run(definition, config.resolved(), folder)
    vars(run).update(game=game, items=items)
    return run


def same_weights(first, second):
    pairs = zip(first.agents, second.agents, strict=True)
    return all(torch.equal(p, q) for a, b in pairs for p, q in zip(a.parameters(), b.parameters(), strict=True))


def assert_same_run(first, second):
    assert same_weights(first, second)
    for name in ("log.jsonl", "messages.csv"):
        assert (first.folder / name).read_text() == (second.folder / name).read_text()
    assert first.result | {"seconds": 0, "engine": ""} == second.result | {"seconds": 0, "engine": ""}


def taught(items, code, **options):
    """An agent that has been taught to say and to understand a given code."""
    agent = DualRoleAgent(items.shape[1], int(code.max()) + 1, code.shape[1], hidden=16, **options)
    optimiser, contexts = torch.optim.Adam(agent.parameters(), 0.003), items.expand(len(items), -1, -1)
    for _ in range(80):
        listening = torch.nn.functional.cross_entropy(agent.listen(code, contexts), torch.arange(len(items)))
        optimiser.zero_grad()
        (listening - agent.log_prob(code, items).mean()).backward()
        optimiser.step()
    return agent.eval()
