"""A Gaussian posterior seen through a monotone map."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from botorch.posteriors import GPyTorchPosterior, TransformedPosterior
from gpytorch.distributions import MultivariateNormal
from linear_operator import to_linear_operator
from torch import Tensor

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(24)


class WarpedPosterior(TransformedPosterior, GPyTorchPosterior):
    """Samples and quantiles are exact, and moments come from Gauss-Hermite quadrature.

    Ax's analyses insist on a ``GPyTorchPosterior``, so it is one too.
    """

    _is_mt = False

    def __init__(self, posterior: GPyTorchPosterior, unwarp: Callable[[Tensor], Tensor]) -> None:
        super().__init__(posterior, unwarp)

    @cached_property
    def _moments(self) -> tuple[Tensor, Tensor]:
        mean, sd = self._posterior.mean[..., None], self._posterior.variance.sqrt()[..., None]
        values = self._sample_transform(mean + sd * mean.new_tensor(_NODES))
        weights = mean.new_tensor(_WEIGHTS / _WEIGHTS.sum())
        average = values @ weights
        return average, (values - average[..., None]).square() @ weights

    @property
    def mean(self) -> Tensor:
        """The ``batch_shape x q x 1`` means. The loop reports medians, ``quantile(0.5)``."""
        return self._moments[0]

    @property
    def variance(self) -> Tensor:
        """The ``batch_shape x q x 1`` variances."""
        return self._moments[1]

    def quantile(self, value: Tensor) -> Tensor:
        """Return each point's quantiles."""
        result: Tensor = self._sample_transform(self._posterior.quantile(value))
        return result

    @property
    def distribution(self) -> MultivariateNormal:
        """The Gaussian with these moments and the GP's correlations, for code that needs one."""
        ratio = (self.variance / self._posterior.variance).sqrt()
        covariance = self._posterior.distribution.lazy_covariance_matrix.to_dense()
        return MultivariateNormal(
            self.mean[..., 0], to_linear_operator(ratio * covariance * ratio.mT)
        )
