"""Fit a `SparseGP`'s hyperparameters, from as few rows as will do.

With automatic points the objective has a bounded cost, and is simply maximised. Otherwise every
row of a small subset is an inducing point at first, which makes the bound the exact marginal
likelihood. Then the real inducing points are chosen, and the bound is maximised with them.
"""

from copy import copy, deepcopy
from typing import Any

import numpy as np
import torch
from botorch.fit import _fit_fallback
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood
from gpytorch.mlls import MarginalLogLikelihood
from torch import Tensor

from .coarse import POINTS, prefer_coarse_if_better
from .composite import EXACT_ROWS
from .inducing import KEEP_ALL
from .minibatch_fit import fit_on_minibatches
from .peaks import keep_peaks

_FIRST_ROWS = 256
_WORK = 2**29  # The second stage takes this many rows times m², but at least 4 m rows.
_LOSSY = 0.001  # A mean residual above this share of the noise calls for all rows.
_JUDGED_ROWS = 4096
_SLACK = 0.1  # Nats for each row: a subset's bound undervalues what was fitted to all rows.
_EARLY_STOP = {"ftol": 1e-5, "maxiter": 60}  # On a subset, sampling error dwarfs the last digits.
# A fit by blocks can crawl along a ridge. Past this many rows, time matters more than that.
_PATIENT_ROWS, _PATIENT, _HASTY = 2**17, 1e-6, 4e-5


def fit_sparse(model: Any, mll: MarginalLogLikelihood, options: dict[str, Any]) -> Any:
    """Fit ``model``, a `SparseGP`, with the options that ``fit_gpytorch_mll`` was given."""
    mll.train()
    X = model.train_inputs[0]
    with torch.no_grad():
        model.transform_inputs(X)  # Transforms that learn bounds learn them from all rows.
    if options.get("closure") is not None:
        return _fit_fallback(mll, **options)
    n, rng = X.shape[-2], np.random.default_rng(0)

    def maximise(part: Any, precise: bool) -> None:
        settings = dict(options)
        if not precise and "optimizer" not in options:
            given = options.get("optimizer_kwargs") or {}
            # BoTorch's optimiser for batches refuses ftol beside its own default for factr.
            stop = _EARLY_STOP | ({"factr": None} if model._aug_batch_shape else {})
            if part.is_automatic:
                stop["ftol"] = _PATIENT if n <= _PATIENT_ROWS else _HASTY
            settings["optimizer_kwargs"] = {"options": stop, **given}
        _fit_fallback(type(mll)(part.likelihood, part), **settings)
        mll.train()

    if model.is_automatic:
        unfitted = model.counted(POINTS) if n > EXACT_ROWS else None
        maximise(model, precise=n <= EXACT_ROWS)
        if n > KEEP_ALL:
            keep_peaks(model, lambda: maximise(model, precise=False))
        if unfitted is not None:
            prefer_coarse_if_better(
                model, unfitted, lambda c: fit_sparse(c, type(mll)(c.likelihood, c), options)
            )
        return mll.eval()
    order = torch.from_numpy(rng.permutation(n)).to(X.device)
    initial = deepcopy(model.state_dict())
    first = _subset(model, order[: n if n <= EXACT_ROWS else _FIRST_ROWS])
    first.hold_inducing_points(first.train_inputs[0].flatten(end_dim=-2).unique(dim=0))
    maximise(first, precise=n <= EXACT_ROWS)
    model.choose_inducing_points()
    if n <= EXACT_ROWS and model.is_exact:
        return mll.eval()
    m = len(model._inducing_points)
    rows = max(_WORK // m**2, 4 * m)
    second = _subset(model, order[:rows])
    sampled = rows < n and not model._aug_batch_shape
    lossy = sampled and _is_lossy(second)
    if not (lossy and _refit_on_minibatches(model, initial, order, rng)):
        maximise(second, precise=n * m**2 <= _WORK // 16)
        # More rows can show detail that the first few hid.
        if sampled and not lossy and _is_lossy(second):
            _refit_on_minibatches(model, initial, order, rng)
    return mll.eval()


def _refit_on_minibatches(
    model: Any, initial: dict[str, Tensor], order: Tensor, rng: np.random.Generator
) -> bool:
    """Fit again from ``initial``, and tell whether that was kept."""
    fitted, to_beat = deepcopy(model.state_dict()), _bound_per_row(model, order)
    # What suits an exact GP on a few rows is a poor start for too few points on many.
    model.load_state_dict(initial, keep_transforms=False)
    model.choose_inducing_points()
    fit_on_minibatches(model, lambda size: _subset(model, rng.integers(len(order), size=size)))
    if _bound_per_row(model, order) > to_beat - _SLACK:
        return True
    model.load_state_dict(fitted, keep_transforms=False)  # Too little noise for noisy steps.
    return False


@torch.no_grad()
def _bound_per_row(model: Any, order: Tensor) -> float:
    part = _subset(model, order[-_JUDGED_ROWS:])
    return float(part(part.train_inputs[0]).log_prob(part.train_targets)) / len(part.train_targets)


@torch.no_grad()
def _is_lossy(part: Any) -> bool:
    prior = part.sparse_prior()
    features = prior.kernel.embed(part.as_trained(part.train_inputs[0][:2048]))
    residual = prior.kernel.diagonal(features) - prior.basis(features).square().sum(-1)
    return bool(residual.mean() > _LOSSY * part.likelihood.noise.mean())


def _subset(model: Any, rows: Any) -> Any:
    """Return a view of the model on some rows; the two share their hyperparameters."""
    X = model.train_inputs[0]
    index: Tensor = torch.as_tensor(rows, device=X.device).sort().values
    part = _view(model)
    part.hold_inducing_points(model._inducing_points)
    part.set_train_data(X[..., index, :], model.train_targets[..., index], strict=False)
    if isinstance(model.likelihood, FixedNoiseGaussianLikelihood):
        part.likelihood = _view(model.likelihood)
        known = part.likelihood.noise_covar = _view(model.likelihood.noise_covar)
        known.noise = known.noise[..., index]
    return part


def _view(module: torch.nn.Module) -> Any:
    view = copy(module)
    view._modules, view._buffers = dict(module._modules), dict(module._buffers)
    return view
