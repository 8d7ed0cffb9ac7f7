import hashlib
import json
from pathlib import PurePosixPath

import pytest
from PIL import Image

from egg_icc.__main__ import main
from egg_icc.data import human_games
from egg_icc.data.fetching import checksums, is_intact
from egg_icc.games.repeated.trials import recorded_trials


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Four tables of two games. Only the first picture has a checksum."""
    (folder := tmp_path / "mirror").mkdir()
    trials = [
        {
            "gameid": game,
            "trialNum": n,
            "repNum": 0,
            "context_id": 7,
            "targetImg": f"{n}.jpg",
            "msg": "=é",
            "correct": not n,
        }
        for game in ("b-1", "a-2")
        for n in range(2)
    ]
    for name in human_games._TABLES:
        (folder / name).write_text(json.dumps(trials))
    for number in range(2):
        Image.effect_noise((64, 64), 50).save(folder / f"{number}.jpg")
    listed = [path for path in folder.iterdir() if path.name != "1.jpg"]
    sums = {f"inner/{path.name}": hashlib.sha256(path.read_bytes()).hexdigest() for path in listed}
    monkeypatch.setattr(human_games, "checksums", lambda _: sums)
    return folder


def test_the_games_come_as_tables_with_their_pictures_and_credit(mirror, cache, serve, capsys):
    main(["download", "human-games", "--url", serve(mirror)])
    said, folder = capsys.readouterr(), cache / "human-games"
    assert said.out.strip() == str(folder) and "Hawkins" in said.err and "COCO" in (folder / "CREDIT.txt").read_text()
    trials = recorded_trials(folder / "humans" / "simple" / "trials.csv")[0]
    assert [(one.game, one.trial, one.repetition, one.correct) for one in trials][1:3] == [
        ("1", 2, 1, 0),
        ("2", 1, 1, 1),
    ]
    assert {one.message for one in trials} == {"=é"}
    assert all((folder / "pictures" / one.target).read_bytes() == (mirror / one.target).read_bytes() for one in trials)


@pytest.mark.parametrize(
    ("name", "cause"), [("modelInput.json", "its checksum"), ("0.jpg", "its checksum"), ("1.jpg", "a whole picture")]
)
def test_a_damaged_file_is_not_kept_and_is_fetched_again(mirror, cache, serve, capsys, name, cause):
    command, whole = ["download", "human-games", "--url", serve(mirror)], (mirror / name).read_bytes()
    (mirror / name).write_bytes(whole[:-200])
    with pytest.raises(SystemExit):
        main(command)
    assert cause in capsys.readouterr().err and not [*cache.rglob("*.csv"), *cache.rglob(name)]
    (mirror / name).write_bytes(whole)
    main(command)
    (stored,) = cache.rglob(name)
    stored.write_bytes(whole[:-200])
    main(command)
    assert stored.read_bytes() == whole


def test_each_table_and_real_photograph_has_its_checksum(shared_data):
    known = {PurePosixPath(path).name: checksum for path, checksum in checksums("human_games.sha256").items()}
    pictures = list((shared_data / "human_games" / "coco").iterdir())
    assert set(human_games._TABLES) <= set(known) and len(pictures) == 72
    assert all(is_intact(path, known[path.name]) for path in pictures)
