"""Recorded games, from one flat table and from linked ones."""

import hashlib
import shutil
from pathlib import Path

import pandas as pd
import pytest

from egg_icc import InputError
from egg_icc.__main__ import main
from egg_icc.data import refbank
from egg_icc.data.fetching import checksums
from egg_icc.data.readers.picture_files import named_pictures, open_picture, pictures_beside
from egg_icc.data.readers.recorded import read_recorded

INPUTS = Path(__file__).with_name("inputs")
LEFT_OUT = {"excluded_games": 1, "excluded_trials": 8, "irrelevant_lines": 2}


@pytest.fixture
def linked(tmp_path):
    return shutil.copytree(INPUTS / "linked_tables", tmp_path / "games")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def played(source, columns=None):
    (pair,) = read_recorded(source, columns).pairs
    return [(one.number, one.repetition, one.target, one.options, one.message, one.correct) for one in pair.trials]


def table(tmp_path, header, *rows):
    (tmp_path / "games.csv").write_text("\n".join([header, *rows]))
    return tmp_path / "games.csv"


@pytest.mark.parametrize("name", ["linked_tables", "excluded_and_chat.csv"])
def test_excluded_games_and_small_talk_are_left_out_and_counted(name):
    recording = read_recorded(INPUTS / name)
    (pair,) = recording.pairs
    assert pair.name == "1" and [one.correct for one in pair.trials] == [True, False, False, *[True] * 5]
    assert pair.trials[0].message == "the tall kite with a tail" and len(pair.trials[0].lines) == 3
    assert [one.choices for one in pair.trials[1:3]] == [("R",), (None,)]
    assert recording.left_out == LEFT_OUT and "left out: 1 game that the study excluded, 8 " in recording.note


def test_pictures_are_named_by_their_metadata():
    paths = named_pictures(pictures_beside(INPUTS / "linked_tables"), "PQRS", "the games")
    assert [path.name for path in paths.values()] == [f"shape-{name}.svg" for name in "PQRS"]
    assert len({open_picture(path, 16).tobytes() for path in paths.values()}) == 4


def test_a_group_counts_by_its_share_in_any_order_of_rows_and_joined_by_hand(linked):
    edit(linked / "choices.csv", "P,2,NA,1\n", "P,2,NA,1\nP,5,NA,1\nq,6,NA,1\ntimed_out,7,NA,1\n")
    edit(linked / "messages.csv", "kite,1,describer,1,FALSE,NA,5\n", "")
    edit(linked / "messages.csv", "boat,1,", "sail,1,describer,10,NA,NA,6\nwhich?,2,matcher,2,NA,NA,6\nboat,1,")
    edit(linked / "choices.csv", "S,2,NA,8\n", "")
    trials = played(linked)
    assert [trials[row][-2:] for row in (0, 4, 5, 7)] == [
        ("the tall kite with a tail", 0.5),
        ("", True),
        ("boat sail", True),
        ("tent", None),
    ]
    assert "in 1 trial it is not known whether the listener was right" in read_recorded(linked).note
    frames = {name: pd.read_csv(linked / f"{name}.csv")[::-1] for name in ("trials", "messages", "choices")}
    joined = frames["trials"].merge(frames["messages"], "left", "trial_id").merge(frames["choices"], "left", "trial_id")
    for name, frame in frames.items():
        frame.to_csv(linked / f"{name}.csv", sep=";", encoding="utf-16")
    assert played(linked) == played(joined) == trials


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("messages", "NA,3\n", "NA,99\n", "messages.csv, line 6: column 'trial_id' holds '99', which no row of trials"),
        ("choices", "NA,2\n", "NA,NA\n", "choices.csv, line 3: column 'trial_id' holds 'NA', which no row of trials"),
        ("choices", "R,2", "Z,2", "choices.csv, line 3: the choice 'Z' is neither timed_out nor among .* P, Q, R, S"),
        ("trials", "2,2,1\n", "2,1,1\n", "trials.csv, line 3: trial_id 1 is on line 2 already"),
        ("trials", "2,2,1\n", "2,,1\n", "trials.csv, line 3: column 'trial_id' is empty"),
        ("trials", "Q,1,2,1", "Q,1,1,1", "trials.csv, line 3: game 1 has trial 1 already, on line 2"),
        ("trials", "P;Q;R;S,Q", "P;R;S,Q", "trials.csv, line 3: the target Q is not among this trial's options"),
        ("trials", "P;Q;R;S,Q", "Q,Q", "trials.csv, line 3: .* needs two or more options"),
        ("trials", "1,1,1,NA", "1,1,1,maybe", "trials.csv, line 2: column 'exclude' holds 'maybe'"),
        ("messages", "trial_id", "turn", "messages.csv: the header lacks trial_id"),
    ],
    ids=range(10),
)
def test_a_bad_link_names_its_table_and_row(linked, name, old, new, cause):
    edit(linked / f"{name}.csv", old, new)
    with pytest.raises(InputError, match=cause):
        read_recorded(linked)


def test_columns_are_named_in_whichever_table_has_them(linked):
    expected = played(linked)
    edit(linked / "messages.csv", "text,", "said,")
    edit(linked / "trials.csv", ",target,", ",meant,")
    assert played(linked, "message=said target=meant") == expected
    assert len(read_recorded(linked, "message=said target=meant ignore=exclude").pairs) == 2
    with pytest.raises(InputError, match="no table of .* has the column typo"):
        read_recorded(linked, "message=said target=meant ignore=typo")


