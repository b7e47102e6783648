"""What the readings so far say about every candidate. Larger values are better here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...numerics.picks import Floats, Rows, leader
from ...numerics.streamed import Matrix
from ...pools.sources import Source
from ..modes import Estimates
from ..results import Basis
from .audit import Audit
from .field import Survey
from .surrogate import Surrogate
from .warp import Warp

_SINGLE = 2.0  # Standard deviations for one candidate, where no pool has to be covered.


@dataclass(frozen=True)
class Analysis:
    """The posterior over the candidates, and how far forecasts have missed.

    Attributes:
        X: The points that rows refer to, and ``at`` the same as the kernel knows them.
        eligible: The rows that may be recommended.
        locate: Turns the user's points into the surrogate's, and gives their rows or -1.
        scope: What the bound covers, if that needs saying.
    """

    warp: Warp
    surrogate: Surrogate
    X: Source
    at: Matrix
    survey: Survey
    eligible: Rows
    audit: Audit
    locate: Callable[[Floats], tuple[Tensor, Rows]]
    scope: str
    basis: Basis = "model"
    settled: bool = False

    @property
    def note(self) -> str:
        """How the forecasts have fared."""
        return self.audit.note + self.scope * self.audit.passed

    @cached_property
    def leader(self) -> int:
        """The row to recommend."""
        mean = self.survey.moments(self.eligible)[0]
        return int(self.eligible[leader(np.exp(mean - mean.max()))])

    def among(self, rows: Rows) -> "Analysis":
        """Return the analysis if only these rows may be recommended."""
        return replace(self, eligible=rows)

    def leading(self, k: int, among: NDArray[np.bool_]) -> Rows:
        """Return the k open rows of the catalogue with the best estimates, the best first."""
        rows = self.survey.leading(k + len(self.X) - len(among))[0]
        return rows[rows < len(among)][:k]

    def at_rows(self, rows: Rows) -> Estimates:
        """Return the estimates at candidates."""
        return self._as_outcomes(*self.survey.moments(rows), rows)

    @torch.no_grad()
    def at_points(self, X: Floats) -> Estimates:
        """Return the estimates at any points."""
        at, rows = self.locate(X)
        return self._as_outcomes(*self.surrogate.predict(at), rows)

    def _single(self, variance: Floats, rows: Rows) -> Floats:
        """Return the half-width for one candidate that may have been chosen for its luck."""
        doubts, unconfirmed = np.zeros(len(rows)), self.surrogate.unconfirmed
        read = np.isin(rows, list(unconfirmed))
        doubts[read] = [unconfirmed[row] for row in rows[read].tolist()]
        return np.asarray(_SINGLE * self.audit.stretch * np.sqrt(variance + doubts))

    def _as_outcomes(self, mean: Floats, variance: Floats, rows: Rows) -> Estimates:
        reach = np.maximum(self.audit.width * np.sqrt(variance), self._single(variance, rows))
        return (
            self.warp.invert(mean),
            self.warp.invert(mean - reach),
            self.warp.invert(mean + reach),
        )

    @cached_property
    def _floor(self) -> float:
        """The least that the leader is worth, on the warped scale."""
        leader = np.array([self.leader])
        mean, variance = self.survey.moments(leader)
        return float((mean - self._single(variance, leader))[0]) if self.audit.passed else -np.inf

    def survivors(self) -> Rows:
        """Return the rows that could beat the leader, and the leader."""
        rows = self.survey.reaching(self._floor, self.audit.width)
        return rows if self.leader in rows else np.union1d(rows, [self.leader])

    @cached_property
    def _bound(self) -> float:
        rows, reach = self.survey.leading(2, self.audit.width)
        rivals = reach[rows != self.leader]
        if not len(rivals) or not self.audit.passed:
            return np.inf if len(rivals) else 0.0
        upper, lower = self.warp.invert(np.array([rivals[0], self._floor]))
        return max(float(upper - lower), 0.0)

    def regret_bound(self) -> float:
        """Return the most by which another candidate can beat the leader."""
        return self._bound
