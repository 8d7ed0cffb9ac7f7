import csv
import dataclasses
import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egg_icc.data.shapes import shapes
from egg_icc.data.splits import split_items
from egg_icc.errors import InputError

ANIMALS = """\
name,colour,flies,legs,weight,split
crow,black,1,2,0.5,train
cat,Black ,0,4,4.5,Train
élan,brown,0,4,450,valid
hen,brown,1,2,2,test
"""


def test_each_kind_of_column(read):
    items = read(ANIMALS)
    assert items.names == ["crow", "cat", "élan", "hen"]
    assert items.split == ["train", "train", "val", "test"]
    assert items.features == ["colour=black", "colour=brown", "flies", "legs=2", "legs=4", "weight/100"]
    assert items.attributes == {"colour": 2, "flies": 1, "legs": 2, "weight": 1}
    assert items.vectors[1:3].tolist() == [pytest.approx([1, 0, 0, 0, 1, 0.045]), [0, 1, 0, 0, 1, 4.5]]
    assert items.notes == [
        "name: the items' names",
        "colour: 2 categories (black, brown)",
        "flies: 0/1, one feature",
        "legs: 2 categories (2, 4)",
        "weight: a number, divided by 100",
        "split: the split",
    ]


@given(
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n"]),
    mark=st.sampled_from(".,"),
    case=st.sampled_from([str, str.upper, str.title]),
    pad=st.sampled_from(["", " ", "\xa0"]),
    title=st.sampled_from([[], [["Animals"]], [["Animals, 2024"] + [""] * 5, []]]),
    gap=st.sampled_from([[], [[]], [[""] * 6]]),
)
def test_however_a_file_is_saved_it_reads_like_the_clean_one(
    read, delimiter, encoding, end, mark, case, pad, title, gap
):
    rows = [[pad + case(cell).replace(".", mark) + pad for cell in line.split(",")] for line in ANIMALS.splitlines()]
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter, lineterminator=end).writerows([*title, *rows[:2], *gap, *rows[2:], *gap])
    clean, messy = read(ANIMALS), read(saved.getvalue().encode(encoding))
    assert torch.equal(messy.vectors, clean.vectors)
    assert messy.has_attributes_of(clean) and messy.split == clean.split
    assert [*messy.attributes] == [case(name) for name in clean.attributes]
    assert [note.lower() for note in messy.notes] == clean.notes
    assert messy.names == [case(name) for name in clean.names]


@given(st.text('ab01 ,;.\t\n"-:#', max_size=60), st.sampled_from(["items.csv", "items.txt", "items.npy"]))
def test_any_text_gives_items_or_a_plain_error(read, text, name):
    try:
        items = read(text, name)
    except InputError as error:
        assert name in str(error)
    else:
        assert items.vectors.shape == (len(items.names), len(items.features))
        assert torch.equal(read(text, name, like=items).vectors, items.vectors)


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("ID", "{}"),
        ("", "{}"),
        ("image_id", "{}07"),
        ("serial", "{}"),
        ("animal", "beast {}"),
        ("Unnamed: 0", "{}"),
        ("stim", "{}.0"),
    ],
)
def test_an_id_is_left_out_and_names_the_items(read, header, cell):
    items = read(f"{header},big,colour\n" + "".join(f"{cell.format(i)},{i % 2},c{i % 3}\n" for i in range(1, 13)))
    assert [*items.attributes] == ["big", "colour"]
    assert items.names[0] == cell.format(1)
    assert "an id, left out" in items.notes[0]


@pytest.mark.parametrize(
    "header", ["StimID", "Item.ID", "ID#", "Item #", "ItemNo", "Item Number", "Unnamed: 0.1", "item"]
)
def test_an_id_with_gaps_is_known_by_its_header(read, header):
    items = read(f"name,big,{header}\n" + "".join(f"n{i},{i % 2},{i * 37 % 101}\n" for i in range(12)))
    assert [*items.attributes] == ["big"]


