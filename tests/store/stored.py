"""The folders in `tests/fixtures`, which earlier releases stored. They are never written again.

A release's `commands.json` has the commands that made them. It was stopped part-way through the `stopped` ones.
"""

import csv
import json
import shutil
from importlib import import_module
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"


def work_in_a_copy(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / name, tmp_path / "copy"))


def command(line):
    module, *words = line.split()
    import_module("egg_icc.__main__" if module == "egg_icc" else module).main(words)


def content(path):
    path = Path(path)
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix == ".csv":
        return list(csv.DictReader(text.splitlines()))
    return [*map(json.loads, text.splitlines())] if path.suffix == ".jsonl" else json.loads(text)


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*.*") if path.name != ".lock"}


class InThisProcess:
    """In place of the launcher, which starts a process for each run. Errors and output reach the test."""

    def run(self, jobs, folder, threads):
        for name, job in jobs.items():
            job()
            yield name, None
