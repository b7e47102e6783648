"""Forecasts made before runs, and how wide their errors say that intervals must be."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...numerics.picks import Floats
from ..ledger import Ledger
from .warp import Warp

_CHECKED = 16
_LEAST_WIDTH = 2.5
_EXCEEDING = 3  # Candidates that a correct model would put above their intervals.
_HEADROOM = 1.25  # The pool holds larger surprises than the few runs that were forecast.
_FEW = 10  # With this many forecasts, what they have not shown yet doubles the width.


def forecasts(warp: Warp, mean: Floats, variance: Floats, noise: float) -> Floats:
    """Return the ledger's record of some forecasts, which are on the scale of ``warp``."""
    return np.column_stack(np.broadcast_arrays(mean, variance, noise, *warp))


def expected(runs: Ledger, sds: float = 0.0) -> Floats:
    """Return each run's forecast reading, plus some standard deviations; NaN if it has none."""
    mean, variance, noise, *warp = runs.forecasts.T
    return Warp(*warp).invert(mean + sds * np.sqrt(variance + noise))


@dataclass(frozen=True)
class Audit:
    """The standardised errors of all forecasts, and the number of candidates to be covered."""

    errors: Floats
    candidates: float
    passed: bool

    @classmethod
    def of(cls, runs: Ledger, candidates: float, all_measured: bool) -> "Audit":
        """Audit runs that have values."""
        mean, variance, noise, *fields = runs.forecasts.T
        warp = Warp(*fields)
        noise = np.where(np.isnan(runs.noise), noise, runs.noise * warp.slope(runs.values) ** 2)
        errors = ((warp(runs.values) - mean) / np.sqrt(variance + noise))[~np.isnan(mean)]
        enough = len(errors) >= (1 if all_measured else _CHECKED)
        return cls(errors, candidates, enough and bool(np.ptp(runs.values) > 0))

    @property
    def _ordinary(self) -> float:
        """The half-width that a correct model would need."""
        return max(_LEAST_WIDTH, float(-special.ndtri(min(_EXCEEDING / self.candidates, 0.5))))

    @property
    def stretch(self) -> float:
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
        return self._ordinary * self.stretch

    @property
    def note(self) -> str:
        """How the forecasts have fared."""
        if not self.passed:
            return "Too few forecasts have been checked on varied results to give a bound."
        return (
            f"Model-based, not proved. Of {len(self.errors)} forecasts, "
            f"{np.mean(np.abs(self.errors) <= 2):.0%} came within 2 standard deviations and the "
            f"worst missed by {np.abs(self.errors).max():.1f}; intervals span {self.width:.1f} of "
            f"them."
        )