def test_what_may_be_an_id_is_left_out_or_pointed_out(read):
    rows = "".join(f"{i % 2},{i // 2},{i * 37 % 101},{i % 3},s{min(i, 20)},{i * 37 % 103}\n" for i in range(30))
    items = read("big,image_id,cost,shop_id,label,lipid\n" + rows)
    doubted = [note.partition(":")[0] for note in items.notes if "if it is an id" in note]
    assert [*items.attributes] == ["big", "cost", "shop_id", "label", "lipid"]
    assert doubted == ["cost, lipid", "shop_id", "label"]


def test_a_sorted_column_and_the_codes_of_a_factorial_design_are_attributes(read):
    items = read("size,colour\n" + "".join(f"{10 * i},c{i % 2}\n" for i in range(1, 13)))
    assert [*items.attributes] == ["size", "colour"]
    items = read("shape_id,colour_id\n" + "".join(f"{i // 4},{i % 4}\n" for i in range(48)))
    assert items.attributes == {"shape_id": 12, "colour_id": 4}


def test_a_column_of_train_and_test_is_the_split_whatever_its_name(read):
    items = read(ANIMALS.replace("split", "Partition"))
    assert (items.split, items.features) == (read(ANIMALS).split, read(ANIMALS).features)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",name,flies\n0,crow,1\n1,hen,1\n2,Total,2\n", "line 4: 'Total' looks like a row of totals"),
        ("name,size\ncrow,1.5\nhen,2.5\nMean,2\n", "line 4: 'Mean' looks like a row of totals"),
        ("name,flies\ncrow,TRUE\nhen,NA\ncat,FALSE\n", "line 3: column 'flies' is yes or no, but holds 'NA'"),
        ("name,weight\n" + "".join(f"n{i},{i} kg\n" for i in range(12)), "line 2: .* holds '0 kg'"),
        ("name,time\na,.\nb,.\nc,3.5\n", "line 2: .* holds '.'"),
        ("crow,3.56\nhen,2.83\ncat,5.74\n", "line 1: this looks like data"),
        ("Norms, 2020\nsize,hue\n" + "big,red\nsmall,blue\n" * 3, "line 2: this looks like a second header"),
    ],
    ids=range(7),
)
def test_what_would_be_misread_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("parts", "sizes"),
    [(None, (10, 5, 5)), (["train"] * 14 + ["test"] * 6, (9, 5, 6)), (["val"] * 6 + ["train"] * 14, (9, 6, 5))],
)
def test_a_part_that_the_split_lacks_is_drawn_large_enough_to_play(parts, sizes):
    items = dataclasses.replace(shapes(20), split=parts)
    split = split_items(items, seed=0, least=5)
    assert split.sizes == sizes and sorted(split.all.names) == sorted(items.names)
    now = dict(zip(split.all.names, split.parts, strict=True))
    assert all(now[name] == part for name, part in zip(items.names, parts or [], strict=False) if part != "train")
    assert split.all.names == split_items(items, 0, 5).all.names != split_items(items, 1, 5).all.names
    with pytest.raises(InputError, match="too few .* lower --context_size"):
        split_items(items, seed=0, least=8)


def test_a_header_can_say_what_its_column_is(read):
    rows = "".join(f"{i},{i % 3},{'-' if i % 6 == 0 else i % 2},,{i % 4},same,\n" for i in range(12))
    items = read("rank:number,legs: Number,code:category,remark:ignore,shop_id,kind,blank\n" + rows)
    assert items.attributes == {"rank": 1, "legs": 1, "code": 3, "shop_id": 4}
    assert "kind: the same for every item, left out" in items.notes


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("4.5", "", "line 3: column 'weight' is empty"),
        ("4.5", "n/a", "line 3: column 'weight' looks numeric but holds 'n/a'"),
        ("450", "450 kg", "line 4: .* '450 kg'"),
        ("hen", "Total", "line 5: 'Total' looks like a row of totals"),
        ("valid", "held", "line 4: the split is 'held'"),
        ("name,colour,flies,legs,weight,split\n", "", "line 1: this looks like data"),
    ],
)
def test_doubtful_cells_are_refused(read, old, new, cause):
    with pytest.raises(InputError, match=f"items.csv, {cause}"):
        read(ANIMALS.replace(old, new))


