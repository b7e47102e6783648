"""The next runs: each is the fewest standard deviations from mattering, given the earlier picks.

Variances only fall within a batch, so scores only grow, and the picks come from a shortlist. With
goals, `greatest_gains` chooses from it first, for as long as its draws show some gain.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch

from ...models.surrogate import Surrogate
from ...numerics.covariance import Covariance
from ...numerics.picks import Floats, Rows
from ...numerics.streamed import Matrix
from ..optimum import BETA
from .criteria import Criteria, directions, reach
from .improvement import greatest_gains
from .joint import JointPosterior, Points

_SCOUTED = 12  # The directions along which the whole pool is scored.
_LISTED = 2048
_AT_ONCE = 256  # Picks from one shortlist.
_LEAST_GAP = 0.3
_NEAR_LIMIT = 0.2
_SEEKING = 0.25  # The weight of the goals while nothing is known to pass.
_CAREFUL_MARGIN = 1.0
_STIFF = 4.0  # The weight of that margin.
_DRAWN = 512
_ENDS = 32  # Rows for each goal by itself.
_CLOSEST = 0.05
_BARRED = 1e9


@dataclass(frozen=True)
class Boxes:
    """For K directions, the ``K x r`` ends of the z that pass and beat the level.

    Attributes:
        slack: The K gaps to the level in a known goal that count as one standard deviation, as
            shares of that goal's scale.
    """

    low: Floats
    high: Floats
    slack: Floats

    def __getitem__(self, k: int) -> "Boxes":
        """Return one direction's."""
        return Boxes(*(part[k : k + 1] for part in vars(self).values()))


