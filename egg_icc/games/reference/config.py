"""Every setting of a reference-game run: one field per flag."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from egg_icc.architectures import ARCHITECTURES
from egg_icc.errors import InputError
from egg_icc.flags import PRESET, Need, flag, result_settings
from egg_icc.games.reference.paper import FIXED, OPEN
from egg_icc.runs.agent_config import POSITIONS_FOR_IDENTITY, ItemConfig, SourceKind
from egg_icc.runs.config import training
from egg_icc.runs.folders import read_config
from egg_icc.runs.presets import Defaults, Rule, packaged_json
from egg_icc.runs.settings import (
    OWN_ENCODER,
    RESNET,
    SCENES,
    MessageSettings,
    TargetSettings,
    experiment_flag,
    items_flag,
)

GRAPHS = ("ring", "full")
_RECIPES = ("paper", "plus")
_COME_WITH_THE_WEIGHTS = ("hidden", "n_heads", "item_scale", "logit_scale", "score_scale")

_plus_flag = partial(flag, group="beyond the paper (off under --recipe paper)")
_generations_flag = partial(flag, group="generations")

_RESET = Need("--reset", lambda config: config.reset)
_NEW_SPEAKER = Need("--reset speaker or --reset both", lambda config: config.reset in ("speaker", "both"))
_BOTTLENECK = Need("--bottleneck", lambda config: config.bottleneck)
_PIXELS = Need("--encoder cnn", lambda config: config.on_pixels)
_GROUPS_OF_SCENES = Need("--dataset scenes, --near_distractors and no --eos", lambda config: config.can_trade)
_ON_PIXELS: dict[str, list[Any]] = {
    "recipe": ["plus"],
    "in_batch": ["on"],
    "roles": ["one"],
    "speaker_sees": ["target"],
    "split": ["random", "combinations"],
    **{name: [0] for name in ("recombine", "input_dropout", "pragmatic", "bottleneck", "new_listeners")},
    "frequencies": [],
}
"""The only values that these settings can have with --encoder cnn. The others need an item's features."""


