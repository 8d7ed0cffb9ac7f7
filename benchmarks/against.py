"""Time a whole run beside the same run in another checkout, such as that of an earlier release.

    python -m benchmarks.against FOLDER

The run is the symmetric Transformer at hidden 32 with 8 heads, for 150 epochs. Each is a new process, and the two take
turns. The time is CPU time, and includes start-up, validation and the final tests.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

FLAGS = ["--hidden=32", "--n_heads=8", "--lr=0.001", "--patience=150", "--engine=builtin", "--no_cuda", "--quiet"]
TURNS = 3


def measure(checkout: Path, n_epochs: int) -> tuple[float, float]:
    """Seconds, and the peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "egg_icc.games.reference", *FLAGS, f"--n_epochs={n_epochs}", f"--out={folder}"]
        env = os.environ | {"PYTHONPATH": str(checkout)}
        _, status, used = os.wait4(subprocess.Popen(command, cwd=checkout, env=env, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"the run in {checkout} failed")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main(other: Path) -> None:
    here, rows = Path(__file__).resolve().parents[1], []
    measure(here, 1)  # compiles the kernels, if that has not been done
    for turn in range(1, TURNS + 1):
        (ours, our_peak), (theirs, their_peak) = measure(here, 150), measure(other, 150)
        rows.append([turn, ours, theirs, theirs / ours, our_peak, their_peak])
    print(tabulate(rows, ["turn", "here, s", "there, s", "ratio", "peak here, MB", "peak there, MB"], floatfmt=".2f"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
