"""Give each word one meaning, if shuffled messages would not give it that meaning as well."""

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from egg_icc.metrics.dictionary.corpus import Corpus

FALSE_DISCOVERY_RATE = 0.01
NONE = -1

_MOST_OF_A_WORLD = 0.75
_DEVIATIONS = 2  # above chance; a pair with fewer is far from passing the test


def choose_meanings(corpus: Corpus) -> np.ndarray:
    """`[W]`: each word's meaning, or `NONE`."""
    count = corpus.said.sum(axis=0)
    support = corpus.meant.sum(axis=0)
    pairs = _candidates(corpus, count, support)
    chosen = np.full(len(count), NONE)
    if not pairs.nnz:
        return chosen
    surprises = surprise(pairs.data, count[pairs.row], support[pairs.col], len(corpus))
    best = _best_of_each_row(pairs.row, pairs.col, surprises)
    words = pairs.row[best]
    evidence = surprises[best]
    chosen[words] = pairs.col[best]
    if len(np.unique(corpus.item)) < len(corpus):
        evidence = np.minimum(evidence, _surprise_over_items(corpus, chosen)[words])
    # A word had every meaning to choose from.
    chosen[words[~_discoveries(np.exp(-evidence) * np.count_nonzero(support), int(np.count_nonzero(count)))]] = NONE
    return _with_rare_words(corpus, chosen, pairs, count, support) if corpus.words.placed else chosen


def _candidates(corpus: Corpus, count: np.ndarray, support: np.ndarray) -> sparse.coo_array:
    """How often each word meets each meaning, but for the pairs that never meet or are plainly no surprise."""
    n = len(corpus)
    meetings = corpus.said.T.tocsr() @ corpus.meant
    # Most pairs meet once or twice, so they are dropped first. A word that always has a meaning may need no test.
    enough = np.minimum(count, _fewest_meetings(support, n))
    kept = np.flatnonzero(meetings.data >= enough.repeat(np.diff(meetings.indptr)))
    together = meetings.data[kept]
    word = meetings.indptr.searchsorted(kept, side="right") - 1
    meaning = meetings.indices[kept]

    share = support[meaning] / n
    deviation = np.sqrt(count[word] * (1 - count[word] / n) * share * (1 - share))
    is_odd = together > count[word] * share + _DEVIATIONS * deviation
    return sparse.csr_array((together[is_odd], (word[is_odd], meaning[is_odd])), meetings.shape).tocoo()


def _fewest_meetings(support: np.ndarray, n: int) -> int:
    """Below this, not even a word that is said only for the rarest meaning passes the test."""
    rarest = support[support > 0].min(initial=n)
    together = np.arange(1, n + 1)
    best = surprise(together, together, np.maximum(together, rarest), n)
    passes = np.exp(-best) * np.count_nonzero(support) <= FALSE_DISCOVERY_RATE
    return int(together[passes].min(initial=n))


def surprise(together: np.ndarray, count: np.ndarray, support: np.ndarray, n: int) -> np.ndarray:
    """Less the log of the chance that shuffling makes a word and a meaning meet this often, or more, in `n` rows.

    That is Fisher's exact test. The terms of its tail fall ever faster, so a geometric series bounds it closely.
    """
    together, count, support = (counts.astype(np.int64) for counts in (together, count, support))
    factorials = gammaln(np.arange(n + 1) + 1)
    neither = n - count - support + together
    cells = factorials[together] + factorials[count - together] + factorials[support - together] + factorials[neither]
    margins = factorials[count] + factorials[n - count] + factorials[support] + factorials[n - support]
    is_more = together * n > count * support
    ratio = is_more * (count - together) * (support - together) / ((together + 1) * (neither + 1))
    return is_more * (cells + factorials[n] - margins + np.log1p(-ratio)).clip(min=0)


def _best_of_each_row(rows: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Indices into a sorted sparse table. Words that tie on attributes that always go together take one each."""
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    highest = np.maximum.reduceat(scores, starts).repeat(np.diff(starts, append=len(rows)))
    tied = np.flatnonzero(scores >= highest - 1e-9)
    first = np.flatnonzero(np.diff(rows[tied], prepend=-1))
    n_tied = np.diff(first, append=len(tied))
    kind = columns[tied[first]] * (n_tied.max() + 1) + n_tied
    order = np.argsort(kind, kind="stable")
    turn = np.empty_like(order)
    turn[order] = np.arange(len(order)) - kind[order].searchsorted(kind[order])
    return tied[first + turn % n_tied]


def _surprise_over_items(corpus: Corpus, chosen: np.ndarray) -> np.ndarray:
    """`[W]`, with each item counted once: however often an item's name is said, it tells of no attribute."""
    _, first, item, repeats = np.unique(corpus.item, return_index=True, return_inverse=True, return_counts=True)
    shares = sparse.csr_array((1 / repeats[item], (item, np.arange(len(item)))))
    said = (shares @ corpus.said).tocoo()
    meant = corpus.meant[first]
    favoured = (said.data > corpus.said.mean(axis=0)[said.col]) & (chosen[said.col] != NONE)
    if not favoured.any():
        return np.zeros(len(chosen))
    items = said.row[favoured]
    words = said.col[favoured]
    together = np.bincount(words, meant[items, chosen[words]], len(chosen))
    count = np.bincount(words, minlength=len(chosen))
    support = meant.sum(axis=0)[chosen]
    surprises = surprise(together, count, support, len(first))
    # A small world has no more items to give. There, a word that is said for just the items with a value means it.
    if np.log(len(first) / _MOST_OF_A_WORLD) >= np.log(corpus.meanings.sizes).sum() - 1e-9:
        surprises[(together == count) & (together == support)] = np.inf
    return surprises


def _discoveries(chances: np.ndarray, n_tests: int) -> np.ndarray:
    """Benjamini and Hochberg's rule."""
    ranked = np.sort(chances)
    passing = ranked[ranked <= FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1) / n_tests]
    return chances <= passing.max(initial=-1)


def _with_rare_words(
    corpus: Corpus, chosen: np.ndarray, pairs: sparse.coo_array, count: np.ndarray, support: np.ndarray
) -> np.ndarray:
    """Where a place mostly tells one attribute, a word that always goes with one of its values needs no test."""
    place = corpus.words.place
    n_attributes = len(corpus.meanings.is_feature)
    topic = place[pairs.row] * n_attributes + corpus.meanings.attribute[pairs.col]
    topics, topic = np.unique(topic, return_inverse=True)
    right = np.bincount(topic, pairs.data * (chosen[pairs.row] == pairs.col))
    is_devoted = 2 * right > np.bincount(place, count)[topics // n_attributes]
    always = (pairs.data == count[pairs.row]) & (pairs.data == support[pairs.col])
    rare = always & is_devoted[topic]
    chosen[pairs.row[rare]] = pairs.col[rare]
    return chosen
