"""With every row inducing, a SparseGP gives the values that SingleTaskGP gives."""

import pickle
from copy import deepcopy

import pytest
import torch
from botorch.acquisition import (
    qKnowledgeGradient,
    qLogNoisyExpectedImprovement,
    qNegIntegratedPosteriorVariance,
)
from botorch.cross_validation import batch_cross_validation, gen_loo_cv_folds, loo_cv
from botorch.generation import MaxPosteriorSampling
from botorch.models import ModelListGP, SingleTaskGP
from botorch.models.transforms import Log, Normalize, Warp
from botorch.sampling import SobolQMCNormalSampler
from botorch.sampling.pathwise import draw_matheron_paths
from gpytorch import ExactMarginalLogLikelihood
from gpytorch.means import LinearMean

from botorch_mvr import SparseGP
from tests import zoo

X, Y = zoo.data(18)
AT, NEW = zoo.rand(6, 3, seed=1), zoo.rand(4, 3, seed=2)

SETUPS = {
    "default": lambda: (X, Y, {}),
    "known_noise": lambda: (X, Y, {"train_Yvar": 0.01 + 0.1 * X[:, :1]}),
    "replicates": lambda: (X[:6].repeat(3, 1), Y, {}),
    "transforms": lambda: (1.4 * X - 0.2, 100 * Y + 7, {"input_transform": Normalize(3)}),
    "warp": lambda: (X, Y, {"input_transform": Warp(3, [0, 1])}),
    "modules": lambda: (
        X,
        Y,
        {"covar_module": zoo.matern() + zoo.matern(2.0, None), "mean_module": LinearMean(3)},
    ),
}
WIDER = {
    "two_outputs": lambda: (X, torch.cat([Y, X[:, 1:2]], -1), {}),
    "batched": lambda: (torch.stack([X, 1 - X]), torch.stack([Y, Y**2]), {}),
}


def build(kind, name, **more):
    torch.manual_seed(0)
    train_X, train_Y, options = (SETUPS | WIDER)[name]()
    return kind(train_X, train_Y, **options, **more)


def agree(compute, name, tolerance=1e-6, **options):
    results = []
    for model in (build(SparseGP, name, **options), build(SingleTaskGP, name)):
        torch.manual_seed(1)
        results.append(compute(model))
    torch.testing.assert_close(*results, rtol=tolerance, atol=tolerance)


def moments(model, at=AT, **options):
    posterior = model.posterior(at, **options)
    return posterior.mean, posterior.distribution.covariance_matrix


def sampler(size):
    return SobolQMCNormalSampler(torch.Size([size]), seed=0)


def value_and_gradient(acqf, q):
    at = zoo.rand(2, q, 3, seed=3).requires_grad_()
    value = acqf(at)
    return value, torch.autograd.grad(value.sum(), at)[0]


def condition(model):
    model.posterior(AT)
    noise = {"noise": 0.05 + NEW[:, :1]} if hasattr(model.likelihood, "second_noise") else {}
    return model.condition_on_observations(NEW, NEW[:, : model.num_outputs], **noise)


every_setup = pytest.mark.parametrize("name", SETUPS | WIDER)
plain_setups = pytest.mark.parametrize("name", SETUPS)


@every_setup
@pytest.mark.parametrize("noisy", [False, True])
def test_posterior(name, noisy):
    agree(lambda m: moments(m, observation_noise=noisy), name)
    agree(lambda m: moments(m, AT.reshape(3, 1, 2, 3), observation_noise=noisy), name)


@every_setup
def test_posterior_at_many_points(name):
    agree(lambda m: m.posterior(zoo.rand(600, 3)).variance, name)


def test_given_observation_noise():
    agree(lambda m: moments(m, observation_noise=AT[:, :1]), "known_noise")


def test_a_log_outcome():
    ours, theirs = (kind(X, Y.exp(), outcome_transform=Log()) for kind in (SparseGP, SingleTaskGP))
    torch.testing.assert_close(ours.posterior(AT).mean, theirs.posterior(AT).mean)


@every_setup
def test_marginal_likelihood(name):
    agree(
        lambda m: ExactMarginalLogLikelihood(m.likelihood, m)(m(*m.train_inputs), m.train_targets),
        name,
    )


@every_setup
def test_fit(name):
    agree(lambda m: moments(zoo.fit(m)), name, tolerance=2e-2)


@every_setup
@pytest.mark.parametrize("rule", ["automatic", "given", "counted"])
def test_condition_on_observations(name, rule):
    rows = (SETUPS | WIDER)[name]()[0].flatten(end_dim=-2)
    Z = {"automatic": None, "given": rows, "counted": 100}[rule]

    def twice(model):
        conditioned = condition(condition(model))
        return moments(conditioned), moments(model), conditioned.train_targets.flatten()

    if name != "batched":  # SingleTaskGP wants a batch of new rows there.
        agree(twice, name, inducing_points=Z)


