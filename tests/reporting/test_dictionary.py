"""The dictionary in a run's result, on its page, and from the command."""

import base64
import csv
import html
import io
import json
import re
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from egg_icc import Config, DualRoleAgent, load_results, load_run, train
from egg_icc.__main__ import main
from egg_icc.agents import Message
from egg_icc.data import Attribute, shapes
from egg_icc.data.splits import Splits
from egg_icc.games.reconstruction.game import ReconstructionGame
from egg_icc.games.reconstruction.training import in_naming
from egg_icc.games.reference import Reference
from egg_icc.metrics import lexicon
from egg_icc.runs.dictionary import dictionary_figures, in_pointing
from tests.tiny import TINY, run_with

RELEASED = Path(__file__).parents[1] / "fixtures" / "release-69536ed" / "run"


class Coder(DualRoleAgent):
    """Says the values of three attributes in turn, and hears the places that it is given. It never learns."""

    def __init__(self, hears=(1, 1, 1)):
        super().__init__(18, vocab_size=6, max_len=3, hidden=4)
        self.hears = torch.tensor(hears, dtype=torch.float)[:, None]

    def speak(self, items, _aux_input=None):
        return Message(items.view(-1, 3, 6).argmax(2), torch.full((len(items),), 3))

    def encode(self, symbols):
        return (F.one_hot(symbols, 6) * self.hears).flatten(1)

    def respond(self, encoded, contexts, _):
        return encoded @ contexts.mT

    def score_all(self, encoded, items, _):
        return encoded @ items.T


def run_of(*agents, folder=Path(), sizes=(120, 40, 40)):
    items = shapes(200, 3, 6)
    hue = Attribute("<hue>", "category", ("red", "blue", "tan", "pink", "grey", "gold"))
    items = replace(items, schema=(hue, *items.schema[1:]))
    return run_with(Reference(), Config(), ReconstructionGame(agents, items.widths), Splits(items, sizes), folder)


def test_a_perfect_code_is_proved_in_play_under_its_names():
    run = run_of(Coder(), Coder())
    assert run.lexicon("Bob").gloss([[1, 2, 3]]) == [[(1, "<hue>=blue"), (2, "a1=2"), (3, "a2=3")]]
    figures = dictionary_figures(run, in_pointing)
    assert (figures["words"], figures["placed"], figures["note"]) == (18, True, None)
    for part in (figures["val"], figures["test"]):
        assert part["readability"] == 1 and part["precise_words"] == part["tested_words"] == 18
        assert [one["mean"] for way in ("written", "read") for one in (part[way], part[way]["near"])] == [1] * 4


def test_it_is_the_real_listener_that_hears_what_is_written():
    run = run_of(Coder(), Coder(hears=(1, 0, 0)))
    pointing, naming = (dictionary_figures(run, play)["test"] for play in (in_pointing, in_naming))
    assert pointing["read"]["near"]["mean"] == naming["read"]["mean"] == 1
    # It wins once for each hue in a context. Five random items have about 3.6 hues, and five near ones about 2.3.
    assert pointing["written"]["mean"] == pytest.approx(3.6 / 5, abs=0.1)
    assert pointing["written"]["near"]["mean"] == pytest.approx(2.3 / 5, abs=0.1)
    assert naming["written"]["mean"] < 0.2 and 1 / 3 <= naming["written"]["attributes"]["mean"] < 0.6


def test_both_hear_through_the_runs_noise():
    figures = dictionary_figures(run_of(Coder(), Coder()), partial(in_pointing, noise=0.5))["test"]
    assert figures["readability"] == 1 and 0.3 < figures["read"]["mean"] < 0.9 > figures["written"]["mean"] > 0.3


def section_of(run, monkeypatch):
    monkeypatch.setattr(Reference, "open", lambda *_: run)
    return " ".join(Reference().page(run.folder).partition("Alice's dictionary</h2>")[2].partition("<h2>")[0].split())


