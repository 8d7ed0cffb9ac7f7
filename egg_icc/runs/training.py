"""Training one run of any game, from its settings to its folder."""

import operator
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.optim import Optimizer

from egg_icc.callbacks.checkpoints import Checkpoints, Stateful
from egg_icc.callbacks.patience import Patience
from egg_icc.callbacks.progress import History, Progress, Tensorboard, Wandb, means
from egg_icc.callbacks.schedules import LearningRate
from egg_icc.engine import Callback, LoggingStrategy, builtin
from egg_icc.engine.fitting import choose_engine, fit_alone
from egg_icc.errors import Diverged, InputError, RunError
from egg_icc.flags import flags_of, result_settings
from egg_icc.runs.checkpoint import read_checkpoint, reading_checkpoint
from egg_icc.runs.config import CHECKPOINT, CONFIG, LOG, RESULT, TrainingConfig
from egg_icc.runs.devices import choose_device
from egg_icc.runs.folders import claimed, resolved_for_its_folder
from egg_icc.runs.measures import Measure
from egg_icc.runs.memory import explaining_shortage
from egg_icc.runs.optimiser import build_optimiser
from egg_icc.runs.randomness import HeldState, global_generators, seeded_globals
from egg_icc.runs.run import GameDefinition, Run
from egg_icc.runs.setup import Setup, data_files
from egg_icc.runs.tables import write_messages
from egg_icc.store.files import to_json, write_bytes, write_json, write_tensors
from egg_icc.store.process import cpu_threads, on_stop
from egg_icc.store.progress import hiding_progress

_MOST_FIGURES_IN_THE_BAR = 4


def train_run(definition: GameDefinition, config: Any, callbacks: Sequence[Callback]) -> Path:
    """Train a run into its folder, or go on with it. Returns the folder."""
    config = resolved_for_its_folder(config)
    config.refuse_unused_flags()
    with (
        hiding_progress(config.quiet),
        _prepared(definition, config) as training,
        claimed(config, training.digest, training.setup.data_notes()),
    ):
        if not (training.folder / RESULT).exists():
            with _removing_config_on_early_failure(config):
                facts = training.fit(callbacks)
            write_json(training.folder / RESULT, facts | training.score())
    return training.folder


def check_run(definition: GameDefinition, config: Any) -> tuple[str, list[str]]:
    """Raise the `InputError` that `train_run` would for these settings or their data, or give its digest and notes."""
    config.refuse_unused_flags()
    if (config.device or "").startswith("cuda") and not torch.cuda.is_available():
        config = config.changed(device="cpu")  # as on a cluster's login node
    with _prepared(definition, config) as training:
        return training.digest, training.notes()


def set_up_on_cpu(definition: GameDefinition, config: TrainingConfig) -> Setup:
    """A stored run's `Setup`, as it was before training."""
    with seeded_globals(config.random_seed, torch.device("cpu")):
        return definition.set_up(config.changed(device="cpu"))


@contextmanager
def _prepared(definition: GameDefinition, config: TrainingConfig) -> Iterator["_Training"]:
    device = choose_device(config)
    with cpu_threads(config.threads), explaining_shortage(), seeded_globals(config.random_seed, device):
        try:
            setup = definition.set_up(config)
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise InputError(f"cannot read {error.filename or 'a file'}: {error.strerror or error}") from error
        if not isinstance(setup, Setup):
            raise InputError(f"set_up must return a Setup, not {type(setup).__name__}")
        yield _Training(definition, config, setup, device)


@contextmanager
def _removing_config_on_early_failure(config: TrainingConfig) -> Iterator[None]:
    """A new run that fails before it has saved anything must not refuse the same command once its game is mended."""
    try:
        yield
    except Exception as error:
        is_new = not (config.resume or config.preemptable or (config.folder() / LOG).exists())
        if is_new and not isinstance(error, RunError):
            (config.folder() / CONFIG).unlink()
        raise


