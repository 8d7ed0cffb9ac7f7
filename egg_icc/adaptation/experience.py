"""What people called each figure in other games, and how well a new message fits that."""

import math
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from egg_icc.adaptation.models.senses import OUTLINE_SIDE
from egg_icc.adaptation.words import tokenise

_SAME, _REDRAWN, _WELL_KNOWN = 0.999, 0.8, 20  # two degrees of likeness, and a number of pairs
_OUTLINE, _OWN, _NOISE = 0.3, 0.3, 10.0  # variances, beside 1 for what the network sees
_PRIOR_PAIRS = 3.0  # a figure's words count as if this many more pairs had used just anybody's
_FEWEST_USES = 3  # of two words in a row, for them to count as a term


class Said(NamedTuple):
    """A row for each of M messages."""

    messages: list[str]
    vectors: Tensor
    figures: Tensor
    """Which figure it described."""
    pairs: Tensor

    def of(self, kept: Tensor) -> "Said":
        messages = [message for message, keep in zip(self.messages, kept.tolist(), strict=True) if keep]
        return Said(messages, self.vectors[kept], self.figures[kept], self.pairs[kept])


class Experience:
    """A Gaussian process from a figure's looks to the mean of its names, as meanings and as terms.

    So a new figure is expected to be called as similar ones were, and a known one more and more by its own names.
    `figures` `[n, F]` are as `Senses.look` gives them. A pair counts once for a figure, however much it said.
    """

    def __init__(self, figures: Tensor, said: Said) -> None:
        known, owners = said.figures.unique(return_inverse=True)
        _, groups, sizes = (said.pairs * len(known) + owners).unique(return_inverse=True, return_counts=True)
        self._figures = figures[known]
        self._n_pairs = torch.zeros(len(known)).index_add(0, owners, 1 / sizes[groups])
        shares = 1 / sizes[groups] / self._n_pairs[owners]  # of a figure's names, that each message is

        def means(vectors: Tensor) -> Tensor:
            return torch.zeros(len(known), vectors.shape[1]).index_add(0, owners, vectors * shares[:, None])

        self._centre = means(said.vectors).mean(dim=0)
        centred = F.normalize(said.vectors - self._centre)
        variances, axes = torch.linalg.eigh((centred.T * shares / len(known)) @ centred)
        self._whitening = axes / (variances + variances.mean() + 1e-9).sqrt()
        self._meanings = means(self.meanings(said.vectors))

        terms = [*map(_terms, said.messages)]
        uses = Counter(term for some in terms for term in some)
        kept = [term for term, count in uses.items() if " " not in term or count >= _FEWEST_USES]
        self._vocabulary = {term: (n, 1 + math.log(len(terms) / uses[term])) for n, term in enumerate(kept)}
        rates, weighted = torch.zeros(2, len(known), len(kept))
        for some, figure, share in zip(terms, owners.tolist(), shares.tolist(), strict=True):
            places, values = self._tf_idf(some)
            rates.numpy()[figure, places] += share
            weighted.numpy()[figure, places] += share * values.numpy()
        self._rates = rates
        self._terms = weighted - weighted.mean(dim=0)
        self._usual_terms = self._terms @ weighted.mean(dim=0)
        self._products = torch.stack([names @ names.T for names in (self._meanings, self._terms)])

        self._usual_looks = self._figures.mean(dim=0)
        self._looks = self._centred(self._figures)
        self._precision = (self._kernel(self._figures) + torch.diag(_OWN + _NOISE / self._n_pairs)).inverse()

    def _tf_idf(self, terms: list[str]) -> tuple[list[int], Tensor]:
        found = [self._vocabulary[term] for term in terms if term in self._vocabulary]
        return [place for place, _ in found], F.normalize(torch.tensor([idf for _, idf in found]), dim=0)

    def _centred(self, pictures: Tensor) -> list[Tensor]:
        return [F.normalize(part) for part in (pictures - self._usual_looks).tensor_split([OUTLINE_SIDE**2], dim=1)]

    def _kernel(self, pictures: Tensor) -> Tensor:
        outline, seen = (new @ known.T for new, known in zip(self._centred(pictures), self._looks, strict=True))
        return seen + _OUTLINE * (2 * (outline - 1)).exp()

    def recognise(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """For `[K, F]`: whether each is a known figure, and the nearest one.

        Labs draw the same figure differently, but two figures may also be much alike. So a picture that is only
        nearly the same is taken for a figure only if many pairs have used that.
        """
        likeness, figures = (pictures @ self._figures.T / 2).max(dim=1)
        return likeness >= torch.where(self._n_pairs[figures] >= _WELL_KNOWN, _REDRAWN, _SAME), figures

    def meanings(self, vectors: Tensor) -> Tensor:
        """Messages' vectors, without what all descriptions share."""
        return F.normalize((vectors - self._centre) @ self._whitening, dim=-1)

    def cues(self, message: str, meaning: Tensor, pictures: Tensor) -> Tensor:
        """`[K, 3]`: the cosines with each picture's expected meaning and terms, and the odds of its figure's words."""
        is_known, figures = self.recognise(pictures)
        covariances = self._kernel(torch.where(is_known[:, None], self._figures[figures], pictures))
        mixtures = (covariances + _OWN * is_known[:, None] * F.one_hot(figures, len(self._figures))) @ self._precision
        places, values = self._tf_idf(terms := _terms(message))
        fits = torch.stack([self._meanings @ meaning, self._terms[:, places] @ values - self._usual_terms])
        lengths = ((mixtures @ self._products) * mixtures).sum(dim=2).clamp(min=1e-12).sqrt()

        rates = self._rates[:, self._tf_idf([term for term in terms if " " not in term])[0]]
        usual = rates.mean(dim=0) + 1 / self._n_pairs.sum()
        n_pairs = self._n_pairs[figures, None]
        odds = (n_pairs * rates[figures] / usual + _PRIOR_PAIRS) / (n_pairs + _PRIOR_PAIRS)
        words = is_known * odds.log().sum(dim=1) / max(len(usual), 1) ** 0.5
        return torch.stack([*(fits @ mixtures.T / lengths), words], dim=1)


def _terms(message: str) -> list[str]:
    words = tokenise(message)
    return sorted({*words, *map(" ".join, pairwise(words))})
