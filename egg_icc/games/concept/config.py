"""Every setting of a concept run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from egg_icc.errors import InputError
from egg_icc.flags import flag
from egg_icc.runs.agent_config import DatasetConfig
from egg_icc.runs.config import CHECKPOINT, LOG, MESSAGES
from egg_icc.runs.presets import Rule, packaged_json
from egg_icc.runs.settings import SHAPES, MessageSettings, TableSettings, items_flag

MOST_ATTRIBUTES = 16

_concept_flag = partial(flag, group="concepts")
_channel_flag = partial(flag, group="channel")


@dataclass(frozen=True, kw_only=True)
class ConceptConfig(MessageSettings, TableSettings, DatasetConfig):
    """A field left as None takes its preset."""

    GAME = "concept"
    COORDINATES = ("arch", "dataset", "zero_shot", "constraint")
    FILES = (LOG, CHECKPOINT, MESSAGES)
    VALUE_NAMES = DatasetConfig.VALUE_NAMES | {"zero_shot": {"generic": "to generic", "specific": "to specific"}}

    dataset: str = items_flag("shapes", "shapes, or a table of categories with a row for each object", source="data")
    n_attributes: int = items_flag(3, "attributes of an object", at_least=2, at_most=MOST_ATTRIBUTES, needs=SHAPES)
    n_values: int = items_flag(4, "values of an attribute", at_least=2, at_most=300, needs=SHAPES)
    data_seed: int = items_flag(0, "seeds the concepts and their split", at_least=0, below=2**63)

    zero_shot: Literal["generic", "specific"] = _concept_flag(
        "generic", "hold out the concepts that fix one attribute, or those that fix all"
    )
    speaker_sees: Literal["target", "context"] = _concept_flag("context", "only the targets, or the distractors too")
    n_targets: int = _concept_flag(10, "targets in a round, beside as many distractors", at_least=2, at_most=50)
    repeats: int = _concept_flag(7, "training rounds for each concept and kind of context", at_least=1, at_most=100)
    epoch_rounds: int = _concept_flag(6400, "how many of those rounds an epoch draws", at_least=1, at_most=10**7)
    metrics: bool = _concept_flag(False, "measure the language, in the result", changes="measures")

    arch: str = "slots"
    vocab_size: int | None = _channel_flag(  # type: ignore[assignment]
        None, "symbols (default: three for each value of the widest attribute, and three more)", at_least=2
    )
    max_len: int | None = _channel_flag(  # type: ignore[assignment]
        None, "symbols in a message (default: one for each attribute)", at_least=1, at_most=1000
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset == "concepts":
            raise InputError("CONCEPTS has hundreds of features and no categories; give shapes or a table")

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*super().rules(), *packaged_json(__package__, "presets.json")]

    def name_words(self) -> tuple[str, ...]:
        return self.GAME, self.arch, Path(self.dataset).stem, self.zero_shot, self.constraint
