"""Every setting of a reconstruction run."""

from dataclasses import dataclass
from pathlib import Path

from egg_icc.settings.borrowing import COMMON, RECURRENT_SCALES, BorrowingConfig, borrows
from egg_icc.settings.defaults import Rule
from egg_icc.settings.recipes import CONSTRAINTS

_CHANNEL = ("vocab_size", "max_len", "eos", "noise", "length_cost", "exploration")
_PRESET = {
    **{"hidden": 64, "n_heads": 4, "attention_init": "random", "dropout": 0.0, "temperature": 2.0, "exploration": 0.0},
    **{"item_scale": 2.0, "logit_scale": 4.0, "score_scale": 1.0, "imitation": 0.0, "recombine": 0.0},
    **{"optimizer": "adamw", "lr": 0.003, "weight_decay": 0.0, "scheduler": "cosine", "batch_size": 64},
    **{"n_epochs": 100, "patience": 0},
}


@dataclass(frozen=True, kw_only=True)
@borrows(*COMMON, *_CHANNEL, "imitation", "recombine", "patience", n_attributes=4, n_values=10, max_len=6)
class ReconstructionConfig(BorrowingConfig):
    """A field left as None takes its preset."""

    GAME = "reconstruction"
    COORDINATES = ("arch", "dataset", "constraint")
    FIXED = {"context_size": 2, "twin_distractors": True}  # the listener never sees a context

    @classmethod
    def rules(cls) -> list[Rule]:
        return [
            {"when": {}, "set": _PRESET},
            *({"when": {"constraint": name}, "set": values} for name, values in CONSTRAINTS.items()),
            *RECURRENT_SCALES,
            {"when": {"channel": "reinforce"}, "set": {"exploration": 0.25}},
        ]

    def name_words(self) -> tuple[str, ...]:
        same = self.as_reference()
        return self.GAME, same.arch, Path(same.dataset).stem, same.constraint
