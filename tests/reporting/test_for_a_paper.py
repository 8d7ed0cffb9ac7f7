"""Tables that compile, and figures that fit a column."""

import re
import shutil
import subprocess
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats

import egg_icc
from egg_icc import Config, InputError, load_results, train
from egg_icc.__main__ import main
from egg_icc.games.catalogue import GAMES
from egg_icc.reporting.page import COLOURS, look
from egg_icc.reporting.tables import render_tables
from tests.made_up import store
from tests.tiny import TINY

A, B = [0.5, 0.6, 0.7], [0.58, 0.61, 0.8]
AWKWARD = ["[a]_b&c%d#e$f$^g~{h}", '*\\end{tabular} <|> --"!`', "é ß ł ą β Ж 色 🙂\x01\n\nx", "$\\frac$"]


@pytest.fixture(autouse=True)
def _no_windows():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.fixture
def folder(tmp_path):
    def logs(values):  # the seeds stop after 3, 4 and 5 epochs
        return [[{"epoch": e, "val_acc_swapped": x / e} for e in range(1, 4 + n)] for n, x in enumerate(values)]

    for constraint, values in {"shared": A, "symmetric": B}.items():
        store(tmp_path, values, constraint=constraint, data_seed="own", logs=logs(values), max_len=4, lr=0.5)
    return tmp_path


def test_a_row_says_only_what_varies_and_the_caption_what_a_figure_is(folder):
    latex = render_tables(folder, "latex", GAMES)
    assert "\nconstraint & trained & swapped \\\\" in latex and "\nshared & 90.0 $\\pm$ 0.0 & 60.0 $\\pm$ 24.8" in latex
    for text in (latex, egg_icc.comparison_table(folder, "constraint", "swapped")):
        (caption,) = re.findall(r"\\caption.*", text)
        assert all(words in caption.lower() for words in ("test", "3 seeds", r"$\pm$ is half of the 95\% student"))


def test_a_table_can_have_just_some_measures(folder, capsys):
    main(["table", str(folder), "--format=latex", "--measure", "swapped", "val_trained"])
    out = capsys.readouterr().out
    assert "\nconstraint & swapped & val trained \\\\" in out and "test split, but for val trained" in out


def test_labels_are_words_and_tell_every_row_apart(tmp_path):
    for settings in ({"dataset": "one/items.csv"}, {"dataset": "two/items.csv", "lr": 0.5, "arch": "rnn", "eos": True}):
        store(tmp_path, A, **settings)
    rows = re.findall(r"^(.*?) +90.0", render_tables(tmp_path, "text", GAMES), re.MULTILINE)
    assert rows == ["Transformer, one/items.csv", "LSTM, two/items.csv, learning rate 0.5, eos on"]


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_the_latex_compiles_with_a_users_text(tmp_path, packages):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    for number, name in enumerate(AWKWARD, 1):
        for constraint, values in {"shared": A, "symmetric": B}.items():
            store(
                tmp_path / "runs",
                np.divide(values, number),
                dataset=f"{name}.csv",
                constraint=constraint,
                columns="name=a%\n}b",
            )
    ours = Path(__file__).parents[2] / "results" / "paper.runs.json"
    tables = [render_tables(source, "latex", GAMES) for source in (tmp_path / "runs", ours)]
    tables += [
        egg_icc.comparison_table(tmp_path / "runs", "dataset", "swapped"),
        egg_icc.comparison_table(ours, "constraint"),
    ]
    start = f"\\documentclass[twocolumn]{{article}}\\usepackage{{{packages}}}\\begin{{document}}\\listoftables"
    (tmp_path / "paper.tex").write_text("\n".join([start, *tables, "\\end{document}"]), encoding="utf-8")
    for _ in range(2):  # the second reads the captions back
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
    assert "Float too large" not in done.stdout and ("graphicx" not in packages or "Overfull" not in done.stdout)


def test_a_comparison_shows_each_seed_its_pair_and_the_means(folder):
    given = Figure(figsize=(5, 4)).add_subplot()
    assert egg_icc.plot_comparison(load_results(folder), "constraint", "test_swapped", ax=given) is given
    lines = [(line.get_marker(), [*np.round(line.get_ydata(), 6)]) for line in given.lines]
    assert [ys for marker, ys in lines if marker == "o"] == [[50, 60, 70], [58, 61, 80]]
    assert all(("None", pair) in lines for pair in ([50, 58], [60, 61], [70, 80])) and ("D", [60]) in lines
    assert ("None", [*np.round(stats.ttest_1samp([50, 60, 70], 0).confidence_interval(), 6)]) in lines
    assert [label.get_text() for label in given.get_xticklabels()] == ["shared", "symmetric"]
    assert given.get_ylabel() == "test accuracy, swapped (%)" and given.figure.get_figheight() == 4


def dotted(axes):
    return [line.get_ydata()[0] for line in axes.lines if line.get_linestyle() == ":"]


@pytest.mark.parametrize(
    ("measure", "chance"),
    [
        ("trained", [20]),
        ("test_contexts_100_trained", [1]),
        ("val_contexts_100_trained", [1]),
        ("test_near_centred_trained", []),
    ],
)
def test_the_chance_line_is_the_measures_own_or_there_is_none(tmp_path, measure, chance):
    store(tmp_path, A)
    figures = ["test_trained", "test_contexts_100_trained", "val_contexts_100_trained", "test_near_centred_trained"]
    results = load_results(tmp_path).assign(**dict.fromkeys(figures, [0.05, 0.3, 0.4]))
    assert dotted(egg_icc.plot_seeds(results, measure)) == pytest.approx(chance)


