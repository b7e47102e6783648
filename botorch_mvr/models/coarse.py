"""Give up detail that the inducing points cannot hold.

On many rows of rough data, the exact GP's length scales can be so short that most rows are far
from every inducing point. The collapsed bound's hyperparameters then predict better.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..numerics.focus import importance
from ..numerics.sparse import Observations, SparsePosterior
from .automatic import most_points

POINTS = 384
"""The counted model's inducing points."""

_PROBED, _JUDGED = 512, 12_288
_LOST = 0.05  # The typical row's residual k - q, as a share of k.


def prefer_coarse_if_better(model: Any, coarse: Any, fit: Callable[[Any], object]) -> None:
    """Take the hyperparameters that ``fit`` gives a counted model, if those predict better."""
    n, Z = model.train_targets.shape[-1], model.inducing_points
    if model._aug_batch_shape or len(Z) < most_points(n) or n < 3 * len(Z):
        return
    drawn = torch.from_numpy(np.random.default_rng(1).permutation(n)[:_JUDGED]).to(Z.device)
    if not _is_lost(model, drawn[:_PROBED]):
        return
    fit(coarse)
    focus = model.blocks(model.as_trained(model.raw_inputs), model.train_targets).rows
    rows = torch.cat([focus, drawn[~torch.isin(drawn, focus)]])
    if _error(coarse, rows, len(focus)) < _error(model, rows, len(focus)):
        with torch.no_grad():
            for ours, theirs in zip(model.parameters(), coarse.parameters(), strict=True):
                ours.copy_(theirs)


def _data(model: Any, rows: Tensor) -> Observations:
    return model.training_observations()[rows]


@torch.no_grad()
def _is_lost(model: Any, rows: Tensor) -> bool:
    prior, data = model.sparse_prior(), _data(model, rows)
    features = prior.kernel.embed(data.X)
    variance = prior.kernel.diagonal(features)
    residual = variance - prior.basis(features).square().sum(-1)
    return bool((residual > data.noise.maximum(_LOST * variance)).double().mean() > 0.25)


@torch.no_grad()
def _error(model: Any, rows: Tensor, judged: int) -> float:
    """Return the weighted leave-one-out squared error on the first rows, given all of them."""
    data = _data(model, rows)
    posterior: SparsePosterior = replace(model.sparse_prior(), residual_noise=True).given(data)
    errors = torch.cat(list(map(posterior.leave_one_out, data[:judged].slabs(len(posterior.Z)))))
    weights = importance(data.X[:judged], data.y[:judged]) ** 0.5
    return float(errors.square().cpu().numpy() @ weights)
