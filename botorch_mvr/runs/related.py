"""Results of other campaigns in the same space, which guide this one and never count in it."""

from dataclasses import dataclass

import numpy as np

from ..numerics.picks import Floats

MOST_RELATED = 50
FEWEST_RESULTS = 3


@dataclass(frozen=True)
class Related:
    """A campaign's ``n x d`` points, and ``n x t`` values on its own scale, or NaN."""

    name: str
    X: Floats
    Y: Floats

    @property
    def informative(self) -> list[int]:
        """The outcomes that have enough values, not all the same."""
        columns = (y[~np.isnan(y)] for y in self.Y.T)
        return [j for j, y in enumerate(columns) if len(y) >= FEWEST_RESULTS and np.ptp(y)]

    def same_results(self, other: "Related") -> bool:
        """Tell whether both have the same points and values."""
        return np.array_equal(self.X, other.X) and np.array_equal(self.Y, other.Y, equal_nan=True)