def test_a_part_of_a_data_set_or_its_parent_gets_the_folder_to_give(linked):
    for source in (linked / "trials.csv", linked.parent):
        with pytest.raises(InputError, match="give (their folder,|one data set:) .*games$"):
            read_recorded(source)


@pytest.mark.parametrize("cell", ["a b;C", "C | A B", '"a b,c"', "\"['a b', 'c']\""])
def test_options_may_be_listed_in_any_usual_way(tmp_path, cell):
    path = table(tmp_path, "game,trial,context,target,message", f"1,1,{cell},a b,x", f"1,2,{cell},c,y")
    assert [sorted(trial[3]) for trial in played(path)] == [["a b", "c"]] * 2


def test_a_context_may_be_a_label_and_a_choice_a_place(tmp_path):
    path = table(tmp_path, "game,trial,context,target,message,choice", "1,1,set 4,a,x,0", "1,2,set 4,b,y,1")
    assert [(trial[3], trial[5]) for trial in played(path)] == [((), None)] * 2
    assert "choices name no item" in read_recorded(path).note


def test_a_stage_brings_a_new_pair_unless_the_same_people_go_on(tmp_path):
    people = {1: "7,8", 2: "8,7", 3: "7,9"}
    rows = [f"g,{stage},{stage},{stage},a,x,{people[stage]}" for stage in people]
    path = table(tmp_path, "game,stage_num,trial,rep_num,target,message,describer,matchers", *rows)
    pairs = read_recorded(path).pairs
    assert [(pair.name, pair.game, [one.repetition for one in pair.trials]) for pair in pairs] == [
        ("g, stage 1", "g", [1, 2]),
        ("g, stage 3", "g", [1]),
    ]
    assert len(read_recorded(path, "ignore=describer,matchers").pairs) == 3


@pytest.fixture
def mirror(linked, tmp_path, monkeypatch):
    """The made-up tables in Refbank's layout."""
    root = tmp_path / "mirror"
    games = shutil.copytree(linked, root / "harmonized_data" / "made_up")
    (root / "image_data").mkdir()
    for name in ("images", "image_metadata.csv"):
        (games / name).rename(root / "image_data" / name)
    files = sorted(root.rglob("*.*"))
    sums = {path.relative_to(root).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    monkeypatch.setattr(refbank, "checksums", lambda _: sums)
    return root


@pytest.mark.parametrize("name", ["choices.csv", "shape-S.svg"])
def test_a_download_is_whole_or_unreadable_and_mends_itself(mirror, cache, serve, capsys, name):
    command, (theirs,) = ["download", "refbank", "--url", serve(mirror)], mirror.rglob(name)
    games, whole = cache / "refbank" / "harmonized_data" / "made_up", theirs.read_bytes()
    theirs.write_bytes(whole[:-9])
    with pytest.raises(SystemExit):
        main(command)
    assert "its checksum" in capsys.readouterr().err and not [*cache.rglob("trials.csv"), *cache.rglob(name)]
    theirs.write_bytes(whole)
    main(command)
    said = capsys.readouterr()
    assert said.out.strip() == str(games.parent) and "Boyce" in said.err and read_recorded(games).left_out == LEFT_OUT
    assert all(path.is_file() for path in named_pictures(pictures_beside(games), "PQRS", "the games").values())
    (ours,) = cache.rglob(name)
    ours.write_bytes(b"damaged")
    main(command)
    assert ours.read_bytes() == whole


def test_each_file_of_three_data_sets_has_a_checksum():
    suffixes = [Path(name).suffix for name in checksums("refbank.sha256")]
    assert (suffixes.count(".svg"), suffixes.count(".csv")) == (712, 3 * 4 + 1)


def test_linked_tables_without_a_role_name_what_they_leave_unread():
    note = read_recorded(INPUTS / "linked_without_role").note
    assert "not read: pictures_shown" in note and "not read: from_director, small_talk" in note
    assert "every line counts as the describer's" in note and "--columns role=THEIRS" in note
    columns = "role=from_director message_irrelevant=small_talk option_set=pictures_shown"
    with pytest.raises(InputError, match="which of false, true describes. Give --columns describer=ROLE"):
        read_recorded(INPUTS / "linked_without_role", columns)
    recording = read_recorded(INPUTS / "linked_without_role", f"{columns} describer=TRUE")
    first = recording.pairs[0].trials[0]
    assert (first.message, first.options) == ("kite", ("P", "Q")) and "not read" not in recording.note


@pytest.mark.parametrize("layout", ["flat", "flat with correct", "linked"])
@pytest.mark.parametrize("n_late", [1, 4])
def test_time_outs_are_counted_and_alone_give_no_figure_for_people(tmp_path, layout, n_late):
    games = pd.DataFrame({"trial_id": range(4), "game": 1, "trial": range(4), "target": [*"PQPQ"], "message": "kite"})
    games["choice"] = ["timed_out"] * n_late + [*"PQPQ"][n_late:]
    if layout == "flat with correct":
        games["correct"] = games.choice == games.target
    if layout == "linked":
        for name in ("message", "choice"):
            games[["trial_id", name]].to_csv(tmp_path / f"{name}s.csv", index=False)
            del games[name]
    games.to_csv(tmp_path / "trials.csv", index=False)
    recording = read_recorded(tmp_path)
    correct = [trial.correct for trial in recording.pairs[0].trials]
    assert correct == ([None] * 4 if n_late == 4 else [False, True, True, True])
    assert f"{n_late} of 4 choices timed out" in recording.note
