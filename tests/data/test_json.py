"""Items and messages as other tools store them."""

import json
from pathlib import Path

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egg_icc import InputError
from egg_icc.__main__ import main
from egg_icc.data import read_items
from egg_icc.data.readers.captions import read_captions
from egg_icc.data.readers.messages import read_language
from egg_icc.metrics import posdis, topsim

INPUTS = Path(__file__).with_name("inputs")
ANIMALS = pd.DataFrame({"name": ["crow", "cat", "elk"], "code": ["01", "1", "01"], "weight": [1.125, 4.5, 2.0]})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("json")

    def save(content, name="t.json"):
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return folder / name

    return save


def test_lists_of_values_under_train_and_test():
    items = read_items(INPUTS / "items_by_split.json")
    assert (items.vectors.shape, items.split.count("test")) == ((36, 10), 8)
    assert items.attributes == {"tree": 4, "form": 3, "ground": 3}


@pytest.mark.parametrize(
    "text",
    [
        *(ANIMALS.to_json(orient=orient) for orient in ("records", "columns", "index", "split", "table")),
        *(ANIMALS.set_index("name").to_json(orient=orient) for orient in ("columns", "index", "split")),
        ANIMALS.to_json(orient="records", lines=True),
        ANIMALS.astype(str).to_json(orient="records", indent=2),
        json.dumps(ANIMALS.to_dict("list")),
        json.dumps({"version": 2, "items": ANIMALS.to_dict("records")}),
    ],
    ids=range(12),
)
@pytest.mark.parametrize("name", ["t.json", "t.txt"])
def test_every_layout_gives_the_same_items(saved, text, name):
    items = read_items(saved(text, name))
    assert (items.names, items.features) == (["crow", "cat", "elk"], ["code=01", "code=1", "weight"])
    assert items.vectors.tolist() == [[1, 0, 1.125], [0, 1, 4.5], [1, 0, 2]]


def test_rows_of_numbers_are_an_array_and_a_record_may_nest(saved):
    assert read_items(saved("[2, 1]\n[0, 0]\n[1, 1]\n", "t.jsonl")).attributes == {"a0": 3, "a1": 1}
    assert read_items(saved({"train": [[0.5, 1]], "test": [[1.5, 2]]})).split == ["train", "test"]
    items = read_items(saved([{"size": {"w": 0.5}, "has": ["fur", "tail"]}, {"size": {"w": 2}, "has": ["fur"]}]))
    assert (items.features, items.vectors.tolist()) == (["size.w", "has=fur", "has=tail"], [[0.5, 1, 1], [2, 1, 0]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"w": 0.5}\n\n{"w": 1.5,}\n', "line 3: not valid JSON"),
        ('{"w": 0.5}\n\n{"w": null}\n', "line 3: column 'w' is empty"),
        ('{"w": 0.5, "w": 1.5}\n{"w": 2}', "line 1: .* a key twice"),
        ('{"w": 0.5}\n[1]\n', "line 2: every row must be an object"),
        ("[[1, 2], [3]]", "row 2: 1 values, but the first row has 2"),
        ('[["w", "h"], [1, 2]]', "row 1: is this a header"),
        ('{"cat": [0.5, 1.5], "dog": [2.5, 3.5]}', "are cat, dog rows, columns, or neither"),
        ("[]", "has no rows"),
        ("[" * 100_000, "not valid JSON"),
        ('[{"a":' + "[" * 600 + "1" + "]" * 600 + "}]", "nests lists or objects more than 32 deep"),
        ('[{"a":' + '{"a":' * 2000 + "1" + "}" * 2001 + "]", "t.json"),
    ],
    ids=range(11),
)
def test_what_is_broken_or_ambiguous_is_refused_with_its_place(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_items(saved(text))


KEYS = st.sampled_from(["train", "test", "columns", "index", "message", "a", "0", ""])
LEAVES = st.sampled_from([None, True, 0, 2, 0.5, 10**30, "a", "1.2", ""])


@given(st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3)))
def test_any_json_is_read_or_refused_plainly(saved, content):
    for read in (read_items, read_language):
        try:
            assert read(saved(json.dumps(content))).notes
        except InputError as error:
            assert "t.json" in str(error)


