"""Adjusted mutual information (Vinh et al., 2010) between whole messages and whole meanings (Mu and Goodman, 2021)."""

from typing import Any

from egg_icc.metrics.inputs import as_language, categories, row_codes, undefined


def ami(
    attributes: Any, messages: Any, eos: int | None = None, *, max_items: int | None = 2000, seed: int = 0
) -> float:
    """1 if each meaning has one message of its own, and about 0 if messages tell no more than shuffled ones.

    A meaning is a whole row of `attributes` `[n, A]`. Meanings must repeat: give a class, or only some attributes.

    >>> ami([0, 0, 1, 1], [[5, 7], [5, 7], [7, 5], [7, 5]])
    1.0
    """
    from sklearn.metrics import adjusted_mutual_info_score  # it takes a second to import

    values, said = as_language(attributes, messages, eos, max_items, seed)
    meanings = row_codes(categories(values))
    if meanings.max() + 1 == len(meanings):
        return undefined("ami", "no meaning occurs twice, so shuffled messages would tell as much")
    if meanings.max() == 0:
        return undefined("ami", "all items have the same meaning")
    return float(adjusted_mutual_info_score(meanings, row_codes(said.symbols)))
