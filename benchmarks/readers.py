"""Time and memory of `read_items` at the usual sizes and at ten times them: `python -m benchmarks.readers`."""

import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from egg_icc.data import read_items


def write(path: Path, values: np.ndarray) -> None:
    if path.suffix == ".npy":
        np.save(path, values)
        return
    header = ",".join(f"c{place}" for place in range(values.shape[1])) if path.suffix == ".csv" else ""
    np.savetxt(
        path, values, "%.5f" if values.dtype.kind == "f" else "%s", "," if header else " ", header=header, comments=""
    )


def measure(path: Path) -> str:
    start = time.process_time()
    items = read_items(path)
    seconds = time.process_time() - start
    tracemalloc.start()  # slows the reader, so it has a run of its own; it does not see torch's memory
    read_items(path)
    peak = tracemalloc.get_traced_memory()[1] + items.vectors.nbytes
    tracemalloc.stop()
    return f"{len(items):,} items, {path.stat().st_size / 2**20:.1f} MB file: {seconds:.2f} s, {peak / 2**20:.0f} MB"


def main() -> None:
    rng = np.random.default_rng(0)
    files = {
        "10 attributes of 50 values.csv": (
            1300,
            lambda n: np.char.add("v", rng.integers(50, size=(n, 10)).astype(str)),
        ),
        "10 attributes of 50 values.txt": (1300, lambda n: rng.integers(50, size=(n, 10))),
        "597 columns of 0 and 1.csv": (510, lambda n: (rng.random((n, 597)) < 0.02).astype(int)),
        "64 real numbers.csv": (1000, lambda n: rng.normal(size=(n, 64))),
        "512 real numbers.npy": (1000, lambda n: rng.normal(size=(n, 512)).astype(np.float32)),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (usual, draw) in files.items():
            for n_items in (usual, 10 * usual):
                write(Path(folder) / name, draw(n_items))
                print(f"{name}, {measure(Path(folder) / name)}")


if __name__ == "__main__":
    main()
