"""The groups of settings from which a game between dual-role agents makes its config."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from egg_icc.architectures import ARCHITECTURES
from egg_icc.errors import InputError
from egg_icc.flags import PRESET, flag
from egg_icc.runs.config import CHECKPOINT, LOG, MESSAGES, Optimiser, Schedule, TrainingConfig, running
from egg_icc.runs.presets import Rule

METRICS_EVERY = 10
RESNET = "microsoft/resnet-50"
ZIPF = "zipf"
BUILT_IN_ITEMS = ("shapes", "concepts")
CONSTRAINTS: dict[str, dict[str, Any]] = {
    "baseline": {"self_play": 0.0, "sharing": "none"},
    "self-play": {"self_play": 1.0, "sharing": "none"},
    "shared": {"self_play": 1.0, "sharing": "embeddings"},
    "symmetric": {"self_play": 1.0, "sharing": "all"},
}

experiment = partial(flag, group="experiment")
_items = partial(flag, group="items")
_agents = partial(flag, group="agents")
_channel = partial(flag, group="channel")


@dataclass(frozen=True, kw_only=True)
class ItemSettings(TrainingConfig):
    """What the agents talk about."""

    dataset: str = _items("shapes", "shapes, concepts, a file of your items, or a folder of pictures", source="data")
    encoder: str = _items(RESNET, "the ResNet that makes items of pictures: a hub id or a folder", source="data")
    data_path: str | None = _items(None, "the folder of VisA files (default: the downloaded copy)", changes="nothing")
    reading: Literal["paper", "full"] = _items("paper", "CONCEPTS with the paper's 597 features, or all 694")
    columns: str | None = _items(
        None, "which columns of your file have which role, as in name=word ignore=notes", pairs=True, source="reading"
    )
    encoding: str | None = _items(
        None, "that file's encoding, if it is not UTF-8, UTF-16, UTF-32 or Windows-1252", changes="nothing"
    )
    standardise: Literal["auto", "off"] = _items(PRESET, "whether to rescale numbers that hardly vary, and dense ones")
    data_seed: int = _items(0, "seeds the items and their split", at_least=0, below=2**63)
    split: Literal["random", "combinations", "none"] = _items(
        "random", "combinations: each held-out item has a pair of values that training lacks. none: no item is held out"
    )
    equal_items: Literal["together", "anywhere"] = _items(PRESET, "whether a split keeps equal items in one part")
    n_train: int = _items(1000, "SHAPES training items; validation adds 20% and test 10%", at_least=1, at_most=10**6)
    n_attributes: int = _items(10, "attributes of a SHAPES item", at_least=1, at_most=1000)
    n_values: int = _items(50, "values of a SHAPES attribute", at_least=2, at_most=10**4)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset.lower() in BUILT_IN_ITEMS:
            object.__setattr__(self, "dataset", self.dataset.lower())
        if self.data_path is not None and self.source not in BUILT_IN_ITEMS:
            raise InputError("--data_path is the folder for --dataset concepts; give your own file's path as --dataset")
        if self.columns is not None and self.source in BUILT_IN_ITEMS:
            raise InputError("--columns is for a file of your own; give its path as --dataset")
        if self.encoder != RESNET and self.dataset in BUILT_IN_ITEMS:
            raise InputError("--encoder is for a folder of pictures; give its path as --dataset")

    @property
    def source(self) -> str:
        """Where the items come from."""
        return self.dataset


@dataclass(frozen=True, kw_only=True)
class AgentSettings(ItemSettings):
    """The agents, and how they learn. What is a `PRESET` comes from the game's `rules`."""

    FILES = (LOG, CHECKPOINT, MESSAGES)
    VALUE_NAMES = {
        "constraint": {},
        "arch": {"transformer": "Transformer", "rnn": "LSTM", "gru": "GRU"},
        "dataset": {name: name.upper() for name in BUILT_IN_ITEMS},
        "channel": {"gumbel": "Gumbel", "reinforce": "REINFORCE"},
    }

    constraint: Literal["baseline", "self-play", "shared", "symmetric"] = experiment(
        "symmetric", "the paper's condition: a preset over --self_play and --sharing"
    )
    arch: str = experiment("transformer", "the network that speaks and listens", choices=ARCHITECTURES)
    self_play: float = experiment(PRESET, "weight of each agent's game with itself", at_least=0)
    sharing: Literal["none", "embeddings", "all"] = experiment(PRESET, "what an agent's two roles share")
    imitation: float = experiment(PRESET, "weight of a listener's learning to say what it heard", at_least=0)
    metrics: bool = experiment(False, "measure the language during training, and in the result", changes="measures")
    metrics_every: int | None = experiment(
        None, f"epochs between measures (default: {METRICS_EVERY}); turns --metrics on", at_least=1, changes="measures"
    )

    hidden: int = _agents(PRESET, "size of embeddings and states", at_least=2)
    n_heads: int = _agents(PRESET, "the Transformer's attention heads", at_least=1)
    n_layers: int = _agents(1, "the Transformer's layers", at_least=1, at_most=64)
    attention_init: Literal["random", "identity"] = _agents(PRESET, "torch's weights, or a start that copies")
    dropout: float = _agents(PRESET, "on the speaker's item and the listener's encoding", at_least=0, below=1)
    item_scale: float = _agents(PRESET, "factor on the speaker's embedded item", above=0)
    logit_scale: float = _agents(PRESET, "factor on the speaker's logits", above=0)
    score_scale: float = _agents(PRESET, "factor on the listener's scores", above=0)
    position_scale: float = _agents(0.1, "initial size of the Transformer's positions and markers", above=0)
    kernels: Literal["auto", "off"] = running("auto", "compiled kernels where they apply, or the plain equations")

    temperature: float = _channel(PRESET, "Gumbel temperature in the first epoch", above=0)
    temperature_decay: float = _channel(1.0, "factor on the temperature after each epoch", above=0, at_most=1)
    min_temperature: float = _channel(0.1, "where the decay ends", above=0)
    entropy_bonus: float = _channel(0.01, "reward for the speaker's entropy under REINFORCE", at_least=0)
    exploration: float = _channel(PRESET, "a further entropy bonus, which fades to 0 over --n_epochs", at_least=0)
    channel: Literal["gumbel", "reinforce"] = _channel("gumbel", "how the speaker's gradient is estimated")

    optimizer: Optimiser = PRESET
    lr: float = PRESET
    weight_decay: float = PRESET
    scheduler: Schedule = PRESET
    batch_size: int = PRESET
    n_epochs: int = PRESET
    patience: int = PRESET

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.arch == "slots" and self.n_layers != 1:
            raise InputError("a slot agent has no layers; --n_layers is for --arch transformer")
        if self.metrics_every is not None:
            object.__setattr__(self, "metrics", True)
        if self.arch == "rnn" and self.n_layers != 1:
            raise InputError("the LSTM has one layer; --n_layers is for --arch transformer")
        if self.arch == "transformer" and self.hidden and self.n_heads and self.hidden % self.n_heads:
            raise InputError(f"--hidden {self.hidden} must be a multiple of --n_heads {self.n_heads}")

    @classmethod
    def rules(cls) -> list[Rule]:
        return [{"when": {"constraint": name}, "set": values} for name, values in CONSTRAINTS.items()]


