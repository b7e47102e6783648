"""What the readings say of several outcomes: the front, a recommendation, what passes, a bound."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray

from ...numerics.picks import Floats, Rows, firsts, mask_of
from ...pools.sources import Source
from ...runs.forecasts import Estimates
from ...runs.outcome import Aims
from ..assessment import Assessment
from ..calibration import LEVEL
from ..evidence import Evidence
from ..optimum import beta_for
from ..outlook import Prospect
from .axis import Axis
from .bound import COMPARED, Bound
from .criteria import Criteria, directions, nondominated, reach
from .joint import JointPosterior, Points
from .prospect import prospect_of
from .rule import Rule

SURE = 0.8
"""The front and the recommendation meet the limits with at least this chance, if any run does."""

PROBABLE = 0.5
_HOPELESS, _SETTLED = 0.3, 0.95
_CAREFUL = (0.5, 0.25)  # Of the last round's picks, and of the others'.
_RIVALS = 128
_MOST_SURE = 0.995
_MARGIN = 0.1  # The reference point lies below the front by this share of its extent.


@dataclass(frozen=True)
class TradeOffs:
    """The verdict on outcomes with goals and limits. Values are times their outcome's sign.

    Attributes:
        places: For each axis, its outcome's place in ``aims.outcomes``. An outcome that matters
            has none while it has no reading.
        models: The assessment of each axis that is modelled.
        eligible: The measured rows.
        joint_at: Returns the `Points` at any points.
    """

    aims: Aims
    places: list[int]
    models: dict[int, Assessment]
    posterior: JointPosterior
    X: Source
    eligible: Rows
    joint_at: Callable[[Floats], Points]
    basis: Literal["model"] = "model"
    settled: bool = False

    @property
    def by_column(self) -> dict[int, Assessment]:
        """The models, by their outcome's place in ``aims.measured``."""
        outcomes, measured = self.aims.outcomes, self.aims.measured
        return {measured.index(outcomes[self.places[j]]): model for j, model in self.models.items()}

    def merit(self, rows: Rows) -> Floats:
        """Return a number for each row that is larger for better ones."""
        chance = self.probability_at_rows(rows)
        if not self.criteria.goals:
            return chance * (1 - chance)
        return np.isin(rows, self.front()) + 2.0 * (rows == self.leader) + chance / 2

    def to_verify(self) -> Rows:
        """Return measured rows that may break a limit but would join the front, the best first."""
        (points, utilities, chance), criteria = self._measured, self.criteria
        gains = np.ones(len(chance))
        if criteria.goals:
            scaled = (utilities - criteria.reference) / criteria.scale
            floors = scaled[self._front[chance[self._front] > _SETTLED]]
            gains = (
                (scaled[:, None] - floors).max(2).min(1, initial=1.0)
                if len(floors)
                else scaled.mean(1).clip(0.01)
            )
        elif len(self._front):
            return points.rows[:0]
        worth = gains * np.where((chance > _HOPELESS) & (chance <= _SETTLED), chance, 0)
        return points.rows[np.argsort(-worth, kind="stable")[: np.count_nonzero(worth > 0.01)]]

    @cached_property
    def evidence(self) -> Evidence:
        """That of the outcome which most needs replicates."""
        everyone = (model.evidence for model in self.models.values())
        return max(everyone, key=lambda e: (e.found.shifts.any(), e.noisy, not e.exact))

    @cached_property
    def _unscaled(self) -> Criteria:
        outcomes = (self.aims.outcomes[place] for place in self.places)
        axes = [Axis.of(outcome, self.models.get(j)) for j, outcome in enumerate(outcomes)]
        goals = sum(axis.is_goal for axis in axes)
        return Criteria(axes, np.zeros(goals), np.ones(goals))

    @property
    def _unread(self) -> list[int]:
        outcomes = enumerate(self.aims.outcomes)
        return [place for place, each in outcomes if each.matters and place not in self.places]

    @property
    def level(self) -> float | None:
        """The level of the intervals, if there are any."""
        return LEVEL if any(model.level for model in self.models.values()) else None

    @property
    def note(self) -> str:
        """How the forecasts of each outcome have fared."""
        names = [self.aims.outcomes[place].name for place in self.places]
        notes = [f"{names[j]}: {model.note}" for j, model in self.models.items()]
        notes += [f"{self.aims.outcomes[place].name} has no result yet." for place in self._unread]
        return " ".join(notes)

    def among(self, rows: Rows) -> "TradeOffs":
        """Return the verdict if only these rows may be recommended."""
        return replace(self, eligible=rows)

    def _calibrated(self, points: Points) -> Floats:
        """Return the standard deviations that hold for one candidate, which may have been lucky."""
        sd = points.sd.copy()
        for j, model in self.models.items():
            sd[:, j] = model.calibrated_sd(points.sd[:, j] ** 2, points.rows)
        return sd

    def _probability(self, points: Points) -> Floats:
        """Return the chance of meeting all limits. A reading without noise decides by itself."""
        criteria, sd, result = self._unscaled, self._calibrated(points), np.ones(len(points.rows))
        for j, axis in enumerate(criteria.axes):
            alone = Criteria([axis], np.empty(0), np.empty(0))
            # Wider intervals must not lend hope to a candidate that probably fails.
            both = (
                alone.probability(points.mean[:, [j]], each[:, [j]]) for each in (sd, points.sd / 2)
            )
            chance = np.minimum(*both)
            if j in self.models and self.aims.outcomes[self.places[j]].limited:
                chance = self.models[j].evidence.meeting(axis.limits, points.rows, chance)
                chance = chance.clip(max=_MOST_SURE if self.models[j].level else PROBABLE)
            if j in self.models and self.models[j].evidence.found.penalty.any():
                chance = chance * (
                    1 - self.models[j].evidence.penalised(points.rows, points.chance)
                )
            result *= chance
        unread = sum(self.aims.outcomes[place].limited for place in self._unread)
        return np.asarray(result * PROBABLE**unread)

    def probability_at_rows(self, rows: Rows) -> Floats:
        """Return the chance that each of some candidates meets the limits."""
        return self._probability(self.posterior.at(rows))

    @torch.no_grad()
    def probability_at_points(self, X: Floats) -> Floats:
        """Return the same at any points."""
        return self._probability(self.joint_at(X))

    def passing(self) -> Rows:
        """Return the open rows that probably meet the limits."""
        criteria = self._unscaled
        hopeful = self.posterior.over(lambda p: p.rows[criteria.margins(p.mean, p.sd).min(1) > -1])
        rows = np.union1d(np.concatenate(hopeful), self.eligible)
        return rows[self.probability_at_rows(rows) > PROBABLE]

    @cached_property
    def _measured(self) -> tuple[Points, Floats, Floats]:
        """The eligible candidates, their unscaled utilities, and their chances of passing."""
        points = self.posterior.at(self.eligible)
        utilities = self._unscaled.utilities("expected", points.mean, points.sd)
        return points, utilities, self._probability(points)

    @cached_property
    def _front(self) -> Rows:
        """The places among the eligible of those on the front."""
        _, utilities, chance = self._measured
        sure = np.flatnonzero(chance >= SURE)
        return sure[nondominated(utilities[sure])] if utilities.shape[1] else sure

    def front(self) -> Rows:
        """Return the measured rows that meet the limits and that no other beats in every goal."""
        points, utilities, _ = self._measured
        return points.rows[
            self._front[np.argsort(-utilities[self._front, :1].sum(1), kind="stable")]
        ]

    @cached_property
    def criteria(self) -> Criteria:
        """The formulas, on scales from a typical candidate, or a limit, up to the best measured."""
        unscaled, (_, utilities, _) = self._unscaled, self._measured
        best = utilities[self._front if len(self._front) else nondominated(utilities)]
        count = len(self.X)
        sample = self.posterior.at(np.arange(0, count, count // 512 + 1))
        typical = unscaled.utilities("expected", sample.mean, sample.sd)
        spread = np.maximum(
            np.maximum(typical.std(0), utilities.std(0)), 1e-9 * np.abs(best).max(0)
        )
        spread[spread == 0] = 1
        low = best.min(0) - _MARGIN * np.maximum(np.ptp(best, axis=0), spread)
        low = np.minimum(low, typical.mean(0))
        for place, j in enumerate(unscaled.goals):
            if unscaled.axes[j].near is None:
                low[place] = max(low[place], unscaled.axes[j].limits[0])
        return Criteria(
            unscaled.axes,
            low,
            np.maximum(np.maximum(best.max(0), typical.mean(0)) - low, spread / 2),
        )

    @cached_property
    def leader(self) -> int:
        """The row to recommend: the most balanced on the front, or else the likeliest to pass."""
        points, utilities, chance = self._measured
        if not len(self._front) or not utilities.shape[1]:
            margins = self._unscaled.margins(points.mean, np.ones_like(points.sd)).min(1)
            return int(points.rows[np.lexsort([-margins, -chance])[0]])
        front = utilities[self._front]
        shares = (front - front.min(0)) / np.ptp(front, axis=0).clip(1e-300)
        return int(points.rows[self._front[(shares.min(1) + 0.05 * shares.sum(1)).argmax()]])

    def leading(self, k: int, among: NDArray[np.bool_]) -> Rows:
        """Return the k open rows that probably pass and do best in their worst goal, in order."""
        criteria = self.criteria

        def scores(points: Points) -> Floats:
            margins = criteria.margins(points.mean, points.sd).min(1).clip(max=1e6)
            utilities = criteria.utilities("expected", points.mean, points.sd)
            merit = utilities.min(1) + 0.05 * utilities.sum(1) if criteria.goals else margins
            result = np.where(margins >= 0, -merit, 1e7 - margins) + 1e8 * ~points.viable
            return np.where(points.rows < len(among), result, np.inf)[:, None]

        rows = self.posterior.least(scores, k)
        return rows[np.argsort(scores(self.posterior.at(rows))[:, 0], kind="stable")]

    def _columns(self, count: int, estimates: Callable[[Assessment], Estimates]) -> Estimates:
        """Return ``n x t`` estimates of the measured outcomes; NaN without a model."""
        result = np.full((3, count, len(self.aims.measured)), [[[np.nan]], [[-np.inf]], [[np.inf]]])
        for column, model in self.by_column.items():
            result[..., column] = estimates(model)
        return result[0], result[1], result[2]

    def at_rows(self, rows: Rows) -> Estimates:
        """Return the estimates at candidates."""
        return self._columns(len(rows), lambda model: model.at_rows(rows))

    def at_points(self, X: Floats) -> Estimates:
        """Return the estimates at any points."""
        return self._columns(len(X), lambda model: model.at_points(X))

    @property
    def scales(self) -> Floats:
        """The unit of the bound in each goal: 1 for a single one, or else `Criteria.scale`."""
        return (
            self.criteria.scale if len(self.aims.goals) > 1 else np.ones(len(self.criteria.goals))
        )

    @cached_property
    def _bound(self) -> Bound:
        front = self._measured[0][self._front]
        checked = not self._unread and all(m.calibration.passed for m in self.models.values())
        calibrated = replace(front, sd=self._calibrated(front))
        return Bound(self.criteria, self.models, self.posterior, calibrated, checked, self.scales)

    def survivors(self) -> NDArray[np.bool_]:
        """Tell which rows could pass and could improve on the front, or are on it."""
        rows = np.concatenate([self._bound.contenders(), self.front(), [self.leader]])
        return mask_of(rows, len(self.X))

    def regret_bound(self) -> float:
        """Return the most by which a passing candidate can beat the front, in `scales`."""
        grounded = all(model.level for model in self.models.values()) and not self._unread
        return self._bound.value if grounded and self.aims.goals and len(self._front) else np.inf

    def _rivals(self) -> Rows:
        """Return the measured rows that come nearest to improving on the front."""
        points = self._measured[0]
        if len(points.rows) <= _RIVALS or not self.criteria.goals:
            return points.rows
        hopes = self.criteria.optimistic(points.mean, points.sd, 2.0)
        reached = reach(hopes, directions(_RIVALS, hopes.shape[1]))
        best = np.argsort(reached.max(0).clip(0) - reached, 0, kind="stable").ravel()
        return points.rows[best[firsts(best)][:_RIVALS]]

    def rule(self, later: int, turn: int) -> Rule:
        """Return the rule for a round that has ``later`` ones after it."""
        risky = self.criteria.goals and any(not outcome.known for outcome in self.aims.limited)
        careful = _CAREFUL[bool(later)] if risky else 0.0
        return Rule(
            self.criteria,
            beta_for(later),
            self._measured[0][self._front],
            self._rivals(),
            turn,
            careful,
        )

    @torch.no_grad()
    def prospect(self, rows: Rows, points: Floats | None = None) -> Prospect:
        """Return what runs at these rows would bring, or at these points if they have none."""
        first = next(iter(self.models.values()))
        planned = self.posterior.at(rows) if points is None else self.joint_at(points)
        at = first.features[rows] if points is None else first.locate(points)[0]
        front = self._measured[0][self._front[:COMPARED]]
        return prospect_of(
            self.criteria,
            self.models,
            Points.joined([front, planned]),
            torch.cat([first.features[front.rows], at]),
            len(front.rows),
            SURE,
        )
