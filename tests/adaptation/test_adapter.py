import copy

import pytest
import torch

from egg_icc import DualRoleAgent, InputError
from egg_icc.adaptation import Captioner, PartnerAdapter
from egg_icc.adaptation.settings import AdapterSettings
from egg_icc.store.files import write_tensors
from tests.adaptation import twins

NAMES = ["blick", "dax", "红", "🦓"]


@pytest.fixture
def adapter(tiny, items):
    return PartnerAdapter(tiny, items[4:], lr=0.05, kl_items=4)


def teach(adapter, context, names=NAMES, repetitions=1):
    for target, name in [*enumerate(names)] * repetitions:
        adapter.update(name, context, target)
    return heard(adapter, context, names)


def heard(adapter, context, names=NAMES):
    return torch.stack([adapter.listen(name, context) for name in names])


def test_the_defaults_are_the_supplements():
    settings = AdapterSettings()
    assert (settings.lr, settings.n_steps, settings.batch_size) == (0.0005, 6, 8)
    assert (settings.kl_items, settings.beam_width) == (50, 50)
    assert settings.weights() == {"utterance": 1.0, "contrastive": 0.1, "kl": 0.5, "rehearsal": 0.3}


def test_listening_is_bayes_rule(adapter, tiny, items):
    likelihoods = twins.likelihood(tiny, [tiny.read("a red star")] * 4, tiny.encode(items[:4])).exp()
    torch.testing.assert_close(adapter.listen("A red star!", items[:4]), likelihoods / likelihoods.sum())


def test_listening_to_parts_multiplies_their_likelihoods(adapter, tiny, items):
    product = heard(adapter, items[:4], ["a star near moon", "a star", "star", "moon"]).prod(dim=0)
    found = PartnerAdapter(tiny, items, listen_to="parts").listen("a star near moon", items[:4])
    torch.testing.assert_close(found, product / product.sum())


def test_it_learns_new_words_and_says_them(adapter, items):
    assert teach(adapter, items[:4], repetitions=3).argmax(dim=1).tolist() == [0, 1, 2, 3]
    assert [adapter.speak(item) for item in items[:4]] == NAMES


def test_a_slip_is_heard_as_the_word_it_resembles(adapter, items):
    teach(adapter, items[:4])
    assert torch.equal(adapter.listen("blicks", items[:4]), adapter.listen("blick", items[:4]))


def test_the_pretrained_model_and_other_adapters_never_change(adapter, tiny, items):
    weights, words, other = copy.deepcopy(tiny.state_dict()), list(tiny.words), adapter.fresh(1)
    before, random_state = heard(other, items[:4]), torch.get_rng_state()
    assert not torch.equal(teach(adapter, items[:4]), before)
    torch.testing.assert_close(tiny.state_dict(), weights, atol=0, rtol=0)
    assert tiny.words == words
    assert torch.equal(heard(other, items[:4]), before)
    assert torch.equal(torch.get_rng_state(), random_state)


def test_a_reset_adapter_learns_as_a_new_one_does(adapter, items):
    before, after = heard(adapter, items[:4]), teach(adapter, items[:4])
    adapter.reset()
    assert torch.equal(heard(adapter, items[:4]), before)
    assert torch.equal(teach(adapter, items[:4]), after)


def test_a_restored_adapter_goes_on_exactly(adapter, tiny, items, tmp_path):
    teach(adapter, items[:4])
    adapter.save(tmp_path / "adapter.pt")
    restored = PartnerAdapter(tiny, items[4:], seed=9)
    restored.restore(tmp_path / "adapter.pt")
    assert torch.equal(teach(restored, items[:4]), teach(adapter, items[:4]))


