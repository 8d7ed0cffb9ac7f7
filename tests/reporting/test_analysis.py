"""`analyse` on the kinds of files that researchers have. Where it gives advice, the test follows that advice."""

import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure

from egg_icc import InputError, analyse, plot_measure
from egg_icc.__main__ import main
from egg_icc.engine import Interaction
from egg_icc.metrics import tre

INPUTS = Path(__file__).parents[1] / "data" / "inputs"
RANDOM = np.random.default_rng(0)
VALUES = torch.cartesian_prod(*[torch.arange(4)] * 3)
BLOCKS = torch.nn.functional.one_hot(VALUES).flatten(1).float()
CODE = VALUES + 1 + 4 * torch.arange(3)
FLAGS = torch.tensor(RANDOM.integers(2, size=(64, 3)))
DISTRACTORS = BLOCKS[RANDOM.integers(64, size=(64, 4))]


@pytest.fixture
def command(capsys):
    """Gives stdout and stderr, or with `fails` only stderr."""

    def run(*arguments, fails=False, name="analyse"):
        if not fails:
            main([name, *map(str, arguments)])
            return capsys.readouterr()
        with pytest.raises(SystemExit, match="2"):
            main([name, *map(str, arguments)])
        out, err = capsys.readouterr()
        assert out == ""
        return err

    return run


@pytest.fixture
def stored(tmp_path):
    def store(inputs=BLOCKS, message=CODE, aux_input=None, **options):
        torch.save(Interaction(inputs, None, None, aux_input, message, None, None, {}), tmp_path / "logs.pt", **options)
        return tmp_path / "logs.pt"

    return store


def figures(out):
    summary = json.loads(out)
    (values,) = summary["speakers"].values()
    return values | {"items": summary["items"]}


def advice(text, flag):
    """The flag with its values, as the text has them."""
    return shlex.split(re.search(rf"{flag}[^.;)\n]*", text)[0])


@pytest.mark.parametrize("widths", [[], ["--widths", 4, 4, 4, 1, 1, 1]])
def test_flags_after_one_hot_blocks(command, stored, widths):
    out, err = command(stored(torch.cat([BLOCKS, FLAGS], dim=1)), *widths)
    assert figures(out)["posdis"] > 0.9 and err.count("3 one-hot blocks of 4, then 3 flags") == 1


def test_widths_that_do_not_fit_are_refused(command, stored):
    assert "add up to 8, but sender_input has 12" in command(stored(), "--widths", 4, 4, fails=True)
    assert "several ones" in command(stored(), "--widths", 6, 6, fails=True)
    assert "no rows to choose" in command(stored(), "--meaning_rows", 0, fails=True)
    assert "only for a stored Interaction" in command(INPUTS / "unequal_words.csv", "--widths", 2, fails=True)


@pytest.mark.parametrize(
    ("inputs", "flag"),
    [
        (torch.cat([BLOCKS[:, None], DISTRACTORS], dim=1), "--meaning_rows"),
        (BLOCKS.view(64, 3, 4)[:, :, 1:].flatten(1), "--widths"),
    ],
    ids=["distractors", "blocks that may be blank"],
)
def test_it_asks_for_an_unclear_layout(command, stored, inputs, flag):
    path = stored(inputs)
    answer = advice(command(path, fails=True), flag)
    assert figures(command(path, *answer).out)["topsim"] == pytest.approx(1)


def test_all_rows_may_be_the_meaning(command, stored):
    out, _ = command(stored(BLOCKS.view(64, 3, 4)), "--meaning_rows", "all")
    assert figures(out)["posdis"] == pytest.approx(1)


@pytest.mark.parametrize(
    "options",
    [
        {"inputs": BLOCKS[:, None].expand(-1, 5, -1)},
        {"aux_input": {"id": np.arange(64), "kind": np.array(["a", None]), "loss": np.float32(1)}},
        {"_use_new_zipfile_serialization": False},
        {"message": (9.0 * torch.nn.functional.one_hot(CODE)).softmax(2)},
    ],
    ids=["equal targets", "NumPy in aux", "older format", "relaxed"],
)
def test_other_stored_interactions_read_like_a_plain_one(command, stored, options):
    found = figures(command(stored(**options)).out)
    assert [found["topsim"], found["posdis"], found["tre"]] == pytest.approx([1, 1, 0], abs=1e-4)


@pytest.mark.parametrize("is_zip", [True, False])
def test_nothing_in_a_stored_interaction_is_run(command, stored, tmp_path, is_zip):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    path = stored(aux_input={"id": np.array([Payload()])}, _use_new_zipfile_serialization=is_zip)
    assert "holds more than an Interaction of tensors: " in command(path, fails=True)
    assert not (tmp_path / "ran").exists()


def test_continuous_messages_in_an_interaction_and_in_a_table(command, stored):
    vectors = BLOCKS + 0.01 * torch.tensor(RANDOM.normal(size=(64, 12))).float()
    out, err = command(path := stored(message=vectors))
    found = {name: value for name, value in figures(out).items() if value is not None}
    assert found == {"topsim": pytest.approx(0.92, abs=0.005), "items": 64}
    assert "continuous" in err and "measures of symbols are undefined" in out
    assert "continuous" in command(path, name="lexicon", fails=True)
    frame = pd.DataFrame({"input": VALUES.tolist(), "message": vectors.tolist()})
    assert analyse(frame).topsim[0] == pytest.approx(found["topsim"])


