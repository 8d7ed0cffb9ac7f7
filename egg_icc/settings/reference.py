"""Every setting of a reference-game run: one field per flag."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, cast

from egg_icc.errors import InputError
from egg_icc.settings.architectures import ARCHITECTURES
from egg_icc.settings.defaults import Rule
from egg_icc.settings.flags import OPEN, check_fields, flag
from egg_icc.settings.game import GameConfig
from egg_icc.settings.recipes import recipe_rules

_experiment = partial(flag, group="experiment")
_data = partial(flag, group="data")
_agents = partial(flag, group="agents (where no default is shown, the recipe sets it)")
_channel = partial(flag, group="channel")
_plus = partial(flag, group="beyond the paper (off under --recipe paper)")
_generations = partial(flag, group="generations")
_training = partial(flag, group="training (where no default is shown, the recipe sets it)")
_running = partial(flag, group="running", science=False)

LOG, CHECKPOINT, MESSAGES = "log.jsonl", "checkpoint.pt", "messages.csv"
MAX_CONTEXT = 1000
RESNET = "microsoft/resnet-50"
_LIFE, _LESSON = 10, 100

Sharing = Literal["none", "embeddings", "all"]
Optimiser = Literal["rmsprop", "adamw", "adam", "adagrad", "sgd"]
Schedule = Literal["none", "plateau", "cyclic", "cosine"]


@dataclass(frozen=True, kw_only=True)
class Config(GameConfig):
    """Every setting of a reference game: one field for each flag of `python -m egg_icc.games.reference`.

    A field left as None takes the value that the recipe has for this cell of the paper's tables.

    >>> config = Config(constraint="shared")
    >>> config.sharing, config.resolved().sharing
    (None, 'embeddings')
    """

    GAME = "reference"
    COORDINATES = ("recipe", "arch", "dataset", "constraint", "roles")
    FILES = (LOG, CHECKPOINT, MESSAGES)

    constraint: Literal["baseline", "self-play", "shared", "symmetric"] = _experiment(
        "symmetric", "the paper's condition: a preset over --self_play and --sharing", paper=OPEN
    )
    arch: str = _experiment(
        "transformer", "the network that speaks and listens", paper=("transformer", "rnn"), choices=ARCHITECTURES
    )
    roles: Literal["one", "both"] = _experiment(
        "one", "one: only Alice speaks to Bob. both: each speaks about its own half of the attribute values", paper=OPEN
    )
    recipe: Literal["paper", "plus"] = _experiment(
        "paper", "paper: the published method. plus: our additions", paper="paper"
    )
    self_play: float | None = _experiment(None, "weight of each agent's game with itself", at_least=0, paper=OPEN)
    sharing: Sharing | None = _experiment(None, "what an agent's two roles share", paper=OPEN)
    n_agents: int = _experiment(2, "size of the population", at_least=2, at_most=256, paper=2, task=True)
    graph: Literal["ring", "full"] = _experiment(
        "ring", "ring: each agent speaks to the next. full: to all others", paper="ring", task=True
    )
    random_seed: int = _experiment(42, "seeds weights, rounds and noise", at_least=0, below=2**63, paper=OPEN)
    metrics: bool = _experiment(False, "measure the language during training, and in the result", paper=OPEN)
    diagnose: bool = _experiment(
        False, "log the speaker's gradient, its saturation and its messages' information", paper=OPEN
    )

    dataset: str = _data(
        "shapes",
        "shapes, concepts, a file of your own items, or a folder of pictures",
        paper=("shapes", "concepts"),
        task=True,
        path="data",
    )
    encoder: str = _data(RESNET, "the ResNet that turns those pictures into items: a hub id or a folder", path="data")
    data_path: str | None = _data(None, "the folder of VisA files (default: the downloaded copy)", science=False)
    columns: str | None = _data(
        None, "which columns of your file have which role, as in name=word ignore=notes", pairs=True, paper=OPEN
    )
    encoding: str | None = _data(
        None, "that file's encoding, if it is not UTF-8, UTF-16, UTF-32 or Windows-1252", science=False
    )
    reading: Literal["paper", "full"] = _data(
        "paper", "CONCEPTS with the paper's 597 features, or all 694", paper="paper", task=True
    )
    context_size: int = _data(5, "items that the listener chooses among", at_least=2, paper=5, task=True)
    data_seed: int = _data(0, "seeds the items and their split", at_least=0, below=2**63, paper=OPEN)
    split: Literal["random", "combinations"] = _data(
        "random", "combinations: each held-out item has a pair of values that training never shows", task=True
    )
    equal_items: Literal["together", "anywhere"] | None = _data(
        None, "whether a split keeps equal items in one part (default: together)", before="anywhere", paper=OPEN
    )
    twin_distractors: bool = _data(
        False,
        "let an item that equals the target be a distractor, which no listener can rule out",
        before=True,
        paper=OPEN,
    )
    standardise: Literal["auto", "off"] | None = _data(
        None,
        "whether to rescale numbers that hardly vary, and dense features (default: auto)",
        before="off",
        paper=OPEN,
    )
    n_train: int = _data(
        1000,
        "SHAPES training items; validation adds 20% and test 10%",
        at_least=1,
        at_most=10**6,
        paper=1000,
        task=True,
    )
    n_attributes: int = _data(10, "attributes of a SHAPES item", at_least=1, at_most=1000, paper=10, task=True)
    n_values: int = _data(50, "values of a SHAPES attribute", at_least=2, at_most=10**4, paper=50, task=True)

    hidden: int | None = _agents(None, "size of embeddings and states", at_least=2, paper=OPEN)
    n_heads: int | None = _agents(None, "the Transformer's attention heads", at_least=1, paper=OPEN)
    n_layers: int = _agents(1, "the Transformer's layers", at_least=1, at_most=64, paper=1)
    attention_init: Literal["random", "identity"] | None = _agents(
        None, "torch's usual weights, or attention that starts by copying", before="identity", paper=OPEN
    )
    dropout: float | None = _agents(
        None, "on the speaker's item and the listener's encoding", at_least=0, below=1, paper=OPEN
    )
    item_scale: float | None = _agents(None, "factor on the speaker's embedded item", above=0, paper=OPEN)
    logit_scale: float | None = _agents(None, "factor on the speaker's logits", above=0, paper=OPEN)
    score_scale: float | None = _agents(None, "factor on the listener's scores", above=0, paper=OPEN)

    vocab_size: int = _channel(
        100, "symbols, counting the end symbol if there is one", at_least=2, paper=100, task=True
    )
    max_len: int = _channel(10, "symbols in a message", at_least=1, at_most=1000, paper=10, task=True)
    channel: Literal["gumbel", "reinforce"] = _channel(
        "gumbel", "how the speaker's gradient is estimated", paper="gumbel", task=True
    )
    eos: bool = _channel(False, "let symbol 0 end a message", paper=False, task=True)
    noise: float = _channel(0.0, "the chance that a symbol is heard as another", at_least=0, at_most=1, task=True)
    length_cost: float = _channel(0.0, "loss for each symbol; needs --eos", at_least=0, paper=0)
    entropy_bonus: float = _channel(0.01, "reward for the speaker's entropy under REINFORCE", at_least=0, paper=OPEN)
    exploration: float | None = _channel(
        None,
        "a further entropy bonus, which fades to 0 over --n_epochs (default: from the recipe)",
        at_least=0,
        before=0.0,
        paper=0,
    )
    temperature: float | None = _channel(
        None, "Gumbel temperature in the first epoch (default: from the recipe)", above=0, paper=OPEN
    )
    temperature_decay: float = _channel(1.0, "factor on the temperature after each epoch", above=0, at_most=1, paper=1)
    min_temperature: float = _channel(0.1, "where the decay ends", above=0, paper=OPEN)

    imitation: float | None = _plus(None, "weight of a listener's learning to say what it heard", at_least=0, paper=0)
    in_batch: Literal["off", "on"] | None = _plus(None, "the batch's other targets are distractors too", paper="off")
    recombine: float | None = _plus(
        None, "share of training items mixed anew each epoch", at_least=0, at_most=1, paper=0
    )
    input_dropout: float | None = _plus(
        None, "share of item features hidden from a speaker", at_least=0, below=1, paper=0
    )
    near_distractors: int | None = _plus(
        None, "distractors of a training round that are near the target", at_least=0, paper=0
    )

    reset: Literal["listener", "speaker", "both"] | None = _generations(None, "who is replaced by a newcomer")
    reset_every: int = _generations(_LIFE, "epochs in a generation", at_least=1, paper=OPEN)
    bottleneck: float = _generations(
        0.0, "share of the training items on which a new speaker first imitates the last", at_least=0, at_most=1
    )
    lesson_steps: int = _generations(
        _LESSON, "steps that a newcomer learns for before it plays, under --bottleneck", at_least=1, paper=OPEN
    )
    new_listeners: int = _generations(
        0, "measure ease of teaching at the end, with this many new listeners", at_least=0, at_most=1000, paper=OPEN
    )

    optimizer: Optimiser | None = _training(None, "the optimiser", paper="rmsprop")
    lr: float | None = _training(None, "learning rate", above=0, paper=OPEN)
    weight_decay: float | None = _training(None, "the optimiser's weight decay", at_least=0, paper=0)
    scheduler: Schedule | None = _training(None, "learning-rate schedule", paper=("none", "plateau", "cyclic"))
    batch_size: int | None = _training(None, "rounds in a step", at_least=1, paper=64)
    min_batches: int | None = _training(
        None, "an epoch goes through a small set of items until it has this many batches", at_least=1, before=1
    )
    n_epochs: int | None = _training(None, "the most epochs", at_least=1, paper=OPEN)
    patience: int | None = _training(
        None,
        "stop after this many epochs without better validation accuracy; 0 keeps the last weights",
        at_least=0,
        paper=100,
    )
    update_freq: int = _training(1, "batches whose gradients make one step", at_least=1, paper=1)
    fp16: bool = _training(False, "mixed precision: float16 on CUDA, bfloat16 elsewhere", paper=False)
    validation_freq: int = _training(1, "epochs between validations; 0 for none", at_least=0, paper=1)
    load_from_checkpoint: str | None = _training(
        None, "start from the weights in a run folder or its checkpoint.pt", paper=None, path="start"
    )

    out: str | None = _running(None, "the run folder (default: named by the settings, in --checkpoint_dir or runs/)")
    resume: bool = _running(False, "go on from the run folder's checkpoint; a new folder simply starts")
    engine: Literal["auto", "egg", "builtin"] = _running("auto", "whose training loop; auto takes EGG's if installed")
    checkpoint_dir: str | None = _running(None, "where run folders go when there is no --out")
    checkpoint_freq: int = _running(0, "epochs between checkpoints; 0 saves every 20 seconds", at_least=0)
    preemptable: bool = _running(False, "EGG's name for --resume")
    no_cuda: bool = _running(False, "use the CPU even if there is a GPU")
    device: str | None = _running(None, "cpu, cuda, cuda:N or mps (default: cuda if there is one, else cpu)")
    kernels: Literal["auto", "off"] = _running(
        "auto", "compiled kernels where they apply, or always the plain equations"
    )
    threads: int = _running(1, "CPU threads; more pay only for large models", at_least=1, at_most=1024)
    tensorboard: bool = _running(False, "log to TensorBoard")
    tensorboard_dir: str | None = _running(None, "a parent folder for that log (default: it is in the run folder)")
    wandb: bool = _running(False, "log to Weights & Biases")
    wandb_project: str | None = _running(None, "its project (default: WANDB_PROJECT, or egg_icc)")
    distributed_port: int | None = _running(None, "accepted for EGG's nest, as long as a run is one process")
    quiet: bool = _running(False, "show no progress, and no metrics until the result")

    def __post_init__(self) -> None:
        check_fields(self)
        if self.dataset.lower() in ("shapes", "concepts"):
            object.__setattr__(self, "dataset", self.dataset.lower())
        if self.device is not None and not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9][0-9]?))?", self.device):
            raise InputError(f"--device must be cpu, cuda, cuda:N or mps, not {self.device!r}")
        if self.no_cuda and (self.device or "").startswith("cuda"):
            raise InputError(f"--no_cuda and --device {self.device} contradict each other; give one of them")
        if self.roles == "both" and self.dataset != "shapes":
            raise InputError(
                "--roles both needs SHAPES: it halves each attribute's values and generates 1,000 items a half, "
                "and CONCEPTS or a file has no such halves; use --roles one"
            )
        if self.roles == "both" and (self.n_agents, self.graph) != (2, "ring"):
            raise InputError("--roles both is a game of two agents, a half each; leave out --n_agents and --graph")
        if self.length_cost and not self.eos:
            raise InputError("--length_cost needs --eos, since without an end symbol every message has the same length")
        if self.data_path is not None and self.dataset not in ("shapes", "concepts"):
            raise InputError("--data_path is the folder for --dataset concepts; give your own file's path as --dataset")
        if self.columns is not None and self.dataset in ("shapes", "concepts"):
            raise InputError("--columns is for a file of your own; give its path as --dataset")
        if self.arch == "rnn" and self.n_layers != 1:
            raise InputError("the LSTM has one layer; --n_layers is for --arch transformer")
        if self.arch == "transformer" and self.hidden and self.n_heads and self.hidden % self.n_heads:
            raise InputError(f"--hidden {self.hidden} must be a multiple of --n_heads {self.n_heads}")
        if self.near_distractors and self.near_distractors >= self.context_size:
            raise InputError(f"--near_distractors can be at most {self.context_size - 1}, one less than --context_size")
        if self.encoder != RESNET and self.dataset in ("shapes", "concepts"):
            raise InputError("--encoder is for a folder of pictures; give its path as --dataset")
        if self.split == "combinations" and self.roles == "both":
            raise InputError("--roles both has its own split, by halves of the values; leave out --split")
        self._check_generations()

    def _check_generations(self) -> None:
        if self.reset is None and self.reset_every != _LIFE:
            raise InputError("--reset_every needs --reset, which says who is replaced")
        if self.bottleneck and self.reset not in ("speaker", "both"):
            raise InputError("--bottleneck is what a new speaker imitates, so it needs --reset speaker or --reset both")
        if not self.bottleneck and self.lesson_steps != _LESSON:
            raise InputError("--lesson_steps needs --bottleneck, since without it a newcomer has no lessons")
        if self.reset and (self.n_agents, self.graph, self.roles) != (2, "ring", "one"):
            raise InputError(
                "--reset needs one speaker and one listener; for other games, use the ResetAgents callback"
            )
        if self.reset and (self.patience or self.scheduler == "plateau"):
            raise InputError(
                "--reset cannot go with --patience or --scheduler plateau, which would take a newcomer for a decline"
            )
        if self.reset and self.n_epochs is not None and self.n_epochs < 2 * self.reset_every:
            raise InputError(
                f"{self.n_epochs} epochs are too few for two generations of {self.reset_every}; "
                "raise --n_epochs or lower --reset_every"
            )

    @classmethod
    def rules(cls) -> list[Rule]:
        return recipe_rules()

    def name_words(self) -> tuple[str, ...]:
        return self.recipe, self.arch, Path(self.dataset).stem, self.constraint, self.roles

    def as_reference(self) -> "Resolved":
        """Every game with agents can be put in these terms, as `BorrowingConfig` does."""
        return self.resolved()

    def resolved(self) -> "Resolved":
        """The same settings, with the recipe's values in place of None."""
        return cast(Resolved, self.completed(self.defaults()))


class Resolved(Config):
    """The type of what `Config.resolved` returns: no setting of the recipe is None. It is never instantiated."""

    self_play: float
    sharing: Sharing
    equal_items: Literal["together", "anywhere"]
    standardise: Literal["auto", "off"]
    hidden: int
    n_heads: int
    attention_init: Literal["random", "identity"]
    dropout: float
    item_scale: float
    logit_scale: float
    score_scale: float
    exploration: float
    temperature: float
    imitation: float
    in_batch: Literal["off", "on"]
    recombine: float
    input_dropout: float
    near_distractors: int
    optimizer: Optimiser
    lr: float
    weight_decay: float
    scheduler: Schedule
    batch_size: int
    min_batches: int
    n_epochs: int
    patience: int
