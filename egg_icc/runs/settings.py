"""Small groups of settings. A game's config inherits each group that it uses, and no group inherits from another.

A flag whose default is `PRESET` gets its value from the game's rules.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from egg_icc.architectures import ARCHITECTURES
from egg_icc.errors import InputError
from egg_icc.flags import PRESET, Need, flag
from egg_icc.runs.config import running

METRICS_EVERY = 10
RESNET = "microsoft/resnet-50"
OWN_ENCODER = "cnn"
SCENES = "scenes"
ZIPF = "zipf"
BUILT_IN_ITEMS = ("shapes", "concepts")
CONSTRAINTS: dict[str, dict[str, Any]] = {
    "baseline": {"self_play": 0.0, "sharing": "none"},
    "self-play": {"self_play": 1.0, "sharing": "none"},
    "shared": {"self_play": 1.0, "sharing": "embeddings"},
    "symmetric": {"self_play": 1.0, "sharing": "all"},
}

experiment_flag = partial(flag, group="experiment")
items_flag = partial(flag, group="items")
_agents_flag = partial(flag, group="agents")
_channel_flag = partial(flag, group="channel")


def _items_from(what: str, *kinds: str) -> Need:
    return Need(what, lambda config: config.source_kind in kinds)


def _splits_a_dataset_at_random(config: Any) -> bool:
    return config.split == "random" and config.dataset != "shapes" and config.source_kind not in ("pixels", SCENES)


def _sets_a_flag(config: "AgentSettings") -> bool:
    preset = CONSTRAINTS[config.constraint]
    return config.self_play == preset["self_play"] or config.sharing == preset["sharing"]


SHAPES = _items_from("generated items (--dataset shapes)", "shapes")
EOS = Need("--eos", lambda config: config.eos)
_CONCEPTS = _items_from("--dataset concepts", "concepts")
_TABLE = _items_from("a file of your own items", "table")
_PICTURE_KINDS = ("pictures", "pixels", SCENES)
_PICTURES = _items_from("scenes or a folder of pictures as --dataset", *_PICTURE_KINDS)
_OWN_ITEMS = _items_from("a file of your own, or pictures and a ResNet", "table", "pictures")
_UNSPLIT_ITEMS = _items_from("items that no earlier run has split", *BUILT_IN_ITEMS, "table", *_PICTURE_KINDS)
_SOMETHING_TO_DRAW = Need(_UNSPLIT_ITEMS.what, lambda config: config.source_kind != "run")
_RANDOM_SPLIT = Need("--split random, and neither SHAPES nor raw pixels", _splits_a_dataset_at_random)
_A_FLAG_TO_SET = Need("one of --self_play and --sharing left to it", _sets_a_flag)
# An architecture that is added later gets these settings too, and may use them.
_ATTENTION = Need("--arch transformer", lambda config: config.arch not in ("rnn", "gru", "slots", "linear"))
_GUMBEL = Need("--channel gumbel", lambda config: config.channel == "gumbel")
REINFORCE = Need("--channel reinforce", lambda config: config.channel == "reinforce")
_DECAY = Need("a --temperature_decay below 1", lambda config: config.temperature_decay < 1)


@dataclass(frozen=True, kw_only=True)
class TableSettings:
    """How a file of the user's is read. The config has a `source_kind`, which is `table` for such a file."""

    columns: str | None = items_flag(
        None, "which columns have which role, as in name=word ignore=notes", pairs=True, source="reading", needs=_TABLE
    )
    encoding: str | None = items_flag(
        None, "the file's encoding, if not UTF-8, UTF-16, UTF-32 or Windows-1252", changes="nothing", needs=_TABLE
    )


@dataclass(frozen=True, kw_only=True)
class ItemSettings:
    """What the agents talk about, and how it is split."""

    dataset: str = items_flag(
        "shapes",
        "shapes, concepts, a file of your items, a folder of pictures, or in the reference game scenes",
        source="data",
    )
    n_attributes: int = items_flag(10, "attributes of an item", at_least=1, at_most=1000, needs=SHAPES)
    n_values: int = items_flag(50, "values of an attribute", at_least=2, at_most=10**4, needs=SHAPES)
    data_path: str | None = items_flag(
        None, "the folder of VisA files, in place of the downloaded copy", changes="nothing", needs=_CONCEPTS
    )
    reading: Literal["paper", "full"] = items_flag("paper", "the paper's 597 features, or all 694", needs=_CONCEPTS)
    encoder: str = items_flag(
        RESNET,
        "a frozen ResNet for pictures, as a hub id or a folder. In the reference game, cnn trains on their pixels",
        source="data",
        needs=_PICTURES,
    )
    standardise: Literal["auto", "off"] = items_flag(
        PRESET, "whether to rescale numbers that hardly vary, and dense ones", needs=_OWN_ITEMS
    )
    data_seed: int = items_flag(0, "seeds the items and their split", at_least=0, below=2**63, needs=_SOMETHING_TO_DRAW)
    split: Literal["random", "combinations", "values", "none"] = items_flag(
        "random",
        "combinations: each held-out item has a pair of values that training lacks. "
        "values: each test item has a value that only two training items have. none: no item is held out",
        needs=_UNSPLIT_ITEMS,
    )
    equal_items: Literal["together", "anywhere"] = items_flag(
        PRESET, "whether a split keeps equal items in one part", needs=_RANDOM_SPLIT
    )
    n_train: int | None = items_flag(
        PRESET,
        "training items: by default all, or 1,000 of SHAPES, where validation adds 20% and test 10%",
        at_least=1,
        at_most=10**6,
        needs=_UNSPLIT_ITEMS,
    )


