"""Settings for another game between dual-role agents, which takes most of its flags from the reference game."""

import dataclasses
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar, TypeVar, get_type_hints

from egg_icc.settings.defaults import Rule
from egg_icc.settings.flags import OPEN, check_fields
from egg_icc.settings.game import GameConfig
from egg_icc.settings.reference import Config, Resolved

_Kind = TypeVar("_Kind", bound=type)

COMMON = (
    *("constraint", "arch", "self_play", "sharing", "random_seed", "metrics"),
    *("dataset", "data_path", "columns", "encoding", "data_seed", "split", "n_train", "n_attributes", "n_values"),
    *("hidden", "n_heads", "n_layers", "attention_init", "dropout", "item_scale", "logit_scale", "score_scale"),
    *("channel", "entropy_bonus", "temperature"),
    *("optimizer", "lr", "weight_decay", "scheduler", "batch_size", "n_epochs", "validation_freq"),
    *(field.name for field in dataclasses.fields(Config) if field.metadata["group"] == "running"),
)
"""The flags that any such game can use."""

RECURRENT_SCALES: list[Rule] = [
    {"when": {"arch": arch}, "set": {"logit_scale": 8.0, "score_scale": 2.0}} for arch in ("rnn", "gru")
]
"""A recurrent network's outputs lie between -1 and 1, so they need more than a Transformer's."""

# These are in no run's config.json, so they must not follow the reference game's presets.
_UNLESS_BORROWED = {
    **{"imitation": 0.0, "in_batch": "off", "recombine": 0.0, "input_dropout": 0.0, "near_distractors": 0},
    **{"exploration": 0.0, "min_batches": 1, "patience": 0, "equal_items": "together", "standardise": "auto"},
}


class BorrowingConfig(GameConfig):
    """Its subclass goes into `egg_icc/settings/<GAME>.py`, where `load_run` looks for it."""

    FILES = Config.FILES
    BORROWED: ClassVar[tuple[str, ...]]
    FIXED: ClassVar[dict[str, Any]] = {}
    """Settings of the reference game that are no flags of this one, where they are not as in the paper's recipe."""

    def __post_init__(self) -> None:
        check_fields(self)
        Config(**self.in_reference_terms())  # which refuses settings that contradict each other

    def in_reference_terms(self) -> dict[str, Any]:
        """The settings of the reference game that has the same items, agents and optimiser."""
        return _UNLESS_BORROWED | self.FIXED | {name: getattr(self, name) for name in self.BORROWED}

    def as_reference(self) -> Resolved:
        """The same, with this game's presets."""
        return Config(**self.completed(self.defaults()).in_reference_terms()).resolved()


def borrows(*names: str, **defaults: Any) -> Callable[[_Kind], _Kind]:
    """Give a class these flags of `Config`, some with other defaults, after its own. It goes below `@dataclass`."""

    def add_flags(kind: Any) -> Any:
        hints, kind.BORROWED = get_type_hints(Config), names
        for field in (field for field in dataclasses.fields(Config) if field.name in names):
            default = defaults.get(field.name, field.default)
            group = field.metadata["group"].partition(" (")[0].replace("beyond the paper", "training")
            before = field.metadata["before"] if default is field.default is not None else default
            metadata = field.metadata | {"paper": OPEN, "before": before, "group": group}
            kind.__annotations__[field.name] = hints[field.name]
            setattr(kind, field.name, dataclasses.field(default=default, metadata=metadata))
        return kind

    return add_flags


def config_with_agents(game: str) -> type[GameConfig] | None:
    """The settings of the game of this name, if its runs store agents."""
    if game.isidentifier() and find_spec(module := f"egg_icc.settings.{game}"):
        import_module(module)
    kinds: list[Any] = [Config, *BorrowingConfig.__subclasses__()]
    return next((kind for kind in kinds if game == kind.GAME), None)
