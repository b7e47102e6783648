"""The record of every run: which candidate, in which round, and what came of it."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..numerics.picks import Floats, Rows


class Ledger:
    """Arrays with an entry for each run; a run's id is its position.

    Attributes:
        rows: The candidate.
        rounds: The round, from 1.
        values: The result as told, NaN if there is none.
        told: Whether it has come back. Told without a value, it has failed.
    """

    def __init__(self) -> None:
        self.rows: Rows = np.empty(0, dtype=np.intp)
        self.rounds: Rows = np.empty(0, dtype=np.intp)
        self.values: Floats = np.empty(0)
        self.told: NDArray[np.bool_] = np.empty(0, dtype=bool)

    @property
    def round(self) -> int:
        """The number of rounds opened."""
        return int(self.rounds[-1]) if len(self.rounds) else 0

    @property
    def pending(self) -> Rows:
        """The ids of the runs that have not come back."""
        return np.flatnonzero(~self.told)

    @property
    def measured(self) -> Rows:
        """The ids of the runs that have a value."""
        return np.flatnonzero(~np.isnan(self.values))

    @property
    def failed(self) -> Rows:
        """The ids of the runs that came back without a value."""
        return np.flatnonzero(self.told & np.isnan(self.values))

    def open_round(self, rows: Rows) -> None:
        """Add a pending run for each of these candidates."""
        self.rounds = np.concatenate([self.rounds, np.full(len(rows), self.round + 1)])
        self.rows = np.concatenate([self.rows, rows])
        self.values = np.concatenate([self.values, np.full(len(rows), np.nan)])
        self.told = np.concatenate([self.told, np.zeros(len(rows), dtype=bool)])

    def record(self, ids: Any, Y: Any) -> None:
        """Store all of these results, or raise and store none."""
        runs, values = self._known_ids(ids), _column("Y", Y)
        if len(runs) != len(values):
            raise ValueError(f"There are {len(runs)} run ids but {len(values)} values in Y.")
        if np.isinf(values).any():
            raise ValueError(
                f"The value for run {runs[np.isinf(values)][0]} is infinite. Give a finite "
                "number, or mark the run as failed."
            )
        _, first, group = np.unique(runs, return_index=True, return_inverse=True)
        earlier = np.where(self.told[runs], self.values[runs], values[first][group])
        clashes = np.flatnonzero((earlier != values) & ~(np.isnan(earlier) & np.isnan(values)))
        if len(clashes):
            at = clashes[0]
            raise ValueError(
                f"Run {runs[at]} already has the result {_shown(earlier[at])}, so it cannot take "
                f"the different value {_shown(values[at])}. Nothing was recorded."
            )
        self.values[runs], self.told[runs] = values, True

    def _known_ids(self, ids: Any) -> Rows:
        numbers = _column("ids", ids)
        known = (numbers == np.floor(numbers)) & (numbers >= 0) & (numbers < len(self.rows))
        if not known.all():
            issued = f"ids run from 0 to {len(self.rows) - 1}" if self.round else "call ask first"
            raise ValueError(f"Unknown run id {numbers[~known][0]:.15g}; {issued}.")
        return numbers.astype(np.intp)


def _column(name: str, values: Any) -> Floats:
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().double()
    array = np.atleast_1d(np.asarray(values, dtype=np.float64))
    if array.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{name} must have shape (n,) or (n, 1), one number for each run, but has shape "
            f"{array.shape}."
        )
    return array.reshape(-1)


def _shown(value: float) -> str:
    return '"failed"' if np.isnan(value) else repr(float(value))
