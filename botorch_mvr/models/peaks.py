"""Keep a narrow peak that a fit has written off as noise.

Data with a narrow peak have two explanations: a long length scale with much noise, or a short one
with little. A fit often stops at the first. Leave-one-out errors tell them apart, since the rows
on a peak predict each other, and outliers do not.
"""

from collections.abc import Callable
from typing import Any

import torch
from gpytorch.likelihoods import GaussianLikelihood
from torch import Tensor

from ..numerics.focus import importance
from .kernels import as_kernel

_FAR = 5.0  # Robust standard deviations.
_MEDIAN_SQUARE = 0.455  # Of a standard normal variable.
_HALVINGS = 7
_CLEARLY_LESS = 0.5

Values = list[Tensor]


def keep_peaks(model: Any, maximise: Callable[[], object]) -> None:
    """If a fitted `SparseGP` misses some rows by far, try shorter length scales.

    The one that best predicts the rows around the extremes starts a second fit, and the likelier
    fit is kept. That start itself is kept instead if it halves the squared error there.
    """
    trial = _Trial(model)
    residuals, variances = trial.leave_one_out()
    squares = residuals.square() / variances
    bulk = squares.median(-1).values / _MEDIAN_SQUARE
    suspect = (squares > _FAR**2 * bulk[..., None]).sum(-1) > 1
    if not suspect.any() or not trial.scaled_kernels:
        return
    first, first_likelihood, first_error = trial.values(), trial.likelihood(), trial.error()
    sharp, sharp_error = first, first_error
    trial.scale_noise(bulk.clamp_max(1))
    for _ in range(_HALVINGS):
        if not trial.halve_length_scales():
            break
        error = trial.error()
        sharp = _where(suspect & (error < sharp_error), trial.values(), sharp)
        if (error > 2 * sharp_error).all():
            break
        sharp_error = sharp_error.where(~suspect, error.minimum(sharp_error))
    trial.assign(sharp)
    if (sharp_error == first_error).all():
        return
    maximise()
    trial.assign(_where(trial.likelihood() > first_likelihood, trial.values(), first))
    trial.assign(_where(sharp_error < _CLEARLY_LESS * trial.error(), sharp, trial.values()))


def _where(chosen: Tensor, these: Values, others: Values) -> Values:
    """Choose for each model of a batch; a parameter that they share needs all of them."""

    def one(a: Tensor, b: Tensor) -> Tensor:
        mask = chosen if a.shape[: chosen.ndim] == chosen.shape else chosen.all()
        return a.where(mask.reshape(mask.shape + (1,) * (a.ndim - mask.ndim)), b)

    return list(map(one, these, others))


class _Trial:
    """Moves a model's hyperparameters, and scores them on its training rows."""

    def __init__(self, model: Any) -> None:
        self._model, self._X = model, model.as_trained(model.raw_inputs).detach()
        self._blocks = model.blocks(self._X, model.train_targets)
        rows = self._blocks.rows
        weights = importance(self._X[..., rows, :], model.train_targets[..., rows])
        self._weights = torch.from_numpy(weights).to(self._X.device)
        self.scaled_kernels = [
            part
            for part in model.covar_module.modules()
            if getattr(part, "has_lengthscale", False) and part.raw_lengthscale.requires_grad
        ]

    def values(self) -> Values:
        return [value.detach().clone() for value in self._model.parameters()]

    @torch.no_grad()
    def assign(self, values: Values) -> None:
        for parameter, value in zip(self._model.parameters(), values, strict=True):
            parameter.copy_(value)

    @torch.no_grad()
    def scale_noise(self, factor: Tensor) -> None:
        likelihood = self._model.likelihood
        if type(likelihood) is GaussianLikelihood and likelihood.raw_noise.requires_grad:
            noise, limits = likelihood.noise, likelihood.noise_covar.raw_noise_constraint
            factor = factor if noise.shape[:-1] == factor.shape else factor.max()
            likelihood.noise = (noise * factor[..., None]).to(noise).maximum(_least(limits))

    @torch.no_grad()
    def halve_length_scales(self) -> bool:
        """Tell whether their lower bounds left any room."""
        room = False
        for part in self.scaled_kernels:
            least = _least(part.raw_lengthscale_constraint)
            room |= bool((part.lengthscale > 1.1 * least).any())
            part.lengthscale = (part.lengthscale / 2).maximum(least)
        return room

    def _problem(self) -> tuple[Any, Any]:
        return as_kernel(self._model.covar_module), self._model.training_observations()

    @torch.no_grad()
    def leave_one_out(self) -> tuple[Tensor, Tensor]:
        return self._blocks.leave_one_out(*self._problem())

    @torch.no_grad()
    def likelihood(self) -> Tensor:
        return self._blocks.log_likelihood(*self._problem())

    def error(self) -> Tensor:
        """Return the leave-one-out squared error, weighted towards the extremes."""
        return self.leave_one_out()[0].square() @ self._weights


def _least(constraint: Any) -> Tensor:
    least: Tensor = 1.01 * constraint.lower_bound + 1e-12
    return least
