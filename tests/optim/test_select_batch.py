import gpytorch
import pytest
import torch
from botorch.exceptions import UnsupportedError
from botorch.models import ModelListGP, SingleTaskGP
from botorch.models.approximate_gp import ApproximateGPyTorchModel
from botorch.models.deterministic import GenericDeterministicModel
from botorch.models.transforms import Log
from botorch.models.transforms.input import InputPerturbation

from botorch_mvr import SparseGP, select_batch
from botorch_mvr.models.latent import read_latent
from tests import oracle, zoo
from tests.memory import LargestTensor


@pytest.mark.parametrize("name", zoo.MODELS)
@pytest.mark.parametrize("with_options", [False, True])
def test_picks_equal_the_dense_rule(name, with_options, small_tiers):
    model, pool = zoo.MODELS[name](*zoo.data()), zoo.rand(300, 3, seed=1)
    pending = pool[[5, 5, 9]] if with_options else None
    weights = zoo.rand(300, seed=2) * (zoo.rand(300, seed=3) > 0.2) if with_options else None
    picks = select_batch(model, pool, 30, X_pending=pending, weights=weights, unique=with_options)
    C, noise = oracle.model_moments(model, pool, pending)
    assert picks.tolist() == oracle.greedy(C, noise, 30, weights, with_options)


@pytest.mark.parametrize("name", sorted(set(zoo.MODELS) - {"custom_forward", "multi_task"}))
def test_plain_models_take_the_direct_route(name):
    assert read_latent(zoo.MODELS[name](*zoo.data())) is not None


@pytest.mark.parametrize(
    "strategy",
    [gpytorch.variational.VariationalStrategy, gpytorch.variational.UnwhitenedVariationalStrategy],
)
def test_a_bare_variational_gp_that_is_wider_than_its_prior(strategy, small_tiers):
    gp, pool = zoo.BareVariationalGP(zoo.rand(7, 3), strategy).double(), zoo.rand(200, 3, seed=1)
    gp(pool)
    q = gp.variational_strategy._variational_distribution
    q.chol_variational_covar.data = (zoo.rand(7, 7) + torch.diag(zoo.rand(7))).tril()
    C, noise = oracle.model_moments(ApproximateGPyTorchModel(gp, gp.likelihood), pool)
    assert select_batch(gp, pool, 20).tolist() == oracle.greedy(C, noise, 20)


def test_a_log_outcome_is_explored_on_its_gaussian_scale():
    (X, Y), pool = zoo.data(), zoo.rand(100, 3, seed=1)
    logged = SingleTaskGP(X, Y.exp(), outcome_transform=Log())
    plain = SingleTaskGP(X, Y, outcome_transform=None)
    assert torch.equal(select_batch(logged, pool, 10), select_batch(plain, pool, 10))


def test_a_list_of_one_model_is_that_model():
    model, pool = SingleTaskGP(*zoo.data()), zoo.rand(100, 3, seed=1)
    assert torch.equal(select_batch(ModelListGP(model), pool, 5), select_batch(model, pool, 5))


def test_a_sparse_model_does_not_stick_on_one_point():
    model = SparseGP(*zoo.data(), inducing_points=2)
    assert len(select_batch(model, zoo.rand(100, 3, seed=1), 12).unique()) == 12


@pytest.mark.parametrize("name", ["default", "sum", "transforms"])
def test_a_float32_model_is_left_as_it_is_and_picks_alike(name):
    X, Y = (part.float() for part in zoo.data())
    model, pool = zoo.MODELS[name](X, Y), zoo.rand(100, 3, seed=1).float()
    picks = select_batch(model, pool, 10)
    assert {p.dtype for p in model.state_dict().values() if p.is_floating_point()} == {X.dtype}
    assert torch.equal(picks, select_batch(model.double(), pool.double(), 10))


def test_a_symmetric_grid_without_data_always_gives_the_same_batch():
    grid = torch.cartesian_prod(*[torch.linspace(0, 1, 9).double()] * 2)
    model = zoo.prior_model(zoo.matern(), 2)
    expected = oracle.greedy(*oracle.model_moments(model, grid), 20)
    assert [select_batch(model, grid, 20).tolist() for _ in range(2)] == [expected] * 2


@pytest.mark.parametrize("kernel", [zoo.matern(), zoo.Tanimoto()])
def test_no_tensor_grows_with_pool_times_batch(kernel):
    pool = zoo.rand(60_000, 8)
    with LargestTensor() as largest:
        select_batch(zoo.prior_model(kernel, 8), pool, 200)
    assert largest.entries < 60_000 * 200 / 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"choices": torch.tensor([[0.0, 1, torch.nan]])}, r"choices\[0, 2\] is nan"),
        ({"choices": torch.tensor([[0.0, torch.inf, 1]])}, "infinite"),
        ({"choices": torch.rand(5)}, "2 dimensions"),
        ({"choices": torch.rand(5, 2)}, "3 feature columns"),
        ({"choices": torch.rand(0, 3)}, "empty"),
        ({"q": -1}, "q must be at least"),
        ({"q": 6, "unique": True}, "6 unique picks from 5 candidates"),
        ({"X_pending": torch.rand(2, 4)}, "X_pending has shape"),
        ({"weights": torch.ones(4)}, "weights has shape"),
        ({"weights": -torch.ones(5)}, "negative"),
        ({"weights": torch.zeros(5)}, "0 candidates with a positive weight"),
        ({"weights": torch.full((5,), torch.nan)}, "NaN"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        select_batch(SingleTaskGP(*zoo.data()), **{"choices": zoo.rand(5, 3), "q": 2} | change)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda X, Y: SingleTaskGP(X, Y.repeat(1, 2)), "2 outputs"),
        (lambda X, Y: SingleTaskGP(X.repeat(2, 1, 1), Y.repeat(2, 1, 1)), "batch of 2 models"),
        (lambda X, Y: GenericDeterministicModel(lambda x: x[..., :1]), "Gaussian posterior"),
        (lambda X, Y: SingleTaskGP(X, Y, input_transform=InputPerturbation(X[:2])), "one for each"),
    ],
)
def test_models_without_one_gaussian_variance_are_refused(make, message):
    with pytest.raises(UnsupportedError, match=message):
        select_batch(make(*zoo.data()), zoo.rand(5, 3), 2)


def test_a_wide_kernel_that_broadcasts_gets_small_tiles():
    class MinMax(zoo.kernels.Kernel):
        def forward(self, A, B, diag=False, **params):
            A, B = (A, B) if diag else (A[..., None, :], B[..., None, :, :])
            return torch.minimum(A, B).sum(-1) / torch.maximum(A, B).sum(-1)

    X = zoo.rand(600, 500)
    with LargestTensor() as largest:
        select_batch(zoo.prior_model(MinMax(), 500), X, 5)
    assert largest.entries <= 2**24
