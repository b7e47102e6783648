"""How wide the errors of past forecasts say that intervals must be."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..numerics.picks import Floats
from ..runs.forecasts import standardised_errors
from ..runs.table import RunTable

_CHECKED = 16
_LEAST_WIDTH = 2.5
_EXCEEDING = 3  # Candidates that a correct model would put above their intervals.
_HEADROOM = 1.25  # The pool holds larger surprises than the few runs that were forecast.
_FEW = 10  # With this many forecasts, what they have not shown yet doubles the width.


@dataclass(frozen=True)
class Calibration:
    """The standardised errors of all forecasts, and the number of candidates to be covered.

    Attributes:
        passed: Whether there are enough, on varied results, to support a bound.
    """

    errors: Floats
    candidates: float
    passed: bool

    @classmethod
    def of(cls, runs: RunTable, candidates: float, all_measured: bool) -> "Calibration":
        """Check the forecasts of runs that have values."""
        checked = runs[~np.isnan(runs.forecasts[:, 0])]
        errors = standardised_errors(checked.forecasts, checked.values, checked.noise)
        enough = len(errors) >= (1 if all_measured else _CHECKED)
        return cls(errors, candidates, enough and bool(np.ptp(runs.values) > 0))

    @property
    def _ordinary(self) -> float:
        """The half-width that a correct model would need."""
        return max(_LEAST_WIDTH, float(-special.ndtri(min(_EXCEEDING / self.candidates, 0.5))))

    @property
    def sd_inflation(self) -> float:
        """The factor on standard deviations that the forecasts call for."""
        if not len(self.errors):
            return 2.0
        spread, surprise = np.sqrt(np.mean(self.errors**2)), _HEADROOM * self.errors.max()
        return float(
            max(1, spread, surprise / self._ordinary) * (1 + _FEW / max(len(self.errors), _FEW))
        )

    @property
    def width(self) -> float:
        """The intervals' half-width, in standard deviations."""
        return self._ordinary * self.sd_inflation

    @property
    def note(self) -> str:
        """How the forecasts have fared."""
        if not self.passed:
            return "Too few forecasts have been checked on varied results to give a bound."
        return (
            f"Model-based, not proved. Of {len(self.errors)} forecasts, "
            f"{np.mean(np.abs(self.errors) <= 2):.0%} came within 2 standard deviations and the "
            f"worst missed by {np.abs(self.errors).max():.1f}. To allow for that, intervals were "
            f"made {self.sd_inflation:.1f} times as wide."
        )
