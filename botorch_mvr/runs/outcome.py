"""What is measured, and what is wanted of it."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

UNLIMITED = (-math.inf, math.inf)
MOST_GOALS = 6


@dataclass(frozen=True)
class Outcome:
    """A quantity that runs give. With no goal and no limit it is only recorded.

    Example:
        >>> [Outcome("yield", "max", range=(0, 100)), Outcome("impurity", at_most=0.5)]

    Attributes:
        name: Its column.
        goal: ``"max"``, ``"min"``, a number to come close to, or None.
        at_least: A limit that the recommendation must meet; likewise ``at_most``.
        range: The least and greatest true values that are possible; None leaves an end open.
            Estimates, intervals and the regret bound keep within it. Readings may lie outside.
        known: Its values are a column of the candidates, as a cost is, so it is never measured
            or modelled. For `SBPE`, ``name`` is then that column's number.
    """

    name: Any
    goal: str | float | None = None
    _: KW_ONLY
    at_least: float | None = None
    at_most: float | None = None
    range: tuple[float | None, float | None] | None = None
    known: bool = False

    def __post_init__(self) -> None:
        """Check the parts against each other, and keep them as plain numbers."""
        if not (self.goal is None or self.goal in ("max", "min") or _is_finite(self.goal)):
            raise ValueError(
                f'The goal of {self.name} is {self.goal!r}; it must be "max", "min", a number to '
                "come close to, or None."
            )
        for part in ("at_least", "at_most"):
            if not ((limit := getattr(self, part)) is None or _is_finite(limit)):
                raise ValueError(f"{part} of {self.name} must be a finite number, not {limit!r}.")
        for part in ("goal", "at_least", "at_most"):
            if _is_finite(value := getattr(self, part)):
                object.__setattr__(self, part, float(value))
        object.__setattr__(self, "range", self._checked_range())
        (low, high), (least, most) = self.ends, self.limits
        if least >= most:
            raise ValueError(
                f"The limits of {self.name} leave no room: at least {least:g}, at most {most:g}."
            )
        if least > high or most < low:
            raise ValueError(f"No value in the range of {self.name} can meet its limit.")
        if self.near is not None and not max(low, least) <= self.near <= min(high, most):
            raise ValueError(f"The goal of {self.name} is outside its range or its limits.")

    def _checked_range(self) -> tuple[float | None, ...] | None:
        if self.range is None:
            return None
        ends = tuple(self.range) if hasattr(self.range, "__iter__") else ()
        if len(ends) != 2 or not all(end is None or isinstance(end, Real) for end in ends):
            raise ValueError(f"The range of {self.name} must be two numbers, not {self.range!r}.")
        low, high = _closed(*ends)
        if not low < high:
            raise ValueError(
                f"The range of {self.name} goes from {low:g} to {high:g}; give the lower end first."
            )
        kept = tuple(end if math.isfinite(end) else None for end in (low, high))
        return None if kept == (None, None) else kept

    @property
    def ends(self) -> tuple[float, float]:
        """The range, with infinity for an open end."""
        return _closed(*(self.range or (None, None)))

    @property
    def limits(self) -> tuple[float, float]:
        """``at_least`` and ``at_most``, likewise."""
        return _closed(self.at_least, self.at_most)

    @property
    def near(self) -> float | None:
        """The value to come close to, if that is the goal."""
        return self.goal if isinstance(self.goal, float) else None

    @property
    def limited(self) -> bool:
        """Whether it has a limit."""
        return self.limits != UNLIMITED

    @property
    def matters(self) -> bool:
        """Whether it has a goal or a limit."""
        return self.goal is not None or self.limited

    @property
    def sign(self) -> float:
        """The factor that makes larger values better, where one side is."""
        capped = self.goal is None and self.at_least is None and self.at_most is not None
        return -1.0 if self.goal == "min" or capped else 1.0

    def signed(self, pair: tuple[float, float]) -> tuple[float, float]:
        """Return the ends of an interval times `sign`, in order."""
        low, high = sorted(self.sign * end for end in pair)
        return low, high


@dataclass(frozen=True)
class Aims:
    """All of a campaign's outcomes."""

    outcomes: tuple[Outcome, ...]

    @classmethod
    def of(cls, target: Any, minimize: bool = False) -> "Aims":
        """Check a ``target``: a name, an `Outcome`, or a list of those."""
        given = list(target) if isinstance(target, list | tuple) else [target]
        if len(given) == 1 and not isinstance(given[0], Outcome):
            return cls((Outcome(given[0], "min" if minimize else "max"),))
        for outcome in given:
            if not isinstance(outcome, Outcome):
                raise TypeError(f'In a list, give {outcome!r} as Outcome({outcome!r}, "max").')
        aims, names = cls(tuple(given)), [outcome.name for outcome in given]
        for name in (name for place, name in enumerate(names) if name in names[:place]):
            raise ValueError(f"There are two outcomes {name}; one Outcome takes a goal and limits.")
        if not any(outcome.matters for outcome in aims.measured):
            raise ValueError(f"Of {names}, some outcome that is measured needs a goal or a limit.")
        if len(aims.goals) > MOST_GOALS:
            raise ValueError(f"The limit is {MOST_GOALS} goals, not {len(aims.goals)}.")
        if minimize and [outcome.goal for outcome in aims.goals] != ["min"]:
            raise ValueError("minimize=True contradicts the outcomes' own goals; leave it out.")
        return aims

    @property
    def measured(self) -> Sequence[Outcome]:
        """The outcomes that are told: all but the known ones."""
        return [outcome for outcome in self.outcomes if not outcome.known]

    @property
    def goals(self) -> Sequence[Outcome]:
        """The outcomes that have a goal."""
        return [outcome for outcome in self.outcomes if outcome.goal is not None]

    @property
    def limited(self) -> Sequence[Outcome]:
        """The outcomes that have a limit."""
        return [outcome for outcome in self.outcomes if outcome.limited]

    @property
    def lead(self) -> Outcome:
        """The outcome that is reported where there is room for one: the first with a goal."""
        return (self.goals or self.limited)[0]

    @property
    def shown(self) -> int:
        """The place among `measured` of the first with a goal, or else with a limit."""
        ranks = [(outcome.goal is None, not outcome.limited) for outcome in self.measured]
        return min(range(len(ranks)), key=lambda j: (ranks[j][0], all(ranks[j])))

    @property
    def plain(self) -> bool:
        """Whether all that is wanted is one largest or smallest value."""
        return len(self.outcomes) == 1 and not self.limited and self.lead.near is None


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _closed(low: Any, high: Any) -> tuple[float, float]:
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)
