"""What the paper's search draws from (appendix A.4), with what it leaves open, and how a run is judged."""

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
# What the paper leaves open. A recurrent state is shorter than a layer-normed output, so it needs larger factors.
_OPEN: dict[str, list[Any]] = {"item_scale": [1.0, 2.0, 4.0], "temperature": [1.0, 2.0, 4.0]}
_RECURRENT_OPEN = _OPEN | {"logit_scale": [3.0, 6.0, 12.0], "score_scale": [1.0, 2.0, 4.0]}
_TRANSFORMER_OPEN = _OPEN | {
    "logit_scale": [1.0, 2.0, 4.0],
    "score_scale": [0.5, 1.0, 2.0],
    "position_scale": [0.03, 0.1, 0.3],
}


def _space(config: Config) -> dict[str, list[Any]]:
    arch = config.resolved().arch
    if arch == "transformer":
        return _TRANSFORMER_SPACE | _TRANSFORMER_OPEN
    return _SPACE | (_RECURRENT_OPEN if arch in ("rnn", "gru") else _OPEN)


def _merit(config: Config, trained: float, swapped: float) -> float:
    """Where agents never practise the other role, the swapped direction is a control, and is not chosen on."""
    return (trained + swapped) / 2 if config.self_play or config.imitation else trained


SEARCH = SearchPlan(
    space=_space,
    merit=lambda config, means: _merit(config, means["acc"], means["acc_swapped"]),
    final_merit=lambda config, result: _merit(config, *(result["val"][way]["mean"] for way in ("trained", "swapped"))),
    conditions={name: {"constraint": name} for name in CONSTRAINTS},
    width="hidden",
    within_a_row=("constraint", "self_play", "sharing", "metrics", "metrics_every", "diagnose"),
)
