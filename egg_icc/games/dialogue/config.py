"""Every setting of a dialogue run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from egg_icc.errors import InputError
from egg_icc.flags import flag
from egg_icc.runs.agent_config import DatasetConfig
from egg_icc.runs.presets import Rule, packaged_json
from egg_icc.runs.settings import REINFORCE, SHAPES, TableSettings, items_flag

_dialogue_flag = partial(flag, group="dialogue")


@dataclass(frozen=True, kw_only=True)
class DialogueConfig(TableSettings, DatasetConfig):
    """A field left as None takes its preset."""

    GAME = "dialogue"
    COORDINATES = ("arch", "dataset", "constraint")

    dataset: str = items_flag("shapes", "shapes, the original's JSON file, or a table of categories", source="data")
    n_attributes: int = items_flag(3, "attributes of an object", at_least=2, at_most=16, needs=SHAPES)
    n_values: int = items_flag(
        4, "values of each; every combination is an object", at_least=2, at_most=300, needs=SHAPES
    )
    test_share: float = items_flag(0.2, "share of the objects that are unseen, unless a file says", above=0, below=1)
    data_seed: int = items_flag(0, "seeds the objects' split", at_least=0, below=2**63)

    n_rounds: int = _dialogue_flag(2, "questions, each with its answer", at_least=1, at_most=20)
    question_symbols: int = _dialogue_flag(3, "symbols to ask with", at_least=1, at_most=1000)
    answer_symbols: int = _dialogue_flag(4, "further symbols to answer with", at_least=2, at_most=1000)
    memoryless: bool = _dialogue_flag(True, "the answerer forgets earlier rounds")
    replies: Literal["bound", "plain"] = _dialogue_flag("bound", "bound: an answer's embedding depends on its question")
    cap_cost: bool = _dialogue_flag(True, "a wrong guess costs the speakers no more than a blind one", needs=REINFORCE)
    overuse_cost: float = _dialogue_flag(
        0.5, "cost of a question, or an answer to it, that has over its even share", at_least=0, needs=REINFORCE
    )
    metrics: bool = _dialogue_flag(False, "measure the language of whole dialogues, in the result", changes="measures")

    arch: str = "gru"
    channel: Literal["gumbel", "reinforce"] = "reinforce"
    entropy_bonus: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset == "concepts":
            raise InputError("a task names two categories, and CONCEPTS has only features; give shapes or a file")
        if self.arch in ("linear", "slots"):
            raise InputError("a linear or slot agent has no memory for a dialogue; choose another --arch")

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*super().rules(), *packaged_json(__package__, "presets.json")]

    def name_words(self) -> tuple[str, ...]:
        return self.GAME, self.arch, Path(self.dataset).stem, self.constraint
