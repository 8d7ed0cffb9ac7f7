"""Every setting of a teaching run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from egg_icc.errors import InputError
from egg_icc.flags import PRESET, Need, flag
from egg_icc.runs.agent_config import ItemConfig, SourceKind
from egg_icc.runs.config import CHECKPOINT, CONFIG, MESSAGES
from egg_icc.runs.presets import Rule, packaged_json
from egg_icc.runs.settings import items_flag

ORACLE = "oracle"

_teaching_flag = partial(flag, group="teaching")

_ORACLE = Need("the oracle, as any other --teacher brings its own items", lambda config: config.teacher == ORACLE)
_SPEAKING = Need("--role speaker or --imitation", lambda config: config.role == "speaker" or config.imitation)


@dataclass(frozen=True, kw_only=True)
class TeachingConfig(ItemConfig):
    """A field left as None takes its preset. The teacher sets the vocabulary and the length of messages."""

    GAME = "teaching"
    COORDINATES = ("teacher", "role", "arch", "constraint", "imitation", "budget")
    VALUE_NAMES = ItemConfig.VALUE_NAMES | {"role": {}}

    teacher: str = _teaching_flag(
        ORACLE,
        "oracle, a run's folder, a table of items and messages, or a sweep whose run of seed --data_seed teaches",
        source="data",
    )
    budget: int = _teaching_flag(64, "exchanges with the teacher, each about another item", at_least=1)
    role: Literal["listener", "speaker"] = _teaching_flag(
        "listener", "listener: it hears the teacher name an item. speaker: the teacher corrects what it says"
    )
    imitation: float = _teaching_flag(PRESET, "weight of learning the other role from the same exchanges", at_least=0)
    mixtures: bool = _teaching_flag(
        False, "learn to speak on mixtures of the taught items, which cannot be memorised", needs=_SPEAKING
    )

    dataset: str = items_flag("shapes", "shapes, concepts, or a file of your items", source="data", needs=_ORACLE)
    context_size: int = items_flag(5, "items that the listener chooses among", at_least=2)
    n_attributes: int = 4
    n_values: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.teacher.lower() == ORACLE:
            self._normalise("teacher", ORACLE)
        if self.patience or self.scheduler == "plateau":
            raise InputError(
                "--patience and --scheduler plateau would learn from validation with the teacher, beyond the --budget"
            )

    @property
    def source(self) -> str:
        return self.dataset if self.teacher == ORACLE else self.teacher

    @property
    def source_kind(self) -> SourceKind:
        if self.teacher == ORACLE:
            return super().source_kind
        path = self.teacher_path()
        if not path.is_dir():
            return "table"
        return "run" if (path / CONFIG).is_file() else "sweep"

    def teacher_path(self) -> Path:
        """A run's checkpoint or messages stand for its folder."""
        path = Path(self.teacher).expanduser()
        is_in_a_run = path.name in (CHECKPOINT, MESSAGES) and path.with_name(CONFIG).is_file()
        return path.parent if is_in_a_run else path

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*super().rules(), *packaged_json(__package__, "presets.json")]

    def name_words(self) -> tuple[str, ...]:
        return self.GAME, Path(self.teacher).stem, self.role, self.constraint, f"budget{self.budget}"
