"""Participants' ids are beside the study's folder, and never in it."""

import json
import os
import shutil
from pathlib import Path

import pytest

from egg_icc import InputError, RunError
from egg_icc.store.migrations import partners
from tests.live.visiting import STUDY, finish, join, participants, report

FIXTURES = Path(__file__).parents[1] / "fixtures"


def everything_in(folder):
    return "".join(path.read_text(encoding="utf-8") for path in folder.iterdir() if path.suffix != ".html")


def assert_only_the_owner_reads(private):
    modes = {path.name: path.stat().st_mode & 0o777 for path in (private, *private.iterdir())}
    assert os.name != "posix" or modes == {private.name: 0o700, "ids.json": 0o600, "participants.csv": 0o600}


def test_the_folder_has_no_id_and_its_report_is_the_same_without_them(start_study, tmp_path):
    _, app = start_study("study", **STUDY, play_again=True)
    keen = finish(join(app, "?PID=someone-known"))
    keen.game = keen.post("/start", data={"again": 1}).location
    finish(keen, "one")
    assert [(row["id"], row["repeats"]) for row in participants(tmp_path / "study.private")] == [("someone-known", "2")]
    assert_only_the_owner_reads(tmp_path / "study.private")
    page = report(tmp_path / "study")
    assert "someone-known" not in everything_in(tmp_path / "study") + page and "1 repeated game" in page
    assert report(shutil.copytree(tmp_path / "study", tmp_path / "published" / "study")) == page
    assert [path.name for path in (tmp_path / "published").iterdir()] == ["study"]


def test_a_study_goes_on_only_with_its_own_ids(start_study, tmp_path):
    _, app = start_study("pilot", **STUDY)
    finish(join(app, "?PID=a"), n_trials=2)
    start_study.stop("pilot")
    (tmp_path / "pilot").rename(tmp_path / "study")
    with pytest.raises(InputError, match=r"missing from .*study\.private.* do the same with its \.private"):
        start_study("study", **STUDY)
    with pytest.raises(InputError, match=r"pilot\.private holds the ids of another study"):
        start_study("pilot", **STUDY)
    (tmp_path / "pilot.private").rename(tmp_path / "study.private")
    assert "Welcome back" in start_study("study", **STUDY)[1].test_client().get("/?PID=a").text


@pytest.mark.parametrize("n_writes", [0, 1, 2, 3, 4])
def test_a_stored_study_has_its_ids_moved_out_even_if_that_is_cut_off(tmp_path, monkeypatch, capsys, n_writes):
    folder, written = shutil.copytree(FIXTURES / "release-69536ed" / "study", tmp_path / "study"), []
    rows, trials = participants(folder), (folder / "trials.csv").read_bytes()

    def failing(write):
        def write_some(path, content):
            if len(written) == n_writes:
                raise RunError("no space left")
            written.append(write(path, content))

        return write_some

    with monkeypatch.context() as patch:
        patch.setattr(partners, "write_csv", failing(partners.write_csv))
        patch.setattr(partners, "write_json", failing(partners.write_json))
        page = report(folder)
    assert ("Do not publish" in capsys.readouterr().err) == (n_writes < 4)
    assert report(folder) == page and "1 repeated game" in page
    assert "5f3a9c01" not in everything_in(folder) and "looker" not in everything_in(folder)
    assert participants(tmp_path / "study.private") == rows and (folder / "trials.csv").read_bytes() == trials
    assert participants(folder) == [{name: cell for name, cell in row.items() if name != "id"} for row in rows]
    assert json.loads((folder / "players.json").read_text())["format"] == 3
    assert_only_the_owner_reads(tmp_path / "study.private")
