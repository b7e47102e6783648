"""Learn the GP prior of a round: the default Matérn kernel, or the user's own."""

import math
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import gpytorch
import numpy as np
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from scipy import optimize
from threadpoolctl import ThreadpoolController
from torch import Tensor

from ..models.kernels import as_kernel
from ..numerics.evidence import evidence_and_slopes
from ..numerics.kernels import Kernel, Matern, profile, slope
from ..numerics.linalg import plus_diagonal
from ..numerics.picks import Floats
from .readings import Readings

_NU = 2.5
_NOISE = 0.05  # Of the outcomes' variance, before any is seen.
_LEAST_NOISE = 1e-5


@dataclass(frozen=True)
class Prior:
    """A kernel, a constant mean and the noise of one run, on the warped scale."""

    kernel: Kernel
    mean: float
    noise: float


class PriorFamily(Protocol):
    """A prior at some hyperparameters, which can be fitted into a new one."""

    @property
    def prior(self) -> Prior:
        """The prior at these hyperparameters."""

    def fitted(self, X: Tensor, readings: Readings) -> "PriorFamily":
        """Return the member that best explains the readings at X, searching from this one."""


@dataclass(frozen=True)
class MaternFamily:
    """Matérn-5/2 with one length scale for each column, on the coordinates of a `Space`.

    The last column names the candidate. Its length scale sets how much of a value is the
    candidate's own, which replicates reveal and neighbours don't; so exact look-ups are not
    mistaken for noisy ones.

    Attributes:
        theta: The log length scales, the log variance, the log noise and the mean.
        centre: The mean of theta's Gaussian hyperprior.
        spread: Its standard deviation.
    """

    theta: Floats
    centre: Floats
    spread: Floats
    categorical: int
    device: torch.device

    @classmethod
    def initial(cls, numeric: int, categorical: int, device: torch.device) -> "MaternFamily":
        """Return the hyperprior's centre: length scales that grow as distances do."""
        reach = math.sqrt(max(numeric + categorical, 1))
        lengths = [0.3 * reach] * numeric + [reach] * categorical + [8.0]
        centre = np.array([*np.log([*lengths, 1.0, _NOISE]), 0.0])
        spread = np.array([1.0] * len(lengths) + [1.0, 2.0, 1.0])
        return cls(centre, centre, spread, categorical + 1, device)

    def _kernel(self, theta: Floats) -> Matern:
        values = torch.tensor(theta[:-2], device=self.device).exp()
        return Matern(_NU, values[None, :-1], values[-1], categorical=self.categorical)

    @property
    def prior(self) -> Prior:
        """The prior at these hyperparameters."""
        return Prior(self._kernel(self.theta), self.theta[-1], math.exp(self.theta[-2]))

    def loss(self, theta: Floats, X: Tensor, readings: Readings) -> tuple[float, Floats]:
        """Return the negative log posterior density of theta, and its gradient."""
        kernel, scale, noise = self._kernel(theta), math.exp(theta[-3]), math.exp(theta[-2])
        features = kernel.embed(X)
        squared = kernel.squared_distances(features, features)
        by_squared = slope(squared, _NU).mul_(scale)
        K = profile(squared, _NU, scale)
        noises = noise / X.new_tensor(readings.runs)
        y = X.new_tensor(readings.mean - theta[-1])
        value, by_K, by_y = evidence_and_slopes(plus_diagonal(K, noises), y)
        rest = torch.stack([K.mul_(by_K).sum(), by_K.diagonal() @ noises, -by_y.sum()])
        slopes = torch.cat([kernel.lengthscale_slopes(features, by_squared.mul_(by_K)), rest])
        z = (theta - self.centre) / self.spread
        gradient = z / self.spread - slopes.cpu().numpy()
        # The scatter among replicates tells of the noise alone.
        spare, misfit = int((readings.runs - 1).sum()), readings.scatter.sum() / noise
        gradient[-2] += 0.5 * (spare - misfit)
        return 0.5 * (z @ z + spare * theta[-2] + misfit) - float(value), gradient

    def fitted(self, X: Tensor, readings: Readings) -> "MaternFamily":
        """Return the most probable member, found by L-BFGS."""
        low, high = self.centre - 5 * self.spread, self.centre + 5 * self.spread
        low[-2], high[-2] = math.log(_LEAST_NOISE), math.log(4.0)
        # SciPy's BLAS threads would spin against torch's for no gain.
        with _thread_pools().limit(limits=1, user_api="blas"):
            result = optimize.minimize(
                self.loss,
                self.theta,
                args=(X, readings),
                jac=True,
                method="L-BFGS-B",
                bounds=optimize.Bounds(low, high),
                options={"maxiter": 60, "ftol": 1e-7, "gtol": 0.2},
            )
        return MaternFamily(result.x, self.centre, self.spread, self.categorical, self.device)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@dataclass(frozen=True)
class ModuleFamily:
    """The user's kernel, on the user's coordinates, fitted by BoTorch under its own priors."""

    module: gpytorch.kernels.Kernel
    mean: float = 0.0
    noise: float = _NOISE

    @property
    def prior(self) -> Prior:
        """The prior at these hyperparameters."""
        with torch.no_grad():
            return Prior(as_kernel(self.module), self.mean, self.noise)

    def fitted(self, X: Tensor, readings: Readings) -> "ModuleFamily":
        """Return a fitted copy, from each candidate's mean and the scatter of its replicates."""
        # Two runs at mean ± scatter stand in for a candidate's replicates.
        twice = np.flatnonzero(readings.runs > 1)
        gap = np.sqrt(readings.scatter / np.maximum(readings.runs - 1, 1) / 2)
        y = X.new_tensor(np.concatenate([readings.mean + gap, (readings.mean - gap)[twice]]))
        model = SingleTaskGP(
            torch.cat([X, X[twice]]),
            y[:, None],
            covar_module=deepcopy(self.module),
            outcome_transform=None,
        )
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.manual_seed(0)  # A failed fit restarts from a draw of the priors.
            fit_gpytorch_mll(gpytorch.ExactMarginalLogLikelihood(model.likelihood, model))
        return ModuleFamily(
            model.covar_module, model.mean_module.constant.item(), model.likelihood.noise.item()
        )
