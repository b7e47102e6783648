"""The parts that the loop and ScreeningGP share, against dense formulas."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_mvr.models import fitter
from botorch_mvr.models.screening.kernel import ScreeningKernel
from botorch_mvr.models.screening.scaling import Scaling
from botorch_mvr.models.screening.warp import YeoJohnson
from botorch_mvr.models.surrogate import KernelSurrogate, Prior
from botorch_mvr.numerics.candidates import Candidates
from botorch_mvr.numerics.covariance import Covariance
from botorch_mvr.numerics.selection import select
from botorch_mvr.runs.readings import Readings
from botorch_mvr.space.scales import Scales
from tests import oracle, zoo

RNG = np.random.default_rng(0)
ROWS, VALUES = RNG.integers(20, size=50), RNG.standard_normal(50)
KNOWN = np.where(np.arange(50) < 8, RNG.uniform(0.1, 1, 50), np.nan)
READINGS = Readings.merge(ROWS, VALUES, KNOWN)


def points(n, numeric, categorical):
    levels = (4 * zoo.rand(n, categorical, seed=1)).floor()
    return torch.cat([zoo.rand(n, numeric), levels, torch.arange(n)[:, None]], -1)


def shaken(numeric, categorical):
    kernel = ScreeningKernel(numeric, categorical)
    for seed, parameter in enumerate(kernel.parameters()):
        parameter.data += 2 * zoo.rand(len(parameter), seed=seed) - 1
    return kernel


def formula(kernel, X):
    p, gaps = kernel.numeric, X[:, None] - X
    gaps = torch.cat([gaps[..., :p], (gaps[..., p:] != 0).double()], -1)
    lengths = torch.cat([kernel.log_lengthscale, kernel.log_own_lengthscale]).exp()
    r = (5 * (gaps / lengths).square().sum(-1) + 1e-30).sqrt()
    effects, w = kernel.log_effect_variance.exp(), torch.arange(1, 17).double() * math.pi / 1.3
    K = kernel.log_outputscale.exp() * (1 + r + r**2 / 3) * (-r).exp()
    spectrum = (3 + (w * kernel.log_effect_lengthscale.exp()) ** 2) ** -2
    for column in range(p):
        waves = (X[:, column] + 0.15).outer(w).cos()
        K = K + 2 * effects[column] * (waves * spectrum / spectrum.sum()) @ waves.T
    return K + (1 - gaps[..., p:-1]) @ effects[p:]


SHAPES = [(2, 1), (0, 3), (0, 15), (3, 0)]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_kernel_is_its_formula_and_selection_on_it_is_exact(shape, small_tiers):
    kernel, X = shaken(*shape), points(400, *shape)
    with torch.no_grad():
        K, fused = formula(kernel, X), kernel.fused()
        torch.testing.assert_close(oracle.dense(kernel, X), K, atol=1e-10, rtol=0)
        torch.testing.assert_close(kernel(X, diag=True), K.diagonal(), atol=1e-10, rtol=0)
        batched = oracle.dense(kernel, X[:6].reshape(2, 3, -1), X[:9])
        torch.testing.assert_close(batched.reshape(6, 9), K[:6, :9], atol=1e-10, rtol=0)
        picks = select(Covariance(fused), Candidates.with_noise(X, fused, 0.01), 150, np.ones(400))
    assert picks.tolist() == oracle.greedy(K, 0.01, 150)


def test_merged_replicates_give_the_posterior_of_all_runs():
    kernel, X = shaken(2, 1), points(30, 2, 1)
    with torch.no_grad():
        K, prior = formula(kernel, X), Prior(kernel.fused(), 0.0, 0.05)
        mean, variance = KernelSurrogate.given(prior, X[READINGS.rows], READINGS).predict(X)
    noisy = K[ROWS][:, ROWS] + torch.tensor(np.nan_to_num(KNOWN, nan=0.05)).diag()
    z = torch.linalg.solve(noisy, K[ROWS])
    np.testing.assert_allclose(mean, z.T.numpy() @ VALUES, atol=1e-10)
    np.testing.assert_allclose(variance, (K - K[:, ROWS] @ z).diagonal(), atol=1e-10)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_fitters_gradient_is_that_of_all_runs_under_the_priors(shape):
    kernel, X, d = shaken(*shape), points(30, *shape), sum(shape)
    mean, log_noise = (torch.tensor(v).double().requires_grad_() for v in (0.25, -1.0))
    noise = torch.tensor(np.nan_to_num(KNOWN)) + log_noise.exp() * torch.tensor(np.isnan(KNOWN))
    runs = torch.distributions.MultivariateNormal(
        mean.expand(50), formula(kernel, X)[ROWS][:, ROWS] + noise.diag()
    )
    dense = (
        runs.log_prob(torch.tensor(VALUES)) - mean**2 / 2 - (log_noise - math.log(0.05)) ** 2 / 8
    )
    spreads = (0.5, 0.7), (1, 0), (1, 1.5), (1, 0), (1, 0)
    centres = ScreeningKernel(*shape).parameters()
    for value, centre, (own, shared) in zip(kernel.parameters(), centres, spreads, strict=True):
        z = value - centre.detach()
        dense = (
            dense - z @ torch.linalg.solve(own**2 * torch.eye(len(z)).double() + shared**2, z) / 2
        )
    ours = fitter.log_posterior(kernel, X[READINGS.rows], READINGS)(mean, log_noise)
    parameters = [*kernel.parameters(), mean, log_noise]
    assert sum(map(torch.numel, parameters)) == 2 * d + 5
    torch.testing.assert_close(*(torch.autograd.grad(v, parameters) for v in (ours, dense)))


def test_exact_look_ups_are_not_taken_for_noise():
    readings = Readings.merge(ROWS, VALUES[ROWS])
    assert fitter.fit(ScreeningKernel(2, 1), points(30, 2, 1)[readings.rows], readings)[1] < 1e-3


@given(st.integers(0, 1000), st.sampled_from([-1.0, 1.0]), st.floats(0.1, 3))
def test_the_warp_is_increasing_and_inverts(seed, sign, skew):
    y = torch.tensor(np.sort(sign * np.random.default_rng(seed).lognormal(0, skew, 40)))
    warp = YeoJohnson().fit(y)
    z = warp.warp(y.requires_grad_())
    assert (z.diff() > 0).all()
    torch.testing.assert_close(warp.unwarp(z), y, atol=1e-9 * y.abs().max().item(), rtol=0)
    torch.testing.assert_close(warp.slope(y), torch.autograd.grad(z.sum(), y)[0])


def test_columns_that_span_decades_are_logged_also_with_a_level_of_zero():
    even = np.linspace(0, 1, 9)
    X = np.stack([10 ** (4 * even), 0.01 + 50 * even, np.append(0, np.exp(np.arange(8.0)))], -1)
    scaling = Scaling(Scales.of(X.min(0), X.max(0), X), [0, 1, 2], [])
    np.testing.assert_allclose(
        scaling(torch.tensor(X))[:, :3], even[:, None].repeat(3, 1), atol=1e-12
    )


def test_levels_that_float32_cannot_tell_apart_stay_apart():
    X = torch.tensor([[2.0**24], [2.0**24 + 1], [0.1], [0.1 + 1e-12], [0.1]], dtype=torch.float64)
    codes = Scaling(Scales(*np.zeros((3, 1))), [], [0])(X).float()
    assert [len(column.unique()) for column in codes.T] == [4, 4]
