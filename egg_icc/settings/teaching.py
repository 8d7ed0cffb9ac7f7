"""Every setting of a teaching run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from egg_icc.errors import InputError
from egg_icc.settings.borrowing import COMMON, RECURRENT_SCALES, BorrowingConfig, borrows
from egg_icc.settings.defaults import Rule
from egg_icc.settings.flags import OPEN, check_fields, flag
from egg_icc.settings.recipes import CONSTRAINTS

ORACLE = "oracle"

_lessons = partial(flag, group="teaching", paper=OPEN)
_ORACLES_ITEMS = ("dataset", "data_path", "n_train", "n_attributes", "n_values")
_PRESET = {
    **{"hidden": 64, "n_heads": 2, "attention_init": "random", "dropout": 0.0, "temperature": 2.0},
    **{"item_scale": 2.0, "logit_scale": 4.0, "score_scale": 1.0, "imitation": 1.0},
    **{"optimizer": "adamw", "lr": 0.003, "weight_decay": 0.0, "scheduler": "cosine", "batch_size": 64, "n_epochs": 25},
}


@dataclass(frozen=True, kw_only=True)
@borrows(*COMMON, "context_size", "twin_distractors", n_attributes=4, n_values=10)
class TeachingConfig(BorrowingConfig):
    """A field left as None takes its preset."""

    GAME = "teaching"
    COORDINATES = ("teacher", "role", "arch", "constraint", "imitation", "budget")
    # The teacher sets the channel's size. To stop early on validation items would take more exchanges with it.
    FIXED = {"patience": 0, "vocab_size": 2, "max_len": 1}

    teacher: str = _lessons(
        ORACLE,
        "oracle, a run's folder, a table of items and messages, or a sweep whose run of seed --data_seed teaches",
        path="data",
    )
    budget: int = _lessons(64, "exchanges with the teacher, each about another item", at_least=1)
    role: Literal["listener", "speaker"] = _lessons(
        "listener", "listener: it hears the teacher name an item. speaker: the teacher corrects what it says"
    )
    imitation: float | None = _lessons(
        None,
        "weight of learning the other role from the same exchanges (default: 1, but 0 for a speaker or the baseline)",
        at_least=0,
    )

    def __post_init__(self) -> None:
        check_fields(self)
        if self.teacher.lower() == ORACLE:
            object.__setattr__(self, "teacher", ORACLE)
        given = self.given()
        if self.teacher != ORACLE and (unused := [name for name in _ORACLES_ITEMS if name in given]):
            raise InputError(f"--{unused[0]} is for the oracle; any other --teacher brings its own items")
        if given.get("scheduler") == "plateau":
            raise InputError("--scheduler plateau would learn from validation with the teacher, beyond the --budget")
        super().__post_init__()

    def in_reference_terms(self) -> dict[str, Any]:
        """A teacher that is not the oracle is where the items come from."""
        return super().in_reference_terms() | ({} if self.teacher == ORACLE else {"dataset": self.teacher})

    @classmethod
    def rules(cls) -> list[Rule]:
        return [
            {"when": {}, "set": _PRESET},
            *({"when": {"constraint": name}, "set": values} for name, values in CONSTRAINTS.items()),
            {"when": {"constraint": "baseline"}, "set": {"imitation": 0.0}},
            {"when": {"role": "speaker"}, "set": {"imitation": 0.0}},
            *RECURRENT_SCALES,
        ]

    def name_words(self) -> tuple[str, ...]:
        return self.GAME, Path(self.teacher).stem, self.role, self.as_reference().constraint, f"budget{self.budget}"
