"""Search a region for the points that matter, anew for each analysis."""

from collections.abc import Callable

import numpy as np

from ..models.surrogate import Surrogate
from ..numerics.candidates import Candidates
from ..numerics.picks import Floats
from ..numerics.selection import select
from ..space.index import first_copies
from ..space.region import Region
from .posterior import PoolPosterior, PosteriorChunk

_GENERATIONS = 6
_PARENTS = 24
_CHILDREN = 20
_DRAWN = 512


def unseen(points: Floats, known: Floats) -> Floats:
    """Return one copy of each point that is not known yet."""
    first = first_copies(np.vstack([known, points]))[len(known) :]
    return np.asarray(points[first == len(known) + np.arange(len(points))])


def evolve_candidates(
    region: Region,
    X: Floats,
    chunk: PosteriorChunk,
    chunk_at: Callable[[Floats, int], PosteriorChunk],
    surrogate: Surrogate,
    width: float,
    rng: np.random.Generator,
) -> tuple[Floats, PosteriorChunk]:
    """Add generations of points near the best means, the highest intervals and a trial batch."""
    covariance = surrogate.covariance
    for _ in range(_GENERATIONS):
        weights = chunk.weights(PoolPosterior.of_one(chunk).level(1, 1))
        # Drawn in proportion to their scores squared: the very top would all be near one peak.
        priority = (weights * chunk.variance) ** 2 / rng.exponential(size=len(weights))
        few = np.argsort(-priority)[:_DRAWN]
        drawn = Candidates(chunk.features[few], covariance.kernel, surrogate.noise_at)
        known = chunk.variance[few]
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
        parents = parents[chunk.open[parents]]
        children = unseen(region.near(X[parents].repeat(_CHILDREN, 0), rng), X)
        if len(children):
            X, chunk = np.vstack([X, children]), chunk + chunk_at(children, len(X))
    return X, chunk
