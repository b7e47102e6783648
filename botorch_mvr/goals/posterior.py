"""The posterior at every candidate, kept beside the pool's slices. Larger values are better."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from ..models.feasibility import FeasibilityModel
from ..models.rough import Rough
from ..models.surrogate import Surrogate
from ..numerics.picks import Floats, Rows
from ..numerics.shards import Slice
from ..numerics.streamed import Matrix, some_of
from ..pools.sharded import Here, Sharded
from ..pools.sources import shared_out
from ..runs.plausibility import Mask
from . import optimum
from .optimum import Level


@dataclass(frozen=True)
class PosteriorChunk:
    """The ``features`` of some points, and the surrogate's mean and variance at each.

    Attributes:
        open: Which of them may be run and recommended.
        viable: Which of those are about as likely to succeed as most are.
        chance: The chance that a run there gives a value.
        rough: Where the mean and variance come from, if they are only upper bounds. They
            then rule points out, and whatever decides is computed anew.
    """

    features: Matrix
    open: Mask
    viable: Mask
    mean: Floats
    variance: Floats
    chance: Floats
    rough: Rough | None = None

    @classmethod
    def of(
        cls, model: Surrogate | Rough, feasibility: FeasibilityModel, at: Matrix, closed: Rows
    ) -> "PosteriorChunk":
        """Return the chunk at points of which some are closed."""
        is_open, chance = np.ones(len(at), bool), feasibility(at)
        is_open[closed] = False
        viable = is_open & (chance >= feasibility.usual) if feasibility.usual else is_open
        mean, variance = model.predict(at)
        rough = model if isinstance(model, Rough) else None
        return cls(at, is_open, viable, mean, variance, chance, rough)

    def exact(self, own: Rows) -> "PosteriorChunk":
        """Return the chunk of some places, with the surrogate's own moments."""
        at, moments = some_of(self.features, own), (self.mean[own], self.variance[own])
        if self.rough is not None and len(own):
            moments = self.rough.surrogate.predict(at)
        return PosteriorChunk(at, self.open[own], self.viable[own], *moments, self.chance[own])

    def ends(self) -> tuple["PosteriorChunk", "PosteriorChunk"]:
        """Return chunks with the least and the most that the moments can be."""
        if self.rough is None:
            return self, self
        most = replace(self, mean=self.mean.astype(float), variance=self.variance.astype(float))
        mean, variance = self.rough.least(most.mean, most.variance)
        return replace(most, mean=mean, variance=variance), most

    def __add__(self, other: "PosteriorChunk") -> "PosteriorChunk":
        """Return these points and then the others."""
        parts: list[Any] = [
            np.concatenate(pair) if isinstance(pair[0], np.ndarray) else torch.cat(pair)
            for pair in zip(vars(self).values(), vars(other).values(), strict=True)
            if pair[0] is not None
        ]
        return PosteriorChunk(*parts)

    def ucb(self, beta: float, viable: bool = False) -> Floats:
        """Return the mean plus some standard deviations; -inf where not open, or not viable."""
        bounds = optimum.ucb(self.mean, self.variance, beta)
        return np.where(self.viable if viable else self.open, bounds, -np.inf)

    def weights(self, level: Level) -> Floats:
        """Return chance⁴ / gap². A point that is not viable never counts as above the level."""
        least = np.where(self.viable, optimum.LEAST_GAP, level.beta)
        gap = optimum.gap(level, self.mean, self.variance, least)
        return np.where(self.open, np.square(self.chance**2 / gap), 0.0)


