"""A researcher's own items keep their spelling, their numbers and their proportions."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egg_icc import Config, InputError, load_run, train
from egg_icc.data import Attribute, read_items

INPUTS = Path(__file__).with_name("inputs")
AS_TYPED = INPUTS / "as_typed.csv"
HEADERS = ["Maker", "Country of Origin", "Price (EUR)", "Year"]


def followed(error):
    """The first `--columns` that an error advises."""
    return re.search(r"--columns (\S+=[^\s,]+)", str(error.value))[1]


def test_headers_values_and_numbers_come_back_as_they_were_typed():
    items, typed = read_items(AS_TYPED), pd.read_csv(AS_TYPED)
    assert [*items.attributes] == HEADERS and items.schema[-1].offset > 1990
    assert {name: values.tolist() for name, values in items.columns().items()} == typed[HEADERS].to_dict("list")
    assert items.describe(0) == ["Maker=Weiß GmbH", "Country of Origin=Côte d’Or", "Price (EUR)=677", "Year=1994"]


def test_a_stored_run_has_them_as_typed_and_names_a_file_in_another_letter_case(tmp_path):
    train(Config(dataset=AS_TYPED, arch="slots", n_epochs=1, quiet=True, no_cuda=True, out=tmp_path / "run"))
    run, typed = load_run(tmp_path / "run"), pd.read_csv(AS_TYPED, index_col="Name")
    table = run.message_table().query("speaker == 'alice'").set_index("item").loc[typed.index]
    assert table[HEADERS].to_dict("list") == typed.to_dict("list")
    (tmp_path / "lower.csv").write_text(AS_TYPED.read_text("utf-8").casefold(), "utf-8")
    again = read_items(tmp_path / "lower.csv", like=run.items.all)
    assert torch.equal(again.vectors, run.items.all.vectors[[*map(run.items.all.names.index, typed.index)]])


@pytest.mark.parametrize("header", ["a/100", "(a - 3)/2", "a=b", "size (cm)", "a - b"])
def test_no_header_is_taken_for_a_scale_or_a_value(header):
    frame = pd.DataFrame({header: np.arange(30) * 31.5, "kind=x": ["a=1", "b=2", "c/10"] * 10})
    items = read_items(frame)
    assert {name: values.tolist() for name, values in items.columns().items()} == frame.to_dict("list")
    assert torch.equal(read_items(frame, like=items).vectors, items.vectors)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Name,Has\n" + "a,Fur;Long Tail\nb,Fur;Wings\n" * 4, ["Has=Fur", "Has=Long Tail"]),
        ("Concept,Feature\nbat,Has Fur\nbat,Flies\ncat,Has Fur\ncat,Purrs\n", ["Flies", "Has Fur"]),
        ("Maker,Big\nIBM,1\nibm,0\nIBM,0\nSun,1\n", ["Maker=IBM", "Big"]),
    ],
    ids=["sets", "long", "commonest"],
)
def test_every_layout_keeps_its_spelling_and_takes_new_items_in_another(read, text, first):
    items = read(text)
    assert items.describe(0) == first
    assert torch.equal(read(text.lower(), like=items).vectors, items.vectors)


@given(st.integers(-99_999, 99_999), st.integers(-6, 6), st.integers(0, 9))
def test_a_divided_number_is_decoded_to_its_digits(digits, exponent, power):
    attribute, number = Attribute("x", "number", divisor=10.0**power), float(f"{digits}e{exponent}")
    assert attribute.decode(attribute.encode([number])).tolist() == [number]


def test_dense_numbers_are_decoded_to_their_digits():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(0, 900, (40, 30)).round(2)).add_prefix("f")
    frame.iloc[0] = 0.0
    items = read_items(frame)
    assert all(attribute.offset for attribute in items.schema)
    assert pd.DataFrame(items.columns()).equals(frame)


@pytest.mark.parametrize("factor", [0.1, 1, 3, 1000])
def test_columns_in_one_unit_keep_their_distances(factor):
    colours = pd.read_csv(INPUTS / "lab_colours.csv", index_col="name") * factor
    ours, theirs = torch.pdist(read_items(colours).vectors), torch.pdist(torch.tensor(colours.to_numpy()))
    assert np.corrcoef(ours, theirs)[0, 1] > 0.999


def test_a_far_larger_column_drowns_no_other():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"grams": rng.uniform(0, 90_000, 50), "cm": rng.uniform(0, 90, 50)})
    assert [attribute.divisor for attribute in read_items(frame).schema] == [10_000, 10]


def test_a_gap_among_numbers_is_refused_with_advice_that_works():
    with pytest.raises(InputError, match="'error' looks numeric but holds 'NA'") as error:
        read_items(INPUTS / "na_in_unused_column.csv")
    assert followed(error) == "ignore=error"
    assert "error" not in read_items(INPUTS / "na_in_unused_column.csv", columns=followed(error)).attributes


def test_advice_about_a_header_with_brackets_works_in_python_and_in_a_shell(tmp_path):
    frame = pd.read_csv(AS_TYPED)
    frame.loc[3, "Price (EUR)"] = None
    frame.to_csv(tmp_path / "gap.csv", index=False)
    with pytest.raises(InputError, match=r"line 5: column 'Price \(EUR\)' is empty") as error:
        read_items(tmp_path / "gap.csv")
    assert followed(error) == "ignore='price_(eur)'"
    for columns in (followed(error), shlex.split(followed(error))):
        assert [*read_items(tmp_path / "gap.csv", columns=columns).attributes] == ["Maker", "Country of Origin", "Year"]


def test_a_json_file_of_several_tables_asks_for_the_key(tmp_path):
    (path := tmp_path / "two.json").write_text('{"My Items": [{"a": 1.5}, {"a": 2.5}], "notes": [{"by": "x"}]}')
    with pytest.raises(InputError) as error:
        read_items(path)
    assert read_items(path, columns=followed(error)).vectors.tolist() == [[1.5], [2.5]]
    with pytest.raises(InputError, match="no key items; it has my_items, notes"):
        read_items(path, columns="key=items")
    with pytest.raises(InputError, match="not valid JSON"):
        read_items(AS_TYPED, columns="key=name")


def test_every_column_that_goes_unread_is_named(read):
    names = [f"Extra {number}" for number in range(25)]
    extra, filler = ",".join(names), ",x" * len(names)
    wide = read(f"size,{extra}\n1.5{filler}\n2.5{filler}\n")
    new = read(f"size,{extra}\n1.5{filler}\n", like=wide)
    long = read(f"concept,feature,{extra}\n" + "".join(f"{c},{f}{filler}\n" for c in "ab" for f in (c + "1", c + "2")))
    for items in (wide, new, long):
        assert ", ".join(names) in " ".join(items.notes)
