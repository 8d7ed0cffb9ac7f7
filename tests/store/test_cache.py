import pandas as pd
import pytest

from egg_icc import Config, InputError


def test_a_cache_that_cannot_be_written_says_how_to_move_it(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # unlike a folder without permissions, it also stops root
    monkeypatch.setenv("EGG_ICC_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(InputError, match="cannot write to the cache.*Set EGG_ICC_CACHE"):
        Config(dataset=pd.DataFrame({"colour": ["red", "blue"] * 10}))
