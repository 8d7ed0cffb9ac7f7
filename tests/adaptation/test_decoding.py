from itertools import product

import pytest
import torch

from egg_icc.adaptation.models import describer
from egg_icc.adaptation.models.decoding import END
from egg_icc.adaptation.settings import AdapterSettings
from tests.adaptation import twins

MAX_WORDS = 4


@torch.no_grad()
def exhaustive(model, code, length_penalty):
    messages = [words for n in range(1, MAX_WORDS + 1) for words in product(range(2, len(model.words)), repeat=n)]
    log_probs = twins.likelihood(model, [(*words, END) for words in messages], code.expand(len(messages), -1))
    scores = {words: float(x) / ((5 + len(words)) / 6) ** 0.6 for words, x in zip(messages, log_probs, strict=True)}
    top = sorted(scores, key=scores.get, reverse=True)[:25]
    return " ".join(model.words[one] for one in max(top, key=lambda words: scores[words] - length_penalty * len(words)))


@pytest.fixture
def talkative(tiny, monkeypatch):
    """Sure of its next word, so the best message is often not the shortest."""
    monkeypatch.setattr(describer, "MAX_SPOKEN_WORDS", MAX_WORDS)
    tiny.state_to_word.data *= 8
    tiny.item_to_word.data[END] = 0
    return tiny


@pytest.mark.parametrize(("width", "length_penalty"), [(1000, 0.0), (1000, 0.2), (50, 0.0)])
def test_beam_search_finds_what_exhaustive_search_finds(talkative, items, width, length_penalty):
    settings = AdapterSettings(beam_width=width, length_penalty=length_penalty)
    codes = talkative.encode(items[:16])
    said = [talkative.say(code, settings) for code in codes]
    assert said == [exhaustive(talkative, code, length_penalty) for code in codes]
    assert len({len(message.split()) for message in said}) > 1


def test_a_length_penalty_shortens(talkative, items):
    def words(penalty):
        settings = AdapterSettings(length_penalty=penalty)
        return sum(len(talkative.say(code, settings).split()) for code in talkative.encode(items))

    assert words(5.0) < words(0.0)


def test_greedy_search_matches_the_plain_twin(tiny, items):
    assert tiny.greedy(tiny.encode(items)) == twins.greedy(tiny, tiny.encode(items))
