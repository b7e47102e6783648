"""The rule for several outcomes, against dense formulas."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from botorch.utils.multi_objective import Hypervolume, is_non_dominated
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from botorch_mvr import SBPE, Outcome
from botorch_mvr.goals.several import improvement, rule
from botorch_mvr.goals.several.criteria import directions, nondominated, reach


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_nondominated_rows_are_botorchs(seed, goals):
    values = np.random.default_rng(seed).integers(5, size=(30, goals)).astype(float)
    expected = values[is_non_dominated(torch.tensor(values)).numpy()]
    assert sorted(values[nondominated(values)].tolist()) == sorted(expected.tolist())


@pytest.mark.parametrize("goals", [2, 3, 5])
def test_the_mean_reach_over_directions_is_the_hypervolume(goals):
    values = 0.2 + np.random.default_rng(0).random((12, goals))
    front = torch.tensor(values[nondominated(values)])
    ball = np.pi ** (goals / 2) / special.gamma(goals / 2 + 1) / 2**goals
    ours = ball * np.mean(reach(values, directions(20_000, goals)).max(0) ** goals)
    assert ours == pytest.approx(Hypervolume(front.new_zeros(goals)).compute(front), rel=0.02)


def test_each_pick_has_the_least_score_under_dense_conditioning(monkeypatch):
    monkeypatch.setattr(rule, "greatest_gains", lambda *_: np.empty(0, np.intp))
    X, rng = np.random.default_rng(0).random((150, 2)), np.random.default_rng(1)
    loop = SBPE(X, budget=8, target=[Outcome("u", "max"), Outcome("v", "min", at_most=0.8)])
    loop.add(X[:20], np.sin(3 * X[:20]) + 0.1 * rng.normal(size=(20, 2)))
    verdict, everyone = loop._verdict(), np.arange(150)
    scores = replace(verdict.rule(1, 0), careful=0.0)
    models = {j: m.surrogate for j, m in verdict.models.items()}
    features, points = verdict.models[0].features, verdict.posterior.at(everyone)
    options = features, everyone[:0], np.ones(150), 12, False, int
    with torch.no_grad():
        picks = rule.select(scores, verdict.posterior, models, *options)
        joint = [
            m.covariance.joint(m.covariance.kernel.embed(features)).numpy() for m in models.values()
        ]
    boxes = scores.boxes(points, directions(12, 2))
    for k, pick in enumerate(picks):
        sd = np.sqrt(np.column_stack([C.diagonal() for C in joint]))
        assert pick == scores.scores(boxes[k], points, sd).argmin()
        for C, model in zip(joint, models.values(), strict=True):
            C -= np.outer(C[pick], C[pick]) / (C[pick, pick] + model.prior.noise)


def test_each_pick_gains_most_on_its_draws():
    X, rng = np.random.default_rng(0).random((60, 2)), np.random.default_rng(1)
    loop = SBPE(X, budget=8, target=[Outcome("u", "max"), Outcome("v", "min")])
    loop.add(X[:10], np.sin(3 * X[:10]) + 0.1 * rng.normal(size=(10, 2)))
    verdict = loop._verdict()
    rows = np.append(np.setdiff1d(range(60), verdict.eligible), verdict.eligible)
    covariances = {j: model.surrogate.covariance for j, model in verdict.models.items()}
    at = covariances, verdict.posterior.at(rows), verdict.models[0].features[rows]
    with torch.no_grad():
        picks = improvement.greatest_gains(verdict.criteria, *at, np.ones(50), 6, 0, False)
        values = improvement.drawn(covariances, at[1].mean, at[2], 256, np.random.default_rng(0))
    utilities = verdict.criteria.utilities("best_within", values, np.zeros(2))
    volumes, held = reach(utilities, directions(32, 2)).clip(0) ** 2, list(range(50, 60))
    volumes = np.concatenate([volumes, 32 * improvement._ALONE * utilities.clip(0)], -1)
    assert len(picks) == 6
    for pick in picks:
        assert pick == np.maximum(volumes, volumes[:, held].max(1)[:, None]).sum((0, 2)).argmax()
        held.append(pick)
