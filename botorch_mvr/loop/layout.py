"""A plate's wells: how many runs fit, and where each goes. Wells count along the rows, from 0."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..numerics.picks import Floats, Rows


@dataclass(frozen=True)
class Layout:
    """A plate in the loop's terms.

    Attributes:
        shared: Pairs of a column and the most values that it takes on one plate.
        controls: The points that go on every plate; None in a shared column follows the plate.
    """

    rows: int
    columns: int
    shared: Sequence[Sequence[int]] = ()
    controls: Sequence[Sequence[float | None]] = ()

    @property
    def room(self) -> int:
        """The wells that are left for runs."""
        return self.rows * self.columns - len(self.controls)

    @property
    def shared_columns(self) -> list[int]:
        """The columns of the shared factors."""
        return [column for column, _ in self.shared]

    @property
    def _lines(self) -> Rows:
        """The wells of each column, or of each row if there are more of those."""
        grid = np.arange(self.rows * self.columns).reshape(self.rows, self.columns)
        return grid.T if self.columns >= self.rows else grid

    def control_points(self, d: int) -> Floats:
        """Return the controls, with NaN where they follow the plate."""
        return np.array(self.controls, float).reshape(-1, d)

    def capacities(self, wanted: Rows, controls: Rows) -> Rows:
        """Return the runs that each group has room for, in whole lines near what it ``wanted``."""
        count, length = self._lines.shape
        lines = -(-controls // length)
        while lines.sum() < count:
            lines[(wanted + controls - lines * length).argmax()] += 1
        return np.asarray(lines * length - controls)

    def wells(self, groups: Rows, rng: np.random.Generator) -> Rows:
        """Return a well for each run: at random within whole lines, the groups in order."""
        lines, result, first = self._lines, np.empty(len(groups), np.intp), 0
        for group in np.unique(groups):
            own = np.flatnonzero(groups == group)
            last = first - (-len(own) // lines.shape[1])
            result[own], first = rng.permutation(lines[first:last].ravel()[: len(own)]), last
        return result
