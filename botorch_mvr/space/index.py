"""Numbered points: the rows of a pool, then each other point in the order it first came up."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..numerics.picks import Floats, Rows
from ..pools import sources
from ..pools.sources import Source
from .factors import Factor, Levels, Range, snapped
from .region import Region
from .rules import Rule, all_hold
from .scales import Scales

NEVER, OUTSIDE = np.iinfo(np.int32).max, -1
_TYPICAL_ENTRIES = 2**24
_SCALED_ROWS = 4096


def shuffled_rows(size: int, seed: int) -> Rows:
    """Return the pool's order for a seed: ties go to the first, which must not be a file's top.

    A pool of more than one slice keeps its order, so that it can be read in sequence.
    """
    rng = np.random.default_rng(checks.count("seed", seed, least=0))
    if size <= sources.SLICE:
        return rng.permutation(size)
    return np.arange(size, dtype=np.int32 if size < 2**30 else np.intp)


class CandidateIndex:
    """Gives every point a number that never changes, in a listed space or a searched one.

    Attributes:
        pool: The candidates as they were given.
        X: The points. Positions in it are called rows, and the user's numbers are ``order[rows]``.
        place: The row of each number.
        listed: The size of the pool; 0 in a region.
        closed: For each row, the rounds opened when it was excluded; `OUTSIDE` if it lies outside
            the space, and `NEVER` if it may be run and recommended.
        exclusions: Whatever meets one of these is excluded too, now or when it comes up.
    """

    def __init__(
        self, pool: Source, region: Region | None, seed: int, declared: Sequence[Factor] = ()
    ) -> None:
        self._logged = {i: f for i, f in enumerate(declared) if isinstance(f, Range) and f.log}
        self.region, self.listed, self.seed = region, len(pool), seed
        self.order = self.place = shuffled_rows(len(pool), seed)
        self.pool = self.X = pool
        self.shuffled = len(pool) <= sources.SLICE
        if self.shuffled:
            self.place, self.X = np.argsort(self.order), pool.take(self.order)
        self.closed = np.full(len(pool), NEVER, dtype=np.int32)
        self.exclusions: tuple[Rule, ...] = ()
        self._spared: tuple[object, NDArray[np.bool_]] = None, np.ones(0, bool)

    @property
    def open(self) -> NDArray[np.bool_]:
        """Which rows may be run and recommended."""
        if not self.exclusions:
            return np.asarray(self.closed == NEVER)
        if self._spared[0] != (key := (self.exclusions, self.X)):
            self._spared = key, self.meeting([rule.negated() for rule in self.exclusions])
        return np.asarray((self.closed == NEVER) & self._spared[1])

    def meeting(self, rules: Sequence[Rule]) -> NDArray[np.bool_]:
        """Tell which rows meet all of some rules."""
        return np.concatenate([all_hold(rules, slab) for _, slab in self.X.slabs()])

    def searched(self, fixed: Mapping[int, Any]) -> Region:
        """Return the part of the region that is not excluded, and has these values."""
        assert self.region is not None
        return self.region.fixing(fixed, [rule.negated() for rule in self.exclusions])

    def has_any(self, fixed: Mapping[int, Any]) -> bool:
        """Tell whether some candidate that is not excluded has these values."""
        if self.region is None:
            return bool((self.open & self.matching(fixed)).any())
        try:
            return bool(len(self.searched(fixed).sample(256, np.random.default_rng(0))))
        except ValueError:
            return False

    @contextmanager
    def on_trial(self) -> Iterator[None]:
        """Forget the points that are entered within the block."""
        before = dict(vars(self))
        try:
            yield
        finally:
            vars(self).update(before)

    def typical(self) -> Floats:
        """Return the pool, or an even sample if it is very large."""
        return self.X[self.pool.sample(max(1, _TYPICAL_ENTRIES // self.pool.shape[1]))]

    def factors(self) -> list[Factor]:
        """Return the values that each column takes; in a very large pool, those of a sample."""
        return list(self.region.factors if self.region else map(Levels, self.typical().T))

    def scales(self, typical: Source, everything: Source) -> Scales:
        """Return the scales of the space, whose points are like ``typical``.

        Points from outside the space set only those of the columns that are constant within it.
        """
        low, high = typical.limits
        if len(everything) > len(typical) and (low == high).any():
            low, high = np.where(low == high, everything.limits, (low, high))
        return Scales.of(low, high, typical[typical.sample(_SCALED_ROWS)], self._logged)

    def draw(self, weights: Floats, size: int, rng: np.random.Generator) -> Rows:
        """Return rows at random, the heaviest first; evenly in the logarithm of a log `Range`."""
        if self._logged and self.listed:
            chance = 1 / self.X[: self.listed][:, list(self._logged)].prod(1)
            order = np.argsort(rng.exponential(size=self.listed) / chance)
            return order[np.argsort(-weights[order], kind="stable")[:size]]
        if self.shuffled or np.count_nonzero(weights == 1) < size:
            return np.argsort(-weights, kind="stable")[:size]
        return rng.choice(np.flatnonzero(weights == 1), size, replace=False)

    def matching(self, fixed: Mapping[int, Any]) -> NDArray[np.bool_]:
        """Tell which rows have one of these values in each of these columns."""
        if not fixed:
            return np.ones(len(self.X), bool)
        slabs = (slab for _, slab in self.X.slabs())
        return np.concatenate(
            [np.all([np.isin(s[:, c], v) for c, v in fixed.items()], 0) for s in slabs]
        )

    def find(self, points: Floats) -> Rows:
        """Return the row that equals each point, or -1."""
        wanted = self._like_X(points)
        alike = partial(_alike, wanted[:, 0], _digests(wanted))
        rows = np.concatenate(self.X.slices.each(alike, [span.start for span in self.X.spans]))
        rows = rows[np.argsort(self.closed[rows] == OUTSIDE, kind="stable")]
        first = first_copies(np.vstack([self.X[rows], wanted]))[len(rows) :]
        return np.append(rows, -1)[np.minimum(first, len(rows))]

    def snapped(self, points: Floats) -> Floats:
        """Return the points with values that are the space's own, but for rounding, put right."""
        points = points.astype(float)
        result = np.column_stack(list(map(snapped, points.T, self.factors())))
        # A point of the pool stays as it is, even if the sample lacks one of its values.
        return result if self.region else np.where(self.find(points)[:, None] < 0, result, points)

    def enter(self, points: Floats, numbers: Rows | None = None) -> Rows:
        """Return each point's row, adding those that are new; of equal rows, ``numbers`` choose."""
        rows = self.find(points)
        if numbers is not None:
            named = self.place[numbers]
            rows = np.where(
                (numbers >= 0) & (self.X[named] == self._like_X(points)).all(1), named, rows
            )
        if (rows >= 0).all():
            return rows
        unknown = self._like_X(points)[rows < 0]
        new, group = np.unique(first_copies(unknown), return_inverse=True)
        rows[rows < 0] = len(self.X) + group
        numbers = len(self.X) + np.arange(len(new), dtype=self.order.dtype)
        inside = self.region.contains(unknown[new]) if self.region else 0 * new
        self.order, self.place = np.append(self.order, numbers), np.append(self.place, numbers)
        self.closed = np.append(self.closed, np.where(inside, NEVER, OUTSIDE).astype(np.int32))
        self.X = self.X.plus(unknown[new])
        return rows

    def _like_X(self, points: Floats) -> Floats:
        return points.astype(self.X.dtype if self.X.dtype.kind == "f" else np.float64)


def _digests(X: Floats) -> NDArray[np.uint64]:
    """Return a number for each row, the same for equal rows and seldom for others."""
    bits = (X.astype(np.float64) + 0.0).view(np.uint64)
    blend = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64) | 1
    return np.asarray((bits ^ bits >> 32) @ blend)


def _alike(leading: Floats, digests: NDArray[np.uint64], source: Source, offset: int) -> Rows:
    found = [np.empty(0, np.intp)]
    for first, slab in source.slabs():
        rows = np.flatnonzero(np.isin(slab[:, 0], leading))
        found.append(offset + first + rows[np.isin(_digests(slab[rows]), digests)])
    return np.concatenate(found)


def first_copies(X: Floats) -> Rows:
    """Return for each row of X the first row that equals it."""
    X = np.ascontiguousarray(X + 0.0)  # Turns -0.0 into 0.0.
    whole_rows = X.view(f"V{X.itemsize * X.shape[1]}").reshape(-1)
    _, first, group = np.unique(whole_rows, return_index=True, return_inverse=True)
    return first[group]
