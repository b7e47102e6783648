"""Read the latent GP out of a BoTorch model, so that predictions can bypass the model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import gpytorch
import torch
from botorch.exceptions import UnsupportedError
from botorch.models import ModelListGP
from botorch.models.approximate_gp import ApproximateGPyTorchModel
from botorch.models.gpytorch import BatchedMultiOutputGPyTorchModel, GPyTorchModel
from botorch.models.model import Model
from botorch.models.transforms.outcome import (
    Bilog,
    ChainedOutcomeTransform,
    Log,
    Power,
    Standardize,
)
from gpytorch.kernels import GridKernel, InducingPointKernel
from gpytorch.lazy import LazyEvaluatedKernelTensor
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood, GaussianLikelihood
from gpytorch.models import ApproximateGP, ExactGP
from gpytorch.variational import VariationalStrategy
from torch import Tensor

from ..numerics.covariance import Covariance
from ..numerics.linalg import cholesky, plus_diagonal
from .deferred import raw_inputs
from .gaussian import PosteriorKernel
from .kernels import Transformed, as_kernel
from .screening.warp import YeoJohnson
from .sparse_gp import SparseGP

_STOCK_POSTERIORS = (
    GPyTorchModel.posterior,
    BatchedMultiOutputGPyTorchModel.posterior,
    ApproximateGPyTorchModel.posterior,
)


@dataclass(frozen=True)
class Latent:
    """A model's posterior covariance on the user's points, in the model's own units.

    Attributes:
        noise: The noise of a new run at each of some features.
        scale: What turns these variances into the user's units.
        jitter: What the model adds to each variance, apart from noise.
    """

    covariance: Covariance
    noise: Callable[[Tensor], Tensor]
    scale: float = 1.0
    jitter: float = 0.0

    def given(self, X_pending: Tensor | None) -> Covariance:
        """Return the covariance once the pending runs are in."""
        if X_pending is None or not len(X_pending):
            return self.covariance
        features = self.covariance.kernel.embed(X_pending)
        return self.covariance.given(features, self.noise(features))


def as_model(model: Model | ApproximateGP) -> Model:
    """Wrap a bare GPyTorch ``ApproximateGP``, and unwrap a list of one model."""
    if isinstance(model, ModelListGP) and len(model.models) == 1:
        return as_model(model.models[0])
    if isinstance(model, Model):
        return model
    if isinstance(model, ApproximateGP) and hasattr(model, "likelihood"):
        return ApproximateGPyTorchModel(model, model.likelihood)
    raise UnsupportedError(
        f"Expected a BoTorch model, but got a {type(model).__name__}. A GPyTorch ApproximateGP "
        "needs its noise: pass ApproximateGPyTorchModel(model, likelihood)."
    )


def latent_of(model: Model, like: Tensor) -> Latent:
    """Return the latent GP of any single-output model with a Gaussian posterior."""
    if model.num_outputs != 1:
        raise UnsupportedError(
            f"The model has {model.num_outputs} outputs; choose one with model.subset_output."
        )
    direct = read_latent(model)
    if direct is not None:
        return direct
    dtype = next((p.dtype for p in model.parameters() if p.is_floating_point()), like.dtype)
    kernel = PosteriorKernel(model, dtype)
    return Latent(Covariance(kernel), kernel.noise)


@torch.no_grad()
def read_latent(model: Model) -> Latent | None:
    """Return the latent GP if the model is a plain exact, sparse or variational one."""
    if type(model).posterior not in _STOCK_POSTERIORS or model.num_outputs != 1:
        return None
    model.eval()
    scale = _outcome_scale(getattr(model, "outcome_transform", None))
    one_to_many = any(getattr(module, "is_one_to_many", False) for module in model.modules())
    noise = _noise_of_a_new_run(model.likelihood)
    if scale is None or noise is None or one_to_many:
        return None
    jitter = 0.0
    if isinstance(model, SparseGP):
        covariance, dtype = model.latent_covariance(), model.inducing_points.dtype
    elif isinstance(model, ExactGP) and type(model).__call__ is ExactGP.__call__:
        covariance, dtype = _exact(model), model.train_targets.dtype
    elif isinstance(model, ApproximateGPyTorchModel):
        strategy = model.model.variational_strategy
        if type(strategy) is not VariationalStrategy:
            return None
        covariance, jitter = _variational(strategy), strategy.jitter_val
        dtype = strategy.inducing_points.dtype
    else:
        return None
    if covariance is None:
        return None
    # Input transforms convert themselves to their argument's type, so hand them the model's.
    kernel = Transformed(covariance.kernel, lambda X: model.transform_inputs(X.to(dtype)))
    return Latent(
        replace(covariance, kernel=kernel),
        lambda features: features.new_full(features.shape[:-1], noise + jitter),
        scale,
        jitter,
    )


def prior_module(gp: gpytorch.models.GP, X: Tensor) -> gpytorch.kernels.Kernel | None:
    """Return the kernel if all that ``forward`` does for its covariance is to call it on X."""
    prior = gp.forward(X).lazy_covariance_matrix
    if type(prior) is not LazyEvaluatedKernelTensor or prior.params or len(prior.shape) > 2:
        return None
    module = prior.kernel
    if any(isinstance(part, InducingPointKernel | GridKernel) for part in module.modules()):
        return None  # These predict by rules of their own.
    seen = X if module.active_dims is None else X[..., module.active_dims]
    return module if torch.equal(prior.x1, seen) and torch.equal(prior.x2, seen) else None


def _exact(model: ExactGP) -> Covariance | None:
    X = model.train_inputs[0]
    if model.train_targets.ndim > 1 or model.train_targets.isnan().any():
        return None
    module = prior_module(model, X)
    if module is None:
        return None
    prior = Covariance(as_kernel(module))
    if not len(X):
        return prior
    return prior.given(prior.kernel.embed(X), model.likelihood.noise.double().expand(len(X)))


def _variational(strategy: VariationalStrategy) -> Covariance | None:
    module = prior_module(strategy.model, strategy.inducing_points)
    if module is None:
        return None
    strategy(strategy.inducing_points[:1])  # An untrained strategy sets itself up on first use.
    q = strategy.variational_distribution
    if not isinstance(q, gpytorch.distributions.MultivariateNormal) or q.batch_shape:
        return None
    kernel = as_kernel(module)
    Z = kernel.embed(strategy.inducing_points)
    root = cholesky(plus_diagonal(kernel.cross(Z, Z), strategy.jitter_val))
    return Covariance.from_inducing(kernel, Z, root, q.covariance_matrix.double())


def _noise_of_a_new_run(likelihood: Any) -> float | None:
    """Return what ``posterior(observation_noise=True)`` adds, if that is one number."""
    if type(likelihood) is GaussianLikelihood and likelihood.noise.numel() == 1:
        return float(likelihood.noise)
    if type(likelihood) is FixedNoiseGaussianLikelihood and likelihood.noise.ndim == 1:
        return float(likelihood.noise.mean().nan_to_num() + likelihood.second_noise)
    return None


def _outcome_scale(transform: Any) -> float | None:
    """Return the factor on variances of the linear transforms that lie next to the GP."""
    steps = [] if transform is None else [transform]
    if isinstance(transform, ChainedOutcomeTransform):
        steps = list(transform.values())
    scale = 1.0
    for step in reversed(steps):
        if type(step) in (Log, Power, Bilog, YeoJohnson):
            break
        if type(step) is not Standardize or step.stdvs.numel() != 1:
            return None
        scale *= float(step.stdvs) ** 2
    return scale


def input_columns(model: Model) -> int | None:
    """Return how many columns the model takes, if its training inputs tell."""
    if isinstance(model, ApproximateGPyTorchModel) and not hasattr(model, "input_transform"):
        Z = getattr(model.model.variational_strategy, "inducing_points", None)
        return None if Z is None else int(Z.shape[-1])
    if not isinstance(model, ExactGP) or hasattr(model, "_task_feature"):
        return None  # A multi-task model takes points with or without the task column.
    return int(raw_inputs(model).shape[-1])
