import json

import pytest

from egg_icc import InputError, load_run, train
from egg_icc.__main__ import main
from egg_icc.engine import Callback
from egg_icc.experiments import search
from egg_icc.experiments.launchers import Local
from tests.sweeping import TODAY, read_grid
from tests.tiny import TINY

CELL = {**TINY, "arch": "rnn", "random_seed": 100}


def draws(folder):
    return json.loads((folder / "draws.json").read_text())["draws"]


def test_the_winner_is_best_on_validation_and_its_grid_can_be_swept(tmp_path, capsys):
    (tmp_path / "grid.json").write_text(json.dumps(CELL | {"random_seed": [1, 2]}))
    main(["search", str(tmp_path / "grid.json"), "--out", str(tmp_path / "out"), "--draws=5"])
    winners = read_grid(capsys.readouterr().out.strip())
    tried = [load_run(path.parent) for path in tmp_path.glob("out/*/*/result.json")]
    merit = {
        (r.config.lr, r.config.scheduler): r.result["val"]["trained"]["mean"] + r.result["val"]["swapped"]["mean"]
        for r in tried
    }
    assert len(merit) > 1 and {(run.config.random_seed, run.config.hidden) for run in tried} == {(100, 8)}
    assert [winner["random_seed"] for winner in winners] == [1, 2]
    assert merit[winners[0]["lr"], winners[0]["scheduler"]] == max(merit.values())


def test_poor_draws_are_pruned_and_a_search_that_is_cut_off_ends_like_one_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_WARM_UP_EPOCHS", 0)
    monkeypatch.setattr(search, "_EPOCHS_BETWEEN_REPORTS", 2)
    cell = {name: value for name, value in CELL.items() if name != "hidden"} | {"n_epochs": 6, "checkpoint_freq": 1}
    search._search_cell(cell, TODAY, tmp_path / "alone" / "cell", 12, prune=True)
    alone = draws(tmp_path / "alone" / "cell")
    assert len(alone) == 12 and None not in [draw["merit"] for draw in alone[:5]]
    assert None in [draw["merit"] for draw in alone[5:]]

    class CutOff(Callback):
        def on_epoch_end(self, loss, logs, epoch):
            if epoch == self.trainer.start_epoch + 4:
                raise ZeroDivisionError

    monkeypatch.setattr(search, "train", lambda config, callbacks: train(config, [*callbacks, CutOff()]))
    n_cuts = 0
    while not (tmp_path / "cut" / "cell" / "draws.json").exists() or len(draws(tmp_path / "cut" / "cell")) < 12:
        try:
            search._search_cell(cell, TODAY, tmp_path / "cut" / "cell", 12, prune=True)
        except ZeroDivisionError:
            n_cuts += 1
    assert draws(tmp_path / "cut" / "cell") == alone and n_cuts >= 5


def test_a_draw_that_diverges_is_a_bad_one(tmp_path):
    search._search_cell(CELL | {"lr": 1e30, "optimizer": "sgd"}, TODAY, tmp_path, 1, prune=False)
    assert draws(tmp_path)[0]["merit"] == 0


def test_a_search_does_not_go_on_with_other_data(tmp_path):
    table = tmp_path / "items.csv"
    table.write_text("a,b\n" + "".join(f"{i / 4},{i % 2}\n" for i in range(20)))
    search._search_cell(CELL | {"dataset": str(table)}, TODAY, tmp_path / "cell", 1, prune=False)
    table.write_text(table.read_text() + "9.5,1\n")
    with pytest.raises(InputError, match="data has changed"):
        search._search_cell(CELL | {"dataset": str(table)}, TODAY, tmp_path / "cell", 2, prune=False)


def test_a_seed_of_the_grid_may_not_tune(tmp_path):
    with pytest.raises(InputError, match="must not tune"):
        search.search([CELL], TODAY, tmp_path, Local(), 1, False, seed=100)
