"""Forecasts made before runs, and how wide their errors say that intervals must be."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...numerics.picks import Floats
from ..ledger import Ledger
from .warp import Warp

_CHECKED = 16
_LEAST_WIDTH = 3.0
_RISK = 0.05  # That a correct model's interval misses anywhere in the pool.
_HEADROOM = 1.25  # The pool holds worse surprises than the few runs that were forecast.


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
    def width(self) -> float:
        """The intervals' half-width in standard deviations: as many as forecasts have needed."""
        simultaneous = float(-special.ndtri(_RISK / self.candidates))
        if not len(self.errors):
            return max(_LEAST_WIDTH, simultaneous)
        spread = max(1.0, float(np.sqrt(np.mean(self.errors**2))))
        worst = float(np.abs(self.errors).max())
        return max(_LEAST_WIDTH, simultaneous * spread, _HEADROOM * worst)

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
