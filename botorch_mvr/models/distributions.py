"""The GPyTorch distributions that a `SparseGP` hands out."""

from collections.abc import Callable

import torch
from gpytorch.distributions import MultivariateNormal
from linear_operator import to_linear_operator
from linear_operator.operators import MatmulLinearOperator
from torch import Tensor

from ..numerics.fantasies import Fantasies, concatenate
from ..numerics.sparse import SparsePosterior

_DENSE_POINTS = 512  # With more points, callers mostly want variances: keep the matrix lazy.


def predictive(
    sparse: SparsePosterior, fantasies: Fantasies | None, prior: MultivariateNormal, X: Tensor
) -> MultivariateNormal:
    """Return the posterior at transformed points X, given the prior there."""
    features = sparse.kernel.embed(X)
    mean, phi, psi = sparse.predict(features)
    terms = [(phi, -1.0), (psi, 1.0)]
    if fantasies is not None:
        shift, chi = fantasies.update(features, phi, psi)
        mean, terms = mean + shift, [*terms, (chi, -1.0)]
    mean = prior.mean + mean.to(X.dtype)
    if X.shape[-2] <= _DENSE_POINTS:
        matrix = sparse.kernel.cross(features, features)
        for factor, sign in terms:
            matrix = matrix.add(factor @ factor.mT, alpha=sign)
        covariance = to_linear_operator(matrix.to(X.dtype))
    else:
        left = concatenate([factor.to(X.dtype) for factor, _ in terms], -1)
        signs = torch.cat([left.new_full(factor.shape[-1:], sign) for factor, sign in terms])
        covariance = prior.lazy_covariance_matrix + MatmulLinearOperator(left * signs, left.mT)
    return MultivariateNormal(mean, covariance.expand(*mean.shape, X.shape[-2]))


def scored_by(prior: MultivariateNormal, score: Callable[[Tensor], Tensor]) -> MultivariateNormal:
    """Return the prior with ``score`` as its ``log_prob``, also after a likelihood adds noise.

    A Gaussian likelihood builds its marginal from the class of its argument, so the score is
    carried by a class.
    """

    class Scored(MultivariateNormal):
        def log_prob(self, value: Tensor) -> Tensor:
            return score(value)

    return Scored(prior.mean, prior.lazy_covariance_matrix)
