"""What each release stored opens whole, and what it left unfinished finishes."""

from pathlib import Path
from statistics import fmean

import pytest

from egg_icc import load_results, load_run
from egg_icc.runs.measures import figures_in
from tests.store.stored import FIXTURES, command, content, files_in, work_in_a_copy

RELEASES = ("release-69536ed", "release-447a078", "format-2")
COMMANDS = {release: content(FIXTURES / release / "commands.json") for release in RELEASES}
RUNS = [
    (release, path.parent.relative_to(FIXTURES / release).as_posix())
    for release in RELEASES
    for path in sorted((FIXTURES / release).rglob("checkpoint.pt"))
]
FINISHED = [(release, folder) for release in RELEASES for folder in COMMANDS[release]["finished"]]
STOPPED = [(release, folder) for release in RELEASES for folder in COMMANDS[release]["stopped"]]


def as_named_today(name):
    words = {"near": "near_centred", "tre": "tre_constant_step"}
    return name if name.endswith("tre_score") else "_".join(words.get(word, word) for word in name.split("_"))


@pytest.mark.parametrize(("release", "folder"), RUNS)
def test_a_run_opens_with_its_settings_figures_and_language(release, folder, monkeypatch):
    monkeypatch.chdir(FIXTURES / release)
    run = load_run(folder)
    stored = content(Path(folder, "config.json"))
    for name in ("arch", "constraint", "hidden", "lr", "attention_init", "n_epochs", "random_seed"):
        assert getattr(run.config, name) == stored[name]
    assert run.config.position_scale == stored.get("position_scale", 1)
    assert run.log.train_loss.tolist() == [row["train_loss"] for row in content(Path(folder, "log.jsonl"))]

    result = content(Path(folder, "result.json")) if Path(folder, "result.json").exists() else {}
    rename = as_named_today if result.get("format") == 1 else str
    assert {rename(name): value for name, value in figures_in(result).items()}.items() <= figures_in(run.result).items()
    assert bool(run.result) == bool(result)

    if Path(folder, "messages.csv").exists():
        rows = content(Path(folder, "messages.csv"))
        assert [*run.messages()] == [*rows[0]][2:] and run.items.parts == [row["split"] for row in rows]
        for speaker, messages in run.messages().items():
            said = [[*map(int, row[speaker].split())] for row in rows]
            assert [symbols[: len(one)] for symbols, one in zip(messages.tolist(), said, strict=True)] == said


@pytest.mark.parametrize(
    ("release", "folder", "key"),
    [
        ("release-69536ed", "teaching", "listening"),
        ("release-69536ed", "reconstruction", "trained"),
        ("release-447a078", "dialogue", "trained"),
        ("release-447a078", "stopped-sweep", "trained"),
    ],
)
def test_stored_results_are_listed_as_they_were(release, folder, key, capsys, monkeypatch):
    monkeypatch.chdir(FIXTURES / release)
    means = [content(path)["test"][key]["mean"] for path in sorted(Path(folder).rglob("result.json"))]
    assert load_results(folder).sort_values("run")[f"test_{key}"].tolist() == means
    command(f"egg_icc table {folder}")
    assert f"{100 * fmean(means):.1f}" in capsys.readouterr().out  # the sweep's finished runs differ only in seed


@pytest.mark.parametrize(
    ("release", "folder"),
    [
        *(("release-69536ed", name) for name in ("run", "teaching", "stopped-plus", "stopped-repeated", "study")),
        *(("release-447a078", name) for name in ("run", "frame", "frequencies", "dialogue", "replay", "study")),
        ("release-447a078", "stopped-sweep"),
    ],
)
def test_a_folder_has_its_report_and_is_left_as_it_is(release, folder, tmp_path, monkeypatch):
    work_in_a_copy(release, tmp_path, monkeypatch)
    before = files_in(folder)
    command(f"egg_icc report {folder} --out page.html")
    assert "data:image/svg+xml" in Path("page.html").read_text(encoding="utf-8")
    changed = {path.name for path, stored in files_in(folder).items() if before[path] != stored}
    ids_move_out = (release, folder) == ("release-69536ed", "study")
    assert changed == ({"players.json", "participants.csv"} if ids_move_out else set())


@pytest.mark.parametrize(("release", "folder"), FINISHED)
def test_finished_work_is_not_done_again(release, folder, tmp_path, monkeypatch):
    work_in_a_copy(release, tmp_path, monkeypatch)
    before = {path: stored for path, stored in files_in(folder).items() if path.name not in ("best.json", "sweep.json")}
    line = COMMANDS[release]["finished"][folder]
    command(line if line.startswith("egg_icc ") else f"{line} --resume")
    assert before.items() <= files_in(folder).items()
    assert {*Path(folder).rglob("config.json")} <= before.keys()


@pytest.mark.parametrize(("release", "folder"), STOPPED)
def test_stopped_work_finishes_in_its_folder_with_its_settings(release, folder, tmp_path, monkeypatch):
    work_in_a_copy(release, tmp_path, monkeypatch)
    begun = {path.parent: content(path) for path in Path(folder).rglob("config.json")}
    logs = {path: content(path) for path in Path(folder).rglob("log.jsonl")}
    default_folders = {*Path().glob("runs/*")}
    line = COMMANDS[release]["stopped"][folder]
    command(line)

    assert {*Path().glob("runs/*")} == default_folders
    for path, rows in logs.items():
        assert content(path)[: len(rows)] == rows
    if " search " in line:
        assert all(len(content(path)["draws"]) == 2 for path in Path(folder).glob("*/draws.json"))
        assert content(Path(folder, "best.json"))["grids"][0]["random_seed"] == [1, 2]
        return
    results = load_results(folder).set_index("run_folder")
    assert len(results) == (4 if " sweep " in line else 1)
    for path, stored in begun.items():
        row = results.loc[str(path.absolute())]
        kept = stored.keys() & {"lr", "position_scale", "memoryless", "kept_weights", "item_scale"}
        assert all(row[name] == stored[name] for name in kept)
    if " sweep " in line:  # the run that had not begun is like the others
        assert results.position_scale.nunique() == results.item_scale.nunique() == 1


@pytest.mark.parametrize("release", RELEASES)
def test_the_winners_of_a_search_are_swept_as_they_won(release, tmp_path, monkeypatch):
    work_in_a_copy(release, tmp_path, monkeypatch)
    (winner,) = content("search/best.json")["grids"]
    drawn = {name: winner[name] for name in ("lr", "scheduler")}
    (won,) = (run for run in load_results("search").to_dict("records") if winner.items() >= _drawn(run, winner).items())
    command("egg_icc sweep search/best.json --out tuned")
    tuned = load_results("tuned")
    assert sorted(tuned.random_seed) == [1, 2]
    for name in (*drawn, "position_scale", "item_scale", "kept_weights", "attention_init"):
        assert {*tuned[name]} == {won[name]}


def _drawn(run, winner):
    return {name: run[name] for name in winner if name in run and name != "random_seed"}
