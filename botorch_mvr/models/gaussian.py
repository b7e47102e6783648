"""Covariance and noise of any BoTorch model, from its ``posterior`` method alone."""

from collections.abc import Callable
from dataclasses import dataclass

import gpytorch
import torch
from botorch.acquisition.objective import PosteriorTransform, ScalarizedPosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior, Posterior, PosteriorList, TransformedPosterior
from gpytorch.distributions import MultivariateNormal
from torch import Tensor

from .kernels import TiledKernel

_TILE = 384  # A tile's joint posterior also holds the two blocks that nobody asked for.


def joint_covariance(
    model: Model, X: Tensor, *, noisy: bool = False, transform: PosteriorTransform | None = None
) -> Tensor:
    """Return the ``... x q x t x q x t`` covariance of t outputs at q points, in float64.

    Behind a non-linear outcome transform this is the covariance of the GP underneath.
    """
    posterior = model.posterior(X, observation_noise=noisy, posterior_transform=transform)
    blocks = [_by_point_and_output(part) for part in _gaussians(posterior)]
    q, outputs = X.shape[-2], sum(block.shape[-1] for block in blocks)
    _require_one_to_one(blocks[0].shape[-2], q)
    if len(blocks) == 1:
        return blocks[0].double()
    result = blocks[0].new_zeros(*blocks[0].shape[:-4], q, outputs, q, outputs).double()
    start = 0
    for block in blocks:
        span = slice(start, start + block.shape[-1])
        result[..., span, :, span] = block
        start = span.stop
    return result


def latent_mean(model: Model, X: Tensor, transform: PosteriorTransform | None = None) -> Tensor:
    """Return the ``... x q`` means of one output, beneath any non-linear outcome transform."""
    weights = X.new_ones(1)
    if transform is not None and type(transform) is ScalarizedPosteriorTransform:
        weights, transform = transform.weights, None
    with gpytorch.settings.skip_posterior_variances():
        parts = _gaussians(model.posterior(X, posterior_transform=transform))
    means = torch.cat([g.mean if len(g.event_shape) > 1 else g.mean[..., None] for g in parts], -1)
    return means @ weights.to(means)


def unwarping(posterior: Posterior) -> Callable[[Tensor], Tensor]:
    """Return the map from the Gaussian beneath a posterior to its outcomes."""
    if not isinstance(posterior, TransformedPosterior):
        return lambda values: values
    inner, outer = unwarping(posterior._posterior), posterior._sample_transform
    return lambda values: outer(inner(values))


def _require_one_to_one(predicted: int, asked: int) -> None:
    if predicted != asked:
        raise UnsupportedError(
            f"The model predicts {predicted} points when asked for {asked}, as it does with "
            "InputPerturbation or AppendFeatures. Variance reduction needs one for each: give "
            "MaxVarianceReduction an ExpectationPosteriorTransform, or drop that input transform."
        )


def _gaussians(posterior: Posterior) -> list[MultivariateNormal]:
    if isinstance(posterior, TransformedPosterior):
        return _gaussians(posterior._posterior)
    if isinstance(posterior, PosteriorList):
        return [gaussian for part in posterior.posteriors for gaussian in _gaussians(part)]
    if isinstance(posterior, GPyTorchPosterior):
        return [posterior.distribution]
    raise UnsupportedError(
        f"Variance reduction needs a Gaussian posterior, but got a {type(posterior).__name__}."
    )


def _by_point_and_output(gaussian: MultivariateNormal) -> Tensor:
    matrix: Tensor = gaussian.lazy_covariance_matrix.to_dense()
    q, t = (*gaussian.event_shape, 1)[:2]
    if getattr(gaussian, "_interleaved", True):
        return matrix.reshape(*matrix.shape[:-2], q, t, q, t)
    return matrix.reshape(*matrix.shape[:-2], t, q, t, q).transpose(-4, -3).transpose(-2, -1)


@dataclass(frozen=True)
class PosteriorKernel(TiledKernel):
    """A single-output model's posterior covariance, used as a prior for the picks."""

    model: Model
    dtype: torch.dtype

    def tile(self, A: Tensor, B: Tensor) -> tuple[int, int]:
        """Return the most rows of A and of B in one tile."""
        return _TILE, _TILE

    def pairs(self, A: Tensor, B: Tensor) -> Tensor:
        """Return the covariances on one tile."""
        joint = joint_covariance(self.model, torch.cat([A, B]).to(self.dtype))
        return joint[: len(A), 0, len(A) :, 0]

    def singles(self, A: Tensor, noisy: bool = False) -> Tensor:
        """Return the variances, without the floor that ``posterior.variance`` puts on them."""
        posterior = self.model.posterior(A.to(self.dtype), observation_noise=noisy)
        variance: Tensor = _gaussians(posterior)[0].lazy_covariance_matrix.diagonal()
        _require_one_to_one(variance.shape[-1], len(A))
        if variance.ndim > 1:
            raise UnsupportedError(
                f"The model is a batch of {variance.shape[:-1].numel()} models (fantasies or an "
                "ensemble), so it has no single variance. Use MaxVarianceReduction with "
                "optimize_acqf_discrete, which averages over an ensemble."
            )
        return variance

    def noise(self, A: Tensor) -> Tensor:
        """Return the variance that observation noise adds at each point."""
        latent = self.diagonal(A)
        noisy = torch.cat([self.singles(a, noisy=True) for a in A.split(1024)])
        return (noisy - latent).clamp_min(10 * torch.finfo(self.dtype).eps * latent)
