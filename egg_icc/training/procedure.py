"""Training one run of any game between dual-role agents, from its settings to its folder."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from egg_icc.callbacks import TRE, Disentanglement, Patience, TopSim
from egg_icc.callbacks.checkpoints import Checkpoints
from egg_icc.callbacks.diagnosis import DIAGNOSED, Diagnosis, diagnose
from egg_icc.callbacks.progress import History, Progress, Tensorboard, Wandb
from egg_icc.callbacks.schedules import Annealing, Exploration, LearningRate
from egg_icc.data.rounds import Batch
from egg_icc.data.splits import Splits, leak_warning
from egg_icc.engine import Callback, LoggingStrategy
from egg_icc.engine.fitting import choose_engine, fit_alone
from egg_icc.errors import Diverged, InputError
from egg_icc.settings.flags import science
from egg_icc.settings.game import AnyConfig
from egg_icc.settings.reference import CHECKPOINT, LOG, Resolved
from egg_icc.store.files import read_tensors, to_json, write_bytes, write_json, write_tensors
from egg_icc.store.folders import RESULT, as_begun, claimed
from egg_icc.store.process import cpu_threads, on_stop
from egg_icc.training import run
from egg_icc.training.devices import choose_device
from egg_icc.training.memory import explaining_shortage
from egg_icc.training.optimiser import build_optimiser
from egg_icc.training.randomness import RandomState
from egg_icc.training.run import Run, end_symbol, load_run
from egg_icc.training.warm_start import start_from

_EPOCHS_BETWEEN_METRICS = 50


@dataclass(frozen=True, eq=False)
class Setup:
    """What one game brings to training. Building it finds each mistake before a file is written."""

    config: Resolved
    """The run's settings, in the terms of the reference game."""
    items: Splits
    game: Any
    """It has `agents` and a `generator`, and logs `acc` and `acc_swapped` in evaluation."""
    trained: list[nn.Parameter]
    rng: np.random.Generator
    rounds: Any
    """The training batches, drawn from `rng`."""
    validation: list[Batch]
    score: Callable[[Run], dict[str, Any]]
    digest: str
    """Changes with anything that the run reads."""
    steering: Sequence[Callback] = ()
    stored: dict[str, Any] = field(default_factory=dict)
    """More for the checkpoint. Under `terms` go the settings that `config` has and the run's own do not tell."""


def carry_out(settings: AnyConfig, set_up: Callable[[AnyConfig], Setup], callbacks: Sequence[Callback] = ()) -> Run:
    """Train a run of any game into its folder, or go on with it."""
    settings = as_begun(settings)
    folder = settings.folder()
    with cpu_threads(settings.threads), explaining_shortage():
        setup = set_up(settings)
        plan = _Plan(setup, folder)
        with claimed(settings, setup.digest, setup.items.all.notes):
            if not (folder / RESULT).exists():
                facts = plan.fit(callbacks)
                _finish(load_run(folder), setup, facts)
        return load_run(folder)


def try_out(settings: AnyConfig, set_up: Callable[[AnyConfig], Setup]) -> tuple[str, list[str]]:
    """Raise the `InputError` that `carry_out` would for these settings or their data, or give its digest and notes."""
    folder = settings.folder()
    if (getattr(settings, "device", None) or "").startswith("cuda") and not torch.cuda.is_available():
        settings = settings.changed(device="cpu")  # as on a cluster's login node
    plan = _Plan(setup := set_up(settings), folder)
    return setup.digest, [f"{plan.config.dataset}: {'; '.join(notes)}"] if (notes := plan.items.all.notes) else []


