import gc
import warnings

import gpytorch
import pytest
import torch
from botorch.acquisition import qNegIntegratedPosteriorVariance
from botorch.exceptions import UnsupportedError
from botorch.models import SingleTaskGP
from botorch.models.transforms import Normalize, Standardize
from botorch.models.utils.inducing_point_allocators import GreedyVarianceReduction
from botorch.sampling import SobolQMCNormalSampler
from botorch.test_functions import Hartmann
from botorch.utils.datasets import SupervisedDataset
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.sparse_fit import ours, score, split
from botorch_mvr import MaxVarianceReduction, SparseGP, select_batch
from botorch_mvr.models import inducing, sparse_fit, to_sparse_gp
from botorch_mvr.numerics import linalg, sparse
from tests import oracle, zoo
from tests.memory import LargestTensor

AT = zoo.rand(9, 3, seed=1)


def plain(X, Y, noise, Z, kernel=None):
    noise = torch.as_tensor(noise, dtype=X.dtype).expand(len(X))[:, None]
    kernel = kernel or zoo.matern()
    return SparseGP(X, Y, noise, covar_module=kernel, outcome_transform=None, inducing_points=Z)


def moments(model, at=AT):
    posterior = model.posterior(at)
    return posterior.mean[..., 0], posterior.distribution.covariance_matrix


def objective(model):
    mll = gpytorch.ExactMarginalLogLikelihood(model.likelihood, model.train())
    return mll(model(*model.train_inputs), model.train_targets)


@given(st.integers(0, 1000), st.integers(1, 700), st.integers(1, 20))
def test_posterior_equals_the_published_formulas(seed, n, m):
    X, Y = zoo.data(n, seed=seed)
    X, Z, noise = X.round(decimals=1), zoo.rand(m, 3, seed=seed + 1), 0.01 + X[:, 0]
    expected = oracle.sparse_posterior(zoo.matern(), Z, X, Y[:, 0], noise, AT)
    torch.testing.assert_close(moments(plain(X, Y, noise, Z)), expected)


@pytest.mark.parametrize("streamed", [False, True])
def test_training_objective_is_the_collapsed_bound(streamed, monkeypatch):
    if streamed:
        monkeypatch.setattr(linalg, "CHUNK", 1)
        monkeypatch.setattr(sparse, "_GRAPH_ENTRIES", 1)
    (X, Y), Z, kernel = zoo.data(600), zoo.rand(12, 3, seed=2), zoo.matern()
    noise = 0.05 + X[:, 0]
    Q = kernel(X, Z).to_dense() @ torch.linalg.solve(kernel(Z).to_dense(), kernel(Z, X).to_dense())
    density = torch.distributions.MultivariateNormal(0 * noise, Q + noise.diag()).log_prob(Y[:, 0])
    expected = (density - ((kernel(X, diag=True) - Q.diagonal()) / noise).sum() / 2) / 600
    value, parameters = objective(plain(X, Y, noise, Z, kernel)), list(kernel.parameters())
    torch.testing.assert_close(value, expected)
    value.backward()
    torch.testing.assert_close(
        [p.grad for p in parameters], list(torch.autograd.grad(expected, parameters))
    )


@pytest.mark.parametrize("n", [300, 2500])
def test_the_reported_error_is_that_of_the_dense_residual(n):
    (X, Y), Z = zoo.data(n), zoo.rand(15, 3, seed=2)
    residual = oracle.dense(zoo.matern(), X) - oracle.nystrom(zoo.matern(), Z, X)
    trace, top = plain(X, Y, 0.1, Z).approximation_error()
    torch.testing.assert_close(trace, residual.trace())
    assert 1 - 1e-9 < top / torch.linalg.eigvalsh(residual)[-1] < (1 + 1e-9 if n < 1024 else 1.2)


