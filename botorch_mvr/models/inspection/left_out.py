"""Leave-one-out predictions of runs, in closed form."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from ...numerics.kernels import Kernel
from ...numerics.linalg import cholesky, plus_diagonal
from ...numerics.picks import Floats, Rows
from ...numerics.streamed import Matrix

_WHOLE = 1024  # More candidates than this are split at random into blocks.
_BLOCK = 256
_LEAST_PRECISION = 1e-6


@dataclass(frozen=True)
class Block:
    """Some ``runs``, their candidates' prior covariance K, and each run's ``group`` in it.

    Methods take a value and a precision (1 / noise variance, or 0) for each of these runs.
    """

    runs: Rows
    group: Rows
    K: torch.Tensor

    def total(self, values: Floats) -> Floats:
        """Return the sum over each candidate's runs."""
        return np.asarray(np.bincount(self.group, values, len(self.K)), float)

    def inverse(self, precision: Floats) -> Floats:
        """Return the inverse covariance of the candidates' mean readings."""
        noise = self.K.new_tensor(1 / self.total(precision).clip(_LEAST_PRECISION))
        return torch.cholesky_inverse(cholesky(plus_diagonal(self.K, noise))).cpu().numpy()

    def without_candidate(self, z: Floats, precision: Floats) -> tuple[Floats, Floats]:
        """Return the mean and variance of each run's true value, given the other candidates."""
        inverse, total = self.inverse(precision), self.total(precision).clip(_LEAST_PRECISION)
        means, spread = self.total(precision * z) / total, 1 / inverse.diagonal()
        variance = (spread - 1 / total).clip(1e-9)
        return (means - spread * (inverse @ means))[self.group], variance[self.group]

    def with_replicates(
        self, z: Floats, precision: Floats, mean: Floats, variance: Floats
    ) -> tuple[Floats, Floats]:
        """Update the result of `without_candidate` by the other runs of the same candidate."""
        others = (self.total(precision)[self.group] - precision).clip(0)
        pull = self.total(precision * z)[self.group] - precision * z
        updated = 1 / (1 / variance + others)
        return updated * (mean / variance + pull), updated


def blocks(kernel: Kernel, features: Matrix, rows: Rows) -> Iterator[Block]:
    """Yield blocks that hold all runs, which are at these ``rows`` of the features."""
    distinct, group = np.unique(rows, return_inverse=True)
    count = 1 if len(distinct) <= _WHOLE else len(distinct) // _BLOCK
    homes = (np.random.default_rng(0).permutation(len(distinct)) % count)[group]
    for runs in np.split(np.argsort(homes, kind="stable"), np.bincount(homes).cumsum()[:-1]):
        own, places = np.unique(rows[runs], return_inverse=True)
        embedded = kernel.embed(features[own])
        yield Block(runs, places, kernel.cross(embedded, embedded))
