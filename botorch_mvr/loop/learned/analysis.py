"""What the readings so far say about every candidate. Larger values are better here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...numerics.picks import Floats, Rows, leader
from ..modes import Estimates
from ..results import Basis
from .audit import Audit
from .surrogate import Surrogate
from .warp import Warp

_OPTIMISM, _LAST_OPTIMISM = 2.0, 1.5  # What the last round finds, no later one can confirm.
_SINGLE = 2.0  # Standard deviations for one candidate, where no pool has to be covered.
_SURE = 0.8


@dataclass(frozen=True)
class Field:
    """Points, and the posterior at each on the warped scale.

    Attributes:
        X: The points as the user knows them, and ``at`` as the kernel does.
        open: Which of them may be run and recommended.
        success: The chance that a run there gives a value.
    """

    X: Floats
    at: Tensor
    open: NDArray[np.bool_]
    mean: Floats
    variance: Floats
    success: Floats

    def __add__(self, other: "Field") -> "Field":
        """Return these points and then the others."""
        parts: list[Any] = [
            torch.cat(pair) if isinstance(pair[0], Tensor) else np.concatenate(pair)
            for pair in zip(vars(self).values(), vars(other).values(), strict=True)
        ]
        return Field(*parts)

    def reach(self, sds: float) -> Floats:
        """Return the mean plus some standard deviations; -inf where a point is not open."""
        return np.where(self.open, self.mean + sds * np.sqrt(self.variance), -np.inf)

    @property
    def viable(self) -> NDArray[np.bool_]:
        """Which open points are about as likely to succeed as most are."""
        return self.open & (self.success >= min(_SURE, np.quantile(self.success[self.open], _SURE)))

    def weights(self, later: int) -> Floats:
        """Return 1 / gap², the gap being how far each mean is below an optimistic best."""
        reach = self.reach(_OPTIMISM if later else _LAST_OPTIMISM)
        level = reach[self.viable].max()
        gap = np.maximum(level, reach) - self.mean
        return np.where(self.open, self.success**4 / gap**2, 0.0)


@dataclass(frozen=True)
class Analysis:
    """The posterior over the candidates, and how far forecasts have missed.

    Attributes:
        eligible: The rows that may be recommended.
        locate: Turns the user's points into the surrogate's, and gives their rows or -1.
        scope: What the bound covers, if that needs saying.
    """

    warp: Warp
    surrogate: Surrogate
    field: Field
    eligible: Rows
    audit: Audit
    locate: Callable[[Floats], tuple[Tensor, Rows]]
    scope: str
    basis: Basis = "model"
    settled: bool = False

    @property
    def X(self) -> Floats:
        """The points that rows refer to."""
        return self.field.X

    @property
    def note(self) -> str:
        """How the forecasts have fared."""
        return self.audit.note + self.scope * self.audit.passed

    @cached_property
    def leader(self) -> int:
        """The row to recommend."""
        mean = self.field.mean[self.eligible]
        return int(self.eligible[leader(np.exp(mean - mean.max()))])

    def among(self, rows: Rows) -> "Analysis":
        """Return the analysis if only these rows may be recommended."""
        return replace(self, eligible=rows)

    def at_rows(self, rows: Rows) -> Estimates:
        """Return the estimates at candidates."""
        return self._as_outcomes(self.field.mean[rows], self.field.variance[rows], rows)

    @torch.no_grad()
    def at_points(self, X: Floats) -> Estimates:
        """Return the estimates at any points."""
        at, rows = self.locate(X)
        return self._as_outcomes(*self.surrogate.predict(at), rows)

    def _single(self, variance: Floats, rows: Rows) -> Floats:
        """Return the half-width for one candidate that may have been chosen for its luck."""
        doubts, unconfirmed = np.zeros(len(rows)), self.surrogate.unconfirmed
        read = np.isin(rows, list(unconfirmed))
        doubts[read] = [unconfirmed[row] for row in rows[read].tolist()]
        return np.asarray(_SINGLE * self.audit.stretch * np.sqrt(variance + doubts))

    def _as_outcomes(self, mean: Floats, variance: Floats, rows: Rows) -> Estimates:
        reach = np.maximum(self.audit.width * np.sqrt(variance), self._single(variance, rows))
        return (
            self.warp.invert(mean),
            self.warp.invert(mean - reach),
            self.warp.invert(mean + reach),
        )

    @cached_property
    def _advantage(self) -> Floats:
        """For each row, the most by which it can beat the leader."""
        field, leader = self.field, np.array([self.leader])
        if not self.audit.passed:
            return np.where(field.open, np.inf, -np.inf)
        floor = field.mean[leader] - self._single(field.variance[leader], leader)
        upper = field.mean + self.audit.width * np.sqrt(field.variance)
        return np.where(field.open, self.warp.invert(upper) - self.warp.invert(floor), -np.inf)

    def survivors(self) -> Rows:
        """Return the rows that could beat the leader, and the leader."""
        return np.union1d(np.flatnonzero(self._advantage >= 0), [self.leader])

    def regret_bound(self) -> float:
        """Return the most by which another candidate can beat the leader."""
        return float(np.delete(self._advantage, self.leader).max(initial=0.0))
