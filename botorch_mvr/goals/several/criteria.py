"""Pointwise formulas for r outcomes, of which m have goals. Means and sds are ``... x r``.

Utilities are scaled so that a reference point is 0 and the best measured in each goal is 1. Along
a direction λ a candidate reaches s = min_j v_j / λ_j, and the mean of max s^m over directions is
proportional to the hypervolume. A direction's level is the furthest optimistic reach, and
a candidate's score is the squared distance from that, in standard deviations.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ...numerics.picks import Floats
from ...runs.plausibility import Mask
from .axis import Axis

_DEGREES = 6  # Of Student's t, for the chance of meeting a limit.


def directions(count: int, goals: int, first: int = 0) -> Floats:
    """Return unit vectors that fill the positive orthant evenly, from a Kronecker sequence."""
    steps = np.array([(5**0.5 - 1) / 2, *np.sqrt([2, 3, 7, 11, 13])])
    shares = ((0.5 + np.outer(first + np.arange(count), steps)) % 1).clip(1e-3, 0.999)
    if goals == 2:
        return np.column_stack([np.cos(np.pi / 2 * shares[:, 0]), np.sin(np.pi / 2 * shares[:, 0])])
    normal = special.ndtri(0.5 + shares[:, :goals] / 2)
    return np.asarray(normal / np.linalg.norm(normal, axis=1, keepdims=True))


@dataclass(frozen=True)
class Criteria:
    """The ``axes``, and for each goal the ``reference`` utility and the ``scale`` above it."""

    axes: list[Axis]
    reference: Floats
    scale: Floats

    @cached_property
    def goals(self) -> list[int]:
        """The places of the axes that have goals."""
        return [j for j, axis in enumerate(self.axes) if axis.is_goal]

    @cached_property
    def modelled(self) -> list[int]:
        """The places of the axes that are not known."""
        return [j for j, axis in enumerate(self.axes) if not axis.known]

    def ruled_out(self, mean: Floats, sd: Floats) -> Mask:
        """Tell which candidates break a limit on a known outcome."""
        known = [axis.known for axis in self.axes]
        low, high = self._passing[:, known]
        mean, sd = mean[..., known], sd[..., known]
        return np.asarray(((mean < low - sd) | (mean > high + sd)).any(-1))

    @cached_property
    def _passing(self) -> Floats:
        return np.array([axis.passing for axis in self.axes]).T

    def utilities(self, method: str, mean: Floats, spread: Floats) -> Floats:
        """Return the ``... x m`` scaled results of one of the methods of `Axis`."""
        parts = [getattr(self.axes[j], method)(mean[..., j], spread[..., j]) for j in self.goals]
        stacked = np.stack(parts, -1) if parts else mean[..., :0]
        return np.asarray((stacked - self.reference) / self.scale)

    def margins(self, mean: Floats, sd: Floats) -> Floats:
        """Return the sds by which each mean is within its limits; negative outside."""
        low, high = self._passing
        inside = np.minimum(mean - low, high - mean) / sd
        known = [axis.known for axis in self.axes]
        return np.where(known, np.where(inside > -1, np.inf, -1e6), inside.clip(-1e6))

    def shortfall(self, mean: Floats, sd: Floats, margin: float = 0.0) -> Floats:
        """Return Σ z² for getting within all limits, by some standard deviations."""
        return np.asarray(np.square((margin - self.margins(mean, sd)).clip(0)).sum(-1))

    def probability(self, mean: Floats, sd: Floats) -> Floats:
        """Return the chance of meeting all limits, given calibrated standard deviations."""
        result = np.array(~self.ruled_out(mean, sd), float)
        for j, (axis, (low, high)) in enumerate(zip(self.axes, self._passing.T, strict=True)):
            if not axis.known and (low, high) != (-np.inf, np.inf):
                below, above = (
                    special.stdtr(_DEGREES, inside / sd[..., j]) if abs(end) < np.inf else 1.0
                    for end, inside in ((high, high - mean[..., j]), (low, mean[..., j] - low))
                )
                result *= np.clip(below + above - 1, 0, 1)
        return result

    def optimistic(self, mean: Floats, sd: Floats, beta: float) -> Floats:
        """Return scaled utilities within β sd, less those needed to pass; -inf if it cannot."""
        left = beta**2 - self.shortfall(mean, sd)
        modelled = max(sum(not self.axes[j].known for j in self.goals), 1)
        reach = np.sqrt(left.clip(0))[..., None] * sd / modelled**0.5
        return np.where(left[..., None] >= 0, self.utilities("best_within", mean, reach), -np.inf)

    def boxes(self, towards: Floats, levels: Floats) -> tuple[Floats, Floats]:
        """Return ``K x r`` ends of the z that pass and reach each level along its direction."""
        low, high = np.repeat(self._passing[:, None], len(levels), 1)
        wanted = self.reference + self.scale * towards * levels[:, None]
        for j, utility in zip(self.goals, wanted.T, strict=True):
            ends = self.axes[j].reaching(utility)
            reached = np.isfinite(levels)
            low[reached, j] = np.maximum(low[:, j], ends[0])[reached]
            high[reached, j] = np.minimum(high[:, j], ends[1])[reached]
        return low, high


def reach(utilities: Floats, towards: Floats) -> Floats:
    """Return min_j v_j / λ_j for ``... x m`` utilities and K directions, as ``... x K``."""
    result = utilities[..., :1] / towards[:, 0]
    for j in range(1, towards.shape[1]):
        np.minimum(result, utilities[..., j, None] / towards[:, j], out=result)
    return result


def nondominated(utilities: Floats) -> np.ndarray:
    """Return the rows that no other beats in every column, of equal ones the first."""
    left, front = np.argsort(-utilities.sum(1), kind="stable"), []
    while len(left):
        front.append(left[0])
        left = left[(utilities[left] > utilities[left[0]]).any(1)]
    return np.array(front, np.intp)
