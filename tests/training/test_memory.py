import pytest
import torch

from egg_icc import Config, InputError, RunError, train
from egg_icc.engine import Callback
from egg_icc.training import memory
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
    with pytest.raises(InputError, match=f"may use 16.0 GB; lower .*{flag}"):
        train(Config(**settings, no_cuda=True, out=tmp_path / "run"))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step\n", {"job/memory.max": GB // 8, "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/job\n", {"memory/job/memory.limit_in_bytes": GB // 8}),
        ("0::/\n", {"memory.max": GB // 8}),
    ],
)
def test_the_limit_of_a_job_or_a_container_counts(tmp_path, monkeypatch, own, files):
    for name, content in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    assert memory.available_bytes() == GB // 8


def test_an_allocation_that_fails_all_the_same_is_a_plain_error(tmp_path):
    class Greedy(Callback):
        def on_epoch_begin(self, epoch):
            torch.empty(2**60, dtype=torch.uint8)

    with pytest.raises(RunError, match="memory ran out"):
        train(Config(**TINY, out=tmp_path), [Greedy()])
