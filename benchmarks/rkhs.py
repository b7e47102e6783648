"""Functions of known RKHS norm on a grid, for the benchmarks of the theory."""

import gpytorch
import torch
from botorch.models import SingleTaskGP

from botorch_mvr import SparseGP

NORM, NOISE, LENGTHSCALE = 3.0, 0.1, 0.4


def grid(side):
    return torch.cartesian_prod(*[torch.linspace(0, 1, side, dtype=torch.float64)] * 2)


def kernel_of(nu):
    kernel = gpytorch.kernels.MaternKernel(nu) if nu else gpytorch.kernels.RBFKernel()
    kernel.double().lengthscale = torch.tensor(LENGTHSCALE, dtype=torch.float64)
    return kernel.requires_grad_(False)


def values(kernel, X, seed):
    """Return a random sum of 50 kernel bumps, scaled to the norm, at each point."""
    torch.manual_seed(seed)
    centres, weights = torch.rand(50, 2, dtype=X.dtype), torch.randn(50, dtype=X.dtype)
    return kernel(X, centres) @ weights * NORM / (weights @ (kernel(centres) @ weights)).sqrt()


def measure(truth, rows):
    return truth[rows] + NOISE * torch.randn(len(rows), dtype=truth.dtype)


def model(kernel, X, y, inducing_points=None):
    options = {"covar_module": kernel, "outcome_transform": None}
    if inducing_points is None:
        gp = SingleTaskGP(X, y[:, None], **options)
    else:
        gp = SparseGP(X, y[:, None], inducing_points=inducing_points, **options)
    gp.likelihood.noise = torch.tensor(NOISE**2, dtype=torch.float64)
    return gp


def prior(kernel):
    return model(kernel, grid(2)[:0], grid(2)[:0, 0])
