"""What one more round would bring: simulated on the model, and recalibrated on real campaigns.

The simulation alone is overconfident, and misjudges the size of gains by up to ten times. Two small
regressions correct it; `benchmarks/fit_outlook.py` fits them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy import special
from torch import Tensor

from ..models.surrogate import Surrogate
from ..numerics.linalg import cholesky, plus_diagonal
from ..numerics.picks import Floats

_DRAWS = 1024
FOLLOWED = 256
"""Of a larger round, only so many runs are simulated."""

_CHANCE = np.array([1.52, 0.33, 2.14, 1.17, 0.24])
_SIZE = np.array([0.35, 0.02, 0.4, 0.83])
_SEVERAL = 0.8  # Added to the log odds, times the logarithm of the number of goals.
_SHAPE = 0.8  # Of the Weibull distribution that improvements follow.


@dataclass(frozen=True)
class Prospect:
    """What is known of a round before it is run.

    Attributes:
        draws: Simulated improvements in the recommendation's true value.
        share: The round's runs over those so far.
        surprise: The largest standardised error among the last round's forecasts.
        lead: How far the leader is above the average candidate; positive.
        spacing: How far it is above the fifth best that was measured.
        room: The most that could be gained.
        goals: Their number.
        recalibrated: If not, the draws are taken as they are.
    """

    draws: Floats
    share: float
    surprise: float
    lead: float
    spacing: float
    room: float
    goals: int = 1
    recalibrated: bool = True

    @property
    def chance_features(self) -> Floats:
        """The terms of the logistic regression for any improvement."""
        better = special.logit(np.mean(self.draws > 0).clip(0.005, 0.995))
        surprise = np.clip(self.surprise, 0, 5)
        return np.array([1, better, np.log(self.share), np.mean(self.draws < 0), surprise])

    @property
    def size_features(self) -> Floats:
        """The terms of the regression for the logarithm of its mean size over ``lead``."""
        simulated = self.draws.clip(0).sum() / max(np.count_nonzero(self.draws > 0), 1) / self.lead
        sizes = min(self.share, 2), np.clip(simulated, 0.02, 3), 0.01 + self.spacing / self.lead
        return np.array([1, *np.log(sizes)])

    @property
    def _scale(self) -> float:
        return float(self.lead * np.exp(_SIZE @ self.size_features) / special.gamma(1 + 1 / _SHAPE))

    def chance(self, by: float) -> float:
        """Return the chance of an improvement by more than ``by``."""
        if not self.recalibrated:
            return float(np.mean(self.draws > by).clip(0.02 * self.draws.any(), 0.98))
        odds = _CHANCE @ self.chance_features + _SEVERAL * np.log(self.goals)
        larger = np.exp(-((by / self._scale) ** _SHAPE)) * (by < self.room)
        return float(special.expit(odds) * larger)

    @property
    def gain(self) -> float:
        """The mean improvement, which is the integral of `chance`."""
        if not self.recalibrated:
            return float(self.draws.mean())
        within = special.gammainc(1 / _SHAPE, (self.room / self._scale) ** _SHAPE)
        return float(self.chance(0.0) * self._scale * special.gamma(1 + 1 / _SHAPE) * within)


def simulated(
    surrogate: Surrogate, at: Tensor, known: int, draws: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Return draws of the true values at n points and of their next posterior means, and its sds.

    There is a run at each point after the first ``known``. Draws are ``draws x n``.
    """
    points, copies = at.unique(dim=0, return_inverse=True)
    features, runs = surrogate.covariance.kernel.embed(points), copies[known:]
    mean = points.new_tensor(surrogate.predict(points)[0], dtype=torch.float64)
    C, noise = surrogate.covariance.joint(features), surrogate.noise_at(features[runs])
    white = C.new_tensor(rng.standard_normal((draws, len(C) + len(runs))))
    deviations = white[:, : len(C)] @ cholesky(plus_diagonal(C, 1e-12), cancelled=True).T
    readings = deviations[:, runs] + white[:, len(C) :] * noise.sqrt()
    root = cholesky(plus_diagonal(C[runs][:, runs], noise + 1e-12), cancelled=True)
    weights = torch.cholesky_solve(C[runs], root)
    sd = (C.diagonal() - (weights * C[runs]).sum(0)).clamp_min(1e-14).sqrt()
    truth, updated, left = (
        part[..., copies].cpu().numpy()
        for part in (mean + deviations, mean + readings @ weights, sd)
    )
    return truth, updated, left


def improvements(
    surrogate: Surrogate,
    known: Tensor,
    planned: Tensor,
    chance: Floats,
    to_outcomes: Callable[[Floats], Floats],
) -> Floats:
    """Return draws of f(new leader) - f(leader), in the outcome's units.

    Args:
        surrogate: The posterior.
        known: The leader's features, and then those of some other measured candidates.
        planned: Those of the round's runs.
        chance: That each of these gives a value.
        to_outcomes: Maps the surrogate's values to possible outcomes.
    """
    rng, k, (mean, variance) = np.random.default_rng(0), len(known), surrogate.predict(planned)
    few = np.argsort(-mean - 2 * np.sqrt(variance), kind="stable")[:FOLLOWED]
    truth, updated, _ = simulated(surrogate, torch.cat([known, planned[few]]), k, _DRAWS, rng)
    updated[:, k:][rng.random((_DRAWS, len(few))) > chance[few]] = -np.inf
    new, old = to_outcomes(np.stack([truth[np.arange(_DRAWS), updated.argmax(1)], truth[:, 0]]))
    return np.asarray(new - old)
