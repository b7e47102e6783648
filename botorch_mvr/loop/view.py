"""What front ends may know of a loop's space and settings. Candidates go by the user's numbers."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..numerics.picks import Floats, Rows
from ..space.factors import Factor
from ..space.index import OUTSIDE, CandidateIndex

if TYPE_CHECKING:
    from .setup import Setup


class View:
    """A read-only view, as `SBPE.view`.

    Attributes:
        minimize: Whether smaller is better.
        proved: Whether the loop runs under `Assumptions`.
        listed: Whether every candidate has a number; if not, points get theirs as they come up.
        aims: The outcomes.
        pool: The listed candidates, as they were given.
        layout: The plate, if there is one.
    """

    def __init__(self, space: CandidateIndex, setup: "Setup") -> None:
        self._space, self.listed = space, space.region is None
        self.pool, self.aims, self.layout = space.pool, setup.aims, setup.layout
        self.minimize, self.proved = self.aims.lead.sign < 0, setup.assumptions is not None

    @property
    def size(self) -> float:
        """The number of candidates that may be run; without constraints, if they are not listed."""
        space = self._space
        return space.region.size if space.region else int(np.count_nonzero(space.open))

    @property
    def numbered(self) -> int:
        """How many points have a number."""
        return len(self._space.X)

    def factors(self) -> list[Factor]:
        """Return the values that each column takes; in a very large pool, those of a sample."""
        return self._space.factors()

    def sample(self, size: int) -> Floats:
        """Return at most about so many candidates, spread evenly over the space."""
        space = self._space
        if space.region:
            return space.searched({}).sample(size, np.random.default_rng(0))
        rows = space.pool.sample(size)
        return space.X[rows[space.open[rows]] if space.open[rows].any() else rows].astype(float)

    def contains(self, points: Floats) -> NDArray[np.bool_]:
        """Tell which points are candidates, excluded or not."""
        if region := self._space.region:
            return region.contains(self._space.snapped(points))
        numbers = self.numbers(points)
        return np.asarray((numbers >= 0) & ~self.is_outside(numbers))

    def constant_columns(self) -> NDArray[np.bool_]:
        """Tell which columns are the same in all numbered points."""
        return np.asarray(np.equal(*self._space.X.limits))

    def points(self, numbers: Rows) -> Floats:
        """Return the points with these numbers."""
        return self._space.X[self._space.place[numbers]]

    def numbers(self, points: Floats) -> Rows:
        """Return the number of the first candidate that is each point but for rounding, or -1."""
        rows = self._space.find(self._space.snapped(points))
        return np.where(rows < 0, -1, self._space.order[rows]) if self.numbered else rows

    @property
    def exclusions(self) -> list[str]:
        """The rules by which candidates are excluded."""
        return [rule.text for rule in self._space.exclusions]

    def is_outside(self, numbers: Rows) -> NDArray[np.bool_]:
        """Tell which of these only inform the model."""
        return np.asarray(self._space.closed[self._space.place[numbers]] == OUTSIDE)
