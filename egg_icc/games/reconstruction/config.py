"""Every setting of a reconstruction run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from egg_icc.errors import InputError
from egg_icc.flags import Need, flag
from egg_icc.runs.agent_config import ItemConfig
from egg_icc.runs.presets import Rule, packaged_json
from egg_icc.runs.settings import EOS, MessageSettings, TargetSettings, items_flag

_brevity_flag = partial(flag, group="short messages")

_LAZY = Need("--lazy", lambda config: config.lazy)
_FREQUENCIES = Need("--frequencies", lambda config: config.frequencies)


@dataclass(frozen=True, kw_only=True)
class ReconstructionConfig(MessageSettings, TargetSettings, ItemConfig):
    """A field left as None takes its preset."""

    GAME = "reconstruction"
    COORDINATES = ("arch", "dataset", "constraint")

    n_attributes: int = 4
    n_values: int = 10
    max_len: int = 6

    even_values: bool = items_flag(False, "draw a value and then a target that has it, so that rare values come up")

    impatient: bool = _brevity_flag(False, "the listener guesses after every symbol, and each guess counts in the loss")
    lazy: bool = _brevity_flag(False, "each symbol costs something in the rounds that are nearly won", needs=EOS)
    lazy_cost: float = _brevity_flag(0.3, "that cost, in a round that is won for certain", above=0, needs=_LAZY)
    balanced: bool = _brevity_flag(False, "the listener's loss allows for how frequent a value is", needs=_FREQUENCIES)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_frequencies(self.dataset)
        if self.even_values and (self.frequencies or self.recombine):
            raise InputError("--even_values says how targets are drawn; leave out --frequencies and --recombine")

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*super().rules(), *packaged_json(__package__, "presets.json")]

    def name_words(self) -> tuple[str, ...]:
        return self.GAME, self.arch, Path(self.dataset).stem, self.constraint
