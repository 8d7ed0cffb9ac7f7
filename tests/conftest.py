import os
import re
import signal
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from egg_icc import InputError
from egg_icc.data.encoders.hub import Checkpoint
from egg_icc.engine import stock
from tests.adaptation.small_models import save_pictures, save_small

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts a background job with Ctrl-C ignored


def pytest_runtest_setup(item):
    if item.get_closest_marker("egg") and stock.core is None:
        pytest.skip("needs EGG on the path")
    if marker := item.get_closest_marker("models"):
        _download(*marker.args)


def _download(model):
    """A mirror of the hub may lack a model. Any other fault is the test's to fail on."""
    if not os.environ.get("EGG_ICC_MODELS"):
        pytest.skip(f"would download {model}; set EGG_ICC_MODELS=1 to run it")
    try:
        assert Checkpoint(model, quiet=True).folder
    except InputError as error:
        if status := re.search(r"\b(403 Forbidden|404 Not Found|404 Client Error)", str(error)):
            pytest.skip(f"the hub does not serve {model}: {status[0]}")
        raise


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EGG_ICC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder of outside data, which the project may not ship."""
    folder = os.environ.get("EGG_ICC_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs outside data; set EGG_ICC_DATA")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def small_captioner(tmp_path_factory):
    return save_small(tmp_path_factory.mktemp("captioner"), "captioner")


@pytest.fixture(scope="session")
def small_matcher(tmp_path_factory):
    return save_small(tmp_path_factory.mktemp("matcher"), "matcher")


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Eight pictures, which no test may change."""
    return save_pictures(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="session")
def small_resnet(tmp_path_factory):
    transformers = pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("resnet")
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    transformers.ResNetForImageClassification(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def many_photos(tmp_path_factory):
    """Enough for the reference game."""
    return save_pictures(tmp_path_factory.mktemp("many"), 24)
