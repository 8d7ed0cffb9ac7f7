"""Every setting of a reconstruction run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from egg_icc.errors import InputError
from egg_icc.flags import flag
from egg_icc.runs.presets import Rule, packaged_json
from egg_icc.runs.settings import MessageSettings

_brevity = partial(flag, group="short messages")
_LAZY_COST = 0.3


@dataclass(frozen=True, kw_only=True)
class ReconstructionConfig(MessageSettings):
    """A field left as None takes its preset."""

    GAME = "reconstruction"
    COORDINATES = ("arch", "dataset", "constraint")

    n_attributes: int = 4
    n_values: int = 10
    max_len: int = 6

    impatient: bool = _brevity(False, "the listener guesses after every symbol, and each guess counts in the loss")
    lazy: bool = _brevity(False, "each symbol costs something in the rounds that are nearly won; needs --eos")
    lazy_cost: float = _brevity(_LAZY_COST, "that cost, in a round that is won for certain", above=0)
    balanced: bool = _brevity(False, "the listener's loss allows for how frequent a value is; needs --frequencies")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lazy and not self.eos:
            raise InputError("--lazy needs --eos, since without an end symbol every message has the same length")
        if self.lazy_cost != _LAZY_COST and not self.lazy:
            raise InputError("--lazy_cost needs --lazy")
        if self.balanced and not self.frequencies:
            raise InputError("--balanced needs --frequencies, since without them all items are equally frequent")

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*super().rules(), *packaged_json(__package__, "presets.json")]

    def name_words(self) -> tuple[str, ...]:
        return self.GAME, self.arch, Path(self.dataset).stem, self.constraint
