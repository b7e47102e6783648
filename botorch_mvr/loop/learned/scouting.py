"""Search a region for the points that matter, anew for each analysis."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from ...numerics.picks import Floats, Rows
from ..modes import Request
from ..spaces.catalogue import first_copies
from ..spaces.region import Region
from .field import Field, Survey

_GENERATIONS = 6
_PARENTS = 24
_CHILDREN = 20
_DRAWN = 512


def unseen(points: Floats, known: Floats) -> Floats:
    """Return one copy of each point that is not known yet."""
    first = first_copies(np.vstack([known, points]))[len(known) :]
    return np.asarray(points[first == len(known) + np.arange(len(points))])


def scout(
    region: Region,
    X: Floats,
    field: Field,
    field_at: Callable[[Floats, int], Field],
    pick: Callable[[Tensor, Floats, Request, Floats], Rows],
    width: float,
    rng: np.random.Generator,
) -> tuple[Floats, Field]:
    """Add generations of points near the best means, the highest intervals and a trial batch."""
    trial = Request(_PARENTS, np.empty(0), True, 1, {}, lambda _: None)
    for _ in range(_GENERATIONS):
        weights = field.weights(Survey.of_one(field).level(1, 1))
        # Drawn in proportion to their scores squared: the very top would all be near one peak.
        priority = (weights * field.variance) ** 2 / rng.exponential(size=len(weights))
        few = np.argsort(-priority)[:_DRAWN]
        parents = np.concatenate(
            [
                few[pick(field.at[few], weights[few], trial, field.variance[few])],
                np.argsort(-field.reach(0.0, viable=True))[: _PARENTS // 4].repeat(3),
                np.argsort(-field.reach(width))[: _PARENTS // 4].repeat(2),
            ]
        )
        parents = parents[field.open[parents]]
        children = unseen(region.near(X[parents].repeat(_CHILDREN, 0), rng), X)
        if len(children):
            X, field = np.vstack([X, children]), field + field_at(children, len(X))
    return X, field
