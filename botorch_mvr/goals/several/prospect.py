"""What one more round would bring with several outcomes, by simulating it.

With one goal the improvement is in its units, and a recommendation that breaks a limit is worth
the reference. With several it is the share by which the front's true hypervolume grows. With
limits alone it is the number of the round's runs that truly pass.
"""

import numpy as np
from scipy import special
from torch import Tensor

from ...numerics.picks import Floats
from ..assessment import Assessment
from ..outlook import FOLLOWED, Prospect, simulated
from .criteria import Criteria, directions, reach
from .joint import Points

_DRAWS = 256
_DIRECTIONS = 32


def prospect_of(
    criteria: Criteria,
    models: dict[int, Assessment],
    points: Points,
    features: Tensor,
    known: int,
    sure: float,
) -> Prospect:
    """Return the prospect of the points after the first ``known``, which are the front.

    A candidate is recommended only if it passes with the chance ``sure``.
    """
    runs, rng = len(points.rows) - known, np.random.default_rng(0)
    points, features = points[: known + FOLLOWED], features[: known + FOLLOWED]
    truth, updated, sd = (
        np.tile(part, (_DRAWS, 1, 1)) for part in (points.mean, points.mean, points.sd)
    )
    for j, model in models.items():
        truth[..., j], updated[..., j], sd[..., j] = simulated(
            model.surrogate, features, known, _DRAWS, rng
        )
    works = rng.random(truth.shape[:2]) < points.chance
    passes = criteria.margins(truth, points.sd).min(-1) >= 0
    goals, evidence = len(criteria.goals), next(iter(models.values())).evidence
    share = runs / len(evidence.runs.rows)
    surprise = max(model.calibration.forecast[-runs:].max(initial=0) for model in models.values())
    if not goals:
        new = ~np.isin(points.rows, evidence.runs.rows)
        found = (passes & works & new).sum(1) * runs / (len(points.rows) - known)
        return Prospect(found, share, surprise, 1.0, 0.0, runs, recalibrated=False)
    inflation = [axis.inflation for axis in criteria.axes]
    eligible = works & (criteria.margins(updated, sd * inflation).min(-1) >= special.ndtri(sure))
    eligible[:, :known] = True
    towards = directions(_DIRECTIONS if goals > 1 else 1, goals)
    real = criteria.utilities("best_within", truth, 0 * sd)
    worth = (reach(real, towards) * passes[..., None]).clip(0) ** goals

    def value(believed: Floats) -> Floats:
        chosen = believed.argmax(1)[:, None]
        taken = np.take_along_axis(worth, chosen, 1)[:, 0] * np.isfinite(believed.max(1))
        return np.asarray(taken.mean(1))

    believed = reach(criteria.utilities("expected", updated, sd), towards)
    after = value(np.where(eligible[..., None], believed, -np.inf))
    before = np.zeros(_DRAWS)
    if known:
        now = reach(criteria.utilities("expected", points.mean[:known], points.sd[:known]), towards)
        before = value(np.broadcast_to(now, (_DRAWS, *now.shape)))
    unit = criteria.scale[0] if goals == 1 else 1 / max(before.mean(), 0.1 * after.mean(), 1e-12)
    draws, lead = (after - before) * unit, float(criteria.scale[0]) if goals == 1 else 1.0
    spacing = min(draws.clip(0).mean(), lead / 2)
    return Prospect(draws, share, surprise, lead, spacing, np.inf, goals)
