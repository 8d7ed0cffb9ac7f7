import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egg_icc.adaptation import phrases, words
from egg_icc.games.repeated.partners import BagOfWords, SimulatedListener, SimulatedSpeaker, best

CAPTIONS = [
    ["a red star", "a large red star next to a moon"],
    ["a large red star next to a boat"],
    ["a large blue star next to a moon"],
    ["a large red ring next to a moon"],
]


@pytest.mark.parametrize(
    ("message", "parts"),
    [
        ("a living room filled with furniture", ["a living room", "room", "furniture"]),
        ("The picture is a tall building", ["a tall building", "building"]),
        ("Living room. Laptop", ["living room", "room", "laptop"]),
        ("zebra", []),
        ("लाल तारा", ["तारा"]),
        ("it is there", []),
    ],
)
def test_sub_phrases(message, parts):
    assert [" ".join(part) for part in phrases.sub_phrases(message)[1:]] == parts


@given(st.text())
def test_any_text_has_parts_made_of_its_own_words(text):
    whole, *parts = phrases.sub_phrases(text)
    assert whole == tuple(words.tokenise(text))
    assert all(part and set(part) <= set(whole) for part in parts)


def test_the_simulated_speaker_gets_briefer_and_keeps_what_tells_the_target_apart():
    speaker = SimulatedSpeaker(CAPTIONS, 0.0, np.random.default_rng(0))
    said = [speaker.speak(0, repetition) for repetition in range(1, 7)]
    assert said[0] == CAPTIONS[0][1]
    assert [len(message.split()) for message in said] == [8, 6, 4, 3, 3, 3]
    assert said[-1] == "red star moon"


def test_private_words_are_made_up_and_used_consistently():
    speaker = SimulatedSpeaker(CAPTIONS, 1.0, np.random.default_rng(0))
    first, second = speaker.speak(0, 1).split(), speaker.speak(1, 1).split()
    assert first[:-1] == second[:-1] and first[-1] != second[-1]
    assert set(first) & set(CAPTIONS[0][1].split()) == {"a", "next", "to"}


def test_the_simulated_listener_goes_by_truth_and_then_by_precedent():
    listener = SimulatedListener(CAPTIONS, np.random.default_rng(0))
    listener.update("a star", 2)
    assert [listener.listen(message) for message in ("a star", "star near a boat", "ring")] == [2, 1, 3]


def test_the_bag_of_words_is_the_cosine_to_the_nearest_message():
    bag = BagOfWords(3)
    for message, target in [("red star", 0), ("star", 0), ("blue star", 1)]:
        bag.update(message, target)
    assert bag.scores("Red star") == pytest.approx([1, 0.5, 0])


def test_ties_are_broken_at_random():
    generator = np.random.default_rng(0)
    assert {best([1, 0, 1, 1], generator) for _ in range(50)} == {0, 2, 3}
