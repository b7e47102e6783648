import math

import numpy as np
import pytest
import torch
from botorch.exceptions import UnsupportedError
from botorch.models import SingleTaskGP
from botorch.models.transforms import Normalize
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from botorch_mvr import Assumptions, SparseGP, confidence_bounds
from botorch_mvr.bounds import variance_parts
from botorch_mvr.numerics import estimator
from tests import oracle, rkhs, zoo

KERNEL, TAU2 = zoo.matern(0.4), 0.02
X, AT, Z = zoo.rand(25, 2)[[*range(25), 0, 0, 1]], zoo.rand(10, 2, seed=1), zoo.rand(8, 2, seed=2)
Y = X[:, 0].sin()
both_kinds = pytest.mark.parametrize("Z", [None, Z], ids=["exact", "sparse"])


def build(Z, y=Y, X=X, kernel=KERNEL):
    options = {"covar_module": kernel, "outcome_transform": None}
    noise = torch.full((len(X), 1), TAU2, dtype=X.dtype)
    if Z is None:
        return SingleTaskGP(X, y[:, None], noise, **options)
    return SparseGP(X, y[:, None], noise, inducing_points=Z, **options)


def weights(Z, X=X, kernel=KERNEL):
    """Return the n x M weights of the mean, and the squared worst noise-free error."""
    K, k = oracle.dense(kernel, X), oracle.dense(kernel, X, AT)
    if Z is None:
        V = torch.linalg.solve(K + TAU2 * torch.eye(len(X)).double(), k)
    else:
        Kzx = oracle.dense(kernel, Z, X)
        V = Kzx.T @ torch.linalg.solve(
            TAU2 * oracle.dense(kernel, Z) + Kzx @ Kzx.T, oracle.dense(kernel, Z, AT)
        )
    return V, 1 - 2 * (V * k).sum(0) + (V * (K @ V)).sum(0)


def half_width(model, assumptions, **options):
    lower, upper = confidence_bounds(model, AT, assumptions, **options)
    return (upper - lower) / 2


def close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-5)


@both_kinds
def test_the_parts_add_up_to_the_variance_and_each_is_its_formula(Z):
    model, (V, bias) = build(Z), weights(Z)
    parts = variance_parts(model, AT)
    close(sum(parts), model.posterior(AT).variance[:, 0])
    close(parts.noise, TAU2 * V.square().sum(0))
    if Z is None:
        close(parts.prediction, bias)
    else:
        Q = oracle.nystrom(KERNEL, Z, torch.cat([AT, X]))
        error = torch.cat([torch.eye(len(AT)), -V])
        close(parts.projection, 1 - Q.diagonal()[: len(AT)])
        close(parts.prediction, (error.T @ Q @ error).diagonal())


@both_kinds
@pytest.mark.parametrize("simultaneous", [True, False])
def test_the_tight_width_is_bias_plus_noise_about_the_models_mean(Z, simultaneous):
    model, (V, bias) = build(Z), weights(Z)
    c = 0.1 * math.sqrt(2 * math.log(2 * (len(AT) if simultaneous else 1) / 0.05))
    lower, upper = confidence_bounds(
        model, AT, Assumptions(KERNEL, 3, 0.1), simultaneous=simultaneous
    )
    close((lower + upper) / 2, model.posterior(AT).mean[:, 0])
    close((upper - lower) / 2, 3 * bias.sqrt() + c * V.norm(dim=0))


@both_kinds
def test_the_published_widths(Z):
    model, tau, factor = build(Z), TAU2**0.5, 1
    if Z is not None:
        top = torch.linalg.eigvalsh(oracle.dense(KERNEL, X) - oracle.nystrom(KERNEL, Z, X))[-1]
        factor = 2 + top.sqrt() / tau
    beta = factor * 3 + 0.1 / tau * math.sqrt(2 * math.log(2 * len(AT) / 0.05))
    width = half_width(model, Assumptions(KERNEL, 3, 0.1, widths="published"))
    close(width, beta * model.posterior(AT).variance[:, 0].sqrt())


@both_kinds
def test_the_worst_function_touches_the_bound(Z):
    V, bias = weights(Z)
    for i in range(3):

        def worst(at, i=i):
            return (
                3
                * (
                    oracle.dense(KERNEL, at, AT[i, None])[:, 0]
                    - oracle.dense(KERNEL, at, X) @ V[:, i]
                )
                / bias[i].sqrt()
            )

        _, upper = confidence_bounds(build(Z, worst(X)), AT, Assumptions(KERNEL, 3, 0))
        assert 0 <= upper[i] - worst(AT)[i] < 1e-4


