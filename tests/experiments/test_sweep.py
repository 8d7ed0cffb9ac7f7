import csv
import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from types import SimpleNamespace

import pytest

from egg_icc import Config, InputError, load_results, load_run, sweep
from egg_icc.__main__ import main
from egg_icc.experiments.grids import built_in_grids, open_grid
from egg_icc.experiments.launchers import Local, Slurm, _Requeued
from egg_icc.experiments.plans import SWEEP, PlannedRuns
from egg_icc.experiments.sweep import run_sweep
from egg_icc.flags import result_settings
from egg_icc.games.catalogue import GAMES
from egg_icc.games.reference.paper import cell_of, cells
from tests.sweeping import configs_of, pooled_seeds, read_grid
from tests.tiny import TINY, TINY_AGENTS, assert_same_run


@pytest.fixture
def grid(tmp_path):
    def write(content, encoding="utf-8"):
        text = (
            content
            if isinstance(content, str)
            else json.dumps((TINY_AGENTS if "dataset" in content else TINY) | content)
        )
        (tmp_path / "grid.json").write_bytes(text.encode(encoding))
        return str(tmp_path / "grid.json")

    return write


def runs(folder):
    return [load_run(path.parent) for path in sorted(folder.glob("*/result.json"))]


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


def test_the_paper_grid_has_30_settings_on_ten_seeds_that_each_have_their_own_split():
    configs = configs_of("paper")
    assert len(cells()) == 30 and len({config.folder() for config in configs}) == 300
    found = {(cell_of(c), c.random_seed, c.data_seed) for c in configs}
    assert found == {(cell, seed, seed) for cell in cells() for seed in range(11, 21)}


def test_the_cells_of_a_row_differ_only_in_their_constraint():
    rows = {}
    for cell in cells():
        settings = result_settings(Config(**cell.settings()).resolved()) | dict.fromkeys(
            ("constraint", "self_play", "sharing")
        )
        assert rows.setdefault(cell._replace(constraint=""), settings) == settings
        assert settings["attention_init"] == "random"
    assert len(rows) == 6


def test_seeds_with_their_own_splits_are_pooled_unless_their_file_has_changed(grid, tmp_path):
    table, out = tmp_path / "items.csv", tmp_path / "out"
    table.write_text("a,b\n" + "".join(f"{i / 4},{i % 2}\n" for i in range(30)))
    command = ["sweep", grid({"dataset": str(table), "data_seed": "random_seed"}), f"--out={out}", "--set"]
    main([*command, "random_seed=1,2"])
    table.write_text(table.read_text() + "9.5,1\n")
    main([*command, "random_seed=3"])
    assert pooled_seeds(out) == [[1, 2], [3]]
    frame = load_results(out)
    assert frame.data_seed.tolist() == frame.random_seed.tolist() == [1, 2, 3] and frame.data_digest.nunique() == 3
    assert frame.test_swapped.tolist() == [run.result["test"]["swapped"]["mean"] for run in runs(out)]
    assert frame.val_near_own_low.notna().all() and "vocab_size" in frame.departures[0].split()


@pytest.mark.parametrize("name", built_in_grids(GAMES))
def test_a_built_in_grid_has_no_run_twice_and_no_flag_without_effect(tmp_path, name):
    folders = [config.folder() for config in configs_of(name)]
    assert len(set(folders)) == len(folders) > 0
    requests = open_grid(name, {}, tmp_path, GAMES).requests
    PlannedRuns(tmp_path / SWEEP, {"runs": {}, "grids": {}}, {}).refuse_unused_flags(requests)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_grid_reads_however_it_was_saved(grid, encoding):
    found = read_grid(grid('\r\n{"--Max-Len ": [1, 2],\r\n "eos": true}', encoding), {"lr": [0.5]})
    assert found == [{"max_len": 1, "eos": True, "lr": 0.5}, {"max_len": 2, "eos": True, "lr": 0.5}]