def test_files_that_do_not_fit_are_refused_and_change_nothing(adapter, tiny, items, tmp_path):
    learnt = teach(adapter, items[:4])
    tiny.word_bias.data += 1
    PartnerAdapter(tiny, items).save(tmp_path / "other")
    tiny.save(tmp_path / "captioner")
    write_tensors(tmp_path / "newer", {"format": 2})
    (tmp_path / "cut").write_bytes((tmp_path / "other").read_bytes()[:500])
    causes = {
        "other": "another pretrained",
        "captioner": "not hold an adapter",
        "newer": "format 2",
        "cut": "cut short",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            adapter.restore(tmp_path / name)
    assert torch.equal(heard(adapter, items[:4]), learnt)
    with pytest.raises(InputError, match="not hold a captioner"):
        Captioner.load(tmp_path / "other")


@pytest.mark.parametrize("term", ["kl", "contrastive", "rehearsal"])
def test_ablating_a_term_is_giving_it_no_weight(tiny, items, term):
    def taught(**settings):
        return teach(PartnerAdapter(tiny, items, lr=0.05, n_steps=2, **settings), items[:4])

    assert torch.equal(taught(ablate=term), taught(**{f"{term}_weight": 0}))
    assert not torch.equal(taught(ablate=term), taught())


def test_without_adaptation_nothing_is_learnt(tiny, items):
    frozen = PartnerAdapter(tiny, items, ablate="adaptation")
    assert torch.equal(heard(frozen, items[:4]), teach(frozen, items[:4]))


@pytest.mark.parametrize(("ablate", "expected"), [("none", "star"), ("augmentation", "a red star")])
def test_only_sub_phrases_shorten(tiny, items, ablate, expected):
    adapter = PartnerAdapter(tiny, items[4:], lr=0.05, ablate=ablate, kl_weight=0)
    for _ in range(8):
        adapter.update("a red star", items[:4], 0)
    assert adapter.speak(items[0]) == expected


def test_mistakes_are_named(adapter, tiny, items):
    mistakes = {
        r"shape \[n, 5\], not \[4, 3\]": lambda: adapter.listen("star", items[:4, :3]),
        r"shape \[5\]": lambda: adapter.speak(items[:4]),
        "NaN": lambda: adapter.listen("star", items[:4] * torch.nan),
        "from 0 to 3, not 4": lambda: adapter.update("star", items[:4], 4),
        "2,000 words": lambda: adapter.update("star " * 2001, items[:4], 0),
        "are text": lambda: adapter.listen([1, 2], items[:4]),
        "did you mean 'kl_weight'": lambda: PartnerAdapter(tiny, items, kl_wieght=0),
        "not Linear": lambda: PartnerAdapter(torch.nn.Linear(1, 1), items),
    }
    for cause, mistake in mistakes.items():
        with pytest.raises(InputError, match=cause):
            mistake()


@pytest.mark.parametrize("arch", ["transformer", "rnn"])
@pytest.mark.parametrize("eos", [False, True])
def test_a_dual_role_agent_learns_anothers_symbols(items, arch, eos, tmp_path):
    torch.manual_seed(0)
    agent = DualRoleAgent(5, vocab_size=9, max_len=3, hidden=16, arch=arch, eos=eos)
    weights = copy.deepcopy(agent.state_dict())
    adapter = PartnerAdapter(agent, items[4:], lr=0.005, kl_items=4, kl_weight=0.01, contrastive_weight=1)
    messages = [torch.tensor([1, 2, 3]), [4, 0, 0], "5 5 6", (7, 8)]
    expected = agent.eval().log_prob(messages[0].expand(4, -1), items[:4]).softmax(dim=0)
    torch.testing.assert_close(adapter.listen(messages[0], items[:4]), expected)

    learnt = teach(adapter, items[:4], messages, repetitions=3)
    assert learnt.argmax(dim=1).tolist() == [0, 1, 2, 3]
    torch.testing.assert_close(agent.state_dict(), weights, atol=0, rtol=0)
    adapter.save(tmp_path / "adapter.pt")
    restored = PartnerAdapter(agent, items[4:])
    restored.restore(tmp_path / "adapter.pt")
    assert torch.equal(heard(restored, items[:4], messages), learnt)
    for message, cause in [([9], "0 to 8"), ([1] * 4, "1 to 3 whole"), ("star", "whole numbers"), ([0.5], "whole")]:
        with pytest.raises(InputError, match=cause):
            adapter.listen(message, items[:4])
