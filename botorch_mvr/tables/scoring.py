"""How good an answer truly is, where every candidate's outcomes are known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..numerics.picks import Floats, Rows
from ..runs.outcome import Aims
from ..runs.plausibility import Mask


@dataclass(frozen=True)
class Truth:
    """The true ``values`` of M candidates, with a column for each of the outcomes of ``aims``.

    Attributes:
        given: The reference point, if it is not to be the default one.
    """

    aims: Aims
    values: Floats
    given: Floats | None = None

    def passes(self, values: Floats) -> Mask:
        """Tell which rows of outcomes meet all limits."""
        low, high = np.array([outcome.limits for outcome in self.aims.outcomes]).T
        return np.asarray(((low <= values) & (values <= high)).all(1))

    def utilities(self, values: Floats) -> Floats:
        """Return a column for each goal, in which larger is better."""
        columns = [
            outcome.sign * column if outcome.near is None else -np.abs(column - outcome.near)
            for outcome, column in zip(self.aims.outcomes, values.T, strict=True)
            if outcome.goal is not None
        ]
        return np.column_stack(columns)

    @cached_property
    def reference(self) -> Floats:
        """The median candidate's utilities, or a tenth of their spread below the best if less."""
        if self.given is not None:
            return self.given
        utilities = self.utilities(self.values)
        best = utilities[self.passes(self.values) | ~self.passes(self.values).any()].max(0)
        return np.asarray(np.minimum(np.median(utilities, 0), best - 0.1 * utilities.std(0)))

    def _volume(self, rows: Rows) -> float:
        import torch
        from botorch.utils.multi_objective import Hypervolume, is_non_dominated

        values = self.values[rows]
        gains = self.utilities(values[self.passes(values)]) - self.reference
        if gains.shape[1] == 1:
            return float(gains.max(initial=0))
        points = torch.tensor(gains[(gains > 0).all(1)])
        return float(
            Hypervolume(points.new_zeros(gains.shape[1])).compute(points[is_non_dominated(points)])
        )

    @cached_property
    def _whole(self) -> float:
        return self._volume(np.arange(len(self.values)))

    def share(self, rows: Rows) -> float:
        """Return from 0 to 1 how good some recommended rows are.

        With goals, that is their share of the hypervolume of all that pass, above `reference`. With
        limits alone it is their F1 score as the set that passes.
        """
        if self.aims.goals:
            return self._volume(rows) / self._whole if self._whole else 0.0
        passing = self.passes(self.values)
        return float(2 * passing[rows].sum() / max(len(rows) + passing.sum(), 1))
