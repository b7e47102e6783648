import pickle
from copy import deepcopy

import pytest
import torch
from botorch import optim
from botorch.acquisition import PosteriorStandardDeviation
from botorch.acquisition.input_constructors import get_acqf_input_constructor
from botorch.acquisition.objective import (
    ExpectationPosteriorTransform,
    GenericMCObjective,
    ScalarizedPosteriorTransform,
)
from botorch.exceptions import UnsupportedError
from botorch.models import ModelListGP, SingleTaskGP
from botorch.models.map_saas import EnsembleMapSaasSingleTaskGP
from botorch.models.transforms import ChainedOutcomeTransform, Log, Standardize
from botorch.models.transforms.input import InputPerturbation
from botorch.optim.optimize import optimize_acqf_discrete_local_search
from botorch.optim.optimize_mixed import optimize_acqf_mixed_alternating
from botorch.sampling import SobolQMCNormalSampler

from botorch_mvr import MaxVarianceReduction, select_batch
from tests import oracle, zoo

BOUNDS = torch.tensor([[0.0] * 3, [1.0] * 3], dtype=torch.float64)
SEARCH = {"num_restarts": 3, "raw_samples": 32}
AT, PENDING = zoo.rand(12, 3, seed=1), zoo.rand(3, 3, seed=2)[[0, 1, 1, 2]]


@pytest.fixture
def model():
    return SingleTaskGP(*zoo.data())


def fantasy_variance(model, X):
    fantasy = model.fantasize(PENDING, SobolQMCNormalSampler(torch.Size([1])))
    return fantasy.posterior(X).variance[0]


@pytest.mark.parametrize("name", zoo.MODELS)
@pytest.mark.parametrize("pending", [None, PENDING])
def test_values_equal_the_dense_formulas(name, pending):
    model = zoo.MODELS[name](*zoo.data())
    acqf = MaxVarianceReduction(model, pending)
    C, noise = oracle.model_moments(model, AT, pending)
    for X in (AT[:, None], AT[:, None].clone().requires_grad_()):
        torch.testing.assert_close(acqf(X), C.diagonal().log(), atol=1e-5, rtol=0)
    information = torch.logdet(torch.eye(4) + C[:4, :4] / noise[0])
    expected = (noise[0] * (information / 4).expm1()).log()
    torch.testing.assert_close(acqf(AT[None, :4]), expected[None], atol=1e-3, rtol=0)


def test_one_point_scores_the_log_of_botorchs_variance(model):
    expected = 2 * PosteriorStandardDeviation(model)(AT[:, None]).log()
    torch.testing.assert_close(MaxVarianceReduction(model)(AT[:, None]), expected)


def test_pending_points_act_as_fantasies(model):
    value = MaxVarianceReduction(model, PENDING)(AT[:, None])
    torch.testing.assert_close(value.exp(), fantasy_variance(model, AT)[:, 0])


@pytest.mark.parametrize("name", ["default", "sum", "sparse", "custom_forward", "warp"])
@pytest.mark.parametrize("q", [1, 3])
def test_gradients_match_finite_differences(name, q):
    acqf = MaxVarianceReduction(zoo.MODELS[name](*zoo.data()), PENDING)
    assert torch.autograd.gradcheck(acqf, zoo.rand(2, q, 3, seed=5).requires_grad_(), atol=1e-4)


def test_the_joint_value_ignores_order_and_dislikes_copies(model):
    acqf = MaxVarianceReduction(model, PENDING)
    torch.testing.assert_close(acqf(AT[:5]), acqf(AT[[3, 1, 4, 0, 2]]))
    assert acqf(AT[[0, 0]]) < acqf(AT[:1])


def test_pending_points_can_grow_shrink_and_go(model):
    acqf = MaxVarianceReduction(model)
    for pending in (PENDING[:1], PENDING, PENDING[:2], PENDING[2:], PENDING[:0], None):
        acqf.set_X_pending(pending)
        expected = oracle.model_moments(model, AT, pending)[0].diagonal().log()
        torch.testing.assert_close(acqf(AT[:, None]), expected)


def test_it_follows_a_model_that_changes(model):
    acqf = MaxVarianceReduction(model, PENDING)
    for change in (
        lambda: None,
        lambda: zoo.fit(model),
        lambda: model.set_train_data(AT[:5], AT[:5, 0], strict=False),
    ):
        change()
        expected = oracle.model_moments(model, AT, PENDING)[0].diagonal().log()
        torch.testing.assert_close(acqf(AT[:, None]), expected)


def test_copies_and_pickles_give_the_same_values(model):
    acqf = MaxVarianceReduction(model, PENDING)
    expected = acqf(AT[:, None])
    for twin in (deepcopy(acqf), pickle.loads(pickle.dumps(acqf))):
        torch.testing.assert_close(twin(AT[:, None]), expected)


@pytest.mark.parametrize("as_list", [False, True])
def test_outputs_are_combined_after_each_is_conditioned(as_list):
    X, Y = zoo.data()
    Y = torch.cat([Y, 5 * X[:, 1:2]], -1)
    parts = [SingleTaskGP(X, Y[:, :1]), SingleTaskGP(X, Y[:, 1:], covar_module=zoo.matern())]
    model = ModelListGP(*parts) if as_list else SingleTaskGP(X, Y)
    weights = X.new_tensor([2.0, -0.5])
    acqf = MaxVarianceReduction(model, PENDING, ScalarizedPosteriorTransform(weights))
    torch.testing.assert_close(acqf(AT[:, None]).exp(), fantasy_variance(model, AT) @ weights**2)


