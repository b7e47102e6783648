"""Choose a batch, exactly while its factor fits in memory and at fixed rank beyond that."""

from collections.abc import Callable, Iterator

import numpy as np

from ..pools.sharded import Sharded
from .candidates import Candidates
from .covariance import Covariance
from .exact_pool import ExactPool
from .fixed_rank_pool import FixedRankPool
from .greedy import collect, greedy
from .picks import Floats, Rows, normalised
from .shards import Slice, sharded_greedy
from .streamed import is_whole, slices_of, spans_of

EXACT_LIMIT = 6144
"""The most distinct picks whose exact factor keeps the working memory under 1 GiB."""


def sliced(
    candidates: Candidates, weights: Floats | None, variance: Floats | None
) -> Sharded[Slice]:
    """Put each slice's share of the weights and variances beside it."""
    spans = spans_of(candidates.X)
    shares = ([None if v is None else v[span] for span in spans] for v in (weights, variance))
    return slices_of(candidates.X).derive(Slice, [span.start for span in spans], *shares)


def select(
    covariance: Covariance,
    candidates: Candidates,
    q: int,
    weights: Floats | Sharded[Slice] | None = None,
    *,
    unique: bool = False,
    variance: Floats | None = None,
    exact_limit: int = EXACT_LIMIT,
    at_most: bool = False,
    report: Callable[[int], object] | None = None,
) -> Rows:
    """Return q rows in pick order, each maximising weight * variance given the earlier ones.

    Args:
        covariance: The posterior before any pick.
        candidates: The pool.
        q: The number of picks.
        weights: One for each candidate; or the pool's slices, with their weights and variances.
            A row of weight zero is never picked.
        unique: Pick no row twice.
        variance: The candidates' variances under ``covariance``, if already known.
        exact_limit: Work at fixed rank if both q and the pool are larger than this.
        at_most: Make fewer unique picks if the pool runs out.
        report: Called with the size of each block of picks.
    """
    slices = weights if isinstance(weights, Sharded) else sliced(candidates, weights, variance)
    counts, tops, bounded = zip(*slices.each(_census), strict=True)
    count, heaviest = sum(counts), max(tops)
    q = min(q, count) if unique and at_most else q
    if count < (q if unique else 1):
        which = "candidates" if count == len(candidates.X) else "candidates with a positive weight"
        kind = "unique picks" if unique else "picks"
        raise ValueError(f"Cannot make {q} {kind} from {count} {which}.")
    exact = min(q, count) <= exact_limit
    blocks: Iterator[Rows]
    if exact and (any(bounded) or not is_whole(candidates.X)):
        blocks = sharded_greedy(covariance, candidates, slices, q, heaviest, unique)
    else:
        weights, variance = _whole(slices, len(candidates.X))
        weights = normalised(weights, heaviest)
        pool = (
            ExactPool(covariance, candidates, variance)
            if exact
            else FixedRankPool(covariance, candidates, weights, q, variance)
        )
        blocks = greedy(pool, q, weights, unique=unique)
    picks = collect(blocks, report)
    if len(picks) < q:
        raise ValueError("The model's variance is NaN or infinite at some candidates.")
    return picks


def _census(part: Slice) -> tuple[int, float, bool]:
    if part.weights is None:
        return len(part.X), 1.0, False
    return int(np.count_nonzero(part.weights)), float(part.weights.max()), part.exact is not None


def _whole(slices: Sharded[Slice], size: int) -> tuple[Floats, Floats | None]:
    found = slices.derive(Slice.settled).each(lambda part: (part.weights, part.variance))
    weights, variances = zip(*found, strict=True)
    return (
        np.ones(size) if weights[0] is None else np.concatenate(weights),
        None if variances[0] is None else np.concatenate(variances),
    )
