"""A verdict in the user's terms: candidate numbers, signs and tensors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ..numerics.picks import Floats, Rows
from ..runs.forecasts import Estimates
from ..space.index import CandidateIndex
from .modes import Verdict
from .results import Best, Prediction
from .setup import Setup

if TYPE_CHECKING:
    from torch import Tensor

    from ..goals.several.verdict import TradeOffs


def tensor(array: Any, device: Any) -> Tensor:
    """Return an array as a tensor."""
    import torch  # Recording results needs no tensors, and should not wait for this import.

    result = torch.tensor(array, device=device)
    return result.long() if result.dtype == torch.int32 else result


@dataclass(frozen=True)
class Answers:
    """What a ``verdict`` on a ``space`` says."""

    setup: Setup
    space: CandidateIndex
    verdict: Verdict

    @property
    def several(self) -> TradeOffs:
        """The verdict, where the aims are not plain."""
        return cast("TradeOffs", self.verdict)

    def at_rows(self, rows: Rows) -> Prediction:
        """Return the estimates at rows of the verdict's points."""
        chance = self.several.probability_at_rows(rows) if self.setup.aims.limited else None
        return self._prediction(self.verdict.at_rows(rows), chance)

    def at_points(self, X: Floats) -> Prediction:
        """Return the estimates at any points."""
        chance = self.several.probability_at_points(X) if self.setup.aims.limited else None
        return self._prediction(self.verdict.at_points(X), chance)

    def _prediction(self, estimates: Estimates, chance: Floats | None) -> Prediction:
        measured, device = self.setup.aims.measured, self.setup.device
        signs, ends = [each.sign for each in measured], np.array([each.ends for each in measured])
        centre, *sides = ((part * signs).clip(*ends.T) for part in estimates)
        mean, lower, upper = (
            tensor(p, device) for p in (centre, np.minimum(*sides), np.maximum(*sides))
        )
        return Prediction(mean, lower, upper, None if chance is None else tensor(chance, device))

    def best(self) -> Best:
        """Return the recommendation."""
        verdict, aims, order = self.verdict, self.setup.aims, self.space.order
        row, lead = np.array([verdict.leader]), aims.lead
        X, value = verdict.X[row][0], self.at_rows(row)
        figures = np.array(
            [part.reshape(-1).tolist() for part in (value.mean, value.lower, value.upper)]
        )
        estimates = {
            each.name: tuple(figures[:, j].tolist()) for j, each in enumerate(aims.measured)
        }
        mean, lower, upper = [float(X[lead.name])] * 3 if lead.known else estimates[lead.name]
        bound, note, scales = verdict.regret_bound(), verdict.note, None
        if len(aims.goals) > 1:
            note = f"A balanced choice: of the front, it does best in its worst goal. {note}"
            scales = tuple(self.several.scales.tolist())
        return Best(
            X=tensor(X, self.setup.device),
            index=int(order[verdict.leader]) if verdict.leader < len(order) else None,
            mean=mean,
            lower=lower,
            upper=upper,
            regret_bound=min(bound, float(np.ptp(lead.ends))) if aims.plain else bound,
            basis=verdict.basis,
            note=note,
            level=verdict.level,
            probability=1.0 if value.probability is None else float(value.probability),
            estimates=estimates,
            scales=scales,
        )