def test_a_weight_on_one_output_scales_the_variance(model):
    scaled = MaxVarianceReduction(model, PENDING, ScalarizedPosteriorTransform(-3 * BOUNDS[1, :1]))
    torch.testing.assert_close(
        scaled(AT[:2]).exp(), 9 * MaxVarianceReduction(model, PENDING)(AT[:2]).exp()
    )


def test_a_log_outcome_is_scored_on_its_gaussian_scale(model):
    X, Y = zoo.data()
    chain = ChainedOutcomeTransform(log=Log(), standardize=Standardize(1))
    for kind in (SingleTaskGP, zoo.Squashed):
        logged = MaxVarianceReduction(kind(X, Y.exp(), outcome_transform=deepcopy(chain)), PENDING)
        torch.testing.assert_close(
            logged(AT[:2]), MaxVarianceReduction(kind(X, Y), PENDING)(AT[:2])
        )


def test_perturbed_inputs_need_an_expectation():
    model = SingleTaskGP(*zoo.data(), input_transform=InputPerturbation(0.1 * AT[:4]))
    with pytest.raises(UnsupportedError, match="ExpectationPosteriorTransform"):
        MaxVarianceReduction(model)(AT[:, None])
    mean = ExpectationPosteriorTransform(4)
    expected = model.posterior(AT[:, None], posterior_transform=mean).variance.flatten()
    torch.testing.assert_close(MaxVarianceReduction(model, None, mean)(AT[:, None]).exp(), expected)


def test_an_ensemble_is_averaged():
    model = EnsembleMapSaasSingleTaskGP(*zoo.data(), num_taus=3)
    expected = model.posterior(AT[:, None]).variance.mean(1).flatten()
    torch.testing.assert_close(MaxVarianceReduction(model)(AT[:, None]).exp(), expected)


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("sequential", [False, True])
def test_optimize_acqf_beats_random_batches_at_any_scale(scale, sequential):
    X, Y = zoo.data()
    acqf = MaxVarianceReduction(SingleTaskGP(X, scale * Y))
    batch, _ = optim.optimize_acqf(acqf, BOUNDS, 3, sequential=sequential, **SEARCH)
    assert acqf(batch) > acqf(zoo.rand(2000, 3, 3)).max()


def test_optimize_acqf_spreads_out_without_data():
    acqf = MaxVarianceReduction(zoo.prior_model(zoo.matern(), 3))
    batch, _ = optim.optimize_acqf(acqf, BOUNDS, 4, **SEARCH)
    assert torch.pdist(batch).min() > 0.9


@pytest.mark.parametrize("unique", [False, True])
def test_optimize_acqf_discrete_agrees_with_select_batch(model, unique):
    acqf = MaxVarianceReduction(model, PENDING)
    batch, _ = optim.optimize_acqf_discrete(acqf, 10, AT, unique=unique)
    assert torch.equal(batch, AT[select_batch(model, AT, 10, X_pending=PENDING, unique=unique)])


@pytest.mark.parametrize(
    "search",
    [
        lambda acqf: optim.optimize_acqf_mixed(
            acqf, BOUNDS, 3, fixed_features_list=[{2: 0.0}, {2: 1.0}], **SEARCH
        ),
        lambda acqf: optimize_acqf_mixed_alternating(
            acqf, BOUNDS, discrete_dims={2: [0.0, 1.0]}, q=3, **SEARCH
        ),
        lambda acqf: optimize_acqf_discrete_local_search(
            acqf, [torch.linspace(0, 1, 6).double()] * 2 + [BOUNDS[:, 0]], 3, **SEARCH
        ),
    ],
)
def test_mixed_and_local_optimisers_find_informative_batches(model, search):
    acqf = MaxVarianceReduction(model)
    batch, _ = search(acqf)
    assert set(batch[:, 2].tolist()) <= {0.0, 1.0}
    assert acqf(batch) > acqf(zoo.rand(500, 3, 3)).max()


def test_the_input_constructor_passes_pending_points_and_refuses_the_rest(model):
    construct = get_acqf_input_constructor(MaxVarianceReduction)
    acqf = MaxVarianceReduction(**construct(model=model, X_pending=PENDING, training_data=None))
    assert torch.equal(acqf.X_pending, PENDING)
    for name, value in {
        "constraints": [lambda Y: Y],
        "objective": GenericMCObjective(lambda Y, X: Y),
        "ref_point": BOUNDS[0],
    }.items():
        with pytest.raises(UnsupportedError, match=name):
            construct(model=model, **{name: value})


def test_bad_input_names_its_cause(model):
    X, Y = zoo.data()
    with pytest.raises(UnsupportedError, match="2 outputs"):
        MaxVarianceReduction(SingleTaskGP(X, Y.repeat(1, 2)))
    with pytest.raises(ValueError, match="NaN"):
        MaxVarianceReduction(model, PENDING * torch.nan)
    with pytest.raises(ValueError, match="3 feature columns"):
        MaxVarianceReduction(model)(AT[:, None, :1])
