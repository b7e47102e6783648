"""Measurements with the replicates of each candidate merged."""

from dataclasses import dataclass

import numpy as np

from ..numerics.picks import Floats, Rows

LEAST_NOISE = 1e-6


@dataclass(frozen=True)
class Readings:
    """For each measured candidate: its row, runs, mean, and sum of squares about that mean.

    Runs of known noise are merged apart from the others, so a row can appear twice.

    Attributes:
        known: The variance of such a mean; NaN where the noise is to be learned.
    """

    rows: Rows
    runs: Rows
    mean: Floats
    scatter: Floats
    known: Floats

    @classmethod
    def merge(cls, rows: Rows, values: Floats, noise: Floats | None = None) -> "Readings":
        """Merge one value for each run, and one noise variance or NaN."""
        noise = np.full(len(rows), np.nan) if noise is None else np.maximum(noise, LEAST_NOISE)
        keys, group, runs = np.unique(
            2 * rows + (noise > 0), return_inverse=True, return_counts=True
        )
        weights = np.nan_to_num(1 / noise, nan=1.0)
        total, given = np.bincount(group, weights), keys % 2 == 1
        mean = np.bincount(group, weights * values) / total
        scatter = np.where(given, 0.0, np.bincount(group, (values - mean[group]) ** 2))
        return cls(keys // 2, runs, mean, scatter, np.where(given, 1 / total, np.nan))

    @property
    def learned(self) -> Floats:
        """The factor on one run's learned noise that gives each mean's; 0 where that is known."""
        return np.where(np.isnan(self.known), 1 / self.runs, 0.0)

    @property
    def spare(self) -> int:
        """The number of replicates that tell of the noise. Those of a common value do not."""
        _, group, counts = np.unique(self.mean, return_inverse=True, return_counts=True)
        telling = (self.learned > 0) & ((counts[group] == 1) | (self.mean == self.mean.max()))
        return int((self.runs - 1) @ telling)

    @property
    def agree(self) -> bool:
        """Whether there are such replicates, and all are the same but for rounding."""
        return bool(self.scatter.sum() < 1e-7 * self.spare * self.mean.var())

    def noise(self, learned: float) -> Floats:
        """Return the variance of each mean."""
        return learned * self.learned + np.nan_to_num(self.known)

    def __getitem__(self, which: Rows) -> "Readings":
        """Return some of the candidates."""
        return Readings(*(part[which] for part in vars(self).values()))

    def __len__(self) -> int:
        """Return the number of candidates."""
        return len(self.rows)
