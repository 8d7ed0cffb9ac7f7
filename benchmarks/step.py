"""Time a whole training step beside its peers, and beside the limit that its matrix products set.

    python -m benchmarks.step

Each step is forward, backward and RMSProp on one thread: batch 64, vocabulary 100, length 10, contexts of five SHAPES
items. The contenders take turns, and each ratio is the median over turns, so a busy machine slows all alike.
"""

import statistics
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from tabulate import tabulate
from torch.utils.flop_counter import FlopCounterMode

from egg_icc import DualRoleAgent, ReferenceGame
from egg_icc.data import Rounds, shapes
from egg_icc.engine import stock
from egg_icc.training.assembly import trained_parameters
from egg_icc.training.optimiser import build_optimiser
from tests import twins

BATCH = next(iter(Rounds(shapes().vectors)))
N_FEATURES, VOCABULARY, LENGTH = 500, 100, 10
TURNS, STEPS_A_TURN = 25, 4
CASES = {"baseline LSTM": ("rnn", "none", 0.0), "symmetric Transformer, self-play": ("transformer", "all", 1.0)}

Step = Callable[[], None]


def stepping(loss: Callable[[], torch.Tensor], optimiser: torch.optim.Optimizer) -> Step:
    def step() -> None:
        loss().backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def agents(arch: str, sharing: str, hidden: int) -> list[DualRoleAgent]:
    return [DualRoleAgent(N_FEATURES, VOCABULARY, LENGTH, hidden, arch, sharing) for _ in range(2)]


def ours(arch: str, sharing: str, self_play: float, hidden: int) -> Step:
    game = ReferenceGame(agents(arch, sharing, hidden), self_play=self_play)
    return stepping(lambda: game(*BATCH)[0], build_optimiser(trained_parameters(game), "rmsprop", 1e-4))


def plain(arch: str, sharing: str, self_play: float, hidden: int, speak_once: bool = False) -> Step:
    alice, bob = agents(arch, sharing, hidden)
    optimiser = torch.optim.RMSprop([*alice.parameters(), *bob.parameters()], 1e-4)
    return stepping(lambda: twins.game_loss(alice, bob, BATCH, self_play, None, speak_once), optimiser)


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


def limit(step: Step, hidden: int) -> Step:
    """As many floating-point operations as the step's matrix products, in products of a size that runs at full rate."""

    def in_place(_input, left, right, **_):
        return 2 * left[0] * left[1] * right[1]

    def summed(_input, left, right, **_):
        return 2 * left[0] * left[1] * left[2] * right[2]

    mapping = {torch.ops.aten.addmm_: in_place, torch.ops.aten.addbmm: summed}
    torch.backends.mkldnn.enabled = False  # the counter cannot see into the fused LSTM
    with FlopCounterMode(display=False, custom_mapping=mapping) as counter:
        step()
    torch.backends.mkldnn.enabled = True
    left, right, out = torch.rand(256, 256), torch.rand(256, hidden), torch.empty(256, hidden)
    count = round(counter.get_total_flops() / (2 * 256 * 256 * hidden))

    def products() -> None:
        for _ in range(count):
            torch.mm(left, right, out=out)

    return products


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


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rows = []
    for hidden in (64, 128):
        for case, settings in CASES.items():
            steps = {"egg_icc": ours(*settings, hidden), "plain form": plain(*settings, hidden)}
            if settings[2]:
                steps["plain form, Alice speaks once"] = plain(*settings, hidden, speak_once=True)
            if settings[0] == "rnn" and stock.core is not None:
                steps["stock EGG"] = stock_egg(hidden)
            times = race(steps | {"matrix products alone": limit(steps["egg_icc"], hidden)})
            for name, turns in times.items():
                ratio = statistics.median(theirs / own for theirs, own in zip(turns, times["egg_icc"], strict=True))
                rows.append([hidden, case, name, 1000 * statistics.median(turns), ratio])
    print(tabulate(rows, ["hidden", "game", "step", "ms", "time / egg_icc's"], floatfmt=".2f"))
    if stock.core is None:
        print("EGG is not installed, so it was left out.")


if __name__ == "__main__":
    main()
