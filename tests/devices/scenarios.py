"""Work that must give the same numbers on any device. Each returns them on the host."""

from unittest.mock import patch

import torch
from botorch.models import SingleTaskGP

from botorch_mvr import (
    SBPE,
    Assumptions,
    MaxVarianceReduction,
    Outcome,
    SparseGP,
    confidence_bounds,
    runs_needed,
    select_batch,
)
from botorch_mvr.models.latent import latent_of
from botorch_mvr.numerics.candidates import Candidates
from botorch_mvr.numerics.selection import select
from botorch_mvr.pools import sources
from tests import zoo

CLOSE = {"atol": 1e-3, "rtol": 1e-3}
POOL, PICKS = zoo.rand(4000, 3), 1000


def home(device, *tensors):
    assert {tensor.device.type for tensor in tensors} == {torch.device(device).type}
    return [tensor.detach().cpu() for tensor in tensors]


def exact(device, kernel=None):
    X, Y = zoo.data()
    return SingleTaskGP(X.to(device), Y.to(device), covar_module=kernel)


def many_picks(device):
    return home(device, select_batch(exact(device, zoo.matern(0.2)), POOL.to(device), PICKS))


def a_custom_kernel_with_options(device):
    X = POOL[:300].to(device)
    options = {"X_pending": X[:3], "weights": X[:, 0], "unique": True}
    return home(device, select_batch(exact(device, zoo.Tanimoto()), X, 20, **options))


def a_pool_on_the_host(device):
    with patch.object(sources, "SLICE", 1500):
        return select_batch(exact(device), POOL.numpy(), 30)


def fixed_rank(device):
    with torch.no_grad():
        X = POOL[:200].to(device)
        latent = latent_of(exact(device), X)
        candidates = Candidates(X, latent.covariance.kernel, latent.noise)
        return select(latent.covariance, candidates, 60, exact_limit=0)


def the_acquisition_function(device):
    X = POOL[:8].to(device).reshape(4, 2, 3).requires_grad_()
    value = MaxVarianceReduction(exact(device), X_pending=POOL[9:12].to(device))(X)
    return home(device, value, *torch.autograd.grad(value.sum(), X))


def a_sparse_fit(device):
    X, Y = (part.to(device) for part in zoo.data(3000))
    model = zoo.fit(SparseGP(X, Y, inducing_points=16)).condition_on_observations(X[:2], Y[:2])
    return home(
        device, model.posterior(X[:5]).mean.round(decimals=0), model.approximation_error()[0] > 0
    )


def a_minibatch_fit(device):
    X, Y = (part.to(device) for part in zoo.data(9000, d=6, noise=0.5))
    with (
        patch("botorch_mvr.models.sparse_fit._WORK", 1),
        patch("botorch_mvr.models.minibatch_fit._STEPS", 4),
    ):
        model = zoo.fit(SparseGP(X, Y + (40 * X[:, 1:2]).sin(), inducing_points=24))
    return home(device, model.posterior(X[:5]).variance > 0)


def bounds(device):
    X, Y = (part.to(device) for part in zoo.data())
    stated = Assumptions(zoo.matern(), 5.0, 0.1)
    options = {"covar_module": zoo.matern(), "outcome_transform": None}
    model = SparseGP(X, Y, inducing_points=X[:9], **options)
    return home(device, *confidence_bounds(model, X, stated)), runs_needed(X, stated, 3.0)


def campaign(device, **options):
    loop = SBPE(budget=24, rounds=2, **options)
    best = loop.run(lambda X: torch.where(X[:, 0] > 0.9, torch.nan, -(X - 0.3).square().sum(-1)))
    return home(device, best.X, loop.survivors(), loop.predict().mean), best.mean


def the_default_mode(device):
    return campaign(device, choices=(4 * POOL[:300]).floor().to(device) / 3, cat_dims=[2])


def the_proved_mode(device):
    stated = Assumptions(zoo.matern(1.0), 5.0, 0.1)
    return campaign(device, choices=POOL[:300].to(device), assumptions=stated)


def a_box(device):
    return campaign(device, bounds=torch.tensor([[0.0, 0.0], [1.0, 1.0]]).to(device))[1]


def several_outcomes(device):
    target = [Outcome("u", "max"), Outcome("v", "min", at_most=0.8)]
    loop = SBPE(POOL[:100].to(device), budget=16, rounds=2, target=target)
    best = loop.run(lambda X: X[:, :2] + X[:, 2:])
    return home(device, best.X, loop.front()[0], loop.passing().index)


def a_campaign_on_the_host(device):
    with patch.object(sources, "SLICE", 200):
        loop = SBPE(
            POOL[:500].numpy(), budget=24, rounds=2, device=device, covar_module=zoo.matern()
        )
        return home(device, loop.run(lambda X: X[:, 0]).X)


ALL = [
    many_picks,
    a_custom_kernel_with_options,
    a_pool_on_the_host,
    fixed_rank,
    the_acquisition_function,
    a_sparse_fit,
    a_minibatch_fit,
    bounds,
    the_default_mode,
    the_proved_mode,
    a_box,
    several_outcomes,
    a_campaign_on_the_host,
]
