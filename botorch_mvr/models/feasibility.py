"""Where runs fail, so that what resembles a failure is tried less."""

from dataclasses import dataclass, replace

import numpy as np

from ..numerics.picks import Floats, Rows
from ..numerics.streamed import Matrix
from ..runs.plausibility import Mask
from ..runs.readings import Readings
from .modeller import Modeller
from .surrogate import KernelSurrogate

_SURE = 0.8


@dataclass(frozen=True)
class FeasibilityModel:
    """The chance that a run gives a value: ``rate`` + ``spread`` * the surrogate's mean.

    Attributes:
        usual: The chance at or above which a point is about as safe as most.
    """

    surrogate: KernelSurrogate | None = None
    rate: float = 1.0
    spread: float = 0.0
    usual: float = 0.0

    @classmethod
    def fit(
        cls, modeller: Modeller, at: Matrix, rows: Rows, worked: Mask, is_open: Rows
    ) -> "FeasibilityModel":
        """Regress success at ``rows`` on the features; ``is_open`` are some that may be run."""
        rate, spread = worked.mean(), worked.std()
        readings = Readings.merge(rows, (worked - rate) / spread)
        model = cls(modeller.regress(at, readings), rate, spread)
        # Strictly below, or rounding could leave no point as safe as the usual one.
        return replace(model, usual=min(_SURE, np.quantile(model(at[is_open]), _SURE)) - 1e-9)

    def __call__(self, at: Matrix) -> Floats:
        """Return the chance at each point."""
        if self.surrogate is None:
            return np.broadcast_to(self.rate, len(at))
        return (self.rate + self.spread * self.surrogate.mean(at).cpu().numpy()).clip(0.02, 1)
