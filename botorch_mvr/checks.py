"""Checks on the numbers and tensors that users pass in."""

import operator
from typing import Any

import torch
from torch import Tensor


def count(name: str, value: Any, least: int = 1) -> int:
    """Return a whole number of at least ``least``."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, but is {value!r}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, but is {value}.")
    return operator.index(value)


def finite(name: str, values: Tensor) -> None:
    """Refuse NaN and infinite entries, naming the first."""
    if not values.numel() or not values.is_floating_point():
        return
    if not torch.stack(values.aminmax()).isfinite().all():  # One pass, and no copy.
        at = (~values.isfinite()).nonzero()[0].tolist()
        raise ValueError(
            f"{name}{at} is {values[tuple(at)].item()}; NaN and infinite values are not allowed."
        )


def points(name: str, X: Any, columns: int | None = None, *, may_be_empty: bool = False) -> Tensor:
    """Return a finite matrix with a row for each point."""
    tensor = X.detach() if isinstance(X, Tensor) else torch.tensor(X, dtype=torch.float64)
    if tensor.ndim != 2 or tensor.shape[1] == 0:
        raise ValueError(
            f"{name} must have 2 dimensions, points x features, but has shape "
            f"{tuple(tensor.shape)}."
        )
    if columns is not None and tensor.shape[1] != columns:
        raise ValueError(
            f"{name} has shape {tuple(tensor.shape)}, but {columns} feature columns are expected."
        )
    if not len(tensor) and not may_be_empty:
        raise ValueError(f"{name} is empty; it needs at least one point.")
    finite(name, tensor)
    return tensor
