"""What the loop hands back. Values are in the user's units and sign."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from torch import Tensor

Basis = Literal["model", "proved", "withdrawn"]


@dataclass(frozen=True)
class Batch:
    """Runs to perform. A candidate that appears twice is to be measured twice.

    Attributes:
        ids: One number for each run, to be passed to ``tell``.
        X: The ``q x d`` points.
        index: Their rows in ``choices``.
    """

    ids: Tensor
    X: Tensor
    index: Tensor

    def __len__(self) -> int:
        """Return the number of runs."""
        return len(self.ids)


@dataclass(frozen=True)
class Best:
    """The recommendation.

    Attributes:
        X: The point.
        index: Its row in ``choices``. None if the space is not listed and it has not been run.
        mean: The estimate of its true value; with several outcomes, in the first that has a goal.
        lower: The lower end of an interval for that value.
        upper: The upper end.
        regret_bound: How much better the true best can be; ``inf`` while the data can't tell.
        basis: What stands behind the bound: a learned ``"model"`` checked against its forecasts;
            a theorem, ``"proved"`` from the assumptions; or nothing, ``"withdrawn"`` because the
            data contradict them.
        note: The same in a sentence, with the forecasts' record or the failed assumption.
        level: The chance that the true value lies in the interval; None if there is no ground for
            one yet, and its ends are those of the outcome's range.
        probability: The chance that it meets all limits.
        estimates: The mean, lower and upper end of each outcome that is measured, by name.
        scales: With several goals, the bound's unit in each.
    """

    X: Tensor
    index: int | None
    mean: float
    lower: float
    upper: float
    regret_bound: float
    basis: Basis
    note: str
    level: float | None
    probability: float
    estimates: dict[Any, tuple[float, ...]]
    scales: tuple[float, ...] | None


@dataclass(frozen=True)
class Prediction:
    """For each point, the estimate of its true value and an interval at `Best.level`.

    With several outcomes, limits or a value to come close to, they are ``n x t``.

    Attributes:
        probability: If there are limits, the chance of meeting them all.
    """

    mean: Tensor
    lower: Tensor
    upper: Tensor
    probability: Tensor | None = None


@dataclass(frozen=True)
class Passing:
    """The candidates that probably meet the limits.

    Attributes:
        X: Their points.
        index: Their rows in ``choices``; -1 for a point of a region that has not come up.
        estimates: Their estimates, and the ``probability`` that each passes.
    """

    X: Tensor
    index: Tensor
    estimates: Prediction


@dataclass(frozen=True)
class Outlook:
    """What one more round would bring: the one that is out, or else the next.

    Attributes:
        chance: That it improves the recommendation's true value by more than ``by``.
        gain: The improvement to be expected, counting as 0 the cases in which there is none.
        by: As it was asked for.
        runs: The round's size.
    """

    chance: float
    gain: float
    by: float
    runs: int


@dataclass(frozen=True)
class Standing:
    """What `Best` said after a round, with the counts of results, survivors and corrections.

    Attributes:
        index: The recommendation's number.
        chance: The `Outlook`'s for the round that was then opened.
    """

    round: int
    measured: int
    mean: float
    lower: float
    upper: float
    regret_bound: float
    survivors: int
    corrections: int = 0
    index: int | None = None
    chance: float | None = None
