"""Choose the few values that a plate's shared factors take.

Candidates that agree in all shared factors are a group. Each of many scenarios gives each group a
gain, and a set of groups is worth the mean over scenarios of its best gain. With results the
scenarios are joint draws from the posterior, and a gain is the improvement that a group's most
promising candidates bring. Without, they are the groups themselves, and the gain is nearness.
"""

from collections.abc import Sequence

import numpy as np
import torch

from ..numerics.picks import Floats, Rows
from .assessment import Assessment
from .optimum import beta_for, gap
from .several.criteria import directions, reach
from .several.improvement import drawn
from .several.joint import Points
from .several.verdict import TradeOffs

_GROUPS = 48
_MEMBERS = 1024
_DRAWS = 512
_DIRECTIONS = 16
_LEADERS = 16
_BINS = 16
_CURIOUS = 1.5  # Draws are so much wider while later plates can use what this one teaches.


def binned(values: Floats) -> Floats:
    """Return ``n x s`` values with a column that has many rounded to a few of its own."""
    result = values.copy()
    for column in result.T:
        if len(np.unique(column)) > 2 * _BINS:
            grid = np.quantile(column, np.linspace(0, 1, _BINS + 1), method="nearest")
            column[:] = grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, column)]
    return result


def spread_out(
    values: Floats, weights: Floats, used: Floats, limits: Sequence[int], unordered: Sequence[bool]
) -> Floats:
    """Return the groups that, with those ``used``, are nearest to the weighted ``values``."""
    groups, group = np.unique(values, axis=0, return_inverse=True)
    weights = np.bincount(group, weights).astype(float)
    few = np.sort(np.argsort(-weights, kind="stable")[: 8 * _GROUPS])
    groups, weights, others = (
        groups[few],
        weights[few],
        np.vstack([groups[few], np.unique(used, axis=0)]),
    )
    apart = np.zeros((len(groups), len(others)))
    for mine, theirs, nominal in zip(groups.T, others.T, unordered, strict=True):
        steps = np.unique(theirs)
        gaps = (steps.searchsorted(mine)[:, None] - steps.searchsorted(theirs)) / len(steps)
        apart += gaps != 0 if nominal else 4 * gaps**2
    nearest = apart[:, len(groups) :].min(1, initial=5.0 * len(limits))
    gains = (nearest[:, None] - apart[:, : len(groups)]).clip(0) * weights[:, None]
    return np.asarray(groups[best_set(gains, groups, limits)])


