"""The posteriors of all outcomes at every candidate, kept beside the pool's slices."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...numerics.picks import Floats, Rows
from ...numerics.streamed import Matrix
from ...pools.sharded import Sharded
from ...pools.sources import shared_out
from ...runs.plausibility import Mask
from ..posterior import PoolPosterior, PosteriorChunk

_BLOCK = 2**13
_KNOWN = 1e-9  # The standard deviation that a known value counts as having, over its size.


@dataclass(frozen=True)
class Points:
    """Some candidates' ``rows``, and the ``n x r`` means and sds of their outcomes.

    Attributes:
        viable: Which are about as likely to succeed as most are.
        chance: The chance that a run there gives values.
    """

    rows: Rows
    mean: Floats
    sd: Floats
    viable: Mask
    chance: Floats

    def __getitem__(self, which: Any) -> "Points":
        """Return some of them."""
        return Points(*(part[which] for part in vars(self).values()))

    @classmethod
    def joined(cls, parts: list["Points"]) -> "Points":
        """Return all of these."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class JointChunk:
    """For each axis a `PosteriorChunk` of the same points, or their known values."""

    parts: list[PosteriorChunk | Floats]

    @property
    def modelled(self) -> list[PosteriorChunk]:
        """The parts that are not known."""
        return [part for part in self.parts if isinstance(part, PosteriorChunk)]

    @property
    def features(self) -> Matrix:
        """The points, as the surrogates take them."""
        return self.modelled[0].features

    def __add__(self, other: "JointChunk") -> "JointChunk":
        """Return these points and then the others."""
        pairs: list[Any] = list(zip(self.parts, other.parts, strict=True))
        return JointChunk(
            [a + b if isinstance(a, PosteriorChunk) else np.append(a, b) for a, b in pairs]
        )

    def at(self, own: Rows, first: int = 0) -> Points:
        """Return the points at some places; ``first`` is the row of the chunk's first."""
        moments = [
            (part.mean[own], np.sqrt(part.variance[own]))
            if isinstance(part, PosteriorChunk)
            else (part[own], _KNOWN * np.abs(part[own]) + 1e-30)
            for part in self.parts
        ]
        mean, sd = (np.stack(side).T for side in zip(*moments, strict=True))
        viable = np.all([part.viable[own] for part in self.modelled], 0)
        return Points(
            first + own, mean, sd, viable, np.min([p.chance[own] for p in self.modelled], 0)
        )

    def blocks(self, first: int) -> Iterator[Points]:
        """Yield the open points, a few at a time."""
        own = np.flatnonzero(self.modelled[0].open)
        for start in range(0, max(len(own), 1), _BLOCK):
            yield self.at(own[start : start + _BLOCK], first)


@dataclass(frozen=True)
class JointPosterior:
    """The chunks of all slices."""

    chunks: Sharded[JointChunk]
    spans: list[slice]

    def part(self, place: int) -> PoolPosterior:
        """Return one modelled outcome's posterior."""
        return PoolPosterior(self.chunks.derive(partial(_part, place)), self.spans)

    def at(self, rows: Rows) -> Points:
        """Return the points at some rows."""
        (own, order), firsts = shared_out(rows, self.spans), [span.start for span in self.spans]
        return Points.joined(self.chunks.each(JointChunk.at, own, firsts))[order]

    def over(self, step: Callable[[Points], Any]) -> list[Any]:
        """Return what a step gives for each block of open points."""
        found = self.chunks.each(partial(_over, step), [span.start for span in self.spans])
        return [result for results in found for result in results]

    def least(self, scores: Callable[[Points], Floats], count: int) -> Rows:
        """Return, for each of the K columns of ``n x K`` scores, the rows of the least finite ones.

        They come once each, in ascending order.
        """
        found = self.chunks.each(partial(_least, scores, count), [s.start for s in self.spans])
        rows, values = _kept(found, count)
        return np.unique(rows[values < np.inf])


def _part(place: int, chunk: JointChunk) -> Any:
    return chunk.parts[place]


def _over(step: Callable[[Points], Any], chunk: JointChunk, first: int) -> list[Any]:
    return list(map(step, chunk.blocks(first)))


def _least(
    scores: Callable[[Points], Floats], count: int, chunk: JointChunk, first: int
) -> tuple[Rows, Floats]:
    kept: list[tuple[Rows, Floats]] = []
    for points in chunk.blocks(first):
        values = scores(points).T
        kept = [_kept([*kept, (np.broadcast_to(points.rows, values.shape), values)], count)]
    return kept[0]


def _kept(parts: list[tuple[Rows, Floats]], count: int) -> tuple[Rows, Floats]:
    rows, values = (np.concatenate(side, 1) for side in zip(*parts, strict=True))
    if values.shape[1] <= count:
        return rows, values
    best = np.argpartition(values, count, 1)[:, :count]
    return np.take_along_axis(rows, best, 1), np.take_along_axis(values, best, 1)
