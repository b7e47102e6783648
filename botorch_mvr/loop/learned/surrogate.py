"""The loop's GP posterior: exact on a few thousand candidates' readings, sparse beyond."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...numerics.covariance import Covariance
from ...numerics.inducing import choose_inducing
from ...numerics.linalg import chunks
from ...numerics.picks import Floats
from ...numerics.sparse import Observations, SparsePosterior
from ...numerics.streamed import Matrix
from ..readings import Readings
from .priors import Prior

EXACT_CANDIDATES = 1536
"""With more measured candidates than this, the posterior is sparse."""

_AGREEING = 3  # This many replicates that all agree show that there is no noise.
_LEADERS = 512
_SPREAD_OUT = 512


@dataclass(frozen=True)
class Surrogate:
    """A posterior whose mean is ``prior.mean`` + k(x, anchors) @ ``coefficients``.

    Attributes:
        unconfirmed: For each row with a reading, a variance for its having been luckier than the
            noise allows: half of what the other candidates leave open, over its runs squared.
    """

    prior: Prior
    covariance: Covariance
    coefficients: Tensor
    unconfirmed: dict[int, float]

    @classmethod
    def given(cls, prior: Prior, X: Tensor, readings: Readings) -> "Surrogate":
        """Return the posterior after the readings at points X."""
        y = X.new_tensor(readings.mean - prior.mean)
        data = Observations(X, y, X.new_tensor(readings.noise(prior.noise)))
        if len(readings) > EXACT_CANDIDATES:
            sparse = _sparse_posterior(prior, data)
            return cls(prior, sparse.covariance, sparse.coefficients(sparse.b), {})
        covariance = Covariance(prior.kernel).given(prior.kernel.embed(X), data.noise)
        W = covariance.rows(0)
        left_out = 1 / W.square().sum(0).cpu().numpy()
        exact = (readings.runs - 1).sum() >= _AGREEING and readings.scatter.sum() < 1e-20
        doubts = 0.5 * left_out * readings.learned**2 * (not exact)
        return cls(
            prior, covariance, W.T @ (W @ y), dict(zip(readings.rows.tolist(), doubts, strict=True))
        )

    def predict(self, X: Matrix) -> tuple[Floats, Floats]:
        """Return the mean and variance of the true value at each point."""
        mean, variance = moments = np.empty((2, len(X)))
        for chunk in chunks(len(X), max(len(self.coefficients), X.shape[1])):
            found = self.covariance.moments(self.prior.kernel.embed(X[chunk]), self.coefficients)
            moments[:, chunk] = torch.stack(found).cpu().numpy()
        return mean + self.prior.mean, np.maximum(variance, 1e-14)


def _sparse_posterior(prior: Prior, data: Observations) -> SparsePosterior:
    """Make the leading candidates inducing points, and spread more over the rest."""
    kernel = prior.kernel

    def noiseless(Z: Tensor) -> Covariance:
        return Covariance(kernel).given(kernel.embed(Z), Z.new_zeros(len(Z)))

    Z = data.X[(data.y - data.noise.sqrt()).topk(_LEADERS).indices]
    rng = np.random.default_rng(0)
    more = choose_inducing(noiseless(Z), data.X, _SPREAD_OUT, 1e-3 * prior.noise, rng)
    Z = torch.cat([Z, data.X[more]])
    # What the inducing points miss of a candidate does not average out over its replicates.
    missed = noiseless(Z).variance(kernel.embed(data.X)).clamp_min(0)
    widened = Observations(data.X, data.y, data.noise + missed)
    return SparsePosterior.prior(kernel, kernel.embed(Z)).given(widened)