@pytest.mark.parametrize(
    ("file", "by"), [("chains.csv", ["chain", "gen"]), ("chains_generation.csv", ["participant", "generation"])]
)
def test_several_languages_are_never_pooled_and_by_measures_each(command, file, by):
    asked = [INPUTS / file, "--messages", "word"]
    for more in ([], ["--by", by[0]], ["--attributes", "form", "hue", "size"]):
        assert advice(command(*asked, *more, fails=True), "--by") == ["--by", *by]
    assert "several languages" in command(*asked, name="lexicon", fails=True)
    groups = json.loads(command(*asked, "--by", *by).out)["groups"]
    assert [group["columns"] for group in groups] == [{by[0]: one, by[1]: gen} for one in "AB" for gen in (1, 2)]
    assert [group["summary"]["speakers"]["word"]["topsim"] for group in groups] == pytest.approx([1] * 4)


def test_the_user_may_pool_languages_or_make_their_columns_attributes(command):
    asked = [INPUTS / "chains.csv", "--messages", "word"]
    pooled = command(*asked, *advice(command(*asked, fails=True), "--columns"))
    assert figures(pooled.out)["items"] == 48
    as_attributes = command(*asked, "--attributes", "chain", "gen", "form", "hue", "size")
    assert figures(as_attributes.out)["topsim"] == pytest.approx(0.457, abs=0.001)


def test_a_group_is_a_language_only_if_its_items_recur():
    frame = pd.read_csv(INPUTS / "chains.csv").query("gen == 1").drop(columns="gen").rename(columns={"chain": "group"})
    with pytest.raises(InputError, match="--by group"):
        analyse(frame, messages="word")
    assert analyse(frame.assign(form=frame.group + frame.form), messages="word")["items"].tolist() == [24]


def test_the_tidy_table_is_the_same_from_a_dataframe_and_as_csv_and_is_plotted(command, tmp_path):
    plot = tmp_path / "plot.svg"
    flags = ["--messages", "word", "--by", "chain", "gen", "--format", "csv", "--figure", plot, "--measure", "entropy"]
    out, err = command(INPUTS / "chains.csv", *flags)
    table = analyse(pd.read_csv(INPUTS / "chains.csv")[::-1], by=["chain", "gen"], messages="word")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), table[::-1].reset_index(drop=True), atol=1e-4)
    assert "note: chain A, gen 1, word: tre_score is undefined" in err and plot.read_text().count("<path") > 4

    axes = plot_measure(table.assign(entropy=[4, 3, 2, 1]), "entropy", ax=Figure().add_subplot())
    lines = {line.get_label(): line.get_xydata().tolist() for line in axes.lines}
    assert lines == {"chain A": [[1, 1], [2, 2]], "chain B": [[1, 3], [2, 4]]}
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("gen", "entropy")
    with pytest.raises(InputError, match="no measure 'topsin'.*topsim"):
        plot_measure(table, "topsin", ax=axes)


def test_a_group_of_one_row_has_notes_and_stops_no_other():
    table = analyse(pd.read_csv(INPUTS / "chains.csv")[:13], by=["chain", "gen"], messages="word")
    assert table["items"].tolist() == [12, 1] and table.topsim.isna().tolist() == [False, True]
    assert any(note.startswith("chain A, gen 2, word: topsim") for note in table.attrs["notes"])


def test_a_word_may_be_spelt_na(command):
    asked = [INPUTS / "term_called_na.csv", "--messages", "term", "--symbols", "words"]
    out, err = command(*asked)
    assert figures(out)["items"] == 6
    found = figures(command(*asked, *advice(err, "--missing")).out)
    assert (found["items"], found["entropy"]) == (12, 1.5)
    assert figures(command(*asked, "--missing", "KO").out)["items"] == 9


def test_the_edit_distance_may_be_over_the_longer_word(command):
    for flags, topsim in ([], -0.1912), (["--message_distance", "edit_over_longer"], -0.1072):
        assert figures(command(INPUTS / "unequal_words.csv", *flags).out)["topsim"] == pytest.approx(topsim, abs=1e-4)


def test_the_key_of_a_json_file_can_be_named(command):
    path = INPUTS / "observations.json"
    assert "--columns key=" in command(path, fails=True)
    assert figures(command(path, "--columns", "key=observations").out)["topsim"] == pytest.approx(1)


def test_a_message_on_each_line(command, tmp_path):
    found = figures(command(INPUTS / "lines_of_symbols.txt").out)
    assert (found["items"], found["entropy"]) == (12, pytest.approx(3.585, abs=1e-3))
    path = tmp_path / "corpus.txt"
    path.write_text("3 4 5\n6\n3 4\n6\n")
    assert figures(command(path).out)["entropy"] == 1.5
    path.write_text("ba ku\nku ba\nmi ba\nmi ku\n")
    first_line = command(path, fails=True).rpartition("add the first line: ")[2]
    path.write_text(first_line + path.read_text())
    assert figures(command(path).out)["entropy"] == 2


def test_a_gap_in_a_column_that_is_not_needed(command):
    asked = [INPUTS / "na_in_unused_column.csv", "--messages", "string"]
    answer = advice(command(*asked, fails=True), "--columns")
    assert answer == ["--columns", "ignore=error"] and figures(command(*asked, *answer).out)["entropy"] == 2


def test_every_unread_column_is_named(capsys):
    unread = {f"extra {number}": number for number in range(30)}
    analyse(pd.read_csv(INPUTS / "unequal_words.csv").assign(**unread), attributes=["form", "hue"])
    assert f"{', '.join(unread)}: left out" in capsys.readouterr().err


def test_the_constant_step_has_its_own_name_and_counts_whole_number_symbols_from_zero(command, stored):
    found = figures(command(stored(message=CODE + 30), "--constant_step").out)
    assert "tre" not in found
    assert found["tre_constant_step"] == pytest.approx(tre(VALUES, CODE + 30, constant_step=True), rel=1e-3)
