"""Keep the words that hold on CONCEPTS' test items: `python -m results.concept_words runs/slots_harder`."""

import sys
from pathlib import Path

from egg_icc import load_results, load_run
from egg_icc.reporting.dictionary import with_held_out
from egg_icc.runs.dictionary import PRECISE
from results.pack import HERE, write

FEWEST = 3
"""Test concepts that a word must be said for, so that one lucky use does not count."""


def words_of(folder: Path) -> list[list]:
    """Each word's place, symbol and meaning, and its count and precision on the test items."""
    table = with_held_out(run := load_run(folder), run.lexicon())
    kept = table[(table["test_count"] >= FEWEST) & (table["test_precision"] >= PRECISE)]
    kept = kept.sort_values("test_count", ascending=False, kind="stable")
    return kept[["place", "symbol", "meaning", "test_count", "test_precision"]].astype(object).to_numpy().tolist()


if __name__ == "__main__":
    runs = load_results(sys.argv[1]).query("dataset == 'concepts'").sort_values("random_seed")
    seeds = {str(run.random_seed): words_of(Path(run.run_folder)) for run in runs.itertuples()}
    write(HERE / "concept_words.json", {"fewest": FEWEST}, "seeds", seeds)
