"""A pool under exact conditioning, screened in float32 and confirmed in float64."""

from functools import cached_property, partial

import numpy as np
import torch

from .candidates import Candidates
from .covariance import Covariance
from .history import History
from .linalg import chunks, squared_norms
from .picks import Floats, Rows
from .working_set import ROOM, WorkingSet

_RESTART = -1  # The level of a bound that holds, but that no row of W continues.
_ROUNDINGS = 4  # Charged to every term of a float32 product, all in the same direction.
_SCREEN_MARGIN = 0.03  # Screen only while float32 blurs less than this share of a variance.


class ExactPool:
    """Keeps, for each candidate, a variance bound and the row of W that it has reached.

    Args:
        covariance: The posterior before any pick.
        candidates: The pool.
        variance: The candidates' variances under ``covariance``, if already known.
    """

    def __init__(
        self, covariance: Covariance, candidates: Candidates, variance: Floats | None = None
    ) -> None:
        self._history, self._merges = History(covariance), 0
        self._candidates = candidates
        everyone = np.arange(len(candidates.X))
        prior = candidates.map(covariance.kernel.diagonal, everyone)
        if not np.isfinite(prior).all():
            raise ValueError("The model's variance is NaN or infinite at some candidates.")
        self._peak = float(prior.max())
        self._ieee = _float32_is_ieee(candidates.X[:1].device)
        level = covariance.rank if variance is not None else covariance.widening_rank
        if variance is None and level:
            prior -= candidates.map(partial(covariance.explained, start=0, stop=level), everyone)
        self.variance = prior if variance is None else variance.copy()
        self._level = np.full(len(prior), level, dtype=np.int32)
        self.fresh = self._level == covariance.rank
        self.exact = self.fresh.copy()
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
        variance, stop = self.variance[rows], self.covariance.rank
        largest = max(float(variance.max()), 1e-150)
        peak = max(self._peak, self._history.peak)
        rounding = 2.0**-24 * peak * self.covariance.gain(start, stop)
        affordable = _SCREEN_MARGIN * (target or largest) / (2 * largest**0.5 * rounding + 1e-150)
        # Float32 has the range for products of kernel values only at moderate scales.
        screen = self._ieee and 1e-8 < peak < 1e8 and affordable > _ROUNDINGS
        lost = max(self._cancellation, self._history.cancellation) if screen else 0.0
        coarse = screen and affordable > _ROUNDINGS + lost
        dtype = torch.float32 if screen else torch.float64
        explained = self._candidates.map(
            lambda at: self.covariance.explained(at.float() if coarse else at, start, stop, dtype),
            rows,
        )
        if screen:
            error = rounding * (_ROUNDINGS + lost if coarse else _ROUNDINGS)
            explained = np.maximum(np.sqrt(explained) * (1 - 1e-6) - error, 0) ** 2
        self.variance[rows] = variance - explained
        self._level[rows] = stop
        self.fresh[rows] = True

    @cached_property
    def _cancellation(self) -> float:
        lost = self.covariance.kernel.cancellation
        return float(self._candidates.map(lost, np.arange(len(self.variance))).max())

    def settle(self, rows: Rows) -> None:
        """Compute these variances from the start, in float64."""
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
        self.fresh[:] = self.exact[:] = False


def _float32_is_ieee(device: torch.device) -> bool:
    """Tell whether float32 products keep their digits: TF32, bfloat16 and autocast don't."""
    probe = torch.full((64, 64), 1 + 2.0**-14, dtype=torch.float32, device=device)
    return float((probe @ probe)[0, 0]) > 64