@pytest.mark.parametrize(
    ("name", "items", "entropy"), [("corpus.jsonl", 4, 1.5), ("message_concept_pairs.jsonl", 16, 4)]
)
def test_analyse_takes_a_corpus_and_pairs_of_message_and_concepts(capsys, name, items, entropy):
    main(["analyse", str(INPUTS / name)])
    summary = json.loads(capsys.readouterr().out)
    found = summary["speakers"]["message"]
    assert (summary["items"], found.pop("entropy")) == (items, pytest.approx(entropy))
    assert {*found.values()} == {None} if name == "corpus.jsonl" else found["topsim"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "messages"),
    [
        ("[1400]\n[]\n[7]\n", [[1], [], [0]]),
        ("[4, 9]\n", [[0, 1]]),
        ("[4, 9]\n[9, 4]\n", [[0, 1], [1, 0]]),
        ("[]\n", [[]]),
    ],
)
def test_any_corpus_that_export_writes_is_read(saved, text, messages):
    language = read_language(saved(text, "corpus.jsonl"))
    assert (language.attributes, language.messages) == (None, {"message": messages})


@pytest.mark.parametrize("gap", ["null", "NaN", "Infinity", '"n/a"'])
def test_a_gap_in_a_message_is_no_symbol(saved, gap):
    with pytest.raises(InputError, match="line 2: a symbol of this message is missing"):
        read_language(saved(f"[1, 2]\n[3, {gap}]\n", "t.jsonl"))


def test_a_corpus_may_be_one_list(saved):
    assert read_language(saved("[[4, 9, 4], [9]]", "t.jsonl")).messages == {"message": [[0, 1, 0], [1]]}


def test_concepts_in_any_order_and_number_are_a_set(saved):
    language = read_language(saved('["1.2", "5.7"]\n["2", "7"]\n["2.1", "7.5"]\n["3", "6"]\n', "t.jsonl"))
    assert language.attributes.tolist() == [[1, 0, 1], [0, 0, 1], [1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("mark", ".-_")
def test_numbers_may_be_joined_by_a_mark(saved, mark):
    language = read_language(saved((INPUTS / "dotted_messages.csv").read_text().replace(".", mark), "t.csv"), eos="0")
    said = torch.tensor(language.messages["message"])
    assert (topsim(language.attributes, said), posdis(language.attributes, said)) == pytest.approx((1, 1))


@pytest.mark.parametrize(
    ("cells", "lengths"), [(["3.10", "3.1", "3.0"], [2, 2, 2]), (["3.0", "14.0", "3.0"], [1, 1, 1])]
)
def test_two_dotted_symbols_differ_from_one_that_was_saved_as_a_float(saved, cells, lengths):
    path = saved("size,message\n" + "".join(f"{n}.5,{cell}\n" for n, cell in enumerate(cells)), "t.csv")
    said = read_language(path).messages["message"]
    assert [*map(len, said)] == lengths and len({*map(tuple, said)}) == len({*cells})


@pytest.mark.parametrize(
    ("cells", "lengths", "note"),
    [
        (["黑色的狗", "白色的猫", "狗 猫"], [3, 3, 2], "each word, as ICU"),
        (["หมาสีดำ", "แมวสีขาว", "หมา แมว"], [3, 3, 2], "each word, as ICU"),
        (["黑色的狗", "白猫", "狗"], [4, 2, 1], "each character"),
        (["黑色的 狗", "白色的 猫", "狗"], [2, 2, 1], "each word"),
    ],
)
def test_a_script_without_spaces_is_split_and_the_note_says_how(cells, lengths, note):
    language = read_language(pd.DataFrame({"size": [0.5, 1.5, 2.5], "message": cells}))
    assert [*map(len, language.messages["message"])] == lengths and note in language.notes[-1]


def test_captions_may_be_json_lines(saved):
    path = saved('{"file_name": "a.jpg", "text": ["a dog", "a pet"]}\n', "metadata.jsonl")
    assert read_captions(path).texts == {"a.jpg": ["a dog", "a pet"]}


def test_a_corpus_has_no_lexicon(capsys):
    with pytest.raises(SystemExit):
        main(["lexicon", str(INPUTS / "corpus.jsonl")])
    assert "this file has only messages" in capsys.readouterr().err
