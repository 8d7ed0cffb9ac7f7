"""Time a whole training step beside its peers.

    python -m benchmarks.step

Each step is forward, backward and RMSProp on one thread: batch 64, vocabulary 100, length 10, contexts of five SHAPES
items. The contenders take turns, and each ratio is the median over turns, so a busy machine slows all alike.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from tabulate import tabulate

from egg_icc import DualRoleAgent, ReferenceGame
from egg_icc.data import Rounds, shapes
from egg_icc.engine import stock
from egg_icc.runs.agents import trained_parameters
from egg_icc.runs.optimiser import build_optimiser
from tests import twins

BATCH = next(iter(Rounds(shapes().vectors)))
N_FEATURES, VOCABULARY, LENGTH = 500, 100, 10
TURNS, STEPS_A_TURN = 15, 4

Step = Callable[[], None]


def stepping(loss: Callable[[], torch.Tensor], optimiser: torch.optim.Optimizer) -> Step:
    def step() -> None:
        loss().backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def agents(**options: Any) -> list[DualRoleAgent]:
    return [DualRoleAgent(N_FEATURES, VOCABULARY, LENGTH, **options) for _ in range(2)]


def ours(self_play: float, **options: Any) -> Step:
    game = ReferenceGame(agents(**options), self_play=self_play)
    optimiser = build_optimiser(trained_parameters(game), "rmsprop", 1e-4, kernels=game.agents[0].kernels == "auto")
    return stepping(lambda: game(*BATCH)[0], optimiser)


def uncached(self_play: float, **options: Any) -> Step:
    """The paper's equations on torch's own layers, which go over the whole prefix for each symbol."""
    alice, bob = agents(**options)
    optimiser = torch.optim.RMSprop([*alice.parameters(), *bob.parameters()], 1e-4)
    return stepping(lambda: twins.game_loss(alice, bob, BATCH, self_play, None), optimiser)


def stock_egg(hidden: int) -> Step:
    """EGG's own discrimination game, as `basic_games` builds it. It also scores every prefix of the message."""
    from egg.zoo.basic_games.architectures import DiscriReceiver, Sender

    def loss(_input, _message, _context, scores, labels, _aux):
        return F.cross_entropy(scores, labels, reduction="none"), {"acc": (scores.argmax(1) == labels).float()}

    core, sizes = stock.core, (VOCABULARY, hidden, hidden)
    sender = core.RnnSenderGS(Sender(hidden, N_FEATURES), *sizes, LENGTH, 1.0, "lstm", straight_through=True)
    game = core.SenderReceiverRnnGS(
        sender, core.RnnReceiverGS(DiscriReceiver(N_FEATURES, hidden), *sizes, "lstm"), loss
    )
    return stepping(lambda: game(*BATCH)[0], torch.optim.RMSprop(game.parameters(), 1e-4))


def race(steps: dict[str, Step]) -> dict[str, list[float]]:
    """Each contender's seconds of CPU a step, turn by turn."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(TURNS):
        for name, step in steps.items():
            step()  # training runs with warm caches
            started = time.process_time()
            for _ in range(STEPS_A_TURN):
                step()
            times[name].append((time.process_time() - started) / STEPS_A_TURN)
    return times


def contenders(self_play: float, **options: Any) -> dict[str, Step]:
    steps = {"kernels": ours(self_play, **options), "kernels off": ours(self_play, **options, kernels="off")}
    if options["arch"] == "transformer":
        deep = {"two layers, kernels": ours(self_play, **options, n_layers=2)}
        return steps | {"uncached equations": uncached(self_play, **options)} | deep
    return steps | ({} if stock.core is None else {"stock EGG": stock_egg(options["hidden"])})


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    cases = {
        "symmetric Transformer, hidden 32, 8 heads": contenders(1, arch="transformer", hidden=32, n_heads=8),
        "symmetric Transformer, hidden 64, 2 heads": contenders(1, arch="transformer", hidden=64, n_heads=2),
        "baseline LSTM, hidden 64": contenders(0, arch="rnn", sharing="none", hidden=64),
    }
    rows = []
    for case, steps in cases.items():
        times = race(steps)
        for name, turns in times.items():
            ratio = statistics.median(theirs / own for theirs, own in zip(turns, times["kernels"], strict=True))
            rows.append([case, name, 1000 * statistics.median(turns), ratio])
    print(tabulate(rows, ["game", "step", "ms", "time / the kernels'"], floatfmt=".2f"))
    if stock.core is None:
        print("EGG is not installed, so it was left out.")


if __name__ == "__main__":
    main()
