"""One round of S-BPE under stated assumptions: its design, its estimator and its eliminations."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...bounds import Assumptions
from ...numerics.candidates import Candidates
from ...numerics.covariance import Covariance
from ...numerics.estimator import Estimator, Points
from ...numerics.fixed_rank_pool import MAX_RANK, RESIDUAL_SHARE
from ...numerics.inducing import choose_inducing
from ...numerics.kernels import Kernel
from ...numerics.picks import Floats, Rows
from ...numerics.selection import select
from ...numerics.streamed import Matrix
from ...runs.readings import Readings

EXACT_POINTS = 1024
"""Rounds with more distinct points than this are selected and analysed on inducing points."""

_VALUE_SHARE = 0.1  # Of a round's δ, for intervals on values; the rest is for differences.
_PLANNED = 0.95  # Of δ, for the rounds first planned.
_RAISED = 0.025  # Of δ, for the rounds that a raised budget adds.
_INCOMPLETE = 0.025  # On top of a round's share, for all the ways in which it can lack runs.
_TUNED_ON = 1024
_PAIRED = 2048


def share_of_risk(number: int, planned: int) -> float:
    """Return a round's share of δ. The shares sum to at most 1, however many rounds are added."""
    extra = number - planned
    return _PLANNED / planned if extra <= 0 else _RAISED / (extra * (extra + 1))


def cost_of_missing(missing: int, asked: int) -> float:
    """Return the nats that let a round's bounds hold whichever k of its n runs are missing.

    A user may close a round, or mark runs as failed, after looking at outcomes. So the risk is
    shared among all C(n, k) sets of k runs, and among the values of k as 1 / (k (k + 1)).
    """
    if not missing:
        return 0.0
    sets = math.lgamma(asked + 1) - math.lgamma(missing + 1) - math.lgamma(asked - missing + 1)
    return sets + math.log(missing * (missing + 1) / _INCOMPLETE)


@dataclass(frozen=True)
class Elimination:
    """A round's leader and survivors, as positions among its candidates, and the leader's bound."""

    leader: int
    kept: Rows
    regret_bound: float


@dataclass(frozen=True)
class CertifiedRound:
    """The candidates X that entered a round, and the share ``delta`` of the risk that it spends.

    Attributes:
        pool_size: The candidates of the whole campaign, which the intervals on values cover.
        choice: The `cost_of_missing` runs.
    """

    assumptions: Assumptions
    kernel: Kernel
    X: Matrix
    delta: float
    pool_size: int
    choice: float = 0.0

    @property
    def _published(self) -> bool:
        return self.assumptions.widths == "published"

    @property
    def value_risk(self) -> float:
        """The risk for one side of one candidate's interval."""
        return self.delta * (1 if self._published else _VALUE_SHARE) / (2 * self.pool_size)

    @property
    def _difference_risk(self) -> float:
        return self.delta * (1 - _VALUE_SHARE) / len(self.X)

    @property
    def _regulariser(self) -> float:
        """The τ² that selects; c / B balances the two terms of a width."""
        stated = self.assumptions
        tau = stated.noise_quantile(self._difference_risk) / stated.rkhs_norm
        peak = float(self.kernel.diagonal(self.kernel.embed(self.X[:_TUNED_ON])).max())
        tau = stated.noise_scale if self._published else tau
        return stated.regulariser or max(tau**2, 1e-9 * peak, 1e-150)

    def design(
        self,
        q: int,
        weights: Floats,
        unique: bool = False,
        report: Callable[[int], object] | None = None,
    ) -> Rows:
        """Return q picks of maximum variance, starting again from the prior."""
        candidates = Candidates.with_noise(self.X, self.kernel, self._regulariser)
        limit = 0 if self._published else 2 * EXACT_POINTS
        prior = Covariance(self.kernel)
        return select(
            prior,
            candidates,
            q,
            weights,
            unique=unique,
            exact_limit=limit,
            at_most=True,
            report=report,
        )

    def estimator(self, pool: Matrix, readings: Readings) -> Estimator:
        """Return the estimator. Its inducing points and regulariser never see the outcomes."""
        X, regulariser, Z = pool[readings.rows], self._regulariser, None
        if self._published or len(X) > EXACT_POINTS:
            tolerance = RESIDUAL_SHARE * regulariser / readings.runs.sum()
            rng = np.random.default_rng(0)
            rows = choose_inducing(Covariance(self.kernel), self.X, MAX_RANK, tolerance, rng)
            Z = self.X[rows] if len(rows) else X[:1]
        runs, y = (
            torch.tensor(v, device=X.device).double() for v in (readings.runs, readings.mean)
        )
        estimator = Estimator.fit(self.kernel, X, runs, y, regulariser, Z)
        if self._published or self.assumptions.regulariser or not self.assumptions.noise_scale:
            return estimator
        sample = estimator.locate(self.X[:_TUNED_ON])
        tried = (replace(estimator, regulariser=regulariser * 2.0**i) for i in range(-5, 5))
        return min(tried, key=lambda e: float(self._width(e, sample, self._difference_risk).mean()))

    def eliminate(self, estimator: Estimator) -> Elimination:
        """Drop the candidates that are surely worse than the one with the best estimate."""
        mean = estimator.over(self.X, estimator.mean)
        leader = int(mean.argmax())
        if self._published:
            width = self._widths(estimator, self.value_risk)
            kept = mean + width >= (mean - width).max()
            ahead = mean + width - (mean - width)[leader]
        else:
            minus = estimator.locate(self.X[leader : leader + 1])
            ahead = mean - mean[leader] + self._widths(estimator, self._difference_risk, minus)[0]
            kept = ahead >= 0
        ahead[leader], kept[leader] = 0, True
        return Elimination(leader, kept.nonzero()[:, 0].cpu().numpy(), float(ahead.max()))

    def worst_bound(self, estimator: Estimator) -> float:
        """Return the most that `eliminate` can give as its bound, whatever the outcomes."""
        if self._published:
            return 2 * float(self._widths(estimator, self.value_risk).max())
        widths, order = self._widths(estimator, self._difference_risk).sort(descending=True)
        widest = estimator.locate(self.X[order[:_PAIRED].cpu().numpy()])
        paired = self.assumptions.width(estimator, widest, self._difference_risk, widest)
        # A difference is no wider than its two ends together.
        others = float(widths[0] + widths[_PAIRED]) if len(widths) > _PAIRED else 0.0
        return max(float(paired.fill_diagonal_(0).max()), others)

    def _widths(self, estimator: Estimator, risk: float, minus: Points | None = None) -> Tensor:
        return estimator.over(self.X, lambda at: self._width(estimator, at, risk, minus))

    def _width(
        self, estimator: Estimator, at: Points, risk: float, minus: Points | None = None
    ) -> Tensor:
        return self.assumptions.width(estimator, at, risk, minus, self.choice)
