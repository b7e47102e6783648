"""Predictions at a fraction of the cost, and how far they may be off.

Products in float32 run up to four times as fast. Their rounding errors are sums of hundreds of
small terms, which a worst-case bound overstates a thousandfold. So the errors are measured, on a
sample that includes the readings, and given a wide margin.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..numerics.additive import WithEffects
from ..numerics.picks import Floats
from ..numerics.streamed import Matrix
from .surrogate import LEAST_VARIANCE, KernelSurrogate

_MARGIN = 64.0  # Times the sample's worst error.
_STORED = 2.0**-22  # Covers rounding to float32, relatively.
_USEFUL = 0.25  # The most slack, beside a small variance or its root, that still tells rows apart.


@dataclass(frozen=True)
class Rough:
    """Upper bounds on a surrogate's moments, in float32 and high by at most twice some slack."""

    surrogate: KernelSurrogate
    dtype: torch.dtype = torch.float64
    mean_slack: float = 0.0
    variance_slack: float = 0.0

    @classmethod
    def of(cls, surrogate: KernelSurrogate, typical: Tensor, measured: Tensor) -> "Rough":
        """Compute in float32 if that is close enough at these points; otherwise only store so."""
        if not isinstance(surrogate.prior.kernel, WithEffects):
            return cls(surrogate)
        X = torch.cat([typical, measured])
        exact, quick = (np.stack(surrogate.predict(X, t)) for t in (torch.float64, torch.float32))
        of_mean, of_variance = _MARGIN * np.abs(quick - exact).max(1)
        small = np.quantile(exact[1, : len(typical)], 0.02)
        if of_variance < _USEFUL * small and of_mean < _USEFUL * small**0.5:
            return cls(surrogate, torch.float32, of_mean, of_variance)
        return cls(surrogate)

    def predict(self, X: Matrix) -> NDArray[np.float32]:
        """Return the ``2 x n`` upper bounds on means and variances."""
        moments = np.stack(self.surrogate.predict(X, self.dtype)) + self._slack
        return np.asarray(moments + _STORED * np.abs(moments), np.float32)

    def least(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the lower bounds that go with those."""
        low = [
            v - 2 * (s + _STORED * np.abs(v))
            for v, s in zip((mean, variance), self._slack, strict=True)
        ]
        return low[0], np.maximum(low[1], LEAST_VARIANCE)

    @property
    def _slack(self) -> Floats:
        return np.array([[self.mean_slack], [self.variance_slack]])
