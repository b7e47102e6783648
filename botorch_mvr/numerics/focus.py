"""The rows that an optimiser cares about: those at and around the extremes of the data.

A model is not told whether its user maximises or minimises, so both ends count. Inputs are
``... x n x d`` and outcomes ``... x n``; the models of a batch share one answer.
"""

import math

import numpy as np
import torch
from torch import Tensor

from .kernels import Matern
from .linalg import cholesky, chunks, plus_diagonal
from .picks import Floats, Rows

_PILOT_ROWS = 128
_SURPRISES = 2
_OTHER_END = 0.125
_NEIGHBOURHOOD = 0.02  # The share of all rows that a centre stands for.


def importance(X: Tensor, y: Tensor) -> Floats:
    """Return (n / rank)^1.5 for each row, ranked by outcome from an end or by distance from it.

    An optimiser leaves a cluster at its end, so an end whose rows are more scattered counts less.
    """
    n = y.shape[-1]
    weights = np.ones(n)
    for points, values in _members(X, y):
        _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks, spreads = [], []
        for rank in (counts.cumsum()[group], counts[::-1].cumsum()[::-1][group]):
            near = _distance_ranks(points, rank.argmin())
            ranks.append(np.minimum(rank, near))
            spreads.append(np.median(near[rank <= max(rank.min(), _NEIGHBOURHOOD * n)]))
        for rank, spread in zip(ranks, spreads, strict=True):
            share = max(min(spreads) / spread, _OTHER_END)
            weights = np.maximum(weights, (share * n / rank) ** 1.5)
    return weights


def focused_sample(X: Tensor, y: Tensor, size: int, rng: np.random.Generator) -> Rows:
    """Return at most ``size`` rows in random order: half spread evenly, half around a few centres.

    The centres are the best row, the worst, and those that a coarse fit misses most. A row at rank
    r in distance from one is drawn with a chance proportional to 1 / r, so every scale around it
    is seen. A row is never drawn for its own outcome, which would make noise look like signal.
    """
    n = y.shape[-1]
    even = rng.permutation(n)
    if n <= size:
        return even
    nearest = np.full(n, float(n))
    for points, values in _members(X, y):
        surprise, rank = _pilot_misfit(points, values, even[:_PILOT_ROWS]), np.full(n, n)
        for score in (values, -values, *[surprise] * _SURPRISES):
            centre = int(np.where(rank > _NEIGHBOURHOOD * n, score, -math.inf).argmax())
            rank = np.minimum(rank, _distance_ranks(points, centre))
        nearest = np.minimum(nearest, np.where(rank > 1, rank, n))
    keys = nearest * rng.random(n)
    keys[even[: size // 2]] = 0
    return rng.permutation(np.argpartition(keys, size)[:size])


def neighbourhoods(X: Tensor, rows: Rows, size: int) -> list[Rows]:
    """Split ``rows`` into compact, equal groups of at most ``size``, as a k-d tree does."""
    points = _standardised(X.reshape(-1, *X.shape[-2:])[0, rows]).cpu().numpy()

    def split(members: Rows, groups: int) -> list[Rows]:
        if groups == 1:
            return [rows[members]]
        order = members[np.argsort(points[members, points[members].var(0).argmax()], kind="stable")]
        cut = len(order) * (groups // 2) // groups
        return split(order[:cut], groups // 2) + split(order[cut:], groups - groups // 2)

    return split(np.arange(len(rows)), math.ceil(len(rows) / size))


def _members(X: Tensor, y: Tensor) -> list[tuple[Tensor, Floats]]:
    X = X.expand(*y.shape, -1).reshape(-1, *X.shape[-2:])
    values = y.detach().reshape(len(X), -1).double().cpu().numpy()
    return list(zip(map(_standardised, X), values, strict=True))


def _standardised(X: Tensor) -> Tensor:
    X = X.detach()
    return (X - X.mean(0)).div_(X.std(0, correction=0).clamp_min(1e-30)).float()


def _distance_ranks(points: Tensor, centre: int | np.integer) -> Rows:
    """Return 1 for the centre, 2 for its nearest neighbour, and so on."""
    distances = torch.cdist(points, points[centre, None])[:, 0].cpu().numpy()
    distances[centre] = -1
    ranks = np.empty(len(points), np.intp)
    ranks[np.argsort(distances)] = np.arange(1, len(points) + 1)
    return ranks


def _pilot_misfit(points: Tensor, values: Floats, rows: Rows) -> Floats:
    """Return how far each outcome lies from a smooth GP through a few rows."""
    one = points.new_ones((), dtype=torch.float64)
    kernel = Matern(1.5, one.expand(1, 1) * math.sqrt(points.shape[1]), one)
    anchors, y = kernel.embed(points[rows]), one.new_tensor(values - values[rows].mean())
    root = cholesky(plus_diagonal(kernel.cross(anchors, anchors), 0.1))
    weights = torch.cholesky_solve(y[rows, None], root)[:, 0]
    slabs = (kernel.embed(points[chunk]) for chunk in chunks(len(points), len(rows)))
    fitted = torch.cat([kernel.cross(slab, anchors) @ weights for slab in slabs])
    return np.asarray((y - fitted).abs().cpu().numpy())
