"""What the paper's search draws from (appendix A.4), and how a run is judged."""

from typing import Any

from egg_icc.experiments.grids import Settings
from egg_icc.settings.reference import Config

# Tables 5 and 6.
_SPACE: dict[str, list[Any]] = {
    "hidden": [16, 32, 64, 128],
    "lr": [0.0001, 0.001, 0.01],
    "scheduler": ["none", "plateau", "cyclic"],
}
_TRANSFORMER_SPACE: dict[str, list[Any]] = _SPACE | {"n_heads": [1, 2, 8], "dropout": [0.0, 0.2, 0.5]}


def open_choices(config: Config, fixed: Settings) -> dict[str, list[Any]]:
    """The values of each searched flag that the grid does not set."""
    space = _TRANSFORMER_SPACE if config.arch == "transformer" else _SPACE
    return {name: values for name, values in space.items() if name not in fixed}


def merit(config: Config, trained: float, swapped: float) -> float:
    """Where agents never practise the other role, the swapped direction is a control, and is not chosen on."""
    return (trained + swapped) / 2 if config.self_play or config.imitation else trained
