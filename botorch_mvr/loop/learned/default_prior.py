"""The default kernel, and its most probable hyperparameters."""

import math
from functools import cache

import numpy as np
import torch
from scipy import optimize
from threadpoolctl import ThreadpoolController
from torch import Tensor

from ...numerics.additive import WithEffects, cosines, frequencies
from ...numerics.evidence import evidence_and_slopes
from ...numerics.kernels import Matern, profile, slope
from ...numerics.linalg import plus_diagonal
from ...numerics.picks import Floats
from ..readings import Readings
from .priors import NOISE, Prior

_NU = 2.5
_LEAST_NOISE = 1e-5
_COSINES, _ALL_COSINES = 16, 256  # For each numeric column, and for all together.


class DefaultFamily:
    """Matérn-5/2 with a length scale for each column, plus an effect of each column alone.

    It works on `Coordinates`, whose last column names the candidate. That length scale sets how
    much of a value is the candidate's own, which replicates reveal and neighbours don't; so exact
    look-ups are not mistaken for noisy ones.

    The hyperparameters theta are the logarithms of the d length scales, the candidates' own, the
    d effects' variances, their length scale, the Matérn variance and the noise; and then the mean.

    Attributes:
        centre: The mean of theta's Gaussian hyperprior.
    """

    def __init__(self, numeric: int, categorical: int, device: torch.device) -> None:
        d = numeric + categorical
        self._numeric, self._categorical, self._device = numeric, categorical, device
        self._cosines = min(_COSINES, _ALL_COSINES // max(numeric, 1))
        self._effects = slice(d + 1, 2 * d + 1)
        reach = math.sqrt(max(d, 1))  # Length scales grow as distances do.
        lengths = [0.3 * reach] * numeric + [reach] * categorical + [8.0]
        self.centre = np.append(np.log([*lengths, *[0.1 / reach**2] * d, 0.3, 1.0, NOISE]), 0.0)
        self._spread = np.array([0.5] * d + [1.0] * (d + 3) + [2.0, 1.0])
        # Each group also shares a deviation, so columns learn from each other.
        self._groups = [(slice(0, d), 0.7), (self._effects, 1.5)] if d else []

    def at(self, theta: Floats) -> Prior:
        """Return the prior at some hyperparameters."""
        return Prior(self._kernel(theta)[0], theta[-1], math.exp(theta[-2]))

    @property
    def prior(self) -> Prior:
        """The prior before any outcome."""
        return self.at(self.centre)

    def _kernel(self, theta: Floats) -> tuple[WithEffects, Tensor]:
        """Return the kernel, and how each cosine's log variance moves with the log length scale."""
        values = torch.tensor(theta[:-2], device=self._device).exp()
        lengths, effects = values[None, : self._effects.start], values[self._effects]
        joint = Matern(_NU, lengths, values[-1], categorical=self._categorical + 1)
        damping = 1 + (frequencies(self._cosines, values) * values[-2]).square() / 3
        spectrum, rates = damping**-2 / (damping**-2).sum(), 4 / damping - 4  # Matérn-3/2's.
        waves, levels = effects[: self._numeric].outer(spectrum), effects[self._numeric :].tolist()
        return WithEffects(joint, waves, [*levels, 0.0]), rates - rates @ spectrum

    def pull(self, theta: Floats) -> Floats:
        """Return the gradient of the hyperprior's negative log density."""
        z = theta - self.centre
        for group, shared in self._groups:
            pooled = len(z[group]) * shared**2
            z[group] -= z[group].mean() * pooled / (pooled + self._spread[group] ** 2)
        return z / self._spread**2

    def loss(self, theta: Floats, X: Tensor, readings: Readings) -> tuple[float, Floats]:
        """Return the negative log posterior density of theta, and its gradient."""
        kernel, rates = self._kernel(theta)
        scale = math.exp(theta[-3])
        noise = math.exp(theta[-2])
        joint, features = kernel.joint, kernel.joint.embed(X)
        waves = cosines(X[:, : self._numeric], self._cosines).mul_(kernel.waves.flatten().sqrt())
        squared = joint.numeric_distances(features, features)
        full = torch.addmm(squared.new_full((), sum(kernel.levels)), waves, waves.T)
        for (step, differ), level in zip(
            joint.differences(features, features, squared), kernel.levels, strict=True
        ):
            squared.add_(differ, alpha=step)
            full.sub_(differ, alpha=level)
        by_squared, K = slope(squared, _NU).mul_(scale), profile(squared, _NU, scale)
        noises, y = X.new_tensor(readings.noise(noise)), X.new_tensor(readings.mean - theta[-1])
        value, by_K, by_y = evidence_and_slopes(plus_diagonal(full.add_(K), noises), y)

        by_waves, total = (by_K @ waves * waves).sum(0).reshape(kernel.waves.shape), by_K.sum()
        differences = zip(
            joint.differences(features, features, K), kernel.levels[:-1], strict=False
        )
        slopes = [
            joint.lengthscale_slopes(features, by_squared.mul_(by_K)),
            by_waves.sum(1),
            *(level * (total - differ.mul_(by_K).sum()) for (_, differ), level in differences),
            by_waves.sum(0) @ rates,
            K.mul_(by_K).sum(),
            by_K.diagonal() @ X.new_tensor(noise * readings.learned),
            -by_y.sum(),
        ]
        pull = self.pull(theta)
        gradient = pull - torch.hstack(slopes).cpu().numpy()
        # The scatter among replicates tells of the noise alone.
        spare, misfit = (readings.runs - 1) @ (readings.learned > 0), readings.scatter.sum() / noise
        gradient[-2] += 0.5 * (spare - misfit)
        penalty = 0.5 * (pull @ (theta - self.centre) + spare * theta[-2] + misfit)
        return penalty - float(value), gradient

    def fitted(self, X: Tensor, readings: Readings) -> Prior:
        """Return the most probable member, found by L-BFGS."""
        low, high = self.centre - 5, self.centre + 5
        low[-2], high[-2] = math.log(_LEAST_NOISE), math.log(4.0)
        high[self._effects] += 2
        # SciPy's BLAS threads would spin against torch's for no gain.
        with _thread_pools().limit(limits=1, user_api="blas"):
            result = optimize.minimize(
                self.loss,
                self.centre,
                args=(X, readings),
                jac=True,
                method="L-BFGS-B",
                bounds=optimize.Bounds(low, high),
                options={"maxiter": 60, "ftol": 1e-7, "gtol": 0.2},
            )
        return self.at(result.x)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