@dataclass(frozen=True, kw_only=True)
class TargetSettings:
    """How the targets of training rounds are drawn."""

    recombine: float = items_flag(PRESET, "share of training items mixed anew each epoch", at_least=0, at_most=1)
    frequencies: str | None = items_flag(None, "draw targets by a power law (zipf), or by this column of your file")

    def check_frequencies(self, dataset: str) -> None:
        """The config calls this while it is built."""
        if self.frequencies is None:
            return
        column = self.frequencies.strip()
        is_zipf = column.lower() == ZIPF
        if not column or (not is_zipf and dataset in BUILT_IN_ITEMS):
            raise InputError(f"--frequencies takes {ZIPF}, or a column of your --dataset, not {column!r}")
        if self.recombine:
            raise InputError("a recombined item has no frequency; give --frequencies or --recombine, not both")
        object.__setattr__(self, "frequencies", ZIPF if is_zipf else column)
        object.__setattr__(self, "recombine", 0.0)


@dataclass(frozen=True, kw_only=True)
class AgentSettings:
    """A dual-role agent's networks, and what its two roles share."""

    constraint: Literal["baseline", "self-play", "shared", "symmetric"] = experiment_flag(
        "symmetric", "the paper's condition: a preset over --self_play and --sharing", needs=_A_FLAG_TO_SET
    )
    arch: str = experiment_flag("transformer", "the network that speaks and listens", choices=ARCHITECTURES)
    self_play: float = experiment_flag(PRESET, "weight of each agent's game with itself", at_least=0)
    sharing: Literal["none", "embeddings", "all"] = experiment_flag(PRESET, "what an agent's two roles share")

    hidden: int = _agents_flag(PRESET, "size of embeddings and states", at_least=2)
    n_heads: int = _agents_flag(PRESET, "attention heads", at_least=1, needs=_ATTENTION)
    n_layers: int = _agents_flag(1, "layers", at_least=1, at_most=64, needs=_ATTENTION)
    attention_init: Literal["random", "identity"] = _agents_flag(
        PRESET, "torch's weights, or a start that copies", needs=_ATTENTION
    )
    position_scale: float = _agents_flag(PRESET, "initial size of positions and markers", above=0, needs=_ATTENTION)
    dropout: float = _agents_flag(PRESET, "on the speaker's item and the listener's encoding", at_least=0, below=1)
    item_scale: float = _agents_flag(PRESET, "factor on the speaker's embedded item", above=0)
    logit_scale: float = _agents_flag(PRESET, "factor on the speaker's logits", above=0)
    score_scale: float = _agents_flag(PRESET, "factor on the listener's scores", above=0)
    kernels: Literal["auto", "off"] = running("auto", "compiled kernels where they apply, or the plain equations")


@dataclass(frozen=True, kw_only=True)
class ChannelSettings:
    """How a speaker learns through discrete symbols."""

    channel: Literal["gumbel", "reinforce"] = _channel_flag("gumbel", "how the speaker's gradient is estimated")
    temperature: float = _channel_flag(PRESET, "the temperature in the first epoch", above=0, needs=_GUMBEL)
    temperature_decay: float = _channel_flag(
        1.0, "factor on the temperature after each epoch", above=0, at_most=1, needs=_GUMBEL
    )
    min_temperature: float = _channel_flag(0.1, "where the decay ends", above=0, needs=_DECAY)
    entropy_bonus: float = _channel_flag(0.01, "reward for the speaker's entropy", at_least=0, needs=REINFORCE)
    exploration: float = _channel_flag(
        PRESET, "a further entropy bonus, which fades to 0 over --n_epochs", at_least=0, needs=REINFORCE
    )


@dataclass(frozen=True, kw_only=True)
class MessageSettings:
    """For agents that make up their own messages."""

    vocab_size: int = _channel_flag(100, "symbols, counting the end symbol if there is one", at_least=2)
    max_len: int = _channel_flag(10, "symbols in a message", at_least=1, at_most=1000)
    eos: bool = _channel_flag(False, "let symbol 0 end a message")
    noise: float = _channel_flag(0.0, "the chance that a symbol is heard as another", at_least=0, at_most=1)
    length_cost: float = _channel_flag(0.0, "loss for each symbol", at_least=0, needs=EOS)
    imitation: float = experiment_flag(PRESET, "weight of a listener's learning to say what it heard", at_least=0)


@dataclass(frozen=True, kw_only=True)
class MetricSettings:
    """Whether the language is measured."""

    metrics: bool = experiment_flag(
        False, "measure the language during training, and in the result", changes="measures"
    )
    metrics_every: int | None = experiment_flag(
        None, f"epochs between measures (default: {METRICS_EVERY}); turns --metrics on", at_least=1, changes="measures"
    )
