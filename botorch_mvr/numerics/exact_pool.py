"""A pool under exact conditioning, screened in float32 and confirmed in float64."""

from functools import partial

import numpy as np
import torch

from .candidates import Candidates
from .covariance import Covariance
from .history import History
from .linalg import chunks, float32_is_ieee, squared_norms
from .picks import Floats, Rows
from .working_set import ROOM, WorkingSet

_RESTART = -1  # The level of a bound that holds, but that no row of W continues.
_ROUNDINGS = 4  # Charged to every term of a float32 product, all in the same direction.
_SCREEN_MARGIN = 0.03  # Screen only while float32 blurs less than this share of a variance.
_TOO_CLOSE = 2048  # And until so many scores are too close for it to order.


class ExactPool:
    """Keeps, for each candidate, a variance bound and the row of W that it has reached.

    Args:
        covariance: The posterior before any pick.
        candidates: The pool.
        variance: The candidates' variances under ``covariance``, if already known.
        exact: Whether those are the variances themselves, and not upper bounds.
    """

    def __init__(
        self,
        covariance: Covariance,
        candidates: Candidates,
        variance: Floats | None = None,
        exact: bool = True,
    ) -> None:
        self._history, self._merges = History(covariance), 0
        self._candidates = candidates
        self._screens = float32_is_ieee(candidates.X[:1].device)
        level = covariance.rank if variance is not None else covariance.widening_rank
        if variance is None:
            variance = candidates.map(partial(_bound, covariance), np.arange(len(candidates.X)))
        if not np.isfinite(variance).all():
            raise ValueError("The model's variance is NaN or infinite at some candidates.")
        self.variance = variance.astype(float)
        self._level = np.full(len(variance), level, _holding(covariance.rank))
        self.fresh = self._level == covariance.rank
        self.exact = self.fresh & exact
        self._last: tuple[Rows, torch.Tensor] | None = None

    @property
    def covariance(self) -> Covariance:
        """The posterior given the picks so far."""
        return self._history.covariance

    def tighten(self, rows: Rows, target: Floats) -> None:
        """Apply to each bound the rows of W that it has not seen."""
        levels = self._level[rows]
        for level in np.unique(levels).tolist():
            group = levels == level
            if level == _RESTART:
                self.settle(rows[group])
            else:
                self._advance(rows[group], level, float(target[group].mean()))

    def _advance(self, rows: Rows, start: int, target: float) -> None:
        stop = self.covariance.rank
        for slab, features in self._candidates.slabs(rows):
            largest = max(float(self.variance[rows[slab]].max()), 1e-150)
            allowed = _SCREEN_MARGIN * (target or largest) / (2 * largest**0.5)
            self.variance[rows[slab]] -= self._explained(features, start, allowed)
        self._level[rows] = stop
        self.fresh[rows] = True

    def _explained(self, features: torch.Tensor, start: int, allowed: float) -> Floats:
        """Return what later rows of W remove at least; its root may be low by ``allowed``."""
        covariance, history, stop = self.covariance, self._history, self.covariance.rank
        peak = max(float(covariance.kernel.diagonal(features).max()), history.peak)
        rounding = 2.0**-24 * peak * covariance.gain(start, stop)
        # Float32 has the range for products of kernel values only at moderate scales.
        if not (self._screens and 1e-8 < peak < 1e8 and allowed > rounding * _ROUNDINGS):
            return np.asarray(covariance.explained(features, start, stop).cpu().numpy())
        lost = max(float(covariance.kernel.cancellation(features).max()), history.cancellation)
        coarse = allowed > rounding * (_ROUNDINGS + lost)
        at, error = features.float() if coarse else features, _ROUNDINGS + (lost if coarse else 0)
        explained = covariance.explained(at, start, stop, torch.float32).cpu().numpy()
        return np.asarray(np.maximum(np.sqrt(explained) * (1 - 1e-6) - rounding * error, 0) ** 2)

    def settle(self, rows: Rows) -> None:
        """Compute these variances from the start, in float64."""
        if np.count_nonzero(self.fresh[rows]) > _TOO_CLOSE:
            self._screens = False
        self.variance[rows] = self._candidates.map(self.covariance.variance, rows)
        self._level[rows] = self.covariance.rank
        self.fresh[rows] = self.exact[rows] = True

    def open(self, rows: Rows) -> WorkingSet:
        """Return a working set, reusing the factors of the last one's members."""
        covariance, rank = self.covariance, self.covariance.rank
        features = self._candidates.features(rows)
        factor = features.new_empty(len(rows), rank + ROOM)
        new, source = np.arange(len(rows)), np.zeros_like(rows)
        if self._last is not None:
            _, here, there = np.intersect1d(rows, self._last[0], True, return_indices=True)
            source[here] = there
            index = torch.from_numpy(source).to(factor.device)
            torch.index_select(self._last[1][:, :rank], 0, index, out=factor[:, :rank])
            new = np.delete(new, here)
        for chunk in chunks(len(new), rank) if len(new) else ():
            part = torch.from_numpy(new[chunk]).to(factor.device)
            factor[:, :rank].index_copy_(0, part, covariance.factor(features[part]))
        widening = covariance.widening_rank
        variance = covariance.kernel.diagonal(features) + squared_norms(factor[:, :widening])
        variance -= squared_norms(factor[:, widening:rank])
        self._level[rows] = rank
        self._last = rows, factor
        noise = self._candidates.noise(features)
        signs = covariance.signs(factor)
        return WorkingSet(covariance.kernel, features, factor, signs, noise, variance.cpu().numpy())

    def observe(self, rows: Rows, working: WorkingSet, picks: list[int]) -> None:
        """Condition on the picks."""
        self._history.add(rows[picks], working.features[picks], working.noise[picks])
        self.follow(self._history)
        self.variance[rows] = working.variance
        self._level[rows] = self.covariance.rank
        self.fresh[rows] = self.exact[rows] = True

    def follow(self, history: History) -> None:
        """Take up a history that has gone on from the last one."""
        if history.merges != self._merges:
            self._level[:], self._last = _RESTART, None
        self._history, self._merges = history, history.merges
        self._level = self._level.astype(_holding(self.covariance.rank), copy=False)
        self.fresh[:] = self.exact[:] = False


def _holding(rank: int) -> type[np.signedinteger]:
    """Return a type for levels; in a pool of 10⁸, each byte counts."""
    return np.int16 if rank < 2**15 else np.int32


def _bound(covariance: Covariance, features: torch.Tensor) -> torch.Tensor:
    """Return the variance after only those rows of W that add to it."""
    widened = covariance.explained(features, 0, covariance.widening_rank)
    return covariance.kernel.diagonal(features) - widened