def test_automatic_points_make_the_residual_small_and_follow_the_kernel():
    X, Y = zoo.data(1500, 2)
    model, sizes = plain(X, Y, 0.01, None, zoo.matern(0.5, None)), []
    for lengthscale in (0.5, 0.15):
        model.train().covar_module.base_kernel.lengthscale = lengthscale
        Z = model.inducing_points
        residual = 1 - oracle.nystrom(model.covar_module, Z, X).diagonal()
        assert residual.max() < 5 * inducing.RESIDUAL_SHARE * 0.01
        sizes.append(len(Z))
    assert sizes[0] < sizes[1] < 300


def test_automatic_points_stop_at_the_cap_and_leave_the_global_generator_alone():
    state, (X, Y) = torch.get_rng_state(), zoo.data(2500, 20)
    first, second = (SparseGP(X, Y).inducing_points for _ in range(2))
    assert len(first) == inducing.CAP
    assert torch.equal(first, second)
    assert torch.equal(state, torch.get_rng_state())


def test_an_allocator_picks_its_own_rows_behind_the_input_transform():
    X, Y = zoo.data(80)
    model = SparseGP(
        10 * X,
        Y,
        input_transform=Normalize(3),
        inducing_points=7,
        inducing_point_allocator=GreedyVarianceReduction(),
    )
    seen = model.as_trained(10 * X)
    expected = GreedyVarianceReduction().allocate_inducing_points(seen, model.covar_module, 7, ())
    torch.testing.assert_close(model.as_trained(model.inducing_points), expected)


def test_conditioning_equals_rebuilding_and_reads_no_old_row():
    (X, Y), Z = zoo.data(900), zoo.rand(10, 3, seed=2)
    model, expected = plain(X[:300].clone(), Y[:300], 0.1, Z), moments(plain(X, Y, 0.1, Z))
    model.posterior(AT)
    model.train_inputs[0].fill_(torch.nan)
    noise = torch.full_like(Y[300:], 0.1)
    torch.testing.assert_close(
        moments(model.condition_on_observations(X[300:], Y[300:], noise)), expected
    )
    batched = model.condition_on_observations(X[300:], Y[300:].expand(2, -1, -1), noise)
    torch.testing.assert_close([part[1] for part in moments(batched)], list(expected))


def test_automatic_points_take_in_a_far_observation():
    X, Y = zoo.data(2000, 2)
    far = X.new_full((1, 2), 9.0)
    conditioned = SparseGP(X, Y).condition_on_observations(far, X.new_full((1, 1), 3.0))
    assert conditioned.posterior(far).mean.item() == pytest.approx(3.0, abs=0.05)
    assert conditioned.train_inputs[0].shape == (2001, 2)


@pytest.mark.parametrize("source", [12, None, AT])
@pytest.mark.parametrize("target", [5, None, AT[:2]])
def test_state_loads_across_numbers_of_inducing_points(source, target):
    X, Y = zoo.data(60)
    saved = zoo.fit(SparseGP(X, Y, inducing_points=source))
    loaded = SparseGP(X, Y, inducing_points=target)
    loaded.posterior(AT)
    loaded.load_state_dict(saved.state_dict())
    torch.testing.assert_close(moments(loaded), moments(saved))


def test_loaded_automatic_points_follow_new_data():
    X, Y = zoo.data(60)
    old = SingleTaskGP(X, Y), SparseGP(X, Y)
    state = zoo.fit(SparseGP(X[:10], Y[:10])).state_dict()
    for model in old:
        model.load_state_dict(state, strict=False)
    torch.testing.assert_close(*map(moments, old))


def test_fitting_reaches_a_maximum_of_the_bound():
    model = zoo.fit(SparseGP(*zoo.data(400), inducing_points=zoo.rand(20, 3, seed=2)))
    objective(model).backward()
    assert max((p * p.grad).abs().max() for p in model.parameters()) < 1e-3


@pytest.mark.parametrize("known_noise", [False, True])
def test_fitting_on_subsets_recovers_the_function(known_noise):
    X, Y = zoo.data(6000)
    noise = torch.full_like(Y, 0.01) if known_noise else None
    model = zoo.fit(SparseGP(10 * X, Y, noise, input_transform=Normalize(3)))
    at, truth = zoo.data(500, seed=9, noise=0)
    assert (model.posterior(10 * at).mean - truth).std() < 0.015
    assert (model.likelihood.noise.mean() * Y.var()).item() == pytest.approx(0.01, rel=0.15)
    torch.testing.assert_close(model.input_transform.bounds[1], 10 * X.amax(0))


