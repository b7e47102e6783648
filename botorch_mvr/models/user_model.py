"""Any BoTorch model with a Gaussian posterior, as the loop's surrogate."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from botorch.models.model import Model
from torch import Tensor

from ..numerics.covariance import Covariance
from ..numerics.linalg import chunks
from ..numerics.picks import Floats
from ..numerics.streamed import Matrix
from ..runs.forecasts import from_gaussians, standardised_errors
from ..runs.readings import Readings
from ..runs.table import RunTable
from .gaussian import latent_mean, unwarping
from .latent import Latent, as_model, latent_of
from .surrogate import LEAST_VARIANCE, luck_variances


@dataclass(frozen=True)
class ModelSurrogate:
    """The GP beneath any non-linear outcome transform, with the sign that makes larger better."""

    model: Model
    latent: Latent
    unwarp: Callable[[Tensor], Tensor]
    sign: float
    like: Tensor
    luck: dict[int, float]
    total_variance: float = 1.0

    @classmethod
    def fit(
        cls, make: Callable[..., Model], X: Tensor, runs: RunTable, sign: float
    ) -> tuple["ModelSurrogate", Floats]:
        """Call ``make`` on the runs at X, in the user's units and sign.

        Also returns each run's standardised leave-one-out error.
        """
        known = {}
        if "train_Yvar" in inspect.signature(make).parameters and not np.isnan(runs.noise).any():
            known["train_Yvar"] = X.new_tensor(runs.noise)[:, None]
        with torch.enable_grad():
            model = as_model(make(X, X.new_tensor(sign * runs.values)[:, None], **known)).eval()
        like = next((p for p in model.parameters() if p.is_floating_point()), X).detach()
        unwarp = unwarping(model.posterior(X[:1].to(like)))
        result = cls(model, latent_of(model, X), unwarp, sign, like, {})
        readings = Readings.merge(runs.rows, runs.values, runs.noise)
        distinct, first = np.unique(runs.rows, return_index=True)
        at = X[first[distinct.searchsorted(readings.rows)]]
        each = result.noise_at(result.covariance.kernel.embed(at)).cpu().numpy()
        noise, variance = each / readings.runs, result.predict(at)[1]
        # A reading's posterior variance s and noise v give its leave-one-out one as v² / (v - s).
        left_out = noise**2 / np.maximum(noise - variance, 1e-6 * noise)
        mean, variance = result.predict(X)
        scale = (mean.var() + each.mean()) / (runs.values.var() or 1.0)
        result.luck.update(luck_variances(readings, left_out, scale))
        each = result.noise_at(result.covariance.kernel.embed(X)).cpu().numpy()
        # Likewise its residual has the variance v - s, and that ratio is the leave-one-out error.
        fitted = from_gaussians(
            mean, 0 * each, (each - variance).clip(1e-6 * each), result.to_outcomes
        )
        result = replace(result, total_variance=float(mean.var() + each.mean()))
        return result, standardised_errors(fitted, runs.values, np.nan * each)

    @property
    def covariance(self) -> Covariance:
        """The posterior covariance."""
        return self.latent.covariance

    def noise_at(self, features: Tensor) -> Tensor:
        """Return the noise of a run at each of the kernel's features."""
        return self.latent.noise(features)

    def predict(self, X: Matrix) -> tuple[Floats, Floats]:
        """Return the mean and variance of the true value at each point."""
        mean, variance = np.empty((2, len(X)))
        for chunk in chunks(len(X), 1024) if len(X) else ():
            mean[chunk] = latent_mean(self.model, X[chunk].to(self.like)).cpu().numpy()
            features = self.covariance.kernel.embed(X[chunk])
            variance[chunk] = self.covariance.variance(features).cpu().numpy()
        return self.sign / math.sqrt(self.latent.scale) * mean, variance.clip(LEAST_VARIANCE)

    def to_outcomes(self, values: Floats) -> Floats:
        """Map values on the scale of `predict` to outcomes."""
        latent = self.sign * math.sqrt(self.latent.scale) * values.reshape(-1, 1)
        outcomes = self.unwarp(torch.tensor(latent, device=self.like.device))
        return np.asarray(self.sign * outcomes.double().cpu().numpy().reshape(values.shape))
