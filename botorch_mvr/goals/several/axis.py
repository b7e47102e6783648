"""One outcome among several: its map between the model's scale and its own, its goal and limits."""

from dataclasses import dataclass

import numpy as np

from ...numerics.picks import Floats
from ...runs.outcome import Outcome
from ..assessment import Assessment

_GRID = np.sinh(np.linspace(-4, 4, 4001))  # Finest near the middle, and out to 27.


@dataclass(frozen=True)
class Axis:
    """Values y are the outcome's times its sign, and z are the model's. A known outcome has z = y.

    The utility of y is y, or -|y - near| if there is a value to come ``near``.

    Attributes:
        z: A grid, with the values ``y`` there; both are empty for a known outcome.
        ends: The least and greatest y that count.
        limits: The y between which a candidate passes.
        inflation: The factor on standard deviations that holds for one candidate.
        width: The standard deviations that cover all candidates at once.
    """

    z: Floats
    y: Floats
    ends: tuple[float, float]
    is_goal: bool
    near: float | None
    limits: tuple[float, float]
    inflation: float = 1.0
    width: float = 0.0

    @classmethod
    def of(cls, outcome: Outcome, model: Assessment | None) -> "Axis":
        """Return the axis of a modelled outcome, or of a known one."""
        wanted = outcome.goal is not None, outcome.near, outcome.signed(outcome.limits)
        if model is None:
            return cls(np.empty(0), np.empty(0), outcome.signed(outcome.ends), *wanted)
        evidence, calibration = model.evidence, model.calibration
        centre = model.posterior.moments(evidence.runs.rows[:256])[0].mean()
        z = centre + np.sqrt(model.surrogate.total_variance) * _GRID
        y = model.surrogate.to_outcomes(z).clip(-1e150, 1e150)
        ends = max(evidence.ends[0], evidence.piles[0]), min(evidence.ends[1], evidence.piles[1])
        ends = ends if ends[0] < ends[1] else evidence.ends
        return cls(z, y, ends, *wanted, calibration.sd_inflation, calibration.width)

    @property
    def known(self) -> bool:
        """Whether the values are a column of the candidates."""
        return not len(self.z)

    def to_outcomes(self, z: Floats) -> Floats:
        """Map z to y."""
        return z if self.known else np.interp(z, self.z, self.y).clip(*self.ends)

    def to_model(self, y: Floats) -> Floats:
        """Map y to z; beyond the grid that is infinite."""
        return y if self.known else np.interp(y, self.y, self.z, -np.inf, np.inf)

    @property
    def passing(self) -> tuple[float, float]:
        """The z between which a candidate passes. A limit at an end is met by all beyond it."""
        low, high = self.to_model(np.array(self.limits)).clip(-1e30, 1e30)
        least, most = self.limits
        return -np.inf if least <= self.ends[0] else low, np.inf if most >= self.ends[1] else high

    def utility(self, y: Floats) -> Floats:
        """Return how good values are; larger is better."""
        return y if self.near is None else -np.abs(y - self.near)

    def best_within(self, mean: Floats, reach: Floats) -> Floats:
        """Return the highest utility of any z within ``reach`` of the mean that passes."""
        if self.near is None:
            return self.to_outcomes(mean + reach).clip(max=self.limits[1])
        ends = self.to_outcomes(mean - reach), self.to_outcomes(mean + reach)
        return self.utility(np.clip(self.near, *ends))

    def worst_within(self, mean: Floats, reach: Floats) -> Floats:
        """Return the lowest utility of any z within ``reach`` of the mean."""
        lower, upper = (self.utility(self.to_outcomes(mean + s * reach)) for s in (-1, 1))
        return np.minimum(lower, upper)

    def expected(self, mean: Floats, sd: Floats) -> Floats:
        """Return the utility to rank by: the median's, or minus the root mean square distance."""
        if self.near is None:
            return self.to_outcomes(mean)
        ends = np.array([self.to_outcomes(mean + s * sd) for s in (-1, 1)])
        return np.asarray(-np.sqrt(np.square(ends - self.near).mean(0)))

    def reaching(self, utility: Floats) -> tuple[Floats, Floats]:
        """Return the z between which a candidate has at least each utility."""
        if self.near is None:
            return self.to_model(utility).clip(max=1e30), np.full(len(utility), np.inf)
        low, high = (self.to_model(self.near + s * utility.clip(max=0)) for s in (1, -1))
        return low.clip(max=1e30), high.clip(-1e30)
