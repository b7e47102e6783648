"""Greedy maximum variance reduction over a pool, for any Gaussian BoTorch model."""

import torch
from botorch.models.model import Model
from torch import Tensor

from .. import checks
from ..models.latent import as_model, input_columns, latent_of
from ..numerics.candidates import Candidates
from ..numerics.picks import Floats
from ..numerics.selection import select
from ..numerics.streamed import Matrix, matrix_of, moved_to
from ..pools import Pool, as_source
from ..progress import progress


@torch.no_grad()
def select_batch(
    model: Model,
    choices: Pool,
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
        choices: The ``M x d`` pool: a tensor, an array, a memory map, the path of ``.npy`` or
            Parquet files, a `DiskPool` or a `RayPool`. It is streamed to the model's device.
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
    X = _matrix(choices, model)
    q = checks.count("q", q, least=0)
    if X_pending is not None:
        X_pending = checks.points("X_pending", X_pending, X.shape[1], may_be_empty=True)
    scores, first = None if weights is None else _checked(weights, len(X)), X[:1]
    latent = latent_of(model, first)
    covariance = latent.given(None if X_pending is None else X_pending.to(first.device))
    candidates = Candidates(X, covariance.kernel, latent.noise)
    with progress("selecting", q) as bar:
        picks = select(covariance, candidates, q, scores, unique=unique, report=bar.update)
    return torch.from_numpy(picks).to(choices.device if isinstance(choices, Tensor) else "cpu")


def _matrix(choices: Pool, model: Model) -> Matrix:
    device = next((p.device for p in model.parameters()), None)
    if isinstance(choices, Tensor) and device in (None, choices.device):
        return checks.points("choices", choices, input_columns(model))
    source = as_source(choices)
    checks.shape("choices", source, input_columns(model))
    _ = source.limits
    return matrix_of(source, moved_to(device or torch.device("cpu")))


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
