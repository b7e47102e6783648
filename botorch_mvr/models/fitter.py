"""The most probable hyperparameters of any GPyTorch kernel, given readings on a unit scale."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import gpytorch
import numpy as np
import torch
from botorch.optim.utils import get_parameters_and_bounds
from scipy import optimize
from threadpoolctl import ThreadpoolController
from torch import Tensor

from ..numerics.picks import Floats, Rows
from ..numerics.sparse import Observations
from ..runs.readings import Readings
from .composite import log_likelihood
from .kernels import as_kernel

NOISE = 0.05
"""The noise of a run, as a share of the outcomes' variance, before any is seen."""

NOISE_SPREAD = 2.0
"""The prior standard deviation of its logarithm."""

NOISE_LIMITS = (1e-5, 4.0)
_FITTED_CANDIDATES = 640


def log_posterior(
    kernel: gpytorch.kernels.Kernel, X: Tensor, readings: Readings
) -> Callable[[Tensor, Tensor], Tensor]:
    """Return log p(all runs, hyperparameters), up to a constant, by the mean and the log noise.

    X has a row for each reading. The means of replicates enter a GP likelihood. Their scatter S,
    with k spare runs, tells of the noise τ² alone, and adds -(k log τ² + S / τ²) / 2.
    """
    y, learned, known = map(
        X.new_tensor, (readings.mean, readings.learned, np.nan_to_num(readings.known))
    )
    spare, scatter = int((readings.runs - 1) @ (readings.learned > 0)), readings.scatter.sum()
    priors = list(kernel.named_priors())

    def density(mean: Tensor, log_noise: Tensor) -> Tensor:
        noise, z = log_noise.exp(), (log_noise - math.log(NOISE)) / NOISE_SPREAD
        misfit = z * z + mean * mean
        if spare:
            misfit = misfit + spare * log_noise + float(scatter) / noise
        data = Observations(X, y - mean, known.addcmul(learned, noise))
        total = log_likelihood(as_kernel(kernel), data).sub(misfit, alpha=0.5)
        return sum((prior.log_prob(at(part)).sum() for _, part, prior, at, _ in priors), total)

    return density


@torch.enable_grad()
def fit(
    kernel: gpytorch.kernels.Kernel, X: Tensor, readings: Readings, most: int | None = None
) -> tuple[float, float]:
    """Fit the kernel in place by L-BFGS, and return the constant mean and the noise of one run.

    X has a row for each reading. Of many candidates, ``most`` are used, by default 640.
    """
    used = _worth_fitting(readings.runs, most or _FITTED_CANDIDATES)
    readings, points = readings[used], X[used].double()
    density = log_posterior(kernel, points, readings)
    named, limits = get_parameters_and_bounds(kernel, requires_grad=True)
    mean, log_noise = (points.new_tensor(v).requires_grad_() for v in (0.0, math.log(NOISE)))
    parameters = [*named.values(), log_noise, mean]
    ends = [*(limits.get(name, (None, None)) for name in named), np.log(NOISE_LIMITS), (-5, 5)]
    low, high = (
        _flat([_filled(p, end[side], default) for p, end in zip(parameters, ends, strict=True)])
        for side, default in enumerate((-math.inf, math.inf))
    )

    @torch.no_grad()
    def assign(theta: Floats) -> None:
        parts = points.new_tensor(theta).split([p.numel() for p in parameters])
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.copy_(part.view_as(parameter))

    def loss(theta: Floats) -> tuple[float, Floats]:
        assign(theta)
        value = density(mean, log_noise)
        gradients = torch.autograd.grad(value, parameters, materialize_grads=True)
        return -value.item(), -_flat(gradients)

    # SciPy's BLAS threads would spin against torch's for no gain.
    with _thread_pools().limit(limits=1, user_api="blas"):
        result = optimize.minimize(
            loss,
            _flat(parameters).clip(low, high),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(low, high),
            options={"maxiter": 60, "ftol": 1e-7, "gtol": 0.2},
        )
    assign(result.x)
    return mean.item(), log_noise.exp().item()


def _filled(like: Tensor, end: Tensor | float | None, default: float) -> Tensor:
    return torch.as_tensor(default if end is None else end).to(like).expand_as(like)


def _flat(tensors: Sequence[Tensor]) -> Floats:
    return torch.cat([t.detach().double().flatten() for t in tensors]).cpu().numpy()


def _worth_fitting(runs: Rows, most: int) -> Rows:
    """Choose the most replicated candidates, and as many others at random."""
    shuffled = np.random.default_rng(0).permutation(len(runs))
    ranked = shuffled[np.argsort(-runs[shuffled], kind="stable")]
    half = most // 2
    others = shuffled[~np.isin(shuffled, ranked[:half])]
    return np.sort(np.concatenate([ranked[:half], others[:half]]))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
