"""Checks on the numbers and tensors that users pass in. Importing this does not import torch."""

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor


def count(name: str, value: Any, least: int = 1) -> int:
    """Return a whole number of at least ``least``."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, but is {value!r}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, but is {value}.")
    return operator.index(value)


def columns(name: str, given: Any, d: int) -> list[int]:
    """Return column numbers in ascending order; negative ones count from the end."""
    for column in given:
        if count(f"Each of {name}", column, least=-d) >= d:
            raise ValueError(f"{name} names column {column}, but the space has only {d}.")
    return sorted({int(column) % d for column in given})


def as_array(values: Any) -> NDArray[Any]:
    """Return anything like an array, such as a tensor on any device, as one."""
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def finite(name: str, values: "Tensor | NDArray[Any]", first: int = 0) -> None:
    """Refuse NaN and infinite entries, naming the first; rows are numbered from ``first``."""
    if 0 not in values.shape and not all(
        math.isfinite(v.item()) for v in (values.min(), values.max())
    ):
        at = np.argwhere(~np.isfinite(as_array(values)))[0].tolist()
        value, place = values[tuple(at)].item(), [first + row for row in at[:1]] + at[1:]
        raise ValueError(f"{name}{place} is {value}; NaN and infinite values are not allowed.")


def column(name: str, values: Any) -> NDArray[np.float64]:
    """Return numbers shaped (n,) or (n, 1) as a flat array."""
    array = np.atleast_1d(as_array(values).astype(np.float64))
    if array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must have shape (n,) or (n, 1), but has shape {array.shape}.")
    return array.reshape(-1)


def positions(name: str, values: Any) -> NDArray[np.float64]:
    """Return a column of row numbers or ids. A mask would pass for rows 0 and 1."""
    if as_array(values).dtype == bool:
        raise TypeError(f"{name} must be numbers, not a mask; numpy.flatnonzero gives them.")
    return column(name, values)


def in_range(numbers: NDArray[np.float64], size: int) -> NDArray[np.bool_]:
    """Tell which numbers are in ``range(size)``."""
    return (numbers == np.floor(numbers)) & (numbers >= 0) & (numbers < size)


def points(
    name: str, X: Any, columns: int | None = None, *, may_be_empty: bool = False
) -> "Tensor":
    """Return a finite tensor with a row for each point."""
    import torch

    tensor = X.detach() if isinstance(X, torch.Tensor) else torch.tensor(X, dtype=torch.float64)
    shape(name, tensor, columns, may_be_empty)
    finite(name, tensor)
    return tensor


def matrix(
    name: str, X: Any, columns: int | None = None, *, may_be_empty: bool = False
) -> NDArray[Any]:
    """Return a finite array with a row for each point; a numeric one keeps its type."""
    array = as_array(X)
    array = array if array.dtype.kind in "fiub" else array.astype(np.float64)
    shape(name, array, columns, may_be_empty)
    finite(name, array)
    return array


def shape(name: str, X: Any, columns: int | None = None, may_be_empty: bool = False) -> None:
    """Refuse what is not a matrix with a row for each point."""
    size = tuple(X.shape)
    if len(size) != 2 or size[1] == 0:
        raise ValueError(f"{name} must have 2 dimensions, points x features, but has shape {size}.")
    if columns is not None and size[1] != columns:
        raise ValueError(f"{name} has shape {size}, but {columns} feature columns are expected.")
    if not len(X) and not may_be_empty:
        raise ValueError(f"{name} is empty; it needs at least one point.")
