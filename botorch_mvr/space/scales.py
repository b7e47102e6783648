"""The scale on which each column is modelled: its ends, and whether it is logarithmic."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..numerics.picks import Floats

_DECADES = 100  # The largest value over the smallest, for a logarithm to be considered.
_SKEWED = 0.15  # The median lies below this share of the range.
_SERIES = 24  # The most levels of a dilution series.


@dataclass(frozen=True)
class Scales:
    """For each of d columns, its least and greatest value.

    Attributes:
        log_from: Where a column is logarithmic, its least positive value; elsewhere 0.
    """

    low: Floats
    high: Floats
    log_from: Floats

    @classmethod
    def of(
        cls, low: Floats, high: Floats, sample: Floats, logged: Collection[int] = ()
    ) -> "Scales":
        """Return the scales of a space, given ``n x d`` typical points and the declared logs.

        Other columns are logarithmic if they span decades and most values are small. That goes
        for a dilution series with a level 0 too.
        """
        middle = np.quantile(sample, 0.5, axis=0, method="lower") if len(sample) else high
        least = low.copy()
        for column in np.flatnonzero((low == 0) & (middle > 0) & (middle < _SKEWED * high)):
            levels = np.unique(sample[:, column])
            least[column] = levels[levels > 0][0] * (len(levels) <= _SERIES)
        skewed = (high >= _DECADES * least) & (middle - low < _SKEWED * (high - low))
        chosen = (least > 0) & (skewed | np.isin(np.arange(len(low)), list(logged)))
        return cls(low, high, np.where(chosen, least, 0.0))