def test_numbers_and_truth_values_may_be_text():
    as_text = configs_of({"lr": "1e-2", "hidden": " 16", "eos": "True", "dataset": "12"})
    assert as_text == configs_of({"lr": 0.01, "hidden": 16, "eos": True, "dataset": "12"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"lr": [0.1,\n0.2 0.3]}', "line 2: this is not JSON"),
        ('{"lr": 1, "lr": 2}', "given twice"),
        ("[1]", "must map flags"),
        ("[" * 100_000, "grid.json"),
        ({"lr": []}, "at least one"),
        ({"out": "x"}, "leave out 'out'"),
        ({"hiden": 8}, "did you mean 'hidden'"),
        ({"arch": ["rnn", "gru"], "n_heads": 4}, "--n_heads needs --arch transformer"),
        ({"max_len": [1, 0]}, "--max_len must be at least 1"),
        ({"context_size": [2, 50]}, "at most 5"),
        ({"dataset": ["shapes", "concepts"], "data_path": "nowhere"}, "download concepts"),
        ({"random_seed": [*range(200)], "lr": [*range(1, 101)]}, "20,000 runs, but the limit is 10,000"),
        ('{"game": "repeated", "partner": "human"}', "cannot wait for a person"),
        ('{"game": "repeated", "replay": "nowhere.csv"}', "nowhere.csv"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_whole_grid_is_checked_before_any_run(grid, tmp_path, capsys, content, cause):
    with pytest.raises(SystemExit) as stop:
        main(["sweep", grid(content), "--out", str(tmp_path / "out")])
    assert stop.value.code == 2 and cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_flag_is_left_out_of_the_runs_on_which_it_has_no_effect(tmp_path):
    results = sweep(TINY | {"n_epochs": 1, "arch": ["transformer", "rnn"], "n_heads": [1, 4]}, tmp_path)
    assert sorted(results.arch) == ["rnn", "transformer", "transformer"]
    assert sorted(results.n_heads[results.arch == "transformer"]) == [1, 4]


def test_a_missing_folder_of_pictures_is_found_before_any_run(grid, tmp_path):
    (tmp_path / "captions.csv").write_text("file_name,caption\na.jpg,a dog\n")
    source = grid(json.dumps({"game": "repeated", "captions": str(tmp_path / "captions.csv"), "images": "nowhere"}))
    with pytest.raises(InputError, match="nowhere.*No run was started"):
        sweep(source, tmp_path / "out")


def test_a_failure_stops_no_other_run_and_a_second_sweep_does_only_what_is_missing(grid, tmp_path, capsys):
    out = tmp_path / "out"
    with pytest.raises(SystemExit) as stop:
        main(["sweep", grid({"lr": [1e30, 0.01], "optimizer": "sgd"}), "--out", str(out)])
    assert stop.value.code == 1 and "NaN" in capsys.readouterr().err
    (done,) = out.glob("*/result.json")
    written = done.stat().st_mtime_ns
    main(["sweep", grid({"lr": 0.01, "optimizer": "sgd"}), "--out", str(out), "--set", "random_seed=42,1", "--jobs=2"])
    assert done.stat().st_mtime_ns == written and len(runs(out)) == 2
    assert "1 planned runs have no result" in capsys.readouterr().out


def test_runs_on_a_file_that_has_changed_are_neither_continued_nor_pooled(grid, tmp_path, capsys):
    table = tmp_path / "items.csv"
    table.write_text("id,size\n" + "".join(f"{i},{i / 4}\n" for i in range(20)))
    command = ["sweep", grid({"dataset": str(table), "arch": "RNN"}), "--out", str(tmp_path / "out"), "--set"]
    main([*command, "random_seed=1,2"])
    assert capsys.readouterr().err.count("id: an id, left out") == 1
    table.write_text(table.read_text() + "20,9.5\n")
    with pytest.raises(SystemExit):
        main([*command, "random_seed=2,3"])
    assert "the data has changed" in capsys.readouterr().err and len(runs(tmp_path / "out")) == 2
    main([*command, "random_seed=3"])
    assert capsys.readouterr().out.count("\ndata ") == 2
    table.unlink()
    main([*command, "random_seed=1,2"])
    assert len(runs(tmp_path / "out")) == 3


def test_a_worker_begins_with_the_slow_imports_done(tmp_path):
    """A failure to preload would pass in silence, and cost each run seconds."""

    def job():
        assert "egg_icc.experiments.preloading" in sys.modules

    assert dict(Local().run({"job": job}, tmp_path)) == {"job": None}


def test_a_worker_that_dies_takes_no_other_with_it(tmp_path):
    outcomes = dict(Local(2).run({"dies": partial(os._exit, 3), "raises": partial(int, "x"), "lives": int}, tmp_path))
    assert "status 3" in outcomes["dies"] and "ValueError" in outcomes["raises"] and outcomes["lives"] is None


HALFWAY = {"random_seed": [1, 2, 3], "n_epochs": 40, "checkpoint_freq": 2}


@pytest.fixture(scope="module")
def left_alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    sweep(TINY | HALFWAY, folder, jobs=2)
    return runs(folder)


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("how", ["kill all", "kill the parent", "ctrl-c", "terminate"])
def test_a_sweep_killed_halfway_ends_like_one_left_alone(grid, tmp_path, left_alone, how):
    source, out = grid(HALFWAY), tmp_path / "killed"
    command = [sys.executable, "-m", "egg_icc", "sweep", source, "--out", str(out)]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: len(list(out.glob("*/checkpoint.pt"))) == 2)
        kill = os.kill if how == "kill the parent" else os.killpg
        kill(process.pid, {"ctrl-c": signal.SIGINT, "terminate": signal.SIGTERM}.get(how, signal.SIGKILL))
        said = process.stderr.read()  # ends when the workers have gone too
    assert len(runs(out)) < 3 and "Traceback" not in said and ("the same command" in said) == ("kill" not in how)
    sweep(source, out, jobs=2)
    for resumed, alone in zip(runs(out), left_alone, strict=True):
        assert_same_run(resumed, alone)


def test_a_sweep_runs_the_repeated_game(grid, tmp_path, capsys, monkeypatch):
    recorded = [
        [game, 4 * (rep - 1) + i + 1, rep, 1, f"item{i}", f"word{i}", 1]
        for game in (1, 2, 3)
        for rep in (1, 2)
        for i in range(4)
    ]
    with (tmp_path / "games.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["game", "trial", "repetition", "context", "target", "message", "correct"], *recorded]
        )
    source = grid(json.dumps({"game": "repeated", "replay": str(tmp_path / "games.csv"), "ablate": ["none", "kl"]}))
    main(["sweep", source, "--out", str(tmp_path / "out")])
    assert len(list(tmp_path.glob("out/*/trials.csv"))) == 2 and "\nkl " in capsys.readouterr().out
    main(["compare", str(tmp_path / "out"), "--by", "ablate", "--measure", "accuracy_last"])
    out, err = capsys.readouterr()
    assert out.startswith("Last repetition (%), by ablate") and "none against kl: one seed" in err


def test_the_slurm_path_runs_on_submitits_local_executor(grid, tmp_path):
    run_sweep(open_grid(grid({}), {}, tmp_path, GAMES), GAMES, tmp_path / "out", Slurm(cluster="local"))
    assert len(runs(tmp_path / "out")) == 1


def test_slurm_gets_arrays_that_it_allows_and_a_cpu_for_each_thread(tmp_path, monkeypatch):
    arrays = []

    def submit_array(executor, jobs):
        arrays.append((len(jobs), executor._executor.parameters["cpus_per_task"]))
        return [SimpleNamespace(done=lambda: True, state="COMPLETED", result=lambda: None) for _ in jobs]

    monkeypatch.setattr("submitit.AutoExecutor.submit_array", submit_array)
    outcomes = dict(Slurm(cluster="local").run(dict.fromkeys(map(str, range(1200)), int), tmp_path, threads=4))
    assert len(outcomes) == 1200 and arrays == [(1000, 4), (200, 4)]


@pytest.mark.parametrize("pause", ["SUSPENDED", "REQUEUE_HOLD"])
def test_slurm_is_told_memory_account_and_qos_and_a_paused_job_is_waited_for(tmp_path, monkeypatch, pause):
    import submitit

    job, told, states, seconds = submitit.SlurmJob(tmp_path, "7"), {}, [pause, "RUNNING", "COMPLETED"], [time.time()]

    def sacct(*_, **__):
        if (state := states.pop(0)) == "COMPLETED":
            submitit.core.utils.cloudpickle_dump(("success", None), job.paths.result_pickle)
        return f"JobID|State\n7|{state}".encode()

    def sleep(_):
        seconds.append(seconds[-1] + 1000)
        assert len(seconds) < 20, "the sweep would wait for ever"

    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("subprocess.check_output", sacct)
    monkeypatch.setattr("submitit.SlurmJob.cancel", lambda *_, **__: None)
    monkeypatch.setattr("submitit.core.core._time", SimpleNamespace(time=lambda: seconds[-1], sleep=sleep))
    monkeypatch.setattr("egg_icc.experiments.launchers.time", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(
        "submitit.AutoExecutor.submit_array", lambda one, _: told.update(one._executor.parameters) or [job]
    )
    assert dict(Slurm(memory="4G", account="lab", qos="long").run({"job": int}, tmp_path)) == {"job": None}
    assert not states
    assert (told["mem"], told["account"], told["qos"]) == ("4G", "lab", "long")


def test_a_pre_empted_job_asks_to_be_queued_again():
    assert _Requeued(int).checkpoint().function == _Requeued(int)


def test_without_slurm_the_launcher_says_so(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="sbatch"):
        Slurm()