@dataclass(frozen=True)
class Rule:
    """Scores for one round; the least is picked.

    Attributes:
        beta: The optimism of its levels.
        front: The measured candidates on the front. While there are none, limits come first.
        rivals: The measured rows that are on it or may be.
        turn: Where in their sequence this round's directions start.
        careful: The share of the picks that keep well within the limits. Optimism alone would
            approach a limit from the wrong side, and find nothing to recommend.
        margin: How far within them this rule keeps, in standard deviations.
    """

    criteria: Criteria
    beta: float
    front: Points
    rivals: Rows
    turn: int
    careful: float = 0.0
    margin: float = 0.0

    def levels(self, towards: Floats, points: Points) -> Floats:
        """Return the furthest optimistic reach along each direction; -inf if none can pass."""
        inside = self.criteria.margins(points.mean, points.sd).min(1) >= self.margin
        points = points[points.viable & (inside | (not self.margin))]
        hopes = self.criteria.optimistic(points.mean, points.sd, self.beta)
        return np.asarray(reach(hopes, towards).max(0, initial=-np.inf))

    def boxes(self, posterior: JointPosterior | Points, towards: Floats) -> Boxes:
        """Return the boxes for some directions, with the levels that these candidates set."""
        criteria, step = self.criteria, partial(self.levels, towards)
        if not criteria.goals:
            return Boxes(*np.empty((3, len(towards), 0)))
        found = [step(posterior)] if isinstance(posterior, Points) else posterior.over(step)
        levels = np.max([*found, step(self.front)], 0)
        known = criteria.utilities("expected", self.front.mean, self.front.sd)
        attained = reach(known, towards).max(0, initial=0)
        # So the front is β from the level in a known goal too, and what would beat it is nearer.
        slack = ((levels - attained)[:, None] * towards / self.beta).clip(1e-3)
        return Boxes(*criteria.boxes(towards, levels), slack)

    @cached_property
    def _closeness(self) -> Floats:
        """For each axis, how near the front is to its value to come near, in z; or else inf."""
        result = np.full(len(self.criteria.axes), np.inf)
        for j, axis in enumerate(self.criteria.axes):
            if axis.near is not None and not axis.known and len(self.front.rows):
                apart = self.front.mean[:, j] - axis.to_model(np.array([axis.near]))
                result[j] = max(np.median(np.hypot(apart, self.front.sd[:, j])), _CLOSEST)
        return result

    def scores(self, boxes: Boxes, points: Points, sd: Floats) -> Floats:
        """Return ``n x K`` squared distances to the boxes, once the sds have fallen to ``sd``."""
        criteria, mean = self.criteria, points.mean
        if not criteria.goals:
            return np.asarray(self._from_the_border(points, sd) / points.chance**4)[:, None]
        total = np.zeros((len(boxes.low), len(mean)))
        for j, axis in enumerate(criteria.axes):
            gap = boxes.low[:, j, None] - mean[:, j]
            if (boxes.high[:, j] < np.inf).any():
                np.maximum(gap, mean[:, j] - boxes.high[:, j, None], out=gap)
            gap.clip(0, out=gap)
            if not axis.known:
                total += np.square(gap / sd[:, j])
            elif axis.is_goal:
                place = criteria.goals.index(j)
                total += np.square(gap / (boxes.slack[:, place, None] * criteria.scale[place]))
        if not len(self.front.rows):
            total = _SEEKING * total + criteria.shortfall(mean, sd, 1.0)
        elif self.margin:
            total += _STIFF * criteria.shortfall(mean, points.sd, self.margin)
        learned = np.square(points.sd / sd)[:, criteria.modelled].min(1)
        least = np.where(points.viable, _LEAST_GAP, self.beta) ** 2 * learned
        # A wide posterior that covers a target value is still unlikely to land on it.
        diffuse = np.log1p(np.square(points.sd / self._closeness)).sum(1)
        total += least + diffuse + _BARRED * criteria.ruled_out(mean, sd)
        return np.asarray((total / points.chance**4).T)

    def _from_the_border(self, points: Points, sd: Floats) -> Floats:
        """Return the squared distance to where passing turns into failing, or the reverse."""
        margins = self.criteria.margins(points.mean, sd)
        least, doubt = margins.min(1), sd[:, self.criteria.modelled].max(1)
        others = np.square(margins.clip(max=0)).sum(1) - np.square(least.clip(max=0))
        return np.asarray(np.square(np.abs(least).clip(max=1e6) + _NEAR_LIMIT / doubt) + others)

    def shortlist(self, posterior: JointPosterior, size: int, barred: Rows) -> Rows:
        """Return about ``size`` rows with the best scores along some direction."""
        goals = max(len(self.criteria.goals), 1)
        towards = directions(min(max(_SCOUTED * (goals - 1), 1), 3 * _SCOUTED), goals, self.turn)
        boxes = self.boxes(posterior, towards)

        def scores(points: Points) -> Floats:
            result = self.scores(boxes, points, points.sd)
            result[np.isin(points.rows, barred)] = np.inf
            return result

        # Neighbouring directions share about two thirds of their rows.
        return posterior.least(scores, -(-size * min(3, len(towards)) // len(towards)))

    def alone(self, points: Points) -> Floats:
        """Return ``n x m`` scores for being the best in each goal by itself."""
        return -self.criteria.optimistic(points.mean, points.sd, self.beta)

    def hopeful(self, posterior: JointPosterior, count: int, rng: np.random.Generator) -> Rows:
        """Return rows near which a search of a region should go on."""
        best = self.shortlist(posterior, count // 4, np.empty(0, np.intp))
        good = self.shortlist(posterior, 8 * count, best)
        return np.concatenate([rng.permutation(rows)[: count // 2] for rows in (best, good)])


def select(
    rule: Rule,
    posterior: JointPosterior,
    surrogates: dict[int, Surrogate],
    features: Matrix,
    started: Rows,
    allowed: Floats,
    q: int,
    unique: bool,
    report: Callable[[int], object],
) -> Rows:
    """Return up to q rows in pick order.

    Args:
        rule: The scores.
        posterior: The candidates.
        surrogates: The model of each axis that has one.
        features: The candidates, as those take them.
        started: The rows of runs that are out.
        allowed: A factor on the first rows' weights; 0 bars a row.
        q: The number of picks.
        unique: Pick no row twice.
        report: Called with the size of each block of picks.
    """
    picks, barred = np.empty(0, np.intp), np.flatnonzero(allowed == 0)
    covariances = {j: surrogate.covariance for j, surrogate in surrogates.items()}
    goals, bold = max(len(rule.criteria.goals), 1), q - round(rule.careful * q)
    if rule.criteria.goals:
        rows = rule.shortlist(posterior, min(_DRAWN + 4 * q, 2 * _DRAWN), barred)
        if goals > 1:
            rows = np.union1d(rows, np.setdiff1d(posterior.least(rule.alone, _ENDS), barred))
        held = np.append(rule.rivals, started)
        rows = np.setdiff1d(rows, held)
        points = posterior.at(np.append(rows, held))
        weights = _padded(allowed, rows) * points.chance[: len(rows)] ** 4
        at = features[points.rows]
        picks = rows[
            greatest_gains(
                rule.criteria, covariances, points, at, weights, bold, rule.turn, rule.beta < BETA
            )
        ]
        started = np.append(started, picks)
        report(len(picks))
    while len(picks) < q:
        if len(picks) >= bold:
            rule, bold = replace(rule, margin=_CAREFUL_MARGIN), q
        count = min(bold - len(picks), _AT_ONCE)
        rows = rule.shortlist(
            posterior, _LISTED + 2 * len(picks), np.append(barred, picks[: len(picks) * unique])
        )
        if not len(rows):
            break
        if len(started):
            at = features[started.copy()]
            for j, old in covariances.items():
                embedded = old.kernel.embed(at)
                covariances[j] = old.given(embedded, surrogates[j].noise_at(embedded))
        at, points = features[rows], posterior.at(rows)
        updates = {j: _Updated(c, surrogates[j], at, count) for j, c in covariances.items()}
        towards = directions(count, goals, rule.turn + len(picks))
        boxes = rule.boxes(points, towards)
        weights = _padded(allowed, rows)
        block, sd = [], points.sd.copy()
        for k in range(min(count, len(rows)) if unique else count):
            for j, update in updates.items():
                sd[:, j] = update.sd
            with np.errstate(divide="ignore", invalid="ignore"):
                scores = rule.scores(boxes[k], points, sd)[:, 0] + 1e-12
                block.append(pick := int((scores / weights).argmin()))
            weights[pick] *= not unique
            for update in updates.values():
                update.observe(pick)
        started = rows[block]
        picks = np.append(picks, started)
        report(len(block))
    return picks


def _padded(allowed: Floats, rows: Rows) -> Floats:
    """Return the weights of some rows; those that have no number yet have 1."""
    return np.where(rows < len(allowed), allowed[rows.clip(max=len(allowed) - 1)], 1.0)


class _Updated:
    """The variances at a few points as runs are added, by an incremental Cholesky factorisation."""

    def __init__(
        self, covariance: Covariance, surrogate: Surrogate, at: torch.Tensor, room: int
    ) -> None:
        self._kernel = covariance.kernel
        self._features = self._kernel.embed(at)
        known = covariance.factor(self._features).T
        self._signs = torch.cat([covariance.signs(known), known.new_ones(room)])
        self._factor = torch.cat([known, known.new_zeros(room, len(at))])
        self._rank, self._noise = len(known), surrogate.noise_at(self._features)
        explained = self._signs[: len(known)] @ known.square()
        self._variance = self._kernel.diagonal(self._features) - explained

    @property
    def sd(self) -> Floats:
        """The present standard deviations."""
        return np.sqrt(self._variance.clamp_min(1e-14).cpu().numpy())

    def observe(self, point: int) -> None:
        """Add a run at one of the points."""
        factor, signs = self._factor[: self._rank], self._signs[: self._rank]
        column = self._kernel.cross(self._features[point, None], self._features)[0]
        column -= signs * factor[:, point] @ factor
        column /= (column[point].clamp_min(0) + self._noise[point] + 1e-10).sqrt()
        self._factor[self._rank], self._rank = column, self._rank + 1
        self._variance -= column.square()
