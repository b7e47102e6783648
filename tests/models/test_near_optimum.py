"""With default settings a SparseGP is as good as the exact GP where an optimiser looks."""

from copy import deepcopy

import gpytorch
import pytest
import torch
from botorch.models import SingleTaskGP

from benchmarks.near_optimum import PROBLEMS, fitted, score, spike
from botorch_mvr import Assumptions, SparseGP, confidence_bounds
from botorch_mvr.models import composite, inducing
from botorch_mvr.models.kernels import as_kernel
from tests import oracle, zoo


@pytest.mark.parametrize(
    ("rows", "height"), [(700, 2.0), (1024, 2.0), (1025, 2.0), (3000, -2.0), (40_000, 2.0)]
)
def test_a_narrow_peak_or_dip_is_kept_at_any_number_of_rows(rows, height, monkeypatch):
    monkeypatch.setattr(inducing, "CAP", 768)
    problem = spike(2, 0.025, height, 0.7)
    X, Y, *_ = problem.data(rows, True, 0)
    model, best = fitted(SparseGP, X, Y), X[(height * Y).argmax()][None]
    assert model.posterior(best).mean.item() == pytest.approx(problem.function(best), abs=0.2)
    anywhere = zoo.rand(500, 2, seed=5)
    assert score(model, anywhere, problem.function(anywhere))[0] < 0.08


def test_each_output_keeps_its_own_scale():
    problem = PROBLEMS["peak2"]
    X, Y, *_ = problem.data(600, True, 0)
    model = fitted(SparseGP, X, torch.cat([X[:, :1] + 0.02 * torch.randn(600, 1), Y], -1))
    smooth, peaked = model.covar_module.lengthscale.amax((-2, -1))
    assert peaked < 0.1 < 0.5 < smooth


def test_lone_outliers_are_no_peaks():
    X, Y = zoo.data(1500, 2)
    Y[:4] += 3
    at, truth = zoo.data(500, 2, seed=9, noise=0)
    assert score(fitted(SparseGP, X, Y), at, truth[:, 0])[0] < 0.04


@pytest.mark.parametrize("sign", [1, -1])
def test_a_cluster_at_the_optimum_is_resolved_with_too_few_points_for_the_rest(sign, monkeypatch):
    monkeypatch.setattr(inducing, "CAP", 1000)
    X, Y, at, truth = PROBLEMS["ackley4"].data(2400, False, 0)
    (error, held), (exact_error, exact_held) = (
        score(
            kind(X, sign * Y, torch.full_like(Y, 1e-3), covar_module=zoo.matern(0.2)),
            at,
            sign * truth,
        )
        for kind in (SparseGP, SingleTaskGP)
    )
    assert error < 1.3 * exact_error
    assert held > exact_held - 0.05


def test_automatic_points_add_each_rows_residual_to_its_noise(monkeypatch):
    monkeypatch.setattr(inducing, "CAP", 30)
    (X, Y), kernel, at = zoo.data(400), zoo.matern(), zoo.rand(9, 3, seed=1)
    model = SparseGP(X, Y, torch.full_like(Y, 0.01), covar_module=kernel, outcome_transform=None)
    Z, posterior = model.inducing_points, model.posterior(at)
    noise = 0.01 + 1 - oracle.nystrom(kernel, Z, X).diagonal()
    torch.testing.assert_close(
        (posterior.mean[:, 0], posterior.distribution.covariance_matrix),
        oracle.sparse_posterior(kernel, Z, X, Y[:, 0], noise, at),
    )


def test_no_point_is_spent_on_a_row_that_is_already_explained():
    X, Y = zoo.data(3000, 2)
    kernel = zoo.matern(0.2, None)
    model = SparseGP(X, Y, torch.full_like(Y, 0.1), covar_module=kernel, outcome_transform=None)
    pivots = torch.linalg.cholesky(oracle.dense(kernel, model.inducing_points)).diagonal()
    assert pivots.square().min() > 0.99 * inducing.RESIDUAL_SHARE * 0.1


@pytest.mark.parametrize("d", [2, 3])
def test_blocks_estimate_the_exact_likelihood_and_its_leave_one_out_errors(d):
    X, Y = zoo.data(1300, d)
    model = SparseGP(X, Y, covar_module=zoo.matern(0.3 * d), likelihood=None)
    model.likelihood.noise = 0.02
    data, kernel = model.observations(X, model.train_targets), as_kernel(model.covar_module)
    K = oracle.dense(model.covar_module, X) + data.noise.diag()
    exact = torch.distributions.MultivariateNormal(0 * data.y, K).log_prob(data.y)
    blocks = composite.Blocks.of(X, data.y)
    assert sorted(blocks.rows.tolist()) == list(range(1300))
    assert abs(blocks.log_likelihood(kernel, data) - exact) < 0.1 * 1300
    inverse = torch.linalg.inv(K[:200, :200])
    few = composite.Blocks.of(X[:200], data.y[:200]).leave_one_out(kernel, data[:200])
    variance = 1 / inverse.diagonal()
    torch.testing.assert_close(few, (inverse @ data.y[:200] * variance, variance))


@pytest.mark.parametrize("inducing_points", [None, 500])
def test_a_users_own_training_loop_does_as_well_as_with_the_exact_gp(inducing_points):
    def waves(X):
        return (25 * X[:, 0]).sin() * (25 * X[:, 1]).cos()

    def error(kind, **options):
        kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())
        likelihood = gpytorch.likelihoods.GaussianLikelihood()
        kernel.base_kernel.lengthscale, likelihood.noise = 0.25, 0.1
        model = kind(X, waves(X)[:, None], None, likelihood, kernel, **options)
        mll = gpytorch.ExactMarginalLogLikelihood(likelihood, model)
        optimiser = torch.optim.Adam(model.parameters(), lr=0.3)
        for _ in range(40):
            optimiser.zero_grad()
            (-mll(model(X), model.train_targets)).backward()
            optimiser.step()
        return score(model, at, waves(at))[0]

    X, at = zoo.rand(600, 2), zoo.rand(300, 2, seed=1)
    exact = error(SingleTaskGP)
    assert exact < 0.2
    assert error(SparseGP, inducing_points=inducing_points) < 1.5 * exact


def test_proved_bounds_do_not_use_points_that_outcomes_chose():
    X, Y = zoo.data(700, 2)
    stated, at = Assumptions(zoo.matern(0.05, None), 3, 0.1), zoo.rand(20, 2, seed=1)
    models = [
        SparseGP(X, y, torch.full_like(Y, 0.01), None, deepcopy(stated.kernel), None, None)
        for y in (Y, Y.roll(1, 0))
    ]
    assert not models[0].inducing_points.equal(models[1].inducing_points)
    (low, high), (other_low, other_high) = (confidence_bounds(m, at, stated) for m in models)
    torch.testing.assert_close(high - low, other_high - other_low, rtol=1e-12, atol=0)