@pytest.mark.parametrize("known_noise", [False, True])
def test_minibatches_beat_a_subset_when_points_are_too_few(known_noise, monkeypatch):
    monkeypatch.setattr(sparse_fit, "_WORK", 2**14)
    X = zoo.rand(6000, 6)
    Y = Hartmann()(X)[:, None] + 0.1 * torch.randn(6000, 1).double()
    noise = torch.full_like(Y[1000:], 0.01) if known_noise else None

    def error():
        model = zoo.fit(SparseGP(X[1000:], Y[1000:], noise, inducing_points=40))
        return (model.posterior(X[:1000]).mean - Y[:1000]).std()

    with_minibatches = error()
    monkeypatch.setattr(sparse_fit, "_LOSSY", torch.inf)
    assert with_minibatches < 0.9 * error()


def test_given_points_and_frozen_parameters_stay_as_they_are(monkeypatch):
    monkeypatch.setattr(sparse_fit, "_WORK", 2**14)
    model = SparseGP(*zoo.data(3000), inducing_points=AT)
    model.likelihood.raw_noise.requires_grad_(False)
    noise = model.likelihood.noise.item()
    assert torch.equal(zoo.fit(model).inducing_points, AT)
    assert model.likelihood.noise.item() == noise
    assert not model.training


def test_a_variational_gp_converts_to_the_posterior_that_it_trains_towards():
    X, Y = zoo.data(60)
    transforms = {"input_transform": Normalize(3), "outcome_transform": Standardize(1)}
    variational = zoo.trained_variational(
        4 * X, 9 * Y, 1500, learn_inducing_points=False, **transforms
    )
    model = to_sparse_gp(variational, 4 * X, 9 * Y)
    torch.testing.assert_close(
        moments(model, 4 * AT), moments(variational, 4 * AT), atol=0.2, rtol=0
    )
    Z = variational.model.variational_strategy.inducing_points
    torch.testing.assert_close(model.as_trained(model.inducing_points), Z)
    assert model.covar_module is not variational.model.covar_module


def test_a_bare_variational_gp_converts_and_an_exact_one_is_refused():
    (X, Y), gp = zoo.data(40), zoo.BareVariationalGP(AT).double()
    expected = oracle.sparse_posterior(gp.covar_module, AT, X, Y[:, 0], gp.likelihood.noise, AT)
    torch.testing.assert_close(moments(to_sparse_gp(gp, X, Y)), expected)
    with pytest.raises(UnsupportedError, match="variational"):
        to_sparse_gp(SingleTaskGP(X, Y), X, Y)


