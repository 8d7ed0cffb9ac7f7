import hashlib

import pytest
import torch

from egg_icc import InputError
from egg_icc.__main__ import main
from egg_icc.data import concepts, download
from egg_icc.data.splits import split_items

SAMPLE = """<?xml version="1.0" encoding="UTF-8"?>
<concepts category="things">
<subcategory name="kitchen">
<concept name="café">
<concept name="cup"><parts>has_handle <!-- has_lid --> has_rim</parts></concept>
<parts>has_door
  has_sign<no_evidence/>
  has_awning</parts>
</concept>
</subcategory>
</concepts>
"""


def attributes(items):
    return {
        name: {items.features[i] for i in row.nonzero()} for name, row in zip(items.names, items.vectors, strict=True)
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("reading", "extra"), [("paper", set()), ("full", {"has_awning"})])
def test_both_readings_however_the_file_was_saved(tmp_path, encoding, reading, extra):
    (tmp_path / "THINGS.XML").write_bytes(("\n" + SAMPLE).replace("\n", "\r\n").encode(encoding))
    expected = {"café": {"has_door", "has_sign"} | extra, "cup": {"has_handle", "has_rim"}}
    assert attributes(concepts(tmp_path, reading)) == expected


@pytest.mark.parametrize(("reading", "n_features", "n_pairs"), [("paper", 597, 5955), ("full", 694, 7722)])
def test_the_real_files(shared_data, reading, n_features, n_pairs):
    items = concepts(shared_data / "visa", reading)
    assert items.vectors.shape == (510, n_features) and items.vectors.sum() == n_pairs
    assert "has_pads" in attributes(items)["earmuffs"] and "has_pads" not in attributes(items)["belt"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SAMPLE[:-20], "not well-formed XML.*line"),
        ("<html><p>Not found</p></html>", "not a VisA file"),
        ("<a>" * 50 + "</a>" * 50, "more than 32 deep"),
        ('<!DOCTYPE a [<!ENTITY x "y">]><a>&x;</a>', "entities"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.xml").write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=f"bad.xml.*{cause}"):
        concepts(tmp_path)


def test_without_the_data_the_error_says_how_to_get_it(cache):
    with pytest.raises(InputError, match="python -m egg_icc download concepts"):
        concepts()


def test_the_real_files_pass_their_checksums_and_are_cached(shared_data, cache, serve, capsys):
    main(["download", "concepts", "--url", serve(shared_data / "visa")])
    assert capsys.readouterr().out.strip() == str(cache / "visa")
    assert torch.equal(concepts().vectors, concepts(shared_data / "visa").vectors)


def test_a_download_that_fails_leaves_no_part_to_train_on_and_can_go_on(tmp_path, cache, serve, monkeypatch, capsys):
    checksum = hashlib.sha256(SAMPLE.encode()).hexdigest()
    monkeypatch.setattr(download, "checksums", lambda _: {"a.xml": checksum, "b.xml": checksum})
    (tmp_path / "a.xml").write_bytes(SAMPLE.encode())
    command = ["download", "concepts", "--url", serve(tmp_path)]
    for cause in ("404", "does not match its checksum"):
        with pytest.raises(SystemExit):
            main(command)
        assert cause in capsys.readouterr().err and not (cache / "visa").exists()
        (tmp_path / "b.xml").write_text("something else")
    (tmp_path / "a.xml").rename(tmp_path / "b.xml")  # a.xml must come from the first try
    main(command)
    (cache / "visa" / "b.xml").write_text("damaged")
    main(command)
    assert [path.read_text("utf-8") for path in (cache / "visa").glob("*.xml")] == [SAMPLE] * 2


def test_letter_case_makes_no_new_attribute_and_a_copied_file_is_refused(tmp_path):
    (tmp_path / "a.xml").write_text(SAMPLE.replace("has_sign", "has_sign Has_Rim"), encoding="utf-8")
    assert attributes(concepts(tmp_path))["café"] == {"has_door", "has_sign", "has_rim"}
    (tmp_path / "a (1).xml").write_bytes((tmp_path / "a.xml").read_bytes())
    with pytest.raises(InputError, match=r"a \(1\).xml and .*a.xml both hold the concept 'café'"):
        concepts(tmp_path)


@pytest.mark.parametrize("seed", range(1, 11))
def test_a_split_keeps_each_pair_of_equal_concepts_on_one_side(shared_data, seed):
    split = split_items(concepts(shared_data / "visa"), seed, together=True)
    assert split.sizes == (375, 50, 85)
    assert sum(len(part.unique(dim=0)) for part in (split.train, split.val, split.test)) == 500
