"""The settings that every game has, and how presets complete them."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

from egg_icc.errors import InputError
from egg_icc.flags import Need, check_fields, flag, flags_of, from_mapping, result_settings
from egg_icc.runs.presets import Defaults, Rule

AnyConfig = TypeVar("AnyConfig", bound="GameConfig")
Optimiser = Literal["rmsprop", "adamw", "adam", "adagrad", "sgd"]
Schedule = Literal["none", "plateau", "cyclic", "cosine"]

CONFIG = "config.json"
RESULT = "result.json"
LOG = "log.jsonl"
CHECKPOINT = "checkpoint.pt"
MESSAGES = "messages.csv"
NOT_SETTINGS = (
    *("format", "game", "versions", "data_digest", "data_notes"),
    *("given", "ignored", "former_rules", "keeps_its_items"),
)
"""The other keys of `config.json`."""
_BUILT_IN_GAMES = {path.name for path in (Path(__file__).parents[1] / "games").iterdir() if path.is_dir()}

running = partial(flag, group="running", changes="nothing")
training = partial(flag, group="training")

_NO_OUT = Need("a run without --out", lambda config: config.out is None)


@dataclass(frozen=True, kw_only=True)
class GameConfig:
    """The base of a game's settings, each field of which is a flag."""

    GAME: ClassVar[str]
    """The game's name in `config.json` and in grids."""
    COORDINATES: ClassVar[tuple[str, ...]] = ()
    """The settings that every label of a run shows, and on which its presets depend."""
    FILES: ClassVar[tuple[str, ...]] = ()
    """What a run writes beside `config.json` and `result.json`."""
    VALUE_NAMES: ClassVar[dict[str, dict[Any, str]]] = {}
    """The settings whose values label a row by themselves, with the words for any that is not shown as it is."""
    RESERVED: ClassVar[tuple[str, ...]] = (*NOT_SETTINGS, "run", "epochs", "best_epoch", "seconds")
    """No flag may have these names, which stand beside the settings in `config.json` and in `load_results`."""
    _filled_in = frozenset[str]()
    """The settings whose values come from a preset or a stored run, so that the user did not give them."""

    random_seed: int = training(42, "seeds the weights and all that is drawn", at_least=0, below=2**63)
    out: str | None = running(None, "the run folder (default: named by the settings, in --checkpoint_dir or runs/)")
    resume: bool = running(False, "go on from what is in the run folder; a new folder simply starts")
    preemptable: bool = running(False, "EGG's name for --resume")
    checkpoint_dir: str | None = running(None, "where run folders go", needs=_NO_OUT)
    checkpoint_freq: int = running(0, "epochs between checkpoints; 0 saves every 20 seconds", at_least=0)
    engine: Literal["auto", "egg", "builtin"] = running("auto", "whose training loop; auto takes EGG's if installed")
    no_cuda: bool = running(False, "use the CPU even if there is a GPU")
    threads: int = running(1, "CPU threads; more pay only for large models", at_least=1, at_most=1024)
    distributed_port: int | None = running(None, "accepted for EGG's nest, as long as a run is one process")
    quiet: bool = running(False, "show no progress")

    def __post_init__(self) -> None:
        self._check_game_name()
        self._store_frames()
        check_fields(self)

    def _check_game_name(self) -> None:
        kind = type(self)
        if not hasattr(kind, "GAME") or not re.fullmatch(r"[\w.-]+", str(self.GAME)):
            raise InputError(f'{kind.__name__} needs the name of its game in one word, as in GAME = "my_game"')
        is_ours = any(f".games.{self.GAME}." in f"{base.__module__}." for base in kind.mro())
        if self.GAME in _BUILT_IN_GAMES and not is_ours:
            raise InputError(f"egg_icc has a game called {self.GAME}; give {kind.__name__} another GAME")

    def _store_frames(self) -> None:
        """A DataFrame or an array in place of a path becomes a file, which the setting then names."""
        for name, one in flags_of(self).items():
            source = getattr(self, name)
            if one.source == "data" and getattr(source, "ndim", False):
                from egg_icc.data.frame_cache import store_frame

                self._normalise(name, store_frame(source))

    def _normalise(self, name: str, value: Any) -> None:
        """Set a field of this frozen config while it is being built."""
        object.__setattr__(self, name, value)

    @classmethod
    def rules(cls) -> list[Rule]:
        """The presets."""
        return []

    @classmethod
    def defaults(cls) -> Defaults:
        return Defaults(result_settings(cls), cls.rules())

    @classmethod
    def restored(cls: type[AnyConfig], settings: Mapping[str, Any]) -> AnyConfig:
        """From settings that were resolved and stored. None of them is refused as unused."""
        return from_mapping(cls, settings)._with_filled_in(settings)

    def given(self) -> dict[str, Any]:
        """The settings that are not at their default."""
        flags = flags_of(self)
        return {name: getattr(self, name) for name in flags if getattr(self, name) != flags[name].default}

    def resolved(self: AnyConfig, defaults: Defaults | None = None) -> AnyConfig:
        """The same settings, with the presets' values in place of None."""
        given = self.given()
        settings = (defaults or self.defaults()).complete(given)
        filled_in = self._filled_in | (settings.keys() - given.keys())
        return from_mapping(type(self), settings)._with_filled_in(filled_in)

    def changed(self: AnyConfig, **settings: Any) -> AnyConfig:
        return dataclasses.replace(self, **settings)._with_filled_in(self._filled_in - settings.keys())

    def _with_filled_in(self: AnyConfig, names: Iterable[str]) -> AnyConfig:
        self._normalise("_filled_in", frozenset(names))
        return self

    def unused_flags(self) -> dict[str, str]:
        """Each given flag that would have no effect, with a message that says why. A 0 or a False asks for none."""
        resolved = self.resolved()
        unused = {}
        for name, value in self.given().items():
            need = flags_of(self)[name].needs
            if need and value and name not in self._filled_in and not need.is_met(resolved):
                unused[name] = f"--{name} needs {need.what}, and has no effect in this run; leave it out"
        if not unused:
            return {}
        return unused | self._without(unused).unused_flags()  # a flag may need one that is itself unused

    def without_unused_flags(self: AnyConfig) -> AnyConfig:
        return self._without(self.unused_flags())

    def _without(self: AnyConfig, names: Iterable[str]) -> AnyConfig:
        return self.changed(**{name: flags_of(self)[name].default for name in names})

    def refuse_unused_flags(self) -> None:
        """A run that has begun is let through, so that the command that began it can always resume it."""
        unused = self.unused_flags()
        if unused and not (self.folder() / CONFIG).exists():
            raise InputError(". ".join(unused.values()))

    def departures(self) -> dict[str, Any]:
        """Those of these resolved settings that depart from the game's paper, if it has one."""
        return {}

    def data_name(self) -> str:
        """What the notes on how the data was read call it."""
        return self.GAME

    def name_words(self) -> tuple[str, ...]:
        """How the name of this run's folder begins."""
        return self.GAME, *(str(getattr(self, name)) for name in self.COORDINATES)

    def folder_name(self) -> str:
        """A name for resolved settings. It ends in their digest, so that jobs which share a parent never meet."""
        digest = hashlib.sha256(json.dumps(result_settings(self), sort_keys=True).encode()).hexdigest()[:8]
        words = *self.name_words(), f"seed{self.random_seed}", digest
        return "_".join(re.sub(r"[^A-Za-z0-9.-]+", "-", word)[:40] for word in words)

    def folder(self) -> Path:
        """Where this run is stored."""
        if self.out is not None:
            return Path(self.out).expanduser()
        return Path(self.checkpoint_dir or "runs").expanduser() / self.resolved().folder_name()


