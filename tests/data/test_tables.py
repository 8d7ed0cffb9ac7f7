import csv
import io
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egg_icc.data.readers import tables
from egg_icc.data.readers.delimited import parse_delimited
from egg_icc.data.readers.options import with_roles
from egg_icc.data.readers.sources import read_table
from egg_icc.data.readers.text import read_text
from egg_icc.errors import InputError
from egg_icc.store.tables import to_csv

TEXT = "name,note\ncafé,“thé”\n"


def parse_table(text, path, required=()):
    return with_roles(parse_delimited(text, path, required), [(name, name) for name in required])


def cells_of(table):
    return {column.name: column.cells for column in table.columns}


def read_as(method, table, name):
    return getattr(table, method)(table.find(name))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_and_line_ends(tmp_path, encoding, end):
    (tmp_path / "t").write_bytes(TEXT.replace("\n", end).encode(encoding))
    assert read_text(tmp_path / "t") == TEXT


@given(st.text(st.characters(exclude_categories=["C", "M"]), min_size=1, max_size=12), st.integers(0, 30))
def test_utf8_is_never_taken_for_another_encoding(tmp_path_factory, word, n_rows):
    text, path = (
        unicodedata.normalize("NFC", f"name,size\n{word},1\n" + "thing,2\n" * n_rows),
        tmp_path_factory.mktemp("t") / "t",
    )
    for content in (text, text.replace(word, "浇肥稗驹")):
        path.write_bytes(content.encode())
        assert read_text(path) == content


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04...", "workbook"),
        (b"a,b\n10,\x00\x01", "line 2: holds the control character"),
        ("café,thé\n".encode() * 5 + b"\xe9,a\n", "the encoding is mixed"),
        ("ab\ncd".encode("utf-16")[:-1], "cut short"),
        (b"x" * 2000, "larger than the limit"),
    ],
)
def test_what_is_not_text_is_refused(tmp_path, content, cause):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path / "t", max_bytes=1000)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match=f"cannot read .*{path.name}"):
            read_table(path, [])


