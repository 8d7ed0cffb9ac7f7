"""Every setting of a reconstruction run."""

from dataclasses import dataclass
from pathlib import Path

from egg_icc.runs.presets import Rule, packaged_json
from egg_icc.runs.settings import MessageSettings


@dataclass(frozen=True, kw_only=True)
class ReconstructionConfig(MessageSettings):
    """A field left as None takes its preset."""

    GAME = "reconstruction"
    COORDINATES = ("arch", "dataset", "constraint")

    n_attributes: int = 4
    n_values: int = 10
    max_len: int = 6

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*super().rules(), *packaged_json(__package__, "presets.json")]

    def name_words(self) -> tuple[str, ...]:
        return self.GAME, self.arch, Path(self.dataset).stem, self.constraint
