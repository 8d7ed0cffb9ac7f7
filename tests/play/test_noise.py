import pytest
import torch

from egg_icc import Config, InputError, ReferenceGame, train
from egg_icc.agents import Message
from egg_icc.agents.channel import with_noise
from egg_icc.games.reference.paper import cell_of
from egg_icc.games.reference.summary import summary
from tests.tiny import ITEMS, TINY, agents, batch, taught


@pytest.mark.parametrize("eos", [False, True])
def test_the_chance_is_that_of_another_symbol_and_the_end_stays(eos):
    said = torch.tensor([[3, 0, 0]]).repeat(100_000, 1)
    heard = with_noise(Message(said, said[:, 0]), 0.3, 5, eos, torch.Generator().manual_seed(0)).symbols
    shares = (heard[:, 0].bincount(minlength=5) / len(said)).tolist()
    assert shares == pytest.approx([0, 0.1, 0.1, 0.7, 0.1] if eos else [0.075, 0.075, 0.075, 0.7, 0.075], abs=0.01)
    assert (heard[:, 1:] != 0).float().mean().item() == pytest.approx(0 if eos else 0.3, abs=0.01)


@pytest.mark.parametrize("kernels", ["auto", "off"])
@pytest.mark.parametrize("eos", [False, True])
def test_the_listener_hears_the_noise_and_a_replaced_symbol_has_no_gradient(eos, kernels):
    speaker, listener = agents(eos=eos, kernels=kernels)
    said = speaker.speak(ITEMS)
    said.one_hot.retain_grad()
    heard = with_noise(said, 0.5, 10, eos, None)
    encoded = listener.encode(Message.join([heard, heard], eos))[: len(ITEMS)]
    torch.testing.assert_close(encoded, listener.encode(heard.symbols), atol=1e-5, rtol=1e-4)
    (encoded * torch.randn_like(encoded)).sum().backward()
    moved, hit = said.one_hot.grad.abs().sum(2) > 0, heard.symbols != said.symbols
    assert hit.any() and not moved[hit].any() and moved[:, 0][~hit[:, 0]].all()


@pytest.mark.parametrize("channel", ["gumbel", "reinforce"])
def test_noise_costs_accuracy_in_training_and_evaluation_and_the_log_has_what_was_said(channel):
    code = torch.arange(60).unsqueeze(1)
    pair = [taught(ITEMS, code, channel=channel) for _ in range(2)]
    for training in (True, False):
        clear, noisy = (ReferenceGame(pair, noise=noise).train(training)(*batch())[1] for noise in (0.0, 1.0))
        assert clear.aux["acc"].mean() > 0.8 and noisy.aux["acc"].mean() < 0.45
    assert torch.equal(clear.message, noisy.message)
    with pytest.raises(InputError, match="two symbols besides"):
        ReferenceGame(agents(vocab_size=2, eos=True), noise=0.1)


@pytest.mark.parametrize("channel", ["gumbel", "reinforce"])
def test_a_run_is_scored_with_its_noise_and_without(tmp_path, channel):
    settings = TINY | {"n_train": 300, "n_epochs": 25, "hidden": 32, "batch_size": 64, "arch": "rnn"}
    run = train(Config(**settings, recipe="plus", channel=channel, noise=0.3, out=tmp_path))
    val = run.result["val"]
    assert 0.3 < val["trained"]["mean"] < val["without_noise"]["trained"]["mean"] - 0.05
    assert "without noise" in summary(run) and cell_of(Config(noise=0.1).resolved()) is None
