"""Choose a batch, exactly while its factor fits in memory and at fixed rank beyond that."""

from collections.abc import Callable

import numpy as np

from .candidates import Candidates
from .covariance import Covariance
from .exact_pool import ExactPool
from .fixed_rank_pool import FixedRankPool
from .greedy import Pool, collect, greedy
from .picks import Floats, Rows

EXACT_LIMIT = 6144
"""The most distinct picks whose exact factor keeps the working memory under 1 GiB."""


def select(
    covariance: Covariance,
    candidates: Candidates,
    q: int,
    weights: Floats,
    *,
    unique: bool = False,
    variance: Floats | None = None,
    exact_limit: int = EXACT_LIMIT,
    report: Callable[[int], object] | None = None,
) -> Rows:
    """Return q rows in pick order, each maximising weight * variance given the earlier ones.

    Args:
        covariance: The posterior before any pick.
        candidates: The pool.
        q: The number of picks.
        weights: One for each candidate. A row of weight zero is never picked.
        unique: Pick no row twice.
        variance: The candidates' variances under ``covariance``, if already known.
        exact_limit: Work at fixed rank if both q and the pool are larger than this.
        report: Called with the size of each block of picks.
    """
    allowed = weights > 0
    count = int(np.count_nonzero(allowed))
    if count < (q if unique else 1):
        which = "candidates" if count == len(weights) else "candidates with a positive weight"
        kind = "unique picks" if unique else "picks"
        raise ValueError(f"Cannot make {q} {kind} from {count} {which}.")
    weights = np.where(allowed, np.maximum(weights / weights.max(), 1e-150), 0.0)
    pool: Pool
    if min(q, count) > exact_limit:
        pool = FixedRankPool(covariance, candidates, weights, q, variance)
    else:
        pool = ExactPool(covariance, candidates, variance)
    picks = collect(greedy(pool, q, weights, unique=unique), report)
    if len(picks) < q:
        raise ValueError("The model's variance is NaN or infinite at some candidates.")
    return picks
