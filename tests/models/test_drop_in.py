"""What BoTorch's own tools, tutorials and Ax do with a SingleTaskGP works with a SparseGP."""

import io

import gpytorch
import pytest
import torch
from ax.utils.sensitivity.derivative_gp import posterior_derivative
from botorch.exceptions import UnsupportedError
from botorch.models import SingleTaskGP
from botorch.optim.fit import fit_gpytorch_mll_scipy, fit_gpytorch_mll_torch
from botorch.utils.context_managers import module_rollback_ctx

from botorch_mvr import MaxVarianceReduction, SparseGP, select_batch
from tests import zoo

X, Y = zoo.data(60)
AT = zoo.rand(9, 3, seed=1)
RULES = [None, 12, 100, AT]


def moments(model, at=AT):
    posterior = model.posterior(at)
    return posterior.mean, posterior.variance


def test_a_model_of_one_column_takes_a_vector():
    at = torch.linspace(0, 1, 101, dtype=X.dtype)
    torch.testing.assert_close(*(moments(k(X[:, :1], Y), at) for k in (SparseGP, SingleTaskGP)))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("optimiser", ["scipy", "torch"])
def test_a_fit_can_be_rolled_back(rule, optimiser):
    model = SparseGP(X, Y, inducing_points=rule)
    mll = gpytorch.ExactMarginalLogLikelihood(model.likelihood, model)
    with module_rollback_ctx(mll) as checkpoint:
        if optimiser == "scipy":
            fit_gpytorch_mll_scipy(mll)
        else:
            fit_gpytorch_mll_torch(mll, step_limit=3)
        assert not model.likelihood.noise.equal(SparseGP(X, Y).likelihood.noise)
    for name, value in mll.state_dict().items():
        assert value.equal(checkpoint[name].values)
    torch.testing.assert_close(moments(model), moments(SparseGP(X, Y, inducing_points=rule)))


@pytest.mark.parametrize("source", [3, None, AT[:3]])
@pytest.mark.parametrize(("rule", "size"), [(12, 12), (None, 60), (AT, 9)])
def test_after_a_warm_start_a_fit_follows_the_models_own_rule(source, rule, size):
    model = SparseGP(X, Y, inducing_points=rule)
    model.load_state_dict(zoo.fit(SparseGP(X, Y, inducing_points=source)).state_dict())
    assert len(zoo.fit(model).inducing_points) == size


def test_a_single_task_gp_loads_the_default_models_state():
    model, exact, file = zoo.fit(SparseGP(X, Y)), SingleTaskGP(X, Y), io.BytesIO()
    torch.save(model.state_dict(), file)
    exact.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    torch.testing.assert_close(moments(exact), moments(model))


@pytest.mark.parametrize("rule", [0, 9, -1])
def test_a_state_from_the_first_release_loads(rule):
    Z = X if rule == 0 else AT
    state = SingleTaskGP(X, Y).state_dict() | {
        "_inducing_points": Z,
        "_inducing_rule": torch.tensor(rule),
        "_inducing_checksum": torch.tensor(123),
    }
    model = SparseGP(X, Y)
    model.load_state_dict(state)
    torch.testing.assert_close(moments(model), moments(SparseGP(X, Y, inducing_points=Z)))


@pytest.mark.parametrize("rule", [None, 12, AT])
def test_a_pickle_from_the_first_release_loads(rule):
    model = SparseGP(X, Y, inducing_points=rule)
    expected, state = moments(model), dict(vars(model))
    old = {"_inducing_rule": torch.tensor(state["_rule"]), "_inducing_checksum": torch.tensor(1)}
    state["_buffers"] = {"_inducing_points": model.inducing_points, **old}
    for name in ("_rule", "_own_rule", "_chosen_for", "_blocks", "_built_from"):
        del state[name]
    loaded = SparseGP.__new__(SparseGP)
    loaded.__setstate__(state | {"_non_persistent_buffers_set": set()})
    torch.testing.assert_close(moments(loaded), expected)
    assert zoo.fit(loaded).state_dict().keys() == model.state_dict().keys()


def test_axs_posterior_derivative_works_or_says_why_not():
    ours, theirs = (posterior_derivative(kind(X, Y), AT) for kind in (SparseGP, SingleTaskGP))
    torch.testing.assert_close((ours.mean, ours.variance), (theirs.mean, theirs.variance))
    with pytest.raises(UnsupportedError, match="autograd"):
        posterior_derivative(SparseGP(X, Y, inducing_points=5), AT)


@pytest.mark.parametrize("kind", [SparseGP, SingleTaskGP])
@pytest.mark.parametrize("change", ["noise", "noise in place", "length scale"])
def test_a_change_after_use_is_noticed(kind, change):
    def changed(model):
        if change == "noise":
            model.likelihood.noise = torch.full((60,), 2.0, dtype=X.dtype)
        elif change == "noise in place":
            model.likelihood.noise_covar.noise.mul_(100)
        else:
            model.covar_module.lengthscale = 0.1
        return model

    used, fresh = (kind(X, Y, torch.full_like(Y, 0.01)) for _ in range(2))
    acqf = MaxVarianceReduction(used)
    before = acqf(AT[:, None])
    changed(used), changed(fresh)
    assert not torch.allclose(acqf(AT[:, None]), before)
    torch.testing.assert_close(acqf(AT[:, None]), MaxVarianceReduction(fresh)(AT[:, None]))
    assert select_batch(used, AT, 4).equal(select_batch(fresh, AT, 4))
