"""Each game, command and callback, at a usual size and at ten times that.

    python -m benchmarks.product [WORD ...]

Words choose the rows that have them. Times are by the clock, after the imports, so run it on an idle machine. A game
trains for a few epochs only, and its time includes its closing figures. `download` waits for a network, and
`fit-matcher` for pretrained models, so neither is here.
"""

import contextlib
import functools
import io
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import torch
from tabulate import tabulate

from egg_icc import DualRoleAgent, ReferenceGame, SelfPlayGame, callbacks
from egg_icc.__main__ import main as egg_icc
from egg_icc.data import Rounds, shapes
from egg_icc.engine import Interaction
from tests.games_of_users import OwnGame

Work = Callable[[], object]
Prepare = Callable[[Path, int], Work]
"""Given a folder and the factor on the size, it returns the work to time."""

SMALL_RUNS = ["--set", "n_epochs=1", "n_train=100", "no_cuda=true", "constraint=baseline,symmetric"]


def game(name: str, flags: str, grows: str, usual: int) -> Prepare:
    def prepare(folder: Path, factor: int) -> Work:
        words = [*flags.split(), f"--{grows}={usual * factor}", f"--out={folder}"]
        return functools.partial(import_module(f"egg_icc.games.{name}").main, words)

    return prepare


@functools.cache
def trained(root: Path, factor: int) -> Path:
    """A run on 1,000 items, or on ten times as many."""
    game("reference", "--n_epochs=1 --no_cuda --quiet", "n_train", 1000)(root / f"run{factor}", factor)()
    return root / f"run{factor}"


def sweep(folder: Path, factor: int) -> Work:
    seeds = ",".join(map(str, range(2 * factor)))
    out = folder.parent / f"sweep{factor}"
    return functools.partial(egg_icc, ["sweep", f"--out={out}", *SMALL_RUNS, f"random_seed={seeds}"])


def search(folder: Path, factor: int) -> Work:
    return functools.partial(egg_icc, ["search", f"--out={folder}", f"--draws={factor}", *SMALL_RUNS])


def on_a_sweep(command: str, *flags: str) -> Prepare:
    def prepare(folder: Path, factor: int) -> Work:
        sweep(folder, factor)()  # it does nothing if it is done already
        return functools.partial(egg_icc, [command, str(folder.parent / f"sweep{factor}"), *flags])

    return prepare


def on_a_run(command: str) -> Prepare:
    return lambda folder, factor: functools.partial(egg_icc, [command, str(trained(folder.parent, factor))])


def random_language(n_items: int, length: int = 10) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.integers(50, size=(n_items, 10)), rng.integers(1, 100, size=(n_items, length))


def analyse(more_items: bool) -> Prepare:
    def prepare(folder: Path, factor: int) -> Work:
        attributes, messages = random_language(1300 * factor) if more_items else random_language(1300, 10 * factor)
        table = pd.DataFrame(
            {f"a{number}": [f"v{value}" for value in column] for number, column in enumerate(attributes.T)}
        )
        table["message"] = [" ".join(map(str, row)) for row in messages]
        table.to_csv(folder / "language.csv", index=False)
        return functools.partial(egg_icc, ["analyse", str(folder / "language.csv")])

    return prepare


def language_callback(name: str) -> Prepare:
    def prepare(_folder: Path, factor: int) -> Work:
        attributes, messages = map(torch.from_numpy, random_language(1000 * factor))
        items = torch.nn.functional.one_hot(attributes, 50).flatten(1).float()
        batches = [
            Interaction(some, None, None, {}, said, None, None, {})
            for some, said in zip(items.split(100), messages.split(100), strict=True)
        ]

        def validate() -> None:
            callback = getattr(callbacks, name)()
            callback.on_train_begin(SimpleNamespace(game=torch.nn.Module(), validation_data=batches, validation_freq=1))
            callback.on_validation_begin(1)
            for number, logs in enumerate(batches):
                callback.on_batch_end(logs, 0.0, number, is_training=False)
            callback.on_validation_end(0.0, batches[0], 1)
            assert callback.latest

        return validate

    return prepare


def cross_play(_folder: Path, factor: int) -> Work:
    callback = callbacks.CrossPlay(list(Rounds(shapes(1000 * factor).vectors)))
    callback.on_train_begin(SimpleNamespace(game=SelfPlayGame(OwnGame, [DualRoleAgent(500) for _ in range(2)])))
    return functools.partial(callback.on_epoch_end, 0.0, None, 1)


