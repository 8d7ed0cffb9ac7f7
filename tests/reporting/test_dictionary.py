"""The dictionary in a run's result, on its page, and from the command."""

import csv
import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from egg_icc import Config, DualRoleAgent, load_results, load_run, train
from egg_icc.__main__ import main
from egg_icc.agents import Message
from egg_icc.data import shapes
from egg_icc.data.splits import Splits
from egg_icc.games.reconstruction.training import in_naming
from egg_icc.games.reference import Reference
from egg_icc.runs.agent_run import Run
from egg_icc.runs.dictionary import dictionary_figures, in_pointing
from tests.tiny import TINY

RELEASED = Path(__file__).parents[1] / "fixtures" / "release-69536ed" / "run"


class Coder(DualRoleAgent):
    """Says the values of three attributes in turn, and hears the places that it is given. It never learns."""

    def __init__(self, hears=(1, 1, 1)):
        super().__init__(18, vocab_size=6, max_len=3, hidden=4)
        self.hears = torch.tensor(hears, dtype=torch.float)[:, None]

    def speak(self, items):
        return Message(items.view(-1, 3, 6).argmax(2), torch.full((len(items),), 3))

    def encode(self, symbols):
        return (F.one_hot(symbols, 6) * self.hears).flatten(1)

    def respond(self, encoded, contexts, _):
        return encoded @ contexts.mT

    def score_all(self, encoded, items, _):
        return encoded @ items.T


def run_of(*agents, folder=Path(), **settings):
    items = shapes(200, 3, 6)
    items = replace(items, attributes={"<hue>": 6, "a1": 6, "a2": 6})
    items.features[:6] = [f"<hue>={name}" for name in ("red", "blue", "tan", "pink", "grey", "gold")]
    return Run(Config(**settings).resolved(), {}, folder, [*agents], Splits(items, (120, 40, 40)))


def test_a_perfect_code_is_proved_in_play_under_its_names():
    run = run_of(Coder(), Coder())
    assert run.lexicon("Bob").gloss([[1, 2, 3]]) == [[(1, "<hue>=blue"), (2, "a1=2"), (3, "a2=3")]]
    figures = dictionary_figures(run, in_pointing)
    assert (figures["words"], figures["placed"], figures["note"]) == (18, True, None)
    for part in (figures["val"], figures["test"]):
        assert part["readability"] == 1 and part["precise_words"] == 18
        assert [one["mean"] for way in ("written", "read") for one in (part[way], part[way]["near"])] == [1] * 4


def test_it_is_the_real_listener_that_hears_what_is_written():
    run = run_of(Coder(), Coder(hears=(1, 0, 0)))
    pointing, naming = (dictionary_figures(run, play)["test"] for play in (in_pointing, in_naming))
    assert pointing["read"]["near"]["mean"] == naming["read"]["mean"] == 1
    assert pointing["written"]["near"]["mean"] < 0.5 < pointing["written"]["mean"] < 0.9
    assert naming["written"]["mean"] < 0.2 and 1 / 3 <= naming["written"]["attributes"]["mean"] < 0.6


def test_both_hear_through_the_runs_noise():
    figures = dictionary_figures(run_of(Coder(), Coder(), noise=0.5), in_pointing)["test"]
    assert figures["readability"] == 1 and 0.3 < figures["read"]["mean"] < 0.9 > figures["written"]["mean"] > 0.3


def test_the_page_shows_the_words_and_glosses_messages(tmp_path, monkeypatch):
    run = run_of(Coder(), Coder(hears=(0, 0, 0)), folder=tmp_path)
    monkeypatch.setattr(Reference, "open", lambda *_: run)
    monkeypatch.setattr("egg_icc.metrics.summary.tre", lambda *_, **__: 0.0)  # the slowest part of a page
    page = Reference().page(tmp_path).partition("Alice's dictionary")[2].partition("<h2>")[0]
    assert "<hue>" not in page and page.count("&lt;hue&gt;=") == 6 + 5 and "<s>" not in page
    assert "Words<b>18</b>" in page and "It listens to Alice<b>100.0%</b>" in page and "<img" in page
    assert "speaks to Bob<b>" in page and "speaks to Bob<b>100" not in page


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(Config(**TINY, metrics=True, out=str(tmp_path_factory.mktemp("runs") / "new")))


def test_a_result_holds_the_figures_of_its_stored_weights(trained, capsys):
    assert trained.result["dictionary"] == dictionary_figures(load_run(trained.folder), in_pointing)
    main(["lexicon", str(trained.folder), "--speaker", "bob", "--format", "csv"])
    printed = capsys.readouterr()
    rows = [*csv.DictReader(io.StringIO(printed.out))]
    assert [row["meaning"] for row in rows] == trained.lexicon("bob").table["meaning"].tolist()
    assert printed.err.startswith("bob: ") and "test_precision" in printed.out


def test_an_older_best_match_is_never_pooled_with_todays(trained, tmp_path):
    column = "language_speakers_alice_best_match"
    stored = json.loads((RELEASED / "result.json").read_text())["language"]["speakers"]["alice"]["best_match"]
    shutil.copytree(RELEASED, tmp_path / "old")
    assert load_results(tmp_path)[column].tolist() == [stored]
    shutil.copytree(trained.folder, tmp_path / "new")
    both = load_results(tmp_path)
    assert both[column].dropna().tolist() == [trained.result["language"]["speakers"]["alice"]["best_match"]]
    assert both[f"{column}_v0.1"].dropna().tolist() == [stored]


def test_the_command_reads_a_table_of_peoples_words(tmp_path, capsys):
    rows = [
        f"{hue},{size},{form},{message}"
        for hue in ("red", "blue", "tan")
        for size, word in ((0.5, "007"), (12.5, "big"))
        for form in ("disc", "star")
        for message in [f"the {word} {hue} {form}", f"{form} in {hue} and {word}", f"A {hue.upper()} {word} {form}"] * 2
    ]
    (path := tmp_path / "said.csv").write_text("\n".join(["hue,size,form,message", *rows]))
    main(["lexicon", str(path)])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "message: 7 words, in any order. Readability 1.00, where guessing gets 0.44."
    listed = {line.split()[0]: line.split()[1:] for line in lines[5:]}
    assert listed["red"] == ["hue=red", "24", "1.00", "1.00", "0.33", "0.33"] and listed["007"][0] == "size=0.5"
    main(["lexicon", str(path), "--format", "csv"])
    assert "'007,size=0.5" in capsys.readouterr().out


def test_analyse_counts_a_tables_whole_number_symbols_from_zero(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("egg_icc.metrics.summary.tre", lambda *_, vocab_size, **__: vocab_size)
    (path := tmp_path / "said.csv").write_text("hue,message\nred,3 14\nblue,7 14\nred,3 14\nblue,7 2\n")
    main(["analyse", str(path)])
    assert json.loads(capsys.readouterr().out)["speakers"]["message"]["tre"] == 15


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--speaker", "eve"], "one of alice, bob"), (["--eos", "0"], "--eos is for a table")]
)
def test_the_commands_mistakes_name_their_cause(flags, cause, trained, capsys):
    with pytest.raises(SystemExit):
        main(["lexicon", str(trained.folder), *flags])
    assert cause in capsys.readouterr().err
