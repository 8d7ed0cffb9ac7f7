import itertools
import json
from collections import Counter
from contextlib import suppress
from operator import attrgetter, itemgetter
from statistics import fmean

import pytest

from egg_icc import Config, Game, InputError, load_run
from egg_icc.__main__ import main
from egg_icc.engine import Callback
from egg_icc.experiments import halving, search
from egg_icc.experiments.grids import open_grid
from egg_icc.games.catalogue import GAMES
from egg_icc.games.reference import Reference
from egg_icc.runs.folders import read_log
from egg_icc.runs.settings import CONSTRAINTS
from tests.store.stored import InThisProcess
from tests.sweeping import read_grid
from tests.tiny import TINY, TINY_AGENTS

CELL = {**TINY, "arch": "rnn", "random_seed": 100}


def searched(settings, folder, n_draws, prune=False, rows=False):
    """The record of the search of one combination."""
    grid = open_grid(settings | {"random_seed": 1}, {}, folder, GAMES)
    search.run_search(grid, GAMES, folder, InThisProcess(), n_draws, prune, 100, rows)
    (path,) = folder.glob("*/draws.json")
    return json.loads(path.read_text())


def test_the_winner_is_best_on_validation_and_its_grid_can_be_swept(tmp_path, capsys):
    (tmp_path / "grid.json").write_text(json.dumps(CELL | {"random_seed": [1, 2]}))
    main(["search", str(tmp_path / "grid.json"), "--out", str(tmp_path / "out"), "--draws=5"])
    winners = read_grid(capsys.readouterr().out.strip())
    tried = [load_run(path.parent) for path in tmp_path.glob("out/*/*/result.json")]
    drawn = "lr", "scheduler", "item_scale", "logit_scale", "score_scale", "temperature"
    merit = {
        attrgetter(*drawn)(r.config): r.result["val"]["trained"]["mean"] + r.result["val"]["swapped"]["mean"]
        for r in tried
    }
    assert len(merit) > 1 and {(run.config.random_seed, run.config.hidden) for run in tried} == {(100, 8)}
    assert [winner["random_seed"] for winner in winners] == [1, 2]
    assert merit[itemgetter(*drawn)(winners[0])] == max(merit.values())


def test_poor_draws_are_pruned_and_a_search_that_is_cut_off_ends_like_one_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_WARM_UP_EPOCHS", 0)
    monkeypatch.setattr(search, "_EPOCHS_BETWEEN_REPORTS", 2)
    cell = {name: value for name, value in CELL.items() if name != "hidden"} | {"n_epochs": 6, "checkpoint_freq": 1}
    alone = searched(cell, tmp_path / "alone", 12, prune=True)["draws"]
    assert len(alone) == 12 and None not in [draw["merit"] for draw in alone[:5]]
    assert None in [draw["merit"] for draw in alone[5:]]

    class CutOff(Callback):
        def on_epoch_end(self, loss, logs, epoch):
            if epoch == self.trainer.start_epoch + 4:
                raise ZeroDivisionError

    monkeypatch.setattr(Reference, "run", lambda game, config, watch: Game.run(game, config, [*watch, CutOff()]))
    for n_cuts in itertools.count():  # noqa: B007
        with suppress(ZeroDivisionError):
            cut = searched(cell, tmp_path / "cut", 12, prune=True)["draws"]
            break
    assert cut == alone and n_cuts >= 5


def test_a_draw_that_diverges_is_a_bad_one(tmp_path):
    assert searched(CELL | {"lr": 1e30, "optimizer": "sgd"}, tmp_path, 1)["draws"][0]["merit"] == 0


def test_a_flag_that_has_no_effect_is_not_drawn(tmp_path):
    (draw,) = searched(CELL | {"channel": "reinforce"}, tmp_path, 1)["draws"]
    assert "lr" in draw["settings"] and "temperature" not in draw["settings"]
    assert len(read_grid(tmp_path / "best.json")) == 1


