"""EGG's own games, each through its own training script, with the lines that a user adds."""

from pathlib import Path

import pandas as pd
import pytest
import torch

pytestmark = pytest.mark.egg
SHORT = {
    "basic_games, reconstruction": [],
    "basic_games, discrimination": [],
    "objects_game": ["--train_samples=128"],
    "channel": ["--batches_per_epoch=2"],
    "signal_game": ["--batches_per_epoch=2"],
    "guess_number": ["--n_examples_per_epoch=128"],
    "compo_vs_generalization": ["--data_scaler=4"],
}


@pytest.mark.parametrize("name", SHORT)
def test_a_zoo_script_trains_both_roles_of_both_agents_with_three_more_lines(name, monkeypatch, tmp_path):
    from benchmarks import zoo

    monkeypatch.setattr("egg.core.util.common_opts", None)
    monkeypatch.chdir(tmp_path)
    options = {"constraint": "symmetric", "imitation": 1.0}
    assert set(SHORT) == set(zoo.GAMES) and len(zoo.added_lines(zoo.GAMES[name], options)) <= 3

    trainer = zoo.train(zoo.GAMES[name], options, [*SHORT[name], "--n_epochs=1", "--random_seed=0"])
    stepped = {weights for weights, state in trainer.optimizer.state.items() if state["exp_avg"].any()}
    for agent in trainer.game.agents:
        assert stepped & set(agent.sender.parameters()) & set(agent.receiver.parameters())
    assert set(trainer.optimizer.state) == set(trainer.game.parameters())
    assert torch.tensor(list(zoo.accuracies(trainer).values())).isfinite().all()


def test_the_manuals_table_is_that_of_the_stored_runs():
    from benchmarks import zoo

    root = Path(__file__).parents[2]
    runs = pd.read_json(root / "results" / "zoo.jsonl", lines=True)
    assert runs.groupby(["game", "condition"]).size().tolist() == [5] * len(zoo.GAMES) * len(zoo.CONDITIONS)
    assert zoo.markdown_table(runs) in (root / "docs" / "your-game.md").read_text(encoding="utf-8")
