import csv
import json

import pytest

from egg_icc import Config, train
from egg_icc.__main__ import main
from tests.tiny import TINY


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return train(Config(**TINY | {"vocab_size": 3}, eos=True, out=tmp_path_factory.mktemp("run"))).folder


@pytest.mark.parametrize(
    ("flags", "speaker", "name"), [([], "alice", "corpus"), (["--speaker=Bob"], "bob", "corpus_bob")]
)
def test_each_line_is_a_list_of_the_symbols_that_the_run_stored(folder, capsys, flags, speaker, name):
    main(["export", str(folder), *flags])
    assert capsys.readouterr().out == f"{folder / name}.jsonl\n"
    corpus = [json.loads(line) for line in (folder / f"{name}.jsonl").read_text().splitlines()]
    rows = csv.DictReader((folder / "messages.csv").read_text().splitlines())
    assert corpus == [[*map(int, row[speaker].split())] for row in rows] and len(corpus) == 65


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--speaker=eve", "one of alice, bob"),
        ("--out={}/log.jsonl", "overwritten"),
        ("--out={}/messages.csv", "overwritten"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_lost(folder, capsys, flag, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(SystemExit):
        main(["export", str(folder), flag.format(folder)])
    assert message in capsys.readouterr().err and {path: path.read_bytes() for path in folder.iterdir()} == before
