"""What a game brings to training."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from egg_icc.callbacks.checkpoints import Stateful
from egg_icc.data.splits import Splits
from egg_icc.engine import Callback
from egg_icc.errors import InputError
from egg_icc.flags import flags_of
from egg_icc.runs.config import GameConfig
from egg_icc.runs.run import Run
from egg_icc.store.files import read_bytes


@dataclass(frozen=True, eq=False)
class Setup:
    """An EGG game with its data. A batch is `(sender_input, labels, receiver_input, aux_input)`, the last two optional.

    The result has the mean loss and `aux` of the final weights under `val` and `test`, and what `score()` returns.
    """

    game: nn.Module
    train_data: Iterable[Any]
    validation_data: Iterable[Any] | None = None
    test_data: Iterable[Any] | None = None
    callbacks: Sequence[Callback] = ()
    score: Callable[[], Mapping[str, Any]] | None = None
    digest: str | None = None
    """Changes with any data that the run reads. By default, that is the `items`, or the files of `source="data"`."""
    notes: Sequence[str] = ()
    """How the data was read, besides what the `items` say."""
    parameters: Sequence[nn.Parameter] | None = None
    """Those that learn. By default, all that require a gradient."""
    apart: Sequence[nn.Module] = ()
    """Modules whose optimiser state a callback may drop."""
    state: Mapping[str, Stateful] | None = None
    """What resuming needs besides the weights and the optimiser. By default, a `HeldState`."""
    stored: Mapping[str, Any] = field(default_factory=dict)
    """Constants for the checkpoint."""
    learning_rates: Mapping[nn.Module | nn.Parameter, float] = field(default_factory=dict)
    """Modules or parameters that have a rate of their own in place of `--lr`. A schedule scales all rates alike."""
    items: Splits | None = None
    """The checkpoint keeps them, as `run.items`."""
    score_run: Callable[[Run], Mapping[str, Any]] | None = None
    """Like `score`, but given the stored run, whose game is on the CPU."""

    def __post_init__(self) -> None:
        if not isinstance(self.game, nn.Module):
            raise InputError(f"a Setup's game must be a torch module, not {type(self.game).__name__}")
        if not self.trained_parameters():
            raise InputError("a Setup's game has no parameter that can learn")
        self.own_learning_rates()  # finds their mistakes
        for argument in ("train_data", "validation_data", "test_data"):
            loader = getattr(self, argument)
            if loader is not None or argument == "train_data":
                object.__setattr__(self, argument, _PaddedBatches(loader, argument))

    def trained_parameters(self) -> Sequence[nn.Parameter]:
        return self.parameters or [parameter for parameter in self.game.parameters() if parameter.requires_grad]

    def own_learning_rates(self) -> dict[nn.Parameter, float]:
        """The `learning_rates`, parameter by parameter."""
        names = {parameter: name for name, parameter in self.game.named_parameters()}
        rates: dict[nn.Parameter, float] = {}
        for part, rate in self.learning_rates.items():
            parameters = list(part.parameters()) if isinstance(part, nn.Module) else [part]
            if not parameters or any(parameter not in names for parameter in parameters):
                raise InputError(
                    "each key of learning_rates must be a parameter of the game, or a module that has some, "
                    f"and a {type(part).__name__} there is not"
                )
            if not 0 <= rate < float("inf"):
                raise InputError(f"each of the learning_rates must be 0 or more, not {rate}")
            for parameter in parameters:
                if rates.setdefault(parameter, rate) != rate:
                    raise InputError(
                        f"learning_rates gives {names[parameter]} both {rates[parameter]} and {rate}, "
                        "as two of its modules share that parameter; name only the parts that they do not share"
                    )
        return rates

    def data_digest(self, config: GameConfig) -> str:
        if self.digest is not None:
            return self.digest
        if self.items is not None:
            return self.items.digest()
        file_digests = [hashlib.sha256(read_bytes(file)).digest() for file in data_files(config)]
        return hashlib.sha256(b"".join(file_digests)).hexdigest()

    def data_notes(self) -> list[str]:
        return [*(self.items.all.notes if self.items else ()), *self.notes]


class _PaddedBatches:
    """A loader whose batches have all four parts, as EGG's `Trainer` gives them to a game."""

    def __init__(self, loader: Any, argument: str) -> None:
        if not isinstance(loader, Iterable) or isinstance(loader, Tensor):
            raise InputError(f"a Setup's {argument} must be batches, as a DataLoader has, not {type(loader).__name__}")
        if isinstance(loader, Iterator):
            raise InputError(f"a Setup's {argument} can be gone through only once; give a list or a loader of batches")
        if isinstance(loader, Sized) and not len(loader):
            raise InputError(f"a Setup's {argument} has no batch")
        self.loader: Any = loader
        self.argument = argument

    def __len__(self) -> int:
        return len(self.loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "loader"), name)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for batch in self.loader:
            # A tensor's rows or a dict's keys would pass for the parts.
            parts = () if hasattr(batch, "shape") or isinstance(batch, Mapping) else tuple(batch)
            if not 1 <= len(parts) <= 4:
                found = f"{len(parts)} parts" if parts else f"a {type(batch).__name__}"
                raise InputError(
                    f"a batch of a Setup's {self.argument} must be (sender_input, labels, receiver_input, aux_input), "
                    f"or the first of these, not {found}"
                )
            yield (*parts, None, None, None)[:4]


def data_files(config: GameConfig) -> list[Path]:
    """The files that the flags with `source="data"` name, and those in the folders that they name."""
    files = []
    for name, one in flags_of(config).items():
        if one.source == "data" and getattr(config, name):
            path = Path(getattr(config, name)).expanduser()
            files += sorted(filter(Path.is_file, path.rglob("*"))) or [path]
    return files
