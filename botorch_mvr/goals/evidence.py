"""The readings as an assessment needs them, beside the posterior. Larger values are better."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..numerics.picks import Floats, Rows
from ..runs.findings import Doubt, Findings
from ..runs.forecasts import Estimates
from ..runs.plausibility import FEWEST, pile, scattered
from ..runs.readings import Readings
from ..runs.table import RunTable
from .calibration import SINGLE

_LIKELY, _POSSIBLE = 0.5, 0.1
_AGREEING, _AGREEING_WHOLE = 2, 6  # So many replicates that all agree show that there is no noise.


@dataclass(frozen=True)
class Evidence:
    """The ``runs`` that have values, what was ``found`` in them, and the range's ``ends``.

    Attributes:
        failures: The number of other runs, which gave no value.
    """

    runs: RunTable
    found: Findings
    ends: tuple[float, float]
    failures: int

    @cached_property
    def exact(self) -> bool:
        """Whether replicates have shown that there is no noise."""
        used = self.found.modelled & (self.runs.censoring == 0)
        if not used.any():
            return False
        readings = Readings.merge(self.runs.rows[used], self.found.values[used])
        whole = (self.runs.values[used] % 1 == 0).all()  # These often agree by chance.
        return readings.agree and readings.spare >= (_AGREEING_WHOLE if whole else _AGREEING)

    @property
    def noisy(self) -> bool:
        """Whether some replicates have differed, or some noise was told."""
        runs = self.runs[self.found.modelled]
        return bool(
            (runs.noise > 0).any()
            or Readings.merge(runs.rows, runs.values).scatter.max() > 1e-12 * self.spread**2
        )

    @property
    def blank(self) -> bool:
        """Whether a plate or more has read all the same, so that nothing points anywhere."""
        return len(self.runs.rows) >= 2 * FEWEST and not np.ptp(self.found.values)

    @cached_property
    def scattered(self) -> bool:
        """Whether hits lie at random among dead candidates, which then count as penalties."""
        return bool(self.found.penalty.any()) and scattered(self.runs[self.found.believed])

    @property
    def spread(self) -> float:
        """The readings' standard deviation; if all are the same, their size or else 1."""
        values = self.found.values[self.found.modelled]
        return float(values.std() or abs(values[0]) or 1.0)

    @property
    def plate_margin(self) -> float:
        """What the doubt about plate effects adds to each side of an interval."""
        return SINGLE * self.found.offset_variance**0.5

    @cached_property
    def piles(self) -> tuple[float, float]:
        """The least and the greatest reading where several candidates share it; else ∓inf."""
        used = self.found.modelled
        values, plain = self.found.values[used], self.runs.censoring[used] == 0
        low, high = (
            end if (plain & pile(values, self.runs.rows[used], end)).any() else otherwise
            for end, otherwise in ((values.min(), -np.inf), (values.max(), np.inf))
        )
        return low, high

    def unconfirmed(self) -> tuple[Rows, Floats]:
        """Return the rows and values of good readings that are not believed, nor yet refuted."""
        found = self.found
        open_ = (
            ~found.believed & (found.doubts == Doubt.UNEXPECTED) & (found.values > found.expected)
        )
        return self.runs.rows[open_], found.values[open_]

    def meeting(self, limits: tuple[float, float], rows: Rows, chance: Floats) -> Floats:
        """Return the chances of being within limits; 0 or 1 where an exact reading decides."""
        values, codes = self.found.values, self.runs.censoring
        inside = (limits[0] <= values) & (values <= limits[1])
        open_side = np.where(codes > 0, limits[1] == np.inf, limits[0] == -np.inf)
        decided = self.found.modelled & self.exact & ((codes == 0) | inside & open_side)
        chance = np.where(np.isin(rows, self.runs.rows[decided & inside]), 1.0, chance)
        return np.where(np.isin(rows, self.runs.rows[decided & ~inside]), 0.0, chance)

    def penalised(self, rows: Rows, success: Floats) -> Floats:
        """Return the chance of a penalty, given that of neither a failure nor a penalty."""
        found, count = self.found, np.count_nonzero(self.found.penalty)
        chance = (1 - success) * count / (count + self.failures)
        chance[np.isin(rows, self.runs.rows[found.penalty])] = 1
        chance[np.isin(rows, self.runs.rows[found.modelled])] = 0
        return np.asarray(chance)

    def with_penalties(self, estimates: Estimates, rows: Rows, success: Floats) -> Estimates:
        """Return quantiles of the mixture of ordinary values and penalties."""
        found, chance = self.found, self.penalised(rows, success)
        low, usual, high = np.quantile(found.values[found.penalty], [0, 0.5, 1])
        return (
            np.where(chance > _LIKELY, usual, estimates[0]),
            np.where(chance > _POSSIBLE, low, estimates[1]),
            np.where(chance == 1, high, estimates[2]),
        )
