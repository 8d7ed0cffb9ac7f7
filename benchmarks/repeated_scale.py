"""The repeated game on a user's files, at the usual size and ten times it: `python -m benchmarks.repeated_scale`.

Each row is a new process with an empty cache, so it includes pretraining and, for pictures, the ResNet. It plays five
games, which in a replay is one from each fold.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks.readers import games
from egg_icc.adaptation import embedded_world
from tests.adaptation.coco import export_coco


def replay(folder: Path, n: int) -> str:
    games(folder / "games.csv", n)
    return f"--replay={folder / 'games.csv'}"


def pictures(folder: Path, n: int) -> str:
    return f"--captions={export_coco(embedded_world(), folder / 'scenes', n)}"


def measure(folder: Path, flag: str) -> tuple[float, float]:
    command = [sys.executable, "-m", "egg_icc.games.repeated", flag, "--n_games=5", "--no_cuda", f"--out={folder}/out"]
    environment = os.environ | {"EGG_ICC_CACHE": str(folder / "cache")}
    _, status, usage = os.wait4(subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"{flag} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 2**20


def main() -> None:
    rows = []
    for write, usual in ((replay, 57), (pictures, 240)):
        for n in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as folder:
                rows.append([write.__name__, n, *measure(Path(folder), write(Path(folder), n))])
    print(tabulate(rows, ["", "size", "CPU time, s", "peak, MB"], floatfmt=".0f"))


if __name__ == "__main__":
    main()
