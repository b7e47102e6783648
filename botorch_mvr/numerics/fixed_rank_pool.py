"""A pool whose cost for each pick does not grow with the batch.

The posterior is split as f(x) = φ(x)ᵀu + e(x), with φ from a pivoted Cholesky factorisation over
the pool. The one approximation is that the residuals e of different candidates are independent.
Replicates do shrink a candidate's residual, so the rule never sticks on one point.
"""

import math

import numpy as np
import torch
from torch import Tensor

from .candidates import Candidates
from .covariance import Covariance
from .exact_pool import ExactPool
from .greedy import collect, greedy
from .linalg import cholesky, chunks, squared_norms
from .picks import Floats, Rows
from .working_set import ROOM, WorkingSet

MAX_RANK = 1024
RESIDUAL_SHARE = 0.01
"""The rank grows until each weighted residual is below this share of noise / q."""


class _Independent:
    """The kernel of the residuals, on features (row number, variance)."""

    def embed(self, X: Tensor) -> Tensor:
        return X

    def cross(self, A: Tensor, B: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        return ((A[:, :1] == B[:, 0]) * A[:, 1:]).to(dtype)

    def diagonal(self, A: Tensor) -> Tensor:
        return A[:, 1]

    def cancellation(self, A: Tensor) -> Tensor:
        return torch.full_like(A[:, 0], math.inf)


class FixedRankPool:
    """Keeps the precision of u, and each candidate's residual variance and number of runs.

    Args:
        covariance: The posterior before any pick.
        candidates: The pool.
        weights: The candidates' weights, at most 1.
        q: The size of the batch.
        variance: The candidates' variances under ``covariance``, if already known.
    """

    def __init__(
        self,
        covariance: Covariance,
        candidates: Candidates,
        weights: Floats,
        q: int,
        variance: Floats | None = None,
    ) -> None:
        noiseless = Candidates.with_noise(candidates.X, candidates.kernel, 0.0)
        pivoting = ExactPool(covariance, noiseless, variance)
        self.variance = pivoting.variance.copy()
        self.fresh, self.exact = pivoting.fresh.copy(), pivoting.exact.copy()
        heaviest = np.array([weights.argmax()])
        floor = RESIDUAL_SHARE * float(candidates.noise(candidates.features(heaviest))) / q
        pivots = collect(greedy(pivoting, MAX_RANK, weights, unique=True, floor=floor))
        features = candidates.features(pivots if len(pivots) else heaviest)
        self._candidates = candidates
        self.remainder = covariance.given(features, features.new_zeros(len(features)))
        self._basis = self._root = self.remainder.rows(covariance.rank)
        self._precision = torch.eye(len(features)).to(features)
        self._residual = np.full(len(weights), np.nan)
        self._runs = np.zeros(len(weights), dtype=np.int32)

    def _project(self, features: Tensor, onto: Tensor) -> Tensor:
        assert self.remainder.anchors is not None
        return self.remainder.kernel.cross(features, self.remainder.anchors) @ onto.T

    def _parts(self, rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """Return the shared factor, the variance of each candidate's own part, and the noise."""
        unknown = rows[np.isnan(self._residual[rows])]
        self._residual[unknown] = self._candidates.map(self.remainder.variance, unknown).clip(0)
        features = self._candidates.features(rows)
        noise = self._candidates.noise(features)
        residual = features.new_tensor(self._residual[rows])
        kept = noise / (noise + features.new_tensor(self._runs[rows]) * residual)
        return self._project(features, self._root).mul_(kept[:, None]), kept * residual, noise

    def settle(self, rows: Rows) -> None:
        """Compute these variances."""
        for chunk in chunks(len(rows), self._root.shape[1]) if len(rows) else ():
            shared, own, _ = self._parts(rows[chunk])
            self.variance[rows[chunk]] = (squared_norms(shared) + own).cpu().numpy()
        self.fresh[rows] = self.exact[rows] = True

    def tighten(self, rows: Rows, target: Floats) -> None:
        """Compute these variances; at fixed rank there is no cheaper bound."""
        self.settle(rows)

    def open(self, rows: Rows) -> WorkingSet:
        """Return a working set."""
        shared, own, noise = self._parts(rows)
        return WorkingSet(
            kernel=_Independent(),
            features=torch.stack([own.new_tensor(rows), own], -1),
            factor=torch.nn.functional.pad(shared, (0, ROOM)),
            signs=-shared.new_ones(shared.shape[1]),
            noise=noise,
            variance=(squared_norms(shared) + own).cpu().numpy(),
        )

    def observe(self, rows: Rows, working: WorkingSet, picks: list[int]) -> None:
        """Add the picks' information about u: c runs at x give φφᵀ / (residual + noise / c)."""
        members, counts = np.unique(picks, return_counts=True)
        picked, noise = rows[members], working.noise[members].cpu().numpy()
        before, after = self._runs[picked], self._runs[picked] + counts
        residual = self._residual[picked]
        gain = after / (after * residual + noise) - before / (before * residual + noise)
        factor = self._project(self._candidates.features(picked), self._basis)
        self._precision.addmm_(factor.T * factor.new_tensor(gain), factor)
        self._root = torch.linalg.solve_triangular(
            cholesky(self._precision), self._basis, upper=False
        )
        self._runs[picked] = after
        self.fresh[:] = self.exact[:] = False
        self.variance[rows] = working.variance
        self.fresh[rows] = self.exact[rows] = True
