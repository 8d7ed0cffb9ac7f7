import copy
from itertools import product

import numpy as np
import pytest
import torch

from egg_icc.adaptation import PartnerAdapter, prior
from egg_icc.adaptation.models.decoding import END
from egg_icc.adaptation.models.describer import message_log_probs
from egg_icc.adaptation.models.lstm import packed_lstm, plain_lstm
from egg_icc.adaptation.objectives import AdaptationBatch, adaptation_loss, incremental_kl
from egg_icc.adaptation.settings import AdapterSettings
from tests.adaptation import twins


def moved(model):
    other, generator = copy.deepcopy(model), torch.Generator().manual_seed(2)
    for name, weights in other.named_parameters():
        if name != "encoder":
            weights.data += 0.2 * torch.randn(weights.shape, generator=generator, dtype=weights.dtype)
    return other


@pytest.mark.parametrize("sizes", [[3], [1, 1, 1], [4, 4, 2, 1], [11, 9, 6, 6, 3]])
@pytest.mark.parametrize("hidden", [32, 128])
def test_the_lstms_kernels_match_the_plain_equations_in_value_and_gradient(sizes, hidden):
    inputs = (3 * torch.randn(4 * hidden, sum(sizes))).t().requires_grad_()  # not contiguous
    recurrent = (torch.randn(4 * hidden, hidden) / hidden**0.5).requires_grad_()
    fast, plain = (lstm(inputs, recurrent, sizes) for lstm in (packed_lstm, plain_lstm))
    assert "Kernels" in fast.grad_fn.name()
    d_states = torch.randn(hidden, sum(sizes)).t()
    ours, theirs = ([one, *torch.autograd.grad(one, (inputs, recurrent), d_states)] for one in (fast, plain))
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    "terms", [["utterance"], ["contrastive"], ["kl"], ["rehearsal"], [*AdapterSettings().weights()]]
)
def test_the_loss_matches_the_plain_twin_in_value_and_gradient(tiny, items, terms):
    initial, items = tiny.double(), items.double()
    model = moved(initial)
    model.add_words(["blick"])
    context = initial.encode(items[:4])
    phrases = [model.read(text) for text in ("a red star near a blick", "blick", "a red star", "blick")]
    rehearsed = [(model.read("blick"), 2), (model.read("moon"), 0), (model.read("moon"), 0), (model.read("a moon"), 3)]
    anchors = prior.Prior(initial, items).anchors(7, np.random.default_rng(0))
    weights = {term: AdapterSettings().weights()[term] for term in terms}

    fast = adaptation_loss(model, AdaptationBatch(context, [0, 1, 2, 3], 2, phrases, rehearsed, anchors), weights)
    plain_terms = twins.plain_terms(model, initial, context, 2, phrases, rehearsed, anchors.codes)
    plain = sum(weight * plain_terms[term] for term, weight in weights.items())

    adapting = [one for one in model.parameters() if one.requires_grad]
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(torch.autograd.grad(fast, adapting), torch.autograd.grad(plain, adapting))


def test_whole_updates_match_the_plain_twin(tiny, items):
    settings = {"lr": 0.01, "kl_items": 5}
    ours = PartnerAdapter(tiny, items[4:], **settings)
    plain = twins.PlainAdapter(tiny, items[4:], items[:4], AdapterSettings(**settings))
    for message, target in [("a red blick near a moon", 1), ("a blue star", 3), ("blick", 1)]:
        ours.update(message, items[:4], target)
        plain.update(message, target)
    expected = twins.likelihood(plain.model, [plain.model.read("a blick")] * 4, plain.context).softmax(dim=0)
    torch.testing.assert_close(ours.listen("a blick", items[:4]), expected, atol=1e-3, rtol=0)
    assert (expected - ours.fresh(0).listen("a blick", items[:4])).abs().max() > 0.05


def next_word(model, prefix, code):
    return twins.run_lstm(model, torch.tensor([[END, *prefix]]), code)[0][0, -1].exp()


@torch.no_grad()
def test_incremental_kl_is_the_sum_of_next_word_divergences_along_the_greedy_caption(tiny, items):
    adapted, code = moved(tiny), tiny.encode(items[:1])
    (caption,) = tiny.greedy(code)
    pairs = [[next_word(model, caption[:n], code) for model in (tiny, adapted)] for n in range(len(caption))]
    direct = sum((p * (p / q).log()).sum() for p, q in pairs)
    reverse = sum((q * (q / p).log()).sum() for p, q in pairs)

    found = incremental_kl(tiny.next_log_probs([caption], code), adapted.next_log_probs([caption], code))
    assert float(found) == pytest.approx(float(direct), rel=1e-4)
    assert float(found) != pytest.approx(float(reverse), rel=1e-2)


@torch.no_grad()
def test_incremental_kl_averages_to_the_divergence_over_all_sequences(tiny, items):
    """Appendix A's lemma, by enumerating every sequence of three symbols."""
    initial = tiny.double()
    sequences = list(product(range(len(tiny.words)), repeat=3))
    codes = initial.encode(items[:1].double()).expand(len(sequences), -1)
    before, after = (model.next_log_probs(sequences, codes) for model in (initial, moved(initial)))
    log_p, log_q = message_log_probs(before, sequences), message_log_probs(after, sequences)
    along = torch.stack([incremental_kl(*pair) for pair in zip(before.split(3), after.split(3), strict=True)])
    assert float(log_p.exp().sum()) == pytest.approx(1)
    assert float(log_p.exp() @ along) == pytest.approx(float(log_p.exp() @ (log_p - log_q)))


def test_a_domain_too_large_to_tabulate_gives_the_same_anchors(tiny, items, monkeypatch):
    kept = prior.Prior(tiny, items).anchors(9, np.random.default_rng(0))
    monkeypatch.setattr(prior, "_TABLE_BYTES", 0)
    computed = prior.Prior(tiny, items).anchors(9, np.random.default_rng(0))
    assert computed.captions == kept.captions
    torch.testing.assert_close(computed.initial, kept.initial)
