import json
import subprocess
import sys

import pytest
from scipy import stats

from egg_icc import Config, InputError, load_run, train
from egg_icc.flags import flags_of
from egg_icc.games.reference import main
from tests.tiny import TINY_FLAGS

SMALL = [flag for flag in TINY_FLAGS if flag != "--quiet"]


def test_help_explains_every_flag(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    text = "".join(capsys.readouterr().out.split())
    for name, one in flags_of(Config).items():
        assert f"--{name}" in text and one.help and "".join(one.help.split()) in text


def test_a_run_ends_with_its_table_beside_the_papers_figures(tmp_path, capsys):
    main(["--n-epochs", "1", "--hidden=8", "--out", str(tmp_path / "a-b")])
    out, err = capsys.readouterr()
    test = json.loads((tmp_path / "a-b" / "result.json").read_text())["test"]
    rows = {line.split()[0]: line.split("  ", 1)[1].split() for line in out.splitlines()[2:5]}
    for direction, paper in {"trained": "87.4", "swapped": "83.9", "own": "-"}.items():
        mean, low, high = (f"{100 * test[direction][key]:.1f}" for key in ("mean", "low", "high"))
        assert rows[direction][:5] == [mean, f"[{low},", f"{high}]", "20.0", paper]
    assert "1/1" in err and "epoch/s" not in out and "95% intervals over items" in out
    among_all = test["contexts"]["100"]["trained"]  # every draw has the same 99 distractors
    wilson = stats.binomtest(round(100 * among_all["mean"]), 100).proportion_ci(method="wilson")
    assert among_all["high"] == pytest.approx(wilson.high, abs=0.003)


def test_another_game_than_the_papers_shows_no_figure_of_the_papers(tmp_path, capsys):
    main([*SMALL, f"--out={tmp_path}"])
    assert "87.4" not in capsys.readouterr().out


def test_a_run_that_is_stuck_says_so(tmp_path, capsys):
    main([*SMALL, f"--out={tmp_path}", "--lr=1e-9", "--n_train=1000", "--n_values=20", "--n_epochs=1"])
    assert "stuck at chance" in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags",
    [["--max_len=1"], ["--n_agents=3", "--graph=full"], ["--n_layers=2"], ["--batch_size=49"], ["--validation_freq=0"]]
    + [["--eos", "--length_cost=0.1", f"--channel={channel}", "--diagnose"] for channel in ("gumbel", "reinforce")],
)
def test_edge_settings_train(tmp_path, flags):
    main([*TINY_FLAGS, f"--out={tmp_path}", *flags])
    assert load_run(tmp_path).result["epochs"] == 4


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--max_len", "0"], "--max_len must be at least 1"),
        (["--lr", "nan"], "--lr must be a finite number"),
        (["--lr", "fast"], "invalid float value"),
        (["--constraint", "tied"], "invalid choice"),
        (["--hiden", "8"], "unrecognized arguments"),
        (["--roles", "both", "--dataset", "concepts"], "--roles both needs SHAPES"),
        (["--dataset", "concepts"], "python -m egg_icc download concepts"),
        (["--dataset", "missing.csv"], "cannot read missing.csv"),
        (["--context_size", "101"], "at most 100\n"),
        (["--context_size", "5000"], "at most 100\n"),
        (["--context_size", "5000", "--n_train", "100000"], "at most 1000,"),
        (["--update_freq", "17"], "at most 16"),
        (["--n_attributes", "2", "--n_values", "3"], "at most 9"),
        (["--hidden", "9", "--n_heads", "2"], "multiple of --n_heads"),
        (["--length_cost", "1"], "needs --eos"),
        (["--near_distractors", "5"], "at most 4"),
        (["--hidden", "1000000"], "lower --hidden"),
        (["--n_train", "1000000", "--n_attributes", "1000", "--n_values", "1000"], "lower the number of items"),
        (["--load_from_checkpoint", "nowhere"], "cannot read nowhere"),
    ],
)
def test_a_mistake_gets_one_message_before_anything_is_written(tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.setenv("EGG_ICC_CACHE", str(tmp_path / "cache"))
    with pytest.raises(SystemExit) as stop:
        main([*flags, "--out", str(tmp_path / "run")])
    out, err = capsys.readouterr()
    assert stop.value.code == 2 and cause in err and len(err.splitlines()) == 1 and not out
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "settings", [{"hidden": "64"}, {"hidden": 6.5}, {"eos": 1}, {"n_epochs": True}, {"arch": "lstm"}]
)
def test_the_library_checks_types_too(settings):
    with pytest.raises(InputError, match=f"--{next(iter(settings))} must be"):
        Config(**settings)


def test_the_papers_recipe_has_none_of_the_additions():
    from egg_icc.games.reference.paper import cells

    for config in (Config(**cell.settings()).resolved() for cell in cells()):
        assert (config.imitation, config.recombine, config.input_dropout, config.near_distractors) == (0, 0, 0, 0)
        assert (config.in_batch, config.optimizer, config.batch_size, config.patience) == ("off", "rmsprop", 64, 100)
        assert config.hidden in (16, 32, 64, 128) and config.lr in (1e-4, 1e-3, 1e-2) and config.n_heads in (1, 2, 8)
        assert config.dropout in ((0,) if config.arch == "rnn" else (0, 0.2, 0.5)) and config.scheduler != "cosine"


def test_jobs_that_share_a_checkpoint_dir_get_their_own_folders_and_resume(tmp_path):
    shared = [*TINY_FLAGS, f"--checkpoint_dir={tmp_path}", "--checkpoint_freq=1", "--preemptable"]
    for lr in (0.1, 0.01, 0.1):
        main([*shared, f"--lr={lr}"])
    assert sorted(load_run(folder).config.lr for folder in tmp_path.iterdir()) == [0.01, 0.1]


def test_nests_port_is_accepted_for_one_task_and_refused_for_two(tmp_path, monkeypatch, capsys):
    main([*TINY_FLAGS, f"--out={tmp_path}", "--distributed_port=18363"])
    monkeypatch.setenv("SLURM_NTASKS", "2")
    with pytest.raises(SystemExit):
        main([*TINY_FLAGS, f"--out={tmp_path}/two", "--distributed_port=18363"])
    assert "a run is one process" in capsys.readouterr().err and load_run(tmp_path).result


def test_the_baseline_learns_its_direction_only_and_self_play_learns_both(tmp_path):
    def accuracy(constraint):
        test = train(Config(constraint=constraint, n_epochs=60, out=tmp_path / constraint, quiet=True)).result["test"]
        return test["trained"]["mean"], test["swapped"]["mean"]

    baseline, symmetric = accuracy("baseline"), accuracy("symmetric")
    assert baseline[0] > 0.7 and baseline[1] < 0.3 and min(symmetric) > 0.6


@pytest.mark.egg
@pytest.mark.parametrize("game", ["reference", "repeated"])
def test_the_games_run_under_nest_local(tmp_path, game):
    from tests.tiny import TINY

    grid = TINY if game == "reference" else {"n_games": 1, "pretrain_epochs": 1, "ablate": "adaptation"}
    (tmp_path / "grid.json").write_text(json.dumps({**grid, "random_seed": [1, 2], "resume": False}))
    flags = [f"--game=egg_icc.games.{game}", f"--sweep={tmp_path}/grid.json", f"--root_dir={tmp_path}/nest"]
    subprocess.run([sys.executable, "-m", "egg.nest.nest_local", *flags, "--checkpoint_freq=1"], check=True)
    assert len(list(tmp_path.glob("nest/*/*/result.json"))) == 2
