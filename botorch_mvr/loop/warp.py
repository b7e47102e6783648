"""A monotone map that makes outcomes look Gaussian."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

from ..numerics.picks import Floats

# Up to 2 the map is onto, so every bound maps back. Below 0.5 it would flatten the best outcomes
# so far that a forecast could no longer be seen to miss them.
_POWERS = (0.5, 2.0)


@dataclass(frozen=True)
class Warp:
    """Standardise, apply a Yeo-Johnson power, and standardise again."""

    centre: float
    spread: float
    power: float = 1.0
    shift: float = 0.0
    scale: float = 1.0

    @classmethod
    def fit(cls, y: Floats) -> "Warp":
        """Return the map of highest likelihood."""
        size = float(np.abs(y).max()) or 1.0
        centre, spread = float(np.median(y)), size * float((y / size).std())
        if spread <= 1e-14 * size:
            return cls(centre, size)
        z = (y - centre) / spread
        power = optimize.minimize_scalar(
            lambda p: -_likelihood(z, p), bounds=_POWERS, method="bounded", options={"xatol": 0.01}
        ).x
        power = round(float(power), 2)
        bent = stats.yeojohnson(z, power)
        return cls(centre, spread, power, float(bent.mean()), float(bent.std()))

    def __call__(self, y: Floats) -> Floats:
        """Map outcomes to the model's scale."""
        bent: Floats = stats.yeojohnson((y - self.centre) / self.spread, self.power)
        return (bent - self.shift) / self.scale

    def invert(self, z: Floats) -> Floats:
        """Map values on the model's scale back to outcomes."""
        bent = z * self.scale + self.shift
        size = special.inv_boxcox1p(np.abs(bent), np.where(bent >= 0, self.power, 2 - self.power))
        result: Floats = self.centre + self.spread * np.copysign(size, bent)
        return result


def _likelihood(z: Floats, power: float) -> float:
    jacobian = (power - 1) * np.copysign(np.log1p(np.abs(z)), z).mean()
    return float(jacobian - np.log(stats.yeojohnson(z, power).std()))
