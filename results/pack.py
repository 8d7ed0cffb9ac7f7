"""Keep a finished sweep in this folder: `python -m results.pack runs/paper paper`."""

import sys
from pathlib import Path

from egg_icc.experiments.collecting import PACKED
from egg_icc.experiments.plans import SWEEP, unfinished
from egg_icc.store.files import FORMAT, read_json, to_json

HERE = Path(__file__).parent


def write(path: Path, head: dict, key: str, entries: dict) -> None:
    """A line for each entry, so that a change shows which ones it touches."""
    lines = ",\n".join(f"{to_json(name)}: {to_json(entry)}" for name, entry in entries.items())
    path.write_text(f'{to_json({"format": FORMAT, **head})[:-1]}, "{key}": {{\n{lines}\n}}}}\n', encoding="utf-8")


def pack(sweep: Path, grid: str) -> None:
    """The settings and result of each run, and the built-in grid that gave them."""
    if waiting := unfinished(sweep):
        raise SystemExit(f"{sweep} has {len(waiting)} unfinished runs")
    runs = {
        path.parent.name: {
            "config": read_json(path.with_name("config.json")) | {"out": None},
            "result": read_json(path),
        }
        for path in sorted(sweep.glob("*/result.json"))
    }
    write(HERE / f"{grid}{PACKED}", {"grid": read_json(sweep / SWEEP)["grids"][grid]}, "runs", runs)


def pack_search(searches: Path) -> None:
    """The draws and the winner of each row of the searches in a folder: `python -m results.pack runs/search`."""
    rows = {path.parent.name: read_json(path) for path in sorted(searches.rglob("draws.json"))}
    write(HERE / "search.json", {}, "rows", rows)


if __name__ == "__main__":
    pack(Path(sys.argv[1]), sys.argv[2]) if sys.argv[2:] else pack_search(Path(sys.argv[1]))
