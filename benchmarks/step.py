"""Time a training step beside stock EGG's, and measure its memory.

    python -m benchmarks.step [--sets typical random paper] [--only 1 5] [--threads 2] [--device cuda] [--no-memory]

A step is forward, backward and the optimiser. The contenders take turns, and each ratio is the median over turns, so a
busy machine slows all alike. One CPU thread is timed by its CPU time, and anything else by the clock.
"""

import argparse
import ctypes
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate
from torch import nn

from benchmarks import workloads
from benchmarks.workloads import Workload
from egg_icc import DualRoleAgent, ReferenceGame
from egg_icc.data import Rounds, shapes
from egg_icc.engine import stock

BATCH = next(iter(Rounds(shapes().vectors)))
N_FEATURES = 500
SECONDS_A_TURN = 0.04
LEARNING_RATE = 1e-6
"""So small that messages stay random. Trained ones are shorter and more alike, which only the fast path gains from."""

Step = Callable[[], None]

CONTENDERS: dict[str, Callable[[Workload], nn.Module]] = {
    "stock": workloads.stock_game,
    "wrapped": partial(workloads.wrapped_game, self_play=False),
    "agents": partial(workloads.agents_game, self_play=False),
    "wrapped, self-play": partial(workloads.wrapped_game, self_play=True),
    "agents, self-play": partial(workloads.agents_game, self_play=True),
}
OURS = list(CONTENDERS)[1:]


def stepping(loss: Callable[[], torch.Tensor], optimiser: torch.optim.Optimizer) -> Step:
    def step() -> None:
        loss().backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def training_step(game: nn.Module, batch: Any, device: str, optimiser: Any = torch.optim.Adam) -> Step:
    game.to(device)
    batch = [part.to(device) for part in batch]
    return stepping(lambda: game(*batch)[0], optimiser(game.parameters(), LEARNING_RATE))


def step_of(contender: str, workload: Workload, device: str) -> Step:
    torch.manual_seed(0)
    return training_step(CONTENDERS[contender](workload), workloads.batch(workload), device)


def race(steps: dict[str, Step], turns: int = 9, device: str = "cpu") -> dict[str, list[float]]:
    """Each contender's seconds a step, turn by turn."""

    def now() -> float:
        if device != "cpu":
            torch.accelerator.synchronize()
        return time.process_time() if device == "cpu" and torch.get_num_threads() == 1 else time.perf_counter()

    def seconds_each(step: Step, n_steps: int) -> float:
        started = now()
        for _ in range(n_steps):
            step()
        return (now() - started) / n_steps

    n_steps = {}
    for name, step in steps.items():
        step()  # it may load kernels
        n_steps[name] = int(SECONDS_A_TURN / seconds_each(step, 1)) + 1
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(turns):
        for name, step in steps.items():
            if n_steps[name] > 1:
                step()  # training runs with warm caches
            times[name].append(seconds_each(step, n_steps[name]))
    return times


def median_ratio(above: list[float], below: list[float]) -> float:
    return statistics.median(one / other for one, other in zip(above, below, strict=True))


def speed_table(chosen: list[Workload], options: argparse.Namespace) -> str:
    rows = []
    for workload in chosen:
        steps = {name: step_of(name, workload, options.device) for name in CONTENDERS}
        times = race(steps, options.turns, options.device)
        ratios = [median_ratio(times["stock"], times[name]) for name in OURS]
        rows.append([*workload, 1000 * statistics.median(times["stock"]), *ratios])
    columns = list(zip(*rows, strict=True))[-len(OURS) :]
    for name, summary in (("geometric mean", statistics.geometric_mean), ("worst", min)):
        rows.append([name, *[None] * len(Workload._fields), *map(summary, columns)])
    return tabulate(rows, [*Workload._fields, "stock, ms", *OURS], floatfmt=".2f")


