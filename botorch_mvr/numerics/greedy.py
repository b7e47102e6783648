"""Lazy greedy selection over a pool of any size.

With the model and the weights fixed, variances only fall, so a stale score is an upper bound.
Only candidates whose stale score could reach the working set are brought up to date, and the
working set picks until a stale score could win.
"""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .picks import TIE, Floats, Rivals, Rows, kth_largest, shortlist
from .working_set import WorkingSet, scores_of

_WORKING_SIZE = 3072
_WORKING_ENTRIES = 2**25
_FEW_PICKS = 3


class Pool(Protocol):
    """Candidates whose variances are updated on demand.

    Attributes:
        variance: For each candidate, an upper bound on its variance.
        fresh: Whether that bound takes all observations into account.
        exact: Whether it is the variance itself, in float64.
    """

    variance: Floats
    fresh: NDArray[np.bool_]
    exact: NDArray[np.bool_]

    def tighten(self, rows: Rows, target: Floats) -> None:
        """Make these bounds fresh, with a slack that is small beside ``target``."""

    def settle(self, rows: Rows) -> None:
        """Make these bounds exact."""

    def open(self, rows: Rows) -> WorkingSet:
        """Return a working set of these rows, with the variances computed anew."""

    def observe(self, rows: Rows, working: WorkingSet, picks: list[int]) -> None:
        """Condition on the picks of the working set that was opened on ``rows``."""


def greedy(
    pool: Pool,
    q: int,
    weights: Floats,
    *,
    unique: bool = False,
    floor: float = 0.0,
    spent: float = -math.inf,
    beyond: Rivals | None = None,
) -> Iterator[Rows]:
    """Yield q picks in blocks; each maximises weight * variance given the earlier ones.

    Ends early only if every score is zero or below ``floor``, or if a rival ``beyond`` the pool
    could be the pick. A candidate is never picked once its variance is down to ``spent``.
    """
    weights, size, poor = weights.copy(), _WORKING_SIZE, 0
    while q > 0:
        rows, working, rivals = _next_working_set(pool, weights, size)
        member_weights, working.spent = weights[rows], spent
        rivals = Rivals(max(rivals.best, floor), rivals.earlier)
        rivals = rivals if beyond is None else rivals.joined(rows, beyond)
        picks = working.take(q, member_weights, rivals, unique)
        if not picks and (member_weights == weights[rows]).all():
            return
        weights[rows] = member_weights
        if spent >= 0:
            weights[pool.variance <= spent] = 0
        if not picks:
            continue
        yield rows[picks]
        q -= len(picks)
        if q:
            pool.observe(rows, working, picks)
        # Where each pick lowers all scores alike, stale ones keep winning; so leave fewer stale.
        poor = (poor + 1) * (len(picks) < _FEW_PICKS)
        if poor >= _FEW_PICKS:
            width = working.features.shape[-1] + working.factor.shape[-1]
            size = max(size, min(4 * size, _WORKING_ENTRIES // width))


def collect(blocks: Iterator[Rows], report: Callable[[int], object] | None = None) -> Rows:
    """Join blocks of picks, reporting the size of each as it arrives."""
    picks = [np.empty(0, dtype=np.intp)]
    for block in blocks:
        picks.append(block)
        if report is not None:
            report(len(block))
    return np.concatenate(picks)


def _next_working_set(pool: Pool, weights: Floats, size: int) -> tuple[Rows, WorkingSet, Rivals]:
    """Return a working set that is sure to hold the next pick."""
    scores = scores_of(weights, pool.variance)
    refresh_leaders(pool, weights, scores, size)
    rows, working, rivals = _open(pool, weights, scores, size)
    if rivals.winner(scores[rows]) is None:
        # More near-ties than the working set holds: only exact scores can order them.
        settle_near(pool, weights, scores, float(scores[rows].max()))
        return _open(pool, weights, scores, size)
    return rows, working, rivals


def settle_near(pool: Pool, weights: Floats, scores: Floats, top: float) -> None:
    """Make exact the scores that could beat or tie with ``top``."""
    doubtful = np.flatnonzero((scores >= (1 - TIE) * top) & ~pool.exact)
    pool.settle(doubtful)
    scores[doubtful] = scores_of(weights[doubtful], pool.variance[doubtful])


def _open(
    pool: Pool, weights: Floats, scores: Floats, size: int
) -> tuple[Rows, WorkingSet, Rivals]:
    rows = shortlist(scores, size)
    working = pool.open(rows)
    # Rounding must not reorder scores that have already been compared.
    bound = pool.variance[rows]
    working.variance = np.where(pool.exact[rows], bound, np.minimum(bound, working.variance))
    pool.variance[rows] = working.variance
    pool.fresh[rows] = pool.exact[rows] = True
    scores[rows] = scores_of(weights[rows], working.variance)
    return rows, working, Rivals.outside(rows, scores)


def refresh_leaders(pool: Pool, weights: Floats, scores: Floats, size: int) -> None:
    """Tighten stale scores, largest first, until the top ``size`` are fresh."""
    if len(scores) <= size:
        return
    leaders = scores[pool.fresh]
    cut = kth_largest(leaders, size)
    due = np.flatnonzero((scores > cut * (1 + TIE)) & ~pool.fresh)
    batch = 3 * size
    while len(due):
        stale = scores[due]
        now = stale >= kth_largest(stale, batch)
        rows, due = due[now], due[~now]
        pool.tighten(rows, cut / weights[rows])
        scores[rows] = scores_of(weights[rows], pool.variance[rows])
        leaders = np.concatenate([leaders[leaders >= cut], scores[rows]])
        cut = kth_largest(leaders, size)
        due = due[scores[due] > cut * (1 + TIE)]
        batch *= 4
