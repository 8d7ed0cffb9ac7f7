"""Where a run trains."""

import torch

from egg_icc.errors import InputError
from egg_icc.runs.config import TrainingConfig
from egg_icc.store.process import worker_number


def choose_device(config: TrainingConfig) -> torch.device:
    """A sweep's workers that name no GPU take one each, in turn."""
    n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    device = torch.device(config.device or ("cuda" if n_gpus and not config.no_cuda else "cpu"))
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("--device mps needs Apple's GPU, and torch finds none; use --device cpu")
    if device.type != "cuda":
        return device
    if (device.index or 0) >= n_gpus:
        way_out = f"the last is cuda:{n_gpus - 1}" if n_gpus else "use --device cpu"
        raise InputError(f"there is no --device {device}, as torch finds {n_gpus} CUDA GPUs; {way_out}")
    worker = worker_number()
    if device.index is None and worker is not None:
        return torch.device("cuda", worker % n_gpus)
    return device
