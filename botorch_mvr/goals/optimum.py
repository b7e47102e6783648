"""The goal of finding the best: gap-weighted variance.

The level is an optimistic best, max(μ + βσ). A candidate's score is σ² / gap², with
gap = level - μ, so the pick is the fewest standard deviations from mattering. Within a batch
only σ² falls, so the weights 1 / gap² stay fixed.
"""

from dataclasses import dataclass
from typing import Any, TypeVar

from torch import Tensor

from ..numerics.picks import Floats

BETA = 2.0
_LAST_BETA = 1.5  # What the last round finds, no later one can confirm.
LEAST_GAP = 0.05
"""In standard deviations. A mean can be above the level if that is the k-th best."""

Values = TypeVar("Values", Floats, Tensor)


@dataclass(frozen=True)
class Level:
    """An optimistic best: its ``height`` is ``beta`` standard deviations above some mean."""

    height: Any
    beta: float


def beta_for(later_rounds: int) -> float:
    """Return the optimism of a round that has so many after it."""
    return BETA if later_rounds else _LAST_BETA


def ucb(mean: Values, variance: Values, beta: float) -> Values:
    """Return the upper confidence bound μ + βσ."""
    return mean + beta * variance**0.5


def gap(level: Level, mean: Values, variance: Values, least: Values | float = LEAST_GAP) -> Values:
    """Return max(level - μ, ``least`` σ)."""
    floor = least * variance**0.5
    return floor + (level.height - mean - floor).clip(min=0)
