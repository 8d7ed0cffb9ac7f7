import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import CompareMeans, DescrStatsW

from egg_icc import InputError, compare, comparison_table, load_results
from egg_icc.__main__ import main
from egg_icc.runs.measures import Measure
from examples.own_game import Sums, SumsConfig
from tests.made_up import store

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RESULTS = Path(__file__).parents[2] / "results"
A, B, C = [0.5, 0.6, 0.7, 0.65], [0.58, 0.61, 0.8, 0.7], [0.2, 0.9, 0.4, 0.3]


def paired(first, second):
    found = DescrStatsW(np.subtract(second, first))
    return [found.mean, *found.tconfint_mean(), found.ttest_mean()[1]]


def welch(first, second):
    found, difference = CompareMeans.from_data(second, first), np.mean(second) - np.mean(first)
    return [difference, *found.tconfint_diff(usevar="unequal"), found.ttest_ind(usevar="unequal")[1]]


def figures(table):
    return table[["difference", "low", "high", "p"]].to_numpy()


def swapped(source, by="constraint"):
    return compare(source, by, "test_swapped")


@pytest.mark.parametrize("data_seed", [0, "own"])
def test_runs_are_paired_by_seed_as_statsmodels_tests_them(tmp_path, data_seed):
    for constraint, values in {"symmetric": C, "baseline": A, "shared": B}.items():
        store(tmp_path, values, constraint=constraint, data_seed=data_seed)
    table = swapped(load_results(tmp_path).sample(frac=1, random_state=0))
    assert [*table][:8] == ["first", "second", "n", "difference", "low", "high", "p", "p_adjusted"]
    assert [*table["first"] + " " + table["second"]] == ["baseline shared", "baseline symmetric", "shared symmetric"]
    expected = np.array([paired(A, B), paired(A, C), paired(B, C)])
    assert figures(table) == pytest.approx(expected) and table.paired.all() and {*table.n} == {4}
    assert table.p_adjusted.to_numpy() == pytest.approx(multipletests(expected[:, 3], method="holm")[1])
    pd.testing.assert_frame_equal(compare(tmp_path, "constraint", "swapped"), table)


@pytest.mark.parametrize(
    ("other", "by", "cause"),
    [
        ({"lr": 0.5, "seeds": [4, 5, 6, 7]}, "lr", "too few seeds in common"),
        ({"data_seed": 9}, "data_seed", "its split differs"),
        ({"lr": 0.5, "digest": "changed"}, "lr", "their data or its split differs"),
    ],
)
def test_runs_that_are_not_paired_get_welchs_test_and_say_so(tmp_path, other, by, cause):
    store(tmp_path, A)
    store(tmp_path, C, **other)
    with pytest.warns(UserWarning, match=f"not paired.*{cause}"):
        table, text = swapped(tmp_path, by), comparison_table(tmp_path, by, "swapped", format="text")
    assert figures(table)[0] == pytest.approx(welch(A, C)) and not table.paired[0] and "not paired" in text


def test_runs_that_differ_in_something_else_get_rows_of_their_own(tmp_path):
    for lr, (first, second) in {0.001: (A, B), 0.5: (B, C)}.items():
        store(tmp_path, first, constraint="shared", lr=lr)
        store(tmp_path, second, constraint="symmetric", lr=lr)
    store(tmp_path, A, constraint="baseline", max_len=3)
    with pytest.warns(UserWarning, match="baseline.*message length 3: left out"):
        table = swapped(load_results(tmp_path))
    assert table.lr.tolist() == [0.001, 0.5] and figures(table) == pytest.approx(np.array([paired(A, B), paired(B, C)]))


def test_what_follows_by_a_preset_is_no_other_difference_but_is_named(tmp_path):
    store(tmp_path, A, arch="transformer")
    store(tmp_path, B, arch="rnn")
    assert figures(swapped(tmp_path, "arch"))[0] == pytest.approx(paired(A, B))
    _, _, following = comparison_table(tmp_path, "arch", "swapped").partition("presets also differ in")
    assert all(name in following for name in ("scheduler", "epochs", "hidden size"))


def test_a_value_that_is_one_conditions_preset_and_the_others_choice_matches(tmp_path):
    for arch, values in {"transformer": A, "rnn": B}.items():
        for hidden in (32, 128):  # the one's preset and the other's
            store(tmp_path, np.divide(values, hidden), arch=arch, hidden=hidden)
    table = swapped(tmp_path, "arch")
    assert (table.difference * table.hidden).tolist() == pytest.approx([paired(A, B)[0]] * 2)


