"""Reading linked tables of the size of Refbank's largest data set, and ten times it: `python -m benchmarks.recorded`.

Each size is read in a new process. Its peak includes Python and torch.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from tabulate import tabulate

N_TRIALS, N_LINES, N_CHOICES = 21_000, 71_000, 64_000
OPTIONS = "ABCDEFGHIJKL"


def write(folder: Path, times: int) -> None:
    """Nothing is excluded, so every row is kept."""
    rng, n_trials = np.random.default_rng(0), times * N_TRIALS
    trials = (
        f"1,{';'.join(OPTIONS)},{OPTIONS[n % 12]},1,{n % 72 + 1},{n % 72 // 12 + 1},NA,1,1,2;3;4,{n + 1},{n // 72 + 1}"
        for n in range(n_trials)
    )
    lines = (
        f"{' '.join(f'w{word}' for word in rng.integers(600, size=6))},1,{'matcher' if n % 3 else 'describer'},"
        f"{n // n_trials + 1},FALSE,NA,{n % n_trials + 1}"
        for n in range(times * N_LINES)
    )
    choices = (f"{OPTIONS[n % 12]},2,{rng.random() * 99:.3f},{n % n_trials + 1}" for n in range(times * N_CHOICES))
    of_trials = "room_num,option_set,target,stage_num,trial_num,rep_num,exclude,condition_id,describer,matchers"
    for name, header, rows in (
        ("trials", f"{of_trials},trial_id,game_id", trials),
        ("messages", "text,player_id,role,message_number,message_irrelevant,time_stamp,trial_id", lines),
        ("choices", "choice_id,player_id,time_stamp,trial_id", choices),
    ):
        with (folder / f"{name}.csv").open("w") as file:
            print(header, file=file)
            file.writelines(f"{row}\n" for row in rows)


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 2**20


def read(folder: Path) -> tuple[int, float, float, float]:
    from egg_icc.data.readers.recorded import read_recorded

    before, start = _peak(), time.process_time()
    pairs = read_recorded(folder).pairs
    seconds = time.process_time() - start
    return sum(len(trial.lines) for pair in pairs for trial in pair.trials), seconds, _peak(), _peak() - before


def main() -> None:
    rows = []
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
            write(Path(folder), times)
            rows.append(pool.submit(read, Path(folder)).result())
    rows.append(tuple(large / usual for usual, large in zip(*rows, strict=True)))
    header = ["chat lines", "CPU time, s", "peak, MB", "of which reading, MB"]
    print(tabulate(rows, header, floatfmt=".1f", showindex=["usual", "ten times", "ratio"]))


if __name__ == "__main__":
    main()
