"""What the readings so far say about every candidate. Larger values are better here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..models.surrogate import Surrogate
from ..numerics.picks import Floats, Rows, leader
from ..numerics.streamed import Matrix
from ..pools.sources import Source
from .calibration import Calibration
from .posterior import PoolPosterior

Estimates = tuple[Floats, Floats, Floats]

_SINGLE = 2.0  # Standard deviations for one candidate, where no pool has to be covered.


@dataclass(frozen=True)
class Assessment:
    """The posterior over the candidates, and how far forecasts have missed.

    Attributes:
        X: ``M x d`` candidates in the user's units.
        features: The same, as the surrogate takes them.
        eligible: The rows that may be recommended.
        locate: Turns the user's points into the surrogate's, and gives their rows or -1.
        scope: What the bound covers, if that needs saying.
    """

    surrogate: Surrogate
    X: Source
    features: Matrix
    posterior: PoolPosterior
    eligible: Rows
    calibration: Calibration
    locate: Callable[[Floats], tuple[Tensor, Rows]]
    scope: str
    basis: Literal["model"] = "model"
    settled: bool = False

    @property
    def note(self) -> str:
        """How the forecasts have fared."""
        return self.calibration.note + (self.scope if self.calibration.passed else "")

    @cached_property
    def leader(self) -> int:
        """The row to recommend."""
        mean = self.posterior.moments(self.eligible)[0]
        return int(self.eligible[leader(np.exp(mean - mean.max()))])

    def among(self, rows: Rows) -> "Assessment":
        """Return the assessment if only these rows may be recommended."""
        return replace(self, eligible=rows)

    def leading(self, k: int, among: NDArray[np.bool_]) -> Rows:
        """Return the k open rows of the space with the best estimates, the best first."""
        rows = self.posterior.leading(k + len(self.X) - len(among))[0]
        return rows[rows < len(among)][:k]

    def at_rows(self, rows: Rows) -> Estimates:
        """Return the estimates at candidates."""
        return self._as_outcomes(*self.posterior.moments(rows), rows)

    @torch.no_grad()
    def at_points(self, X: Floats) -> Estimates:
        """Return the estimates at any points."""
        at, rows = self.locate(X)
        return self._as_outcomes(*self.surrogate.predict(at), rows)

    def _single(self, variance: Floats, rows: Rows) -> Floats:
        """Return the half-width for one candidate that may have been chosen for its luck."""
        doubts, luck = np.zeros(len(rows)), self.surrogate.luck
        read = np.isin(rows, list(luck))
        doubts[read] = [luck[row] for row in rows[read].tolist()]
        return np.asarray(_SINGLE * self.calibration.sd_inflation * np.sqrt(variance + doubts))

    def _as_outcomes(self, mean: Floats, variance: Floats, rows: Rows) -> Estimates:
        reach = np.maximum(self.calibration.width * np.sqrt(variance), self._single(variance, rows))
        return (
            self.surrogate.to_outcomes(mean),
            self.surrogate.to_outcomes(mean - reach),
            self.surrogate.to_outcomes(mean + reach),
        )

    @cached_property
    def _floor(self) -> float:
        """The least that the leader is worth, on the warped scale."""
        leader = np.array([self.leader])
        mean, variance = self.posterior.moments(leader)
        return (
            float((mean - self._single(variance, leader))[0])
            if self.calibration.passed
            else -np.inf
        )

    def survivors(self) -> Rows:
        """Return the rows that could beat the leader, and the leader."""
        rows = self.posterior.reaching(self._floor, self.calibration.width)
        return rows if self.leader in rows else np.union1d(rows, [self.leader])

    @cached_property
    def _bound(self) -> float:
        rows, reach = self.posterior.leading(2, self.calibration.width)
        rivals = reach[rows != self.leader]
        if not len(rivals) or not self.calibration.passed:
            return np.inf if len(rivals) else 0.0
        upper, lower = self.surrogate.to_outcomes(np.array([rivals[0], self._floor]))
        return max(float(upper - lower), 0.0)

    def regret_bound(self) -> float:
        """Return the most by which another candidate can beat the leader."""
        return self._bound