class _Training:
    """A game's `Setup`, with all that is the same for every game. Building it finds mistakes and writes nothing."""

    def __init__(self, definition: GameDefinition, config: TrainingConfig, setup: Setup, device: torch.device) -> None:
        self.definition = definition
        self.config = config
        self.setup = setup
        self.device = device
        self.game: Any = setup.game.to(device)
        self.folder = config.folder()
        self.engine = choose_engine(config.engine)
        self.digest = setup.data_digest(config)
        self.n_batches = operator.length_hint(setup.train_data)
        self._check_data()
        self.loggers = self._loggers()
        self.history = History(config.n_epochs, config.validation_freq)
        self.constants = {**(setup.items.stored() if setup.items else {}), **setup.stored}

    def _check_data(self) -> None:
        config = self.config
        if config.update_freq > self.n_batches > 0:
            raise InputError(f"--update_freq can be at most {self.n_batches}, the number of batches in an epoch")
        if config.scheduler == "cosine" and not self.n_batches:
            raise InputError("--scheduler cosine needs training data that has a len()")
        if (config.patience or config.scheduler == "plateau") and self.setup.validation_data is None:
            raise InputError("--patience and --scheduler plateau need validation data, and this game has none")

    def _loggers(self) -> list[Callback]:
        config = self.config
        loggers: list[Callback] = []
        if config.tensorboard and config.tensorboard_dir:
            # The runs of a grid share this folder, and each needs curves of its own.
            loggers.append(Tensorboard(Path(config.tensorboard_dir).expanduser() / self.folder.resolve().name))
        elif config.tensorboard:
            loggers.append(Tensorboard(self.folder / "tensorboard"))
        if config.wandb:
            loggers.append(Wandb(self.folder, config.wandb_project, result_settings(config)))
        return loggers

    def notes(self) -> list[str]:
        notes = self.setup.data_notes()
        return [f"{self.config.data_name()}: {'; '.join(notes)}"] if notes else []

    def fit(self, users_callbacks: Sequence[Callback]) -> dict[str, Any]:
        """Train, or go on training, until the final checkpoint is written. Returns facts for the result."""
        config = self.config
        setup = self.setup
        optimiser = build_optimiser(
            setup.trained_parameters(),
            config.optimizer,
            config.lr,
            config.weight_decay,
            apart=setup.apart,
            own_rates=setup.own_learning_rates(),
        )
        stateful_callbacks = self._stateful_callbacks()
        parts = {"weights": self.game, "optimiser": optimiser, **stateful_callbacks, **self._other_state()}
        checkpoints = Checkpoints(parts, self._save, config.checkpoint_freq)
        self._resume_or_start(checkpoints)

        if users_callbacks and getattr(self.game, "train_logging_strategy", None) == LoggingStrategy.minimal():
            # They may read any field, but an epoch's contexts would take much memory.
            self.game.train_logging_strategy = LoggingStrategy(store_receiver_input=False)
        progress = Progress(config.n_epochs, config.quiet, self._describe_validation)
        callbacks = [*stateful_callbacks.values(), *setup.callbacks, *self.loggers, progress, *users_callbacks]
        self._train(optimiser, checkpoints, callbacks)

        patience = stateful_callbacks.get("patience")
        kept_best = patience is not None and patience.best_weights is not None
        return {
            "engine": self.engine,
            "epochs": checkpoints.epoch,
            "best_epoch": stateful_callbacks["patience"].best_epoch if kept_best else checkpoints.epoch,
            "seconds": round(checkpoints.seconds, 2),
        }

    def _stateful_callbacks(self) -> dict[str, Any]:
        """By their names in the checkpoint."""
        config = self.config
        watched = self.definition.watched
        n_steps = config.n_epochs * self.n_batches
        callbacks = {"log": self.history, "schedule": LearningRate(config.scheduler, config.lr, n_steps, watched)}
        if config.patience:
            callbacks["patience"] = Patience(config.patience, watched, restore=config.kept_weights == "best")
        return callbacks

    def _other_state(self) -> Mapping[str, Stateful]:
        setup = self.setup
        if setup.state is not None:
            return setup.state
        held = HeldState(game=self.game, data=[setup.train_data, setup.validation_data], callbacks=setup.callbacks)
        return {"random": global_generators(self.device), "held": held}

    def _describe_validation(self, figures: Mapping[str, float]) -> str:
        first = list(figures)[:_MOST_FIGURES_IN_THE_BAR]
        curves = self.definition.curves or {name: Measure(name, percent=False) for name in first}
        shown = {label: curve for label, curve in curves.items() if curve.name in figures}
        return ", ".join(f"{label} {curve.text(figures[curve.name])}" for label, curve in shown.items())

    def _save(self, state: dict[str, Any]) -> None:
        # The log goes first, so that whatever a kill leaves, it covers the checkpoint's epochs.
        write_bytes(self.folder / LOG, "".join(to_json(row) + "\n" for row in self.history.rows).encode())
        about = {"device": self.device.type, "settings": result_settings(self.config)}
        write_tensors(self.folder / CHECKPOINT, {**state, **self.constants, **about})

    def _resume_or_start(self, checkpoints: Checkpoints) -> None:
        path = self.folder / CHECKPOINT
        if path.exists():
            stored = read_checkpoint(path)
            self._check_device(stored["device"])
            with reading_checkpoint(path):
                checkpoints.restore(stored)
        elif self.config.given().keys() & self._warm_start_flags():
            checkpoints.save()  # so that the run does without its source, which may move or change
        if not self.config.quiet:
            action = f"resuming after epoch {checkpoints.epoch}" if checkpoints.epoch else "training"
            lines = [*self.notes(), f"{action} in {self.folder}: {self.engine} engine, {self.device}"]
            print("\n".join(lines), file=sys.stderr)

    def _check_device(self, began_on: str | None) -> None:
        if began_on in (None, self.device.type):
            return
        other_ways = "".join(f", or start a new run with --{name} {self.folder}" for name in self._warm_start_flags())
        raise InputError(
            f"{self.folder} began on the {began_on}, whose generators and optimiser state do not carry over to "
            f"the {self.device.type}; resume it with --device {began_on}{other_ways}"
        )

    def _warm_start_flags(self) -> list[str]:
        return [name for name, one in flags_of(self.config).items() if one.source == "start"]

    def _train(self, optimiser: Optimizer, checkpoints: Checkpoints, callbacks: list[Callback]) -> None:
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
                    n_epochs=self.config.n_epochs,
                    callbacks=[checkpoints, *callbacks],
                    engine=self.engine,
                    device=self.device,
                    validation_freq=self.config.validation_freq,
                    update_freq=self.config.update_freq,
                    fp16=self.config.fp16,
                )
            except Diverged as error:
                saved = checkpoints.saved_epoch
                kept = f"The checkpoint of epoch {saved} is kept" if saved else "Nothing was saved"
                raise Diverged(f"{error}. {kept}; try a lower --lr, with another --out") from error

    def score(self) -> dict[str, Any]:
        """The figures of the final weights. It also writes `messages.csv`, for a game that has one."""
        setup = self.setup
        run = Run(self.definition, self.config, self.folder)
        self.game.eval()
        figures: dict[str, Any] = {}
        if setup.score:
            figures |= setup.score()
        if setup.score_run:
            figures |= setup.score_run(run)
        for part, batches in {"val": setup.validation_data, "test": setup.test_data}.items():
            if batches is not None and part not in figures:
                loss, logs = builtin.Trainer(self.game, None, (), batches, [], self.device).eval()
                figures[part] = means(loss, logs)
        if setup.digest is None and setup.items is None and data_files(self.config):
            figures["items_digest"] = self.digest
        if run.has_messages:
            write_messages(run)
        return figures
