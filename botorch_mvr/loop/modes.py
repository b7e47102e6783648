"""What the loop asks of its two modes. Rows are those of the shuffled pool; larger is better."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from ..numerics.picks import Floats, Rows
from .results import Basis

Estimates = tuple[Floats, Floats, Floats]
"""The estimate, lower end and upper end for each point."""


@dataclass(frozen=True)
class Runs:
    """Each run's row and value, NaN if it has none, and whether none is pending."""

    rows: Rows
    values: Floats
    complete: bool


class Verdict(Protocol):
    """What the runs so far say."""

    @property
    def leader(self) -> int:
        """The row to recommend."""

    @property
    def settled(self) -> bool:
        """Whether more runs could change nothing."""

    @property
    def basis(self) -> Basis:
        """What stands behind the bound."""

    @property
    def note(self) -> str:
        """The same in a sentence."""

    def regret_bound(self) -> float:
        """Return how much better than the leader the best can be."""

    def survivors(self) -> Rows:
        """Return the rows that could still be the best."""

    def at_rows(self, rows: Rows) -> Estimates:
        """Return the estimates at candidates."""

    def at_points(self, X: Tensor) -> Estimates:
        """Return the estimates at any points."""


class Mode(Protocol):
    """A way to analyse runs and to choose the next ones."""

    def analyse(self, runs: Runs) -> Verdict | None:
        """Return the verdict, or None if no run has a value."""

    def propose(
        self, runs: Runs, q: int, allowed: Floats, unique: bool, report: Callable[[int], object]
    ) -> Rows:
        """Return the next round's rows; ``allowed`` is a factor on each candidate's weight."""
