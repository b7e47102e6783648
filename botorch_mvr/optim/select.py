"""Greedy maximum variance reduction over a pool, for any Gaussian BoTorch model."""

import numpy as np
import torch
from botorch.models.model import Model
from torch import Tensor

from .. import checks
from ..models.latent import as_model, input_columns, latent_of
from ..numerics.candidates import Candidates
from ..numerics.picks import Floats
from ..numerics.selection import select
from ..progress import progress


@torch.no_grad()
def select_batch(
    model: Model,
    choices: Tensor,
    q: int,
    *,
    X_pending: Tensor | None = None,
    weights: Tensor | None = None,
    unique: bool = False,
) -> Tensor:
    """Pick a batch from a pool by maximum variance reduction.

    Each pick maximises weight * (posterior variance given ``X_pending`` and the earlier picks).
    Among scores within 1e-9, relatively, of the largest, the lowest row wins. If q and the pool
    both exceed 6,144, picks are made at fixed rank, within the bound in ``docs/selection.md``.

    Args:
        model: A single-output model with a Gaussian posterior.
        choices: The ``M x d`` pool.
        q: The number of picks.
        X_pending: ``p x d`` points that will be measured, with a row for each replicate.
        weights: M non-negative weights. A row of weight zero is never picked.
        unique: Pick no row twice. By default a row is repeated when a replicate teaches most.

    Returns:
        q row numbers of ``choices``, in pick order.

    Example:
        >>> rows = select_batch(model, choices, 96)
        >>> next_X = choices[rows]
    """
    model = as_model(model)
    choices = checks.points("choices", choices, input_columns(model))
    q = checks.count("q", q, least=0)
    if X_pending is not None:
        X_pending = checks.points("X_pending", X_pending, choices.shape[1], may_be_empty=True)
    scores = np.ones(len(choices)) if weights is None else _checked(weights, len(choices))
    latent = latent_of(model, choices)
    covariance = latent.given(X_pending)
    candidates = Candidates(choices, covariance.kernel, latent.noise)
    with progress("selecting", q) as bar:
        picks = select(covariance, candidates, q, scores, unique=unique, report=bar.update)
    return torch.from_numpy(picks).to(choices.device)


def _checked(weights: Tensor, size: int) -> Floats:
    weights = torch.as_tensor(weights, dtype=torch.float64).detach().cpu()
    if weights.shape not in ((size,), (size, 1)):
        raise ValueError(
            f"weights has shape {tuple(weights.shape)}, but there are {size} choices to weigh."
        )
    checks.finite("weights", weights)
    if weights.min() < 0:
        raise ValueError(f"weights[{int(weights.argmin())}] is negative; the least allowed is 0.")
    return weights.flatten().numpy()
