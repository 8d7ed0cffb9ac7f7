"""Names that other packages still import."""

from typing import Any

from egg_icc.store.migrations.results import _has_first_measures as has_first_measures  # noqa: F401


def first_defaults(game: str) -> dict[str, Any]:
    return {}


def earlier_defaults(*_: Any) -> list[Any]:
    return []


def intervals_over(result: Any) -> str:
    return result.get("intervals_over", "items")
