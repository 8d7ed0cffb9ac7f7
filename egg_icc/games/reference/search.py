"""What the paper's search draws from (appendix A.4), and how a run is judged."""

from typing import Any

from egg_icc.games.reference.config import Config
from egg_icc.runs.game import SearchPlan
from egg_icc.runs.settings import CONSTRAINTS

# Tables 5 and 6.
_SPACE: dict[str, list[Any]] = {
    "hidden": [16, 32, 64, 128],
    "lr": [0.0001, 0.001, 0.01],
    "scheduler": ["none", "plateau", "cyclic"],
}
_TRANSFORMER_SPACE: dict[str, list[Any]] = _SPACE | {"n_heads": [1, 2, 8], "dropout": [0.0, 0.2, 0.5]}


def _merit(config: Config, trained: float, swapped: float) -> float:
    """Where agents never practise the other role, the swapped direction is a control, and is not chosen on."""
    return (trained + swapped) / 2 if config.self_play or config.imitation else trained


SEARCH = SearchPlan(
    space=lambda config: _TRANSFORMER_SPACE if config.arch == "transformer" else _SPACE,
    merit=lambda config, means: _merit(config, means["acc"], means["acc_swapped"]),
    final_merit=lambda config, result: _merit(config, *(result["val"][way]["mean"] for way in ("trained", "swapped"))),
    conditions={name: {"constraint": name} for name in CONSTRAINTS},
    width="hidden",
    within_a_row=("constraint", "self_play", "sharing", "metrics", "metrics_every", "diagnose"),
)
