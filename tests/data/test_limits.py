import numpy as np
import pytest

from egg_icc.data import read_items
from egg_icc.data.readers import arrays, vectors
from egg_icc.errors import InputError
from tests.data.test_own import ANIMALS


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_ITEMS", "4 items"), ("MAX_FEATURES", "6 features"), ("MAX_NUMBERS", "times features")]
)
def test_limits(read, monkeypatch, limit, cause):
    monkeypatch.setattr(vectors, limit, 3)
    with pytest.raises(InputError, match=f"{cause}.* the limit is 3"):
        read(ANIMALS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2\n" * 200, "200 rows"),
        ("a;b\n" + "1;2\n" * 200, "201 rows"),
        ("1 " * 20, "20 columns"),
        ("1,5;" * 20, "20 columns"),
    ],
    ids=range(4),
)
def test_text_far_past_a_limit_is_refused_unparsed(read, monkeypatch, text, cause):
    for name in ("vectors.MAX_ITEMS", "vectors.MAX_FEATURES"):
        monkeypatch.setattr(f"egg_icc.data.readers.{name}", 10)
    for name in ("items.parse_lists", "sources.parse_delimited"):
        monkeypatch.setattr(f"egg_icc.data.readers.{name}", None)
    with pytest.raises(InputError, match=f"{cause}, and the limit is 10"):
        read(text)


def test_empty_rows_and_line_breaks_in_quotes_count_toward_no_limit(read, monkeypatch):
    monkeypatch.setattr(vectors, "MAX_ITEMS", 10)
    assert len(read('name,big\n"' + "long\n" * 200 + '",1\nshort,0\n' + ",\n" * 200)) == 2


def test_an_archive_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "MAX_ARRAY_BYTES", 10_000)
    np.savez_compressed(tmp_path / "a.npz", np.zeros((100, 100)))
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_items(tmp_path / "a.npz")
