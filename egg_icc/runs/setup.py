"""What a game brings to training."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from egg_icc.callbacks.checkpoints import Stateful
from egg_icc.engine import Callback
from egg_icc.errors import InputError
from egg_icc.flags import flags_of
from egg_icc.runs.config import GameConfig
from egg_icc.store.files import read_bytes


class _Batches:
    """A loader whose batches have all four parts, as EGG's `Trainer` gives them to a game."""

    def __init__(self, loader: Any, argument: str) -> None:
        self.loader, self.argument = loader, argument

    def __len__(self) -> int:
        return len(self.loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "loader"), name)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for batch in self.loader:
            # A tensor's rows or a dict's keys would pass for the parts.
            parts = () if hasattr(batch, "shape") or isinstance(batch, Mapping) else tuple(batch)
            if not 1 <= len(parts) <= 4:
                raise InputError(
                    f"a batch of a Setup's {self.argument} must be (sender_input, labels, receiver_input, aux_input), "
                    f"or the first of these, not {f'{len(parts)} parts' if parts else f'a {type(batch).__name__}'}"
                )
            yield (*parts, None, None, None)[:4]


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
    """Changes with any data that the run reads. By default, that is the files of the flags with `source="data"`."""
    notes: Sequence[str] = ()
    """How the data was read."""
    parameters: Sequence[nn.Parameter] | None = None
    """Those that learn. By default, all that require a gradient."""
    apart: Sequence[nn.Module] = ()
    """Modules whose optimiser state a callback may drop."""
    state: Mapping[str, Stateful] | None = None
    """What resuming needs besides the weights and the optimiser. By default, a `HeldState`."""
    stored: Mapping[str, Any] = field(default_factory=dict)
    """Constants for the checkpoint."""

    def __post_init__(self) -> None:
        if not isinstance(self.game, nn.Module):
            raise InputError(f"a Setup's game must be a torch module, not {type(self.game).__name__}")
        if not self.learning():
            raise InputError("a Setup's game has no parameter that can learn")
        for name in ("train_data", "validation_data", "test_data"):
            batches = getattr(self, name)
            if batches is None and name != "train_data":
                continue
            if not isinstance(batches, Iterable) or isinstance(batches, Tensor):
                raise InputError(f"a Setup's {name} must be batches, as a DataLoader has, not {type(batches).__name__}")
            if isinstance(batches, Iterator):
                raise InputError(f"a Setup's {name} can be gone through only once; give a list or a loader of batches")
            if isinstance(batches, Sized) and not len(batches):
                raise InputError(f"a Setup's {name} has no batch")
            object.__setattr__(self, name, _Batches(batches, name))

    def learning(self) -> Sequence[nn.Parameter]:
        return self.parameters or [weights for weights in self.game.parameters() if weights.requires_grad]


def data_files(config: GameConfig) -> list[Path]:
    """The files that the flags with `source="data"` name, and those in the folders that they name."""
    named = [getattr(config, name) for name, one in flags_of(config).items() if one.source == "data"]
    paths = [Path(name).expanduser() for name in named if name]
    return [file for path in paths for file in (sorted(filter(Path.is_file, path.rglob("*"))) or [path])]


def files_digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(read_bytes(file)).digest() for file in files)).hexdigest()
