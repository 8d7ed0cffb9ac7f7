"""The figures in results, by name."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

OWN_SPLIT = "random_seed"
"""As the `data_seed` of a grid or a condition: each seed has its own split of the items."""


class Measure(NamedTuple):
    """A figure that a game shows, by its `name` in `load_results`, or for a curve in `aux`.

    With `percent`, it is a share from 0 to 1, and is shown in percent. `chance` is what guessing gets: a number, or the
    name of the figure that holds it. Without one, a plot has no line for chance.
    """

    name: str
    percent: bool = True
    chance: float | str | None = None

    def chance_in(self, figures: Mapping[str, Any]) -> float | None:
        """Given one run's figures by name."""
        return figures.get(self.chance) if isinstance(self.chance, str) else self.chance

    def text(self, value: float) -> str:
        return f"{value:.1%}" if self.percent else f"{value:.4g}"


READABILITY = Measure("dictionary_test_readability", percent=False)
LENGTHS = {
    "length by frequency": Measure("lengths_alice_by_frequency", percent=False),
    "abbreviation": Measure("lengths_alice_abbreviation", percent=False),
}


def figures_in(result: Mapping[str, Any]) -> dict[str, Any]:
    """Each value, named by its place without any `mean`. A list counts from 1, and also has its `last`."""
    figures: dict[str, Any] = {}
    _add_leaves(figures, result, "")
    figures.pop("format", None)
    return figures


def _add_leaves(figures: dict[str, Any], branch: Mapping[Any, Any], start: str) -> None:
    for key, value in branch.items():
        name = start if key == "mean" and start else f"{start}_{key}".lstrip("_")
        if isinstance(value, list):  # names or notes are no figures
            is_figures = value and not any(isinstance(one, str) for one in value)
            value = dict(enumerate(value, 1)) | {"last": value[-1]} if is_figures else {}
        if isinstance(value, dict):
            _add_leaves(figures, value, name)
        else:
            figures[name] = value


def plain_measures(figures: Iterable[Mapping[str, Any]]) -> dict[str, Measure]:
    """For a game that names none: the test figures of these results, or else their validation figures, or else all."""
    names = [*dict.fromkeys(name for some in figures for name, value in some.items() if type(value) in (int, float))]
    parts = ([name for name in names if name.startswith(part)] for part in ("test", "val", ""))
    return {name: Measure(name, percent=False) for name in next(filter(None, parts), [])}
