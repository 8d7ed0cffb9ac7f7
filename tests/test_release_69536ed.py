"""What commit 69536ed stored opens whole, and goes on as it did there. Only documented names and commands are used.

That commit wrote the fixtures with the commands in `commands.json`, and was killed part-way through the stopped ones.
`resumed/` has what it gave when it went on with them. They are never written again.
"""

import csv
import json
import shutil
from importlib import import_module
from pathlib import Path
from statistics import fmean

import pytest
import torch

from egg_icc import load_results, load_run
from egg_icc.adaptation import Captioner, PartnerAdapter
from tests.live.serving import Visitor, serving

FIXTURES = Path(__file__).parent / "fixtures" / "release-69536ed"
COMMANDS = json.loads((FIXTURES / "commands.json").read_text())
EVERY_FOLDER = COMMANDS["finished"] | COMMANDS["stopped"] | {"study": COMMANDS["study"]}
RUNS = sorted(path.parent.relative_to(FIXTURES).as_posix() for path in FIXTURES.rglob("checkpoint.pt"))
FINISHED = [folder for folder in RUNS if (FIXTURES / folder / "result.json").exists()]
# "ci95": an interval now covers the sampling of items too.
NOT_COMPARED = {"format", "seconds", "engine", "ci95", "edition", "warning"}


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "fixtures"))


def command(line):
    module, *words = line.split()
    import_module("egg_icc.__main__" if module == "egg_icc" else module).main(words)


def content(path):
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix == ".csv":
        return list(csv.DictReader(text.splitlines()))
    return [*map(json.loads, text.splitlines())] if path.suffix == ".jsonl" else json.loads(text)


def assert_holds(found, expected, where):
    """A file may have gained keys. A figure may differ by another CPU's rounding."""
    if isinstance(expected, dict):
        for key in expected.keys() - NOT_COMPARED:
            assert key in found, f"{where} lacks {key}"
            assert_holds(found[key], expected[key], f"{where}: {key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for number, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{where}: {number}")
    else:
        assert found == (pytest.approx(expected, rel=1e-4, abs=1e-6) if isinstance(expected, float) else expected), (
            where
        )


def stored_files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*.*") if path.name != ".lock"}


@pytest.mark.parametrize("folder", RUNS)
def test_a_run_opens_with_its_settings_items_and_language(folder):
    run, stored = load_run(folder), content(FIXTURES / folder / "config.json")
    for name in ("arch", "constraint", "hidden", "lr", "attention_init", "n_epochs", "random_seed"):
        assert getattr(run.config, name) == stored[name]
    assert len(run.items.train) > len(run.items.test) > 0
    if folder not in FINISHED:
        assert run.result == {}
        return
    result, rows = content(FIXTURES / folder / "result.json"), content(FIXTURES / folder / "messages.csv")
    assert_holds(run.result, result, folder)
    assert [*run.messages()] == [*rows[0]][2:]
    for name, messages in run.messages().items():
        said = [[*map(int, row[name].split())] for row in rows]
        assert [symbols[: len(one)] for symbols, one in zip(messages.tolist(), said, strict=True)] == said


@pytest.mark.parametrize("folder", ["run", "teaching", "reconstruction", "stopped-sweep"])
def test_stored_results_are_listed_as_they_were(folder, capsys):
    results = [content(path) for path in sorted(Path(folder).rglob("result.json"))]
    key, table = "listening" if folder == "teaching" else "trained", load_results(folder).sort_values("run")
    for column, figure in {f"test_{key}": "mean", f"test_{key}_ci95": "ci95"}.items():
        assert table[column].tolist() == [result["test"][key][figure] for result in results]
    command(f"egg_icc table {folder}")
    mean = fmean(result["test"][key]["mean"] for result in results)  # the sweep's finished runs differ only in seed
    assert f"{100 * mean:.1f}" in capsys.readouterr().out


@pytest.mark.parametrize("folder", [folder for folder, line in EVERY_FOLDER.items() if " search " not in line])
def test_a_folder_has_its_report_and_is_left_as_it_is(folder):
    before = stored_files(folder)
    command(f"egg_icc report {folder} --out page.html")
    assert "data:image/svg+xml" in Path("page.html").read_text(encoding="utf-8")
    changed = {path.name for path, stored in stored_files(folder).items() if before[path] != stored}
    assert changed == ({"players.json", "participants.csv"} if folder == "study" else set())  # its ids move out


