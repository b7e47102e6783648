"""What is measured, and what is wanted of it."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real

UNLIMITED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Outcome:
    """A measured quantity.

    Example:
        >>> Outcome("yield", "max", range=(0, 100))

    Attributes:
        name: Its column.
        goal: ``"max"`` or ``"min"``.
        range: The least and greatest true values that are possible; None leaves an end open.
            Estimates, intervals and the regret bound keep within it. Readings may lie outside.
    """

    name: str
    goal: str | None = None
    _: KW_ONLY
    range: tuple[float | None, float | None] | None = None

    def __post_init__(self) -> None:
        """Check the goal and the range."""
        if self.goal not in ("max", "min", None):
            raise ValueError(
                f'The goal of {self.name} is {self.goal!r}; it must be "max" or "min".'
            )
        if self.range is None:
            return
        ends = tuple(self.range) if hasattr(self.range, "__iter__") else ()
        if len(ends) != 2 or not all(end is None or isinstance(end, Real) for end in ends):
            raise ValueError(f"The range of {self.name} must be two numbers, not {self.range!r}.")
        low, high = (
            unlimited if end is None else float(end)
            for end, unlimited in zip(ends, UNLIMITED, strict=True)
        )
        if not low < high:
            raise ValueError(
                f"The range of {self.name} goes from {low:g} to {high:g}; give the lower end first."
            )
        kept = tuple(end if math.isfinite(end) else None for end in (low, high))
        object.__setattr__(self, "range", kept if kept != (None, None) else None)

    @property
    def ends(self) -> tuple[float, float]:
        """The range, with infinity for an open end."""
        low, high = self.range or (None, None)
        return -math.inf if low is None else low, math.inf if high is None else high
