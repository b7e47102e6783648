"""What a round's GP prior is, and how the user's own kernel is fitted."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Protocol

import gpytorch
import numpy as np
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from torch import Tensor

from ...models.kernels import as_kernel
from ...numerics.kernels import Kernel
from ..readings import Readings

_EARLY_STOP = {"ftol": 1e-5}  # The last digits of a hyperparameter change no decision.

NOISE = 0.05
"""The noise of a run, as a share of the outcomes' variance, before any is seen."""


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

    def fitted(self, X: Tensor, readings: Readings) -> Prior:
        """Return the member that best explains the readings at X."""


@dataclass(frozen=True)
class ModuleFamily:
    """The user's kernel, on the user's coordinates, fitted by BoTorch under its own priors."""

    module: gpytorch.kernels.Kernel

    @property
    def prior(self) -> Prior:
        """The prior at these hyperparameters."""
        return _prior(self.module, 0.0, NOISE)

    def fitted(self, X: Tensor, readings: Readings) -> Prior:
        """Return the prior of a copy that is fitted to the means and the replicates' scatter."""
        # Two runs at mean ± scatter stand in for a candidate's replicates.
        twice = np.flatnonzero(readings.runs > 1)
        gap = np.sqrt(readings.scatter / np.maximum(readings.runs - 1, 1) / 2)
        y = X.new_tensor(np.concatenate([readings.mean + gap, (readings.mean - gap)[twice]]))
        known = X.new_tensor(np.append(readings.known, (2 * readings.known)[twice]))
        known[twice] *= 2
        model = SingleTaskGP(
            torch.cat([X, X[twice]]),
            y[:, None],
            None if known.isnan().any() else known[:, None].clamp_min(1e-5),
            covar_module=deepcopy(self.module),
            outcome_transform=None,
        )
        with torch.enable_grad():
            # One attempt, kept wherever it stops: a retry would draw from the global generator.
            fit_gpytorch_mll(
                gpytorch.ExactMarginalLogLikelihood(model.likelihood, model),
                optimizer_kwargs={"options": _EARLY_STOP},
                max_attempts=1,
                warning_handler=lambda _: True,
            )
        noise = model.likelihood.noise.mean().item()
        return _prior(model.covar_module, model.mean_module.constant.item(), noise)


@torch.no_grad()
def _prior(module: gpytorch.kernels.Kernel, mean: float, noise: float) -> Prior:
    return Prior(as_kernel(module), mean, noise)