def test_new_items_get_the_features_of_known_ones(read):
    known = read(ANIMALS)
    new = read("Weight;legs;owner;FLIES;colour;name\n30,5;4,0;me;no;BROWN;dog\n", like=known)
    assert (new.names, new.features, new.attributes) == (["dog"], known.features, known.attributes)
    assert new.vectors[0].tolist() == pytest.approx([0, 1, 0, 0, 1, 0.305])
    assert new.notes == ["owner: left out, as the known items have no such attribute"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("colour,flies,legs,weight\ngreen,1,2,3\n", "line 2: colour is 'green', but its known values are black, brown"),
        ("colour,flies,legs,weight\nblack,2,2,3\n", "line 2: column 'flies' holds '2'"),
        ("colour,flies\nblack,1\n", "lacks columns .*: legs, weight"),
        (np.zeros((2, 5)), "5 numbers for each item, but the known items have 4 attributes in 6 features"),
    ],
)
def test_new_items_that_do_not_fit_are_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, like=read(ANIMALS))


def test_new_shapes_come_as_values_or_as_vectors(read):
    known = shapes(20, n_attributes=3, n_values=4)
    for content in ("\n".join(known.names), known.attribute_values().numpy(), known.vectors.numpy()):
        assert torch.equal(read(content, "new.txt", like=known).vectors, known.vectors)


def test_eggs_attribute_lists(read):
    items = read("# three attributes\n2 1 0\n0  0 12\n\n1 1 0 \n", "items.txt")
    assert items.attributes == {"a0": 3, "a1": 1, "a2": 2}
    assert items.attribute_values().tolist() == [[2, 1, 0], [0, 0, 1], [1, 1, 0]]
    rounds = read("2 1 0 . 0 0 12 . 1\n1 1 0 . 2 1 0 . 0\n", "rounds.txt")
    assert torch.equal(rounds.vectors, items.vectors)


def test_arrays(read):
    real = np.random.default_rng(0).normal(size=(4, 2, 3)).astype(">f4")
    assert read(real).vectors.tolist() == real.reshape(4, 6).tolist()
    assert read(np.array([[0, 1], [5, 0], [7, 1]])).features == ["a0=0", "a0=5", "a0=7", "a1"]
    assert read(np.eye(3, dtype=bool)).attributes == {"a0": 1, "a1": 1, "a2": 1}
    named = read({"vectors": real, "y": np.arange(4), "names": [*"abcd"], "split": ["train", "train", "dev", "test"]})
    assert (named.names, named.split[2], named.notes[0]) == ([*"abcd"], "val", "y: left out")
    assert read({"test": real[:1], "train": real[1:3], "valid": real[3:]}).split == ["train", "train", "val", "test"]
    rounds = np.array([[[1, 2], [3, 4]], [[3, 4], [5, 6]]])
    assert len(read({"train": rounds, "train_labels": np.zeros(2), "n_distractors": 1})) == 3
    assert read({"train": real, "train_labels": np.zeros(4)}).vectors.shape == (4, 6)
    pixels = np.arange(256, dtype=np.uint8).reshape(4, 8, 8)
    assert read(pixels).attributes == {f"a{place}": 1 for place in range(64)}