@pytest.mark.parametrize("required", [(), ("shoe_size",)])
@pytest.mark.parametrize(
    "text",
    [
        "name,shoe_size,hat\nann,1.5,a\nbo,1200,b\n",
        "name\tshoe_size\that\nann\t1.5\ta\nbo\t1,200\tb",
        "Name ; Shoe Size ; HAT\nann ; 1,5 ; a\nbo ; 1.200 ; b\n",
        "sep=;\nname;shoe-size;hat\nann;1,50;a\nbo;1 200;b\n",
        'Survey, 2024\n\nname,shoe_size,hat\n\nann,"1,5",a\n,,\nbo,12e2,b\n',
        "Survey;;;;\n;;;;\n;name;shoe_size;hat;\n;ann;1.5;a;\n;bo;1200;b;\n",
        "name,shoe_size,hat\nann,1.5,a\nName,Shoe Size,HAT\nbo,1200,b\n",
        "Sizes from Smith, Jones, and Lee\nname,shoe_size,hat\nann,1.5,a\nbo,1200,b\n",
        "Sizes\nSmith, Jones, Lee, and Wu, 2020\n\nname,shoe_size,hat\nann,1.5,a\nbo,1200,b\n",
        "name, shoe size, hat\nann,1.5,a\nbo,1200,b\n",
        '"name" "shoe size" "hat"\n"ann" 1.5 "a"\n"bo" 1200 "b"\n',
    ],
)
def test_layouts_read_alike(text, required):
    table = parse_table(text, "t.csv", required)
    assert table.header == ["name", "shoe_size", "hat"]
    assert (cells_of(table)["name"], read_as("numbers", table, "shoe_size"), cells_of(table)["hat"]) == (
        ["ann", "bo"],
        [1.5, 1200],
        ["a", "b"],
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "is empty"),
        ("a,b\n", "no rows"),
        ("x,b\n1,2\n", "the header lacks a; it has x, b"),
        ("a,A\n1,2\n", "two columns are called 'a'"),
        ("a,,b\n1,2,3\n", "column 2 has values but no name"),
        ("a,b\n1,2\n\n3\n4,5\n", "line 4: the header has 2 cells, and this row 1"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: .*this row 3; put quotes"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3: a quote opens"),
        ('b,a\n"two\nlines",1\nx,one\n', "line 4: column 'a' holds 'one', not a number"),
        ("a;b\n1,250;x\n7;y\n", "line 2: .* decimals or thousands"),
        ("a;b\n1,5;x\n2.5;y\n", "line 3: .* other decimal mark"),
        ("a,b\n1e999,x\n", "too large"),
        ("a,b\n1.5,x\n", "not a whole number"),
        ("a,b\n,x\n", "line 2: column 'a' is empty"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(text, cause):
    with pytest.raises(InputError, match=f"t.csv.*{cause}"):
        read_as("integers", parse_table(text, "t.csv", required=["a"]), "a")


@pytest.mark.parametrize("delimiter", ["\t", " "])
def test_the_row_names_of_r_are_an_unnamed_first_column(delimiter):
    table = parse_table("size,hat\nann,1.5,a\nbo,12,b\n".replace(",", delimiter), "t")
    assert cells_of(table) == {"": ["ann", "bo"], "size": ["1.5", "12"], "hat": ["a", "b"]}


@pytest.mark.parametrize(
    "text",
    [
        'animal, main colour\ndog, dark brown\ncat, black\n"hen, wild", red\nelk, grey\n',
        "animal, main colour\ndog,dark brown\ncat,black\nhen,black\nelk,grey\n",
        "animal\tcolour, main\ndog\tdark brown\ncat\tblack\nhen\tred\nelk\tgrey\n",
        "animal colour\ndark brown\nlight grey\npale red\ndeep blue\n",
    ],
)
def test_spaces_and_commas_in_a_header_lose_no_row(text):
    table = parse_table(text, "t.csv")
    assert table.lines == [2, 3, 4, 5]
    assert table.columns[0].cells[0] in ("dog", "dark brown")


def test_a_mark_in_the_cells_of_one_column_is_no_delimiter():
    assert cells_of(parse_table("has\na|b\na\nb|c\na\nb\n", "t.csv")) == {"has": ["a|b", "a", "b|c", "a", "b"]}
    assert parse_table("colour,has\n" + "green,a;b;c;d\n" * 20, "t.csv").header == ["colour", "has"]


def test_a_header_may_hold_numbers():
    assert len(parse_table("land,region,2019,2020\nPeru,south,1,2\nChile,south,3,4\n", "t").columns) == 4
    assert parse_table("name,400,450\nann,1,2\nbo,3,4\n", "t").header == ["name", "400", "450"]


def test_joined_files_may_each_have_a_byte_order_mark(tmp_path):
    (tmp_path / "t").write_bytes("a,b\n1,2\n".encode("utf-8-sig") * 2)
    assert cells_of(read_table(tmp_path / "t", [])) == {"a": ["1", "1"], "b": ["2", "2"]}


def test_a_table_may_stand_in_a_code_fence(tmp_path):
    (tmp_path / "t.csv").write_text("```csv\nname,size\nann,1.5\nbo,1200\n```\n")
    assert cells_of(read_table(tmp_path / "t.csv", [])) == {"name": ["ann", "bo"], "size": ["1.5", "1200"]}


def test_other_columns_settle_the_decimal_mark():
    assert read_as("numbers", parse_table("a;b\n1,250;0,5\n", "t"), "a") == [1.25]
    assert read_as("numbers", parse_table("a;b\n1,250;0.5\n", "t"), "a") == [1250]


def test_the_limit_on_cells(monkeypatch):
    monkeypatch.setattr(tables, "MAX_CELLS", 5)
    with pytest.raises(InputError, match="limit of 5 cells"):
        parse_table("a,b\n1,2\n3,4\n", "t")


@given(st.lists(st.text("abe01 ,;|\t\n\"'=-é", max_size=12), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_any_text_that_we_write_reads_back(cells, delimiter):
    written = to_csv(["trial", "message"], enumerate(cells))
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter, lineterminator="\n").writerows(csv.reader(io.StringIO(written)))
    table = parse_table(saved.getvalue(), "t", required=["trial", "message"])
    assert cells_of(table)["message"] == [cell.strip() for cell in cells]
    assert read_as("integers", table, "trial") == [*range(len(cells))]


@settings(max_examples=300)
@given(
    columns=st.lists(
        st.sampled_from(["red|dark blue|green", "0|1", "0.5|12.25|7", "dog|cat|sea lion|elk|hen|yak"]),
        min_size=2,
        max_size=5,
    ),
    n_rows=st.integers(3, 12),
    delimiter=st.sampled_from([",", ", ", ";", "; ", "\t", " | "]),
    header_delimiter=st.sampled_from(["{}", "{} "]),
    title=st.sampled_from(["", "Norms\n", "Our norms of 2020\n\n"]),
    random=st.randoms(),
)
def test_an_ordinary_table_keeps_its_header_and_every_row(columns, n_rows, delimiter, header_delimiter, title, random):
    header = ["kind", "main colour", "size", "body shape", "age"][: len(columns)]
    rows = [[random.choice(values.split("|")) for values in columns] for _ in range(n_rows)]
    lines = [header_delimiter.format(delimiter).join(header), *map(delimiter.join, rows)]
    table = parse_table(title + "\n".join(lines), "t.csv")
    assert table.header == [name.replace(" ", "_") for name in header]
    assert [[*row] for row in zip(*cells_of(table).values(), strict=True)] == rows


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_title_does_not_make_the_mark_within_sets_the_delimiter(delimiter):
    text = f"Study 1, pilot\n\nname{delimiter}has\n" + f"cat{delimiter}fur;tail;claws\n" * 20
    assert parse_table(text, "t.csv").header == ["name", "has"]


@pytest.mark.parametrize(("header", "row"), [("Height, cm", "{},25"), ("Name", "cat {}")])
def test_commas_in_the_title_the_header_and_the_numbers_are_no_delimiter(header, row):
    text = f"Study 1, pilot\n\n{header};Weight, kg\n" + "".join(f"{row.format(n)};{n},5\n" for n in range(20))
    assert [column.heading for column in parse_table(text, "t.csv").columns] == [header, "Weight, kg"]
