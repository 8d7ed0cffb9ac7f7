"""The figures in results, and groups of runs that differ only in their seed."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

OWN_SPLIT = "random_seed"
"""As the `data_seed` of a grid or a group: each seed has its own split of the items."""


class Measure(NamedTuple):
    """A figure that a game shows, by its `name` in `load_results`, or for a curve in `aux`.

    With `percent`, it is a share from 0 to 1, and is shown in percent.
    """

    name: str
    percent: bool = True

    def text(self, value: float) -> str:
        return f"{value:.1%}" if self.percent else f"{value:.4g}"


READABILITY = Measure("dictionary_test_readability", percent=False)
LENGTHS = {
    "length by frequency": Measure("lengths_alice_by_frequency", percent=False),
    "abbreviation": Measure("lengths_alice_abbreviation", percent=False),
}


def figure_name(*keys: str | int) -> str:
    """A figure is named by its place in `result.json`, without any `mean`."""
    return "_".join(str(key) for key in keys if key != "mean")


def figures_in(result: Mapping[str, Any]) -> dict[str, Any]:
    """Each value by its name. A list's values count from 1, and its final one is also its `last`."""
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


@dataclass(frozen=True, eq=False)
class Group:
    game: str
    config: Any
    """That of one of its runs, or None if their game is not known. From a DataFrame, it is only the class."""
    settings: dict[str, Any]
    """What its runs have in common: every setting that can change the result, but for the seed."""
    own_settings: dict[str, Any]
    """Those of them that are not the default or the preset's."""
    results: dict[int, dict[str, Any]] = field(default_factory=dict)
    """Each seed's `result.json`."""
    data: str = ""
    """The start of the data's digest, where another group has the same settings but a file has changed."""
    presets: frozenset[str] = frozenset()
    """The settings that have the value which the presets give them."""
    splits: dict[int, tuple[Any, str]] = field(default_factory=dict)
    """Each seed's `data_seed`, and the digest of its data."""
    folders: dict[int, list[Path]] = field(default_factory=dict)

    @functools.cached_property
    def figures(self) -> dict[int, dict[str, Any]]:
        return {seed: figures_in(result) for seed, result in sorted(self.results.items())}

    def values(self, *keys: str | int) -> dict[int, Any]:
        """One figure by seed: `values("test_swapped")` or `values("test", "swapped")`. A seed may lack it."""
        name = figure_name(*keys)
        return {seed: found[name] for seed, found in self.figures.items() if found.get(name) is not None}

    @property
    def own_splits(self) -> bool:
        return self.settings.get("data_seed") == OWN_SPLIT

    @property
    def collapsed(self) -> int:
        """How many seeds were stuck at chance."""
        return len(self.values("warning"))

    @property
    def label(self) -> str:
        """All that is not the default, for programs."""
        own = self.own_settings | ({"data_digest": self.data} if self.data else {})
        place = [str(self.settings[name]) for name in getattr(self.config, "COORDINATES", ())]
        return " ".join([*place, *(f"{name}={value}" for name, value in own.items())]) or "defaults"
