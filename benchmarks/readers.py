"""Time and memory of every reader at the usual sizes and at ten times them: `python -m benchmarks.readers`."""

import json
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from tabulate import tabulate

from egg_icc.data import concepts, read_items
from egg_icc.data.readers.captions import read_captions
from egg_icc.data.readers.messages import read_language
from egg_icc.experiments.grids import open_grid
from egg_icc.experiments.plans import SWEEP, PlannedRuns
from egg_icc.experiments.sweep import checked_configs
from egg_icc.games.catalogue import GAMES
from egg_icc.games.repeated.trials import recorded_trials

rng = np.random.default_rng(0)


def words(n: int) -> str:
    return " ".join(f"w{word}" for word in rng.integers(600, size=n))


def numbers(draw: Callable[[int], np.ndarray]) -> Callable[[Path, int], None]:
    def write(path: Path, n: int) -> None:
        values = draw(n)
        if path.suffix == ".npy":
            return np.save(path, values)
        header = ",".join(f"c{place}" for place in range(values.shape[1])) if path.suffix == ".csv" else ""
        form = "%.5f" if values.dtype.kind == "f" else "%s"
        return np.savetxt(path, values, form, "," if header else " ", header=header, comments="")

    return write


def packed(path: Path, n: int) -> None:
    frame = pd.DataFrame(np.char.add("v", rng.integers(50, size=(n, 10)).astype(str)), columns=[*"abcdefghij"])
    frame.to_excel(path, index=False) if path.suffix == ".xlsx" else frame.to_parquet(path)


def json_lines(path: Path, n: int) -> None:
    frame = pd.DataFrame(np.char.add("v", rng.integers(50, size=(n, 10)).astype(str)), columns=[*"abcdefghij"])
    frame.to_json(path, orient="records", lines=True)


def corpus(path: Path, n: int) -> None:
    path.write_text("\n".join(map(json.dumps, rng.integers(600, size=(n, 10)).tolist())))


def long_table(path: Path, n: int) -> None:
    rows = (f"c{concept},{word}" for concept in range(n) for word in words(12).split())
    path.write_text("\n".join(["concept,feature", *rows]))


def visa(path: Path, n: int) -> None:
    listed = "".join(f'<concept name="c{number}"><parts>{words(12)}</parts></concept>\n' for number in range(n))
    path.write_text(f"<concepts>\n{listed}</concepts>")


def messages(path: Path, n: int) -> None:
    rows = (",".join([*map(str, rng.integers(50, size=10)), words(10), words(10)]) for _ in range(n))
    path.write_text("\n".join([",".join([*"abcdefghij", "alice", "bob"]), *rows]))


def games(path: Path, n: int) -> None:
    rows = (f"{game},{trial},p{game}-{trial % 4}.jpg,{words(7)}" for game in range(n) for trial in range(24))
    path.write_text("\n".join(["game,trial,target,message", *rows]))


def coco(path: Path, n: int) -> None:
    """Five captions and seven outlined objects a picture."""
    images = [{"id": image, "file_name": f"{image:012}.jpg", "width": 640, "height": 480} for image in range(n)]
    captions = [{"id": note, "image_id": note // 5, "caption": words(10)} for note in range(5 * n)]
    path.write_text(json.dumps({"images": images, "annotations": captions}))
    outlines = (rng.random((7 * n, 1, 50)) * 480).round(2).tolist()
    objects = [
        {"id": note, "image_id": note // 7, "category_id": note % 80, "area": 1.0, "segmentation": outline}
        for note, outline in enumerate(outlines)
    ]
    path.with_name("instances.json").write_text(json.dumps({"images": images, "annotations": objects}))


def grid(path: Path, n: int) -> None:
    path.write_text(json.dumps({"lr": [step / 1e4 for step in range(1, n // 3 + 1)], "random_seed": [1, 2, 3]}))


def check_grid(path: Path) -> object:
    grid = open_grid(str(path), {}, path.parent / "out", GAMES)
    return checked_configs(
        grid.requests, PlannedRuns(path.parent / "out" / SWEEP, {"runs": {}, "grids": {}}, {}), GAMES
    )


CASES = {
    "10 attributes of 50 values.csv": (
        1300,
        numbers(lambda n: np.char.add("v", rng.integers(50, size=(n, 10)).astype(str))),
        read_items,
    ),
    "10 attributes of 50 values.txt": (1300, numbers(lambda n: rng.integers(50, size=(n, 10))), read_items),
    "597 columns of 0 and 1.csv": (510, numbers(lambda n: (rng.random((n, 597)) < 0.02).astype(int)), read_items),
    "64 real numbers.csv": (1000, numbers(lambda n: rng.normal(size=(n, 64))), read_items),
    "512 real numbers.npy": (1000, numbers(lambda n: rng.normal(size=(n, 512)).astype(np.float32)), read_items),
    "10 attributes of 50 values.xlsx": (1300, packed, read_items),
    "10 attributes of 50 values.parquet": (1300, packed, read_items),
    "10 attributes of 50 values.jsonl": (1300, json_lines, read_items),
    "long table of 600 features.csv": (510, long_table, read_items),
    "concepts.xml": (510, visa, concepts),
    "messages of two speakers.csv": (1300, messages, read_language),
    "corpus.jsonl": (1300, corpus, read_language),
    "recorded games.csv": (57, games, recorded_trials),
    "captions.json": (5000, coco, read_captions),
    "grid.json": (78, grid, check_grid),
}


def measure(read: Callable[[Path], object], path: Path) -> tuple[float, float]:
    start = time.process_time()
    read(path)
    seconds = time.process_time() - start
    tracemalloc.start()  # slows the reader, so it has a run of its own; it does not see torch's memory
    vectors = getattr(read(path), "vectors", torch.empty(0))
    peak = tracemalloc.get_traced_memory()[1] + vectors.nbytes
    tracemalloc.stop()
    return seconds, peak / 2**20


def main() -> None:
    torch.set_num_threads(1)
    rows = []
    for name, (usual, write, read) in CASES.items():
        found = []
        for n in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder) / name, n)
                size = sum(path.stat().st_size for path in Path(folder).iterdir()) / 2**20
                if n == usual:
                    read(Path(folder) / name)  # imports are no part of reading
                found.append(measure(read, Path(folder) / name))
        (usual_seconds, usual_peak), (seconds, peak) = found
        rows.append([name, n, size, seconds, seconds / usual_seconds, peak, peak / usual_peak])
    print(tabulate(rows, ["", "rows", "file, MB", "s", "over usual", "peak, MB", "over usual"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
