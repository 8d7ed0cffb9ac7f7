"""Measures of a language, as pure functions on arrays or tensors.

`attributes` has one row per item and one integer per attribute. `messages` has one row per item: symbols `[n, L]`,
dialogues `[n, turns, L]`, either as one-hots, or lists of unequal length. With `eos`, a message or a turn stops before
its first `eos`.
No function touches a global random generator.
"""

from egg_icc.metrics.abbreviation import abbreviation, shortest_lengths
from egg_icc.metrics.agreement import agreement
from egg_icc.metrics.ami import ami
from egg_icc.metrics.best_match import best_match
from egg_icc.metrics.bosdis import bosdis
from egg_icc.metrics.context_independence import context_independence
from egg_icc.metrics.entropy import entropy
from egg_icc.metrics.inputs import UndefinedMetricWarning
from egg_icc.metrics.lexicon import Lexicon, lexicon
from egg_icc.metrics.posdis import posdis
from egg_icc.metrics.readability import readability
from egg_icc.metrics.summary import language_summary
from egg_icc.metrics.topsim import topsim
from egg_icc.metrics.tre import tre
from egg_icc.metrics.tre_score import tre_score

__all__ = [
    "Lexicon",
    "UndefinedMetricWarning",
    "abbreviation",
    "agreement",
    "ami",
    "best_match",
    "bosdis",
    "context_independence",
    "entropy",
    "language_summary",
    "lexicon",
    "posdis",
    "readability",
    "shortest_lengths",
    "topsim",
    "tre",
    "tre_score",
]
