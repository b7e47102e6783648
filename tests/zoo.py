"""Seeded data, kernels and models that several test files share."""

import gpytorch
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import MixedSingleTaskGP, MultiTaskGP, SingleTaskGP, SingleTaskVariationalGP
from botorch.models.transforms import Normalize, Standardize, Warp
from gpytorch import kernels

from botorch_mvr import SparseGP


def rand(*shape, seed=0):
    return torch.rand(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def data(n=25, d=3, seed=0, noise=0.1):
    X = rand(n, d, seed=seed)
    errors = torch.randn(n, 1, dtype=X.dtype, generator=torch.Generator().manual_seed(seed))
    return X, (5 * X[:, :1]).sin() + X[:, -1:] ** 2 + noise * errors


def fit(model):
    fit_gpytorch_mll(gpytorch.ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def matern(lengthscale=0.4, nu=2.5, scale=1.0, **options):
    base = kernels.MaternKernel(nu, **options) if nu else kernels.RBFKernel(**options)
    kernel = kernels.ScaleKernel(base).double()
    kernel.base_kernel.lengthscale = torch.as_tensor(lengthscale, dtype=torch.float64)
    kernel.outputscale = torch.tensor(scale, dtype=torch.float64)
    return kernel


def prior_model(kernel, d, noise=0.01):
    X = torch.empty(0, d, dtype=torch.float64)
    model = SingleTaskGP(X, X[:, :1], covar_module=kernel, outcome_transform=None)
    model.likelihood.noise = torch.tensor(noise, dtype=torch.float64)
    return model


class Tanimoto(kernels.Kernel):
    """A user's kernel that ignores ``diag``, as many do."""

    def forward(self, A, B, **params):
        both = A @ B.mT
        return both / (A.square().sum(-1)[..., None] + B.square().sum(-1)[..., None, :] - both)


class Squashed(SingleTaskGP):
    """A model that changes its inputs inside ``forward``."""

    def forward(self, x):
        return super().forward(x.square())


class BareVariationalGP(gpytorch.models.ApproximateGP):
    def __init__(self, Z, strategy=gpytorch.variational.VariationalStrategy):
        q = gpytorch.variational.CholeskyVariationalDistribution(len(Z))
        super().__init__(strategy(self, Z, q))
        self.mean_module, self.covar_module = gpytorch.means.ConstantMean(), matern()
        self.likelihood = gpytorch.likelihoods.GaussianLikelihood()

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.mean_module(x), self.covar_module(x))


def trained_variational(X, Y, steps=15, **options):
    torch.manual_seed(0)
    model = SingleTaskVariationalGP(X, Y, inducing_points=8, **options)
    mll = gpytorch.mlls.VariationalELBO(model.likelihood, model.model, len(X))
    optimiser = torch.optim.Adam(model.model.variational_parameters(), lr=0.1)
    for _ in range(steps):
        optimiser.zero_grad()
        (-mll(model(X), model.model.train_targets)).backward()
        optimiser.step()
    return model.eval()


def _with_tasks(X, Y):
    tasks = (torch.arange(len(X)) % 2).double()[:, None]
    torch.manual_seed(0)
    return MultiTaskGP(torch.cat([X, tasks], -1), Y, task_feature=-1, output_tasks=[0])


def _on(make_kernel):
    return lambda X, Y: SingleTaskGP(X, Y, covar_module=make_kernel())


MODELS = {
    "default": SingleTaskGP,
    "matern12": _on(lambda: matern(nu=0.5)),
    "matern32": _on(lambda: matern([0.3, 0.5, 0.9], nu=1.5, scale=2.0, ard_num_dims=3)),
    "matern52": _on(matern),
    "active_dims": _on(lambda: matern(0.2, active_dims=[0, 2])),
    "sum": _on(lambda: matern() + kernels.LinearKernel() * kernels.PeriodicKernel()),
    "tanimoto": _on(Tanimoto),
    "known_noise": lambda X, Y: SingleTaskGP(X, Y, 0.01 + 0.1 * X[:, :1]),
    "transforms": lambda X, Y: SingleTaskGP(
        X * 1.5 - 0.2, 100 * Y, input_transform=Normalize(3), outcome_transform=Standardize(1)
    ),
    "warp": lambda X, Y: SingleTaskGP(X, Y, input_transform=Warp(3, [0, 1, 2])),
    "tiny_y": lambda X, Y: SingleTaskGP(X, 1e-6 * Y),
    "no_data": lambda X, Y: prior_model(matern(), 3),
    "mixed": lambda X, Y: MixedSingleTaskGP(X.round(decimals=1), Y, cat_dims=[2]),
    "custom_forward": Squashed,
    "multi_task": _with_tasks,
    "sparse": lambda X, Y: SparseGP(X, Y, inducing_points=6),
    "sparse_transforms": lambda X, Y: SparseGP(
        X * 2, 9 * Y, input_transform=Normalize(3), inducing_points=X[:9] * 2
    ),
    "variational": trained_variational,
}
