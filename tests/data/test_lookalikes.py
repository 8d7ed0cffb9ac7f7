"""Files that look like another kind. Each is read as what it is, or refused with words that settle it."""

import openpyxl
import pandas as pd
import pytest

from egg_icc import Config, InputError, train
from egg_icc.data import read_items
from egg_icc.data.readers.messages import read_language
from tests.tiny import TINY_AGENTS


@pytest.fixture
def table(tmp_path):
    def save(header, row, n=30):
        (tmp_path / "t.csv").write_text("\n".join([header, *map(row, range(n))]), "utf-8")
        return tmp_path / "t.csv"

    return save


def test_a_column_called_feature_does_not_make_a_table_long(table):
    path = table("name,colour,feature", lambda i: f"n{max(i, 1)},{'rgb'[i % 3]},{'pq'[i % 2]}")
    assert read_items(path).vectors.shape == (30, 5)
    path = table("item,colour,property", lambda i: f"{['cup', 'box', 'hat'][i % 3]},{'rgb'[i // 6]},{'pq'[i % 2]}", 18)
    with pytest.raises(InputError, match="feature=property or category=property"):
        read_items(path)
    assert len(read_items(path, columns="category=property")) == 18
    assert len(read_items(path, columns="feature=property")) == 3


def test_a_long_table_keeps_its_split_and_asks_about_a_column_of_yes_and_no(table):
    path = table("concept,feature,set", lambda i: f"c{i // 3},f{i % 7},{'test' if i < 6 else 'train'}")
    assert read_items(path).split == ["test"] * 2 + ["train"] * 8
    path = table("concept,feature,present", lambda i: f"c{i // 3},f{i % 3},{i % 2}")
    with pytest.raises(InputError, match="value=present"):
        read_items(path)
    assert read_items(path, columns="value=present").vectors[0].tolist() == [0, 1, 0]
    with pytest.raises(InputError, match=r"line 6.*'\?'"):
        read_items(table("concept,feature,value", lambda i: f"c{i // 3},f{i % 3},{'?' if i == 4 else i}"))


@pytest.mark.parametrize(("name", "part"), [("train", "train"), ("is_valid", "val"), ("training", "train")])
def test_a_column_that_could_be_the_split_or_a_feature_is_asked_about(table, name, part):
    path = table(f"colour,{name}", lambda i: f"{'rgb'[i % 3]},{int(i > 5)}")
    with pytest.raises(InputError, match=f"split={name} or number={name}"):
        read_items(path)
    assert read_items(path, columns=f"split={name}").split.count(part) == 24
    assert name in read_items(path, columns=f"number={name}").features


def test_train_beside_test_is_no_feature(table):
    items = read_items(table("colour,train,test", lambda i: f"{'rgb'[i % 3]},{int(i > 5)},{int(i <= 5)}"))
    assert items.split.count("test") == 6 and len(items.features) == 3


def test_utf8_with_a_stray_byte_is_refused(tmp_path):
    rows = b"".join(b"n%d,%s\n" % (i, "café".encode() if i < 3 else b"tea") for i in range(40))
    (tmp_path / "t.csv").write_bytes(b"name,drink\n" + rows + b"last,caf\xe9\n")
    with pytest.raises(InputError, match="encoding is mixed"):
        read_items(tmp_path / "t.csv")


def test_short_words_and_genotypes_are_categories(table):
    assert len(read_items(table("side", lambda i: ["up", "Up", "UP", "down"][i % 4])).features) == 2
    assert len(read_items(table("gene,n", lambda i: f"{i % 2}|{i // 2 % 2},{i % 3}")).features) == 7


def test_lists_keep_their_order_and_refuse_gaps(table):
    items = read_items(table("v,n", lambda i: f'"{["0.1,2.5", "2.5,0.1"][i % 2]}",{i % 3}'), columns="list=v")
    assert items.features[:2] == ["v_0", "v_1"]
    for cell, gap in (('"[0.5, 3]"', '"[nan, 3]"'), ("fur;tail", "NA")):
        with pytest.raises(InputError, match="line 6"):
            read_items(table("v,n", lambda i, cell=cell, gap=gap: f"{gap if i == 4 else cell},{i % 3}"))


def test_the_flag_that_an_error_suggests_works(table):
    for header, name in (("legs:number", "legs"), ('"size, cm"', "size,_cm")):
        path = table(f"colour,{header}", lambda i: f"{'rgb'[i % 3]},{i or ''}")
        with pytest.raises(InputError, match=f"ignore={name}"):
            read_items(path)
        assert len(read_items(path, columns=f"ignore={name}").features) == 3


def test_packed_tables_have_empty_sheets_short_lists_and_their_own_row_numbers(tmp_path):
    book = openpyxl.Workbook(write_only=True)
    sheet, _ = book.create_sheet("a"), book.create_sheet("b")
    for row in (["colour", "size"], ["r", 1.5], ["g", 2.5], ["b", 3.5], ["r", "big"]):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="line 5"):
        read_items(tmp_path / "t.xlsx")
    pd.DataFrame({"has": [["fur"], ["tail"]] * 9 + [["fur", "tail"]]}).to_parquet(tmp_path / "t.parquet")
    assert read_items(tmp_path / "t.parquet").features == ["has=fur", "has=tail"]


def test_messages_with_a_subject_padding_or_renamed_columns(table):
    path = table("subject,verb,m1,m2", lambda i: f"{'abc'[i % 3]},{'pq'[i % 2]},{i % 4 if i else 'NA'},NA", 12)
    language = read_language(path, columns="message=m1,m2")
    assert language.attributes.shape == (11, 2) and {*map(len, language.messages["message"])} == {1}
    chosen = read_language(path, messages=["m1"], attributes=["verb"], columns="message=m1 category=verb")
    assert chosen.attributes.shape == (11, 1)


def test_a_run_resumes_on_the_reading_that_it_began_with(table, tmp_path):
    path = table("colour,height", lambda i: f"{'rgb'[i % 3]},{1.7 + i / 1000:.4f}", 60)
    assert read_items(path).features[-1].startswith("(height - ")
    settings = {**TINY_AGENTS, "dataset": str(path), "out": str(tmp_path / "run"), "n_epochs": 1}
    assert train(Config(**settings, standardise="off")).items.all.features[-1] == "height"
    assert train(Config(**settings, resume=True, columns="number=height")).config.standardise == "off"
    with pytest.raises(InputError, match="data has changed"):
        train(Config(**settings, resume=True, columns="ignore=colour"))


def test_a_header_with_a_hash_is_no_place_of_a_message(table):
    path = table("colour,message,message#x", lambda i: f"{'rgb'[i % 3]},{i} 2,{i} 1")
    assert [*read_language(path).messages] == ["message", "message#x"]


def test_a_long_vector_in_one_cell_is_read(tmp_path):
    pd.DataFrame({"v": [[2**-10] * 8000, [2**-12] * 8000]}).to_parquet(tmp_path / "t.parquet")
    assert read_items(tmp_path / "t.parquet", standardise=False).vectors.tolist() == [[2**-10] * 8000, [2**-12] * 8000]


def test_items_that_are_nearly_all_equal_are_refused(table, tmp_path):
    config = Config(dataset=str(table("big", lambda i: str(i % 2))), out=str(tmp_path / "run"))
    with pytest.raises(InputError, match="too few for a context of 5 distinct items"):
        train(config)
