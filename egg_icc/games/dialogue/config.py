"""Every setting of a dialogue run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal

from egg_icc.errors import InputError
from egg_icc.flags import flag
from egg_icc.runs.config import CHECKPOINT, LOG
from egg_icc.runs.presets import Rule, packaged_json
from egg_icc.runs.settings import RESNET, AgentSettings

_objects = partial(flag, group="items")
_dialogue = partial(flag, group="dialogue")


@dataclass(frozen=True, kw_only=True)
class DialogueConfig(AgentSettings):
    """A field left as None takes its preset."""

    GAME = "dialogue"
    COORDINATES = ("arch", "dataset", "constraint")
    FILES = (LOG, CHECKPOINT)  # type: ignore[assignment]

    dataset: str = _objects("shapes", "shapes, the original's JSON file, or a table of categories", source="data")
    n_attributes: int = _objects(3, "attributes of a generated object", at_least=2, at_most=16)
    n_values: int = _objects(4, "values of each; every combination is an object", at_least=2, at_most=300)
    test_share: float = _objects(0.2, "share of the objects that are unseen, unless a file says", above=0, below=1)

    n_rounds: int = _dialogue(2, "questions, each with its answer", at_least=1, at_most=20)
    question_symbols: int = _dialogue(3, "symbols to ask with", at_least=1, at_most=1000)
    answer_symbols: int = _dialogue(4, "further symbols to answer with", at_least=2, at_most=1000)
    memoryless: bool = _dialogue(False, "the answerer forgets earlier rounds")
    replies: Literal["bound", "plain"] = _dialogue("bound", "bound: an answer's embedding depends on its question")
    metrics: bool = _dialogue(False, "measure the language of whole dialogues, in the result", changes="measures")

    arch: str = "gru"
    channel: Literal["gumbel", "reinforce"] = "reinforce"
    entropy_bonus: float = 0.35

    # These are no flags here.
    encoder: ClassVar[str] = RESNET  # type: ignore[misc]
    data_path: ClassVar[None] = None  # type: ignore[misc]
    reading: ClassVar[None] = None  # type: ignore[misc]
    standardise: ClassVar[None] = None  # type: ignore[misc]
    split: ClassVar[None] = None  # type: ignore[misc]
    equal_items: ClassVar[None] = None  # type: ignore[misc]
    n_train: ClassVar[None] = None  # type: ignore[misc]
    imitation: ClassVar[None] = None  # type: ignore[misc]
    metrics_every: ClassVar[None] = None  # type: ignore[misc]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset == "concepts":
            raise InputError("a task names two categories, and CONCEPTS has only features; give shapes or a file")
        if self.arch == "slots":
            raise InputError("a slot agent has no memory for a dialogue; choose another --arch")
        if self.dataset != "shapes" and (unused := {"n_attributes", "n_values"} & {*self.given()}):
            raise InputError(f"--{min(unused)} is for generated objects; a --dataset brings its own")

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*super().rules(), *packaged_json(__package__, "presets.json")]

    def name_words(self) -> tuple[str, ...]:
        return self.GAME, self.arch, Path(self.dataset).stem, self.constraint
