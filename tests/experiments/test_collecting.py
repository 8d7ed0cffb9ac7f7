import shutil
from pathlib import Path

import pytest

from egg_icc import InputError, load_results
from egg_icc.__main__ import main

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def mixed(tmp_path):
    shutil.copytree(FIXTURES / "run-format-1", tmp_path / "alone")
    shutil.copytree(FIXTURES / "sweep-format-1", tmp_path / "sweep")
    shutil.copytree(FIXTURES / "half-done-format-1" / "sweep", tmp_path / "older" / "sweep")
    return tmp_path


def test_every_run_beneath_a_folder_is_found_once(mixed, capsys):
    (mixed / "older" / "circle").symlink_to(mixed)
    found = load_results(mixed).run.tolist()
    assert [name.rpartition("/")[0] for name in found] == ["", "older/sweep", "sweep", "sweep"]
    assert all((mixed / name / "result.json").is_file() for name in found)
    main(["table", str(mixed)])
    assert "2 planned runs have no result" in capsys.readouterr().out


def test_a_packed_file_opens_alone_and_among_runs(mixed):
    packed = Path(shutil.copy(FIXTURES.parents[1] / "results" / "slots.runs.json", mixed))
    assert len(load_results(packed)) == 10 and len(load_results(mixed)) == 14
    packed.write_text('{"format": 1, "runs": {"a": 1}}')
    with pytest.raises(InputError, match="slots.runs.json does not have a config and a result"):
        load_results(mixed)
