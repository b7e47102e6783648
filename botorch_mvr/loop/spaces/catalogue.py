"""Numbered points: the rows of a pool, then each other point in the order it first came up."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ...numerics.picks import Floats, Rows
from ..schedule import shuffled_rows
from .factors import Levels
from .region import Region

NEVER, OUTSIDE = np.iinfo(np.int32).max, -1
_ROUNDING = 2e-7  # What float32 or a spreadsheet can do to a number, relative to its size.


class Catalogue:
    """Keeps the pool shuffled, since ties go to the first row and that must not be a file's top.

    Attributes:
        X: The points. Positions in it are called rows, and the user's numbers are ``order[rows]``.
        place: The row of each number.
        listed: The size of the pool; 0 in a region.
        closed: For each row, the rounds opened when it was excluded; `OUTSIDE` if it lies outside
            the space, and `NEVER` if it may be run and recommended.
    """

    def __init__(self, choices: Floats, region: Region | None, seed: int) -> None:
        self.region, self.listed, self.seed = region, len(choices), seed
        self.order = shuffled_rows(len(choices), seed)
        self.place = np.argsort(self.order)
        self.X = choices[self.order]
        self.closed = np.full(len(choices), NEVER, dtype=np.int32)

    @property
    def open(self) -> NDArray[np.bool_]:
        """Which rows may be run and recommended."""
        return np.asarray(self.closed == NEVER)

    def matching(self, fixed: Mapping[int, float]) -> NDArray[np.bool_]:
        """Tell which rows have these values in these columns."""
        return np.asarray((self.X[:, list(fixed)] == list(fixed.values())).all(1))

    def find(self, points: Floats) -> Rows:
        """Return the row that equals each point, or -1."""
        wanted, rows = self._like_X(points), np.arange(len(self.X))
        for column in range(self.X.shape[1]):
            rows = rows[np.isin(self.X[rows, column], wanted[:, column])]
        rows = rows[np.argsort(self.closed[rows] == OUTSIDE, kind="stable")]
        first = first_copies(np.vstack([self.X[rows], wanted]))[len(rows) :]
        return np.append(rows, -1)[np.minimum(first, len(rows))]

    def snapped(self, points: Floats) -> Floats:
        """Return the points with values that are the space's own, but for rounding, put right."""
        points, result = points.astype(float), points.astype(float)
        for i, x in enumerate(points.T):
            nearest = (self.region.factors[i] if self.region else Levels(self.X[:, i])).nearest(x)
            result[:, i] = np.where(
                np.isclose(x, nearest, _ROUNDING, 1e-15 * np.abs(x).max(initial=0)), nearest, x
            )
        return result

    def enter(self, points: Floats, numbers: Rows | None = None) -> Rows:
        """Return each point's row, adding those that are new; of equal rows, ``numbers`` choose."""
        rows = self.find(points)
        if numbers is not None:
            named = self.place[numbers]
            rows = np.where((numbers >= 0) & (self.X[named] == points).all(1), named, rows)
        if (rows >= 0).all():
            return rows
        unknown = self._like_X(points)[rows < 0]
        new, group = np.unique(first_copies(unknown), return_inverse=True)
        rows[rows < 0] = len(self.X) + group
        numbers = len(self.X) + np.arange(len(new))
        inside = self.region.contains(unknown[new]) if self.region else 0 * new
        self.order, self.place = np.append(self.order, numbers), np.append(self.place, numbers)
        self.closed = np.append(self.closed, np.where(inside, NEVER, OUTSIDE))
        self.X = np.vstack([self.X, unknown[new]])
        return rows

    def _like_X(self, points: Floats) -> Floats:
        return points.astype(self.X.dtype if self.X.dtype.kind == "f" else np.float64)


def first_copies(X: Floats) -> Rows:
    """Return for each row of X the first row that equals it."""
    X = np.ascontiguousarray(X + 0.0)  # Turns -0.0 into 0.0.
    whole_rows = X.view(f"V{X.itemsize * X.shape[1]}").reshape(-1)
    _, first, group = np.unique(whole_rows, return_index=True, return_inverse=True)
    return first[group]
