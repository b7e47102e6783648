"""ScreeningGP and GapWeightedVariance as BoTorch components, and as the loop's own parts."""

import pickle

import pytest
import torch
from botorch.acquisition import (
    LogExpectedImprovement,
    UpperConfidenceBound,
    qKnowledgeGradient,
    qLogNoisyExpectedImprovement,
)
from botorch.acquisition.input_constructors import get_acqf_input_constructor
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models import ModelListGP, SingleTaskGP
from botorch.optim import optimize_acqf, optimize_acqf_discrete, optimize_acqf_mixed
from botorch.optim.fit import fit_gpytorch_mll_scipy
from botorch.sampling import SobolQMCNormalSampler
from botorch.sampling.pathwise import draw_matheron_paths
from botorch.utils.datasets import SupervisedDataset
from gpytorch import ExactMarginalLogLikelihood

from botorch_mvr import SBPE, GapWeightedVariance, ScreeningGP, SparseGP
from botorch_mvr.runs.plausibility import fences
from tests import oracle, zoo


def space(n, seed=0):
    X = zoo.rand(n, 3, seed=seed)
    return torch.stack([20 + 100 * X[:, 0], X[:, 1], (4 * X[:, 2]).floor()], -1)


def truth(X):
    return 30 * (-((X[..., :1] - 80) / 40).square() - X[..., 1:2] + (X[..., 2:] == 2)).exp()


X, AT = space(40), space(7, seed=1)
Y = truth(X) + zoo.rand(40, 1, seed=2) - 0.5
BOUNDS = X.new_tensor([[20, 0, 0], [120, 1, 3]])


def fitted(X=X, Y=Y, Yvar=None):
    return zoo.fit(ScreeningGP(X, Y, Yvar, cat_dims=[-1], bounds=BOUNDS))


def moments(model, at=AT):
    posterior = model.posterior(at)
    return posterior.mean, posterior.variance


@pytest.mark.parametrize("Yvar", [None, torch.full_like(Y, 0.08)])
def test_the_posterior_is_in_the_users_units_and_its_moments_are_its_samples(Yvar):
    posterior = fitted(Yvar=Yvar).posterior(AT)
    assert (posterior.mean - truth(AT)).abs().mean() < 0.15 * Y.std()
    samples = SobolQMCNormalSampler(torch.Size([8192]), seed=0)(posterior)
    torch.testing.assert_close(samples.mean(0), posterior.mean, rtol=2e-3, atol=0)
    torch.testing.assert_close(samples.var(0), posterior.variance, rtol=0.03, atol=0)
    median = posterior.quantile(X.new_tensor(0.5))
    torch.testing.assert_close(samples.median(0).values, median, rtol=5e-3, atol=0)


def test_the_model_and_the_rule_together_make_the_loops_picks():
    pool = space(500, seed=3)
    loop = SBPE(pool, budget=72, rounds=3, cat_dims=[2])
    first = loop.ask()
    readings = truth(first.X) + zoo.rand(24, 1)
    readings = readings.clamp(*fences(readings.numpy()))  # Extremes get a second, warm fit.
    loop.tell(first.ids, readings)
    bounds = torch.stack(pool.aminmax(dim=0))
    model = zoo.fit(ScreeningGP(first.X, readings, cat_dims=[2], bounds=bounds))
    median = model.posterior(pool).quantile(X.new_tensor(0.5))[:, 0]
    torch.testing.assert_close(median, loop.predict().mean, rtol=1e-5, atol=0)
    picks, _ = optimize_acqf_discrete(GapWeightedVariance(model, pool), 21, pool, unique=True)
    assert picks.equal(loop.ask().X[:21])  # The last three may link the plates.


def test_conditioning_equals_rebuilding_from_the_same_state():
    model = fitted(X[:30], Y[:30])
    model.posterior(AT)
    rebuilt = ScreeningGP(X, Y, cat_dims=[2], bounds=BOUNDS)
    rebuilt.load_state_dict(model.state_dict())
    conditioned = model.condition_on_observations(X[30:], Y[30:])
    torch.testing.assert_close(moments(conditioned), moments(rebuilt))
    torch.testing.assert_close(moments(pickle.loads(pickle.dumps(rebuilt))), moments(rebuilt))


