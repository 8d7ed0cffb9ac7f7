"""Arrays from whatever a user gives, checked."""

from typing import Any

import numpy as np
import torch

from egg_icc.errors import InputError


def as_array(values: Any, what: str) -> np.ndarray:
    """Finite numbers, with a row for each item. `what` names them in an error."""
    if isinstance(values, list | tuple) and values and isinstance(values[0], torch.Tensor):
        values = [value.tolist() for value in values]
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        values = values.float() if values.dtype == torch.bfloat16 else values
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"the rows of {what} differ in length") from error
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise InputError(f"{what} must be an array of numbers with one row per item")
    if len(array) == 0:
        raise InputError(f"there are no {what} to measure")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise InputError(f"{what} hold NaN or infinity: a number of item {row} is missing or not finite")
    return array


def whole(array: np.ndarray, what: str, way_out: str) -> np.ndarray:
    if array.dtype.kind == "f" and (fractions := array[array != array.round()]).size:
        raise InputError(f"{what} must be whole numbers for this metric, but one is {fractions[0]:g}; {way_out}")
    return array.astype(np.int64, copy=False)
