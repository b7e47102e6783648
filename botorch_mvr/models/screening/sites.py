"""Columns of sequences, spread into a column for each site that varies."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...numerics.picks import Floats
from ...space.descriptors import Descriptors


class Sites:
    """Appends the sites' letter codes to points with d columns.

    Attributes:
        replaced: The columns of sequences.
        tables: The descriptors of each column of codes, old or new, that has some.
        columns: The new columns.
    """

    def __init__(
        self, descriptors: Mapping[int, Descriptors], varying: Sequence[int], d: int
    ) -> None:
        self._letters, self.tables, self.columns = {}, dict[int, Floats](), list[int]()
        for column in filter(descriptors.__contains__, varying):
            each, own = descriptors[column], [column]
            if each.sites is not None:
                letters = self._letters[column] = each.sites[:, np.ptp(each.sites, axis=0) > 0]
                own = [d + len(self.columns) + site for site in range(letters.shape[1])]
                self.columns += own
            self.tables |= dict.fromkeys(own if each.table.size else (), each.table)
        self.replaced = list(self._letters)

    def __call__(self, X: Floats) -> Floats:
        """Return the points with their sites. A sequence that is unknown has no known letter."""
        parts: list[np.ndarray] = [X]
        for column, letters in self._letters.items():
            codes = X[:, column].astype(np.intp)
            known = (codes >= 0) & (codes < len(letters))
            parts.append(letters[codes * known] * known[:, None])
        return np.hstack(parts) if self._letters else X
