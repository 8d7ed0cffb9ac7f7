"""A run as DataFrames, in print, and over time."""

import json

import pandas as pd
import pytest

from egg_icc import Config, InputError, Setup, train
from egg_icc.callbacks import TopSim
from egg_icc.games.catalogue import GAMES
from egg_icc.metrics import topsim
from examples.own_game import Sums, SumsConfig
from tests.games.test_own_game import SMALL, Crash, Line, LineConfig
from tests.games_of_users import ENGINES
from tests.tiny import TINY, TINY_AGENTS, assert_same_run, same_weights


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    items = pd.DataFrame([(f"c{a}", f"l{b}") for a in range(8) for b in range(8)], columns=["colour", "length"])
    return train(Config(**TINY_AGENTS, dataset=items, eos=True, out=tmp_path_factory.mktemp("<b>")))


@pytest.fixture(autouse=True)
def _no_final_summary(monkeypatch):
    monkeypatch.setattr("egg_icc.runs.item_figures.language_of", lambda *_: {})


def test_the_log_is_the_file(run):
    assert run.log.to_dict("records") == [*map(json.loads, (run.folder / "log.jsonl").read_text().splitlines())]


def test_the_messages_are_those_that_were_stored_with_their_attributes(run):
    table, stored = run.message_table(), pd.read_csv(run.folder / "messages.csv", dtype=str, keep_default_na=False)
    assert [*table] == ["item", "split", "speaker", "message", "length", "colour", "length_attribute"]
    assert table[table.speaker == "bob"].message.tolist() == stored.bob.tolist()
    assert table.length.tolist() == [len(message.split()) for message in table.message]
    features = [run.items.all.features[place] for place in run.items.all.vectors[0].nonzero().flatten()]
    assert features == [f"colour={table.colour[0]}", f"length={table.length_attribute[0]}"]


@pytest.mark.parametrize(
    ("name", "way"), [("reference", "trained"), ("reconstruction", "trained"), ("teaching", "listening")]
)
def test_cross_play_agrees_with_the_result(tmp_path, name, way):
    settings = {"hidden": 8, "n_epochs": 2, "n_train": 200, "quiet": True}
    run = train(GAMES[name].config(**settings, **({"n_attributes": 3} if name == "teaching" else {}), out=tmp_path))
    table = run.cross_play_table()
    ((speaker, listener, accuracy, _),) = table[table.trained].itertuples(index=False)
    back = table.set_index(["speaker", "listener"]).accuracy[listener, speaker]
    other = "speaking" if name == "teaching" else "swapped"
    assert (accuracy, back) == pytest.approx([run.result["test"][key]["mean"] for key in (way, other)])


def test_a_run_prints_as_a_few_lines_and_as_a_table(run):
    assert len(repr(run).splitlines()) <= 10 and len(repr(run)) < 700
    swapped = f"{run.result['test']['swapped']['mean']:.1%}"
    assert ["test_swapped", swapped] in [line.split() for line in str(run).splitlines()]
    assert f"<th>test_swapped</th><td>{swapped}</td>" in run._repr_html_() and "<b>" not in run._repr_html_()


def test_a_run_of_ones_own_game_has_the_same(tmp_path):
    assert "test_acc_1to0" in repr(Sums().run(SumsConfig(**SMALL, out=tmp_path / "sums")))
    run = Sums().open(tmp_path / "sums")
    test = run.message_table().query("split == 'test'")
    assert len(test) == 16 and test.acc.mean() == pytest.approx(run.result["test"]["acc"])
    assert run.cross_play_table().query("speaker == 1 and listener == 0").acc.item() == run.result["test"]["acc_1to0"]
    assert run.log.epoch.tolist() == [1, 2, 3] and len(repr(run)) < 400
    line = Line().open(Line().run(LineConfig(quiet=True, out=tmp_path / "line")).folder)
    for table, cause in ((line.message_table, "logs no message"), (line.cross_play_table, "no figures by pair")):
        with pytest.raises(InputError, match=cause):
            table()


@pytest.mark.parametrize("engine", ENGINES)
def test_the_language_is_logged_changes_no_weight_and_resumes(tmp_path, capsys, engine):
    plain = Config(**TINY | {"n_epochs": 5, "patience": 0}, dropout=0.2, engine=engine, resume=True, checkpoint_freq=1)
    watched = plain.changed(metrics_every=2, out=tmp_path / "cut")
    with pytest.raises(SystemError):
        train(watched, [Crash()])
    run = train(watched)
    assert_same_run(run, train(watched.changed(out=tmp_path / "whole")))
    assert same_weights(run, train(plain.changed(out=tmp_path / "plain"))) and not capsys.readouterr().out
    logged = run.log.dropna(subset="entropy")
    assert logged.epoch.tolist() == [1, 2, 4, 5] and {"posdis", "bosdis", "agreement"} < {*logged}
    seen = slice(sum(run.items.sizes[:2]))
    assert logged.topsim.iloc[-1] == topsim(run.items.all.attribute_values()[seen], run.messages()["alice"][seen])
    assert run.config.departures() == plain.resolved().departures()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_run_that_stops_early_measures_its_last_epoch(tmp_path, engine):
    run = train(Config(**TINY | {"n_epochs": 50}, lr=1e-9, patience=2, metrics=True, engine=engine, out=tmp_path))
    assert run.log.dropna(subset="entropy").epoch.tolist() == [1, 3] == [1, run.result["epochs"]]


@pytest.mark.parametrize(
    ("settings", "epochs"),
    [
        ({"n_epochs": 5}, [1, 4, 5]),
        ({"n_epochs": 7, "validation_freq": 2}, [2, 4, 6]),
        ({"n_epochs": 9, "patience": 2, "lr": 1e-30}, [1, 3]),
    ],
)
def test_a_callback_of_ones_own_game_logs_too(tmp_path, capsys, settings, epochs):
    class Watched(Sums):
        def set_up(self, config):
            return Setup(**vars(super().set_up(config)) | {"callbacks": [TopSim(every=4)]})

    Watched().run(SumsConfig(**SMALL | settings, out=tmp_path))
    printed = {line["epoch"]: line["topsim"] for line in map(json.loads, capsys.readouterr().out.splitlines())}
    rows = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert {row["epoch"]: row["val_topsim"] for row in rows if "val_topsim" in row} == printed and [*printed] == epochs
