import errno
import os

import pytest
import torch

from egg_icc import Config, InputError, train
from egg_icc.adaptation.models.pretraining import cached_captioner
from egg_icc.data.encoders.features import PictureEncoder
from tests.tiny import TINY

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs flock")


@pytest.fixture(params=[errno.ENOLCK, errno.ENOSYS])
def attempts(request, monkeypatch):
    """Each try to lock a file, on a file system that cannot."""
    tried = []

    def refuse(*arguments):
        tried.append(arguments)
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr("fcntl.flock", refuse)
    return tried


def test_a_file_system_without_locks_is_named_and_can_be_used_all_the_same(tmp_path, monkeypatch, attempts):
    with pytest.raises(InputError, match="cannot lock files.*EGG_ICC_NO_LOCKS=1"):
        train(Config(**TINY, out=tmp_path))
    monkeypatch.setenv("EGG_ICC_NO_LOCKS", "1")
    assert train(Config(**TINY, out=tmp_path)).result["epochs"] == 4


@pytest.mark.parametrize("no_locks", ["", "1"])
def test_the_caches_work_without_locks(photos, monkeypatch, attempts, no_locks):
    monkeypatch.setenv("EGG_ICC_NO_LOCKS", no_locks)
    eye = PictureEncoder(lambda pictures: torch.ones(len(pictures), 2), side=4, version="ones")
    assert len(eye.features(sorted(photos.iterdir()), quiet=True)) == 8
    assert cached_captioner(torch.eye(2), [["a cat", "a cat"], ["a dog"]], 1, "builtin").centre.tolist() == [0.5, 0.5]
    assert bool(attempts) != bool(no_locks)