def test_sample_paths_have_the_posteriors_moments():
    model, at = fitted(X[:12], Y[:12]), torch.cat([AT, X[:2]])
    with torch.no_grad():
        paths = torch.cat([draw_matheron_paths(model, torch.Size([64]))(at) for _ in range(40)])
        mean, variance = (part[:, 0] for part in moments(model, at))
    assert ((paths.mean(0) - mean) / variance.sqrt()).abs().max() < 0.1
    assert (paths.std(0) / variance.sqrt() - 1).abs().max() < 0.12


@pytest.mark.parametrize(
    "make",
    [
        lambda m: qLogNoisyExpectedImprovement(m, X),
        lambda m: LogExpectedImprovement(m, Y.max()),
        lambda m: UpperConfidenceBound(m, 1.0, ScalarizedPosteriorTransform(X.new_ones(1))),
        lambda m: GapWeightedVariance(m, space(500), beta=0.5),
    ],
)
def test_stock_optimisers_find_the_good_region(make):
    levels = [{2: float(level)} for level in range(4)]
    point, _ = optimize_acqf_mixed(make(fitted()), BOUNDS, 1, 2, levels, raw_samples=32)
    assert truth(point) > 0.6 * truth(X).max()


def test_fantasies_lists_float32_and_botorchs_own_fitter_work():
    model = fitted()
    value = qKnowledgeGradient(model, 3)(torch.cat([AT[:1], AT[:3]])[None].requires_grad_())
    assert value.isfinite().all()
    listed = ModelListGP(model, fitted(Y=-Y)).posterior(AT).mean
    torch.testing.assert_close(listed[:, :1], model.posterior(AT).mean)
    single = moments(fitted(X.float(), Y.float()), AT.float())[0]
    torch.testing.assert_close(single, moments(model)[0].float(), rtol=0.02, atol=0)
    other = ScreeningGP(X, Y, cat_dims=[2], bounds=BOUNDS)
    fit_gpytorch_mll_scipy(ExactMarginalLogLikelihood(other.likelihood, other))
    torch.testing.assert_close(moments(other)[0], moments(model)[0], rtol=0.1, atol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train_Y": Y.repeat(1, 2)}, "ModelListGP"),
        ({"cat_dims": [3]}, "only 3"),
        ({"bounds": BOUNDS.flip(0)}, "lower ends first"),
        ({"train_Y": Y / 0}, "infinite"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        ScreeningGP(**{"train_X": X, "train_Y": Y} | change)


@pytest.mark.parametrize("kind", [SingleTaskGP, SparseGP])
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_the_rule_is_its_formula_on_any_gaussian_model(kind, sign):
    model, pool, pending = kind(*zoo.data()), zoo.rand(200, 3, seed=1), zoo.rand(3, 3, seed=2)
    transform = ScalarizedPosteriorTransform(pool.new_tensor([sign]))
    acqf = GapWeightedVariance(model, pool, 1.5, pending, transform)
    mean, variance = (part[:, 0] for part in moments(model, pool))
    gap = (sign * mean + 1.5 * variance.sqrt()).max() - sign * mean
    expected = (oracle.model_moments(model, pool, pending)[0].diagonal() / gap**2).log()
    torch.testing.assert_close(acqf(pool[:, None]), expected)
    assert torch.autograd.gradcheck(acqf, zoo.rand(2, 2, 3).requires_grad_(), atol=1e-4)
    box = pool.new_tensor([[0] * 3, [1] * 3])
    assert optimize_acqf(acqf, box, 1, 4, 64)[1] >= expected.max()


def test_the_rules_input_constructor_takes_the_training_inputs_and_refuses_constraints():
    data = SupervisedDataset(X, Y, feature_names=list("abc"), outcome_names=["y"])
    construct, model = get_acqf_input_constructor(GapWeightedVariance), fitted()
    assert construct(model=model, training_data=data)["X_baseline"].equal(X)
    with pytest.raises(UnsupportedError, match="constraints"):
        construct(model=model, training_data=data, constraints=[abs])
