"""Censored readings as Gaussian ones, by expectation propagation."""

import numpy as np
from scipy import special

from ...numerics.picks import Floats
from .left_out import Block

_SWEEPS = 12
_DAMPING = 0.7
_SETTLED = 0.02
_LEAST_PRECISION = 1e-4


def sites(block: Block, z: Floats, precision: Floats, sides: Floats) -> tuple[Floats, Floats]:
    """Return values and precisions, with a Gaussian stand-in for each censored run.

    A run with side s = ±1 has the likelihood Φ(s (f - z) / τ), for noise τ² = 1 / precision. Its
    stand-in gives f the same posterior mean and variance as that does.
    """
    at = np.flatnonzero(sides)
    limit, noise, side = z[at], 1 / precision[at], sides[at]
    z, precision, last = z.copy(), precision.copy(), np.full(len(at), np.inf)
    precision[at] = precision[at].clip(max=4)
    for sweep in range(_SWEEPS):
        moments = block.with_replicates(z, precision, *block.without_candidate(z, precision))
        mean, variance = (part[at] for part in moments)
        if np.abs(mean - last).max() < _SETTLED:
            break
        sd, last = np.sqrt(variance + noise), mean
        u = (side * (mean - limit) / sd).clip(-30, 6)
        hazard = np.sqrt(2 / np.pi) / special.erfcx(-u / np.sqrt(2))
        shrink = hazard * (u + hazard)
        new = (shrink / (sd**2 - shrink * variance)).clip(_LEAST_PRECISION)
        step = _DAMPING if sweep else 1.0
        pull = step * new * (mean + side * sd / (u + hazard)) + (1 - step) * precision[at] * z[at]
        precision[at] += step * (new - precision[at])
        z[at] = pull / precision[at]
    return z, precision
