"""By how much a candidate that passes might beat the whole front: the additive ε-indicator.

A candidate's excess is the least, over the front, of the most that it gains on a member in any
goal. With one goal that is its regret, in the outcome's units; with several it is in their scales.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...numerics.picks import Floats, Rows
from ..assessment import SHORTFALL, Assessment
from ..calibration import SINGLE
from .criteria import Criteria
from .joint import JointPosterior, Points

COMPARED = 64
"""The most members of the front that others are compared with."""

_BREADTH = 1.35  # The widening for several outcomes: each gives the bound a chance to fail.
_HIDDEN = 3.0  # The same for a lone peak.


@dataclass(frozen=True)
class Bound:
    """The bound for a ``front`` whose sds are calibrated.

    Attributes:
        checked: Whether every outcome's forecasts support a bound.
        scales: Its unit in each goal.
    """

    criteria: Criteria
    models: dict[int, Assessment]
    posterior: JointPosterior
    front: Points
    checked: bool
    scales: Floats

    @property
    def _several(self) -> bool:
        return len(self.criteria.goals) > 1 or len(self.models) > 1

    @property
    def _units(self) -> Floats:
        """The factors from scaled utilities to the bound's units."""
        return np.asarray(self.criteria.scale / self.scales)

    @cached_property
    def _excess(self) -> partial[Floats]:
        criteria, front = self.criteria, self.front[:: len(self.front.rows) // COMPARED + 1]
        floors = criteria.utilities("worst_within", front.mean, SHORTFALL * front.sd)
        widths = np.array([axis.width for axis in criteria.axes]) * _BREADTH**self._several
        return partial(_excess, criteria, widths, front.rows, floors, self._units)

    def contenders(self) -> Rows:
        """Return the open rows that could pass and could improve on the front."""
        excess = self._excess if self.checked else lambda points: np.ones(len(points.rows))
        return np.concatenate(self.posterior.over(lambda points: points.rows[excess(points) >= 0]))

    @cached_property
    def value(self) -> float:
        """The largest excess that is plausible, and no more than the ranges leave room for."""
        criteria, front, excess = self.criteria, self.front, self._excess
        ceilings = (
            np.array(list(map(self._ceiling, criteria.goals))) - criteria.reference
        ) / criteria.scale
        least = criteria.utilities("worst_within", front.mean, SINGLE * front.sd)
        room = float(((ceilings - least) * self._units).max(1).min())
        if not self.checked:
            return max(room, 0.0)
        shown = max(self.posterior.over(lambda points: excess(points).max(initial=-np.inf)))
        # A candidate that no run came near may be better than thought, or pass against the odds.
        best = criteria.utilities("expected", front.mean, 0 * front.sd).max(0)
        peak = max(model.calibration.lone_peak for model in self.models.values())
        # Runs that are shared among goals leave peaks in each unseen, even where all looks smooth.
        hidden = best + _HIDDEN**self._several * max(peak, peak**0.5 * (len(criteria.goals) > 1))
        for place, j in enumerate(criteria.goals):
            if j in self.models:
                doubted = criteria.axes[j].utility(self.models[j].evidence.unconfirmed()[1])
                scaled = (doubted - criteria.reference[place]) / criteria.scale[place]
                hidden[place] = scaled.max(initial=hidden[place])
        unseen = ((np.minimum(hidden, ceilings) - best) * self._units).max()
        return max(min(float(max(shown, unseen)), room), 0.0)

    def _ceiling(self, j: int) -> float:
        """Return the highest utility that a passing candidate can have on an axis."""
        axis = self.criteria.axes[j]
        if axis.known:
            tops = self.posterior.over(lambda p: axis.utility(p.mean[:, j]).max(initial=-np.inf))
            return float(max(tops))
        return (
            0.0 if axis.near is not None else min(self.models[j].evidence.ends[1], axis.limits[1])
        )


def _excess(
    criteria: Criteria, widths: Floats, front: Rows, floors: Floats, units: Floats, points: Points
) -> Floats:
    """Return each point's excess at the top of its intervals; -inf if it cannot pass."""
    possible = (criteria.margins(points.mean, points.sd) >= -widths).all(1)
    hopes = criteria.utilities("best_within", points.mean, widths * points.sd)
    gains = np.full(len(hopes), np.inf)
    for floor in floors if criteria.goals else ():
        np.minimum(gains, ((hopes - floor) * units).T.max(0), out=gains)
    return np.where(
        possible & ~(np.isin(points.rows, front) & bool(criteria.goals)), gains, -np.inf
    )