@given(st.integers(0, 1000), st.integers(1, 30), st.sampled_from([0.5, 1.5, 2.5]))
def test_split_is_within_sparse_split_is_within_published(seed, m, nu):
    kernel = zoo.matern(0.4, nu)
    model = build(zoo.rand(m, 2, seed=seed), kernel=kernel)
    split = half_width(model, Assumptions(kernel, 3, 0.1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(estimator, "SPLIT_ROWS", 0)
        sparse_split = half_width(model, Assumptions(kernel, 3, 0.1))
    assert (split <= sparse_split + 1e-9).all()
    assert (
        sparse_split <= half_width(model, Assumptions(kernel, 3, 0.1, widths="published"))
    ).all()


def test_the_sparse_split_tends_to_the_exact_one(monkeypatch):
    monkeypatch.setattr(estimator, "SPLIT_ROWS", 0)
    stated = Assumptions(KERNEL, 3, 0.1)
    close(half_width(build(X[:25]), stated), half_width(build(None), stated))


@both_kinds
def test_a_difference_has_the_bias_and_noise_of_its_functional(Z):
    with torch.no_grad():
        kernel = Assumptions(KERNEL, 1, 0).kernel_on(X.device)
        fitted = estimator.Estimator.fit(kernel, X, torch.ones_like(Y), Y, TAU2, Z)
        parts = fitted.errors(fitted.locate(AT), fitted.locate(AT[:3]))
    errors = torch.cat([torch.eye(len(AT)), -weights(Z)[0]])
    for j in range(3):
        gap = errors - errors[:, j, None]
        close(parts.bias[j], (gap.T @ oracle.dense(KERNEL, torch.cat([AT, X])) @ gap).diagonal())
        close(parts.noise[j], gap[len(AT) :].square().sum(0))


@pytest.mark.parametrize("noise", rkhs.NOISES)
@both_kinds
def test_intervals_hold_at_delta_and_fail_when_shrunk(noise, Z):
    (draw, stated), rng, misses = rkhs.NOISES[noise], np.random.default_rng(0), np.zeros(2)
    assumptions = Assumptions(KERNEL, 0.1, delta=0.1, **stated)
    for seed in range(60):
        f = rkhs.function(KERNEL, 0.1, seed=seed)
        lower, upper = confidence_bounds(
            build(Z, rkhs.with_noise(f, draw, rng)(X)), AT, assumptions
        )
        worst = ((2 * f(AT) - lower - upper).abs() / (upper - lower)).max().item()
        misses += [worst > 1, worst > 0.1]
    assert misses[0] <= 6
    assert misses[1] > 30


@pytest.mark.parametrize("risk", [0.1, 1e-3, 1e-12])
def test_the_noise_quantile_is_above_the_true_one(risk):
    assert Assumptions(KERNEL, 1, 0.1).noise_quantile(risk) > stats.norm.isf(risk, scale=0.1)
    laplace = stats.laplace.isf(risk, scale=0.05)
    assert Assumptions(KERNEL, 1, 0.1, light_tail=14).noise_quantile(risk) > laplace
    assert (Assumptions(KERNEL, 1, 0.1).noise_quantile(risk) > laplace) == (risk > 1e-4)


def test_the_adaptive_width_is_chowdhury_and_gopalans():
    gain = 0.5 * torch.logdet(torch.eye(len(X)) + oracle.dense(KERNEL, X) / TAU2)
    beta = 3 + 0.1 / TAU2**0.5 * (2 * (gain + 1 + math.log(20))).sqrt()
    expected = beta * build(None).posterior(AT).variance[:, 0].sqrt()
    close(half_width(build(None), Assumptions(KERNEL, 3, 0.1), adaptive=True), expected)


def test_a_prior_mean_shifts_the_bounds():
    model = build(None, Y + 50)
    model.mean_module.constant = 50.0
    shifted = confidence_bounds(model, AT, Assumptions(KERNEL, 3, 0.1, prior_mean=50))
    close(shifted[0] - 50, confidence_bounds(build(None), AT, Assumptions(KERNEL, 3, 0.1))[0])


def _with_mean(model):
    model.mean_module.constant = 0.3
    return model


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda k: SingleTaskGP(X, Y[:, None], covar_module=k), "Standardize"),
        (lambda k: zoo.fit(build(None, kernel=k)), "kernel is not that of the assumptions"),
        (lambda k: _with_mean(build(None, kernel=k)), "mean is not the constant"),
        (
            lambda k: SingleTaskGP(
                X, Y[:, None], covar_module=k, outcome_transform=None, input_transform=Normalize(2)
            ),
            "input transform",
        ),
        (
            lambda k: SingleTaskGP(X, Y[:, None], X[:, :1], covar_module=k, outcome_transform=None),
            "one noise level",
        ),
        (lambda k: zoo.trained_variational(X, Y[:, None], covar_module=k), "to_sparse_gp"),
    ],
)
def test_a_model_that_breaks_the_theorem_is_refused(make, message):
    kernel = zoo.matern()
    assumptions = Assumptions(kernel, 3, 0.1)
    with pytest.raises(UnsupportedError, match=message):
        confidence_bounds(make(kernel), AT, assumptions)


@pytest.mark.parametrize(
    "change",
    [{"rkhs_norm": 0}, {"noise_scale": -1}, {"delta": 1}, {"widths": "x"}, {"light_tail": 0}],
)
def test_impossible_assumptions_are_refused_by_name(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        Assumptions(**{"kernel": KERNEL, "rkhs_norm": 1, "noise_scale": 1} | change)