@every_setup
def test_fantasize(name):
    def compute(model):
        at = NEW.expand(*model.batch_shape, -1, -1)
        fantasy = model.fantasize(torch.stack([at, 1 - at]), sampler(3))
        deeper = fantasy.fantasize(AT[:1].expand(*fantasy.batch_shape, -1, -1), sampler(2))
        return moments(fantasy), moments(deeper), list(deeper.batch_shape), deeper.train_targets

    agree(compute, name, tolerance=1e-5)


@plain_setups
def test_log_noisy_expected_improvement(name):
    agree(
        lambda m: value_and_gradient(qLogNoisyExpectedImprovement(m, AT, sampler(32)), 2),
        name,
        1e-4,
    )


@plain_setups
def test_knowledge_gradient(name):
    agree(lambda m: value_and_gradient(qKnowledgeGradient(m, 4, sampler(4)), 6), name, 1e-5)


@plain_setups
def test_integrated_posterior_variance(name):
    at = zoo.rand(2, 2, 3, seed=3)
    agree(lambda m: qNegIntegratedPosteriorVariance(m, AT)(at), name, 1e-5)
    # SingleTaskGP's gradient here leaves out its detached caches, so it is no oracle.
    acqf = qNegIntegratedPosteriorVariance(build(SparseGP, name), AT)
    assert torch.autograd.gradcheck(
        acqf, at.requires_grad_(), atol=1e-4, check_undefined_grad=False
    )


@plain_setups
def test_max_posterior_sampling(name):
    agree(lambda m: MaxPosteriorSampling(m)(zoo.rand(40, 3, seed=4), 10), name)


@pytest.mark.parametrize("name", ["default", "known_noise", "transforms", "two_outputs"])
@pytest.mark.parametrize("inducing_points", [None, 5])
def test_sample_paths_have_the_posterior_moments(name, inducing_points):
    model = build(SparseGP, name, inducing_points=inducing_points)
    with torch.no_grad():
        paths = torch.cat([draw_matheron_paths(model, torch.Size([64]))(AT) for _ in range(40)])
        posterior = model.posterior(AT)
    mean, sd = posterior.mean.T.squeeze(0), posterior.variance.sqrt().T.squeeze(0)
    assert ((paths.mean(0) - mean) / sd).abs().max() < 0.1
    assert (paths.std(0) / sd - 1).abs().max() < 0.1


def test_model_list():
    def compute(model):
        models = ModelListGP(model, deepcopy(model))
        models.posterior(AT)
        conditioned = models.condition_on_observations([NEW, AT[:4]], NEW[:, :2])
        return moments(models), moments(models.fantasize(NEW, sampler(2))), moments(conditioned)

    agree(compute, "default")


def test_a_model_list_conditions_behind_the_input_transform():
    model = build(SparseGP, "transforms")
    listed = ModelListGP(model).eval().condition_on_observations([NEW], NEW[:, :1])
    expected = condition(build(SingleTaskGP, "transforms")).posterior(AT).mean
    torch.testing.assert_close(listed.posterior(AT).mean.flatten(), expected.flatten())


def test_subset_output():
    agree(lambda m: (moments(m), moments(m.subset_output([1]))), "two_outputs")


@plain_setups
def test_leave_one_out(name):
    agree(lambda m: (loo_cv(m.eval()).posterior.mean, loo_cv(m).posterior.variance), name)


def test_batch_cross_validation():
    folds = gen_loo_cv_folds(X[:8], Y[:8])
    ours, theirs = (
        batch_cross_validation(kind, ExactMarginalLogLikelihood, folds).posterior
        for kind in (SparseGP, SingleTaskGP)
    )
    torch.testing.assert_close(ours.mean, theirs.mean, atol=1e-3, rtol=0)
    torch.testing.assert_close(ours.variance, theirs.variance, atol=1e-3, rtol=0)


@every_setup
def test_copies_and_pickles_after_use(name):
    model = build(SparseGP, name)
    ExactMarginalLogLikelihood(model.likelihood, model)(
        model(*model.train_inputs), model.train_targets
    )
    deepcopy(model)
    expected = moments(model, AT.clone().requires_grad_())
    torch.testing.assert_close(moments(deepcopy(model)), expected)
    if name != "warp":  # BoTorch's Warp holds a closure.
        torch.testing.assert_close(moments(pickle.loads(pickle.dumps(model))), expected)


@plain_setups
def test_it_loads_a_single_task_gps_state(name):
    fitted, model = zoo.fit(build(SingleTaskGP, name)), build(SparseGP, name)
    model.posterior(AT)
    model.load_state_dict(fitted.state_dict())
    torch.testing.assert_close(moments(model), moments(fitted), atol=1e-5, rtol=1e-5)


def test_float32():
    model = zoo.fit(SparseGP(X.float(), Y.float()))
    mean, covariance = moments(condition(model.double()).float(), AT.float())
    expected = moments(condition(zoo.fit(SingleTaskGP(X, Y))))
    assert mean.dtype == covariance.dtype == torch.float32
    torch.testing.assert_close((mean.double(), covariance.double()), expected, atol=1e-2, rtol=0)
