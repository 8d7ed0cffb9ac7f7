"""Sweeps and searches that commit 69536ed began end as they did there.

That commit ran the two commands below to their end. The fixtures lack its checkpoints and messages.
"""

import shutil
from pathlib import Path

import pytest

from tests.test_release_69536ed import assert_holds, command, content

FIXTURES = Path(__file__).parent / "fixtures" / "release-69536ed-grids"
SWEEP = "egg_icc sweep games-grid.json --out games-sweep"
SEARCH = "egg_icc search scaled-grid.json --draws 2 --out scaled-search"


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "fixtures"))


def assert_ends_alike(folder):
    stored = [
        path.relative_to(FIXTURES)
        for path in (FIXTURES / folder).rglob("*.json*")
        if path.name in ("log.jsonl", "result.json", "draws.json")
    ]
    assert {*Path(folder).rglob("result.json")} == {path for path in stored if path.name == "result.json"} != set()
    for path in stored:
        assert_holds(content(path), content(FIXTURES / path), path)


def test_a_sweep_of_the_teaching_and_reconstruction_games_does_its_missing_runs():
    for run in Path("games-sweep").glob("*_seed2_*"):
        shutil.rmtree(run)
    command(SWEEP)
    assert_ends_alike("games-sweep")


def test_a_search_on_a_scaled_file_that_was_killed_in_its_first_draw_keeps_one_scale():
    (cell,) = Path("scaled-search").glob("*_seed100_*")
    first = content(cell / "draws.json")["draws"][0]["settings"]
    for path in [*cell.glob("*/config.json")]:
        if not first.items() <= content(path).items():
            shutil.rmtree(path.parent)
    for path in [cell / "draws.json", cell.parent / "best.json", *cell.glob("*/result.json"), *cell.glob("*/log.*")]:
        path.unlink()
    command(SEARCH)
    assert_ends_alike("scaled-search")
    command(SEARCH)  # it would be refused if the record had another scale's digest than the draws
