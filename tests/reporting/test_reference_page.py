import base64
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from egg_icc import Config, train
from egg_icc.__main__ import main
from egg_icc.metrics.intervals import format_interval
from egg_icc.reporting.curves import learning_curves
from egg_icc.runs.measures import Measure
from tests.live.conftest import browser, chromium  # noqa: F401

SCRIPT = "<script>alert(1)</script>"
LONG = "a_name_that_fills_more_than_one_line_"
COLUMN = "<b>$\\frac$色"
TINY = {"hidden": 8, "n_heads": 1, "vocab_size": 8, "max_len": 3, "n_epochs": 2, "lr": 1e-6, "quiet": True}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def report(folder):
    main(["report", str(folder)])
    return Page(folder / "report.html")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    rows = "".join(f"{SCRIPT}{a}{b},<i>{a},v{b}\n" for a in range(10) for b in range(10))
    (folder / "items.csv").write_text(f"name,{COLUMN},shape\n{rows}", encoding="utf-8")
    return train(Config(dataset=str(folder / "items.csv"), out=str(folder / "run"), metrics=True, eos=True, **TINY))


@pytest.fixture(scope="module")
def page(run):
    return report(run.folder)


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run.folder, tmp_path / "run")


def test_the_page_shows_the_runs_figures(run, page):
    test, language = run.result["test"], run.result["language"]
    assert f"Trained direction{test['trained']['mean']:.1%}{format_interval(test['trained'])} on test" in page.text
    assert f"Swapped roles{test['swapped']['mean']:.1%}" in page.text
    assert f"near items {test['near']['trained']['mean']:.1%}" in page.text
    assert f"{test['trained']['mean']:.1%} Bob speaks {test['swapped']['mean']:.1%}" in page.text
    assert "entropy " + "".join(f"{values['entropy']:.2f}" for values in language["speakers"].values()) in page.text


def test_the_page_is_self_contained_and_users_text_stays_text(page):
    assert not page.tags & {"script", "i", "link"}
    assert SCRIPT in page.text
    assert len(page.links) >= 4
    assert all(link.startswith("data:image/svg+xml;base64,") for link in page.links)
    positions = ElementTree.fromstring(base64.b64decode(page.links[-1].partition(",")[2]))
    assert COLUMN in positions.itertext()


def test_the_page_says_what_was_held_out_and_how_training_differs(page, run, tmp_path):
    assert "These items were held out from training" in page.text and "training curve is no test" in page.text
    settings = {"split": "none", "n_agents": 3, "graph": "full", "near_distractors": 2}
    text = report(train(Config(dataset=run.config.dataset, out=str(tmp_path), **settings, **TINY)).folder).text
    assert "No item was held out" in text and "on training items" in text and "on test items" not in text
    assert "were held out" not in text and "2 of their distractors are near" in text
    assert "the full graph" in text and "no pairs that never met" in text


def test_a_warning_is_shown(copy):
    result = json.loads((copy / "result.json").read_text())
    (copy / "result.json").write_text(
        json.dumps(result | {"warning": "It is stuck.", "data_warning": "warning: 3 leak"})
    )
    assert "It is stuck. 3 leak." in report(copy).text


def test_an_unfinished_population_gets_a_page(tmp_path):
    shapes = {"n_train": 50, "n_attributes": 21, "n_values": 3, "validation_freq": 0, "patience": 0}
    run = train(Config(n_agents=3, out=str(tmp_path), **shapes, **TINY))
    (run.folder / "result.json").unlink()
    text = report(run.folder).text
    assert all(words in text for words in ("unfinished", "Of 21 attributes, the 20", "tre_score"))


def population(folder, n_agents):
    rows = "".join(f"{LONG}{a}{b},u{a},v{b}\n" for a in range(8) for b in range(8))
    (folder / "items.csv").write_text(f"name,{LONG}first,{LONG}second\n{rows}")
    run = train(Config(n_agents=n_agents, dataset=str(folder / "items.csv"), out=str(folder / "run"), **TINY))
    main(["report", str(run.folder)])
    return run.folder / "report.html"


@pytest.fixture(scope="module")
def six_agents(tmp_path_factory):
    return population(tmp_path_factory.mktemp("six"), 6)