class _Plan:
    """A game's `Setup`, with all that is the same for every game."""

    def __init__(self, setup: Setup, folder: Path) -> None:
        config = setup.config
        self.setup, self.config, self.folder, self.engine = setup, config, folder, choose_engine(config.engine)
        self.device = choose_device(config)
        self.items, self.game, self.rounds, self.validation = setup.items, setup.game, setup.rounds, setup.validation
        self.knows_its_start = config.load_from_checkpoint is None
        # A run with a checkpoint of its own does without its source, which may have moved or changed.
        if config.load_from_checkpoint is not None and not (folder / CHECKPOINT).exists():
            start_from(Path(config.load_from_checkpoint).expanduser(), self.game, config, self.items.all.features)
            self.knows_its_start = True
        if config.update_freq > len(self.rounds):
            raise InputError(f"--update_freq can be at most {len(self.rounds)}, the number of batches in an epoch")
        self.history = History()
        self.observers = self._observers()

    def _observers(self) -> list[Callback]:
        """The callbacks that only watch."""
        config, observers = self.config, list[Callback]()
        if config.metrics and not config.quiet:
            every = -(-_EPOCHS_BETWEEN_METRICS // max(config.validation_freq, 1)) * max(config.validation_freq, 1)
            widths, eos = list(self.items.all.attributes.values()), end_symbol(self.game.agents)
            observers += [kind(widths, eos=eos, every=every) for kind in (TRE, TopSim, Disentanglement)]
        if config.diagnose:
            observers.append(Diagnosis(self.validation[0], self.history.note))
        if config.tensorboard:
            # The runs of a grid share a --tensorboard_dir, and each needs curves of its own.
            shared = config.tensorboard_dir and Path(config.tensorboard_dir).expanduser() / self.folder.resolve().name
            observers.append(Tensorboard(shared or self.folder / "tensorboard"))
        if config.wandb:
            observers.append(Wandb(self.folder, config.wandb_project, science(config)))
        return observers

    def fit(self, callbacks: Sequence[Callback]) -> dict[str, Any]:
        """Train, or go on training, until the final checkpoint is written. Returns facts for the result."""
        config, path = self.config, self.folder / CHECKPOINT
        stored = read_tensors(path) if path.exists() else {}
        at_start = stored.get("diagnosis")
        if config.diagnose and self.knows_its_start:
            at_start = diagnose(self.game, self.validation[0])
        apart = self.game.agents if config.reset else ()
        optimiser = build_optimiser(self.setup.trained, config.optimizer, config.lr, config.weight_decay, apart)
        steering: dict[str, Any] = {
            "log": self.history,
            "schedule": LearningRate(config.scheduler, config.lr, config.n_epochs * len(self.rounds)),
            **({"patience": Patience(config.patience)} if config.patience else {}),
        }
        parts = {"weights": self.game, "optimiser": optimiser, **steering}
        parts["random"] = RandomState(self.setup.rng, self.game.generator)
        items = run.stored_items(self.items) | self.setup.stored

        def write(state: dict[str, Any]) -> None:
            # The log goes first, so that whatever a kill leaves, it covers the checkpoint's epochs.
            write_bytes(self.folder / LOG, "".join(to_json(row) + "\n" for row in self.history.rows).encode())
            write_tensors(
                path, state | items | {"device": self.device.type, "diagnosis": at_start, "settings": science(config)}
            )

        checkpoints = Checkpoints(parts, write, config.checkpoint_freq)
        if stored:
            self._resume(checkpoints, stored, path)
        elif config.load_from_checkpoint is not None:
            checkpoints.save()
        del stored
        if not config.quiet:
            read = [f"{config.dataset}: {'; '.join(self.items.all.notes)}"] if self.items.all.notes else []
            print(*read, self._introduction(checkpoints.epoch), sep="\n", file=sys.stderr)
        self._train(optimiser, checkpoints, [*steering.values(), *self.setup.steering], callbacks)
        best_epoch = getattr(steering.get("patience"), "best_epoch", 0) or checkpoints.epoch
        facts = {"engine": self.engine, "epochs": checkpoints.epoch, "best_epoch": best_epoch}
        if config.diagnose:
            facts["diagnosis"] = {"start": at_start, "end": {name: self.history.rows[-1][name] for name in DIAGNOSED}}
        return facts | {"seconds": round(checkpoints.seconds, 2)}

    def _train(
        self, optimiser: Any, checkpoints: Checkpoints, steering: list[Callback], users: Sequence[Callback]
    ) -> None:
        config = self.config
        annealing = Annealing(config.temperature, config.temperature_decay, config.min_temperature)
        exploration = Exploration(config.entropy_bonus, config.exploration, config.n_epochs)
        if users:  # they may read any field, but an epoch's contexts would take much memory
            self.game.train_logging_strategy = LoggingStrategy(store_receiver_input=False)
        with on_stop(checkpoints.request_stop), ExitStack() as ending:
            progress = ending.enter_context(closing(Progress(config.n_epochs, config.quiet)))
            for observer in self.observers:
                if isinstance(observer, Wandb):
                    ending.enter_context(closing(observer))
            try:
                fit_alone(
                    self.game,
                    optimiser,
                    self.rounds,
                    self.validation,
                    n_epochs=config.n_epochs,
                    callbacks=[checkpoints, annealing, exploration, *steering, *self.observers, progress, *users],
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

    def _resume(self, checkpoints: Checkpoints, stored: dict[str, Any], path: Path) -> None:
        if (device := stored.get("device", self.device.type)) != self.device.type:
            raise InputError(
                f"{self.folder} began on the {device}, whose generators and optimiser state do not carry over to the "
                f"{self.device.type}; resume it with --device {device}, "
                f"or start a new run with --load_from_checkpoint {self.folder}"
            )
        with run.reading_checkpoint(path):
            checkpoints.restore(stored)

    def _introduction(self, epoch: int) -> str:
        action = f"resuming after epoch {epoch}" if epoch else "training"
        sizes = "/".join(map(str, self.items.sizes))
        return f"{action} in {self.folder}: {self.engine} engine, {self.device}, {sizes} items"


def _finish(trained: Run, setup: Setup, facts: dict[str, Any]) -> None:
    result = facts | setup.score(trained)
    if setup.config.dataset != "shapes":
        result.setdefault("items_digest", setup.items.unordered_digest())
        result["data_warning"] = leak_warning(trained.items.all.vectors, trained.items.parts)
    if trained.config.metrics:
        result["language"] = run.language_of(trained, trained.messages())
    run.write_messages(trained)
    write_json(trained.folder / RESULT, result)
