"""Confidence bounds and variance decompositions for a user's exact or sparse GP."""

from typing import NamedTuple

import gpytorch
import numpy as np
import torch
from botorch.exceptions import UnsupportedError
from botorch.models import SingleTaskGP
from torch import Tensor

from .. import checks
from ..models import SparseGP
from ..models.deferred import raw_inputs
from ..models.kernels import Transformed, as_kernel
from ..models.latent import input_columns, read_latent
from ..numerics.estimator import Estimator, Points
from ..numerics.kernels import Kernel
from .assumptions import Assumptions
from .information import adaptive_multiplier

_COMPARED_POINTS = 256


class VarianceParts(NamedTuple):
    """The three parts that add up to the posterior variance (Vakili et al., 2021 and 2022).

    Attributes:
        projection: k - q, the worst squared error at unit norm of projecting onto the inducing
            points. It is zero for an exact GP.
        prediction: The worst squared error at unit norm of predicting from noise-free data.
        noise: τ²‖V‖², the variance that noise of variance τ² causes.
    """

    projection: Tensor
    prediction: Tensor
    noise: Tensor


@torch.no_grad()
def confidence_bounds(
    model: SingleTaskGP,
    X: Tensor,
    assumptions: Assumptions,
    *,
    simultaneous: bool = True,
    adaptive: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return lower and upper bounds on f that hold with probability at least 1 - δ.

    The model's inputs, noise level and inducing points must not depend on its outcomes, and nor
    may X. The bounds are centred on its posterior mean; for a `SparseGP` with automatic points, on
    that of the published formula with points that ignore the outcomes.

    Args:
        model: An unfitted ``SingleTaskGP`` or `SparseGP` with ``outcome_transform=None`` and the
            kernel and prior mean of ``assumptions``. Its noise level is the regulariser τ².
        X: ``M x d`` points.
        assumptions: What is known of f and the noise.
        simultaneous: Make all M intervals hold at once, rather than each by itself.
        adaptive: Allow inputs that were chosen from earlier outcomes, by using the wider bounds
            of Chowdhury and Gopalan (2017). Needs an exact GP and sub-Gaussian noise.
    """
    X = checks.points("X", X, input_columns(model))
    if hasattr(model, "outcome_transform"):
        raise UnsupportedError(
            f"The model's outcomes go through {type(model.outcome_transform).__name__}. Scaling "
            "them by their own values, or bending them, breaks the theorem; build the model with "
            "outcome_transform=None."
        )
    estimator = _estimator(model, assumptions.prior_mean)
    _require_the_stated_prior(model, estimator.prior.kernel, X, assumptions)
    if adaptive and not estimator.exact:
        raise UnsupportedError("Bounds for adaptively gathered data need an exact GP.")
    risk = assumptions.delta / (2 * len(X) if simultaneous else 2)
    gain = 0.5 * float((estimator.spectrum / estimator.regulariser).log1p().sum())

    def interval(at: Points) -> Tensor:
        if adaptive:
            multiplier = adaptive_multiplier(assumptions, gain, estimator.regulariser)
            width = multiplier * torch.stack(_parts(estimator, at)).sum(0).sqrt()
        else:
            width = assumptions.width(estimator, at, risk)
        return assumptions.prior_mean + estimator.mean(at) + torch.stack([-width, width])

    lower, upper = estimator.over(X, interval)
    return lower, upper


@torch.no_grad()
def variance_parts(model: SingleTaskGP, X: Tensor) -> VarianceParts:
    """Split an exact or sparse GP's variance at ``M x d`` points, in the kernel's units."""
    X, estimator = checks.points("X", X, input_columns(model)), _estimator(model, 0.0)
    return VarianceParts(*estimator.over(X, lambda at: torch.stack(_parts(estimator, at))))


def _parts(estimator: Estimator, at: Points) -> VarianceParts:
    parts = estimator.errors(at)
    noise = estimator.regulariser * parts.noise
    if estimator.exact:
        return VarianceParts(torch.zeros_like(noise), parts.projection + parts.prediction, noise)
    return VarianceParts(parts.projection, parts.prediction, noise)


def _estimator(model: SingleTaskGP, prior_mean: float) -> Estimator:
    plain = isinstance(model, SingleTaskGP) and type(model).forward is SingleTaskGP.forward
    if not plain or model.batch_shape or read_latent(model) is None:
        raise UnsupportedError(
            "The theorems cover one single-output SingleTaskGP or SparseGP with Gaussian noise, "
            f"not this {type(model).__name__}. A variational GP converts with to_sparse_gp."
        )
    noise = model.likelihood.noise
    if not len(model.train_targets):
        raise UnsupportedError("The model has no data.")
    if noise.min() != noise.max():
        raise UnsupportedError(
            "The theorems have one noise level for all runs, and variances estimated from the "
            "outcomes break them; give every row the same train_Yvar."
        )
    raw = raw_inputs(model)
    distinct = np.unique(raw.cpu().numpy(), axis=0, return_inverse=True, return_counts=True)
    X, group, runs = (torch.from_numpy(part).to(raw.device) for part in distinct)
    y = group.flatten().bincount(model.train_targets.double()) / runs - prior_mean
    kernel = Transformed(
        as_kernel(model.covar_module), lambda at: model.transform_inputs(at.to(raw))
    )
    Z = model.inducing_points_without_outcomes() if isinstance(model, SparseGP) else None
    return Estimator.fit(kernel, X, runs.double(), y, float(noise.max()), Z)


def _require_the_stated_prior(
    model: SingleTaskGP, kernel: Kernel, X: Tensor, assumptions: Assumptions
) -> None:
    probe = X[:: max(1, len(X) // _COMPARED_POINTS)].double()
    raw = model._original_train_inputs if model._has_transformed_inputs else model.train_inputs[0]
    probe = torch.cat([probe, raw[:_COMPARED_POINTS].double()])
    theirs, stated = (
        k.cross(k.embed(probe), k.embed(probe)) for k in (kernel, assumptions.kernel_for(probe))
    )
    if not torch.allclose(theirs, stated, rtol=1e-6, atol=1e-6 * float(stated.max())):
        raise UnsupportedError(
            "The model's kernel is not that of the assumptions: it was fitted, has other "
            "hyperparameters, or sits behind an input transform. Fitting a kernel to the "
            "outcomes breaks the theorem."
        )
    mean = model.mean_module
    constant = isinstance(mean, gpytorch.means.ConstantMean | gpytorch.means.ZeroMean)
    if not constant or not np.isclose(float(mean(raw[:1])), assumptions.prior_mean, 1e-6, 0):
        raise UnsupportedError(
            f"The model's mean is not the constant prior_mean={assumptions.prior_mean} of the "
            "assumptions. A mean fitted to the outcomes breaks the theorem."
        )