def _validates(config: "TrainingConfig") -> bool:
    return 0 < config.validation_freq <= config.n_epochs


_VALIDATION = Need("a --validation_freq from 1 to --n_epochs", _validates)
_VALIDATION_FOR_PLATEAU = Need(
    f"{_VALIDATION.what} for plateau", lambda config: config.scheduler != "plateau" or _validates(config)
)
_PATIENCE_FOR_BEST = Need(
    "--patience and validation for best",
    lambda config: config.kept_weights == "last" or (config.patience and _validates(config)),
)
_TENSORBOARD = Need("--tensorboard", lambda config: config.tensorboard)
_WANDB = Need("--wandb", lambda config: config.wandb)


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(GameConfig):
    """The settings of a game that trains. Subclass it as a frozen dataclass, name the `GAME`, and add your flags."""

    FILES: ClassVar[tuple[str, ...]] = (LOG, CHECKPOINT)

    optimizer: Optimiser = training("adam", "the optimiser")
    lr: float = training(0.001, "learning rate", above=0)
    weight_decay: float = training(0.0, "the optimiser's weight decay", at_least=0)
    scheduler: Schedule = training("none", "learning-rate schedule", needs=_VALIDATION_FOR_PLATEAU)
    batch_size: int = training(64, "rounds in a step", at_least=1)
    n_epochs: int = training(100, "the most epochs", at_least=1)
    patience: int = training(
        0, "stop after so many epochs with no better validation; 0 never does", at_least=0, needs=_VALIDATION
    )
    kept_weights: Literal["best", "last"] = training(
        "best", "the best validation's, or the last epoch's", needs=_PATIENCE_FOR_BEST
    )
    update_freq: int = training(1, "batches whose gradients make one step", at_least=1)
    fp16: bool = training(False, "mixed precision: float16 on CUDA, bfloat16 elsewhere")
    validation_freq: int = training(1, "epochs between validations; 0 for none", at_least=0)

    device: str | None = running(None, "cpu, cuda, cuda:N or mps (default: cuda if there is one, else cpu)")
    tensorboard: bool = running(False, "log to TensorBoard")
    tensorboard_dir: str | None = running(None, "a parent folder for that log, not the run's", needs=_TENSORBOARD)
    wandb: bool = running(False, "log to Weights & Biases")
    wandb_project: str | None = running(None, "its project, in place of WANDB_PROJECT or egg_icc", needs=_WANDB)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.device is not None and not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9][0-9]?))?", self.device):
            raise InputError(f"--device must be cpu, cuda, cuda:N or mps, not {self.device!r}")
        if self.no_cuda and (self.device or "").startswith("cuda"):
            raise InputError(f"--no_cuda and --device {self.device} contradict each other; give one of them")
