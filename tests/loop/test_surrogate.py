import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from botorch_mvr.loop.priors import MaternFamily
from botorch_mvr.loop.readings import Readings
from botorch_mvr.loop.space import Space
from botorch_mvr.loop.surrogate import Surrogate
from botorch_mvr.loop.warp import Warp
from tests import zoo

RNG = np.random.default_rng(0)
CHOICES = torch.cat([zoo.rand(30, 2), (4 * zoo.rand(30, 1, seed=1)).floor()], -1)
X = Space(CHOICES, [2])(CHOICES, torch.arange(30))
ROWS, VALUES = RNG.integers(20, size=50), RNG.standard_normal(50)
READINGS = Readings.merge(ROWS, VALUES)
FAMILY = MaternFamily.initial(2, 1, X.device)


def dense_prior(prior):
    features = prior.kernel.embed(X)
    K = prior.kernel.cross(features, features)
    return K, K[ROWS][:, ROWS] + prior.noise * torch.eye(50).double()


def test_merged_replicates_give_the_posterior_of_all_runs():
    K, noisy = dense_prior(FAMILY.prior)
    z = torch.linalg.solve(noisy, K[ROWS])
    mean, variance = Surrogate.given(FAMILY.prior, X[READINGS.rows], READINGS).predict(X)
    np.testing.assert_allclose(mean, z.T.numpy() @ VALUES, atol=1e-10)
    np.testing.assert_allclose(variance, (K - K[:, ROWS] @ z).diagonal(), atol=1e-10)


def test_the_loss_and_its_gradient_are_those_of_all_runs():
    def dense_loss(theta):
        prior = MaternFamily(theta, theta, theta, 2, X.device).prior
        runs = torch.distributions.MultivariateNormal(
            torch.full((50,), prior.mean).double(), dense_prior(prior)[1]
        )
        z = (theta - FAMILY.centre) / FAMILY.spread
        return z @ z / 2 - runs.log_prob(torch.tensor(VALUES)).item()

    theta = FAMILY.centre + np.array([0.3, -0.4, 0.5, -1, 0.2, 2, 0.25])
    (value, gradient), (start, _) = (
        FAMILY.loss(t, X[READINGS.rows], READINGS) for t in (theta, FAMILY.centre)
    )
    assert value - start == pytest.approx(dense_loss(theta) - dense_loss(FAMILY.centre))
    np.testing.assert_allclose(gradient, approx_fprime(theta, dense_loss, 2.0**-20), atol=1e-3)


def test_exact_look_ups_are_not_taken_for_noise():
    readings = Readings.merge(ROWS, VALUES[ROWS])
    assert FAMILY.fitted(X[readings.rows], readings).prior.noise < 1e-3


@given(st.integers(0, 1000), st.sampled_from([-1.0, 1.0]), st.floats(0.1, 3))
def test_the_warp_is_increasing_and_inverts(seed, sign, skew):
    y = np.sort(sign * np.random.default_rng(seed).lognormal(0, skew, 40))
    warp = Warp.fit(y)
    assert (np.diff(warp(y)) > 0).all()
    np.testing.assert_allclose(warp.invert(warp(y)), y, atol=1e-9 * np.abs(y).max())


def test_columns_that_span_decades_are_logged_and_constant_ones_dropped():
    even = torch.linspace(0, 1, 9).double()
    choices = torch.stack([10 ** (4 * even), 0 * even, 0.01 + 50 * even], -1)
    torch.testing.assert_close(Space(choices, [])(choices, even), even[:, None].expand(-1, 3))
