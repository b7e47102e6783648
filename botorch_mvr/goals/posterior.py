"""The posterior at every candidate, kept beside the pool's slices. Larger values are better."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from ..models.feasibility import FeasibilityModel
from ..models.surrogate import Surrogate
from ..numerics.picks import Floats, Rows
from ..numerics.shards import Slice
from ..numerics.streamed import Matrix
from ..pools.sharded import Here, Sharded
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
    """

    features: Matrix
    open: Mask
    viable: Mask
    mean: Floats
    variance: Floats
    chance: Floats

    @classmethod
    def of(
        cls, surrogate: Surrogate, feasibility: FeasibilityModel, at: Matrix, closed: Rows
    ) -> "PosteriorChunk":
        """Return the chunk at points of which some are closed."""
        is_open, chance = np.ones(len(at), bool), feasibility(at)
        is_open[closed] = False
        return cls(
            at, is_open, is_open & (chance >= feasibility.usual), *surrogate.predict(at), chance
        )

    def __add__(self, other: "PosteriorChunk") -> "PosteriorChunk":
        """Return these points and then the others."""
        parts: list[Any] = [
            np.concatenate(pair) if isinstance(pair[0], np.ndarray) else torch.cat(pair)
            for pair in zip(vars(self).values(), vars(other).values(), strict=True)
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

    def reaching(self, floor: float, beta: float) -> Rows:
        """Return the open rows whose ucb is at least ``floor``."""
        masks = self.chunks.each(lambda f: np.packbits(f.open & (f.ucb(beta) >= floor)))
        return np.concatenate(
            [
                span.start + np.flatnonzero(np.unpackbits(mask))
                for mask, span in zip(masks, self.spans, strict=True)
            ]
        )

    def moments(self, rows: Rows) -> tuple[Floats, Floats]:
        """Return the mean and variance at some rows."""
        return self._at(rows, "mean"), self._at(rows, "variance")

    def is_open(self, rows: Rows) -> Mask:
        """Tell which of some rows may be run and recommended."""
        return self._at(rows, "open") > 0

    def chance(self, rows: Rows) -> Floats:
        """Return the chance that a run at each of some rows gives a value."""
        return self._at(rows, "chance")

    def _at(self, rows: Rows, name: str) -> Floats:
        places = [np.flatnonzero((rows >= s.start) & (rows < s.stop)) for s in self.spans]
        own = [rows[place] - span.start for place, span in zip(places, self.spans, strict=True)]
        result = np.empty(len(rows))
        if len(rows):
            found = self.chunks.each(lambda chunk, at: getattr(chunk, name)[at], own)
            result[np.concatenate(places)] = np.concatenate(found)
        return result

    def slices(self, level: Level, allowed: Floats, with_variance: bool) -> Sharded[Slice]:
        """Return the slices to select from; ``allowed`` is a factor on the first rows' weights."""
        odd = [np.flatnonzero(allowed[span] != 1) for span in self.spans]
        factors = [allowed[span][rows] for span, rows in zip(self.spans, odd, strict=True)]

        def weighed(chunk: PosteriorChunk, first: int, rows: Rows, factors: Floats) -> Slice:
            weights = chunk.weights(level)
            weights[rows] *= factors
            return Slice(chunk.features, first, weights, chunk.variance if with_variance else None)

        return self.chunks.derive(weighed, [span.start for span in self.spans], odd, factors)


def _leading(
    k: int, beta: float, viable: bool, chunk: PosteriorChunk, first: int
) -> tuple[Rows, Floats]:
    ucb = chunk.ucb(beta, viable)
    cut = np.partition(ucb, -k)[-k] if len(ucb) > k else -np.inf
    above, tied = np.flatnonzero(ucb > cut), np.flatnonzero((ucb == cut) & (cut > -np.inf))
    rows = np.append(above, tied[: k - len(above)])
    return first + rows, ucb[rows]
