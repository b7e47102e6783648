import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from botorch_mvr.loop.learned.coordinates import Coordinates
from botorch_mvr.loop.learned.default_prior import DefaultFamily
from botorch_mvr.loop.learned.surrogate import Surrogate
from botorch_mvr.loop.learned.warp import Warp
from botorch_mvr.loop.readings import Readings
from botorch_mvr.numerics.candidates import Candidates
from botorch_mvr.numerics.covariance import Covariance
from botorch_mvr.numerics.selection import select
from botorch_mvr.pools import as_source
from tests import oracle, zoo

RNG = np.random.default_rng(0)
CHOICES = torch.cat([zoo.rand(30, 2), (4 * zoo.rand(30, 1, seed=1)).floor()], -1)
X = Coordinates(as_source(CHOICES), [2], "cpu")(CHOICES, torch.arange(30))
ROWS, VALUES = RNG.integers(20, size=50), RNG.standard_normal(50)
KNOWN = np.where(np.arange(50) < 8, RNG.uniform(0.1, 1, 50), np.nan)
READINGS = Readings.merge(ROWS, VALUES, KNOWN)
FAMILY = DefaultFamily(2, 1, X.device)


def dense_prior(prior):
    features = prior.kernel.embed(X)
    K = prior.kernel.cross(features, features)
    return K, K[ROWS][:, ROWS] + torch.tensor(np.nan_to_num(KNOWN, nan=prior.noise)).diag()


def test_merged_replicates_give_the_posterior_of_all_runs():
    K, noisy = dense_prior(FAMILY.prior)
    z = torch.linalg.solve(noisy, K[ROWS])
    mean, variance = Surrogate.given(FAMILY.prior, X[READINGS.rows], READINGS).predict(X)
    np.testing.assert_allclose(mean, z.T.numpy() @ VALUES, atol=1e-10)
    np.testing.assert_allclose(variance, (K - K[:, ROWS] @ z).diagonal(), atol=1e-10)


def test_the_loss_and_its_gradient_are_those_of_all_runs():
    def dense_loss(theta):
        prior = FAMILY.at(theta)
        runs = torch.distributions.MultivariateNormal(
            torch.full((50,), prior.mean).double(), dense_prior(prior)[1]
        )
        z, C = theta - FAMILY.centre, np.diag([0.25] * 3 + [1.0] * 6 + [4, 1])
        C[:3, :3] += 0.7**2
        C[4:7, 4:7] += 1.5**2
        return z @ np.linalg.solve(C, z) / 2 - runs.log_prob(torch.tensor(VALUES)).item()

    theta = FAMILY.centre + np.array([0.3, -0.4, 0.5, -1, 1, 2, 1.5, -0.7, 0.2, 2, 0.25])
    (value, gradient), (start, _) = (
        FAMILY.loss(t, X[READINGS.rows], READINGS) for t in (theta, FAMILY.centre)
    )
    assert value - start == pytest.approx(dense_loss(theta) - dense_loss(FAMILY.centre))
    np.testing.assert_allclose(gradient, approx_fprime(theta, dense_loss, 2.0**-20), atol=1e-3)


def test_exact_look_ups_are_not_taken_for_noise():
    readings = Readings.merge(ROWS, VALUES[ROWS])
    assert FAMILY.fitted(X[readings.rows], readings).noise < 1e-3


@given(st.integers(0, 1000), st.sampled_from([-1.0, 1.0]), st.floats(0.1, 3))
def test_the_warp_is_increasing_and_inverts(seed, sign, skew):
    y = np.sort(sign * np.random.default_rng(seed).lognormal(0, skew, 40))
    warp = Warp.fit(y)
    assert (np.diff(warp(y)) > 0).all()
    np.testing.assert_allclose(warp.invert(warp(y)), y, atol=1e-9 * np.abs(y).max())


def test_columns_that_span_decades_are_logged_and_constant_ones_dropped():
    even = torch.linspace(0, 1, 9).double()
    choices = torch.stack([10 ** (4 * even), 0 * even, 0.01 + 50 * even], -1)
    torch.testing.assert_close(
        Coordinates(as_source(choices), [], "cpu")(choices, even), even[:, None].expand(-1, 3)
    )


def test_the_default_kernel_is_its_formula_and_selection_on_it_is_exact(small_tiers):
    theta = FAMILY.centre + np.array([0, 0, 0, -1, 2, 1, 2, 0, 0, 0, 0])
    choices = torch.cat([zoo.rand(400, 2), (4 * zoo.rand(400, 1, seed=1)).floor()], -1)
    at = Coordinates(as_source(choices), [2], "cpu")(choices, torch.arange(400))
    kernel = FAMILY.at(theta).kernel
    v = np.exp(theta)
    gaps = (at[:, None] - at).numpy()
    gaps[..., 2:] = gaps[..., 2:] != 0
    r, w = np.linalg.norm(5**0.5 * gaps / v[:4], axis=-1), np.arange(1, 17) * np.pi / 1.3
    K = (1 + r + r**2 / 3) * np.exp(-r) + v[6] * (1 - gaps[..., 2])
    spectrum = (3 + (w * v[7]) ** 2) ** -2
    for column in (0, 1):
        waves = np.cos(np.outer(at[:, column].numpy() + 0.15, w))
        K += 2 * v[4 + column] * (waves * spectrum / spectrum.sum()) @ waves.T
    features = kernel.embed(at)
    np.testing.assert_allclose(kernel.cross(features, features), K, atol=1e-10)
    np.testing.assert_allclose(kernel.diagonal(features), K.diagonal(), atol=1e-10)
    picks = select(Covariance(kernel), Candidates.with_noise(at, kernel, 0.01), 150, np.ones(400))
    assert picks.tolist() == list(oracle.greedy(torch.tensor(K), 0.01, 150))


def test_a_table_of_levels_gives_the_computed_kernel():
    family = DefaultFamily(0, 3, X.device)
    kernel = family.at(family.centre + RNG.normal(size=len(family.centre))).kernel
    features = kernel.embed(torch.tensor(RNG.integers(3, size=(40, 4))))
    computed = kernel._computed(features, features[:9], torch.float64)
    torch.testing.assert_close(kernel.cross(features, features[:9]), computed)
