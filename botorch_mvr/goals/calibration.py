"""How wide intervals must be, in view of the errors of forecasts and of cross-validation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ..models.surrogate import Surrogate
from ..numerics.picks import Floats, Rows
from ..numerics.streamed import Matrix
from ..runs.findings import Findings
from ..runs.forecasts import standardised_errors
from ..runs.plausibility import FEWEST, Mask, plates_of
from ..runs.readings import Readings
from ..runs.table import RunTable

LEVEL = 0.95
"""The chance that a candidate's true value lies in its interval."""

SINGLE = float(special.ndtri((1 + LEVEL) / 2))
_CHECKED = 16
_EARLIER = 48  # So many cross-validated results, which nobody forecast, also support a bound.
_SCALE_SHOWN = 3
_LARGEST = 12.0  # A forecast that misses by more is simply wrong, and says no more of the others.
_LEAST_WIDTH = 2.5
_EXCEEDING = 10  # Candidates that a correct model would put above their intervals.
_ROUGH = 0.6  # The widening where the model explains nothing.
_LONE_PEAK = 2.0
_RISK, _FARTHEST = 0.02, 20
_LOOKED_AT = 512
_FEW = 10  # With this many forecasts, what they have not shown yet doubles the width.


@dataclass(frozen=True)
class Calibration:
    """Standardised errors, and what they have to vouch for.

    Attributes:
        forecast: The errors of forecasts that were made before their runs.
        left_out: Those of predicting each reading from the other candidates.
        unmeasured: The number of candidates that have no reading.
        unexplained: A typical one's posterior variance, over the variance of the readings.
        tail: The `tail_index` of the candidates' readings.
        varied: Whether the readings differ enough to support an interval.
        passed: Whether enough were checked to support a bound too.
    """

    forecast: Floats
    left_out: Floats
    unmeasured: float
    unexplained: float
    tail: float
    varied: bool
    passed: bool

    @classmethod
    def of(
        cls, runs: RunTable, found: Findings, unmeasured: float, unexplained: float
    ) -> "Calibration":
        """Check the runs that have values."""
        checked = found.modelled & ~np.isnan(runs.forecasts[:, 0])
        checked &= _well_founded(runs, found)
        values = found.values + _shift_so_far(runs, found)
        errors = standardised_errors(runs.forecasts[checked], values[checked], runs.noise[checked])
        errors *= runs.censoring[checked] * errors >= 0  # A limit shows an error on one side only.
        validated = ~np.isnan(found.errors)
        distinct = len(np.unique(found.values[found.modelled]))
        varied = (
            distinct >= FEWEST or (distinct > 1 and len(runs.rows) >= _EARLIER) or not unmeasured
        )
        enough = len(errors) >= (_CHECKED if unmeasured else 1)
        enough |= int(np.count_nonzero(validated & (runs.own_rounds == 0))) >= _EARLIER
        kept = found.modelled
        tail = tail_index(Readings.merge(runs.rows[kept], found.values[kept]).mean)
        return cls(
            errors,
            found.errors[validated],
            unmeasured,
            unexplained,
            tail,
            varied,
            varied and bool(enough),
        )

    @property
    def errors(self) -> Floats:
        """The forecasts' errors, and while those are few the others too."""
        few = len(self.forecast) < _CHECKED
        return np.append(self.forecast, self.left_out) if few else self.forecast

    @property
    def _inexperience(self) -> float:
        return 1 + _FEW / max(len(self.errors), _FEW)

    @property
    def _spread(self) -> float:
        squares = np.minimum(self.errors**2, _LARGEST**2)
        return max(1.0, float(np.sqrt(squares.sum() / max(len(squares), 1))))

    @property
    def sd_inflation(self) -> float:
        """The factor on standard deviations for one candidate's interval."""
        return self._spread * self._inexperience

    @cached_property
    def width(self) -> float:
        """The standard deviations by which no candidate is expected to exceed its mean."""
        ordinary = -special.ndtri(min(_EXCEEDING / max(self.unmeasured, 1), 0.5))
        surprise = min(np.append(self.forecast, self.left_out).max(initial=0), _LARGEST)
        width = max(max(ordinary, _LEAST_WIDTH) * self._spread, surprise) * self._inexperience
        return float(width * (1 + _ROUGH * self.unexplained))

    @property
    def lone_peak(self) -> float:
        """How far above the leader a peak could hide, over the leader's lead on the average.

        Forecasts cannot show a peak that no run came near. It is the likelier, the less the model
        explains and the more candidates are unmeasured. Under a Pareto tail of index ξ, the best
        of r times as many is over (r / risk)^ξ times as high with about that risk.
        """
        beyond = self.unmeasured / max(len(self.left_out), 1)
        light = _LONE_PEAK * min(1.0, np.log1p(beyond) / 2)
        heavy = (1 + min(beyond, _FARTHEST) / _RISK) ** (self.tail * self.unexplained) - 1
        return float(self.unexplained**1.3 * max(light, heavy))

    @property
    def note(self) -> str:
        """How the predictions have fared."""
        if not self.varied:
            return "The results are too few or too much alike to give an interval or a bound."
        kind = (
            "forecasts" if len(self.forecast) >= _CHECKED else "results checked by cross-validation"
        )
        errors = self.errors
        record = len(errors) and (
            f"Of {len(errors)} {kind}, {np.mean(np.abs(errors) <= 2):.0%} came within 2 standard "
            f"deviations and the worst missed by {np.abs(errors).max():.1f}. To allow for that, "
            f"intervals were made {self.sd_inflation:.1f} times as wide."
        )
        start = "Model-based, not proved."
        if not self.passed:
            start = "Too few forecasts have been checked to give a bound from the model."
        return f"{start} {record}" if record else start


def tail_index(values: Floats) -> float:
    """Return Hill's estimate of ξ from the top tenth's excesses over the median, at most 1."""
    top = np.sort(values - np.median(values))[-max(len(values) // 10, 5) - 1 :]
    top = top[top > 0]
    return float(min(np.log(top[1:] / top[0]).mean(), 1.0)) if len(top) > 2 else 1.0


def overview(surrogate: Surrogate, at: Matrix, typical: Rows) -> tuple[float, float]:
    """Return the mean estimate at typical rows, and `Calibration.unexplained`."""
    mean, variance = surrogate.predict(at[typical[:: len(typical) // _LOOKED_AT + 1]])
    unexplained = min(float(np.median(variance)) / surrogate.total_variance, 1.0)
    return float(surrogate.to_outcomes(mean).mean()), unexplained


def _well_founded(runs: RunTable, found: Findings) -> Mask:
    """Tell which runs came after readings that showed the outcome's scale.

    Those must differ, and most of them must still be believed.
    """
    plates = runs.own_rounds
    starts = np.flatnonzero(np.diff(plates, prepend=-1))
    earlier = starts.repeat(np.diff(starts, append=len(plates)))
    new = np.zeros(len(plates), bool)
    new[np.unique(runs.values, return_index=True)[1]] = True
    distinct, believed = (np.append(0, kind.cumsum())[earlier] for kind in (new, found.believed))
    return np.asarray((2 * believed > earlier) & (distinct >= np.minimum(earlier, _SCALE_SHOWN)))


def _shift_so_far(runs: RunTable, found: Findings) -> Floats:
    """Return for each run the mean shift of earlier plates, which its forecast still had."""
    _, plate, counts = np.unique(plates_of(runs), return_inverse=True, return_counts=True)
    shifts = np.bincount(plate, found.shifts) / counts
    return np.asarray(((shifts.cumsum() - shifts) / np.arange(len(shifts)).clip(1))[plate])