@dataclass(frozen=True)
class PoolPosterior:
    """The chunks of all slices. Its answers are small, or at most a bit for each candidate."""

    chunks: Sharded[PosteriorChunk]
    spans: list[slice]

    @classmethod
    def of_one(cls, chunk: PosteriorChunk) -> "PoolPosterior":
        """Return the posterior of a single chunk."""
        return cls(Here([chunk]), [slice(0, len(chunk.features))])

    def leading(self, k: int, beta: float = 0.0, viable: bool = False) -> tuple[Rows, Floats]:
        """Return up to k rows of the highest upper confidence bounds, in order, and those."""
        firsts = [span.start for span in self.spans]
        found = self.chunks.each(partial(_leading, k, beta, viable), firsts)
        rows, ucb = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort([rows, -ucb])[:k]
        return rows[order], ucb[order]

    def level(self, beta: float, top_k: int) -> Level:
        """Return the level that is β standard deviations above some mean."""
        return Level(float(self.leading(top_k, beta, viable=True)[1][-1]), beta)

    def reaching(self, floor: float, beta: float) -> Mask:
        """Tell which rows are open, with an ucb of at least ``floor``."""
        masks = self.chunks.each(lambda chunk: np.packbits(_reaching(floor, beta, chunk)))
        sizes = (span.stop - span.start for span in self.spans)
        pairs = zip(masks, sizes, strict=True)
        return np.concatenate([np.unpackbits(m, count=size) for m, size in pairs]).view(bool)

    def moments(self, rows: Rows) -> tuple[Floats, Floats]:
        """Return the mean and variance at some rows."""
        mean, variance = self._at(rows, _moments)
        return mean, variance

    def is_open(self, rows: Rows) -> Mask:
        """Tell which of some rows may be run and recommended."""
        return self._at(rows, lambda chunk, own: chunk.open[own])

    def chance(self, rows: Rows) -> Floats:
        """Return the chance that a run at each of some rows gives a value."""
        return self._at(rows, lambda chunk, own: chunk.chance[own])

    def _at(self, rows: Rows, read: Callable[[PosteriorChunk, Rows], Any]) -> Any:
        own, order = shared_out(rows, self.spans)
        return np.concatenate(self.chunks.each(read, own), -1)[..., order]

    def slices(self, level: Level, allowed: Floats, with_variance: bool) -> Sharded[Slice]:
        """Return the slices to select from; ``allowed`` is a factor on the first rows' weights."""
        odd = [np.flatnonzero(allowed[span] != 1) for span in self.spans]
        factors = [allowed[span][rows] for span, rows in zip(self.spans, odd, strict=True)]
        firsts = [span.start for span in self.spans]
        return self.chunks.derive(partial(_slice, level, with_variance), firsts, odd, factors)


def _moments(chunk: PosteriorChunk, own: Rows) -> Floats:
    found = chunk.exact(own)
    return np.array([found.mean, found.variance], float)


def _slice(
    level: Level, with_variance: bool, chunk: PosteriorChunk, first: int, odd: Rows, factors: Floats
) -> Slice:
    def exact(own: Rows) -> tuple[Floats, Floats]:
        found, factor = chunk.exact(own), np.ones(len(chunk.mean))
        factor[odd] = factors
        return found.weights(level) * factor[own], found.variance

    least, most = chunk.ends()
    # The least gap grows with the variance, so a weight is largest where that is least.
    weights = replace(most, variance=least.variance).weights(level)
    weights[odd] *= factors
    variance = chunk.variance if with_variance else None
    if chunk.rough is None:
        return Slice(chunk.features, first, weights, variance)
    above = np.maximum(weights * (1 + 2.0**-22), 1e-30 * (weights > 0)).astype(np.float32)
    return Slice(chunk.features, first, above, variance, exact)


def _reaching(floor: float, beta: float, chunk: PosteriorChunk) -> Mask:
    sure, possible = (chunk.open & (end.ucb(beta) >= floor) for end in chunk.ends())
    doubtful = np.flatnonzero(possible & ~sure)
    sure[doubtful] = chunk.exact(doubtful).ucb(beta) >= floor
    return sure


def _leading(
    k: int, beta: float, viable: bool, chunk: PosteriorChunk, first: int
) -> tuple[Rows, Floats]:
    least, most = (end.ucb(beta, viable) for end in chunk.ends())
    cut = np.partition(least, -k)[-k] if len(least) > k else -np.inf
    own = np.flatnonzero((most >= cut) & (most > -np.inf))
    ucb = chunk.exact(own).ucb(beta, viable)
    best = np.argsort(-ucb, kind="stable")[:k]
    return first + own[best], ucb[best]
