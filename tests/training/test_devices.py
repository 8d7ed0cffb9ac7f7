import copy
from functools import partial

import pytest
import torch
from threadpoolctl import threadpool_info
from torch import nn

from egg_icc import Config, InputError, train
from egg_icc.engine import Callback
from egg_icc.experiments.launchers import Local
from egg_icc.runs.devices import choose_device
from egg_icc.runs.optimiser import build_optimiser
from egg_icc.runs.randomness import global_generators, seeded_globals
from egg_icc.store import process
from tests.tiny import TINY


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)


def test_workers_spread_over_the_gpus_unless_one_is_named(two_gpus, monkeypatch):
    def devices(**settings):
        return [monkeypatch.setattr(process, "_worker", n) or str(choose_device(Config(**settings))) for n in range(3)]

    assert devices() == devices(device="cuda") == ["cuda:0", "cuda:1", "cuda:0"]
    assert devices(device="cuda:1") == ["cuda:1"] * 3 and devices(no_cuda=True) == ["cpu"] * 3
    with pytest.raises(InputError, match="the last is cuda:1"):
        devices(device="cuda:2")


def _note_number(path):
    path.write_text(str(process.worker_number()))


def test_workers_that_run_at_once_have_different_numbers(tmp_path):
    list(Local(2).run({name: partial(_note_number, tmp_path / name) for name in "abcd"}, tmp_path))
    numbers = [(tmp_path / name).read_text() for name in "abcd"]
    assert numbers[:2] == ["0", "1"] and set(numbers) == {"0", "1"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"device": "gpu"}, "cuda:N or mps"),
        ({"device": "cuda", "no_cuda": True}, "contradict"),
        ({"device": "cuda:99"}, "there is no --device cuda:99"),
    ],
)
def test_a_device_that_is_not_there_is_refused(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        train(Config(**settings, out=tmp_path / "run"))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
@pytest.mark.parametrize("arch", ["transformer", "rnn", "gru"])
def test_a_run_trains_on_each_device(tmp_path, device, arch):
    if not getattr(torch, device).is_available():
        pytest.skip("needs a GPU")
    settings = TINY | {"no_cuda": False, "device": device, "kernels": "off", "diagnose": True}
    assert train(Config(**settings, arch=arch, recipe="plus", out=tmp_path)).result["epochs"] == 4


@pytest.mark.parametrize("sits_out", [False, True])
@pytest.mark.parametrize("name", ["rmsprop", "adamw", "adagrad", "sgd"])
def test_a_gpus_optimiser_acts_like_the_cpus_also_without_a_gradient(name, sits_out):
    first = nn.ModuleList(nn.ParameterList([torch.randn(3)]) for _ in range(3))
    start, second = first[2][0].detach().clone(), copy.deepcopy(first)
    for modules, flatten in ((first, True), (second, False)):
        options = {"apart": modules[2:] if sits_out else (), "own_rates": {modules[0][0]: 0.2}, "flatten": flatten}
        optimiser = build_optimiser(modules.parameters(), name, 0.1, 0.1, **options)
        for step in range(4):
            modules[step % 2][0].square().sum().backward()
            optimiser.step()
            optimiser.zero_grad()
    torch.testing.assert_close([*first.parameters()], [*second.parameters()])
    assert torch.equal(first[2][0], start) == sits_out


def test_the_generator_of_apples_gpu_is_seeded_saved_and_put_back(monkeypatch):
    generator, device = torch.Generator().manual_seed(5), torch.device("mps")
    monkeypatch.setattr(torch.mps, "manual_seed", generator.manual_seed)
    monkeypatch.setattr(torch.mps, "get_rng_state", generator.get_state)
    monkeypatch.setattr(torch.mps, "set_rng_state", generator.set_state)
    before = generator.get_state()

    def draw(seed):
        with seeded_globals(seed, device):
            saved = global_generators(device).state_dict()
            number = torch.rand((), generator=generator)
            global_generators(device).load_state_dict(saved)
            assert torch.rand((), generator=generator) == number
        return number

    assert draw(1) == draw(1) != draw(2) and torch.equal(generator.get_state(), before)


@pytest.mark.parametrize("threads", [1, 2])
def test_threads_binds_torch_and_blas(tmp_path, threads):
    class Count(Callback):
        def on_train_end(self):
            self.found = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
            self.found.append(torch.get_num_threads())

    train(Config(**TINY, threads=threads, out=tmp_path), [count := Count()])
    assert set(count.found) == {threads}
