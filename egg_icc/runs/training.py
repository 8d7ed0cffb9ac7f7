"""Training one run of any game, from its settings to its folder."""

import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from egg_icc.callbacks.checkpoints import Checkpoints
from egg_icc.callbacks.patience import Patience
from egg_icc.callbacks.progress import History, Progress, Tensorboard, Wandb, means
from egg_icc.callbacks.schedules import LearningRate
from egg_icc.engine import Callback, LoggingStrategy, builtin
from egg_icc.engine.fitting import choose_engine, fit_alone
from egg_icc.errors import Diverged, InputError, RunError
from egg_icc.flags import flags_of, result_settings
from egg_icc.runs.config import CHECKPOINT, CONFIG, LOG, RESULT, TrainingConfig
from egg_icc.runs.devices import choose_device
from egg_icc.runs.folders import claimed, resolved_for_its_folder
from egg_icc.runs.measures import Measure
from egg_icc.runs.memory import explaining_shortage
from egg_icc.runs.optimiser import build_optimiser
from egg_icc.runs.randomness import HeldState, global_generators, seeded_globals
from egg_icc.runs.setup import Setup, data_files, files_digest
from egg_icc.store import migrations
from egg_icc.store.files import read_tensors, to_json, write_bytes, write_json, write_tensors
from egg_icc.store.process import cpu_threads, on_stop

SetUp = Callable[[Any], Setup]


def train_run(
    config: Any, set_up: SetUp, curves: Mapping[str, Measure], watched: str | None, callbacks: Sequence[Callback]
) -> Path:
    """Train a run into its folder, or go on with it. Returns the folder."""
    config = resolved_for_its_folder(config)
    with _training(config, set_up) as training, claimed(config, training.digest, training.setup.notes):
        if not (training.folder / RESULT).exists():
            with _unclaimed_after_a_mistake(config):
                facts = training.fit(curves, watched, callbacks)
            write_json(training.folder / RESULT, facts | training.figures())
    return training.folder


@contextmanager
def _unclaimed_after_a_mistake(config: TrainingConfig) -> Iterator[None]:
    """A new run that fails before it has saved anything must not refuse the same command once its game is mended."""
    try:
        yield
    except Exception as error:
        is_new = not (config.resume or config.preemptable or (config.folder() / LOG).exists())
        if is_new and not isinstance(error, RunError):
            (config.folder() / CONFIG).unlink()
        raise


def check_run(config: Any, set_up: SetUp) -> tuple[str, list[str]]:
    """Raise the `InputError` that `train_run` would for these settings or their data, or give its digest and notes."""
    if (config.device or "").startswith("cuda") and not torch.cuda.is_available():
        config = config.changed(device="cpu")  # as on a cluster's login node
    with _training(config, set_up) as training:
        return training.digest, training.notes()


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.exists() and path.with_name(CONFIG).exists():
        raise InputError(f"{path.parent} has no {path.name} yet; train it with --resume")
    return migrations.checkpoint(read_tensors(path), path.with_name(CONFIG))