def test_a_missing_run_is_named_and_leaves_its_pair_out(tmp_path):
    store(tmp_path, A, constraint="shared")
    store(tmp_path, B[:3])
    with pytest.warns(UserWarning, match="symmetric lacks seed 4"):
        table = swapped(tmp_path)
    assert figures(table)[0] == pytest.approx(paired(A[:3], B[:3])) and table.n[0] == 3


@pytest.mark.parametrize(
    ("first", "second", "cause"), [([0.5], [0.7], "one seed"), ([0.1, 0.6], [0.3, 0.8], "same for every seed")]
)
def test_without_a_spread_there_is_a_difference_and_no_test(tmp_path, first, second, cause):
    store(tmp_path, first, constraint="shared")
    store(tmp_path, second)
    with pytest.warns(UserWarning, match=cause):
        table = swapped(tmp_path)
    assert table.difference[0] == pytest.approx(0.2) and table[["low", "high", "p", "p_adjusted"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--by constrant", "did you mean 'constraint'"),
        ("--by constraint --measure test_swaped", "did you mean 'test_swapped'"),
        ("--by constraint --measure lr", "no run has a figure called 'lr'"),
        ("--by lr", "nothing to compare"),
        ("--by sharing", "give --by sharing constraint"),
        ("--by random_seed", "seeds are the repeats"),
        ("--by engine", "changes no result"),
        ("--by constraint --where arch=gru", "no finished run has arch gru"),
        ("--by constraint --where arc=gru", "did you mean 'arch'"),
        ("--by constraint --figure result.json", "give a .pdf, .svg or .png"),
    ],
)
def test_a_mistake_gets_one_message(tmp_path, capsys, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    store(tmp_path, A, constraint="shared")
    store(tmp_path, B)
    with pytest.raises(SystemExit, match="2"):
        main(["compare", str(tmp_path), *flags.split()])
    out, err = capsys.readouterr()
    assert cause in err and len(err.splitlines()) == 1 and not out


def test_a_frame_may_be_cut_joined_and_added_to_but_is_never_pooled(tmp_path):
    for folder, (constraint, values) in {"a": ("shared", A), "b": ("symmetric", B)}.items():
        store(tmp_path / folder, values, constraint=constraint)
    joined = pd.concat([load_results(tmp_path / folder) for folder in "ab"])
    joined = joined.assign(gap=joined.test_swapped - joined.test_trained)
    joined.to_csv(tmp_path / "saved.csv")
    for frame in (joined, pd.read_csv(tmp_path / "saved.csv"), joined[["constraint", "random_seed", "gap"]]):
        assert figures(compare(frame, "constraint", "gap"))[0] == pytest.approx(paired(A, B))
    with pytest.raises(InputError, match="same settings and seed"):
        compare(joined.assign(kind="one")[["kind", "random_seed", "gap"]], "kind", "gap")


def test_ones_own_game_is_compared_with_or_without_its_code(tmp_path):
    class Measured(Sums):
        measures = {"back": Measure("test_swapped")}

    for hidden in (8, 16):
        store(tmp_path, A, kind=SumsConfig, self_play=0, hidden=hidden)
        store(tmp_path, B, kind=SumsConfig, hidden=hidden)
    known, unknown = load_results(tmp_path, game=Measured), load_results(tmp_path)
    for table in (
        compare(known, "self_play"),
        swapped(unknown, "self_play"),
        compare(tmp_path, "self_play", game=Measured),
    ):
        assert table.hidden.tolist() == [8, 16] and figures(table) == pytest.approx(np.array([paired(A, B)] * 2))
    unknown.attrs.clear()
    with pytest.raises(InputError, match="give it as game="):
        swapped(unknown, "self_play")


def test_the_command_gives_the_same_for_our_stored_runs(capsys):
    results = load_results(source := RESULTS / "paper.runs.json")
    row = results.query("arch == 'rnn' and dataset == 'shapes' and roles == 'one' and self_play == 1")
    by_seed = row.pivot(index="random_seed", columns="constraint", values="test_swapped")
    where = "arch=RNN dataset=shapes roles=one self-play=1 constraint=shared,symmetric"
    main(["compare", str(source), *f"--by constraint --measure swapped --format csv --where {where}".split()])
    (line,) = csv.DictReader(capsys.readouterr().out.splitlines())
    found = [float(line[name]) for name in ("difference", "low", "high", "p")]
    assert found == pytest.approx(paired(by_seed.shared, by_seed.symmetric))
    assert len(swapped(results)) == 6 * 6 + 2 * 3 + 2  # the rows of the tables, and the controls without self-play
