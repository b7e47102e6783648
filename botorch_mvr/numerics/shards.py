"""Greedy selection over a pool in slices, which may be with workers.

This is one more tier above the pool. Each slice offers its leaders and a bound on its other scores.
The greedy loop runs among the offers until such a bound could win, and the slices are then told the
picks. Only offers and picks travel.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..pools.sharded import Sharded
from .candidates import Candidates
from .covariance import Covariance
from .exact_pool import ExactPool
from .greedy import collect, greedy, refresh_leaders, settle_near
from .history import History
from .picks import TIE, Floats, Rivals, Rows, normalised, shortlist
from .streamed import Matrix, rows_of
from .working_set import scores_of

_OFFERED_SHARE = 1 / 256
_MOST_OFFERED = 2**19
_OFFERED_ENTRIES = 2**23
_LEAST_OFFERED = 256
_LEAST_IN_ALL = 4096

Picks = Sequence[tuple[Rows, Tensor]]
"""Blocks of rows, and their points."""


@dataclass(frozen=True)
class Slice:
    """Points from row ``first`` on, with weights (None for ones) and perhaps their variances.

    With ``exact``, both are only upper bounds, and that gives the two themselves at some places.
    """

    X: Matrix
    first: int
    weights: Floats | None
    variance: Floats | None
    exact: Callable[[Rows], tuple[Floats, Floats]] | None = None

    def settled(self) -> "Slice":
        """Return the slice with its own weights and variances."""
        if self.exact is None:
            return self
        weights, variance = self.exact(np.arange(len(self.X)))
        return Slice(self.X, self.first, weights, None if self.variance is None else variance)


@dataclass(frozen=True)
class Offer:
    """Some rows in ascending order, and their rivals. Variances that are not exact are bounds."""

    rows: Rows
    X: Tensor
    weights: Floats
    variance: Floats
    exact: NDArray[np.bool_]
    rivals: Rivals

    @classmethod
    def joined(cls, offers: list["Offer"]) -> "Offer":
        """Return the offer of adjacent slices."""
        best = np.maximum.accumulate([0.0, *(offer.rivals.best for offer in offers)])
        earlier = [np.maximum(o.rivals.earlier, b) for o, b in zip(offers, best, strict=False)]
        rows, weights, variance, exact = (
            np.concatenate([getattr(offer, name) for offer in offers])
            for name in ("rows", "weights", "variance", "exact")
        )
        rivals = Rivals(float(best[-1]), np.concatenate(earlier))
        return cls(rows, torch.cat([offer.X for offer in offers]), weights, variance, exact, rivals)


class Shard:
    """The slices of one worker, which share a history.

    Args:
        slices: Adjacent slices.
        covariance: The posterior before any pick.
        noise_at: The noise of a run at given features.
        heaviest: The largest weight in the whole pool.
        unique: Pick no row twice.
    """

    def __init__(
        self,
        slices: list[Slice],
        covariance: Covariance,
        noise_at: Callable[[Tensor], Tensor],
        heaviest: float,
        unique: bool,
    ) -> None:
        self._slices, self._heaviest, self._unique = list(slices), heaviest, unique
        self._history, self._seen = History(covariance), 0
        everyone = [Candidates(s.X, covariance.kernel, noise_at, cached=False) for s in slices]
        self._noise = everyone[0].noise
        self._pools = [
            ExactPool(covariance, candidates, part.variance, part.exact is None)
            for candidates, part in zip(everyone, slices, strict=True)
        ]

    def offer(self, picks: Picks, share: float, thorough: bool) -> Offer:
        """Catch up on all picks so far, and offer a share of the rows.

        With ``thorough``, the next pick is sure to be found among the offers.
        """
        for rows, X in picks[self._seen :]:
            features = self._history.covariance.kernel.embed(X)
            self._history.add(rows, features, self._noise(features))
            for pool in self._pools:
                pool.follow(self._history)
        self._seen = len(picks)
        if thorough:
            self._slices = [part.settled() for part in self._slices]
        taken = np.concatenate([np.empty(0, np.intp), *(r for r, _ in picks if self._unique)])
        pairs = zip(self._slices, self._pools, strict=True)
        return Offer.joined([self._offer(*pair, taken, share, thorough) for pair in pairs])

    def _offer(
        self, part: Slice, pool: ExactPool, taken: Rows, share: float, thorough: bool
    ) -> Offer:
        given = np.ones(len(part.X)) if part.weights is None else part.weights.astype(float)
        weights, own = normalised(given, self._heaviest), taken - part.first
        weights[own[(own >= 0) & (own < len(weights))]] = 0
        size = max(_LEAST_OFFERED, int(share * len(weights)))
        scores = scores_of(weights, pool.variance)
        refresh_leaders(pool, weights, scores, size)
        rows = _with_the_pick(pool, weights, scores, size) if thorough else shortlist(scores, size)
        offered = weights[rows]
        if part.exact is not None:
            offered = normalised(part.exact(rows)[0], self._heaviest) * (offered > 0)
        known = offered, pool.variance[rows], pool.exact[rows]
        return Offer(part.first + rows, rows_of(part.X, rows), *known, Rivals.outside(rows, scores))


def _with_the_pick(pool: ExactPool, weights: Floats, scores: Floats, size: int) -> Rows:
    """Return a shortlist in which the scores that could decide the next pick are exact."""
    top = np.array([scores.argmax()])
    pool.settle(top[~pool.exact[top]])
    scores[top] = scores_of(weights[top], pool.variance[top])
    settle_near(pool, weights, scores, float(scores[top[0]]))
    # Another slice may raise the maximum a little. The first near-tie that still counts then
    # beats all before it.
    near = np.flatnonzero(scores >= (1 - TIE) * scores.max())
    records = near[np.diff(np.maximum.accumulate(scores[near]), prepend=0) > 0]
    return np.union1d(shortlist(scores, size), records)


def offered_share(size: int, width: int) -> float:
    """Return the share of a pool's rows that are offered in one exchange."""
    wanted = max(_OFFERED_SHARE, _LEAST_IN_ALL / size)
    return min(wanted, _MOST_OFFERED / size, _OFFERED_ENTRIES / width / size)


def sharded_greedy(
    covariance: Covariance,
    candidates: Candidates,
    slices: Sharded[Slice],
    q: int,
    heaviest: float,
    unique: bool,
) -> Iterator[Rows]:
    """Yield the picks of `greedy` over all ``candidates``, which are not read here."""
    noise_at, share = candidates.noise_at, offered_share(*candidates.X.shape)
    shards = slices.regroup(lambda own: [Shard(own, covariance, noise_at, heaviest, unique)])
    history, picks, thorough = History(covariance), list[tuple[Rows, Tensor]](), False
    while q > 0:
        ask = partial(Shard.offer, picks=picks, share=share, thorough=thorough)
        offer = Offer.joined(shards.each(ask))
        offered = Candidates(offer.X, covariance.kernel, noise_at)
        pool = ExactPool(history.covariance, offered, offer.variance)
        pool.exact[:] = offer.exact
        chosen = collect(greedy(pool, q, offer.weights, unique=unique, beyond=offer.rivals))
        if thorough and not len(chosen):
            return
        thorough = not len(chosen)
        if len(chosen):
            features = offered.features(chosen)
            history.add(offer.rows[chosen], features, offered.noise(features))
            picks.append((offer.rows[chosen], offer.X[chosen]))
            q -= len(chosen)
            yield offer.rows[chosen]
