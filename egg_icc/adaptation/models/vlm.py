"""A pretrained vision-language model as the paper's captioner.

Gradients through the whole network would take minutes a trial on a CPU, so it is frozen. What adapts is a shift of the
logits of the tokens that this game has used: a linear function of the picture and of the last hidden state, which
starts at zero. All other tokens keep their odds among themselves, so one bucket stands for them without any error.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from egg_icc.adaptation.models.decoding import Symbols, greedy_search
from egg_icc.adaptation.models.describer import MAX_SPOKEN_WORDS, Anchors, Describer, flatten
from egg_icc.adaptation.models.frozen_vlm import FrozenVLM, Picture
from egg_icc.adaptation.words import tokenise
from egg_icc.errors import InputError

MAX_TOKENS = 1024
_SMALLEST_REST = 1e-6  # single precision cannot tell less from nothing


class VisionLanguageCaptioner(Describer):
    """Symbols are the model's tokens, and a full stop ends a message. `words` are the tokens that adapt.

    An item holds all that is slow to compute: the picture's embeddings, its mean hidden state, its greedy caption, and
    the states along that. A code is the mean state, standardised over the domain, and then the picture's number.
    """

    words: list[int]
    centre: Tensor
    spread: Tensor
    _beam_margin = 3.0  # in nats

    def __init__(self, body: FrozenVLM) -> None:
        super().__init__()
        self._body = body
        self.words = []
        self.picture_side = body.side
        (self.end,) = body.tokens(".")
        width = body.word_vectors.shape[1]
        length = MAX_SPOKEN_WORDS + 1
        self._sizes = [body.n_embeddings * width, width, length, length * (width + 1)]
        self.n_features = sum(self._sizes)
        self.register_buffer("fingerprint", body.fingerprint)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.picture_to_word, self.state_to_word = (nn.Parameter(torch.zeros(0, width)) for _ in range(2))

    @torch.no_grad()
    def look(self, pictures: list[Image.Image]) -> Tensor:
        return torch.stack([self._item(self._body.see(picture)) for picture in pictures])

    def _item(self, picture: Picture) -> Tensor:
        def step(words: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, tuple[Tensor, ...]]:
            said = torch.cat([state[0], words[:, None]], dim=1)
            prefix = tuple(said[0, 1:].tolist())
            states = self._body.states([(picture, prefix)])
            return self._speakable(self._body.logits(states[:, :-1]), [prefix]), (said,)

        mean = self._body.read_prompt(picture)
        (caption,) = greedy_search(step, (torch.zeros(1, 0, dtype=torch.long),), MAX_SPOKEN_WORDS, self.end)
        states = self._body.states([(picture, caption[:length]) for length in range(len(caption))])
        parts = picture.embeddings, mean, torch.tensor(caption), states
        padded = (
            F.pad(part.flatten(), (0, size - part.numel())) for part, size in zip(parts, self._sizes, strict=True)
        )
        return torch.cat([part.float() for part in padded])

    def _picture(self, item: Tensor) -> Picture:
        embeddings, mean, tokens, states = item.clone().split(self._sizes)
        caption = tokens.long().tolist()
        if self.end not in caption:
            raise InputError("these items were not made from pictures by this model")
        caption = tuple(caption[: caption.index(self.end) + 1])
        return Picture(embeddings.view(-1, len(mean)), caption, states.view(len(tokens), -1))

    def mean_states(self, items: Tensor) -> Tensor:
        return items.split(self._sizes, dim=1)[1]

    def calibrate(self, domain: Tensor) -> None:
        means = self.mean_states(domain)
        self.centre = means.mean(dim=0)
        if len(means) > 1:
            deviations = means.std(dim=0)
            self.spread = deviations + deviations.mean() / 10

    def encode(self, items: Tensor) -> Tensor:
        means = self.mean_states(items)
        numbers = [
            self._body.number(mean.numpy().tobytes(), partial(self._picture, item))
            for item, mean in zip(items, means, strict=True)
        ]
        looks = F.layer_norm((means - self.centre) / self.spread, self.centre.shape)
        return torch.cat([looks, torch.tensor(numbers)[:, None]], dim=1)

    def _pictures(self, codes: Tensor) -> list[Picture]:
        return [self._body.pictures[number] for number in codes[:, -1].long().tolist()]

    def remember(self, captions: Sequence[Symbols], codes: Tensor) -> Tensor:
        """The frozen state before each symbol: `[T, H + 1]`."""
        pairs = zip(self._pictures(codes), captions, strict=True)
        return self._body.states([(picture, one[:length]) for picture, one in pairs for length in range(len(one))])

    def _shift(self, states: Tensor, codes: Tensor, owners: Tensor) -> Tensor:
        """What is added to the logit of each of `words`: `[T, W]`."""
        hidden = F.layer_norm(states[:, :-1], self.centre.shape)
        names_things = torch.tensor([self._body.is_content[word] for word in self.words])
        of_pictures = F.linear(codes[:, :-1], self.picture_to_word) * names_things
        return of_pictures[owners] + F.linear(hidden, self.state_to_word)

    def _buckets(self, states: Tensor, codes: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
        """The initial and the adapted log-probabilities of `words`, and last of all other tokens: `[T, W + 1]`."""
        listed = F.linear(states[:, :-1], self._body.word_vectors[self.words]) - states[:, -1:]
        rest = (1 - listed.exp().sum(dim=1, keepdim=True)).clamp(min=_SMALLEST_REST).log()
        initial = torch.cat([listed, rest], dim=1)
        return initial, (initial + F.pad(self._shift(states, codes, owners), (0, 1))).log_softmax(dim=1)

    def scores(
        self, messages: Sequence[Symbols], codes: Tensor, anchors: Anchors | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor] | None]:
        symbols, owners = flatten(messages)
        states = self.remember(messages, codes)
        initial, adapted = self._buckets(states, codes, owners)
        places = {word: place for place, word in enumerate(self.words)}
        buckets = torch.tensor([places.get(symbol, len(places)) for symbol in symbols.tolist()])
        frozen = (states[:, :-1] * self._body.word_vectors[symbols]).sum(dim=1) - states[:, -1]
        chosen = frozen + (adapted - initial).gather(1, buckets[:, None])[:, 0]
        likelihoods = chosen.new_zeros(len(messages)).index_add(0, owners, chosen)
        if anchors is None:
            return likelihoods, None
        return likelihoods, self._buckets(anchors.initial, anchors.codes, flatten(anchors.captions)[1])

    def _log_probs(self, states: Tensor, codes: Tensor, owners: Tensor) -> Tensor:
        words = torch.tensor(self.words, dtype=torch.long)
        return self._body.logits(states[:, :-1]).index_add(1, words, self._shift(states, codes, owners)).log_softmax(1)

    def next_log_probs(self, messages: Sequence[Symbols], codes: Tensor) -> Tensor:
        return self._log_probs(self.remember(messages, codes), codes, flatten(messages)[1])

    def _next(self, prefixes: list[Symbols], codes: Tensor) -> Tensor:
        states = self._body.states([*zip(self._pictures(codes), prefixes, strict=True)])
        return self._speakable(self._log_probs(states, codes, torch.arange(len(codes))), prefixes)

    def _speakable(self, scores: Tensor, prefixes: list[Symbols]) -> Tensor:
        """It speaks plain words in lower case, names nothing twice, and does not break off after "a" or "with"."""
        body = self._body
        ending = scores[:, self.end].clone()
        scores = scores.masked_fill(~(body.is_plain if prefixes[0] else body.begins_word), -torch.inf)
        for row, end, prefix in zip(scores, ending, prefixes, strict=True):
            row[[token for token in prefix if body.is_content[token] and body.begins_word[token]]] = -torch.inf
            if prefix and (body.is_content[prefix[-1]] or len(prefix) == MAX_SPOKEN_WORDS):
                row[self.end] = end
        return scores

    def greedy(self, codes: Tensor) -> list[Symbols]:
        """Those of the pretrained model, which are the only ones that an adapter asks for."""
        return [picture.caption for picture in self._pictures(codes)]

    def _tokens(self, message: str) -> Symbols:
        return self._body.tokens("".join(f" {word}" for word in tokenise(message)))

    def read(self, message: Any) -> Symbols:
        return *self._tokens(message)[:MAX_TOKENS], self.end

    def cuts(self, message: Any) -> bool:
        return len(self._tokens(message)) > MAX_TOKENS

    def write(self, symbols: Symbols) -> str:
        return "".join(self._body.spellings[symbol] for symbol in symbols).strip()

    def prepare(self, messages: Sequence[Symbols], codes: Tensor, captions: Sequence[Symbols]) -> None:
        self.add_words([token for token in dict.fromkeys(chain(*captions, *messages)) if token not in self.words])
        self.remember([*messages] * len(codes), codes.repeat_interleave(len(messages), dim=0))  # all in one pass

    def add_words(self, words: Sequence[int]) -> None:
        for name in ("picture_to_word", "state_to_word"):
            setattr(self, name, nn.Parameter(F.pad(getattr(self, name).data, (0, 0, 0, len(words)))))
        self.words += words
