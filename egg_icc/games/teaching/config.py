"""Every setting of a teaching run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal

from egg_icc.errors import InputError
from egg_icc.flags import PRESET, flag
from egg_icc.runs.presets import Rule, packaged_json
from egg_icc.runs.settings import ContextSettings

ORACLE = "oracle"

_lessons = partial(flag, group="teaching")
_ORACLES_ITEMS = ("dataset", "data_path", "reading", "n_train", "n_attributes", "n_values")


@dataclass(frozen=True, kw_only=True)
class TeachingConfig(ContextSettings):
    """A field left as None takes its preset. The teacher sets the vocabulary and the length of messages."""

    GAME = "teaching"
    COORDINATES = ("teacher", "role", "arch", "constraint", "imitation", "budget")
    VALUE_NAMES = ContextSettings.VALUE_NAMES | {"role": {}}
    # No flag: to stop early on validation items would take more exchanges with the teacher.
    patience: ClassVar[int] = 0  # type: ignore[misc]
    kept_weights: ClassVar[Literal["last"]] = "last"  # type: ignore[misc]

    teacher: str = _lessons(
        ORACLE,
        "oracle, a run's folder, a table of items and messages, or a sweep whose run of seed --data_seed teaches",
        source="data",
    )
    budget: int = _lessons(64, "exchanges with the teacher, each about another item", at_least=1)
    role: Literal["listener", "speaker"] = _lessons(
        "listener", "listener: it hears the teacher name an item. speaker: the teacher corrects what it says"
    )
    imitation: float = _lessons(PRESET, "weight of learning the other role from the same exchanges", at_least=0)
    mixtures: bool = _lessons(False, "learn to speak on mixtures of the taught items, which cannot be memorised")
    n_attributes: int = 4
    n_values: int = 10

    def __post_init__(self) -> None:
        self.store_frames()
        if str(self.teacher).lower() == ORACLE:
            object.__setattr__(self, "teacher", ORACLE)
        if self.teacher != ORACLE and (unused := [name for name in _ORACLES_ITEMS if name in self.given()]):
            raise InputError(f"--{unused[0]} is for the oracle; any other --teacher brings its own items")
        super().__post_init__()
        if self.mixtures and self.role == "listener" and self.imitation == 0:
            raise InputError("--mixtures is how a learner learns to speak, so it needs --role speaker or --imitation")
        if self.scheduler == "plateau":
            raise InputError("--scheduler plateau would learn from validation with the teacher, beyond the --budget")

    @property
    def source(self) -> str:
        return self.dataset if self.teacher == ORACLE else self.teacher

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*super().rules(), *packaged_json(__package__, "presets.json")]

    def name_words(self) -> tuple[str, ...]:
        return self.GAME, Path(self.teacher).stem, self.role, self.constraint, f"budget{self.budget}"
