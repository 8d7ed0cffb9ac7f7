"""Our own listener, not the paper's: it matches a message with the pictures, and with what they were called before.

It knows nothing of the order of play, so it cannot rule out the targets that a repetition has used. For the same
reason it leaves its memory aside during the first repetition, when "never named so far" would give the answer away.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.adaptation.models.siglip import Siglip
from egg_icc.adaptation.words import cosine, is_content, tokenise

WEIGHTS = {"picture": 0.18, "profile": 1.35, "letters": 4.87, "words": 0.71, "coverage": 1.8}
"""A logistic regression on people's games, which `python -m benchmarks.pretrained weights` fits again."""
_SMOOTHING = 0.2

_Words = list[str]


class Matcher:
    """It listens as a `PartnerAdapter` does, to contexts `[K, F]` of SigLIP's vectors. It cannot speak."""

    def __init__(self, model: Siglip, learns: bool = True) -> None:
        self._model = model
        self._learns = learns
        self._heard: dict[bytes, list[_Words]] = defaultdict(list)

    def fresh(self, seed: int) -> "Matcher":
        return Matcher(self._model, self._learns)

    def update(self, message: str, context: Tensor, target: int) -> None:
        if self._learns:
            self._heard[context[target].numpy().tobytes()].append(tokenise(message))

    def listen(self, message: str, context: Tensor) -> Tensor:
        cues = self.cues(message, context)
        return (cues[:, 0] if cues.shape[1] == 1 else cues @ torch.tensor([*WEIGHTS.values()])).softmax(dim=0)

    def listen_to_many(self, messages: Sequence[str], contexts: Tensor) -> Tensor:
        return torch.stack([*map(self.listen, messages, contexts)])

    def cues(self, message: str, context: Tensor) -> Tensor:
        """The evidence for each picture, with a column for each of `WEIGHTS`, or at first only for the picture."""
        words = tokenise(message)
        heard = [self._heard.get(item.numpy().tobytes(), []) for item in context]
        counts = [len(messages) for messages in heard]
        if is_first_repetition(heard):
            return self._logits([words], context).T
        logits = self._logits([words, *(earlier for messages in heard for earlier in messages)], context)
        from_words = [shared_letters(words, heard), _word_odds(words, heard), coverage(words, heard)]
        remembered = torch.stack([_profile(logits, counts), *map(torch.tensor, from_words)], dim=1)
        named = torch.tensor(counts) > 0
        remembered[~named] = remembered[named].mean(dim=0)  # neither for nor against it
        return torch.cat([logits[:1].T, remembered], dim=1)

    def _logits(self, messages: list[_Words], context: Tensor) -> Tensor:
        return self._model.scale * self._model.read([" ".join(words) for words in messages]) @ context.T


def is_first_repetition(heard: list[list[_Words]]) -> bool:
    """Some picture has not been named, and none twice."""
    return min(map(len, heard)) == 0 and max(map(len, heard)) < 2


def _profile(logits: Tensor, counts: list[int]) -> Tensor:
    """Whether the message fits all the pictures in the pattern in which a picture's earlier messages did."""
    centred = logits - logits[1:].mean(dim=0)
    profiles = F.normalize(centred - centred.mean(dim=1, keepdim=True))
    return torch.stack([alike.mean() for alike in (profiles[1:] @ profiles[0]).split(counts)])


def shared_letters(words: _Words, heard: list[list[_Words]]) -> list[float]:
    """The cosine of letter trigrams, weighted by tf-idf, with all that was said of a picture. It forgives slips."""

    def trigrams(some: _Words) -> Counter[str]:
        return Counter(f" {word} "[start : start + 3] for word in some for start in range(len(word)))

    documents = [trigrams([word for message in messages for word in message]) for messages in heard]
    spread = Counter(trigram for document in documents for trigram in document)

    def weighted(counts: Counter[str]) -> dict[str, float]:
        return {k: (1 + math.log(n)) * math.log((len(heard) + 1) / (spread[k] + 0.5)) for k, n in counts.items()}

    message = weighted(trigrams(words))
    return [cosine(message, weighted(document)) for document in documents]


def _word_odds(words: _Words, heard: list[list[_Words]]) -> list[float]:
    """Naive Bayes: the log of how much more often each word was used of a picture than of the average one."""
    distinct = sorted(set(words))
    rates = torch.tensor([[sum(word in m for m in some) / max(len(some), 1) for word in distinct] for some in heard])
    odds = (rates + _SMOOTHING) / (rates.mean(dim=0) + _SMOOTHING)
    return (odds.log().sum(dim=1) / max(len(distinct), 1) ** 0.5).tolist()


def coverage(words: _Words, heard: list[list[_Words]]) -> list[float]:
    """The share of the message's content words that were used of a picture before."""
    content = [word for word in words if is_content(word)] or words
    return [sum(any(word in m for m in some) for word in content) / max(len(content), 1) for some in heard]
