"""What the loop needs of a fitted model, and the GP on a kernel that it fits by default."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ..numerics.covariance import Covariance
from ..numerics.inducing import choose_inducing
from ..numerics.kernels import Kernel
from ..numerics.linalg import chunks
from ..numerics.picks import Floats
from ..numerics.sparse import Observations, SparsePosterior
from ..numerics.streamed import Matrix
from ..runs.readings import Readings
from .screening.warp import YeoJohnson

EXACT_CANDIDATES = 1536
"""With more measured candidates than this, the posterior is sparse."""

LEAST_VARIANCE = 1e-14
_REPLICATES = 4
_LEADERS = 512
_SPREAD_OUT = 512


class Surrogate(Protocol):
    """A Gaussian posterior over true values, on a scale that maps monotonically to outcomes."""

    @property
    def covariance(self) -> Covariance:
        """The posterior covariance."""

    @property
    def luck(self) -> dict[int, float]:
        """The `luck_variances` of the rows that have readings."""

    @property
    def total_variance(self) -> float:
        """The variance of the readings, on the scale of `predict`."""

    def predict(self, X: Matrix) -> tuple[Floats, Floats]:
        """Return the mean and variance of the true value at each point."""

    def noise_at(self, features: Tensor) -> Tensor:
        """Return the noise of a run at each of the kernel's features."""

    def to_outcomes(self, values: Floats) -> Floats:
        """Map values on the scale of `predict` to outcomes."""


def luck_variances(readings: Readings, left_out: Floats, scale: float = 1.0) -> dict[int, float]:
    """Return extra variance against the winner's curse: ½ · leave-one-out variance / runs².

    ``scale`` turns a variance of the readings into one on the model's scale.
    There is none where the noise is known. Once some replicates show how much there is, it is at
    most four times that of the mean.
    """
    variances = 0.5 * left_out * readings.learned**2
    if readings.spare >= _REPLICATES:
        noise = readings.scatter.sum() / readings.spare * scale
        variances = np.minimum(variances, 4 * noise * readings.learned)
    return dict(zip(readings.rows.tolist(), variances, strict=True))


@dataclass(frozen=True)
class Prior:
    """A kernel, a constant mean and the noise of one run, on the warped scale."""

    kernel: Kernel
    mean: float
    noise: float


@dataclass(frozen=True)
class KernelSurrogate:
    """A `Surrogate` whose mean is ``prior.mean`` + k(x, anchors) @ ``coefficients``.

    It is exact on up to 1,536 candidates' readings, and sparse beyond.
    """

    prior: Prior
    covariance: Covariance
    coefficients: Tensor
    luck: dict[int, float]
    warp: YeoJohnson | None
    total_variance: float = 1.0

    @classmethod
    def given(
        cls, prior: Prior, X: Tensor, readings: Readings, warp: YeoJohnson | None = None
    ) -> "KernelSurrogate":
        """Return the posterior after the readings at points X."""
        y = X.new_tensor(readings.mean - prior.mean)
        data = Observations(X, y, X.new_tensor(readings.noise(prior.noise)))
        if len(readings) > EXACT_CANDIDATES:
            sparse = _sparse_posterior(prior, data)
            return cls(prior, sparse.covariance, sparse.coefficients(sparse.b), {}, warp)
        covariance = Covariance(prior.kernel).given(prior.kernel.embed(X), data.noise)
        W = covariance.rows(0)
        left_out = 1 / W.square().sum(0).cpu().numpy()
        return cls(prior, covariance, W.T @ (W @ y), luck_variances(readings, left_out), warp)

    def noise_at(self, features: Tensor) -> Tensor:
        """Return the noise of a run at each of the kernel's features."""
        return features.new_full((len(features),), self.prior.noise)

    def to_outcomes(self, values: Floats) -> Floats:
        """Map values on the scale of `predict` to outcomes."""
        return values if self.warp is None else self.warp.unwarp(torch.from_numpy(values)).numpy()

    @torch.no_grad()
    def mean(self, X: Matrix) -> Tensor:
        """Return the mean alone, which is far cheaper."""
        kernel, anchors = self.prior.kernel, self.covariance.anchors
        assert anchors is not None
        width = max(len(anchors), X.shape[1])
        slabs = (kernel.cross(kernel.embed(X[c]), anchors) for c in chunks(len(X), width))
        return torch.cat([K @ self.coefficients for K in slabs]) + self.prior.mean

    @torch.no_grad()
    def predict(self, X: Matrix, dtype: torch.dtype = torch.float64) -> tuple[Floats, Floats]:
        """Return the mean and variance of the true value at each point."""
        mean, variance = moments = np.empty((2, len(X)))
        coefficients = self.coefficients.to(dtype)
        for chunk in chunks(len(X), X.shape[1]):
            moments[:, chunk] = self.covariance.moments(X[chunk], coefficients).cpu().numpy()
        return mean + self.prior.mean, np.maximum(variance, LEAST_VARIANCE)


def _sparse_posterior(prior: Prior, data: Observations) -> SparsePosterior:
    """Make the leading candidates inducing points, and spread more over the rest."""
    kernel = prior.kernel
    Z = data.X[(data.y - data.noise.sqrt()).topk(_LEADERS).indices]
    rng = np.random.default_rng(0)
    start = Covariance(kernel).given(kernel.embed(Z), Z.new_zeros(len(Z)))
    more = choose_inducing(start, data.X, _SPREAD_OUT, 1e-3 * prior.noise, rng)
    Z = torch.cat([Z, data.X[more]])
    return replace(SparsePosterior.prior(kernel, kernel.embed(Z)), residual_noise=True).given(data)