@pytest.mark.parametrize(("n_agents", "cross_play"), [(6, "Of their 15 pairs, 9 never met"), (17, "rounds a pair")])
def test_every_agent_of_a_population_is_shown_and_long_names_stay_whole(six_agents, tmp_path, n_agents, cross_play):
    page = Page(six_agents if n_agents == 6 else population(tmp_path, n_agents))
    plots = [ElementTree.fromstring(base64.b64decode(link.partition(",")[2])) for link in page.links]
    drawn = [text for plot in plots for text in plot.itertext()]
    language, messages = page.text.partition("The language")[2].split("Messages about test items")
    for agent in (f"Agent {index}" for index in range(n_agents)):
        assert agent in drawn and agent in language and agent in messages
    assert cross_play in page.text and ("A dot marks" in page.text) == (n_agents > 8)
    assert all(f"{LONG}{end}" in "".join("".join(drawn).split()) for end in ("first", "second"))
    assert {"a_name_that_fills_", "more_than_one_line_"} <= set(drawn)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("log.jsonl", '{"epoch": 1}\n{"epo\n{"epoch": 3}\n', "log.jsonl, line 2"),
        ("result.json", '{"format": 1, "epochs": 2, "language": {"a": 1}}', "not the result of this run"),
        ("checkpoint.pt", "", "cut short"),
    ],
)
def test_a_damaged_run_gets_a_plain_error(copy, capsys, name, content, cause):
    (copy / name).write_text(content)
    with pytest.raises(SystemExit, match="2"):
        report(copy)
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(("name", "cause"), [(".", "holds no results"), ("absent", "is not a folder")])
def test_a_folder_without_results_is_refused(tmp_path, capsys, name, cause):
    with pytest.raises(SystemExit, match="2"):
        report(tmp_path / name)
    assert cause in capsys.readouterr().err


def test_analysing_a_runs_messages_gives_the_values_in_its_result(run, capsys):
    main(["analyse", str(run.folder / "messages.csv")])
    analysed, stored = json.loads(capsys.readouterr().out), run.result["language"]
    assert analysed["agreement"] == stored["agreement"]
    for speaker, values in stored["speakers"].items():
        assert analysed["speakers"][speaker] == pytest.approx(values)


def test_a_page_says_which_kind_of_interval_its_result_has(page, tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "run-format-1", tmp_path / "stored")
    assert "95% interval over items" in page.text
    assert "95% interval over five draws of distractors" in report(stored).text


def test_figures_that_are_defined_otherwise_today_are_shown_under_their_own_names(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "release-447a078" / "run", tmp_path / "stored")
    result = json.loads((stored / "result.json").read_text())
    text = report(stored).text
    assert f"items centred on the target {result['test']['near']['trained']['mean']:.1%} [" in text
    assert f"tre_constant_step {result['language']['speakers']['alice']['tre']:.2f}" in text
    assert "near items" not in text and "against near distractors" not in text and " tre " not in text


@pytest.mark.parametrize(("chances", "is_drawn"), [((0.2, "chance"), True), ((0.2, 0.01), False), ((None,), False)])
def test_a_plot_has_the_chance_of_its_own_curves_or_none(chances, is_drawn):
    curves = {f"curve {number}": Measure("acc", chance=chance) for number, chance in enumerate(chances)}
    (source,) = learning_curves([{"epoch": 1, "val_acc": 0.5}], curves, {"chance": 0.2})
    assert (b">chance<" in base64.b64decode(source.partition(",")[2])) == is_drawn


@pytest.mark.parametrize("width", [360, 1100])
def test_six_agents_and_long_names_fit_a_phone_and_a_desktop(browser, six_agents, width):  # noqa: F811
    page = browser.new_page(viewport={"width": width, "height": 700})
    page.goto(six_agents.as_uri())
    boxes = "[document.documentElement, ...document.querySelectorAll('.scroll:not(.tall)')]"
    assert page.evaluate(f"{boxes}.filter(box => box.scrollWidth > box.clientWidth).map(box => box.innerText)") == []
    texts = page.locator(".item p, .measures td.soft").all()
    assert len(texts) > 10 and min(text.bounding_box()["width"] for text in texts) > 300