def test_the_page_glosses_messages_and_leads_from_words_to_meanings_and_back(tmp_path, monkeypatch):
    page = section_of(run_of(Coder(), Coder(hears=(0, 0, 0)), folder=tmp_path), monkeypatch)
    assert "<hue>" not in page and page.partition("From a word")[0].count("&lt;hue&gt;=") == 5 and "<s>" not in page
    assert "Words<b>18</b>" in page and "It listens to Alice<b>100.0%</b>" in page and "<img" in page
    assert "speaks to Bob<b>" in page and "speaks to Bob<b>100" not in page

    by_word = page.partition('id="by-word"')[2].partition("</table>")[0]
    rows = [re.findall(r"<t[hd].*?>(.*?)</t[hd]>", row) for row in by_word.split("<tr>")[1:]]
    assert rows[0][1] == "Place&nbsp;0<br>&lt;hue&gt;" and rows[2] == ["1", "blue", "1", "1"] and len(rows) == 7
    by_meaning = " ".join(re.sub("<.*?>", " ", page.partition('id="by-meaning">')[2]).split())
    assert by_meaning.startswith("&lt;hue&gt; in place 0 red: 0 blue: 1 tan: 2")


def test_words_that_the_test_never_had_are_counted_apart(tmp_path, monkeypatch):
    run = run_of(Coder(), Coder(), folder=tmp_path, sizes=(155, 40, 5))
    n_said = int(run.items.test.any(dim=0).sum())
    page = section_of(run, monkeypatch)
    assert f"Of the {n_said} words that were said in the test, {n_said} have a precision" in page
    assert f"The other {18 - n_said} were never said" in page


class Mumbler(Coder):
    """Its one word that goes with a value is said for others too, and is mostly wrong."""

    def speak(self, items, _aux_input=None):
        values = items.view(-1, 3, 6).argmax(2)
        names = (values[:, :1] + torch.tensor([1, 2, 5]) * values[:, 1:2] + values[:, 2:]) % 5
        is_said = (values[:, 0] == 0) | (values[:, 1:].sum(1) % 3 == 0)
        names[is_said, 0] = 5
        return Message(names, torch.full((len(items),), 3))


def test_a_language_that_cannot_be_read_gets_one_sentence(tmp_path, monkeypatch):
    run = run_of(Mumbler(), Mumbler(), folder=tmp_path)
    assert len(run.lexicon())
    sentence = r"<p>This language cannot be read word by word: [^<]* guessing gets 16.7%.</p>"
    assert re.fullmatch(sentence, section_of(run, monkeypatch))


def test_a_researchers_own_table_is_shown_as_it_was_typed(tmp_path):
    source = Path(__file__).parents[1] / "data" / "inputs" / "as_typed.csv"
    run = train(Config(dataset=str(source), arch="slots", n_epochs=5, out=str(tmp_path), quiet=True))
    main(["report", str(tmp_path)])
    page = (tmp_path / "report.html").read_text("utf-8").replace("<wbr>", "")
    plots = "".join(base64.b64decode(one).decode() for one in re.findall(r"svg\+xml;base64,([^\"]+)", page))
    text = html.unescape(page)
    with source.open(encoding="utf-8") as file:
        typed = {row.pop("Name"): row for row in csv.DictReader(file)}
    for name in run.items.all.names[run.items.rows_of("test")][:5]:
        assert ", ".join(f"{heading}={cell}" for heading, cell in typed[name].items()) in text
    assert all(f">{heading}<" in plots for heading in ("Maker", "Country of Origin", "Price (EUR)", "Year"))

    words = lexicon(run.items.all, run.items.all.attribute_values()).table  # a perfect code has a word for each value
    assert {"Maker=Weiß GmbH", "Country of Origin=İzmir"} <= set(words["meaning"]) and "Year" in set(words["attribute"])
    for heading, value in zip(words["attribute"], words["value"], strict=True):
        assert set(value.split(" to ")) <= {row[heading] for row in typed.values()}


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


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--speaker", "eve"], "one of alice, bob"), (["--eos", "0"], "--eos is for a table")]
)
def test_the_commands_mistakes_name_their_cause(flags, cause, trained, capsys):
    with pytest.raises(SystemExit):
        main(["lexicon", str(trained.folder), *flags])
    assert cause in capsys.readouterr().err
