"""The values that one column of a space may take."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from typing import ClassVar

import numpy as np

from ..numerics.picks import Floats

_ROUNDING = 2e-7  # What float32 or a spreadsheet can do to a number, relative to its size.


@dataclass(frozen=True)
class Range:
    """A factor that takes any value from ``low`` to ``high``.

    Attributes:
        step: Allow only ``low`` plus whole multiples of this.
        log: Search evenly in the logarithm.
    """

    low: float
    high: float
    _: KW_ONLY
    step: float | None = None
    log: bool = False

    def __post_init__(self) -> None:
        """Refuse what is no range."""
        for valid, what in (
            (-math.inf < self.low <= self.high < math.inf, "finite ends, the lower one first"),
            (self.step is None or 0 < self.step < math.inf, "a positive step"),
            (not self.log or self.low > 0, "positive ends on a log scale"),
        ):
            if not valid:
                raise ValueError(f"{self} needs {what}.")
        if self.step and self.high - self.last > 1e-3 * self.step:
            message = f"{self} never reaches {self.high}; its last value is {self.last:.15g}."
            warnings.warn(message, stacklevel=3)

    rounding: ClassVar[float] = 0.0

    @property
    def last(self) -> float:
        """The largest value."""
        return float(self.nearest(np.array(float(self.high))))

    @property
    def count(self) -> float:
        """The number of values."""
        if self.step is None:
            return 1 if self.low == self.high else math.inf
        slack = 1e-9 + 2 * math.ulp(max(abs(self.low), abs(self.high))) / self.step
        return math.floor((self.high - self.low) / self.step + min(slack, 0.1)) + 1

    def values(self) -> Floats:
        """Return all values; there must be finitely many."""
        return self.nearest(self.low + np.arange(self.count) * (self.step or 0.0))

    def nearest(self, x: Floats) -> Floats:
        """Return the allowed values closest to these."""
        if self.step is not None:
            steps = np.clip(np.round((x - self.low) / self.step), 0, self.count - 1)
            # So that three steps of 0.1 are written 0.3.
            digits = max(-int(Decimal(str(v)).as_tuple().exponent) for v in (self.low, self.step))
            x = np.round(self.low + steps * self.step, max(digits, 0))
        return np.clip(x, self.low, self.high)

    def gap(self, x: Floats) -> Floats | float:
        """Return the distance between the allowed values on either side of each."""
        return self.step or 0.0

    def dispensable(self, x: Floats, steps: float) -> Floats:
        """Return the power of ten to round each to: a range has at least so many ``steps``.

        On a log scale, small values keep three digits.
        """
        widest = np.full(len(x), (self.high - self.low) / steps)
        return np.floor(np.log10(np.minimum(widest, x / 100) if self.log else widest))

    def _ends(self) -> Floats:
        margin = min((self.step or 0) / 2, self.low / 2 if self.log else math.inf)
        ends = np.array([self.low - margin, self.high + margin])
        return np.log(ends) if self.log else ends

    def at(self, share: Floats) -> Floats:
        """Return the values at these shares of the way from one end to the other."""
        low, high = self._ends()
        x = low + share * (high - low)
        return self.nearest(np.where(share >= 1, self.high, np.exp(x) if self.log else x))

    def share(self, x: Floats) -> Floats:
        """Invert `at`."""
        low, high = self._ends()
        shares: Floats = ((np.log(x) if self.log else x) - low) / ((high - low) or 1)
        return shares


class Levels:
    """A factor that takes some listed numbers. It has the methods of a `Range`.

    Attributes:
        rounding: The relative error of levels that have been through float32, unless ``exact``.
    """

    def __init__(self, values: Sequence[float] | Floats, exact: bool = False) -> None:
        self._values = np.unique(np.asarray(values, dtype=np.float64))
        if not len(self._values) or not np.isfinite(self._values).all():
            raise ValueError(f"A factor needs at least one level, all finite, but has {values}.")
        self.low, self.high, self.count = self._values[0], self._values[-1], len(self._values)
        with np.errstate(over="ignore"):
            single = (self._values.astype(np.float32) == self._values).all()
        self.rounding = (
            _ROUNDING if single and (self._values * 1024 % 1).any() and not exact else 0.0
        )

    def values(self) -> Floats:
        """Return all values."""
        return self._values

    def _rank(self, x: Floats) -> np.ndarray:
        return np.searchsorted((self._values[1:] + self._values[:-1]) / 2, x)

    def nearest(self, x: Floats) -> Floats:
        """Return the levels closest to these numbers."""
        return self._values[self._rank(x)]

    def gap(self, x: Floats) -> Floats | float:
        """Return the distance between the levels on either side of each."""
        return np.diff(self._values, prepend=self.low, append=self.high)[
            np.searchsorted(self._values, x)
        ]

    def at(self, share: Floats) -> Floats:
        """Return the levels at these shares of the way through the list."""
        return self._values[np.clip(share * self.count, 0, self.count - 1).astype(int)]

    def share(self, x: Floats) -> Floats:
        """Invert `at`."""
        return (self._rank(x) + 0.5) / self.count


Factor = Range | Levels


def snapped(x: Floats, factor: Factor) -> Floats:
    """Return the numbers, with those that are the factor's own but for rounding put right."""
    nearest, size = factor.nearest(x), max(abs(factor.low), abs(factor.high))
    return np.where(np.isclose(x, nearest, _ROUNDING, 1e-15 * size), nearest, x)
