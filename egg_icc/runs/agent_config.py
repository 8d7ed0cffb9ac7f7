"""The configs from which the games between dual-role agents start."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from egg_icc.architectures import POSITION_SCALES
from egg_icc.errors import InputError
from egg_icc.flags import PRESET
from egg_icc.runs.config import CHECKPOINT, LOG, MESSAGES, Optimiser, Schedule, TrainingConfig
from egg_icc.runs.presets import Rule
from egg_icc.runs.settings import (
    BUILT_IN_ITEMS,
    CONSTRAINTS,
    AgentSettings,
    ChannelSettings,
    ItemSettings,
    MetricSettings,
    TableSettings,
)

SourceKind = Literal["shapes", "concepts", "scenes", "table", "pictures", "pixels", "run", "sweep"]
"""`pictures` go through a frozen encoder, and `pixels` are the same without one."""
POSITIONS_FOR_IDENTITY: Rule = {
    "when": {"arch": "transformer", "attention_init": "identity"},
    "set": {"position_scale": POSITION_SCALES["identity"]},
}
"""A game whose own presets choose `attention_init` or `position_scale` repeats this rule after them."""


@dataclass(frozen=True, kw_only=True)
class AgentConfig(AgentSettings, ChannelSettings, TrainingConfig):
    """For any game between dual-role agents. Its presets choose how they train."""

    VALUE_NAMES = {
        "constraint": {},
        "arch": {"transformer": "Transformer", "rnn": "LSTM", "gru": "GRU"},
        "dataset": {name: name.upper() for name in BUILT_IN_ITEMS},
        "channel": {"gumbel": "Gumbel", "reinforce": "REINFORCE"},
    }

    optimizer: Optimiser = PRESET
    lr: float = PRESET
    weight_decay: float = PRESET
    scheduler: Schedule = PRESET
    batch_size: int = PRESET
    n_epochs: int = PRESET
    patience: int = PRESET

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.arch == "transformer" and self.hidden and self.n_heads and self.hidden % self.n_heads:
            raise InputError(f"--hidden {self.hidden} must be a multiple of --n_heads {self.n_heads}")

    @classmethod
    def rules(cls) -> list[Rule]:
        constraints: list[Rule] = [
            {"when": {"constraint": name}, "set": values} for name, values in CONSTRAINTS.items()
        ]
        small_positions: Rule = {"when": {}, "set": {"position_scale": POSITION_SCALES["random"]}}
        return [*constraints, small_positions, POSITIONS_FOR_IDENTITY]


@dataclass(frozen=True, kw_only=True)
class DatasetConfig(AgentConfig):
    """For a game that declares a `dataset` flag, which names generated shapes or a table."""

    if TYPE_CHECKING:
        dataset: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset.lower() in BUILT_IN_ITEMS:
            self._normalise("dataset", self.dataset.lower())

    @property
    def source(self) -> str:
        """Where the items come from."""
        return self.dataset

    @property
    def source_kind(self) -> SourceKind:
        return "shapes" if self.dataset == "shapes" else "table"

    def data_name(self) -> str:
        return self.source


@dataclass(frozen=True, kw_only=True)
class ItemConfig(ItemSettings, TableSettings, MetricSettings, DatasetConfig):
    """For a game in which each agent has one message for each item."""

    FILES = (LOG, CHECKPOINT, MESSAGES)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.metrics_every is not None:
            self._normalise("metrics", True)

    @property
    def source_kind(self) -> SourceKind:
        if self.dataset == "shapes":
            return "shapes"
        if self.dataset == "concepts":
            return "concepts"
        return "pictures" if Path(self.dataset).expanduser().is_dir() else "table"
