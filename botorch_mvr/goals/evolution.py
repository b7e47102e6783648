"""Search a region for the points that matter, anew for each analysis."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..models.surrogate import Surrogate
from ..numerics.candidates import Candidates
from ..numerics.picks import Floats, Rows
from ..numerics.selection import select
from ..space.index import first_copies
from ..space.region import Region
from .optimum import BETA
from .posterior import PoolPosterior, PosteriorChunk
from .several.joint import JointChunk

_GENERATIONS = 6
_PARENTS = 24
_CHILDREN = 20
_DRAWN = 512

Chunk = TypeVar("Chunk", PosteriorChunk, JointChunk)


def unseen(points: Floats, known: Floats) -> Floats:
    """Return one copy of each point that is not known yet."""
    first = first_copies(np.vstack([known, points]))[len(known) :]
    return np.asarray(points[first == len(known) + np.arange(len(points))])


def evolve_candidates(
    region: Region,
    X: Floats,
    chunk: Chunk,
    chunk_at: Callable[[Floats, int], Chunk],
    parents_in: Callable[[Chunk], Rows],
    rng: np.random.Generator,
) -> tuple[Floats, Chunk]:
    """Add generations of points near some parents, and their posterior to the chunk."""
    for _ in range(_GENERATIONS):
        children = unseen(region.near(X[parents_in(chunk)].repeat(_CHILDREN, 0), rng), X)
        if len(children):
            X, chunk = np.vstack([X, children]), chunk + chunk_at(children, len(X))
    return X, chunk


def hopeful_for_one(
    surrogate: Surrogate, width: float, rng: np.random.Generator, chunk: PosteriorChunk
) -> Rows:
    """Return the rows of a trial batch, the best means and the highest intervals."""
    covariance, weights = (
        surrogate.covariance,
        chunk.weights(PoolPosterior.of_one(chunk).level(BETA, 1)),
    )
    # Drawn in proportion to their scores squared: the very top would all be near one peak.
    priority = (weights * chunk.variance) ** 2 / rng.exponential(size=len(weights))
    few = np.argsort(-priority)[:_DRAWN]
    drawn, known = (
        Candidates(chunk.features[few], covariance.kernel, surrogate.noise_at),
        chunk.variance[few],
    )
    trial = select(
        covariance, drawn, _PARENTS, weights[few], unique=True, variance=known, at_most=True
    )
    parents = np.concatenate(
        [
            few[trial],
            np.argsort(-chunk.ucb(0.0, viable=True))[: _PARENTS // 4].repeat(3),
            np.argsort(-chunk.ucb(width))[: _PARENTS // 4].repeat(2),
        ]
    )
    return parents[chunk.open[parents]]
