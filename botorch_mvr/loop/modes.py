"""What the loop asks of its two modes. Rows are those of the space; larger is better."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from ..numerics.picks import Floats, Rows
from ..pools.sources import Source
from ..runs.findings import Findings
from ..runs.table import RunTable
from .results import Basis

if TYPE_CHECKING:
    from ..goals.outlook import Prospect

Estimates = tuple[Floats, Floats, Floats]
"""The estimate, lower end and upper end for each point."""


class Verdict(Protocol):
    """What the runs so far say."""

    @property
    def X(self) -> Source:
        """The points that rows refer to: the space's, and in a region more after them."""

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

    @property
    def level(self) -> float | None:
        """The chance that an interval holds; None if there is no ground for one."""

    def prospect(self, rows: Rows, points: Floats | None = None) -> "Prospect":
        """Return what runs at these rows would bring, or at these points if they have none."""

    def front(self) -> Rows:
        """Return the measured rows that no other beats."""

    def among(self, rows: Rows) -> "Verdict":
        """Return the verdict if only these rows may be recommended."""

    def regret_bound(self) -> float:
        """Return how much better than the leader the best can be."""

    def survivors(self) -> Rows:
        """Return the rows that could still be the best."""

    def leading(self, k: int, among: NDArray[np.bool_]) -> Rows:
        """Return the k open rows of the space with the best estimates, the best first."""

    def at_rows(self, rows: Rows) -> Estimates:
        """Return the estimates at candidates."""

    def at_points(self, X: Floats) -> Estimates:
        """Return the estimates at any points."""


@dataclass(frozen=True)
class Request:
    """A round to fill.

    Attributes:
        q: Its size.
        allowed: A factor on the weight of each row of the space.
        unique: Pick no point twice.
        later: The number of rounds planned after this one.
        fixed: The value that each of some columns must have.
        report: Called with the size of each block of picks.
    """

    q: int
    allowed: Floats
    unique: bool
    later: int
    fixed: Mapping[int, float]
    report: Callable[[int], object]


@dataclass(frozen=True)
class Proposal:
    """Runs that could be asked for next, in pick order.

    Attributes:
        rows: Their candidates, in a listed space.
        points: In a region, their points, which have no rows until they are asked for.
        forecasts: What is expected of each, if anything.
    """

    rows: Rows
    points: Floats | None
    forecasts: Floats | None

    @classmethod
    def without_forecasts(cls, rows: Rows, points: Floats | None = None) -> "Proposal":
        """Return runs of which nothing is expected."""
        return cls(rows, points, None)

    def __len__(self) -> int:
        """Return the number of runs."""
        return len(self.rows)

    def __getitem__(self, runs: slice) -> "Proposal":
        """Return some of the runs."""
        points = None if self.points is None else self.points[runs]
        return Proposal(
            self.rows[runs], points, None if self.forecasts is None else self.forecasts[runs]
        )


class Mode(Protocol):
    """A way to analyse runs and to choose the next ones, from the ledger and space alone."""

    def analyse(self, runs: RunTable) -> Verdict:
        """Return the verdict on runs of which some have a value."""

    def inspect(self, runs: RunTable, outcome: int) -> Findings:
        """Return what is found in the readings of one outcome, which has some."""

    def propose(self, runs: RunTable, verdict: Verdict | None, request: Request) -> Proposal:
        """Return the next runs."""
