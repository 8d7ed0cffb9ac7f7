"""Reading a run's `checkpoint.pt`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from egg_icc.errors import InputError
from egg_icc.runs.config import CHECKPOINT, CONFIG
from egg_icc.store import migrations
from egg_icc.store.files import FORMATS, read_tensors

if TYPE_CHECKING:
    from torch import Tensor


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.exists() and path.with_name(CONFIG).exists():
        raise InputError(f"{path.parent} has no {path.name} yet; train it with --resume")
    return migrations.checkpoint(read_tensors(path, FORMATS[CHECKPOINT]), path.with_name(CONFIG))


def final_weights(checkpoint: Mapping[str, Any]) -> dict[str, "Tensor"]:
    """The best weights, or the latest if the run kept no best."""
    return checkpoint.get("patience", {}).get("best_weights") or checkpoint["weights"]


@contextmanager
def reading_checkpoint(path: Path) -> Iterator[None]:
    """Turn a missing part or a wrong size into a plain error."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        detail = " ".join(str(error).split())[:300]
        raise InputError(f"{path} does not fit these settings ({type(error).__name__}: {detail})") from error