@pytest.mark.parametrize("folder", COMMANDS["finished"])
def test_finished_work_is_not_done_again(folder):
    before = {path: stored for path, stored in stored_files(folder).items() if path.name != "best.json"}
    command(COMMANDS["finished"][folder] + ("" if folder == "search" else " --resume"))
    assert before.items() <= stored_files(folder).items()
    assert sorted(Path(folder).rglob("checkpoint.pt")) == sorted(path for path in before if path.suffix == ".pt")


@pytest.mark.parametrize("folder", [folder for folder in COMMANDS["stopped"] if folder != "stopped-repeated"])
def test_stopped_work_ends_as_it_did_in_the_release(folder):
    expected = sorted(Path("resumed", folder).rglob("*.*"))
    command(COMMANDS["stopped"][folder])
    assert len(expected) >= 2 and len([*Path("runs").iterdir()]) == 3
    for path in expected:
        assert_holds(content(path.relative_to("resumed")), content(path), path)


def assert_same_trials(folder):
    """The model's choices follow from its pretraining, which another CPU's rounding changes. The rest is exact."""
    found, before, expected = (content(root / folder / "trials.csv") for root in (Path(), FIXTURES, Path("resumed")))
    assert len(found) == len(expected) > len(before) and all(row in found for row in before)
    for column in ("game", "trial", "context", "target", "message", "bag_of_words_correct", "shown"):
        assert [row[column] for row in found] == [row[column] for row in expected]
    result, expected = content(Path(folder, "result.json")), content(Path("resumed", folder, "result.json"))
    assert_holds(result, {key: expected[key] for key in ("n_games", "words", "overlap")}, folder)


def test_a_stopped_repeated_game_plays_its_last_game():
    command(COMMANDS["stopped"]["stopped-repeated"])
    assert_same_trials("stopped-repeated")


def test_a_study_knows_its_participants_and_goes_on():
    cookies, trials = content(Path("cookies.json")), content(Path("resumed/study/trials.csv"))
    with serving("study", *COMMANDS["study"].split()[1:]) as (_, address):
        assert "C0DE" in Visitor(address, cookies["5f3a9c01"]).visit("")
        assert "Welcome back" in Visitor(address).visit("?PID=looker")
        visitor = Visitor(address, cookies["007"])
        assert "Trial 7 of 24" in visitor.visit("?PID=007")
        for row in trials[-18:]:
            visitor.answer(row["trial"], message=row["message"])
        assert "C0DE" in visitor.visit("")
    assert_same_trials("study")
    assert [row["id"] for row in content(Path("study.private/participants.csv"))] == ["5f3a9c01", "'007", "looker"]
    assert not any(b"5f3a9c01" in stored for stored in stored_files("study").values())


def test_the_winners_of_a_search_can_be_swept():
    (winner,) = content(Path("search/best.json"))["grids"]
    command("egg_icc sweep search/best.json --out tuned")
    rows = load_results("tuned").sort_values("random_seed")[["random_seed", "lr", "scheduler"]]
    assert rows.values.tolist() == [[seed, winner["lr"], winner["scheduler"]] for seed in (1, 2)]


def test_an_adapter_knows_its_partner_and_learns_on():
    expected, context = content(Path("resumed/adapter.json")), torch.eye(5)[:4]
    adapter = PartnerAdapter(Captioner.load("adapter/captioner.pt"), torch.eye(5))
    adapter.restore("adapter/adapter.pt")
    found = {"said": [adapter.speak(item) for item in context], "heard": adapter.listen("a dax", context).tolist()}
    adapter.update("a wug", context, 2)
    found["heard_after_update"] = adapter.listen("a wug", context).tolist()
    run = load_run("run")
    adapter = PartnerAdapter(run.agents[0], run.items.train)
    adapter.restore("adapter/agent.pt")
    found["agent_heard"] = adapter.listen([1, 2, 3], run.items.test[:4]).tolist()
    assert_holds(found, expected, "the adapter")