def memory_table(chosen: list[Workload]) -> str:
    """Each figure comes from a fork of this process, which must not have trained anything large yet."""
    for workload in chosen:
        _warm_up("agents", workload)  # so that the forks need not each load the kernels
        _warm_up("wrapped", workload)
    cases = [(name, workload) for workload in chosen for name in CONTENDERS]
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        peaks = iter(pool.starmap(peak_megabytes, cases, chunksize=1))
    rows = [[*workload, *(next(peaks) for _ in CONTENDERS)] for workload in chosen]
    return tabulate(rows, [*Workload._fields, *CONTENDERS], floatfmt=".1f")


def peak_megabytes(contender: str, workload: Workload) -> float:
    """What a game, its optimiser and three steps add to the resident memory, once the libraries are loaded."""
    _warm_up(contender, workload)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Linux then forgets the last peak
    before = _peak_bytes()
    step = step_of(contender, workload, "cpu")
    for _ in range(3):
        step()
    return (_peak_bytes() - before) / 1e6


def _warm_up(contender: str, workload: Workload) -> None:
    step_of(contender, workload._replace(hidden=8, batch=4, length=2, features=10), "cpu")()


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def papers_table(options: argparse.Namespace) -> str:
    """64 rounds, 100 symbols, messages of length 10, contexts of five SHAPES items, and RMSProp."""
    cases = {
        "symmetric Transformer, hidden 32, 8 heads": (1, {"hidden": 32, "n_heads": 8}),
        "symmetric Transformer, hidden 64, 2 heads": (1, {"hidden": 64}),
        "symmetric LSTM, hidden 64": (1, {"arch": "rnn"}),
        "baseline LSTM, hidden 64": (0, {"arch": "rnn", "sharing": "none"}),
    }
    rows = []
    for case, (self_play, settings) in cases.items():
        games: dict[str, nn.Module] = {}
        for kernels in ("auto", "off"):
            agents = [DualRoleAgent(N_FEATURES, kernels=kernels, **settings) for _ in range(2)]
            games[kernels] = ReferenceGame(agents, self_play=self_play)
        if not self_play:
            games["stock"] = workloads.stock_discrimination_game(N_FEATURES, symbols=100, hidden=64, length=10)
        steps = {
            name: training_step(one, BATCH[:3], options.device, torch.optim.RMSprop) for name, one in games.items()
        }
        ours, *others = race(steps, options.turns, options.device).values()
        rows.append([case, 1000 * statistics.median(ours), *(median_ratio(other, ours) for other in others)])
    rows[0] += [None]  # tabulate counts its columns in the first row
    return tabulate(rows, ["game", "ours, ms", "kernels off", "stock EGG"], floatfmt=".2f")


def show(title: str, table: str) -> None:
    print(title, table, sep="\n", end="\n\n", flush=True)


def main() -> None:
    sets = {"typical": workloads.TYPICAL, "random": workloads.drawn_at_random(10)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sets", nargs="+", choices=[*sets, "paper"], default=[*sets, "paper"])
    parser.add_argument("--only", nargs="+", type=int, help="these workloads of each set, counted from 1")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--memory", action=argparse.BooleanOptionalAction, default=sys.platform == "linux")
    options = parser.parse_args()
    if stock.core is None:
        parser.error(f"this compares with EGG, but {stock.fault or stock.absence()}")

    chosen = {
        name: [one for number, one in enumerate(sets[name], 1) if not options.only or number in options.only]
        for name in options.sets
        if name in sets
    }
    if not all(chosen.values()):
        parser.error(f"--only counts up to {len(sets['typical'])} typical and {len(sets['random'])} random workloads")
    torch.set_num_threads(1)  # a fork could not use torch's threads
    for name in chosen if options.memory and options.device == "cpu" else ():
        show(f"The {name} workloads: peak memory, MB. Self-play plays three pairings", memory_table(chosen[name]))
    torch.set_num_threads(options.threads)
    for name in chosen:
        show(f"The {name} workloads: stock EGG's time over ours", speed_table(chosen[name], options))
    if "paper" in options.sets:
        show("The paper's game: each time over ours", papers_table(options))


if __name__ == "__main__":
    main()
