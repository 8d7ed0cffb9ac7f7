"""Time `load_results` and `compare` on 3,000 run folders: `python -m benchmarks.comparing`.

They are the 300 stored runs of the paper's grid, with ten values of --max_len. The time is CPU time, and includes the
imports. Beside it is that of parsing the same files as JSON.
"""

import json
import tempfile
import time
from pathlib import Path

import egg_icc

STORED = Path(__file__).parents[1] / "results" / "paper.runs.json"


def write_runs(folder: Path) -> None:
    for name, run in json.loads(STORED.read_text("utf-8"))["runs"].items():
        for max_len in range(1, 11):
            (inner := folder / f"{name}_{max_len}").mkdir()
            (inner / "config.json").write_text(json.dumps(run["config"] | {"max_len": max_len}, indent=2))
            (inner / "result.json").write_text(json.dumps(run["result"], indent=2))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_runs(Path(folder))
        times = [time.process_time()]
        parsed = [json.loads(path.read_bytes()) for path in Path(folder).glob("*/*.json")]
        times.append(time.process_time())
        results = egg_icc.load_results(folder)
        times.append(time.process_time())
        table = egg_icc.compare(results, by="constraint", measure="test_swapped")
        times.append(time.process_time())
    parsing, loading, comparing = (later - earlier for earlier, later in zip(times, times[1:], strict=False))
    print(f"load_results, {len(results):,} runs: {loading:.1f} s; compare, {len(table):,} contrasts: {comparing:.1f} s")
    both = loading + comparing
    print(f"together {both:.1f} s, {both / parsing:.0f} times the parsing of {len(parsed):,} files")


if __name__ == "__main__":
    main()
