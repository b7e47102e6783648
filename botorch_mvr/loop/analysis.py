"""What the readings so far say about every candidate. Larger values are better here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from torch import Tensor

from ..numerics.picks import Floats, Rows, leader
from .modes import Estimates
from .results import Basis
from .surrogate import Surrogate
from .warp import Warp

_OPTIMISM = 1.5
_LEAST_WIDTH = 3.0
_RISK = 0.05  # That a correct model's interval misses anywhere in the pool.
_HEADROOM = 1.25  # The pool holds worse surprises than the few runs that were forecast.


@dataclass(frozen=True)
class Forecast:
    """What the model expected of a round's runs, on the scale of ``warp``, before they ran."""

    warp: Warp
    mean: Floats
    sd: Floats

    def errors(self, values: Floats) -> Floats:
        """Return the standardised errors of the runs that have a value."""
        known = ~np.isnan(values)
        return (self.warp(values[known]) - self.mean[known]) / self.sd[known]


@dataclass(frozen=True)
class Analysis:
    """The posterior over the pool on the warped scale, and how far forecasts have missed.

    Attributes:
        eligible: The rows that may be recommended.
        errors: The standardised errors of all forecasts so far.
        audited: Whether enough forecasts were checked to extrapolate to unmeasured candidates.
        locate: Turns the user's points into the surrogate's.
    """

    warp: Warp
    surrogate: Surrogate
    mean: Floats
    variance: Floats
    eligible: Rows
    errors: Floats
    audited: bool
    locate: Callable[[Tensor], Tensor]
    basis: Basis = "model"
    settled: bool = False

    @property
    def note(self) -> str:
        """How the forecasts have fared."""
        if not self.audited:
            return "Too few forecasts have been checked on varied results to give a bound."
        return (
            f"Model-based: the worst of {len(self.errors)} forecasts missed by "
            f"{np.abs(self.errors).max():.1f} standard deviations; "
            f"intervals span ±{self.width:.1f}."
        )

    @cached_property
    def leader(self) -> int:
        """The row to recommend."""
        return int(self.eligible[leader(np.exp(self.mean[self.eligible] - self.mean.max()))])

    @cached_property
    def width(self) -> float:
        """The intervals' half-width in standard deviations: as many as forecasts have needed."""
        simultaneous = -special.ndtri(_RISK / len(self.mean))
        if not len(self.errors):
            return max(_LEAST_WIDTH, simultaneous)
        spread = max(1.0, float(np.sqrt(np.mean(self.errors**2))))
        return max(
            _LEAST_WIDTH, simultaneous * spread, _HEADROOM * float(np.abs(self.errors).max())
        )

    def weights(self) -> Floats:
        """Return 1 / gap², the gap being how far each mean is below an optimistic best."""
        level = (self.mean + _OPTIMISM * np.sqrt(self.variance)).max()
        weights: Floats = (level - self.mean) ** -2
        return weights

    def forecast(self, rows: Rows) -> Forecast:
        """Return the forecast for one run of each row."""
        sd = np.sqrt(self.variance[rows] + self.surrogate.prior.noise)
        return Forecast(self.warp, self.mean[rows], sd)

    def at_rows(self, rows: Rows) -> Estimates:
        """Return the estimates at candidates."""
        return self._as_outcomes(self.mean[rows], self.variance[rows])

    def at_points(self, X: Tensor) -> Estimates:
        """Return the estimates at any points."""
        return self._as_outcomes(*self.surrogate.predict(self.locate(X)))

    def _as_outcomes(self, mean: Floats, variance: Floats) -> Estimates:
        reach = self.width * np.sqrt(variance)
        return (
            self.warp.invert(mean),
            self.warp.invert(mean - reach),
            self.warp.invert(mean + reach),
        )

    def survivors(self) -> Rows:
        """Return the rows whose interval reaches the leader's."""
        if not self.audited:
            return np.arange(len(self.mean))
        reach = self.width * np.sqrt(self.variance)
        return np.flatnonzero(self.mean + reach >= (self.mean - reach)[self.leader])

    def regret_bound(self) -> float:
        """Return how far another candidate's interval reaches above the leader's lower end."""
        if len(self.mean) == 1:
            return 0.0
        if not self.audited:
            return np.inf
        reach = self.width * np.sqrt(self.variance)
        rival = np.delete(self.mean + reach, self.leader).max()
        top, bottom = self.warp.invert(np.array([rival, (self.mean - reach)[self.leader]]))
        return max(float(top - bottom), 0.0)