def reset_agents(_folder: Path, factor: int) -> Work:
    agents = [DualRoleAgent(500) for _ in range(2 * factor)]
    played = ReferenceGame(agents)
    callback = callbacks.ResetAgents(agents, every=1)
    callback.on_train_begin(SimpleNamespace(game=played, optimizer=torch.optim.Adam(played.parameters())))
    return functools.partial(callback.on_epoch_begin, 2)


def patience(_folder: Path, factor: int) -> Work:
    played = ReferenceGame([DualRoleAgent(500) for _ in range(2 * factor)])
    callback = callbacks.Patience(3, field=None)
    callback.on_train_begin(SimpleNamespace(game=played, validation_data=[], validation_freq=1))
    return functools.partial(callback.on_validation_end, 0.0, None, 1)


QUIET = "--no_cuda --quiet"
LANGUAGE_CALLBACKS = ("TopSim", "TRE", "Disentanglement", "AMI", "ContextIndependence", "BestMatch", "Readability")
ROWS: dict[tuple[str, str], Prepare] = {
    ("Reference game, 3 epochs", "1,000 items"): game("reference", f"--n_epochs=3 {QUIET}", "n_train", 1000),
    ("Reference game, 1 epoch", "2 agents"): game("reference", f"--n_epochs=1 {QUIET}", "n_agents", 2),
    ("Slot agents, 3 epochs", "10 attributes"): game(
        "reference", f"--arch=slots --recipe=plus --n_epochs=3 {QUIET}", "n_attributes", 10
    ),
    ("Reconstruction, 3 epochs", "1,000 items"): game(
        "reconstruction", f"--n_epochs=3 --n_attributes=10 --n_values=10 {QUIET}", "n_train", 1000
    ),
    ("Teaching, 3 epochs", "1,000 items"): game(
        "teaching", f"--n_epochs=3 --n_attributes=10 --n_values=10 {QUIET}", "n_train", 1000
    ),
    ("Dialogue, 3 epochs", "Batches of 100"): game("dialogue", f"--n_epochs=3 {QUIET}", "batch_size", 100),
    ("Repeated game", "1 game"): game("repeated", "--pretrain_epochs=1", "n_games", 1),
    ("`sweep`", "4 runs of 1 epoch"): sweep,
    ("`search`", "2 runs of 1 epoch"): search,
    ("`table`", "4 runs"): on_a_sweep("table"),
    ("`compare`", "4 runs"): on_a_sweep("compare", "--by=constraint"),
    ("`report` of a sweep", "4 runs"): on_a_sweep("report"),
    ("`report` of a run", "1,000 items"): on_a_run("report"),
    ("`lexicon`", "1,000 items"): on_a_run("lexicon"),
    ("`export`", "1,000 items"): on_a_run("export"),
    ("`analyse`", "1,300 messages"): analyse(more_items=True),
    ("`analyse`", "10 symbols a message"): analyse(more_items=False),
    **{(f"`{name}`", "1,000 rounds"): language_callback(name) for name in LANGUAGE_CALLBACKS},
    ("`CrossPlay`", "1,000 rounds"): cross_play,
    ("`ResetAgents`", "2 agents"): reset_agents,
    ("`Patience`", "2 agents"): patience,
}


def seconds(prepare: Prepare, root: Path, factor: int) -> float:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        work = prepare(Path(tempfile.mkdtemp(dir=root)), factor)
        start = time.perf_counter()
        work()
        return time.perf_counter() - start


def main(words: list[str]) -> None:
    torch.set_num_threads(1)
    rows = []
    with tempfile.TemporaryDirectory() as warm_up, tempfile.TemporaryDirectory() as root:
        for (name, size), prepare in ROWS.items():
            if words and not any(word in name for word in words):
                continue
            seconds(prepare, Path(warm_up), 1)  # the imports, and any compiling
            usual = seconds(prepare, Path(root), 1)
            large = seconds(prepare, Path(root), 10)
            rows.append([name, size, usual, large, large / usual])
            print(*rows[-1], file=sys.stderr, flush=True)
    print(tabulate(rows, ["Work", "Usual size", "Usual, s", "Ten times, s", "Ratio"], "github", floatfmt=".2f"))


if __name__ == "__main__":
    main(sys.argv[1:])
