"""Tests of whether a round's data could have come from the stated assumptions."""

import math

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from ...bounds import Assumptions
from ...numerics.estimator import Estimator
from ...numerics.picks import Floats, Rows
from ...runs.readings import Readings

FALSE_ALARM = 1e-4
"""The most often that one round's tests reject true assumptions."""

_REGULARISERS = 13
_POOLED = 16
_RISK = FALSE_ALARM / (2 * _REGULARISERS + 2)


def contradiction(
    assumptions: Assumptions, estimator: Estimator, rows: Rows, y: Floats, noise: Floats
) -> str:
    """Say which assumption the runs contradict, or return ""; y is less the prior mean."""
    B, R = assumptions.rkhs_norm, assumptions.noise_scale
    if _told_noise_is_too_large(assumptions, noise[~np.isnan(noise)]):
        return f"a run's noise was told as {np.nanmax(noise) ** 0.5:.3g}, above noise_scale={R:.3g}"
    readings = Readings.merge(rows, y)
    if _replicates_disagree(assumptions, readings, rows, y):
        spread = math.sqrt(readings.scatter.sum() / (len(y) - len(readings)))
        return f"replicates scatter by {spread:.3g}, more than noise_scale={R:.3g} allows"
    spectrum, loads, missed = estimator.spectrum, estimator.loads, estimator.lambda_max**0.5
    implied, misfit, total = 0.0, False, float(y @ y)
    for regulariser in float(spectrum[-1]) * np.logspace(-9, 0, _REGULARISERS) + 1e-300:
        shrink, tau = 1 / (spectrum + regulariser), math.sqrt(regulariser)
        # Shrinking never lengthens f, so a long fit needs a long f, or much noise.
        fitted = float((loads * shrink).norm()) - _noise_norm(assumptions, spectrum * shrink**2)
        implied = max(implied, fitted / (1 + missed / (2 * tau)))
        left = total - float((loads * shrink).square() @ (spectrum + 2 * regulariser))
        allowed = B * (tau / 2 + missed) + _noise_norm(assumptions, loads.new_ones(len(y)))
        misfit |= left > allowed**2 + 1e-6 * total
    if implied > B * (1 + 1e-6):
        return (
            f"with noise_scale={R:.3g} the data imply an RKHS norm of at least {implied:.3g}, "
            f"more than rkhs_norm={B:.3g}"
        )
    if misfit:
        return (
            f"no function within rkhs_norm={B:.3g} comes as close to the data as "
            f"noise_scale={R:.3g} requires"
        )
    return ""


def _told_noise_is_too_large(assumptions: Assumptions, variances: Floats) -> bool:
    """Judge told variances as estimates, which may rest on as few as two replicates.

    A sample variance is a mean of squared contrasts, so its tail is no heavier than that of one.
    A variance that several runs share counts as pooled from so many, up to 16.
    """
    estimates, runs = np.unique(variances, return_counts=True)
    if not len(estimates) or not assumptions.noise_scale:
        return bool(estimates.any())
    freedom = np.minimum(runs, _POOLED)
    ratio = max(float(np.average(estimates, weights=freedom)) / assumptions.noise_scale**2, 1.0)
    if assumptions.light_tail is None:  # By Chernoff's bound on a chi-squared variable.
        return bool(freedom.sum() * (ratio - 1 - math.log(ratio)) > -2 * math.log(_RISK))
    return ratio > 1 / _RISK  # By Markov's inequality.


def _noise_norm(assumptions: Assumptions, variances: Tensor) -> float:
    """Bound ‖Mε‖, where MᵀM has the eigenvalues ``variances``."""
    if assumptions.light_tail is not None:
        return (
            assumptions.noise_quantile(_RISK / (2 * len(variances))) * float(variances.sum()) ** 0.5
        )
    L = -math.log(_RISK)  # The tail bound of Hsu, Kakade and Zhang (2012).
    squared = variances.sum() + 2 * variances.norm() * math.sqrt(L) + 2 * variances.max() * L
    return assumptions.noise_scale * math.sqrt(squared)


def _replicates_disagree(
    assumptions: Assumptions, readings: Readings, rows: Rows, y: Floats
) -> bool:
    spare = len(y) - len(readings)
    if not spare:
        return False
    if assumptions.light_tail is None:
        allowed = _noise_norm(assumptions, torch.ones(spare, dtype=torch.float64))
        return bool(readings.scatter.sum() > allowed**2 + 1e-20 * (y @ y))
    # By Chebyshev's inequality, at most a quarter of disjoint pairs differ by over √8 R.
    order = np.argsort(rows, kind="stable")
    first, second = order[: len(y) - 1 : 2], order[1::2]
    gaps = np.abs(y[first] - y[second])[rows[first] == rows[second]]
    wide = np.count_nonzero(gaps > 8**0.5 * assumptions.noise_scale)
    return bool(stats.binom.sf(wide - 1, len(gaps), 0.25) < _RISK)
