"""What the readings so far say about every candidate. Larger values are better here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..models.feasibility import FeasibilityModel
from ..models.surrogate import Surrogate
from ..numerics.picks import Floats, Rows, leader
from ..numerics.streamed import Matrix
from ..pools.sources import Source
from ..runs.forecasts import Estimates
from .calibration import LEVEL, SINGLE, Calibration
from .evidence import Evidence
from .outlook import Prospect, improvements
from .posterior import PoolPosterior

_RUNNERS_UP = 16
SHORTFALL = 0.6 * SINGLE
"""The sds allowed for in a leader: it will hardly be at its worst as a rival is at its best."""


@dataclass(frozen=True)
class Assessment:
    """The posterior over the candidates, and how far forecasts have missed.

    Attributes:
        X: ``M x d`` candidates in the user's units.
        features: The same, as the surrogate takes them.
        eligible: The rows that may be recommended.
        average: The mean estimate over the space.
        locate: Turns the user's points into the surrogate's, and gives their rows or -1.
        scope: What the bound covers, if that needs saying.
    """

    surrogate: Surrogate
    feasibility: FeasibilityModel
    evidence: Evidence
    X: Source
    features: Matrix
    posterior: PoolPosterior
    eligible: Rows
    calibration: Calibration
    average: float
    locate: Callable[[Floats], tuple[Tensor, Rows]]
    scope: str
    basis: Literal["model"] = "model"
    settled: bool = False

    @property
    def note(self) -> str:
        """How the forecasts have fared."""
        return self.calibration.note + (self.scope if self.calibration.passed else "")

    @property
    def level(self) -> float | None:
        """The level of the intervals, if there are any."""
        return LEVEL if self.calibration.varied else None

    @cached_property
    def leader(self) -> int:
        """The row to recommend."""
        mean = self.posterior.moments(self.eligible)[0]
        return int(self.eligible[leader(np.exp(mean - mean.max()))])

    def merit(self, rows: Rows) -> Floats:
        """Return a number for each row that is larger for better ones."""
        return self.posterior.moments(rows)[0]

    def front(self) -> Rows:
        """Return the rows that no other beats: with one goal, the leader."""
        return np.array([self.leader])

    def among(self, rows: Rows) -> "Assessment":
        """Return the assessment if only these rows may be recommended."""
        return replace(self, eligible=rows)

    def leading(self, k: int, among: NDArray[np.bool_]) -> Rows:
        """Return the k open rows of the space with the best estimates, the best first."""
        penalised = bool(self.evidence.found.penalty.any())
        rows = self.posterior.leading(k + len(self.X) - len(among), viable=penalised)[0]
        return rows[rows < len(among)][:k]

    def at_rows(self, rows: Rows) -> Estimates:
        """Return the estimates at candidates."""
        return self._as_outcomes(*self.posterior.moments(rows), rows, lambda: self.features[rows])

    @torch.no_grad()
    def at_points(self, X: Floats) -> Estimates:
        """Return the estimates at any points."""
        at, rows = self.locate(X)
        return self._as_outcomes(*self.surrogate.predict(at), rows, lambda: at)

    def calibrated_sd(self, variance: Floats, rows: Rows) -> Floats:
        """Return the sd that holds for one candidate, which may have been chosen for its luck."""
        doubts, luck = np.zeros(len(rows)), self.surrogate.luck
        read = np.isin(rows, list(luck))
        doubts[read] = [luck[row] for row in rows[read].tolist()]
        return np.asarray(self.calibration.sd_inflation * np.sqrt(variance + doubts))

    def _as_outcomes(
        self, mean: Floats, variance: Floats, rows: Rows, features: Callable[[], Tensor]
    ) -> Estimates:
        reach, evidence = SINGLE * self.calibrated_sd(variance, rows), self.evidence
        centre, lower, upper = (self.surrogate.to_outcomes(mean + s * reach) for s in (0, -1, 1))
        lower, upper = lower - evidence.plate_margin, upper + evidence.plate_margin
        estimates = (
            centre.clip(*evidence.piles),
            lower.clip(max=evidence.piles[1]),
            upper.clip(evidence.piles[0]),
        )
        if evidence.found.penalty.any():
            estimates = evidence.with_penalties(estimates, rows, self.feasibility(features()))
        if not self.calibration.varied:
            estimates = estimates[0], centre - np.inf, centre + np.inf
        return estimates

    @cached_property
    def _floor(self) -> float:
        """The least that the leader is worth, on the warped scale."""
        leader = np.array([self.leader])
        mean, variance = self.posterior.moments(leader)
        return float((mean - SHORTFALL * self.calibrated_sd(variance, leader))[0])

    def survivors(self) -> NDArray[np.bool_]:
        """Tell which rows could beat the leader, or are the leader."""
        floor = self._floor if self.calibration.passed else -np.inf
        width = self.calibration.width * (1 + self.calibration.lone_peak)
        alive = self.posterior.reaching(floor, width)
        alive[np.append(self._unconfirmed[0], self.leader)] = True
        return alive

    @cached_property
    def _unconfirmed(self) -> tuple[Rows, Floats]:
        """The open rows whose reading is not believed, but may yet prove true; and those."""
        rows, values = self.evidence.unconfirmed()
        is_open = self.posterior.is_open(rows)
        return rows[is_open], values[is_open]

    def _rival(self, width: float) -> tuple[Rows, Floats]:
        """Return the row with the highest interval but for the leader, if any, and that end."""
        rows, ucb = self.posterior.leading(2, width)
        return rows[rows != self.leader][:1], ucb[rows != self.leader][:1]

    @cached_property
    def _lone_peak(self) -> float:
        """The value of a peak that no run has come near."""
        best = float(self.at_rows(np.array([self.leader]))[0][0])
        height = self.calibration.lone_peak * (best - self.average)
        return best + height if height > 0 else -np.inf

    @cached_property
    def _bound(self) -> float:
        if not len(rival := self._rival(self.calibration.width)[1]):
            return 0.0
        evidence, bound = self.evidence, np.inf
        if self.calibration.passed:
            upper, floor = self.surrogate.to_outcomes(np.append(rival, self._floor))
            upper = max(upper, self._lone_peak, *self._unconfirmed[1])
            bound = upper - min(floor, evidence.piles[1]) + evidence.plate_margin
        least = np.clip(self.at_rows(np.array([self.leader]))[1][0], *evidence.ends)
        return max(float(min(bound, evidence.ends[1] - least)), 0.0)

    def regret_bound(self) -> float:
        """Return the most by which another candidate can beat the leader."""
        return self._bound

    @torch.no_grad()
    def prospect(self, rows: Rows, points: Floats | None = None) -> Prospect:
        """Return what runs at these rows would bring, or at these points if they have none."""
        planned = self.features[rows] if points is None else self.locate(points)[0]
        order = np.argsort(-self.posterior.moments(self.eligible)[0], kind="stable")
        leaders, evidence = (
            np.append(self.leader, self.eligible[order[:_RUNNERS_UP]]),
            self.evidence,
        )
        ceiling = min(evidence.ends[1], evidence.piles[1])

        def possible(values: Floats) -> Floats:
            return self.surrogate.to_outcomes(values).clip(evidence.ends[0], ceiling)

        known, works = self.features[leaders], self.feasibility(planned)
        values, lower, upper = (part.clip(*evidence.ends) for part in self.at_rows(leaders))
        room = evidence.ends[1] - (upper if evidence.exact and self.level else lower)[0]
        nothing_new = evidence.exact and points is None and np.isin(rows, evidence.runs.rows).all()
        return Prospect(
            improvements(self.surrogate, known, planned, works, possible),
            share=len(planned) / len(evidence.runs.rows),
            surprise=float(self.calibration.forecast[-len(planned) :].max(initial=0)),
            lead=max(values[0] - self.average, evidence.spread / 2),
            spacing=max(values[0] - values[:6][-1], 0.0),
            room=0.0 if nothing_new else float(room),
        )
