from itertools import combinations_with_replacement

import numpy as np
import pytest
import torch

from botorch_mvr import Assumptions
from botorch_mvr.bounds import information_gain, max_information_gain, simple_regret_bound
from tests import oracle, rkhs, zoo

KERNEL, POOL = zoo.matern(0.4, scale=2.0), zoo.rand(80, 2)


def test_the_gain_is_half_the_log_determinant():
    X = POOL[[0, 1, 1, 2, 2, 2]]
    expected = 0.5 * torch.logdet(torch.eye(6) + oracle.dense(KERNEL, X) / 0.1)
    assert information_gain(KERNEL, X, 0.1) == pytest.approx(expected.item())


def test_no_design_gains_more_than_the_bound():
    designs = combinations_with_replacement(range(6), 4)
    most = max(information_gain(KERNEL, POOL[list(rows)], 0.1) for rows in designs)
    assert most <= max_information_gain(KERNEL, POOL[:6], 4, 0.1) <= 1.6 * most


@pytest.mark.parametrize("runs", [5, 60, 400])
def test_the_simple_regret_bound_covers_mvr_and_its_own_intervals(runs):
    stated, rng = Assumptions(KERNEL, 2, 0.1), np.random.default_rng(0)
    bound = simple_regret_bound(stated, POOL, runs, 0.01)
    X = POOL[oracle.greedy(oracle.dense(KERNEL, POOL), 0.01, runs)]
    f = rkhs.function(KERNEL, 2)
    y = rkhs.with_noise(f, rkhs.NOISES["gaussian"][0], rng)(X)
    mean, C = oracle.exact_posterior(KERNEL, X, y, X.new_tensor(0.01), POOL)
    multiplier = 4 + (stated.noise_quantile(0.025) + stated.noise_quantile(0.025 / 80)) / 0.1
    from_intervals = multiplier * C.diagonal().max().sqrt()
    assert f(POOL).max() - f(POOL)[mean.argmax()] <= from_intervals <= bound
    gain = information_gain(KERNEL, X, 0.01) / (1 - 1 / np.e)
    peak = oracle.dense(KERNEL, POOL).max().item()
    sd = (2 * gain * peak / (runs * np.log1p(peak / 0.01))) ** 0.5
    assert bound == pytest.approx(multiplier * sd, rel=0.02)
