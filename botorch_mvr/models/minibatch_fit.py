"""Fit a `SparseGP` whose inducing points are too few for its data.

The best hyperparameters then depend on n, so no subset stands in for the whole, and where the
points lie matters. Each step takes the gradient of the bound on a fresh minibatch, at the mean
that running averages of the sums A and b give in closed form.
"""

from collections.abc import Callable
from typing import Any

import torch
from botorch.optim.utils import get_parameters_and_bounds
from gpytorch.likelihoods import GaussianLikelihood
from torch import Tensor

from ..numerics.kernels import Matern
from ..numerics.running_sums import RunningSums
from .kernels import as_kernel

_STEPS = 70
_BATCH = 2048
_RATE = 0.15  # For hyperparameters, on a log scale.
_POINT_RATE = 0.04  # For inducing points, in standard deviations of each column.
_STRIDE = 1.4  # Or in so many gaps between its values: a point must be able to cross one.
_MEMORY = 8  # The running sums remember about this many rows for each inducing point.


def fit_on_minibatches(model: Any, sample: Callable[[int], Any]) -> None:
    """Fit ``model`` in place. ``sample(size)`` returns a view of it on random rows."""
    n, start = model.train_targets.shape[-1], model._inducing_points
    spread, (low, high) = model.train_inputs[0].std(0), model.train_inputs[0].aminmax(dim=0)
    values = model.train_inputs[0][:: n // _BATCH + 1].sort(0).values
    gaps = (values.diff(dim=0) > 0).sum(0).clamp_min(1)
    spread = spread.maximum(_STRIDE * (values[-1] - values[0]) / gaps)
    # Only the Matérn family is known to make sense between the data.
    moves = model.chooses_inducing_points and isinstance(as_kernel(model.covar_module), Matern)
    shift = torch.zeros_like(start, requires_grad=moves)

    def points() -> Tensor:
        return (start + shift * spread).clamp(low, high) if moves else start

    steps = _RelativeSteps(model)
    optimiser = torch.optim.Adam(
        [{"params": steps.proxies, "lr": _RATE}, {"params": [shift], "lr": _POINT_RATE}],
        betas=(0.8, 0.95),
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda s: min(1, 2 - 2 * s / _STEPS))
    sums = RunningSums(min(0.5, _BATCH / (_MEMORY * len(start))), _BATCH / n)
    for step in range(_STEPS):
        part = sample(_BATCH)
        part._inducing_points = points()
        prior = part.sparse_prior()
        data = part.observations(part.as_trained(part.train_inputs[0]), part.train_targets)
        misfit, through_kernel = sums.step(prior, data)
        if step == 0 and type(model.likelihood) is GaussianLikelihood:
            steps.raise_noise(misfit.mean().detach())
            continue
        log_prior = sum(
            prior.log_prob(value(module)).sum()
            for _, module, prior, value, _ in model.named_priors()
        )
        loss = (
            0.5 * (misfit / data.noise + data.noise.log()).mean() + through_kernel - log_prior / n
        )
        optimiser.zero_grad()
        if loss.requires_grad:
            loss.backward()
        steps.take(optimiser)
        schedule.step()
    model.keep_inducing_points(points().detach())


class _RelativeSteps:
    """Lets Adam move bounded, positive parameters by ratios; BoTorch stores them untransformed."""

    def __init__(self, model: Any) -> None:
        parameters, bounds = get_parameters_and_bounds(model, requires_grad=True)
        self._likelihood = model.likelihood
        self._parameters = [(p, *bounds.get(name, (None, None))) for name, p in parameters.items()]
        self.proxies = [torch.zeros_like(p, requires_grad=True) for p in parameters.values()]

    def raise_noise(self, misfit: Tensor) -> None:
        """Start the noise where the bound wants it: it has to absorb what the points miss."""
        if self._likelihood.raw_noise.requires_grad:
            self._likelihood.noise = self._likelihood.noise.detach().clamp_min(misfit)

    @torch.no_grad()
    def take(self, optimiser: torch.optim.Optimizer) -> None:
        """Apply one step of ``optimiser``, which holds the proxies, to the parameters."""
        for (value, low, _), proxy in zip(self._parameters, self.proxies, strict=True):
            if value.grad is not None:
                proxy.grad = value.grad * value if _is_positive(low) else value.grad
            value.grad = None
        optimiser.step()
        for (value, low, high), proxy in zip(self._parameters, self.proxies, strict=True):
            moved = value * proxy.exp() if _is_positive(low) else value + proxy
            for limit, clamp in ((low, torch.maximum), (high, torch.minimum)):
                moved = moved if limit is None else clamp(moved, torch.as_tensor(limit).to(moved))
            value.copy_(moved)
            proxy.zero_()


def _is_positive(low: Any) -> bool:
    return low is not None and bool(torch.as_tensor(low).min() > 0)
