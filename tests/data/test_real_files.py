"""Small files, each of a kind that researchers really have."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from egg_icc import Config, InputError, ReferenceGame, train
from egg_icc.__main__ import main
from egg_icc.data import Rounds, read_items, shapes
from egg_icc.data.readers import typed
from egg_icc.data.readers.captions import read_captions
from egg_icc.data.readers.messages import read_language
from egg_icc.data.splits import split_items
from egg_icc.engine import Interaction
from egg_icc.games import reference, repeated
from egg_icc.games.repeated.trials import recorded_trials
from egg_icc.metrics import posdis, topsim
from tests.tiny import TINY_AGENTS, agents

INPUTS = Path(__file__).with_name("inputs")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def test_long_norms_and_ticks_are_the_same_five_items():
    long, ticks = (read_items(INPUTS / name) for name in ("long_norms.tsv", "ticks_and_blanks.tsv"))
    assert long.vectors.shape == (5, 8) and (long.names, long.features) == (ticks.names, ticks.features)
    assert torch.equal(long.vectors, ticks.vectors) and long.vectors[0].tolist() == [0, 1, 0, 0, 1, 0, 0, 1]


def test_a_long_table_may_have_more_columns_other_headers_weights_and_new_items(saved):
    text = "Domain,Animal,Says,Count,Remark\nbird,wren,is small,12,\nbird,wren,flies,30,x\nfish,carp,is small,2,\n"
    items = read_items(saved(text), columns="name=animal feature=says")
    assert (items.features, items.vectors.tolist()) == (["flies", "is small"], [[1, 1], [0, 1]])
    weighed = read_items(saved(text), columns={"name": "Animal", "feature": "Says", "value": "Count"})
    assert weighed.vectors.flatten().tolist() == pytest.approx([3, 1.2, 0, 0.2])
    assert read_items(saved("concept,feature\nbat,Flies\n"), like=items).vectors.tolist() == [[1, 0]]
    with pytest.raises(InputError, match="line 2: the known items have no feature 'digs'"):
        read_items(saved("concept,feature\nmole,digs\n"), like=items)


@pytest.mark.parametrize("name", ["split_set.csv", "split_is_test.csv"])
def test_a_split_under_another_name_is_the_split(name):
    items = read_items(INPUTS / name)
    assert items.split == ["train"] * 20 + ["test"] * 10 and [*items.attributes] == ["colour", "shape", "legs", "w"]


def test_a_doubtful_split_is_refused_with_a_flag_that_works(saved):
    path = saved("size,set\n1.5,train\n2.5,novel\n3.5,train\n")
    with pytest.raises(InputError, match="line 3: the split is 'novel'.*--columns category=set"):
        read_items(path)
    assert read_items(path, columns="category=set").attributes == {"size": 1, "set": 2}
    assert read_items(saved("size,vehicle\n1.5,train\n2.5,bus\n")).split is None


def test_a_given_split_that_leaks_is_counted_aloud_and_in_the_result(tmp_path, capsys):
    items = read_items(INPUTS / "dups_split.csv")
    trained = {tuple(row) for row, part in zip(items.vectors.tolist(), items.split, strict=True) if part == "train"}
    held = [
        tuple(row) in trained for row, part in zip(items.vectors.tolist(), items.split, strict=True) if part != "train"
    ]
    reference.main([f"--dataset={INPUTS / 'dups_split.csv'}", "--hidden=8", "--n_epochs=1", f"--out={tmp_path}"])
    warning = json.loads((tmp_path / "result.json").read_text())["data_warning"]
    assert f"{sum(held)} of {len(held)} validation and test" in warning and warning in capsys.readouterr().err


@given(st.lists(st.integers(1, 4), min_size=15, max_size=40), st.integers(0, 9))
def test_a_split_that_we_draw_keeps_equal_items_together(repeats, seed):
    items = shapes(len(repeats))
    vectors = items.vectors.repeat_interleave(torch.tensor(repeats), 0)
    split = split_items(type(items)(vectors, [""] * len(vectors), items.schema), seed, 2, True)
    assert sum(len(part.unique(dim=0)) for part in (split.train, split.val, split.test)) == len(repeats)
    assert min(split.sizes) >= 2 and sum(split.sizes) == len(vectors)


def test_what_only_looks_like_a_name_an_id_or_a_constant_is_an_attribute(saved):
    assert read_items(INPUTS / "item_attr.csv").attributes["item"] == 3
    assert read_items(INPUTS / "case_cat_only.csv").features[-3:] == ["geno=AA", "geno=Aa", "geno=aa"]
    assert read_items(saved("g,w\nAb,1.5\naB,2\nx,3\n"), columns="exact=g").attributes["g"] == 3
    assert read_items(INPUTS / "vec_col.csv").vectors[0, -3:].tolist() == pytest.approx([0.36, -1.08, -1.91])
    items = read_items(INPUTS / "multi_valued.csv")
    first = [name for name, value in zip(items.features, items.vectors[0], strict=True) if value]
    assert first == ["colour=green", *(f"features={one}" for one in "cdhi")]
    assert torch.equal(read_items(saved("colour,features\ngreen,i;h;d;c\n"), like=items).vectors, items.vectors[:1])


@pytest.mark.parametrize(
    ("name", "cause", "way_out", "n_items"),
    [
        ("stats_minmax.csv", "line 35: 'Max' looks like a row of totals.*--columns name=", "name=name", 34),
        ("noheader_rarefirst.csv", "line 1: this looks like data.*--columns name=thing0", "name=thing0", 29),
        ("R_NA_text.csv", r"line 5: column 'colour' is empty \('NA'\).*--columns ignore=colour", "ignore=colour", 30),
    ],
)
def test_what_is_ambiguous_is_refused_with_a_flag_that_settles_it(name, cause, way_out, n_items):
    with pytest.raises(InputError, match=cause):
        read_items(INPUTS / name)
    assert len(read_items(INPUTS / name, columns=way_out)) == n_items


@pytest.mark.parametrize("factor", [1, 1e-4 / 1980])
@pytest.mark.parametrize("suffix", ["csv", "npy"])
def test_columns_on_any_scale_read_as_if_standardised(tmp_path, factor, suffix):
    frame, path = pd.read_csv(INPUTS / "years.csv") * factor, tmp_path / f"items.{suffix}"
    frame.to_csv(path, index=False) if suffix == "csv" else np.save(path, frame.to_numpy())
    items = read_items(path)
    training = frame[np.array(items.split) == "train"]
    assert items.vectors.numpy() == pytest.approx(
        ((frame - training.mean()) / training.std(ddof=0)).to_numpy(), abs=0.02
    )
    assert torch.equal(read_items(path, like=items).vectors, items.vectors)


def test_agents_learn_the_years(tmp_path):
    config = Config(dataset=INPUTS / "years.csv", n_epochs=15, out=tmp_path, quiet=True)
    assert train(config).result["val"]["trained"]["mean"] > 0.5


def test_a_number_of_two_values_keeps_its_scale(saved):
    known = read_items(saved("name,dose:number\na,0\nb,100\n"))
    assert read_items(saved("name,dose\na,1\nb,100\n"), like=known).vectors.flatten().tolist() == pytest.approx(
        [0.01, 1]
    )


def test_the_format_of_eggs_external_game():
    vectors = read_items(INPUTS / "vector_label_prose.data").vectors
    assert vectors.tolist() == [[a, b, c] for a in (0, 1) for b in (0, 1) for c in (0, 1)]


@pytest.mark.parametrize(("names", "encoding"), [(["кошка", "собака"], "cp1251"), (["からす", "黒い犬"], "shift_jis")])
def test_other_encodings_are_refused_until_they_are_named(saved, names, encoding):
    text = "name,weight\n" + "".join(f"{name},{i}.5\n" for i, name in enumerate(names * 3))
    for content in (text.encode(encoding), text.encode() + b"\xe9,1\n"):
        with pytest.raises(InputError, match="--encoding"):
            read_items(saved(content))
    assert read_items(saved(text.encode(encoding)), encoding=encoding).names[:2] == names


CELLS = {
    "colour": st.sampled_from(["red", "dark blue", "grün"]),
    "flies": st.booleans(),
    "legs": st.sampled_from([0, 2, 4]),
    "weight": st.integers(1, 9999).map(lambda hundredths: hundredths / 100),
}
SPELLINGS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=1, startcol=2, engine="openpyxl"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "pandas": lambda frame, path: frame.to_csv(path),
    "r": lambda frame, path: frame.to_csv(path, sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "excel": lambda frame, path: frame.to_csv(
        path, sep=";", decimal=",", index=False, encoding="cp1252", lineterminator="\r\n"
    ),
    "unicode": lambda frame, path: frame.rename(columns=str.title).to_csv(
        path, sep="\t", index=False, encoding="utf-16"
    ),
}


@settings(max_examples=80)
@given(st.lists(st.fixed_dictionaries(CELLS), min_size=4, max_size=25), st.sampled_from(list(SPELLINGS)))
def test_a_random_table_reads_alike_in_every_spelling(tmp_path_factory, rows, spelling):
    frame, folder = (
        pd.DataFrame([{"name": f"thing {i}", **row} for i, row in enumerate(rows)]),
        tmp_path_factory.mktemp("t"),
    )
    frame.to_csv(folder / "clean.csv", index=False)
    SPELLINGS[spelling](frame, folder / f"other.{spelling}")
    clean, other = read_items(folder / "clean.csv"), read_items(folder / f"other.{spelling}")
    assert other.names == clean.names and other.has_attributes_of(clean) and torch.equal(other.vectors, clean.vectors)
    assert clean.vectors[:, clean.features.index("flies")].tolist() == frame.flies.tolist()


def test_a_workbook_of_several_sheets_needs_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name, n in (("Old norms", 2), ("New norms", 3), ("Blank", 0)):
            pd.DataFrame({"size": np.arange(n) + 0.5} if n else {}).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="one of old_norms, new_norms with --columns sheet=NAME"):
        read_items(tmp_path / "book.xlsx")
    assert len(read_items(tmp_path / "book.xlsx", columns=["sheet=New norms"])) == 3


@pytest.mark.parametrize("spelling", ["xlsx", "parquet"])
def test_packed_tables_are_refused_when_damaged_or_too_large(tmp_path, monkeypatch, spelling):
    path = tmp_path / f"t.{spelling}"
    SPELLINGS[spelling](pd.DataFrame({"note": ["x" * 500] * 100, "size": 1.5}), path)
    monkeypatch.setattr(typed, "MAX_UNPACKED_BYTES", 40_000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_items(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short, damaged"):
        read_items(path)


def test_a_sheet_with_one_far_cell_is_refused_unread(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="limit of 30,000,000 cells"):
        read_items(tmp_path / "far.xlsx")


def measured(path, measure, **options):
    language = read_language(path, **options)
    (said,) = language.messages.values()
    return len(said), measure(language.attributes, said)


def test_tables_of_messages():
    assert measured(INPUTS / "objects_dump.msg", posdis) == (9, pytest.approx(1))
    assert measured(INPUTS / "blank_messages.csv", topsim) == (9, pytest.approx(1))
    assert "9 lack a message" in read_language(INPUTS / "blank_messages.csv").notes[0]
    assert measured(INPUTS / "game_number.csv", posdis)[1] == pytest.approx(0)
    assert measured(INPUTS / "messages_with_extras.csv", topsim)[1] == pytest.approx(1)


def test_na_is_no_message_but_na_is_a_word(saved):
    assert len(read_language(saved("size,message\n1.5,NA\n2.5,na\n3.5,ka lu\n")).attributes) == 2


def test_places_or_speakers_is_for_the_user_to_say(capsys):
    path = INPUTS / "messages_by_position.csv"
    with pytest.raises(InputError, match="--columns message=msg_0,msg_1 or --messages msg_0 msg_1"):
        read_language(path)
    assert len(read_language(path, messages=["msg_0", "msg_1"]).messages) == 2
    main(["analyse", str(path), "--columns", "message=msg_0,msg_1"])
    out, err = capsys.readouterr()
    assert json.loads(out)["speakers"]["message"]["posdis"] == pytest.approx(1) and len(err.splitlines()) == 1


@pytest.mark.parametrize("one_hot", [False, True])
def test_a_stored_interaction_is_read_with_its_attributes_and_lengths(tmp_path, one_hot):
    items = shapes(12, 2, 4)
    values = items.attribute_values()
    said = torch.cat([values + 1, torch.zeros(12, 1).long(), torch.randint(5, (12, 1))], 1)
    message = torch.eye(5)[said] if one_hot else said
    torch.save(Interaction(items.vectors, None, None, {}, message, None, torch.full((12,), 3.0), {}), tmp_path / "logs")
    language = read_language(tmp_path / "logs")
    assert language.attributes.tolist() == values.tolist() and language.messages["message"] == (values + 1).tolist()


def test_our_own_games_interaction_is_read(tmp_path):
    logs = ReferenceGame(agents()).eval()(*next(iter(Rounds(shapes(30, 3, 5).vectors))))[1]
    torch.save(logs, tmp_path / "logs")
    assert read_language(tmp_path / "logs").attributes.shape == (30, 3)


def test_a_stored_interaction_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save(Interaction(Payload(), *[None] * 6, {}), tmp_path / "logs")
    with pytest.raises(InputError, match="holds more than an Interaction"):
        read_language(tmp_path / "logs")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "first", "note"),
    [
        ("replay_other_headers.csv", "the pointy one", "gameid as game"),
        ("replay_chat.csv", "the pointy one a long tail", "a chat log of 8 trials"),
        ("replay_pilot_row.csv", "the pointy one", "left out, such as line 2"),
    ],
)
def test_recorded_games(name, first, note):
    trials, (said,) = recorded_trials(INPUTS / name)
    assert [(one.game, one.target, one.repetition) for one in trials] == [
        (game, target, repetition) for game in ("g1", "g2") for repetition in (1, 2) for target in ("kite", "drum")
    ]
    assert trials[0].message == first and note in said


def test_a_target_has_one_spelling_and_na_is_none(saved):
    trials, (said,) = recorded_trials(saved((INPUTS / "r_float.csv").read_text() + "1,6,NA,w\n"))
    assert len(trials) == 6 and len({one.target for one in trials}) == 3 and "line 8" in said


def test_a_replay_takes_any_headers_and_roles_and_stores_how_it_read_them(saved, tmp_path, capsys):
    text = (INPUTS / "replay_chat.csv").read_text().replace("speaker", "guide")
    path = saved(text.replace("game,trial,role,target,message", "Pair,Turn,Who,Picture,Said"))
    flags = [f"--replay={path}", "--n_steps=1", "--pretrain_epochs=1", f"--out={tmp_path}/out", "--columns"]
    flags += ["game=pair", "trial=turn", "target=picture"]
    for cause, more in [
        ("--columns message=THEIRS", "message=said"),
        ("--columns role=THEIRS", "role=who"),
        ("--columns describer=ROLE", "describer=guide"),
    ]:
        with pytest.raises(SystemExit):
            repeated.main(flags)
        assert cause in capsys.readouterr().err
        flags.append(more)
    repeated.main(flags)
    (note,) = json.loads((tmp_path / "out" / "config.json").read_text())["data_notes"]
    assert "12 rows" in note and "Said as message" in note and note in capsys.readouterr().err


def test_captions_take_columns_too(saved):
    captions = read_captions(saved("Foto,Text,Art\na.jpg,ein Hund,Tier\n"), "file_name=foto caption=text category=art")
    assert (captions.texts, captions.categories) == ({"a.jpg": ["ein Hund"]}, {"a.jpg": "tier"})


def test_a_run_says_in_one_line_how_it_read_its_file_and_stores_that(tmp_path, capsys):
    settings = {"dataset": INPUTS / "item_attr.csv", "columns": ["ignore=W", "number=legs"], "quiet": False}
    run = train(Config(**TINY_AGENTS | settings, out=tmp_path))
    notes = json.loads((tmp_path / "config.json").read_text())["data_notes"]
    assert "; ".join(notes) in capsys.readouterr().err and "30 items" in notes[-1]
    assert run.items.all.attributes["legs"] == 1 and "w" not in run.items.all.attributes
    with pytest.raises(InputError, match="the header lacks height"):
        read_items(INPUTS / "item_attr.csv", columns="ignore=height")
