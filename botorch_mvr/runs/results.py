"""Results as they are told, checked and put in arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import as_array, column
from ..numerics.picks import Floats, Rows
from .censoring import Codes, parsed

FAILED = "failed"


@dataclass(frozen=True)
class Results:
    """``n x t`` arrays for n runs and t outcomes; NaN where there is no value or no variance.

    Attributes:
        given: Which cells say something. One that does and has no value is a failure.
    """

    values: Floats
    censoring: Codes
    noise: Floats
    given: NDArray[np.bool_]

    @classmethod
    def of(cls, runs: Rows, Y: Any, Yvar: Any, what: str, outcomes: int = 1) -> "Results":
        """Check the results of these runs, which the user knows as ``what``.

        A row of NaN is a failed run. Beside a value, NaN says nothing, and "failed" says so.
        """
        values, codes, failed = (_shaped("Y", part, outcomes) for part in _cells(Y))
        noise = _cells(np.nan if Yvar is None else Yvar)[0]
        if noise.size == 1 or noise.shape == (outcomes,):
            noise = np.broadcast_to(noise.reshape(-1), (len(runs), outcomes))
        noise = _shaped("Yvar", noise, outcomes)
        for name, part in (("Y", values), ("Yvar", noise)):
            if len(part) != len(runs):
                raise ValueError(f"There are {len(runs)} {what} but {len(part)} values in {name}.")
        if (infinite := np.isinf(values).any(1)).any():
            raise ValueError(
                f"The value for run {runs[infinite][0]} is infinite. Give a finite number, or mark "
                "the run as failed."
            )
        if (wrong := (np.isinf(noise) | (noise < 0)).any(1)).any():
            raise ValueError(f"The noise of run {runs[wrong][0]} is negative or infinite.")
        given = ~np.isnan(values) | (failed > 0)
        return cls(values, codes.astype(np.int8), noise, given | ~given.any(1, keepdims=True))


def _cells(Y: Any) -> Floats:
    """Return the values, the censoring codes and the marks of failure, stacked."""
    cells = as_array(Y.double()) if hasattr(Y, "detach") else Y
    try:
        values = np.asarray(cells, float)
        return np.stack([values, np.zeros_like(values), np.zeros_like(values)])
    except ValueError:  # Some are text.
        try:
            return np.stack(np.vectorize(_cell, [float] * 3)(np.asarray(cells, object)))
        except (TypeError, ValueError) as error:
            raise ValueError(f'Y must hold numbers, or limits such as "<0.1": {error}.') from None


def _cell(cell: Any) -> tuple[float, int, bool]:
    return (np.nan, 0, True) if isinstance(cell, str) and cell == FAILED else (*parsed(cell), False)


def _shaped(name: str, cells: Floats, outcomes: int) -> Floats:
    if outcomes == 1:
        return column(name, cells)[:, None]
    if cells.size and (cells.ndim > 2 or cells.shape[-1:] != (outcomes,)):
        raise ValueError(
            f"{name} must have shape (n, {outcomes}), with a column for each outcome that is "
            f"measured, but has shape {cells.shape}."
        )
    return cells.reshape(-1, outcomes)
