import json

import pytest

from egg_icc.__main__ import main
from egg_icc.data.readers.messages import read_language
from egg_icc.errors import InputError


def saved(tmp_path, text):
    (tmp_path / "messages.csv").write_text(text)
    return tmp_path / "messages.csv"


@pytest.mark.parametrize(
    "cells",
    [
        ["3 14 3", "14", "[]"],
        ["[3, 14, 3]", "[14]", "[]"],
        ["tensor([3, 14, 3])", "tensor([14])", "tensor([])"],
        ["['ba', 'ku', 'ba']", "['ku']", "[]"],
        ["aba", "b", "[]"],
        ["AaA", "a", "[]"],
        ["Ba Ku ba", "KU", "[]"],
        ["[3. 14. 3.]", "[14.0]", "[]"],
        ["[np.int64(3), np.int64(14), np.int64(3)]", "[np.int64(14)]", "[]"],
        ["tensor([3, 14, 3], device='cuda:0')", "tensor([14], dtype=torch.int32)", "tensor([])"],
        ["010", "1", "[]"],
    ],
)
def test_ways_to_write_a_message(tmp_path, cells):
    rows = "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells))
    assert read_language(saved(tmp_path, "size,Message\n" + rows)).messages == {"message": [[0, 1, 0], [1], []]}


def test_a_bare_number_is_one_symbol_unless_the_user_says_otherwise(tmp_path):
    path = saved(tmp_path, "size,message\n1,12\n2,21\n")
    assert read_language(path).messages == {"message": [[0], [1]]}
    assert read_language(path).notes[-1].endswith("(if not, give --symbols characters)")
    assert read_language(path, symbols="characters").messages == {"message": [[0, 1], [1, 0]]}


def test_columns_can_be_chosen_and_messages_ended(tmp_path):
    path = saved(tmp_path, "colour,loss,said\nred,0.1,4 0 6\nblue,0.2,4 0 7\n")
    language = read_language(path, messages=["Said"], attributes=["colour"], eos="0")
    assert (language.attributes.tolist(), language.messages) == ([[1], [0]], {"said": [[1], [1]]})
    with pytest.raises(InputError, match="no column called message .* --messages"):
        read_language(path)


def test_the_end_symbol_is_found_among_floats_and_missed_aloud(tmp_path):
    path = saved(tmp_path, "size,message\n1,[3. 0. 5.]\n2,[3. 0. 7.]\n")
    assert read_language(path, eos="0").messages == {"message": [[1], [1]]}
    assert "none holds the end symbol '9'" in read_language(path, eos="9").notes[-1]


def test_an_attribute_that_is_asked_for_is_kept_though_it_looks_like_an_id(tmp_path):
    path = saved(tmp_path, "size,big,message\n" + "".join(f"{i},{i % 2},{i} 1\n" for i in range(12)))
    assert read_language(path).attributes.shape == (12, 1)
    assert read_language(path, attributes=["size", "big"]).attributes.shape == (12, 2)


def test_an_overlong_message_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 2: a message of 1,001 symbols"):
        read_language(saved(tmp_path, "size,message\n1," + "7 " * 1001))


def test_analyse_prints_json_and_says_how_it_read_the_file(tmp_path, capsys):
    rows = "".join(f"{12 * a + b},c{a},{b},{a} {b + 20},{b + 20} {a}\n" for a in range(5) for b in range(12))
    main(["analyse", str(saved(tmp_path, "id,colour,size,message_alice,bob_message\n" + rows))])
    output = capsys.readouterr()
    summary = json.loads(output.out)
    assert summary["items"] == 60
    for values in summary["speakers"].values():
        assert [values[name] for name in ("tre_score", "topsim", "posdis", "bosdis")] == pytest.approx([1] * 4)
    assert summary["agreement"] == {"mean": 0, "shuffled": 0}
    assert "id: an id, left out" in output.err
    assert "size: 12 categories" in output.err


@pytest.mark.parametrize("cell", ["{} {}", '"[{}, {}]"', '"tensor([{}., {}.])"'])
def test_a_column_of_lists_is_several_attributes(tmp_path, cell):
    rows = "".join(f"{cell.format(a, b)},1 2\n" for a in range(3) for b in range(2))
    language = read_language(saved(tmp_path, "input,message\n" + rows))
    assert language.attributes.tolist() == [[a, b] for a in range(3) for b in range(2)]
