"""What a model expected of a run, in a form that any model can give.

A forecast is the reading's quantiles at the normal scores `SCORES`, in the outcome's own units,
and then the share of its variance that is doubt about the true value rather than noise.
"""

from collections.abc import Callable

import numpy as np

from ..numerics.picks import Floats

_STEPS = np.array([0.5, 1, 1.5, 2, 3, 4, 6, 8, 16, 32])
SCORES = np.concatenate([-_STEPS[::-1], [0], _STEPS])
WIDTH = len(SCORES) + 1

Estimates = tuple[Floats, Floats, Floats]
"""The estimate, lower end and upper end for each point."""


def from_gaussians(
    mean: Floats, variance: Floats, noise: Floats, to_outcomes: Callable[[Floats], Floats]
) -> Floats:
    """Return ``n x WIDTH`` forecasts for Gaussian values that map monotonically to outcomes."""
    quantiles = to_outcomes(mean[:, None] + np.sqrt(variance + noise)[:, None] * SCORES)
    return np.column_stack([quantiles.clip(-1e300, 1e300), variance / (variance + noise)])


def negated(forecasts: Floats) -> Floats:
    """Return the forecasts of the outcome's negative."""
    return np.column_stack([-forecasts[:, -2::-1], forecasts[:, -1]])


def quantile(forecasts: Floats, score: float) -> Floats:
    """Return each forecast at one of `SCORES`; NaN where there is none."""
    return forecasts[:, SCORES.tolist().index(score)]


def standardised_errors(forecasts: Floats, values: Floats, noise: Floats) -> Floats:
    """Return each reading's normal score. A told ``noise`` replaces the one that was expected."""
    quantiles, doubt, runs = forecasts[:, :-1], forecasts[:, -1], np.arange(len(values))
    above = (quantiles < values[:, None]).sum(1).clip(1, len(SCORES) - 1)
    low, high = quantiles[runs, above - 1], quantiles[runs, above]
    slope = np.maximum(high - low, np.spacing(np.abs(low))) / (SCORES[above] - SCORES[above - 1])
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        errors = SCORES[above - 1] + (values - low) / slope
        return np.where(np.isnan(noise), errors, errors / np.sqrt(doubt + noise / slope**2))
