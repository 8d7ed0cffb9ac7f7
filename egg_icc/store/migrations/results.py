"""Results and logs of format 1. A figure that is defined otherwise today gets a name of its own."""

from collections.abc import Callable, Mapping
from typing import Any

from egg_icc.store.migrations.releases import is_built_in

_Bounds = Callable[[float, float], tuple[float, float]]

_CONSTANT_STEP = {name: f"{name}_constant_step" for name in ("tre", "train_tre", "val_tre")}


def run_result(stored: dict[str, Any], game: str) -> dict[str, Any]:
    """A `result.json`. The keys of a user's game are its own, but for the `tre` that it took from us."""
    if stored.get("format") != 1:
        return stored
    if not is_built_in(game) or game == "repeated":
        return _renamed(stored, _CONSTANT_STEP)
    result = _renamed(stored, _CONSTANT_STEP | {"near": "near_centred"})
    result.setdefault("intervals_over", "five draws of distractors")
    bounds = _wilson if result["intervals_over"] == "items" else _student
    for key, branch in result.items():
        if isinstance(branch, dict):
            _add_bounds(branch, _student if key == "ease_of_teaching" else bounds)
    return result


def log(rows: list[dict[str, Any]], format: int) -> list[dict[str, Any]]:
    """The rows of a log, which has the format of the file that it stands beside or in."""
    return [_renamed(row, _CONSTANT_STEP) for row in rows] if format == 1 else rows


def _renamed(branch: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """A copy, with these keys renamed at any depth."""
    return {
        names.get(key, key): _renamed(value, names) if isinstance(value, dict) else value
        for key, value in branch.items()
    }


def _add_bounds(branch: dict[str, Any], bounds: _Bounds) -> None:
    """Put `low` and `high` beside each `ci95`."""
    for value in branch.values():
        if isinstance(value, dict):
            _add_bounds(value, bounds)
    if "ci95" not in branch or "low" in branch:
        return
    if isinstance(branch.get("mean"), int | float) and isinstance(branch["ci95"], int | float):
        low, high = bounds(branch["mean"], branch["ci95"])
        branch.update(low=max(low, 0.0), high=min(high, 1.0))
    else:
        branch.update(low=None, high=None)


def _student(mean: float, half_width: float) -> tuple[float, float]:
    return mean - half_width, mean + half_width


def _wilson(mean: float, longer_side: float) -> tuple[float, float]:
    """Only the side towards one half was stored, but it fixes the other.

    Wilson's bounds are the two roots of `(mean - p)² = pull · p (1 - p)`, whose product is `mean² / (1 + pull)`.
    """
    if mean > 0.5:
        low, high = _wilson(1 - mean, longer_side)
        return 1 - high, 1 - low
    high = mean + longer_side
    if not 0 < high < 1:
        return _student(mean, longer_side)
    pull = longer_side**2 / (high * (1 - high))
    return mean**2 / (1 + pull) / high, high


def comparable_results(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Beside newer results, the figures that release 0.1 defined otherwise get names of their own.

    Its `best_match` counted a message's distinct symbols. That and `context_independence` took the lack of a feature
    for a concept, which cannot matter for SHAPES, the only items that have no digest.
    """
    if all(_has_first_measures(result) for result in results if _speakers(result)):
        return results

    def renamed(result: dict[str, Any]) -> dict[str, Any]:
        changed = {"best_match", "context_independence"} if result.get("items_digest") else {"best_match"}
        return result | {"language": _renamed(result["language"], {key: f"{key}_v0.1" for key in changed})}

    return [renamed(result) if _has_first_measures(result) else result for result in results]


def _has_first_measures(result: Mapping[str, Any]) -> bool:
    """The summaries of release 0.1 have no readability."""
    return any("best_match" in one and "readability" not in one for one in _speakers(result).values())


def _speakers(result: Mapping[str, Any]) -> dict[str, Any]:
    language = result.get("language")
    speakers = language.get("speakers") if isinstance(language, dict) else None
    return {name: one for name, one in speakers.items() if isinstance(one, dict)} if isinstance(speakers, dict) else {}
