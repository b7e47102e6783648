"""How many more runs each round can take, and which candidates they may go to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..numerics.picks import Floats
from ..runs.table import RunTable
from ..space.index import CandidateIndex
from .setup import Setup


@dataclass(frozen=True)
class Allowance:
    """What is left after some runs, in rounds of the given ``sizes``."""

    setup: Setup
    space: CandidateIndex
    sizes: list[int]
    runs: RunTable

    @property
    def rooms(self) -> list[int]:
        """How many more runs the present round can take, and then each later one."""
        runs, left = self.runs, 0
        if runs.round and self.setup.assumptions is None:
            left = self.sizes[runs.round - 1] - int(runs.asked[runs.rounds == runs.round].sum())
        return [left, *self.sizes[runs.round :]]

    @property
    def next_round(self) -> int:
        """The round that the next run belongs to."""
        return self.runs.round + (not self.rooms[0])

    @property
    def later(self) -> int:
        """The number of rounds after that."""
        return max(len(self.sizes) - self.next_round, 0)

    @property
    def unique(self) -> bool:
        """Whether replicates are barred, or useless because all results were told as exact."""
        noise = self.runs.noise[~np.isnan(self.runs.values)]
        exact = len(noise) > 0 and (noise == 0).all() and self.setup.assumptions is None
        return self.setup.unique or bool(exact)

    def weights(self, fixed: Mapping[int, Any]) -> Floats:
        """Return a factor on each row's weight: 0 if it is barred, small if it only ever failed."""
        runs = self.runs
        allowed: Any = self.space.open & self.space.matching(fixed)
        rows, failures = np.unique(runs.rows[runs.failed], return_counts=True)
        failures[np.isin(rows, runs.rows[runs.measured])] = 0
        if failures.any():  # Otherwise a byte for each row will do.
            allowed = allowed.astype(float)
            allowed[rows] *= 0.01 ** np.minimum(failures**2, 16)
        if self.setup.assumptions is None:
            exact = (runs.noise == 0) & ~np.isnan(runs.values)
            allowed[runs.rows[exact.reshape(-1, runs.outcomes).all(1)]] = 0
        if self.unique:
            allowed[runs.rows[~runs.cancelled]] = 0
        return np.asarray(allowed)

    def fitting(self, size: int, fixed: Mapping[int, Any]) -> int:
        """Return how many of ``size`` runs the candidates with ``fixed`` values have room for."""
        if self.space.region is not None:
            return size
        left = int(np.count_nonzero(self.weights(fixed)))
        return min(size, left) if self.unique or not left else size
