"""What the loop asks of its two modes. Rows are those of the space; larger is better."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..numerics.picks import Floats, Rows
from ..pools.sources import Source
from ..runs.findings import Findings
from ..runs.forecasts import Estimates
from ..runs.table import RunTable
from .results import Basis

if TYPE_CHECKING:
    from ..goals.outlook import Prospect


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

    def survivors(self) -> NDArray[np.bool_]:
        """Tell which rows could still be the best."""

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
        within: The values that each shared factor may take. Unlike ``fixed``, they leave the level
            and the front as they are.
    """

    q: int
    allowed: Floats
    unique: bool
    later: int
    fixed: Mapping[int, float]
    report: Callable[[int], object]
    within: Mapping[int, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Proposal:
    """Runs that could be asked for next, in pick order.

    Attributes:
        rows: Their candidates, in a listed space.
        points: In a region, their points, which have no rows until they are asked for.
        forecasts: What is expected of each, if anything.
        places: With plates, an ``n x 2`` plate and well for each.
    """

    rows: Rows
    points: Floats | None
    forecasts: Floats | None
    places: Rows | None = None

    @classmethod
    def without_forecasts(cls, rows: Rows, points: Floats | None = None) -> "Proposal":
        """Return runs of which nothing is expected."""
        return cls(rows, points, None)

    @classmethod
    def of_controls(cls, points: Floats) -> "Proposal":
        """Return controls, whose rows are -1."""
        return cls(np.full(len(points), -1), points, None)

    @classmethod
    def joined(cls, parts: list["Proposal"]) -> "Proposal":
        """Return all of these runs. Where only some have forecasts, the others get NaN."""

        def column(name: str) -> Any:
            each = [getattr(part, name) for part in parts]
            if (like := next((array for array in each if array is not None), None)) is None:
                return None
            blanks = (np.full((len(part), *like.shape[1:]), np.nan) for part in parts)
            return np.concatenate(
                [b if a is None else a for a, b in zip(each, blanks, strict=True)]
            )

        parts = list(filter(None, parts))
        return cls(*map(column, vars(parts[0]))) if parts else cls(np.empty(0, np.intp), None, None)

    @property
    def asked(self) -> NDArray[np.bool_]:
        """Which runs are no controls."""
        return self.rows >= 0

    def placed(self, plates: Rows, wells: Rows) -> "Proposal":
        """Return the runs in these wells."""
        return replace(self, places=np.column_stack([plates, wells]))

    def __len__(self) -> int:
        """Return the number of runs."""
        return len(self.rows)

    def __getitem__(self, runs: Any) -> "Proposal":
        """Return some of the runs."""
        parts: list[Any] = [part if part is None else part[runs] for part in vars(self).values()]
        return Proposal(*parts)


class Mode(Protocol):
    """A way to analyse runs and to choose the next ones, from the ledger and space alone."""

    def analyse(self, runs: RunTable) -> Verdict:
        """Return the verdict on runs of which some have a value."""

    def inspect(self, runs: RunTable, outcome: int) -> Findings:
        """Return what is found in the readings of one outcome, which has some."""

    def propose(self, runs: RunTable, verdict: Verdict | None, request: Request) -> Proposal:
        """Return the next runs."""
