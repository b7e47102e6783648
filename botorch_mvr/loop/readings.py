"""Measurements with the replicates of each candidate merged."""

from dataclasses import dataclass

import numpy as np

from ..numerics.picks import Floats, Rows


@dataclass(frozen=True)
class Readings:
    """For each measured candidate: its row, runs, mean, and sum of squares about that mean."""

    rows: Rows
    runs: Rows
    mean: Floats
    scatter: Floats

    @classmethod
    def merge(cls, rows: Rows, values: Floats) -> "Readings":
        """Merge one value for each run."""
        distinct, group, runs = np.unique(rows, return_inverse=True, return_counts=True)
        mean = np.bincount(group, values) / runs
        scatter = np.bincount(group, (values - mean[group]) ** 2).astype(np.float64)
        return cls(distinct, runs, mean, scatter)

    def __getitem__(self, which: Rows) -> "Readings":
        """Return some of the candidates."""
        return Readings(self.rows[which], self.runs[which], self.mean[which], self.scatter[which])

    def __len__(self) -> int:
        """Return the number of candidates."""
        return len(self.rows)
