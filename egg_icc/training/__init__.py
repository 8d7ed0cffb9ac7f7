"""From a `Config` to a trained `Run`."""

from egg_icc.training.reference import train
from egg_icc.training.run import Run, load_run

__all__ = ["Run", "load_run", "train"]