@torch.no_grad()
def most_promising(
    verdict: Assessment | TradeOffs,
    rows: Rows,
    values: Floats,
    pending: Floats,
    limits: Sequence[int],
    q: int,
    later: int,
) -> Floats:
    """Return the groups, among these rows with these values, from which q runs would gain most."""
    scores = _scores(verdict, rows, later)
    groups, group = np.unique(values, axis=0, return_inverse=True)
    order = np.lexsort([scores, group])
    starts = np.searchsorted(group[order], np.arange(len(groups)))
    few = np.argsort(scores[order[starts]], kind="stable")[:_GROUPS]
    each = max(min(_MEMBERS // len(few), 2 * q), 1)
    members = [
        order[start:stop][:each]
        for start, stop in zip(starts[few], np.append(starts[1:], len(rows))[few], strict=True)
    ]
    places, firsts = np.concatenate(members), np.cumsum([0, *map(len, members[:-1])])
    # What each group would teach by itself decides where the draws show no gain.
    gains = 1e-6 * np.diag(np.add.reduceat(1 / (1 + scores[places]), firsts))
    if isinstance(verdict, Assessment) or verdict.criteria.goals:
        gains = np.vstack([gains, _gains(verdict, rows[places], pending, firsts, later)])
    return np.asarray(groups[few][best_set(gains, groups[few], limits)])


def _scores(verdict: Assessment | TradeOffs, rows: Rows, later: int) -> Floats:
    """Return the rule's squared distance of each row from mattering."""
    if isinstance(verdict, Assessment):
        mean, variance = verdict.posterior.moments(rows)
        level = verdict.posterior.level(beta_for(later), 1)
        return np.asarray(
            gap(level, mean, variance) ** 2 / variance / verdict.posterior.chance(rows) ** 4
        )
    rule, points = verdict.rule(later, 0), verdict.posterior.at(rows)
    goals = max(len(rule.criteria.goals), 1)
    boxes = rule.boxes(verdict.posterior, directions(1 if goals == 1 else _DIRECTIONS // 2, goals))
    return np.asarray(rule.scores(boxes, points, points.sd).min(1))


def _gains(
    verdict: Assessment | TradeOffs, rows: Rows, pending: Floats, firsts: Rows, later: int
) -> Floats:
    """Return each scenario's gain from each group, whose rows start at ``firsts``."""
    one = isinstance(verdict, Assessment)
    models = {0: verdict} if isinstance(verdict, Assessment) else verdict.models
    first = next(iter(models.values()))
    leaders = verdict.eligible[np.argsort(-verdict.merit(verdict.eligible), kind="stable")]
    known = np.append(rows, leaders[: max(_LEADERS, 2 * len(verdict.front()))])
    pending = pending[-_MEMBERS // 2 :]
    at = (
        torch.cat([first.features[known], first.locate(pending)[0]])
        if len(pending)
        else first.features[known]
    )
    if isinstance(verdict, Assessment):
        mean = verdict.surrogate.predict(at)[0][:, None]
    else:
        points = Points.joined(
            [verdict.posterior.at(known), *[verdict.joint_at(pending) for _ in pending[:1]]]
        )
        mean = points.mean
    covariances = {j: model.surrogate.covariance for j, model in models.items()}
    draws = drawn(covariances, mean, at, _DRAWS * (1 + one), np.random.default_rng(0))
    draws = mean + (draws - mean) * (_CURIOUS if later else 1)
    if isinstance(verdict, TradeOffs):
        criteria, goals = verdict.criteria, len(verdict.criteria.goals)
        utilities = criteria.utilities("best_within", draws, np.zeros(draws.shape[-1]))
        utilities[criteria.margins(draws, points.sd).min(-1) < 0] = 0
        draws = (
            reach(utilities, directions(1 if goals == 1 else _DIRECTIONS, goals)).clip(0) ** goals
        )
    best = np.maximum.reduceat(draws[:, : len(rows)], firsts, 1)
    gains = (best - draws[:, len(rows) :].max(1, keepdims=True)).clip(0)
    return np.asarray(gains.swapaxes(1, 2).reshape(-1, len(firsts)))


def best_set(gains: Floats, groups: Floats, limits: Sequence[int]) -> list[int]:
    """Return groups that maximise Σ over scenarios of the best gain, by adding and swapping.

    Together they have at most ``limits`` values in each column.
    """

    def grown(chosen: list[int]) -> tuple[float, list[int]]:
        while True:
            full = [len(set(groups[chosen, j])) >= limit for j, limit in enumerate(limits)]
            allowed = np.all(
                [np.isin(g, g[chosen]) | (not f) for g, f in zip(groups.T, full, strict=True)], 0
            )
            allowed[chosen], best = False, gains[:, chosen].max(1, initial=0)
            if not allowed.any():
                return float(best.sum()), chosen
            totals = np.maximum(gains, best[:, None]).sum(0)
            chosen = [*chosen, int(np.where(allowed, totals, -np.inf).argmax())]

    worth, chosen = grown([])
    for _ in range(2):
        for j, value in sorted({(j, v) for g in chosen for j, v in enumerate(groups[g])}):
            other, changed = grown([g for g in chosen if groups[g, j] != value])
            worth, chosen = (other, changed) if other > worth else (worth, chosen)
    return chosen