def final_weights(stored: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    """A checkpoint's best weights, or its latest if it kept no best."""
    return stored.get("patience", {}).get("best_weights") or stored["weights"]


@contextmanager
def reading_checkpoint(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        detail = " ".join(str(error).split())[:300]
        raise InputError(f"{path} does not fit these settings ({type(error).__name__}: {detail})") from error


@contextmanager
def _training(config: TrainingConfig, set_up: SetUp) -> Iterator["_Training"]:
    device = choose_device(config)
    with cpu_threads(config.threads), explaining_shortage(), seeded_globals(config.random_seed, device):
        try:
            setup = set_up(config)
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise InputError(f"cannot read {error.filename or 'a file'}: {error.strerror or error}") from error
        if not isinstance(setup, Setup):
            raise InputError(f"set_up must return a Setup, not {type(setup).__name__}")
        yield _Training(config, setup, device)


class _Training:
    """A game's `Setup`, with all that is the same for every game. Building it finds mistakes and writes nothing."""

    def __init__(self, config: TrainingConfig, setup: Setup, device: torch.device) -> None:
        self.config, self.setup, self.device, self.game = config, setup, device, setup.game.to(device)
        self.folder, self.engine = config.folder(), choose_engine(config.engine)
        self.digest = files_digest(data_files(config)) if setup.digest is None else setup.digest
        self.n_batches = operator.length_hint(setup.train_data)
        if config.update_freq > self.n_batches > 0:
            raise InputError(f"--update_freq can be at most {self.n_batches}, the number of batches in an epoch")
        if config.scheduler == "cosine" and not self.n_batches:
            raise InputError("--scheduler cosine needs training data that has a len()")
        if (config.patience or config.scheduler == "plateau") and setup.validation_data is None:
            raise InputError("--patience and --scheduler plateau need validation data, and this game has none")
        self.loggers: list[Callback] = []
        if config.tensorboard:
            # The runs of a grid share a --tensorboard_dir, and each needs curves of its own.
            shared = config.tensorboard_dir and Path(config.tensorboard_dir).expanduser() / self.folder.resolve().name
            self.loggers.append(Tensorboard(shared or self.folder / "tensorboard"))
        if config.wandb:
            self.loggers.append(Wandb(self.folder, config.wandb_project, result_settings(config)))

    def notes(self) -> list[str]:
        source = getattr(self.config, "source", self.config.GAME)
        return [f"{source}: {'; '.join(self.setup.notes)}"] if self.setup.notes else []

    def fit(self, curves: Mapping[str, Measure], watched: str | None, users: Sequence[Callback]) -> dict[str, Any]:
        """Train, or go on training, until the final checkpoint is written. Returns facts for the result."""
        config, setup, history = self.config, self.setup, History(self.config.n_epochs, self.config.validation_freq)
        learning = setup.learning(), config.optimizer, config.lr, config.weight_decay, setup.apart
        optimiser = build_optimiser(*learning)
        restores = config.kept_weights == "best"
        steering: dict[str, Any] = {
            "log": history,
            "schedule": LearningRate(config.scheduler, config.lr, config.n_epochs * self.n_batches, watched),
            **({"patience": Patience(config.patience, watched, restores)} if config.patience else {}),
        }
        held = HeldState(game=self.game, data=[setup.train_data, setup.validation_data], callbacks=setup.callbacks)
        state = {"random": global_generators(self.device), "held": held} if setup.state is None else setup.state
        parts = {"weights": self.game, "optimiser": optimiser, **steering, **state}
        checkpoints = Checkpoints(parts, partial(self._write, history), config.checkpoint_freq)
        self._begin(checkpoints)
        if users and getattr(self.game, "train_logging_strategy", None) == LoggingStrategy.minimal():
            # They may read any field, but an epoch's contexts would take much memory.
            self.game.train_logging_strategy = LoggingStrategy(store_receiver_input=False)  # type: ignore[assignment]
        progress = Progress(config.n_epochs, config.quiet, partial(_described, curves))
        self._train(optimiser, checkpoints, [*steering.values(), *setup.callbacks, *self.loggers, progress, *users])
        best_epoch = (getattr(steering.get("patience"), "best_epoch", 0) if restores else 0) or checkpoints.epoch
        facts = {"engine": self.engine, "epochs": checkpoints.epoch, "best_epoch": best_epoch}
        return facts | {"seconds": round(checkpoints.seconds, 2)}

    def _write(self, history: History, state: dict[str, Any]) -> None:
        # The log goes first, so that whatever a kill leaves, it covers the checkpoint's epochs.
        write_bytes(self.folder / LOG, "".join(to_json(row) + "\n" for row in history.rows).encode())
        about = {"device": self.device.type, "settings": result_settings(self.config)}
        write_tensors(self.folder / CHECKPOINT, {**state, **self.setup.stored, **about})

    def _begin(self, checkpoints: Checkpoints) -> None:
        config, path = self.config, self.folder / CHECKPOINT
        if path.exists():
            stored = read_checkpoint(path)
            if (device := stored["device"]) not in (None, self.device.type):
                raise InputError(
                    f"{self.folder} began on the {device}, whose generators and optimiser state do not carry over to "
                    f"the {self.device.type}; resume it with --device {device}"
                    + "".join(f", or start a new run with --{name} {self.folder}" for name in self._starts())
                )
            with reading_checkpoint(path):
                checkpoints.restore(stored)
        elif any(getattr(config, name) for name in self._starts()):
            checkpoints.save()  # so that the run does without its source, which may move or change
        if not config.quiet:
            action = f"resuming after epoch {checkpoints.epoch}" if checkpoints.epoch else "training"
            print(
                *self.notes(),
                f"{action} in {self.folder}: {self.engine} engine, {self.device}",
                sep="\n",
                file=sys.stderr,
            )

    def _starts(self) -> list[str]:
        return [name for name, one in flags_of(self.config).items() if one.source == "start"]

    def _train(self, optimiser: Any, checkpoints: Checkpoints, callbacks: list[Callback]) -> None:
        config = self.config
        with on_stop(checkpoints.request_stop), ExitStack() as ending:
            for callback in callbacks:
                if isinstance(callback, Progress | Wandb):
                    ending.enter_context(closing(callback))
            try:
                fit_alone(
                    self.game,
                    optimiser,
                    self.setup.train_data,
                    self.setup.validation_data,
                    n_epochs=config.n_epochs,
                    callbacks=[checkpoints, *callbacks],
                    engine=self.engine,
                    device=self.device,
                    validation_freq=config.validation_freq,
                    update_freq=config.update_freq,
                    fp16=config.fp16,
                )
            except Diverged as error:
                saved = checkpoints.saved_epoch
                kept = f"The checkpoint of epoch {saved} is kept" if saved else "Nothing was saved"
                raise Diverged(f"{error}. {kept}; try a lower --lr, with another --out") from error

    def figures(self) -> dict[str, Any]:
        setup = self.setup
        self.game.eval()
        figures = dict(setup.score()) if setup.score else {}
        for part, batches in {"val": setup.validation_data, "test": setup.test_data}.items():
            if batches is not None and part not in figures:
                figures[part] = means(*builtin.Trainer(self.game, None, (), batches, [], self.device).eval())
        if setup.digest is None and data_files(self.config):
            figures["items_digest"] = self.digest
        return figures


def _described(curves: Mapping[str, Measure], found: Mapping[str, float]) -> str:
    shown = curves or {name: Measure(name, percent=False) for name in [*found][:4]}
    return ", ".join(f"{label} {one.text(found[one.name])}" for label, one in shown.items() if one.name in found)
