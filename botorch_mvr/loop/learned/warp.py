"""A monotone map that makes outcomes look Gaussian."""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from ...numerics.picks import Floats

# Up to 2 the map is onto, so every bound maps back. Near 0 it would flatten the best outcomes so
# far that a forecast could no longer be seen to miss them.
_POWERS = (0.25, 2.0)


class Warp(NamedTuple):
    """Standardise, apply a Yeo-Johnson power, and standardise again.

    The fields may be arrays, with a warp for each value.
    """

    centre: Any
    spread: Any
    power: Any = 1.0
    shift: Any = 0.0
    scale: Any = 1.0

    @classmethod
    def fit(cls, y: Floats) -> "Warp":
        """Return the map of highest likelihood."""
        size = float(np.abs(y).max()) or 1.0
        centre, spread = float(np.median(y)), size * float((y / size).std())
        if spread <= 1e-14 * size:
            return cls(centre, size)

        def misfit(power: float) -> float:
            warp = cls(centre, spread, power)
            return float(np.log(warp(y).std()) - np.log(spread * warp.slope(y)).mean())

        best = optimize.minimize_scalar(misfit, bounds=_POWERS, options={"xatol": 0.01})
        power = round(float(best.x), 2)
        bent = cls(centre, spread, power)(y)
        return cls(centre, spread, power, float(bent.mean()), float(bent.std()))

    def _exponent(self, z: Floats) -> Floats:
        return np.where(z >= 0, self.power, 2 - self.power)

    def __call__(self, y: Floats) -> Floats:
        """Map outcomes to the model's scale."""
        z = (y - self.centre) / self.spread
        bent = np.copysign(special.boxcox1p(np.abs(z), self._exponent(z)), z)
        return np.asarray((bent - self.shift) / self.scale)

    def slope(self, y: Floats) -> Floats:
        """Return the map's derivative."""
        z = (y - self.centre) / self.spread
        return np.asarray((1 + np.abs(z)) ** (self._exponent(z) - 1) / (self.spread * self.scale))

    def invert(self, z: Floats) -> Floats:
        """Map values on the model's scale back to outcomes."""
        bent = z * self.scale + self.shift
        power = np.maximum(self._exponent(bent), 1e-100)
        with np.errstate(over="ignore"):  # Several times quicker than SciPy's inv_boxcox1p.
            size = np.expm1(np.log1p(power * np.abs(bent)) / power)
        return np.asarray(self.centre + self.spread * np.copysign(size, bent))
