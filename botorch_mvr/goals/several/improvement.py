"""Greedy expected improvement of the hypervolume that passes, on joint draws at a shortlist.

Along each of K directions a point has the volume reach^m, and a set has the largest of its points'.
So a pick's gain in one draw is a sum over directions, and few draws of few points have any.
"""

from typing import Any

import numpy as np
from torch import Tensor

from ...numerics.covariance import Covariance
from ...numerics.linalg import cholesky, plus_diagonal
from ...numerics.picks import Floats, Rows
from .criteria import Criteria, directions, reach
from .joint import Points

_DRAWS = 256
_DIRECTIONS = 32  # For each goal after the first.
_ALONE = 0.1  # The worth of each goal's best, beside the volume: users want the ends too.
_EVIDENCE = 2  # A pick must gain in so many draws.
_SPREAD = 1.25  # Draws are a little wide, as later rounds profit from what this one learns.


def drawn(
    covariances: dict[int, Covariance],
    mean: Floats,
    at: Tensor,
    draws: int,
    rng: np.random.Generator,
    spread: float = _SPREAD,
) -> Floats:
    """Return ``draws x n x r`` joint draws of the true values at some points, in opposite pairs."""
    result = np.tile(mean, (draws, 1, 1))
    for j, covariance in covariances.items():
        C = covariance.joint(covariance.kernel.embed(at))
        root = cholesky(plus_diagonal(C, 1e-10), cancelled=True)
        half = (C.new_tensor(rng.standard_normal((draws // 2, len(C)))) @ root.T).cpu().numpy()
        result[..., j] += spread * np.vstack([half, -half])
    return result


def greatest_gains(
    criteria: Criteria,
    covariances: dict[int, Covariance],
    points: Points,
    at: Tensor,
    weights: Floats,
    q: int,
    seed: int,
    last: bool,
) -> Rows:
    """Return up to q places among the points, in pick order; fewer once none is seen to gain.

    The first ``len(weights)`` points may be picked. The others are measured or out, and set the
    volume that there is to improve on. In the ``last`` round, nothing is gained by learning.
    """
    goals, n = len(criteria.goals), len(weights)
    towards: Any = directions(max(_DIRECTIONS * min(goals - 1, 3), 1), goals, seed)
    count, rng = _DRAWS * (1 if goals > 1 else 4), np.random.default_rng(seed)
    values = drawn(covariances, points.mean, at, count, rng, 1.0 if last else _SPREAD)
    utilities = criteria.utilities("best_within", values, np.zeros(values.shape[-1])).astype(
        np.float32
    )
    utilities[criteria.margins(values, points.sd).min(-1) < 0] = 0
    towards = towards.astype(np.float32)
    alone = _ALONE * len(towards) * (goals > 1)
    held, pairs, volumes = [], [], []
    for draw, each in enumerate(utilities):
        reached = np.hstack([reach(each, towards).clip(0) ** goals, alone * each.clip(0)])
        held.append(reached[n:].max(0, initial=0))
        gaining = np.flatnonzero((reached[:n] > held[draw]).any(1))
        pairs.append(np.column_stack([np.full(len(gaining), draw), gaining]))
        volumes.append(reached[gaining])
    (draws, places), volume, levels = (
        np.concatenate(pairs).T,
        np.concatenate(volumes),
        np.array(held),
    )
    gains, picks = (volume - levels[draws]).clip(0).sum(1), list[int]()
    while len(picks) < q:
        scores = np.bincount(places, gains, n) * weights
        scores[np.bincount(places, gains > 0, n) < _EVIDENCE] = 0
        if not scores.any():
            break
        picks.append(int(scores.argmax()))
        own = np.flatnonzero((places == picks[-1]) & (gains > 0))
        levels[draws[own]] = np.maximum(levels[draws[own]], volume[own])
        raised = np.zeros(len(levels), bool)
        raised[draws[own]] = True
        stale = np.flatnonzero(raised[draws] & (gains > 0))
        gains[stale] = (volume[stale] - levels[draws[stale]]).clip(0).sum(1)
    return np.array(picks, np.intp)