@dataclass(frozen=True, kw_only=True)
class ContextSettings(AgentSettings):
    """For a listener that points at one of several items."""

    context_size: int = _items(5, "items that the listener chooses among", at_least=2)


@dataclass(frozen=True, kw_only=True)
class MessageSettings(AgentSettings):
    """For agents that make up their own messages."""

    vocab_size: int = _channel(100, "symbols, counting the end symbol if there is one", at_least=2)
    max_len: int = _channel(10, "symbols in a message", at_least=1, at_most=1000)
    eos: bool = _channel(False, "let symbol 0 end a message")
    noise: float = _channel(0.0, "the chance that a symbol is heard as another", at_least=0, at_most=1)
    length_cost: float = _channel(0.0, "loss for each symbol; needs --eos", at_least=0)
    recombine: float = _items(PRESET, "share of training items mixed anew each epoch", at_least=0, at_most=1)
    frequencies: str | None = _items(None, "draw targets by a power law (zipf), or by this column of your file")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frequencies is not None:
            self._check_frequencies(self.frequencies.strip())
        if self.length_cost and not self.eos:
            raise InputError("--length_cost needs --eos, since without an end symbol every message has the same length")

    def _check_frequencies(self, named: str) -> None:
        if not named or (named.lower() != ZIPF and self.dataset in BUILT_IN_ITEMS):
            raise InputError(f"--frequencies takes {ZIPF}, or a column of your --dataset, not {named!r}")
        if self.recombine:
            raise InputError("a recombined item has no frequency; give --frequencies or --recombine, not both")
        object.__setattr__(self, "frequencies", ZIPF if named.lower() == ZIPF else named)
        object.__setattr__(self, "recombine", 0.0)
