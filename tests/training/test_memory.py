from types import SimpleNamespace

import pytest
import torch

from egg_icc import Config, InputError, RunError, train
from egg_icc.engine import Callback
from egg_icc.runs import memory
from tests.tiny import TINY

GB = 2**30


@pytest.mark.parametrize(
    ("settings", "flag"),
    [
        ({"hidden": 16384}, "--hidden"),
        ({"max_len": 1000, "batch_size": 1000, "vocab_size": 10, "kernels": "off"}, "--max_len"),
        ({"max_len": 300, "n_layers": 4, "kernels": "off"}, "--max_len"),
        ({"vocab_size": 10**6, "batch_size": 1}, "--max_len, --vocab_size"),
        ({"n_train": 10**6, "n_values": 1000}, "number of items"),
        ({"n_train": 10**4, "n_values": 200, "context_size": 1000, "batch_size": 1}, "--context_size"),
    ],
)
def test_settings_that_cannot_fit_are_refused_before_anything_is_written(tmp_path, monkeypatch, settings, flag):
    monkeypatch.setattr(memory, "available_bytes", lambda: 16 * GB)
    with pytest.raises(InputError, match=f"has 16.0 GB; lower .*{flag}"):
        train(Config(**settings, no_cuda=True, out=tmp_path / "run"))
    assert not (tmp_path / "run").exists()


def test_a_jobs_limit_counts_and_not_the_machines_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("proclimits.get_memory_budget", lambda: SimpleNamespace(limit=GB // 10))
    with pytest.raises(InputError, match="has 0.1 GB"):
        train(Config(n_train=100_000, no_cuda=True, out=tmp_path))


def test_an_allocation_that_fails_all_the_same_is_a_plain_error(tmp_path):
    class Greedy(Callback):
        def on_epoch_begin(self, epoch):
            torch.empty(2**60, dtype=torch.uint8)

    with pytest.raises(RunError, match="memory ran out"):
        train(Config(**TINY, out=tmp_path), [Greedy()])