@pytest.mark.parametrize("train", [[2, 0], [True, False, True, False]])
def test_an_archive_may_give_its_split_as_rows(read, train):
    items = read({"embeddings": np.eye(4), "train": train, "validation": [3], "test": [1]})
    assert items.vectors.tolist() == np.eye(4).tolist() and items.split == ["train", "test", "train", "val"]
    with pytest.raises(InputError, match="each of the rows 0 to 3 once"):
        read({"vectors": np.eye(4), "train": train, "test": [0, 1, 3]})


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("0.5 2\n1.5 -3\n", "a.csv"),
        ('"x" "y"\n0.5 2\n1.5 -3\n', "a.txt"),
        ("0,5\t2\n1,5\t-3\n", "a.txt"),
        ("Norms, Smith and Lee\nx,y\n0.5,2\n1.5,-3", "a.txt"),
    ],
)
def test_the_name_of_a_file_does_not_decide_what_it_holds(read, text, name):
    assert read(text, name).vectors.tolist() == [[0.5, 2], [1.5, -3]]


def test_the_header_that_pandas_gives_an_array_is_no_item(read):
    assert read("0\t1\t2\n1\t0\t0\n0\t1\t1\n", "a.txt").vectors.tolist() == [[1, 0, 0], [0, 1, 1]]
    assert len(read("0\t1\t2\n2\t0\t1\n0\t1\t2\n", "a.txt")) == 3
    assert read("\t0\t1\t2\n0\t1\t0\t0\n2\t0\t1\t1\n", "a.txt").vectors.tolist() == [[1, 0, 0], [0, 1, 1]]


def test_a_first_column_that_counts_is_an_id_in_an_array_too(read):
    values = np.array([[row + 1, row % 2, row % 3] for row in range(12)])
    items = read(values)
    assert (items.attributes, items.names[:2]) == ({"a1": 1, "a2": 3}, ["1", "2"]) and "id" in items.notes[0]
    for new in (values[:2], values[:2, 1:]):
        assert torch.equal(read(new, like=items).vectors, items.vectors[:2])


def test_new_items_in_an_array_are_scaled_as_the_known_ones(read):
    known = read("w,h\n450,2.5\n30,1.5\n")
    assert read(np.array([[450, 2.5]]), like=known).vectors.tolist() == [[4.5, 2.5]]


def test_words_that_only_sound_like_totals_or_splits_are_kept(read):
    items = read("word,stage\nkind,dev\ncruel,test\nmean,test\n")
    assert (items.names, items.attributes, items.split) == (["kind", "cruel", "mean"], {"stage": 2}, None)


def test_a_column_that_is_ignored_does_not_name_the_items(read):
    assert read("remark:ignore,big\n" + "".join(f"note {i},{i % 2}\n" for i in range(12))).names[0] == "item 1"


def test_a_full_stop_makes_no_new_category(read):
    assert read("colour,big\nred,1\nRed.,0\nblue,0\n").features == ["colour=blue", "colour=red", "big"]


def test_repeated_items_are_pointed_out(read):
    assert read("a,b\nx,1\ny,0\nx,1\n").notes[-1] == "1 of 3 items have the same features as an earlier one"


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("1 2\n3 4 5\n", "a.txt", "line 2: 3 values, but the first item has 2"),
        ("1 2\n3 4\n5 x\n", "a.txt", "line 3: '5 x' is not a list"),
        ("name,id\nann,1\n", "a.csv", "no attribute columns"),
        (b"\x93NUMPY\x01", "a.npy", "cut short"),
        (np.array([{}, {}]), "a", "Python objects"),
        (np.array([[1.0, 2.0], [3.0, np.nan]]), "a", "row 2: a1 is NaN"),
        (np.zeros((0, 3)), "a", r"shape \[0, 3\]"),
        ({"p": np.eye(2), "q": np.eye(2)}, "a", "one called `vectors`; it holds p"),
        ({"x": np.eye(2), "names": ["one"]}, "a", "there are 2 items"),
    ],
)
def test_bad_files_name_their_cause(read, content, name, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name)