@dataclass(frozen=True, kw_only=True)
class Config(MessageSettings, TargetSettings, ItemConfig):
    """Every setting of a reference game: one field for each flag of `python -m egg_icc.games.reference`.

    A field left as None takes the value that the recipe has for this cell of the paper's tables.

    >>> config = Config(constraint="shared")
    >>> config.sharing, config.resolved().sharing
    (None, 'embeddings')
    """

    GAME = "reference"
    COORDINATES = ("recipe", "arch", "dataset", "constraint", "roles")
    VALUE_NAMES = ItemConfig.VALUE_NAMES | {
        "recipe": {"paper": "paper recipe", "plus": "plus recipe"},
        "roles": {"one": "one role", "both": "both roles"},
    }

    roles: Literal["one", "both"] = experiment_flag(
        "one", "one: only Alice speaks to Bob. both: each speaks about its own half of the attribute values"
    )
    recipe: Literal["paper", "plus"] = experiment_flag(
        PRESET, "paper, the usual one: the published method. plus, as on pixels: our additions"
    )
    arch: str = experiment_flag(
        PRESET, "the network that speaks and listens: usually transformer, and on pixels linear", choices=ARCHITECTURES
    )
    n_agents: int = experiment_flag(2, "size of the population", at_least=2, at_most=256)
    graph: str = experiment_flag("ring", "ring: each agent speaks to the next. full: to all others. Or a file of edges")
    pairs: int | None = experiment_flag(None, "links of the graph that play in a step (default: all)", at_least=1)
    diagnose: bool = experiment_flag(
        False, "log the speaker's gradient, saturation, information and vocabulary", changes="measures"
    )
    speaker_sees: Literal["target", "context"] = experiment_flag(
        "target", "context: the speaker also sees how its target differs from the listener's items"
    )
    pragmatic: int = experiment_flag(
        0,
        "also test speakers that say the best of so many messages, as their own listener hears them",
        at_least=0,
        at_most=4096,
        changes="measures",
    )

    context_size: int = items_flag(5, "items that the listener chooses among", at_least=2)
    image_size: int = items_flag(32, "a picture's side in pixels", at_least=16, at_most=128, needs=_PIXELS)

    in_batch: Literal["off", "on"] = _plus_flag(PRESET, "the batch's other targets are distractors too")
    input_dropout: float = _plus_flag(PRESET, "share of item features hidden from a speaker", at_least=0, below=1)
    near_distractors: int = _plus_flag(PRESET, "distractors of a training round that are near the target", at_least=0)
    trading: float = flag(
        1.0,
        "weight of play in which near scenes trade all words but one",
        group="channel",
        at_least=0,
        needs=_GROUPS_OF_SCENES,
    )

    reset: Literal["listener", "speaker", "both"] | None = _generations_flag(None, "who is replaced by a newcomer")
    reset_every: int = _generations_flag(10, "epochs in a generation", at_least=1, needs=_RESET)
    bottleneck: float = _generations_flag(
        0.0,
        "share of the training items on which a new speaker first imitates the last",
        at_least=0,
        at_most=1,
        needs=_NEW_SPEAKER,
    )
    lesson_steps: int = _generations_flag(100, "steps that a newcomer learns for", at_least=1, needs=_BOTTLENECK)
    new_listeners: int = _generations_flag(
        0, "measure ease of teaching with this many new listeners", at_least=0, at_most=1000, changes="measures"
    )

    encoder: str = PRESET
    vocab_size: int = PRESET
    max_len: int = PRESET
    kept_weights: Literal["best", "last"] = PRESET
    min_batches: int = training(PRESET, "an epoch repeats few items until it has so many batches", at_least=1)
    load_from_checkpoint: str | None = training(
        None, "start from the weights in a run folder or its checkpoint.pt", source="start"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset.lower() == SCENES:
            self._normalise("dataset", SCENES)
        if self.encoder is not None and self.encoder.lower() == OWN_ENCODER:
            self._normalise("encoder", OWN_ENCODER)
        if self.on_pixels:
            self._check_pixels()
        self.check_frequencies(self.dataset)
        self._fit_the_graph()
        if self.roles == "both":
            self._check_both_roles()
        if self.reset:
            self._check_generations()
        if not self.on_pixels and self.near_distractors and self.near_distractors >= self.context_size:
            raise InputError(f"--near_distractors can be at most {self.context_size - 1}, one less than --context_size")

    @property
    def on_pixels(self) -> bool:
        return self.encoder == OWN_ENCODER or self.dataset == SCENES

    @property
    def can_trade(self) -> bool:
        """Words are traded within a group of near scenes, and place by place."""
        return self.dataset == SCENES and bool(self.near_distractors) and not self.eos

    @property
    def source_kind(self) -> SourceKind:
        if self.dataset == SCENES:
            return "scenes"
        return "pixels" if self.on_pixels else super().source_kind

    def _check_pixels(self) -> None:
        if self.encoder not in (None, OWN_ENCODER):
            raise InputError(f"scenes are drawn anew in each round, so they need --encoder cnn, not {self.encoder}")
        if self.arch == "slots":
            raise InputError("slot agents are told the attributes, and cannot play on pixels; try --arch linear")
        for name, allowed in _ON_PIXELS.items():
            if getattr(self, name) not in (None, *allowed):
                raise InputError(f"--{name} {getattr(self, name)} cannot go with --encoder cnn; leave it out")
        if self.dataset != SCENES and (self.near_distractors or self.split != "random"):
            raise InputError("with --encoder cnn, --near_distractors and --split need the factors of --dataset scenes")

    def _fit_the_graph(self) -> None:
        if self.graph.strip().lower() in GRAPHS:
            self._normalise("graph", self.graph.strip().lower())
        elif self.n_agents == 2:
            from egg_icc.data.readers.graphs import read_graph

            with suppress(InputError):  # a stored run opens without its file, and training reports a bad one
                self._normalise("n_agents", len(read_graph(self.graph).names))

    def _check_both_roles(self) -> None:
        if self.dataset != "shapes":
            raise InputError(
                "--roles both needs SHAPES: it halves each attribute's values and generates 1,000 items a half, "
                "and CONCEPTS or a file has no such halves; use --roles one"
            )
        if (self.n_agents, self.graph, self.pairs) != (2, "ring", None):
            raise InputError(
                "--roles both is a game of two agents, a half each; leave out --n_agents and --graph, and any --pairs"
            )
        if self.split != "random":
            raise InputError("--roles both has its own split, by halves of the values; leave out --split")
        if self.frequencies:
            raise InputError("--roles both gives each agent its own items, all alike; leave out --frequencies")

    def _check_generations(self) -> None:
        if (self.n_agents, self.graph, self.roles) != (2, "ring", "one"):
            raise InputError(
                "--reset needs one speaker and one listener; for other games, use the ResetAgents callback"
            )
        if self.patience or self.scheduler == "plateau":
            raise InputError(
                "--reset cannot go with --patience or --scheduler plateau, which would take a newcomer for a decline"
            )
        if self.n_epochs is not None and self.n_epochs < 2 * self.reset_every:
            raise InputError(
                f"{self.n_epochs} epochs are too few for two generations of {self.reset_every}; "
                "raise --n_epochs or lower --reset_every"
            )

    @classmethod
    def rules(cls) -> list[Rule]:
        recipes = packaged_json(__package__, "presets.json")
        rules = [rule | {"when": {"recipe": name, **rule["when"]}} for name in _RECIPES for rule in recipes[name]]
        # Every generation gets the same learning rate, and the last one is kept.
        steady = {"patience": 0, "scheduler": "none"}
        generations: list[Rule] = [{"when": {"reset": who}, "set": steady} for who in ("listener", "speaker", "both")]
        encoders: list[Rule] = [
            {"when": {}, "set": {"encoder": RESNET}},
            {"when": {"dataset": SCENES}, "set": {"encoder": OWN_ENCODER}},
        ]
        return [*super().rules(), *encoders, *recipes["first"], *rules, POSITIONS_FOR_IDENTITY, *generations]

    def resolved(self, defaults: Defaults | None = None) -> "Config":
        """Without `defaults`, a run that starts from another's weights takes that run's sizes and scales as presets."""
        if defaults is None and self.load_from_checkpoint is not None:
            source = Path(self.load_from_checkpoint).expanduser()
            today = self.defaults()
            with suppress(InputError):  # a checkpoint may have been copied without its folder
                theirs = read_config(source if source.is_dir() else source.parent).parse(type(self))
                taken = {name: getattr(theirs, name) for name in _COME_WITH_THE_WEIGHTS}
                defaults = Defaults(today.values, [*today.rules, {"when": {"arch": theirs.arch}, "set": taken}])
        return super().resolved(defaults)

    def departures(self) -> dict[str, Any]:
        defaults = result_settings(type(self))
        return {
            name: value
            for name, value in result_settings(self).items()
            if name not in OPEN and value not in FIXED.get(name, [defaults[name]])
        }

    def name_words(self) -> tuple[str, ...]:
        return self.recipe, self.arch, Path(self.dataset).stem, self.constraint, self.roles