def test_construct_inputs_passes_options_on():
    X, Y = zoo.data()
    dataset = SupervisedDataset(X, Y, feature_names=list("abc"), outcome_names=["y"])
    assert (
        len(SparseGP(**SparseGP.construct_inputs(dataset, inducing_points=4)).inducing_points) == 4
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inducing_points": 0}, "at least 1"),
        ({"inducing_points": AT[:, :2]}, "3 feature columns"),
        ({"inducing_points": AT * torch.nan}, "NaN"),
        ({"train_X": AT / 0}, "infinite"),
        ({"train_Y": AT[:4, :1]}, "a row for each"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        SparseGP(**{"train_X": AT, "train_Y": AT[:, :1]} | change)


class TestFaultsReportedAgainstOtherModels:
    @pytest.mark.filterwarnings("ignore:Very small noise")
    def test_copies_without_noise_and_too_many_inducing_points(self):
        X, Y = (part.repeat(50, 1) for part in zoo.data(3))
        model = zoo.fit(SparseGP(X, Y, torch.zeros_like(Y), inducing_points=20))
        torch.testing.assert_close(model.posterior(X[:3]).mean, Y[:3])
        pending = X[:1].repeat(50, 1)
        assert MaxVarianceReduction(model, pending)(X[:6].reshape(2, 3, 3)).isfinite().all()
        assert select_batch(model, torch.cat([X, AT]), 5, X_pending=pending).min() >= len(X)

    def test_float32_with_a_long_length_scale(self):
        X, Y = (part.float() for part in zoo.data(200))
        model = SparseGP(X, Y, covar_module=zoo.matern(50.0, None).float(), inducing_points=100)
        posterior = model.posterior(AT.float())
        for values in (posterior.mean, posterior.variance, posterior.rsample()):
            assert values.dtype == torch.float32
            assert values.isfinite().all()

    def test_dense_data_with_almost_no_noise(self):
        X, at = torch.linspace(0, 1, 400).double()[:, None], 1.5 * zoo.rand(50, 1)
        kernel, Y = zoo.matern(0.3, None), (4 * X).sin()
        mean, covariance = moments(plain(X, Y, 1e-6, X, kernel), at)
        expected = oracle.exact_posterior(kernel, X, Y[:, 0], X.new_tensor(1e-6), at)
        assert 0 <= covariance.diagonal().min() <= covariance.diagonal().max() <= 1
        torch.testing.assert_close((mean, covariance), expected, atol=1e-5, rtol=0)

    def test_raw_units_equal_scaled_data_without_a_warning(self):
        X, Y = zoo.data(300)
        bounds = X.new_tensor([[0.0] * 3, [10.0] * 3])
        with warnings.catch_warnings(action="error"):
            raw = SparseGP(
                10 * X,
                100 * Y,
                input_transform=Normalize(3, bounds=bounds),
                inducing_points=10 * AT,
            )
            mean = zoo.fit(raw).posterior(10 * AT).mean
        scaled = zoo.fit(SparseGP(X, Y, inducing_points=AT))
        torch.testing.assert_close(mean / 100, scaled.posterior(AT).mean, atol=1e-4, rtol=0)

    def test_integrated_variance_on_20000_rows_equals_rebuilding(self):
        (X, Y), Z = zoo.data(20_002), zoo.rand(30, 3, seed=2)
        value = qNegIntegratedPosteriorVariance(plain(X[2:], Y[2:], 5.0, Z), AT)(X[None, :2])
        torch.testing.assert_close(value[0], -plain(X, Y, 5.0, Z).posterior(AT).variance.mean())

    def test_20000_rows_make_no_n_by_m_tensor(self):
        X, Y = zoo.data(20_000)
        with LargestTensor() as largest:
            model = zoo.fit(SparseGP(X, Y, covar_module=zoo.matern(), inducing_points=200))
            model.posterior(AT)
            fantasy = model.fantasize(zoo.rand(64, 2, 3), SobolQMCNormalSampler(torch.Size([16])))
            assert fantasy.posterior(AT).variance.shape == (16, 64, 9, 1)
            objective(model)
        assert largest.entries < 20_000 * 200 / 2

    def test_200_cycles_keep_memory_flat(self):
        def held():
            gc.collect()
            return sum(t.numel() for t in gc.get_objects() if type(t) is torch.Tensor)

        (X, Y), sizes = zoo.data(700), []
        model = SparseGP(X[:500], Y[:500], inducing_points=40)
        for i in range(500, 700):
            model = model.condition_on_observations(X[i : i + 1], Y[i : i + 1])
            model.posterior(AT)
            if i in (510, 699):
                sizes.append(held())
        assert sizes[1] - sizes[0] < 200 * 12  # Each cycle keeps only its new row.

    def test_outcomes_may_be_a_vector_a_column_or_two_columns(self):
        X, Y = zoo.data()
        torch.testing.assert_close(moments(SparseGP(X, Y[:, 0])), moments(SparseGP(X, Y)))
        assert SparseGP(X, Y.repeat(1, 2)).posterior(AT).mean.shape == (9, 2)


def test_detail_that_the_first_rows_hide_is_still_fitted(data_folder):
    X, Y, *held_out = split(data_folder, "protein_casp", 0)
    assert score(ours(X, Y, "default"), *held_out)[0] < 0.74
