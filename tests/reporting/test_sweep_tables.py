import base64
import csv
import dataclasses
import html
import re
from pathlib import Path

import pytest
from scipy import stats

from egg_icc import Config
from egg_icc.__main__ import main
from egg_icc.experiments.labels import in_words
from egg_icc.games.catalogue import GAMES
from egg_icc.games.reference.hypotheses import AMONG_100, effects
from egg_icc.games.reference.paper_tables import by_cell
from egg_icc.reporting.tables import render_tables
from egg_icc.store.files import write_json
from tests.sweeping import runs_in


def store(folder, trained, swapped, among_100=None, **settings):
    """A run's two files for each seed, with made-up accuracies."""
    for seed, accuracies in enumerate(zip(trained, swapped, strict=True)):
        config = Config(random_seed=seed, checkpoint_dir=folder, **settings).resolved()
        test = {way: {"mean": value} for way, value in zip(("trained", "swapped"), accuracies, strict=True)}
        if among_100:
            test["contexts"] = {"100": {"trained": {"mean": among_100[seed]}}}
        config.folder().mkdir()
        write_json(config.folder() / "config.json", dataclasses.asdict(config))
        write_json(
            config.folder() / "result.json",
            {"test": test, "val": test, "warning": "stuck" if accuracies[0] < 0.28 else None},
        )


@pytest.fixture
def folder(tmp_path):
    store(tmp_path, [0.8, 0.8, 0.8], [0.2, 0.21, 0.19], constraint="baseline")
    store(tmp_path, [0.9, 0.2, 0.7], [0.7, 0.72, 0.74])
    store(tmp_path, [1.0, 1.0, 1.0], [1.0, 1.0, 1.0], recipe="plus")
    return tmp_path


def test_a_cell_has_our_mean_interval_and_collapsed_seeds_beside_the_papers_figure(folder):
    low, high = stats.ttest_1samp([90, 20, 70], 0).confidence_interval()
    assert f"60.0 ± {(high - low) / 2:.1f} [1/3] (87.4)" in render_tables(folder, "text", GAMES)
    rows = csv.DictReader(render_tables(folder, "csv", GAMES).splitlines())
    (row,) = (row for row in rows if (row["table"], row["column"]) == ("3", "symmetric"))
    assert (row["mean"], row["seeds"], row["collapsed"], row["paper"]) == ("60.0", "3", "1", "87.4")


def test_an_effect_is_the_paired_difference_over_seeds(folder):
    found = {(effect.test, effect.constraint): effect for effect in effects(by_cell(runs_in(folder)))}
    gain, reference = found["swapped", "symmetric"].gain, stats.ttest_rel([0.7, 0.72, 0.74], [0.2, 0.21, 0.19])
    assert (gain.mean - gain.ci95, gain.mean + gain.ci95) == pytest.approx(tuple(reference.confidence_interval()))
    assert [found[way, "all three"].verdict for way in ("trained", "swapped")] == ["not shown", "holds"]


def test_new_items_are_also_tested_among_100_in_the_cells_that_have_that_figure(tmp_path):
    baseline, shared = [0.6, 0.7, 0.5], [0.7, 0.81, 0.59]
    for constraint, among_100 in (("baseline", baseline), ("shared", shared)):
        store(tmp_path, [0.99] * 3, [0.5] * 3, among_100, constraint=constraint)
        store(tmp_path, [0.99] * 3, [0.5] * 3, constraint=constraint, dataset="concepts")
    found = {effect.test: effect for effect in effects(by_cell(runs_in(tmp_path))) if effect.constraint == "shared"}
    gain = found[AMONG_100].gain
    assert (gain.low, gain.high) == pytest.approx(tuple(stats.ttest_rel(shared, baseline).confidence_interval()))
    assert (found["trained"].n_settings, found["trained"].verdict) == (2, "not shown")
    assert (found[AMONG_100].n_settings, found[AMONG_100].verdict) == (1, "holds")
    assert "1: new items, among 100" in render_tables(tmp_path, "text", GAMES)


def test_runs_with_other_settings_are_never_pooled(folder):
    store(folder, [0.5] * 3, [0.5] * 3, lr=0.5)
    text = render_tables(folder, "text", GAMES)
    assert "- (87.4)" in text and "symmetric, learning rate 0.5" in text and "plus recipe" in text


@pytest.mark.parametrize(
    "departure",
    [{"imitation": 0.1}, {"n_layers": 2}, {"optimizer": "adam"}, {"patience": 5}, {"load_from_checkpoint": "old"}],
)
def test_a_run_that_departs_from_the_paper_stays_out_of_its_tables(tmp_path, departure):
    store(tmp_path, [0.9], [0.9], **departure)
    text = render_tables(tmp_path, "text", GAMES)
    ((name, value),) = departure.items()
    assert "Table 3" not in text and f"{in_words(name)} {value}" in text


def test_shared_embeddings_without_self_play_are_a_control_and_no_constraint(folder):
    store(folder, [0.9] * 3, [0.25] * 3, constraint="shared", self_play=0)
    assert 'controls,"Transformer, SHAPES",swapped,25.0' in render_tables(folder, "csv", GAMES)
    assert {effect.constraint for effect in effects(by_cell(runs_in(folder)))} == {"all three", "symmetric"}


def test_a_users_text_stays_text_in_every_format(folder, capsys):
    store(folder, [0.5], [0.5], dataset="<script>|a_b&%.csv")
    assert r"\<script\>\|a_b" in render_tables(folder, "markdown", GAMES)
    latex = render_tables(folder, "latex", GAMES)
    assert r"a\_b\&\%" in latex and r"$\pm$" in latex and "±" not in latex
    main(["report", str(folder)])
    page = Path(capsys.readouterr().out.strip()).read_text(encoding="utf-8")
    assert "<script>" not in page and html.escape("<script>|a_b") in page and "data:image/svg+xml" in page


def test_labels_that_differ_only_at_their_end_differ_in_the_plot(tmp_path):
    for lr in (0.25, 0.75):
        store(tmp_path, [0.5], [0.5], dataset="folder/" * 15 + "items.csv", lr=lr)
    main(["report", str(tmp_path)])
    plot, _ = re.findall(r'base64,([^"]+)', (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert re.findall(r">(0\.\d5)</text>", base64.b64decode(plot).decode()) == ["0.25", "0.75"]


def test_a_report_overwrites_nothing_but_a_page(folder, capsys):
    result = next(folder.glob("*/result.json"))
    with pytest.raises(SystemExit):
        main(["report", str(folder), "--out", str(result)])
    assert "would be overwritten" in capsys.readouterr().err and result.read_text().startswith("{")
