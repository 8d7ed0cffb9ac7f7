from types import SimpleNamespace

import pytest
import torch

from egg_icc.callbacks.schedules import LearningRate
from egg_icc.runs.optimiser import build_optimiser


def attached(schedule, n_steps=1000):
    ours, theirs = (torch.optim.SGD([torch.nn.Parameter(torch.zeros(1))], 0.01) for _ in range(2))
    callback = LearningRate(schedule, 0.01, n_steps, "acc")
    callback.on_train_begin(SimpleNamespace(optimizer=ours))
    return callback, ours.param_groups[0], theirs


def test_cyclic_is_torchs_with_the_papers_settings_and_then_stays_low():
    callback, group, optimiser = attached("cyclic")
    reference = torch.optim.lr_scheduler.CyclicLR(optimiser, 1e-5, 0.01, 500, 10_000, cycle_momentum=False)
    optimiser.step()
    for step in range(11_000):
        callback.on_batch_end(None, None, step)
        callback.on_batch_end(None, None, step, is_training=False)
        reference.step()
        assert group["lr"] == pytest.approx(reference.get_last_lr()[0] if step < 10_500 else 1e-5)


def test_plateau_is_torchs_with_the_papers_settings():
    callback, group, optimiser = attached("plateau")
    reference = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, "max", 0.1, 25)
    for epoch, accuracy in enumerate([0.2, 0.3] + [0.25] * 40 + [0.5] + [0.4] * 60, start=1):
        callback.on_validation_end(0.0, SimpleNamespace(aux={"acc": torch.tensor([accuracy])}), epoch)
        callback.on_epoch_begin(epoch + 1)
        reference.step(accuracy)
        assert group["lr"] == pytest.approx(optimiser.param_groups[0]["lr"])
    assert group["lr"] == pytest.approx(1e-5)


def test_cosine_warms_up_and_falls_to_nothing():
    callback, group, _ = attached("cosine")
    rates = [callback.on_batch_end(None, None, step) or group["lr"] for step in range(1000)]
    assert rates[0] < 0.001 and max(rates) == pytest.approx(0.01, rel=0.01) and rates[499] == pytest.approx(0.005)
    assert rates[-1] == pytest.approx(0)


@pytest.mark.parametrize("name", ["RMSprop", "AdamW", "Adam", "Adagrad", "SGD"])
def test_the_flat_optimiser_takes_torchs_own_steps(name):
    def trained(make):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Linear(4, 1))
        optimiser = make(model.parameters())
        for _ in range(5):
            model(torch.randn(6, 3)).square().sum().backward()
            optimiser.step()
            optimiser.zero_grad()
        return model.state_dict()

    ours = trained(lambda parameters: build_optimiser(parameters, name.lower(), 0.01, 0.1))
    torch.testing.assert_close(ours, trained(lambda p: getattr(torch.optim, name)(p, lr=0.01, weight_decay=0.1)))