def test_a_search_does_not_go_on_with_other_data(tmp_path):
    table = tmp_path / "items.csv"
    table.write_text("a,b\n" + "".join(f"{i / 4},{i % 2}\n" for i in range(20)))
    cell = TINY_AGENTS | {"arch": "rnn", "dataset": str(table)}
    searched(cell, tmp_path / "out", 1)
    table.write_text(table.read_text() + "9.5,1\n")
    with pytest.raises(InputError, match="data has changed"):
        searched(cell, tmp_path / "out", 2)


@pytest.mark.parametrize(("seed", "flags"), [(100, []), (102, ["--rows"])])
def test_a_seed_of_the_grid_may_not_tune(tmp_path, capsys, seed, flags):
    with pytest.raises(SystemExit):
        main(["search", f"--out={tmp_path}", *flags, "--set", f"random_seed={seed}"])
    assert f"seed {seed} is in the grid, so it must not tune" in capsys.readouterr().err


def test_a_row_shares_its_draws_and_its_winner_and_a_cut_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(halving, "RUNGS", (2, 4, 8))
    row = {name: value for name, value in CELL.items() if name != "hidden"} | {"n_epochs": 6}
    alone = searched(row, tmp_path / "alone", 9, rows=True)
    assert len({str(draw["settings"]) for draw in alone["draws"]}) == 9
    assert sorted(len(draw["rungs"]) for draw in alone["draws"]) == [1] * 6 + [2] * 2 + [3]
    first = sorted(alone["draws"], key=lambda draw: -draw["rungs"][0]["merit"])
    assert all(len(draw["rungs"]) > 1 for draw in first[:3]) and alone["winner"] in [d["settings"] for d in first[:3]]
    tried = [json.loads(path.read_text()) for path in tmp_path.glob("alone/*/*/config.json")]
    runs = Counter((config["constraint"], config["random_seed"]) for config in tried)
    assert runs == {(name, seed): n for name in CONSTRAINTS for seed, n in {100: 9, 101: 1, 102: 1}.items()}
    (last,) = (draw["rungs"][2] for draw in alone["draws"] if draw["settings"] == alone["winner"])
    merits = [merit for found in last["by_seed"].values() for merit in found]
    assert len(merits) == 12 and len(set(merits)) > 4 and last["merit"] == pytest.approx(sum(merits) / 12)
    for name in ("item_scale", "logit_scale", "score_scale", "temperature"):
        assert len({config[name] for config in tried}) > 1
    assert not list(tmp_path.glob("alone/*/*/result.json"))  # so no test item was looked at

    calls = itertools.count()
    monkeypatch.setattr(Reference, "run", lambda *given: 1 / (next(calls) != 42) and Game.run(*given))
    with pytest.raises(ZeroDivisionError):
        searched(row, tmp_path / "cut", 9, rows=True)
    assert searched(row, tmp_path / "cut", 9, rows=True) == alone


def test_the_winners_of_a_row_differ_only_in_their_constraint(tmp_path, capsys):
    grid = CELL | {"random_seed": [1, 2], "data_seed": "random_seed", "constraint": ["baseline", "shared"]}
    (tmp_path / "grid.json").write_text(json.dumps(grid))
    main(["search", str(tmp_path / "grid.json"), "--out", str(tmp_path / "out"), "--draws=2", "--rows"])
    winners = read_grid(capsys.readouterr().out.strip())
    assert len(winners) == 4 and len({(winner["lr"], winner["scheduler"]) for winner in winners}) == 1
    assert {json.loads(path.read_text())["data_seed"] for path in tmp_path.glob("out/*/*/config.json")} == {
        100,
        101,
        102,
    }


@pytest.mark.parametrize("kept", ["best", "last"])
def test_a_rung_judges_the_weights_that_the_run_would_keep(tmp_path, kept):
    config = Config(**CELL | {"n_epochs": 20, "kept_weights": kept, "lr": 0.01}, out=tmp_path, resume=True).resolved()
    halving._merit_after(Reference(), config, 12)
    merit, log = halving._merit_after(Reference(), config, 9), read_log(config.folder())[:9]
    judged = log[-5:] if kept == "last" else [max(log, key=lambda row: row["val_acc"])]
    assert merit == pytest.approx(fmean(row[way] for row in judged for way in ("val_acc", "val_acc_swapped")))
