"""Sources whose cells have types, columns whose headers mislead, and the tables that we write."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
import torch

from egg_icc import Config, InputError, train
from egg_icc.data import read_items
from egg_icc.data.readers.messages import read_language
from egg_icc.data.readers.recorded import read_recorded
from egg_icc.store.tables import read_csv, to_csv, write_csv
from tests.tiny import TINY_AGENTS


@pytest.fixture(params=["parquet", "xlsx", "frame"])
def typed(request, tmp_path):
    def source(frame):
        if request.param == "frame":
            return frame
        path = tmp_path / f"t.{request.param}"
        frame.to_parquet(path) if request.param == "parquet" else frame.to_excel(path, index=False)
        return path

    source.kind = request.param
    return source


def test_a_number_keeps_its_value_beside_a_decimal_comma_in_text(typed):
    items = read_items(typed(pd.DataFrame({"size": [1.125, 2.375, 3.625], "code": ["1,5", "2,5", "1,5"]})))
    assert items.vectors[:, 0].tolist() == [1.125, 2.375, 3.625]
    assert items.features[1:] == (["code"] if typed.kind == "xlsx" else ["code=1,5", "code=2,5"])


def test_text_keeps_its_zeros_and_new_items_do_too(typed):
    known = read_items(typed(pd.DataFrame({"code": ["01", "1", "001", "1"]})))
    assert known.features == ["code=001", "code=01", "code=1"]
    assert read_items(typed(pd.DataFrame({"code": ["1", "01"]})), like=known).vectors.tolist() == [[0, 0, 1], [0, 1, 0]]


def test_columns_may_be_named_by_numbers(tmp_path):
    frame = pd.DataFrame({"400": [0.5, 1.5], "450": [2.5, 3.5]})
    frame.to_parquet(tmp_path / "t.parquet")
    for source in (tmp_path / "t.parquet", frame.rename(columns=int)):
        items = read_items(source)
        assert (items.features, items.vectors.tolist()) == (["400", "450"], [[0.5, 2.5], [1.5, 3.5]])


def test_text_is_read_as_numbers_on_request(typed):
    assert read_items(typed(pd.DataFrame({"w": ["1,5", "2,5"]})), columns="number=w").vectors.tolist() == [[1.5], [2.5]]


def test_a_gap_is_refused_with_its_place(typed):
    with pytest.raises(InputError, match=r"(row 2|line 3): column 'w' is empty"):
        read_items(typed(pd.DataFrame({"w": [0.5, np.nan, 1.5], "c": [*"aba"]})))


def test_an_empty_row_is_no_item(typed):
    assert len(read_items(typed(pd.DataFrame({"w": [0.5, np.nan, 1.5], "c": ["a", None, "b"]})))) == 2


def test_a_run_names_the_items_of_a_frame(tmp_path):
    frame = pd.DataFrame({"colour": [*"rgb"] * 10, "year": np.arange(30) * 1.5 + 1950})
    frame.to_csv(tmp_path / "t.csv", index=False)
    run = train(Config(**TINY_AGENTS | {"n_epochs": 1}, dataset=tmp_path / "t.csv", out=tmp_path / "run"))
    order = [int(name.split()[1]) - 1 for name in run.items.all.names]
    assert torch.equal(run.name(frame)["alice"][order], run.messages()["alice"])


def test_a_frames_index_names_its_items_and_its_categories_stay_categories():
    frame = pd.DataFrame({"legs": pd.Categorical([2, 4, 6]), "v": [*np.eye(3)[:, :2] / 2]}, index=["hen", "cat", "ant"])
    items = read_items(frame)
    assert (items.names, items.features) == (["hen", "cat", "ant"], ["legs=2", "legs=4", "legs=6", "v_0", "v_1"])


@pytest.mark.parametrize("values", [np.linspace(0, 9, 600).reshape(20, 30), np.arange(60).reshape(20, 3) % 7])
def test_an_array_or_a_tensor_reads_like_its_file(tmp_path, values):
    np.save(tmp_path / "x.npy", values)
    stored = read_items(tmp_path / "x.npy")
    for items in (read_items(values), read_items(torch.from_numpy(values)), read_items(values, like=stored)):
        assert items.features == stored.features
        torch.testing.assert_close(items.vectors, stored.vectors)


def test_an_array_may_hold_words_and_a_list_is_refused():
    assert read_items(np.array([["red", "big"], ["blue", "big"]])).features == ["a0=blue", "a0=red"]
    with pytest.raises(InputError, match="a DataFrame or an array, not a list"):
        read_items([[1, 2]])


def test_messages_and_recorded_games_may_be_frames():
    language = read_language(pd.DataFrame({"big": [True, False], "message": [[3, 1400], [1400]]}))
    assert (language.attributes.tolist(), language.messages) == ([[1], [0]], {"message": [[0, 1], [1]]})
    recording = read_recorded(
        pd.DataFrame({"game": 1, "trial": ["2", "1"], "target": [*"ab"], "message": ["007", "x"]})
    )
    assert [(one.number, one.message) for one in recording.pairs[0].trials] == [(1, "x"), (2, "007")]


@pytest.mark.parametrize("header", ["name", "item_name", "id", "index"])
@pytest.mark.parametrize("values", [("0", "1"), ("no", "yes"), ("", "x")])
def test_yes_and_no_is_a_feature_under_any_header(tmp_path, header, values):
    rows = "".join(f"thing {i},{values[i % 2]},{int(i % 3 == 0)}\n" for i in range(12))
    (tmp_path / "t.csv").write_text(f"concept,{header},feature\n{rows}")
    items = read_items(tmp_path / "t.csv")
    assert (items.features, items.names[0], items.vectors[:2, 0].tolist()) == ([header, "feature"], "thing 0", [0, 1])


@pytest.mark.parametrize("place", [0, 5, 12])
@pytest.mark.parametrize("row", ["Total,1,2", "Subtotal:,1,2", "Mean,6,11", "Gesamt,72,132", ",72,132"])
def test_a_summary_row_is_refused_wherever_it_stands(tmp_path, row, place):
    rows = [f"thing {i},{i + 0.5},{2 * i}" for i in range(12)]
    (tmp_path / "t.csv").write_text("\n".join(["name,size,weight", *rows[:place], row, *rows[place:]]))
    with pytest.raises(InputError, match=f"line {place + 2}: .* looks like a row of totals"):
        read_items(tmp_path / "t.csv")
    assert len(read_items(tmp_path / "t.csv", columns="name=name")) == 13


def test_words_and_categories_that_sound_like_summaries_are_items():
    assert len(read_items(pd.DataFrame({"word": ["all", "mean", "total", "zoo"], "v": [0.5, 1.5, 2.5, 0.25]}))) == 4
    assert len(read_items(pd.DataFrame({"eclipse": ["total", "partial"] * 3, "v": np.arange(6) / 4}))) == 6


CHANGED = ["007", "1e5", "1-2", "1/2", "3.10", "12:30", "50%", "$5", "(5)", "1234567890123456", "TRUE", "1-Mar", "=1"]
KEPT = ["0", "37", "3 14 2", "0 12", "a 1", "the 2nd", "may be", "it's"]


def test_what_a_spreadsheet_would_change_is_marked_as_text_and_reads_back(tmp_path):
    messages = [*CHANGED, *KEPT, "'007", "''1e5"]
    text = to_csv(["game", "trial", "target", "message"], [["01", n, "t", one] for n, one in enumerate(messages)])
    assert [row[3] for row in csv.reader(io.StringIO(text))][1:-2] == [*(f"'{one}" for one in CHANGED), *KEPT]
    write_csv(tmp_path / "t.csv", text)
    assert [
        row["message"] for _, row in read_csv(tmp_path / "t.csv", ["game", "trial", "target", "message"])
    ] == messages
    assert [(pair.name, [one.message for one in pair.trials]) for pair in read_recorded(tmp_path / "t.csv").pairs] == [
        ("01", messages)
    ]
