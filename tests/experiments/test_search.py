import json

import optuna
import pytest

from egg_icc import InputError, load_run
from egg_icc.__main__ import main
from egg_icc.experiments import search
from egg_icc.experiments.grids import read_grid
from egg_icc.experiments.launchers import Local
from tests.tiny import TINY

CELL = {**TINY, "arch": "rnn", "random_seed": 100}


def trials(folder, *states):
    return search._study(optuna, folder).get_trials(states=[optuna.trial.TrialState[state] for state in states])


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


def test_a_search_that_is_cut_off_makes_the_same_draws(tmp_path, monkeypatch):
    search._search_cell(CELL, tmp_path / "alone" / "cell", 4, prune=False)
    search._search_cell(CELL, tmp_path / "cut" / "cell", 2, prune=False)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(search, "train", lambda *_: 1 / 0)
        search._search_cell(CELL, tmp_path / "cut" / "cell", 4, prune=False)
    search._search_cell(CELL, tmp_path / "cut" / "cell", 4, prune=False)
    cut, alone = (
        [(t.params, t.value) for t in trials(tmp_path / name / "cell", "COMPLETE")] for name in ("cut", "alone")
    )
    assert cut == alone and len(cut) == 4


def test_pruning_stops_a_poor_draw(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_WARM_UP_EPOCHS", 0)
    cell = {name: value for name, value in CELL.items() if name != "hidden"} | {"n_epochs": 11}
    search._search_cell(cell, tmp_path / "cell", 14, prune=True)
    assert trials(tmp_path / "cell", "PRUNED") and len(trials(tmp_path / "cell", "PRUNED", "COMPLETE")) == 14


def test_a_seed_of_the_grid_may_not_tune(tmp_path):
    with pytest.raises(InputError, match="must not tune"):
        search.search([CELL], tmp_path, Local(), 1, False, seed=100)