def test_the_chance_of_naming_an_attribute_is_that_of_guessing_one():
    results = load_results(Path(__file__).parents[1] / "fixtures" / "release-447a078" / "frequencies")
    results = results.assign(test_trained_attributes=results.test_guessing_attributes)
    assert results.chance[0] == 0
    assert dotted(egg_icc.plot_seeds(results, "trained, attributes")) == [100 * results.test_guessing_attributes[0]]


def test_runs_that_hold_no_item_out_are_not_said_to_be_tested(tmp_path):
    for constraint, values in {"shared": A, "symmetric": B}.items():
        store(tmp_path, values, constraint=constraint, split="none")
    table = render_tables(tmp_path, "text", GAMES)
    assert "on the training split" in table and "test" not in table
    assert "Training accuracy, swapped" in egg_icc.comparison_table(tmp_path, "constraint", "swapped")
    assert egg_icc.plot_seeds(tmp_path).get_ylabel().startswith("training accuracy")
    store(tmp_path, A, max_len=3)
    assert "on the test (with split none, training) split" in render_tables(tmp_path, "text", GAMES)


def test_cross_play_is_also_drawn_from_a_dataframe():
    pairs = {"speaker": [0, 0, 1, 1], "listener": [0, 1, 0, 1]}
    table = pd.DataFrame(pairs | {"length": 3.0, "acc": [0.9, 0.8, 0.25, 1], "acc_or": 0.5})
    assert [text.get_text() for text in egg_icc.plot_cross_play(table).texts] == ["90.0", "80.0", "25.0", "100.0"]
    assert {text.get_text() for text in egg_icc.plot_cross_play(table, "acc_or").texts} == {"50.0"}
    mistakes = {
        "one of the columns of numbers: length, acc_or": [table.drop(columns="acc")],
        "shares from 0 to 1": [table, "length"],
        "columns speaker and listener": [table[["acc"]]],
        "one row for each pair": [pd.concat([table, table])],
    }
    for cause, arguments in mistakes.items():
        with pytest.raises(InputError, match=cause):
            egg_icc.plot_cross_play(*arguments)


def test_a_curve_is_the_mean_and_interval_while_every_seed_runs(folder):
    axes = egg_icc.plot_curves(load_results(folder), "swapped")
    assert axes.lines[0].get_label() == "shared" and axes.lines[0].get_ydata() == pytest.approx([60, 30, 20])
    band = axes.collections[0].get_paths()[0].vertices
    assert (band[:, 1].max(), band[band[:, 0] == 1, 1].min()) == pytest.approx(
        stats.ttest_1samp([50, 60, 70], 0).confidence_interval()[::-1]
    )
    with pytest.raises(InputError, match="did you mean 'val_acc_swapped'"):
        egg_icc.plot_curves(folder, "val_acc_swaped")


def test_a_users_text_is_no_formula_and_the_pdf_has_no_type_3_font(tmp_path):
    for name in ("$\\frac$", "plain"):
        store(tmp_path, A, dataset=f"{name}.csv")
    before = dict(matplotlib.rcParams)
    egg_icc.plot_seeds(tmp_path, "swapped").figure.savefig(tmp_path / "seeds.pdf")
    pdf = (tmp_path / "seeds.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 234 " in pdf and b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(("format", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG")])
def test_every_plot_of_a_sweep_and_a_comparison_can_be_saved(folder, format, start):
    main(["report", str(folder), "--figures", str(folder / "figures"), "--format", format])
    main(["compare", str(folder), "--by=constraint", f"--figure={folder / 'figures' / 'compared'}.{format}"])
    saved = {path.stem: path.read_bytes() for path in (folder / "figures").glob(f"*.{format}")}
    assert {*saved} == {"seeds_trained", "seeds_swapped", "curves_swapped", "compared"}
    assert all(content.startswith(start) for content in saved.values())
    assert (folder / "report.html").read_text(encoding="utf-8").count("data:image/svg") == 3


def test_a_runs_plots_are_a_column_wide_and_are_also_functions(tmp_path):
    run = train(Config(**TINY, metrics=True, out=tmp_path))
    main(["report", str(tmp_path), "--figures", str(tmp_path / "figures"), "--format", "png"])
    widths = {path.stem: Image.open(path).width for path in (tmp_path / "figures").iterdir()}
    assert {"accuracy", "loss", "language", "entropy", "cross_play", "positions_alice", "positions_bob"} <= {*widths}
    assert {*widths.values()} == {3.25 * 300}
    assert "The language over time" in (tmp_path / "report.html").read_text(encoding="utf-8")
    shown = [float(text.get_text()) for text in egg_icc.plot_cross_play(run).texts]
    assert shown == pytest.approx(100 * run.cross_play_table().accuracy, abs=0.05)
    assert egg_icc.plot_positions(run, "bob").get_title() == "Bob"
    assert egg_icc.plot_curves(run, "entropy").lines[0].get_ydata().tolist() == run.log.entropy.dropna().tolist()


def test_lines_differ_without_colour():
    greys = sorted(np.dot(to_rgb(colour), [0.299, 0.587, 0.114]) for colour in COLOURS[:3])
    assert np.diff(greys).min() > 0.2
    assert len({(look(number)["linestyle"], look(number)["marker"]) for number in range(30)}) == 30
