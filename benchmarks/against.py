"""Time a whole run, and the paper's grid, beside the same in another checkout, such as that of an earlier release.

    python -m benchmarks.against FOLDER [run] [grid]

The run is the symmetric Transformer at hidden 32 with 8 heads, for 150 epochs. Each is a new process, and the two take
turns. Its time is CPU time, and includes start-up, validation and the final tests.

The grid is one seed of all 30 cells, for 10 epochs each, one at a time. Its time is wall-clock time. The other checkout
runs it twice: with its own presets, and with the sizes of ours.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from egg_icc.games.reference import Config
from egg_icc.games.reference.paper import cells

HERE = Path(__file__).resolve().parents[1]
FLAGS = ["--hidden=32", "--n_heads=8", "--lr=0.001", "--dropout=0", "--patience=150", "--no_cuda", "--quiet"]
TURNS = 3


def measure(checkout: Path, *words: str) -> tuple[float, float, float]:
    """Seconds on the clock and of the CPU, and the peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        command, started = [sys.executable, "-m", *words, f"--out={folder}"], time.perf_counter()
        env = os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout), os.environ.get("PYTHONPATH", "")])}
        process = subprocess.Popen(command, cwd=checkout, env=env, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"the command in {checkout} failed")
    peak = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - started, used.ru_utime + used.ru_stime, peak


def one_run(checkout: Path, n_epochs: int, *more: str) -> tuple[float, float]:
    return measure(checkout, "egg_icc.games.reference", *FLAGS, f"--n_epochs={n_epochs}", *more)[1:]


def run(other: Path) -> None:
    rows = []
    for turn in range(1, TURNS + 1):
        (ours, our_peak), (theirs, their_peak) = one_run(HERE, 150), one_run(other, 150)
        rows.append([turn, ours, theirs, theirs / ours, our_peak, their_peak])
    print(tabulate(rows, ["turn", "here, s", "there, s", "ratio", "peak here, MB", "peak there, MB"], floatfmt=".2f"))


def one_grid(checkout: Path, pinned: tuple[str, ...] = ()) -> float:
    fixed = {"random_seed": 100, "n_epochs": 10, "no_cuda": True}
    configs = {cell: Config(**cell.settings()).resolved() for cell in cells()}
    runs = [cell.settings() | fixed | {name: getattr(configs[cell], name) for name in pinned} for cell in configs]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "grid.json")).write_text(json.dumps(runs))
        return measure(checkout, "egg_icc", "sweep", str(path))[0]


def grid(other: Path) -> None:
    theirs, ours, alike = one_grid(other), one_grid(HERE), one_grid(other, ("hidden", "n_heads", "dropout"))
    rows = [["its own presets", ours, theirs, theirs / ours], ["our sizes", ours, alike, alike / ours]]
    print(tabulate(rows, ["the other has", "here, s", "there, s", "ratio"], floatfmt=".2f"))


def main(other: Path, parts: list[str]) -> None:
    for checkout in (HERE, other):
        for arch in ("transformer", "rnn"):
            one_run(checkout, 1, f"--arch={arch}")  # compiles the kernels, if that has not been done
    for part in parts or ["run", "grid"]:
        {"run": run, "grid": grid}[part](other)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
