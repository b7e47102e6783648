"""The sparse bound on minibatches, with its gradient by the kernel in closed form."""

import torch
from torch import Tensor

from .linalg import cholesky, float32_is_ieee, inner_products, invert, plus_diagonal
from .sparse import Observations, SparsePosterior

_SINGLE = 3e3  # Products run in float32 while whitening magnifies rounding by less than this.


class RunningSums:
    """Averages of the sums A and b over recent minibatches, which give the posterior mean.

    Args:
        fresh: The weight of the newest minibatch.
        fraction: A minibatch's share of all rows.
    """

    def __init__(self, fresh: float, fraction: float) -> None:
        self._fresh, self._fraction, self._steps = fresh, fraction, 0
        self._A = self._b = torch.zeros((), dtype=torch.float64)

    def step(self, prior: SparsePosterior, data: Observations) -> tuple[Tensor, Tensor]:
        """Take in a minibatch, and return each row's misfit (y - φᵀmean)² + k - φᵀφ.

        The misfit is differentiable with φ held fixed. The second result has the gradient that
        flows through φ to the mean of misfit / (2 noise).
        """
        kernel, features = prior.kernel, prior.kernel.embed(data.X)
        diagonal, inverse = kernel.diagonal(features), invert(prior.root.detach())
        peak = float(diagonal.detach().max())
        single = 1e-8 < peak < 1e8 and float(inverse.abs().max()) * peak**0.5 < _SINGLE
        dtype = torch.float32 if single and float32_is_ieee(inverse.device) else torch.float64
        cross, inner = kernel.cross(features, prior.Z, dtype), kernel.cross(prior.Z, prior.Z, dtype)
        with torch.no_grad():
            inverse = inverse.masked_fill(inverse.abs() < 1e-12 * peak**-0.5, 0).to(dtype)
            phi, typical = inner_products(cross, inverse), data.noise.mean()
            weighted = phi.T * (typical / data.noise).to(dtype)
            gram = inner_products(weighted, phi.T)
            mean = self._mean(gram, weighted @ data.y.to(dtype), typical).to(dtype)
            fitted = phi @ mean
            error, size = data.y.to(dtype) - fitted, -1 / (float(typical) * len(phi))
            by_phi = torch.addr(weighted.T, error * (typical / data.noise).to(dtype), mean)
            by_root = torch.addr(gram, mean, weighted @ error).tril_()
            by_root.diagonal().mul_(0.5)
            by_cross = inner_products(by_phi, inverse.T)
            by_inner = inner_products(inner_products(inverse.T, by_root.T), inverse.T)
        misfit = (data.y - fitted).square() + diagonal - phi.square().sum(-1)
        return misfit, size * (
            cross.flatten() @ by_cross.flatten() - inner.flatten() @ by_inner.flatten()
        )

    def _mean(self, A: Tensor, b: Tensor, noise: Tensor) -> Tensor:
        self._steps += 1
        share = max(self._fresh, 1 / self._steps)
        self._A, self._b = (
            old + share * (new.double() - old) for old, new in ((self._A, A), (self._b, b))
        )
        # The prior counts for as much as it would against the rows that the sums remember.
        ridge = noise * max(share / 2, self._fraction)
        return torch.cholesky_solve(self._b[:, None], cholesky(plus_diagonal(self._A, ridge)))[:, 0]
